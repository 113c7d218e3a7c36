"""The cells and wrappers of tf.contrib.rnn that come from research papers, and the fused ones."""
