"""Fits a line, with checkpoints and TensorBoard summaries. Run it again, and it goes on from where it stopped.

python examples/save_and_restore.py runs/line
tensorboard --logdir runs
"""

import argparse
import os

import numpy as np

import gpugraph as tf


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", help="where the checkpoints and the events go")
    parser.add_argument("--steps", type=int, default=200, help="how many more steps to train")
    args = parser.parse_args()

    with tf.name_scope("data"):
        x = tf.random_normal([64, 3])
        y = tf.matmul(x, [[2.0], [-1.0], [0.5]]) + 3 + tf.random_normal([64, 1], stddev=0.1)
    with tf.variable_scope("model"):
        weights = tf.get_variable("weights", [3, 1])
        bias = tf.get_variable("bias", [], initializer=tf.zeros_initializer())
        predicted = tf.matmul(x, weights) + bias
    with tf.name_scope("loss"):
        loss = tf.reduce_mean(tf.square(predicted - y))
    global_step = tf.train.get_or_create_global_step()
    train = tf.train.AdamOptimizer(0.05).minimize(loss, global_step)
    tf.summary.scalar("mean_squared_error", loss)
    tf.summary.histogram("errors", predicted - y)
    summaries = tf.summary.merge_all()
    saver = tf.train.Saver(max_to_keep=3)

    with tf.Session() as sess, tf.summary.FileWriter(args.directory, sess.graph) as writer:
        state = tf.train.get_checkpoint_state(args.directory)
        if state:
            saver.restore(sess, state.model_checkpoint_path)
            saver.recover_last_checkpoints(state.all_model_checkpoint_paths)
        else:
            sess.run(tf.global_variables_initializer())
        first = sess.run(global_step) + 1
        last = first + args.steps - 1
        for step in range(first, last + 1):
            summary, _ = sess.run([summaries, train])
            writer.add_summary(summary, step)
            if step % 50 == 0 or step == last:
                print("saved", saver.save(sess, os.path.join(args.directory, "line"), global_step))
        print("weights", np.round(weights.eval().ravel(), 2), f"bias {bias.eval():.2f}")


if __name__ == "__main__":
    main()
