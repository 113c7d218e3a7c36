"""`tf.keras.backend`, on which standalone Keras 2.3 also runs."""
