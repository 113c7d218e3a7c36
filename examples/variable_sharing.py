"""Shares one set of weights between two towers, with variable scopes."""

import gpugraph as tf


def dense(name, inputs, units):
    with tf.variable_scope(name):
        weights = tf.get_variable("weights", [inputs.shape[1], units])
        biases = tf.get_variable("biases", [units], initializer=tf.zeros_initializer())
        return tf.matmul(inputs, weights) + biases


def encode(points):
    return dense("code", tf.tanh(dense("hidden", points, 8)), 2)


tf.set_random_seed(0)
left = tf.placeholder(tf.float32, [None, 3], name="left")
right = tf.placeholder(tf.float32, [None, 3], name="right")

with tf.variable_scope("encoder"):
    left_code = encode(left)

# get_variable never shares by accident...
try:
    with tf.variable_scope("encoder"):
        encode(right)
except ValueError as error:
    print("Without reuse:", str(error).splitlines()[0])

# ...only when the scope says so. Inner scopes inherit that.
with tf.variable_scope("encoder", reuse=True):
    right_code = encode(right)

# AUTO_REUSE creates a variable the first time, and shares it from then on.
with tf.variable_scope("encoder", reuse=tf.AUTO_REUSE):
    scale = tf.get_variable("scale", initializer=10.0, trainable=False)
    print("AUTO_REUSE gives the same variable:", tf.get_variable("scale") is scale)

print("Two towers, one set of weights:", [variable.op.name for variable in tf.trainable_variables()])

distance = scale * tf.reduce_sum(tf.square(left_code - right_code))
pull_together = tf.train.GradientDescentOptimizer(0.005).minimize(distance)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    print(f"Distance between equal points: {sess.run(distance, {left: [[1, 2, 3]], right: [[1, 2, 3]]}):.3f}")

    pair = {left: [[1, 0, 0]], right: [[0, 1, 0]]}
    print(f"Distance between a pair: {sess.run(distance, pair):.3f}")
    for _ in range(50):
        sess.run(pull_together, pair)
    print(f"After training both towers at once: {sess.run(distance, pair):.3f}")
