"""Trains on the MNIST sample with several processes. It is an ordinary Horovod script for TensorFlow 1.x:

mpiexec -n 2 gpugraph examples/distributed.py [--checkpoints DIR]
mpiexec -hosts a,b,c -n 3 gpugraph examples/distributed.py
"""

import argparse
from pathlib import Path

import horovod.tensorflow as hvd
import tensorflow as tf
from tensorflow.examples.tutorials.mnist import input_data

SAMPLE = Path(__file__).parent / "data" / "mnist"
BATCH_SIZE = 50  # for each rank


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=300, help="the step to stop at (default: %(default)s)")
    parser.add_argument("--checkpoints", metavar="DIR", help="where rank 0 saves, and resumes from")
    args = parser.parse_args()

    hvd.init()
    mnist = input_data.read_data_sets(str(SAMPLE), validation_size=0, seed=hvd.rank())  # each rank's own batches

    images, labels = tf.placeholder(tf.float32, [None, 784]), tf.placeholder(tf.int64, [None])
    logits = tf.layers.dense(tf.layers.dense(images, 128, tf.nn.relu), 10)
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), labels), tf.float32))
    overall_accuracy = hvd.allreduce(accuracy)

    step = tf.train.get_or_create_global_step()
    optimizer = hvd.DistributedOptimizer(tf.train.AdamOptimizer(0.002 * hvd.size()))
    train_op = optimizer.minimize(loss, global_step=step)

    config = tf.ConfigProto()
    config.gpu_options.visible_device_list = str(hvd.local_rank())  # a GPU for each rank, if there are any
    with tf.train.MonitoredTrainingSession(
        checkpoint_dir=args.checkpoints if hvd.rank() == 0 else None,
        hooks=[hvd.BroadcastGlobalVariablesHook(0)],  # all start from rank 0's variables, new or restored
        config=config,
    ) as sess:
        for _ in range(sess.run(step), args.steps):
            batch_images, batch_labels = mnist.train.next_batch(BATCH_SIZE)
            sess.run(train_op, {images: batch_images, labels: batch_labels})

        mine = slice(hvd.rank(), None, hvd.size())
        result, last = sess.run(
            [overall_accuracy, step], {images: mnist.test.images[mine], labels: mnist.test.labels[mine]}
        )
    if hvd.rank() == 0:
        print(f"{hvd.size()} ranks, step {last}: accuracy {result:.3f}")


if __name__ == "__main__":
    main()
