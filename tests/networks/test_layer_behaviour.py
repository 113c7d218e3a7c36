"""What the records from TensorFlow cannot show: refusals, the channels-first forms, and helpers that build no nodes."""

import importlib
import inspect
import threading

import numpy as np
import pytest

import gpugraph as tf

slim = tf.contrib.slim
IMAGES = np.random.RandomState(0).randn(2, 6, 5, 4).astype("float32")


def run(fetches, feed=None):
    with tf.Session() as sess:
        sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        return sess.run(fetches, feed)


def unknown(*shape):
    return tf.placeholder(tf.float32, shape or None)


KEYWORDS = {"layers": ("channels_last", "channels_first"), "slim": ("NHWC", "NCHW")}
BIAS = {"bias_initializer": tf.constant_initializer([1, 2, 3])}
IN_EITHER_ORDER = {
    "layers conv1d": lambda x, **format: tf.layers.conv1d(x, 3, 2, padding="causal", dilation_rate=2, **BIAS, **format),
    "layers conv2d": lambda x, **format: tf.layers.conv2d(x, 3, 2, (2, 1), **BIAS, **format),
    "layers dilated": lambda x, **format: tf.layers.conv2d(x, 3, 2, 1, "same", dilation_rate=2, **format),
    "layers transposed": lambda x, **format: tf.layers.conv2d_transpose(x, 3, 3, (2, 1), **BIAS, **format),
    "layers separable": lambda x, **format: tf.layers.separable_conv2d(x, 3, 2, 2, **BIAS, **format),
    "layers separable 1d": lambda x, **format: tf.layers.separable_conv1d(x, 3, 2, 2, **BIAS, **format),
    "layers pool": lambda x, **format: tf.layers.max_pooling2d(x, (3, 2), (2, 1), **format),
    "slim depthwise": lambda x, **format: slim.separable_conv2d(x, None, 2, 2, 2, **format),
    "slim pool": lambda x, **format: slim.avg_pool2d(x, 2, **format),
    "slim bias": lambda x, **format: slim.bias_add(x, initializer=tf.constant_initializer([1, 2, 3, 4]), **format),
    "slim batch norm": slim.batch_norm,
    "slim batch norm in place": lambda x, **format: slim.batch_norm(x, updates_collections=None, **format),
    "slim instance norm": slim.instance_norm,
}


@pytest.mark.parametrize("name", IN_EITHER_ORDER)
def test_channels_first_is_channels_last_transposed(name):
    x = IMAGES[0] if name.endswith("1d") else IMAGES
    outputs = []
    for data_format, given in zip(KEYWORDS[name.split()[0]], (x, np.moveaxis(x, -1, 1)), strict=True):
        with tf.variable_scope("net", reuse=tf.AUTO_REUSE):
            outputs.append(IN_EITHER_ORDER[name](tf.constant(given), data_format=data_format))
    last, first = run(outputs)
    assert outputs[1].shape == first.shape
    np.testing.assert_allclose(np.moveaxis(first, 1, -1), last, atol=1e-5)


