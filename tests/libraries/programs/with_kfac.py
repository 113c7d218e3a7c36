"""A classifier trained by K-FAC."""

import kfac
import tensorflow as tf
import toy

layer, rows = tf.layers.Dense(3), tf.constant(toy.ROWS)
logits = layer(rows)
layers = kfac.LayerCollection()
layers.register_softmax_cross_entropy_loss(logits, seed=1)
layers.auto_register_layers()
optimizer = kfac.PeriodicInvCovUpdateKfacOpt(learning_rate=0.01, damping=0.1, layer_collection=layers, invert_every=1)
loss = toy.cross_entropy(logits)
toy.report(toy.train(loss, optimizer.minimize(loss, tf.train.get_or_create_global_step())))
