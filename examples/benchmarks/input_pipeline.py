"""Times MNIST from a TFRecord file through parse, shuffle and batch, and measures the memory that this takes.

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

SAMPLE = Path(__file__).parent.parent / "data" / "mnist"
EXAMPLES, BUFFER, BATCH = 60_000, 10_000, 128
PIPELINES = ("parse, shuffle, batch", "shuffle, batch, parse")
MIN_RATIO, MAX_GROWTH = 0.5, 1.1


def write_records(path, directory):
    import gpugraph as tf
    from gpugraph.examples.tutorials.mnist import input_data

    digits = input_data.read_data_sets(directory, dtype=tf.uint8, validation_size=0).train
    with tf.io.TFRecordWriter(path) as writer:
        for index in range(EXAMPLES):
            example = tf.train.Example()
            feature = example.features.feature
            feature["image"].bytes_list.value.append(digits.images[index % digits.num_examples].tobytes())
            feature["label"].int64_list.value.append(digits.labels[index % digits.num_examples])
            writer.write(example.SerializeToString())


def one_pass(library, pipeline, path):
    if library == "gpugraph":
        import gpugraph as tf
    else:
        import tensorflow.compat.v1 as tf

        tf.disable_eager_execution()
    features = {"image": tf.FixedLenFeature([], tf.string), "label": tf.FixedLenFeature([], tf.int64)}

    def decoded(row):
        return tf.cast(tf.decode_raw(row["image"], tf.uint8), tf.float32) / 255, tf.cast(row["label"], tf.int32)

    data, tuned = tf.data.TFRecordDataset(path), tf.data.experimental.AUTOTUNE
    if pipeline == PIPELINES[0]:
        data = data.map(lambda record: decoded(tf.parse_single_example(record, features)), tuned)
        data = data.shuffle(BUFFER).batch(BATCH)
    else:
        data = data.shuffle(BUFFER).batch(BATCH).map(lambda batch: decoded(tf.parse_example(batch, features)), tuned)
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
        small, large = Path(directory, "small"), Path(directory, "large")
        write_records(small, args.data)
        print(f"{EXAMPLES} examples, buffer {BUFFER}, batches of {BATCH}, median of {args.rounds} rounds")
        for pipeline in PIPELINES:
            rounds = [[measured(pythons[name], name, pipeline, small) for name in pythons] for _ in range(args.rounds)]
            ours, *theirs = (statistics.median(result[0] for result in each) for each in zip(*rounds))  # noqa: B905
            versus = f", TensorFlow {rounds[0][1][2]} {theirs[0]:,.0f}: {ours / theirs[0]:.2f} times" if theirs else ""
            print(f"{pipeline}: {ours:,.0f} examples/s{versus}", flush=True)
            if theirs and ours < MIN_RATIO * theirs[0]:
                problems.append(f"'{pipeline}' is too slow.")
        for _ in range(10):
            with small.open("rb") as source, large.open("ab") as target:
                shutil.copyfileobj(source, target)
        before, after = (measured(sys.executable, "gpugraph", PIPELINES[0], path)[1] for path in (small, large))
        print(f"peak memory: {before:.0f} MB, and {after:.0f} MB on a file ten times as large")
        if after > MAX_GROWTH * before:
            problems.append("Memory grows with the file.")
    sys.exit(" ".join(problems) or None)


if __name__ == "__main__":
    main()
