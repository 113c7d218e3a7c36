"""A Wasserstein GAN with a gradient penalty."""

import tensorflow as tf
import tensorflow_gan as tfgan
import toy

model = tfgan.gan_model(
    lambda noise: tf.layers.dense(noise, 4),
    lambda rows, _: tf.layers.dense(tf.layers.dense(rows, 8, tf.tanh), 1),
    tf.constant(toy.ROWS),
    tf.random_normal([32, 2]),
)
loss = tfgan.gan_loss(model, gradient_penalty_weight=1.0)
steps = tfgan.gan_train_ops(model, loss, tf.train.AdamOptimizer(0.01), tf.train.AdamOptimizer(0.01))
toy.report(toy.train(loss.discriminator_loss, steps.discriminator_train_op))
