"""Differentially private gradient descent."""

import tensorflow as tf
import toy
from tensorflow_privacy.privacy.optimizers import dp_optimizer

losses = tf.nn.softmax_cross_entropy_with_logits_v2(toy.ONE_HOT, tf.layers.dense(tf.constant(toy.ROWS), 3))
optimizer = dp_optimizer.DPGradientDescentGaussianOptimizer(1.0, 0.1, num_microbatches=4, learning_rate=0.1)
toy.report(toy.train(tf.reduce_mean(losses), optimizer.minimize(losses)))
