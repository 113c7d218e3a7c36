"""`tf.keras.Model` and `Sequential`."""
