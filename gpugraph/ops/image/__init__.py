"""The ops of `tf.image`."""
