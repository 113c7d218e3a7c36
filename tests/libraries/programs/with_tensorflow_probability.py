"""A Bayesian layer and a mixture fitted by Adam, then Hamiltonian Monte Carlo."""

import tensorflow as tf
import tensorflow_probability as tfp
import toy

tfd = tfp.distributions
layer = tfp.layers.DenseReparameterization(3)
likelihood = tfd.Categorical(logits=layer(tf.constant(toy.ROWS))).log_prob(toy.LABELS)
parts = tfd.MultivariateNormalDiag(tf.get_variable("means", [3, 4]), tf.nn.softplus(tf.get_variable("scales", [3, 4])))
mixture = tfd.MixtureSameFamily(tfd.Categorical(logits=tf.get_variable("weights", [3])), parts)
losses = toy.train(sum(layer.losses) / 32 - tf.reduce_mean(likelihood + mixture.log_prob(toy.ROWS)))

target = tfd.TransformedDistribution(tfd.Normal(0.0, 1.0), tfp.bijectors.AffineScalar(1.0, 2.0))
kernel = tfp.mcmc.HamiltonianMonteCarlo(target.log_prob, step_size=0.5, num_leapfrog_steps=3, seed=1)
chain = tfp.mcmc.sample_chain(5, 0.0, kernel=kernel, trace_fn=None, parallel_iterations=1)
with tf.Session() as sess:
    toy.report(losses, sess.run(chain))
