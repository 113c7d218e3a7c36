"""The libraries of `tf.contrib`. That name itself is taken by the public module `gpugraph.contrib`."""
