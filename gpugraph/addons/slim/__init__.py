"""`tf.contrib.layers` and slim."""
