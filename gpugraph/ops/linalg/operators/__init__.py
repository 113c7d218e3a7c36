"""`tf.linalg.LinearOperator` and its subclasses: batches of matrices whose structure makes them cheap to use."""
