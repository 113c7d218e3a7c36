"""Trains a 784-500-10 network on MNIST, with L2, a decaying learning rate and moving averages of the weights.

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
PIXELS, HIDDEN, CLASSES = 784, 500, 10
BATCH_SIZE = 100
LEARNING_RATE, DECAY_PER_EPOCH = 0.8, 0.9
L2_SCALE = 1e-4
AVERAGE_DECAY = 0.99


def layer(name, inputs, units, read):
    with tf.variable_scope(name, reuse=tf.AUTO_REUSE):
        weights = tf.get_variable(
            "weights",
            [inputs.shape[1], units],
            initializer=tf.truncated_normal_initializer(stddev=0.05),
            regularizer=tf.contrib.layers.l2_regularizer(L2_SCALE),
        )
        biases = tf.get_variable("biases", [units], initializer=tf.zeros_initializer())
    return tf.matmul(inputs, read(weights)) + read(biases)


def network(images, read=lambda variable: variable):
    """The logits. `read` gives the value to use for a variable: itself, or its moving average."""
    hidden = tf.nn.relu(layer("hidden", images, HIDDEN, read))
    return layer("output", hidden, CLASSES, read)


def train(mnist, epochs):
    """Returns the test accuracy of the averaged weights."""
    steps_per_epoch = mnist.train.num_examples // BATCH_SIZE
    images = tf.placeholder(tf.float32, [None, PIXELS], name="images")
    labels = tf.placeholder(tf.int64, [None], name="labels")

    cross_entropy = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=network(images))
    loss = tf.reduce_mean(cross_entropy) + tf.add_n(tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES))

    step = tf.train.get_or_create_global_step()
    rate = tf.train.exponential_decay(LEARNING_RATE, step, steps_per_epoch, DECAY_PER_EPOCH)
    averages = tf.train.ExponentialMovingAverage(AVERAGE_DECAY, step)
    with tf.control_dependencies([tf.train.GradientDescentOptimizer(rate).minimize(loss, step)]):
        train_op = averages.apply(tf.trainable_variables())

    predictions = tf.argmax(network(images, averages.average), axis=1)
    accuracy = tf.reduce_mean(tf.cast(tf.equal(predictions, labels), tf.float32))

    with tf.Session() as sess:
        devices = sess.list_devices()
        print("Device:", next((device for device in devices if device.device_type == "GPU"), devices[0]).name)
        sess.run(tf.global_variables_initializer())
        start = time.perf_counter()
        for epoch in range(1, epochs + 1):
            losses = []
            for _ in range(steps_per_epoch):
                batch_images, batch_labels = mnist.train.next_batch(BATCH_SIZE)
                losses.append(sess.run([loss, train_op], {images: batch_images, labels: batch_labels})[0])
            validation = sess.run(accuracy, {images: mnist.validation.images, labels: mnist.validation.labels})
            print(
                f"Epoch {epoch:2}/{epochs}  loss {np.mean(losses):.4f}  validation accuracy {validation:.2%}  "
                f"{time.perf_counter() - start:.1f} s",
                flush=True,
            )
        return sess.run(accuracy, {images: mnist.test.images, labels: mnist.test.labels})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", metavar="DIR", help="the directory of the full set's four files")
    parser.add_argument("--epochs", type=int, default=15, help="passes over the training set (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="for the weights and the batches (default: %(default)s)")
    parser.add_argument("--min-accuracy", type=float, default=0, metavar="A", help="fail below this, such as 0.98")
    args = parser.parse_args()

    tf.set_random_seed(args.seed)
    try:
        mnist = input_data.read_data_sets(args.data or SAMPLE, validation_size=5000 if args.data else 500)
    except (tf.errors.OpError, ValueError) as error:
        sys.exit(f"Cannot read MNIST: {error}")
    print(f"Training on {mnist.train.num_examples} images, testing on {mnist.test.num_examples}")

    accuracy = train(mnist, args.epochs)
    print(f"Test accuracy: {accuracy:.2%}")
    if accuracy < args.min_accuracy:
        sys.exit(f"That is below the required {args.min_accuracy:.2%}.")


if __name__ == "__main__":
    main()
