"""Trains a residual network with batch normalisation on MNIST, on a GPU if there is one.

With no arguments it trains on the small sample beside this file. --data DIR trains on the full set in DIR, which is
downloaded if it is not there. With --checkpoint, training goes on from where it last stopped, on either kind of device.
"""

import argparse
import itertools
import sys
import time
from pathlib import Path

import numpy as np

import gpugraph as tf
from gpugraph.examples.tutorials.mnist import input_data

SAMPLE = Path(__file__).parent / "data" / "mnist"
SIDE, CLASSES = 28, 10
TEST_BATCH_SIZE = 500
PEAK_RATE, WARM_UP_SHARE, MOMENTUM = 0.1, 0.15, 0.9
L2_SCALE = 5e-4
REPORT_EVERY = 200


def convolve(inputs, filters, window, stride, training):
    kernel = {"kernel_initializer": tf.variance_scaling_initializer(2.0), "use_bias": False}
    outputs = tf.layers.conv2d(inputs, filters, window, stride, "same", **kernel)
    return tf.layers.batch_normalization(outputs, momentum=0.9, training=training)


def residual_block(inputs, filters, stride, training):
    shortcut = inputs if stride == 1 else convolve(inputs, filters, 1, stride, training)
    hidden = tf.nn.relu(convolve(inputs, filters, 3, stride, training))
    return tf.nn.relu(shortcut + convolve(hidden, filters, 3, 1, training))


def network(images, width, training):
    """The logits. Every call uses the same variables."""
    with tf.variable_scope("resnet", reuse=tf.AUTO_REUSE):
        hidden = tf.nn.relu(convolve(images, width, 5, 2, training))
        for filters, stride in ((width, 1), (2 * width, 2), (4 * width, 2)):
            hidden = residual_block(hidden, filters, stride, training)
        return tf.layers.dense(tf.reduce_mean(hidden, [1, 2]), CLASSES)


def learning_rate(step, steps):
    """Rises to its peak, and then falls to zero at the last step."""
    done = tf.cast(step + 1, tf.float32) / (steps + 1)
    return PEAK_RATE * tf.minimum(done / WARM_UP_SHARE, (1 - done) / (1 - WARM_UP_SHARE))


def batch_rows(count, batch_size, seed):
    """The rows of each batch. They follow from the seed alone, so that a resumed run can skip to its place."""
    rng = np.random.RandomState(seed)
    while True:
        yield from rng.permutation(count)[: count - count % batch_size].reshape(-1, batch_size)


def train(mnist, args):
    """Returns the losses of the steps taken, and the test accuracy."""
    tf.set_random_seed(args.seed)
    images = tf.placeholder(tf.float32, [None, SIDE, SIDE, 1], name="images")
    labels = tf.placeholder(tf.int64, [None], name="labels")

    logits = network(images, args.width, training=True)
    loss = tf.losses.softmax_cross_entropy(tf.one_hot(labels, CLASSES), logits, label_smoothing=0.1)
    penalty = L2_SCALE * tf.add_n([tf.nn.l2_loss(each) for each in tf.trainable_variables(".*kernel")])
    step = tf.train.get_or_create_global_step()
    optimizer = tf.train.MomentumOptimizer(learning_rate(step, args.steps), MOMENTUM, use_nesterov=True)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        train_op = optimizer.minimize(loss + penalty, step)
    predictions = tf.argmax(network(images, args.width, training=False), axis=1)
    accuracy, count_batch = tf.metrics.accuracy(labels, predictions)
    saver = tf.train.Saver() if args.checkpoint else None

    with tf.Session() as sess:
        devices = sess.list_devices()
        print("Device:", next((device for device in devices if device.device_type == "GPU"), devices[0]).name)
        sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        if saver and (latest := tf.train.latest_checkpoint(args.checkpoint)):
            saver.restore(sess, latest)
            print("Resuming from", latest)

        first, last = int(sess.run(step)), min(args.steps, args.stop_at)
        batches = itertools.islice(batch_rows(mnist.train.num_examples, args.batch_size, args.seed), first, last)
        start, losses = time.perf_counter(), []
        for done, rows in enumerate(batches, first + 1):
            feeds = {images: mnist.train.images[rows], labels: mnist.train.labels[rows]}
            losses.append(sess.run([loss, train_op], feeds)[0])
            if done % REPORT_EVERY == 0 or done == last:
                recent, seconds = np.mean(losses[-REPORT_EVERY:]), time.perf_counter() - start
                print(f"Step {done:4}/{args.steps}  loss {recent:.4f}  {seconds:.1f} s", flush=True)
        if saver:
            tf.gfile.MakeDirs(args.checkpoint)
            print("Saved", saver.save(sess, str(Path(args.checkpoint, "resnet")), step))

        test_images, test_labels = mnist.test.images[: args.test_images], mnist.test.labels[: args.test_images]
        for row in range(0, len(test_images), TEST_BATCH_SIZE):
            batch = slice(row, row + TEST_BATCH_SIZE)
            sess.run(count_batch, {images: test_images[batch], labels: test_labels[batch]})
        return losses, sess.run(accuracy)


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def make_parser():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", metavar="DIR", help="the directory of the full set's four files")
    parser.add_argument("--steps", type=positive, default=2400, help="batches in all (default: %(default)s)")
    parser.add_argument("--batch-size", type=positive, default=100, metavar="N", help="(default: %(default)s)")
    parser.add_argument("--width", type=positive, default=16, help="filters of the first block (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="for the weights and the batches (default: %(default)s)")
    parser.add_argument("--checkpoint", metavar="DIR", help="resume from here, and save here at the end")
    parser.add_argument("--stop-at", type=positive, default=sys.maxsize, metavar="STEP", help="end early")
    parser.add_argument("--test-images", type=positive, metavar="N", help="test on the first N only")
    parser.add_argument("--min-accuracy", type=float, default=0, metavar="A", help="fail below this, such as 0.99")
    return parser


def main():
    parser = make_parser()
    args = parser.parse_args()
    try:
        mnist = input_data.read_data_sets(args.data or SAMPLE, reshape=False, validation_size=0)
    except (tf.errors.OpError, ValueError) as error:
        sys.exit(f"Cannot read MNIST: {error}")
    if args.batch_size > mnist.train.num_examples:
        parser.error(f"--batch-size is more than the {mnist.train.num_examples} training images")
    print(f"Training on {mnist.train.num_examples} images, testing on {len(mnist.test.labels[: args.test_images])}")

    _, accuracy = train(mnist, args)
    print(f"Test accuracy: {accuracy:.2%}")
    if accuracy < args.min_accuracy:
        sys.exit(f"That is below the required {args.min_accuracy:.2%}.")


if __name__ == "__main__":
    main()
