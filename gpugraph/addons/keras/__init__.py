"""`tf.keras`, as far as programs use it in graphs and Sessions."""
