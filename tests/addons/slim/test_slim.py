"""slim: TensorFlow's records, the channels-first forms, refusals, and helpers that build no nodes."""

import importlib
import inspect
import threading

import pytest

import gpugraph as tf
from tests.networks import records
from tests.networks.building import IMAGES, check_channels_first, run

slim = tf.contrib.slim


@pytest.mark.parametrize("name", records.layer_cases_of("slim"))
def test_case_is_as_in_tensorflow(name):
    records.check_layer_case(name)


IN_EITHER_ORDER = {
    "depthwise": lambda x, **format: slim.separable_conv2d(x, None, 2, 2, 2, **format),
    "pool": lambda x, **format: slim.avg_pool2d(x, 2, **format),
    "bias": lambda x, **format: slim.bias_add(x, initializer=tf.constant_initializer([1, 2, 3, 4]), **format),
    "batch norm": slim.batch_norm,
    "batch norm in place": lambda x, **format: slim.batch_norm(x, updates_collections=None, **format),
    "instance norm": slim.instance_norm,
}


@pytest.mark.parametrize("name", IN_EITHER_ORDER)
def test_channels_first_is_channels_last_transposed(name):
    check_channels_first(IN_EITHER_ORDER[name], IMAGES, ("NHWC", "NCHW"))


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: slim.conv2d(IMAGES[0], 2, 2), ValueError, "rank 4, got 3"),
        (lambda: slim.group_norm(IMAGES, 3), ValueError, "must divide"),
        (lambda: slim.arg_scope([tf.layers.dense], units=2).__enter__(), ValueError, "not decorated"),
        (lambda: slim.optimize_loss(tf.Variable(1.0), None, 0.1, "Adan"), ValueError, "Unrecognized optimizer"),
    ],
)
def test_bad_arguments_are_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_arg_scopes_nest_end_and_belong_to_a_thread():
    @slim.add_arg_scope
    def options(a=0, b=0):
        return a, b

    elsewhere = []
    with slim.arg_scope([options], a=1, b=1) as outer:
        with pytest.raises(KeyError), slim.arg_scope([options], b=2):
            assert (options(), options(a=3)) == ((1, 2), (3, 2))
            raise KeyError
        assert options() == (1, 1)
        thread = threading.Thread(target=lambda: elsewhere.append(options()))
        thread.start()
        thread.join()
    assert [options()] == elsewhere == [(0, 0)]
    with slim.arg_scope(outer):
        assert options() == (1, 1)


def test_end_points_by_name():
    with slim.arg_scope([slim.conv2d, slim.max_pool2d], outputs_collections="ends"), tf.variable_scope("net"):
        pooled = slim.max_pool2d(slim.conv2d(IMAGES, 2, 1, scope="conv"), 2, scope="pool")
    ends = slim.utils.convert_collection_to_dict("ends", clear_collection=True)
    assert list(ends) == ["net/conv", "net/pool"]
    assert ends["net/pool"] is pooled
    assert not tf.get_collection("ends")


def test_assign_from_values():
    weights = slim.model_variable("weights", [1, 2])
    slim.model_variable("weights_2", [3])
    with tf.Session() as sess:
        slim.assign_from_values_fn({"weights": [3, 4]})(sess)
        assert sess.run(weights).tolist() == [[3, 4]]


def test_gradient_noise_has_the_given_scale():
    weights = tf.Variable(tf.zeros([4000]))
    step = slim.optimize_loss(tf.reduce_sum(weights), None, 1.0, "SGD", gradient_noise_scale=0.5)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(step)
        moved = sess.run(weights)
    assert (moved.mean(), moved.std()) == pytest.approx((-1, 0.5 * 0.88), abs=0.04)  # 0.88: a truncated normal's


def test_slim_layers_take_a_partitioner():
    with tf.variable_scope("net", partitioner=tf.fixed_size_partitioner(2)):
        outputs = slim.fully_connected(
            tf.ones([1, 4]), 2, weights_initializer=tf.ones_initializer(), variables_collections=["mine"]
        )
    names = [f"net/fully_connected/{name}/part_{part}:0" for name in ("weights", "biases") for part in (0, 1)]
    assert [each.name for each in tf.model_variables()] == [each.name for each in tf.get_collection("mine")] == names
    assert run(outputs).tolist() == [[4, 4]]


def test_deep_imports_and_signatures():
    assert importlib.import_module("gpugraph.contrib.slim") is slim
    assert importlib.import_module("gpugraph.contrib.layers.python.layers").batch_norm is slim.batch_norm
    assert importlib.import_module("gpugraph.python.layers.core").Dense is tf.layers.Dense
    assert tf.contrib.framework.arg_scope is slim.arg_scope
    assert list(inspect.signature(tf.layers.max_pooling2d).parameters)[:3] == ["inputs", "pool_size", "strides"]
    assert tf.contrib.keras.initializers is tf.keras.initializers
