"""`tf.data`. A dataset op gives a Definition, which an iterator turns into a stream of chunks on a thread."""
