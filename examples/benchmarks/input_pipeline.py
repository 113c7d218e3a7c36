"""Times pipelines that read TFRecord files, and measures the memory that they take.

Two read MNIST through parse, shuffle and batch, in either order, and one reads the many features of a click log. The
others decode and augment images, as for ImageNet; they need Pillow.

Each measurement is one pass in a process of its own. With --tensorflow PYTHON, that interpreter's TensorFlow runs the
same pipelines in turn, in a Session and, from version 2 on, in an eager loop; the faster counts. It exits with an error
if a pipeline is slower than that by more than noise, or if a file ten times as large takes a tenth more memory.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SAMPLE = Path(__file__).parent.parent / "data" / "mnist"
EXAMPLES, BUFFER, BATCH = 60_000, 10_000, 128
PHOTOS, PHOTO_SIZE, CROP_SIZE, PHOTO_BATCH = 2048, (375, 500), (224, 224), 32
CLICKS, NUMBERS, ID_LISTS = 60_000, 13, 8
AUTOTUNE = -1
MIN_RATIO = 0.85  # level with TensorFlow, less 15% for the noise between runs
MAX_GROWTH = 1.1


def write_records(tf, path, images, labels, count):
    with tf.io.TFRecordWriter(path) as writer:
        for index in range(count):
            example = tf.train.Example()
            feature = example.features.feature
            feature["image"].bytes_list.value.append(images[index % len(images)])
            feature["label"].int64_list.value.append(labels[index % len(images)])
            writer.write(example.SerializeToString())


def write_digits(tf, path, args):
    from gpugraph.examples.tutorials.mnist import input_data

    digits = input_data.read_data_sets(args.data, dtype=tf.uint8, validation_size=0).train
    write_records(tf, path, [image.tobytes() for image in digits.images], digits.labels, EXAMPLES)


def write_images(tf, path, size, encode, count):
    # Noise at three scales takes about as many bytes as a photograph.
    scales = [(8, 50.0), (60, 25.0), (300, 10.0)]
    noise = [tf.image.resize(tf.random_normal([n, n, 3], stddev=stddev, seed=n), size) for n, stddev in scales]
    image = encode(tf.saturate_cast(128 + sum(noise), tf.uint8))
    with tf.Session() as sess:
        write_records(tf, path, [sess.run(image) for _ in range(16)], range(16), count)


def write_photos(tf, path, args):
    write_images(tf, path, args.photo_size, lambda image: tf.image.encode_jpeg(image, quality=90), PHOTOS)


def write_pngs(tf, path, args):
    write_images(tf, path, (256, 256), tf.image.encode_png, PHOTOS // 2)


def write_clicks(tf, path, args):
    random, records = np.random.RandomState(0), []
    for _ in range(1000):
        example = tf.train.Example()
        feature = example.features.feature
        feature["label"].int64_list.value.append(random.randint(2))
        for n in range(NUMBERS):
            feature[f"number{n}"].float_list.value.append(random.rand())
        for n in range(ID_LISTS):
            feature[f"ids{n}"].int64_list.value.extend(random.randint(10**6, size=random.randint(10)).tolist())
        records.append(example.SerializeToString())
    with tf.io.TFRecordWriter(path) as writer:
        for index in range(CLICKS):
            writer.write(records[index % len(records)])


def features(tf):
    return {"image": tf.FixedLenFeature([], tf.string), "label": tf.FixedLenFeature([], tf.int64)}


def decoded(tf, row):
    return tf.cast(tf.decode_raw(row["image"], tf.uint8), tf.float32) / 255, tf.cast(row["label"], tf.int32)


def parsed_first(tf, data):
    data = data.map(lambda record: decoded(tf, tf.parse_single_example(record, features(tf))), AUTOTUNE)
    return data.shuffle(BUFFER).batch(BATCH)


def batched_first(tf, data):
    return data.shuffle(BUFFER).batch(BATCH).map(lambda x: decoded(tf, tf.parse_example(x, features(tf))), AUTOTUNE)


def clicks(tf, data):
    wanted = {f"number{n}": tf.FixedLenFeature([], tf.float32) for n in range(NUMBERS)}
    wanted.update({f"ids{n}": tf.VarLenFeature(tf.int64) for n in range(ID_LISTS)})

    def parsed(records):
        row = tf.parse_example(records, {**wanted, "label": tf.FixedLenFeature([], tf.int64)})
        return row, row.pop("label")

    return data.shuffle(BUFFER).batch(BATCH).map(parsed, AUTOTUNE)


def random_box(tf, shape):
    boxes = np.zeros([1, 0, 4], np.float32)
    return tf.image.sample_distorted_bounding_box(shape, boxes, use_image_if_no_bounding_boxes=True)[:2]


def sliced(tf, contents, decode):
    image = decode(contents, channels=3)
    return tf.slice(image, *random_box(tf, tf.shape(image)))


def cropped(tf, contents):
    begin, size = random_box(tf, tf.image.extract_jpeg_shape(contents))
    return tf.image.decode_and_crop_jpeg(contents, tf.concat([begin[:2], size[:2]], 0), channels=3)


def augmented(tf, data, random_part):
    def augment(record):
        row = tf.parse_single_example(record, features(tf))
        image = tf.image.resize_bilinear([random_part(row["image"])], CROP_SIZE)[0] / 255
        image = tf.image.random_flip_left_right(tf.reshape(image, [*CROP_SIZE, 3]))
        image = tf.image.random_saturation(tf.image.random_brightness(image, 0.125), 0.5, 1.5)
        return tf.clip_by_value(image, 0, 1) * 2 - 1, row["label"]

    return data.shuffle(256).map(augment, AUTOTUNE).batch(PHOTO_BATCH)


def augmented_photos(tf, data):
    return augmented(tf, data, lambda contents: sliced(tf, contents, tf.image.decode_jpeg))


def cropped_photos(tf, data):
    return augmented(tf, data, lambda contents: cropped(tf, contents))


def seeded_photos(tf, data):
    tf.set_random_seed(1)
    return augmented_photos(tf, data)


def augmented_pngs(tf, data):
    return augmented(tf, data, lambda contents: sliced(tf, contents, tf.image.decode_png))


PIPELINES = {  # the stages, and what writes their file
    "parse, shuffle, batch": (parsed_first, write_digits),
    "shuffle, batch, parse": (batched_first, write_digits),
    "batch, parse sparse features": (clicks, write_clicks),
    "decode JPEG, augment, batch": (augmented_photos, write_photos),
    "the same with a seed": (seeded_photos, write_photos),
    "decode a crop of a JPEG, augment, batch": (cropped_photos, write_photos),
    "decode PNG, augment, batch": (augmented_pngs, write_pngs),
}


def session_rate(tf, data):
    batch, count = tf.data.make_one_shot_iterator(data).get_next(), 0
    with tf.Session() as sess:
        start = time.perf_counter()
        try:
            while True:
                count += len(sess.run(batch)[1])
        except tf.errors.OutOfRangeError:
            return count / (time.perf_counter() - start)


def eager_rate(tf, data):
    start = time.perf_counter()
    return sum(len(labels) for _, labels in data) / (time.perf_counter() - start)


def one_pass(library, pipeline, path):
    if library == "gpugraph":
        import gpugraph as tf
    else:
        import tensorflow.compat.v1 as tf

        if library != "eager":
            tf.disable_eager_execution()
    data = PIPELINES[pipeline][0](tf, tf.data.TFRecordDataset(path)).prefetch(2)
    rate = (eager_rate if tf.executing_eagerly() else session_rate)(tf, data)
    # Linux's own figure. That of getrusage starts at the parent process's.
    peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    print(json.dumps([rate, peak_kb / 1024, tf.__version__]))


def measured(python, *arguments):
    """The examples per second, the peak memory in MB, and the version."""
    environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([python, __file__, "--one", *arguments], env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def memory_growth(path):
    """The peak memory on a file ten times as large, over that on the file."""
    large = path.with_name("large")
    for _ in range(10):
        with path.open("rb") as source, large.open("ab") as target:
            shutil.copyfileobj(source, target)
    before, after = (measured(sys.executable, "gpugraph", next(iter(PIPELINES)), each)[1] for each in (path, large))
    print(f"peak memory: {before:.0f} MB, and {after:.0f} MB on a file ten times as large")
    return after / before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tensorflow", metavar="PYTHON", help="an interpreter that has TensorFlow")
    parser.add_argument(
        "--data", metavar="DIR", default=SAMPLE, help="MNIST's directory; by default the sample, repeated"
    )
    parser.add_argument("-k", default="", metavar="TEXT", help="only the pipelines whose names have this")
    parser.add_argument("--photo-size", type=int, nargs=2, default=PHOTO_SIZE, metavar=("HEIGHT", "WIDTH"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one:
        return one_pass(*args.one)

    import gpugraph as tf

    pythons = {
        "gpugraph": sys.executable,
        **dict.fromkeys(["session", "eager"] * bool(args.tensorflow), args.tensorflow),
    }
    problems = []
    print(f"median of {args.rounds} rounds")
    with tempfile.TemporaryDirectory() as directory:
        for pipeline, (stages, write) in PIPELINES.items():
            if args.k not in pipeline:
                continue
            if not (path := Path(directory, write.__name__)).exists():
                write(tf, path, args)
            rounds = [[measured(pythons[name], name, pipeline, path) for name in pythons] for _ in range(args.rounds)]
            ours, *rivals = (statistics.median(result[0] for result in each) for each in zip(*rounds))  # noqa: B905
            theirs = max(rivals, default=0)
            versus = f", TensorFlow {rounds[0][1][2]} {theirs:,.0f}: {ours / theirs:.2f} times" if theirs else ""
            print(f"{pipeline}: {ours:,.0f} examples/s{versus}", flush=True)
            if ours < MIN_RATIO * theirs:
                problems.append(f"'{pipeline}' is too slow.")
            if stages is parsed_first and memory_growth(path) > MAX_GROWTH:
                problems.append("Memory grows with the file.")
    sys.exit(" ".join(problems) or None)


if __name__ == "__main__":
    main()
