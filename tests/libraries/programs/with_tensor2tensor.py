"""A layer of self-attention."""

import tensorflow as tf
import toy
from tensor2tensor.layers import common_attention, common_layers

x = tf.nn.embedding_lookup(tf.get_variable("embeddings", [12, 8]), toy.WORDS)
x = common_attention.multihead_attention(
    common_layers.layer_norm(common_attention.add_timing_signal_1d(x)), None, None, 8, 8, 8, 2, 0.1
)
toy.report(toy.train(toy.cross_entropy(tf.layers.dense(x[:, 0], 3))))
