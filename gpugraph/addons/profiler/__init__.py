"""`tf.profiler`."""
