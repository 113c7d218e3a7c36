"""Adversarial training with the fast gradient method."""

import tensorflow as tf
import toy
from cleverhans.attacks import FastGradientMethod
from cleverhans.loss import CrossEntropy
from cleverhans.model import CallableModelWrapper

network = tf.make_template("network", lambda rows: tf.layers.dense(tf.layers.dense(rows, 8, tf.tanh), 3))
model = CallableModelWrapper(network, "logits")
attack = FastGradientMethod(model, sess=tf.Session())
loss = CrossEntropy(model, attack=lambda rows: attack.generate(rows, eps=0.1))
toy.report(toy.train(loss.fprop(tf.constant(toy.ROWS), tf.constant(toy.ONE_HOT))))
