"""MobileNet from the zoo, from random weights."""

import numpy as np
import tensorflow as tf
import tensornets as nets
import toy

inputs = tf.placeholder(tf.float32, [None, 32, 32, 3])
model = nets.MobileNet25(inputs, is_training=True, classes=3)
loss = tf.losses.softmax_cross_entropy(toy.ONE_HOT, model.logits)
step = tf.train.GradientDescentOptimizer(1e-6).minimize(loss)
toy.report(toy.train(loss, step, {inputs: np.tile(toy.IMAGES, [1, 4, 4, 3])}), len(model.get_weights()))
