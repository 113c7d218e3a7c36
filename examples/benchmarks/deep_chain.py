"""Builds, differentiates and runs a long chain of ops, and prints the time of each stage and the peak memory."""

import argparse
import resource
import time

import numpy as np

import gpugraph as tf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, default=20_000, help="the chain's length, constants aside (default: 20000)")
    length = parser.parse_args().ops
    links = (lambda y: y * 1.0001, lambda y: y + 0.0001, tf.tanh, lambda y: y - 0.0001)
    times = [time.perf_counter()]

    x = y = tf.placeholder(tf.float32, [None, 4])
    for index in range(length):
        y = links[index % len(links)](y)
    times.append(time.perf_counter())
    (slope,) = tf.gradients(y, x)
    times.append(time.perf_counter())
    with tf.Session() as sess:
        for _ in range(2):
            value, gradient = sess.run([y, slope], {x: np.full((8, 4), 0.01)})
            times.append(time.perf_counter())

    for stage, seconds in zip(("build", "differentiate", "first run", "second run"), np.diff(times)):
        print(f"{stage:<14}{seconds:7.2f} s")
    print(f"{'in all':<14}{times[-1] - times[0]:7.2f} s")
    print(f"{'peak memory':<14}{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:7.0f} MB")
    print(f"value {value[0, 0]:.6f}, gradient {gradient[0, 0]:.6f}")


if __name__ == "__main__":
    main()
