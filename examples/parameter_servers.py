"""Trains on MNIST with parameter servers. TensorFlow 1.15 runs it unchanged. Start each task, in any order:

gpugraph examples/parameter_servers.py --ps a:2222 --workers b:2222,c:2222 --job ps
gpugraph examples/parameter_servers.py --ps a:2222 --workers b:2222,c:2222 --job worker --task 0
gpugraph examples/parameter_servers.py --ps a:2222 --workers b:2222,c:2222 --job worker --task 1

The servers serve until they are interrupted.
"""

import argparse
from pathlib import Path

import tensorflow as tf
from tensorflow.examples.tutorials.mnist import input_data

SAMPLE = Path(__file__).parent / "data" / "mnist"
BATCH_SIZE = 100  # for each worker


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ps", required=True, metavar="HOST:PORT,...")
    parser.add_argument("--workers", required=True, metavar="HOST:PORT,...")
    parser.add_argument("--job", required=True, choices=["ps", "worker"])
    parser.add_argument("--task", type=int, default=0, help="worker 0 is the chief (default: %(default)s)")
    parser.add_argument("--sync", action="store_true", help="average the workers' gradients in each step")
    parser.add_argument("--steps", type=int, default=3000, help="the global step to stop at (default: %(default)s)")
    parser.add_argument("--data", default=str(SAMPLE), help="MNIST's four files (default: a small sample)")
    parser.add_argument("--checkpoints", metavar="DIR", help="where the chief saves, and resumes from")
    parser.add_argument("--save-secs", type=float, default=60, help="between checkpoints (default: %(default)s)")
    return parser.parse_args()


class Report(tf.train.SessionRunHook):
    """Prints the accuracy at the end."""

    def __init__(self, accuracy, feeds):
        self._fetches = [tf.train.get_global_step(), accuracy]
        self._feeds = feeds

    def end(self, session):
        step, accuracy = session.run(self._fetches, self._feeds)
        print(f"step {step}: accuracy {accuracy:.4f}", flush=True)


def main():
    args = parse_arguments()
    cluster = tf.train.ClusterSpec({"ps": args.ps.split(","), "worker": args.workers.split(",")})
    server = tf.train.Server(cluster, job_name=args.job, task_index=args.task)
    if args.job == "ps":
        server.join()

    mnist = input_data.read_data_sets(args.data, validation_size=0, seed=args.task)  # each worker's own batches
    is_chief = args.task == 0
    worker = f"/job:worker/task:{args.task}"
    hooks = [tf.train.StopAtStepHook(last_step=args.steps)]
    tf.set_random_seed(1)
    with tf.device(tf.train.replica_device_setter(cluster=cluster, worker_device=worker)):
        step = tf.train.get_or_create_global_step()
        images, labels = tf.placeholder(tf.float32, [None, 784]), tf.placeholder(tf.int64, [None])
        logits = tf.layers.dense(tf.layers.dense(images, 128, tf.nn.relu), 10)
        loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
        accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), labels), tf.float32))
        optimizer = tf.train.AdamOptimizer(tf.train.polynomial_decay(0.005, step, args.steps))
        if args.sync:
            optimizer = tf.train.SyncReplicasOptimizer(optimizer, cluster.num_tasks("worker"))
            hooks.append(optimizer.make_session_run_hook(is_chief))
        train_op = optimizer.minimize(loss, global_step=step)

    with tf.train.MonitoredTrainingSession(
        master=server.target,
        is_chief=is_chief,
        checkpoint_dir=args.checkpoints,
        save_checkpoint_secs=args.save_secs,
        hooks=hooks,
        chief_only_hooks=[Report(accuracy, {images: mnist.test.images, labels: mnist.test.labels})],
        config=tf.ConfigProto(device_filters=["/job:ps", worker]),  # so that no worker waits for another
        stop_grace_period_secs=5,
    ) as sess:
        while not sess.should_stop():
            batch_images, batch_labels = mnist.train.next_batch(BATCH_SIZE)
            sess.run(train_op, {images: batch_images, labels: batch_labels})


if __name__ == "__main__":
    main()
