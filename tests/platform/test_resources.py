"""Registered resources."""

import gpugraph as tf
from gpugraph.python.ops import resources


def test_registered_resources_are_initialised():
    assert resources.initialize_resources(resources.shared_resources()).name == "init"
    shared, local = tf.Variable(1), tf.Variable(2)
    for variable in shared, local:
        ready = tf.is_variable_initialized(variable)
        resources.register_resource(variable.value(), variable.initializer, ready, is_shared=variable is shared)
    with tf.Session() as sess:
        sess.run(resources.initialize_resources(resources.shared_resources()))
        registered = resources.shared_resources() + resources.local_resources()
        assert sess.run([resource.is_initialized for resource in registered]) == [True, False]
