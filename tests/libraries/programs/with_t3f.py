"""Completes a tensor by a tensor train of low rank."""

import t3f
import tensorflow as tf
import toy

target = t3f.to_tt_tensor(tf.constant(toy.IMAGES[:4, :, :, 0]), max_tt_rank=3)
estimate = t3f.get_variable("estimate", initializer=t3f.random_tensor((4, 8, 8), tt_rank=2))
toy.report(toy.train(t3f.frobenius_norm_squared(estimate - target, differentiable=True)))
