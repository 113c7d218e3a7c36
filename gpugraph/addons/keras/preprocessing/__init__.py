"""`tf.keras.preprocessing`, which works on lists and arrays before any graph."""
