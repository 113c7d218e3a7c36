"""Exports a Module, loads it again, and fine-tunes it."""

import tensorflow as tf
import tensorflow_hub as hub
import toy


def module_fn():
    rows = tf.placeholder(tf.float32, [None, 4])
    hub.add_signature(inputs=rows, outputs=tf.layers.dense(rows, 8, tf.tanh, kernel_regularizer=tf.nn.l2_loss))


with tf.Graph().as_default(), tf.Session() as sess:
    module = hub.Module(hub.create_module_spec(module_fn))
    for variable in module.variable_map.values():
        sess.run(variable.assign(tf.random_normal(variable.shape, seed=1)))
    module.export("module", sess)

module = hub.Module("module", trainable=True)
logits = tf.layers.dense(module(toy.ROWS), 3)
toy.report(toy.train(toy.cross_entropy(logits) + tf.losses.get_regularization_loss()))
