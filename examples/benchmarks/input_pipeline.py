"""Times pipelines that read TFRecord files, and measures the memory that they take.

Two read MNIST through parse, shuffle and batch, in either order. The third decodes and augments JPEG images, as for
ImageNet; it needs Pillow.

Each measurement is one pass in a process of its own. With --tensorflow PYTHON, that interpreter's TensorFlow runs the
same pipelines in turn. It exits with an error below half of TensorFlow's rate, or if a file ten times as large takes
more than a tenth more memory.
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
AUTOTUNE = -1
MIN_RATIO, MAX_GROWTH = 0.5, 1.1


def write_records(tf, path, images, labels, count):
    with tf.io.TFRecordWriter(path) as writer:
        for index in range(count):
            example = tf.train.Example()
            feature = example.features.feature
            feature["image"].bytes_list.value.append(images[index % len(images)])
            feature["label"].int64_list.value.append(labels[index % len(images)])
            writer.write(example.SerializeToString())


def write_files(digits_path, photos_path, directory):
    import gpugraph as tf
    from gpugraph.examples.tutorials.mnist import input_data

    digits = input_data.read_data_sets(directory, dtype=tf.uint8, validation_size=0).train
    write_records(tf, digits_path, [image.tobytes() for image in digits.images], digits.labels, EXAMPLES)
    # Noise at three scales takes about as many bytes as a photograph.
    scales = [(8, 50.0), (60, 25.0), (300, 10.0)]
    noise = [tf.image.resize(tf.random_normal([n, n, 3], stddev=size, seed=n), PHOTO_SIZE) for n, size in scales]
    photo = tf.image.encode_jpeg(tf.saturate_cast(128 + sum(noise), tf.uint8), quality=90)
    with tf.Session() as sess:
        write_records(tf, photos_path, [sess.run(photo) for _ in range(16)], range(16), PHOTOS)


def features(tf):
    return {"image": tf.FixedLenFeature([], tf.string), "label": tf.FixedLenFeature([], tf.int64)}


def decoded(tf, row):
    return tf.cast(tf.decode_raw(row["image"], tf.uint8), tf.float32) / 255, tf.cast(row["label"], tf.int32)


def parsed_first(tf, data):
    data = data.map(lambda record: decoded(tf, tf.parse_single_example(record, features(tf))), AUTOTUNE)
    return data.shuffle(BUFFER).batch(BATCH)


def batched_first(tf, data):
    return data.shuffle(BUFFER).batch(BATCH).map(lambda x: decoded(tf, tf.parse_example(x, features(tf))), AUTOTUNE)


def augmented_photos(tf, data):
    def augmented(record):
        row = tf.parse_single_example(record, features(tf))
        image = tf.image.decode_jpeg(row["image"], channels=3)
        begin, size, _ = tf.image.sample_distorted_bounding_box(
            tf.shape(image), np.zeros([1, 0, 4], np.float32), use_image_if_no_bounding_boxes=True
        )
        image = tf.image.resize_bilinear([tf.slice(image, begin, size)], CROP_SIZE)[0] / 255
        image = tf.image.random_flip_left_right(tf.reshape(image, [*CROP_SIZE, 3]))
        image = tf.image.random_saturation(tf.image.random_brightness(image, 0.125), 0.5, 1.5)
        return tf.clip_by_value(image, 0, 1) * 2 - 1, row["label"]

    return data.shuffle(256).map(augmented, AUTOTUNE).batch(PHOTO_BATCH)


PIPELINES = {
    "parse, shuffle, batch": parsed_first,
    "shuffle, batch, parse": batched_first,
    "decode JPEG, augment, batch": augmented_photos,
}


def one_pass(library, pipeline, path):
    if library == "gpugraph":
        import gpugraph as tf
    else:
        import tensorflow.compat.v1 as tf

        tf.disable_eager_execution()
    data = PIPELINES[pipeline](tf, tf.data.TFRecordDataset(path))
    batch, count = tf.data.make_one_shot_iterator(data.prefetch(2)).get_next(), 0
    with tf.Session() as sess:
        start = time.perf_counter()
        try:
            while True:
                count += len(sess.run(batch)[1])
        except tf.errors.OutOfRangeError:
            rate = count / (time.perf_counter() - start)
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tensorflow", metavar="PYTHON", help="an interpreter that has TensorFlow")
    parser.add_argument(
        "--data", metavar="DIR", default=SAMPLE, help="MNIST's directory; by default the sample, repeated"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one:
        return one_pass(*args.one)

    pythons = {"gpugraph": sys.executable, **({"tensorflow": args.tensorflow} if args.tensorflow else {})}
    problems = []
    with tempfile.TemporaryDirectory() as directory:
        small, large, photos = (Path(directory, name) for name in ("small", "large", "photos"))
        write_files(small, photos, args.data)
        print(f"{EXAMPLES} digits or {PHOTOS} photos, median of {args.rounds} rounds")
        for pipeline, stages in PIPELINES.items():
            path = photos if stages is augmented_photos else small
            rounds = [[measured(pythons[name], name, pipeline, path) for name in pythons] for _ in range(args.rounds)]
            ours, *theirs = (statistics.median(result[0] for result in each) for each in zip(*rounds))  # noqa: B905
            versus = f", TensorFlow {rounds[0][1][2]} {theirs[0]:,.0f}: {ours / theirs[0]:.2f} times" if theirs else ""
            print(f"{pipeline}: {ours:,.0f} examples/s{versus}", flush=True)
            if theirs and ours < MIN_RATIO * theirs[0]:
                problems.append(f"'{pipeline}' is too slow.")
        for _ in range(10):
            with small.open("rb") as source, large.open("ab") as target:
                shutil.copyfileobj(source, target)
        first = next(iter(PIPELINES))
        before, after = (measured(sys.executable, "gpugraph", first, path)[1] for path in (small, large))
        print(f"peak memory: {before:.0f} MB, and {after:.0f} MB on a file ten times as large")
        if after > MAX_GROWTH * before:
            problems.append("Memory grows with the file.")
    sys.exit(" ".join(problems) or None)


if __name__ == "__main__":
    main()
