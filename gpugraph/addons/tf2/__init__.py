"""What differs in `tf.compat.v2`, in which many libraries for TF 1.15 are written. It builds graphs all the same."""
