"""Input pipelines: tf.data, and the older queues and readers."""
