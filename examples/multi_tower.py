"""Trains one model on several devices. Each tower takes a share of the batch, and their gradients are averaged.

    python examples/multi_tower.py

The towers go on the GPUs if there are two or more, and otherwise on two CPU devices.
"""

import numpy as np

import gpugraph as tf
from gpugraph.python.client import device_lib

STEPS = 100
ROWS_PER_TOWER = 64


def tower_loss(points, labels):
    hidden_weights = tf.get_variable("hidden_weights", [2, 32])
    hidden_biases = tf.get_variable("hidden_biases", [32], initializer=tf.zeros_initializer())
    output_weights = tf.get_variable("output_weights", [32, 2])
    logits = tf.matmul(tf.nn.relu(tf.matmul(points, hidden_weights) + hidden_biases), output_weights)
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))


def average(tensors):
    return tf.add_n(tensors) / len(tensors)


def main():
    gpus = [device.name for device in device_lib.list_local_devices() if device.device_type == "GPU"]
    devices = gpus if len(gpus) > 1 else ["/cpu:0", "/cpu:1"]
    print("towers:", devices)

    tf.set_random_seed(0)
    optimizer = tf.train.AdamOptimizer(0.05)
    inputs, losses, gradients = [], [], []
    for index, device in enumerate(devices):
        # The first tower makes the variables, on its own device. The others reuse them.
        with tf.device(device), tf.variable_scope("model", reuse=index > 0):
            inputs.append((tf.placeholder(tf.float32, [None, 2]), tf.placeholder(tf.int64, [None])))
            losses.append(tower_loss(*inputs[-1]))
            gradients.append(tf.gradients(losses[-1], tf.trainable_variables()))
    with tf.device(devices[0]):
        loss = average(losses)
        train = optimizer.apply_gradients(
            zip(map(average, zip(*gradients, strict=True)), tf.trainable_variables(), strict=True)
        )

    random = np.random.RandomState(0)
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as sess:
        sess.run(tf.global_variables_initializer())
        for step in range(STEPS + 1):
            feeds = {}
            for tower in inputs:
                points = random.uniform(-1, 1, (ROWS_PER_TOWER, 2))
                feeds[tower] = points, points[:, 0] * points[:, 1] > 0
            value, _ = sess.run([loss, train], feeds)
            if step % 25 == 0:
                print(f"step {step}: loss {value:.3f}")


if __name__ == "__main__":
    main()
