"""`tf.linalg.LinearOperator` and its subclasses: batches of matrices whose structure makes them cheap to use."""

from gpugraph.ops.linalg.operators import overrides  # noqa: F401 (it registers them)
