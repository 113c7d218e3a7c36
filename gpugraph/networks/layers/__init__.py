"""`tf.layers`: computations that own their variables."""
