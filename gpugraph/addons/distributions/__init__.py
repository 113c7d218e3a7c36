"""Probability distributions: `tf.distributions` and `tf.contrib.distributions`."""
