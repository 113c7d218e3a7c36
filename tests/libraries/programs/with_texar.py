"""A recurrent language model."""

import tensorflow as tf
import texar.tf as tx
import toy

words, lengths = tf.constant(toy.WORDS), tf.fill([32], 5)
embedder = tx.modules.WordEmbedder(vocab_size=12, hparams={"dim": 4})
decoder = tx.modules.BasicRNNDecoder(vocab_size=12, hparams={"rnn_cell": {"kwargs": {"num_units": 5}}})
outputs, _, _ = decoder(decoding_strategy="train_greedy", inputs=embedder(words[:, :-1]), sequence_length=lengths)
loss = tx.losses.sequence_sparse_softmax_cross_entropy(words[:, 1:], outputs.logits, lengths)
toy.report(toy.train(loss, tx.core.get_train_op(loss, global_step=tf.train.get_or_create_global_step())))