@pytest.mark.parametrize(
    "layer",
    [
        lambda: tf.layers.Dense(3),
        lambda: tf.layers.Conv2D(3, (3, 2), 2),
        lambda: tf.layers.Conv2D(3, 2, dilation_rate=2, data_format="channels_first"),
        lambda: tf.layers.Conv2DTranspose(3, 3, 2),
        lambda: tf.layers.SeparableConv2D(3, 3, 2, "same"),
        lambda: tf.layers.AveragePooling2D(3, 2, "same"),
        tf.layers.Flatten,
        tf.layers.Dropout,
        tf.layers.BatchNormalization,
    ],
)
def test_compute_output_shape(layer):
    assert layer().compute_output_shape(IMAGES.shape) == run(layer()(IMAGES)).shape


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: tf.layers.dense(unknown(2, None), 2), ValueError, "must be defined"),
        (lambda: tf.layers.dense(unknown(2), 2), ValueError, "expected min_ndim=2"),
        (lambda: tf.layers.dense(tf.zeros([2, 2], tf.int32), 2), TypeError, "non-floating point"),
        (lambda: tf.layers.dense(unknown(2, 2), 2, "rellu"), ValueError, "Unknown activation function: 'rellu'"),
        (lambda: tf.layers.dense(unknown(2, 2), 2, kernel_regularizer=0.1), TypeError, "kernel_regularizer"),
        (lambda: tf.layers.dense(unknown(2, 2), 2, scope="a"), TypeError, r"dense\(\) got an unexpected keyword"),
        (lambda: tf.layers.dense(unknown(2, 2), 2, reuse=True), ValueError, "dense/kernel does not exist"),
        (lambda: [tf.layers.dense(unknown(2, 2), 2, name="a") for _ in "12"], ValueError, "a/kernel already exists"),
        (lambda: list(map(tf.layers.Dense(2), [unknown(2, 2), unknown(2, 3)])), ValueError, "to have value 2"),
        (lambda: tf.layers.conv2d(IMAGES, 2, (1, 2, 3)), ValueError, "`kernel_size` argument"),
        (lambda: tf.layers.conv2d(IMAGES, 2, 2, 0), ValueError, "`strides` argument"),
        (lambda: tf.layers.conv2d(IMAGES, 2, 2, padding="causal"), ValueError, "`padding` argument"),
        (lambda: tf.layers.conv2d(IMAGES, 2, 2, 2, dilation_rate=2), ValueError, "in conjunction"),
        (lambda: tf.layers.max_pooling2d(IMAGES, 2, 2, data_format="NHWC"), ValueError, "`data_format` argument"),
        (lambda: tf.layers.batch_normalization(IMAGES, axis=[3, -1]), ValueError, "duplicate axis"),
        (lambda: tf.layers.batch_normalization(unknown()), ValueError, "undefined rank"),
        (lambda: tf.layers.batch_normalization(IMAGES, renorm_clipping={"r": 1}), ValueError, "keys other than"),
        (lambda: slim.conv2d(IMAGES[0], 2, 2), ValueError, "rank 4, got 3"),
        (lambda: slim.group_norm(IMAGES, 3), ValueError, "must divide"),
        (lambda: slim.arg_scope([tf.layers.dense], units=2).__enter__(), ValueError, "not decorated"),
        (lambda: slim.optimize_loss(tf.Variable(1.0), None, 0.1, "Adan"), ValueError, "Unrecognized optimizer"),
        (lambda: tf.losses.mean_squared_error(unknown(4), unknown(4, 1)), ValueError, r"Shapes \(4, .* and \(4,\)"),
        (lambda: tf.losses.compute_weighted_loss(unknown(4, 4), unknown(4)), ValueError, "can not be broadcast"),
        (lambda: tf.losses.compute_weighted_loss(unknown(4), unknown(3)), ValueError, "can not be broadcast"),
        (lambda: tf.losses.compute_weighted_loss(1.0, reduction="mean"), ValueError, "Invalid Reduction"),
        (lambda: tf.metrics.accuracy(unknown(4), unknown(4, 3)), ValueError, r"Shapes \(4, .* and \(4,\)"),
        (lambda: tf.metrics.auc([1], [0.5], curve="DET"), ValueError, "ROC or PR"),
    ],
)
def test_bad_arguments_are_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()


@pytest.mark.parametrize(
    ("shape", "fits"), [((), True), ((1, 1), True), ((3, 1), True), ((1,), False), ((3, 3), False)]
)
def test_weights_of_unknown_shape_are_checked_in_the_run(shape, fits):
    losses, weights = unknown(), unknown()
    loss = tf.losses.compute_weighted_loss(losses, weights)
    feed = {losses: [[1], [2], [3]], weights: np.full(shape, 2)}
    if fits:
        assert run(loss, feed) == 4
    else:
        with pytest.raises(tf.errors.InvalidArgumentError, match="can not be broadcast"):
            run(loss, feed)


def test_auc_refuses_logits_and_keeps_its_counts():
    scores = unknown(2)
    _, update = tf.metrics.auc([0, 1], scores)
    with tf.Session() as sess:
        sess.run(tf.local_variables_initializer())
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"predictions must be in \[0, 1\]"):
            sess.run(update, {scores: [-1, 3]})
        assert not np.any(sess.run(tf.local_variables()))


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
    with pytest.raises(AttributeError, match="Keras models"):
        _ = tf.keras.layers
