"""The optimizers of `tf.keras`, for graphs."""
