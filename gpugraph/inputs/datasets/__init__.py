"""`tf.data`. Datasets are ops whose values are recipes; an iterator turns one into a stream of chunks on a thread."""
