"""A Bayesian convolutional net that gives a distribution, a normalizing flow, and a model in Edward2."""

import tensorflow as tf
import tensorflow_probability as tfp
import toy
from tensorflow_probability import edward2 as ed

tfd, tfb, layers = tfp.distributions, tfp.bijectors, tf.keras.layers
head = tfp.layers.DistributionLambda(lambda outputs: tfd.Normal(outputs[:, 0], tf.exp(outputs[:, 1])))
network = tf.keras.Sequential([tfp.layers.Convolution2DFlipout(2, 3), layers.Flatten(), layers.Dense(2), head])
fit = network(tf.constant(toy.IMAGES)).log_prob(toy.ROWS[:, 0])
bijector = tfb.MaskedAutoregressiveFlow(tfb.masked_autoregressive_default_template([8]))
flow = tfd.TransformedDistribution(tfd.Normal(0.0, 1.0), bijector, event_shape=[4])
log_joint = ed.make_log_joint_fn(lambda: ed.Normal(2.0 * ed.Normal(0.0, 1.0, name="a"), 1.0, name="b"))
likelihood = tf.reduce_mean(fit + flow.log_prob(toy.ROWS)) + log_joint(a=tf.Variable(1.0), b=2.0)
toy.report(toy.train(sum(network.losses) / 32 - likelihood))
