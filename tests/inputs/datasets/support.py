import threading

import gpugraph as tf


def drain(fetch, sess, feeds=None):
    """Every element, with each error in its place."""
    results = []
    while True:
        try:
            results.append(sess.run(fetch, feeds))
        except tf.errors.OutOfRangeError:
            return results
        except tf.errors.OpError as error:
            results.append(error)


def elements_of(dataset):
    iterator = dataset.make_initializable_iterator()
    with tf.Session() as sess:
        sess.run([iterator.initializer, tf.tables_initializer()])
        return drain(iterator.get_next(), sess)


def input_threads():
    return {thread for thread in threading.enumerate() if thread.name == "gpugraph-input"}
