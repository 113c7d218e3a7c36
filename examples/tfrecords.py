"""Writes the MNIST sample to TFRecord files, then trains on them through tf.data, with checkpoints.

    gpugraph examples/tfrecords.py [--folder DIR]

Run it again with the same directory and more --steps, or after a kill, and it resumes.
"""

import argparse
import tempfile
from pathlib import Path

import tensorflow as tf
from tensorflow.examples.tutorials.mnist import input_data

SAMPLE = Path(__file__).parent / "data" / "mnist"
FEATURES = {"image": tf.FixedLenFeature([], tf.string), "label": tf.FixedLenFeature([], tf.int64)}
BATCH_SIZE = 50


def write_records(path, digits):
    with tf.python_io.TFRecordWriter(path, "GZIP") as writer:
        for index, image in enumerate(digits.images):
            feature = {
                "image": tf.train.Feature(bytes_list=tf.train.BytesList(value=[image.tobytes()])),
                "label": tf.train.Feature(int64_list=tf.train.Int64List(value=[digits.labels[index]])),
            }
            writer.write(tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString())


def parse(record):
    example = tf.parse_single_example(record, FEATURES)
    pixels = tf.reshape(tf.decode_raw(example["image"], tf.uint8), [784])
    return tf.cast(pixels, tf.float32) / 255, example["label"]


def read_records(path):
    return tf.data.TFRecordDataset(path, compression_type="GZIP").map(parse)


def logits_of(images):
    with tf.variable_scope("model", reuse=tf.AUTO_REUSE):
        return tf.layers.dense(tf.layers.dense(images, 128, tf.nn.relu, name="hidden"), 10, name="output")


def train(directory, steps):
    mnist = input_data.read_data_sets(str(SAMPLE), dtype=tf.uint8, validation_size=0)
    train_path, test_path = str(directory / "train.tfrecords.gz"), str(directory / "test.tfrecords.gz")
    write_records(train_path, mnist.train)
    write_records(test_path, mnist.test)

    batches = read_records(train_path).shuffle(1000).repeat().batch(BATCH_SIZE).prefetch(2)
    images, labels = batches.make_one_shot_iterator().get_next()
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits_of(images))
    step = tf.train.get_or_create_global_step()
    train_op = tf.train.AdamOptimizer(0.004).minimize(loss, global_step=step)

    images, labels = read_records(test_path).batch(mnist.test.num_examples).make_one_shot_iterator().get_next()
    accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits_of(images), 1), labels), tf.float32))

    with tf.train.MonitoredTrainingSession(checkpoint_dir=str(directory), save_checkpoint_steps=100) as sess:
        first = sess.run(step)
        for _ in range(first, steps):
            sess.run(train_op)
        print(f"steps {first} to {sess.run(step)}: accuracy {sess.run(accuracy):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=300, help="the step to stop at (default: %(default)s)")
    parser.add_argument("--folder", metavar="DIR", help="for the records and checkpoints (default: a temporary one)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(args.folder or temporary)
        directory.mkdir(parents=True, exist_ok=True)
        train(directory, args.steps)


if __name__ == "__main__":
    main()
