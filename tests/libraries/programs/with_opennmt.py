"""A small Transformer encoder and its optimizer."""

import opennmt
import tensorflow as tf
import toy
from opennmt.utils import optim

words = tf.nn.embedding_lookup(tf.get_variable("embeddings", [12, 8]), toy.WORDS)
encoder = opennmt.encoders.SelfAttentionEncoder(1, num_units=8, num_heads=2, ffn_inner_dim=8)
outputs, _, _ = encoder.encode(words, tf.fill([32], 6))
loss = toy.cross_entropy(tf.layers.dense(outputs[:, 0], 3))
step, _ = optim.optimize_loss(loss, {"optimizer": "LazyAdamOptimizer", "learning_rate": 0.01, "clip_gradients": 5.0})
toy.report(toy.train(loss, step))
