"""`tf.metrics`: measures that are gathered over many batches."""
