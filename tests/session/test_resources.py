import gc
import threading
import weakref

import pytest

import gpugraph as tf
from gpugraph.devices import Cancelled, Resources


class File:
    is_closed = False

    def close(self):
        self.is_closed = True


def test_closing_closes_each_resource_and_refuses_new_ones():
    resources = Resources()
    file = resources.find_or_make(File, File, "log")
    assert resources.find_or_make(File, File, "log") is file
    assert resources.find(File, "log", "another container") is None
    resources.close()
    assert file.is_closed and resources.find(File, "log") is None
    with pytest.raises(Cancelled):
        resources.find_or_make(File, File, "log")


def test_a_dropped_session_is_freed_though_its_python_functions_hold_it():
    class Model:
        def __init__(self):
            with tf.Graph().as_default():
                numbers = tf.data.Dataset.range(9).map(lambda x: tf.py_func(self.doubled, [x], tf.int64))
                self.result = tf.py_func(self.doubled, [numbers.skip(1).make_one_shot_iterator().get_next()], tf.int64)
                self.sess = tf.Session()

        def doubled(self, x):
            return 2 * x

    before = set(threading.enumerate())
    model = Model()
    assert model.sess.run(model.result) == 4
    threads = set(threading.enumerate()) - before
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None
    for thread in threads:
        thread.join(20)
    assert threads and not any(thread.is_alive() for thread in threads)
