"""`tf.contrib.graph_editor`: selecting, copying and rewiring the nodes of a graph that has not been run yet."""
