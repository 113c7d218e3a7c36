"""Queues, readers, and the threads' batching: input before `tf.data`."""
