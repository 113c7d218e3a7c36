"""Trains a LeNet on MNIST: two convolutions and two dense layers from tf.layers, with batch normalisation.

With no arguments it trains on the small sample beside this file. --data DIR trains on the full set in DIR, which is
downloaded if it is not there.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

import gpugraph as tf
from gpugraph.examples.tutorials.mnist import input_data

SAMPLE = Path(__file__).parent / "data" / "mnist"
SIDE, CLASSES = 28, 10
BATCH_SIZE, TEST_BATCH_SIZE = 100, 500
PEAK_RATE, WARM_UP_SHARE = 4e-3, 0.1
REPORT_EVERY = 100


def normalized(inputs, training):
    return tf.nn.relu(tf.layers.batch_normalization(inputs, momentum=0.8, training=training))


def network(images, training):
    """The logits. Every call uses the same variables."""
    with tf.variable_scope("lenet", reuse=tf.AUTO_REUSE):
        hidden = images
        for filters in (20, 50):
            hidden = tf.layers.conv2d(hidden, filters, 5, use_bias=False)
            hidden = normalized(tf.layers.max_pooling2d(hidden, 2, 2), training)
        hidden = normalized(tf.layers.dense(tf.layers.flatten(hidden), 256, use_bias=False), training)
        return tf.layers.dense(hidden, CLASSES)


def learning_rate(step, steps):
    """Rises to its peak, and then falls to zero at the last step."""
    done = tf.cast(step + 1, tf.float32) / (steps + 1)
    return PEAK_RATE * tf.minimum(done / WARM_UP_SHARE, (1 - done) / (1 - WARM_UP_SHARE))


def train(mnist, steps):
    """Returns the test accuracy."""
    images = tf.placeholder(tf.float32, [None, SIDE, SIDE, 1], name="images")
    labels = tf.placeholder(tf.int64, [None], name="labels")

    loss = tf.losses.softmax_cross_entropy(tf.one_hot(labels, CLASSES), network(images, True), label_smoothing=0.1)
    step = tf.train.get_or_create_global_step()
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        train_op = tf.train.AdamOptimizer(learning_rate(step, steps)).minimize(loss, step)
    accuracy, count_batch = tf.metrics.accuracy(labels, tf.argmax(network(images, False), axis=1))

    with tf.Session() as sess:
        devices = sess.list_devices()
        print("Device:", next((device for device in devices if device.device_type == "GPU"), devices[0]).name)
        sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        start, losses = time.perf_counter(), []
        for done in range(1, steps + 1):
            batch_images, batch_labels = mnist.train.next_batch(BATCH_SIZE)
            losses.append(sess.run([loss, train_op], {images: batch_images, labels: batch_labels})[0])
            if done % REPORT_EVERY == 0 or done == steps:
                print(
                    f"Step {done:4}/{steps}  loss {np.mean(losses):.4f}  {time.perf_counter() - start:.1f} s",
                    flush=True,
                )
                losses.clear()
        for first in range(0, mnist.test.num_examples, TEST_BATCH_SIZE):
            batch = slice(first, first + TEST_BATCH_SIZE)
            sess.run(count_batch, {images: mnist.test.images[batch], labels: mnist.test.labels[batch]})
        return sess.run(accuracy)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", metavar="DIR", help="the directory of the full set's four files")
    parser.add_argument("--steps", type=int, default=600, help=f"batches of {BATCH_SIZE} (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="for the weights and the batches (default: %(default)s)")
    parser.add_argument("--min-accuracy", type=float, default=0, metavar="A", help="fail below this, such as 0.99")
    args = parser.parse_args()
    if args.steps < 0:
        parser.error("--steps cannot be negative")

    tf.set_random_seed(args.seed)
    try:
        mnist = input_data.read_data_sets(args.data or SAMPLE, reshape=False, validation_size=0)
    except (tf.errors.OpError, ValueError) as error:
        sys.exit(f"Cannot read MNIST: {error}")
    print(f"Training on {mnist.train.num_examples} images, testing on {mnist.test.num_examples}")

    accuracy = train(mnist, args.steps)
    print(f"Test accuracy: {accuracy:.2%}")
    if accuracy < args.min_accuracy:
        sys.exit(f"That is below the required {args.min_accuracy:.2%}.")


if __name__ == "__main__":
    main()
