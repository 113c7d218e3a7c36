"""Times saving and restoring a large checkpoint against a plain write (with fsync) and read of the same bytes.

It also measures the memory that a save takes. It exits with an error past 1.5 times, or past one variable's size.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
import tracemalloc

import numpy as np

import gpugraph as tf

MB = 1 << 20
MAX_RATIO = 1.5


def seconds(action):
    start = time.perf_counter()
    _kept = action()  # freed after the clock is read
    return time.perf_counter() - start


def plain_write(path, arrays):
    with open(path, "wb") as file:
        for array in arrays:
            file.write(array.data)
        file.flush()
        os.fsync(file.fileno())


def plain_read(path, arrays):
    with open(path, "rb") as file:
        return [np.fromfile(file, array.dtype, array.size) for array in arrays]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1024)
    parser.add_argument("--variables", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", help="a directory on the disk to measure; by default, the temporary directory")
    args = parser.parse_args()

    size = args.megabytes * MB // args.variables // 4
    variables = [tf.Variable(tf.placeholder(tf.float32, [size])) for _ in range(args.variables)]
    arrays = [np.random.default_rng(seed).random(size, np.float32) for seed in range(args.variables)]
    saver, sess = tf.train.Saver(), tf.Session()
    for variable, array in zip(variables, arrays, strict=True):
        variable.load(array, sess)

    def one_round(directory):
        plain, prefix = os.path.join(directory, "plain"), os.path.join(directory, "model")
        writes = seconds(lambda: plain_write(plain, arrays)), seconds(lambda: saver.save(sess, prefix))
        plain_read(plain, arrays)  # or the first of the two reads would pay for memory that the second reuses
        with tf.Session() as fresh:
            reads = seconds(lambda: plain_read(plain, arrays)), seconds(lambda: saver.restore(fresh, prefix))
            np.testing.assert_array_equal(fresh.run(variables[-1]), arrays[-1])
        return *writes, *reads

    rounds = []
    for _ in range(args.rounds):
        with tempfile.TemporaryDirectory(dir=args.folder) as directory:
            rounds.append(one_round(directory))
    write, save, read, restore = map(statistics.median, zip(*rounds, strict=True))
    with tempfile.TemporaryDirectory(dir=args.folder) as directory:
        tracemalloc.start()  # NumPy reports its arrays to it
        saver.save(sess, os.path.join(directory, "model"))
        extra = tracemalloc.get_traced_memory()[1]

    print(f"{args.megabytes} MB in {args.variables} variables, median of {args.rounds} rounds")
    print(f"save    {save:.2f} s, plain write {write:.2f} s: {save / write:.2f} times")
    print(f"restore {restore:.2f} s, plain read  {read:.2f} s: {restore / read:.2f} times (both from the page cache)")
    print(f"extra memory in a save {extra / MB:.1f} MB, largest variable {arrays[0].nbytes / MB:.0f} MB")
    if max(save / write, restore / read) > MAX_RATIO or extra > arrays[0].nbytes + 4 * MB:
        sys.exit("Past the limit.")


if __name__ == "__main__":
    main()
