"""`tf.layers`: TensorFlow's records, the channels-first forms, and refusals."""

import pytest

import gpugraph as tf
from tests.networks import records
from tests.networks.building import IMAGES, check_channels_first, run, unknown


@pytest.mark.parametrize("name", records.layer_cases_of("layers"))
def test_case_is_as_in_tensorflow(name):
    records.check_layer_case(name)


BIAS = {"bias_initializer": tf.constant_initializer([1, 2, 3])}
IN_EITHER_ORDER = {
    "conv1d": lambda x, **format: tf.layers.conv1d(x, 3, 2, padding="causal", dilation_rate=2, **BIAS, **format),
    "conv2d": lambda x, **format: tf.layers.conv2d(x, 3, 2, (2, 1), **BIAS, **format),
    "dilated": lambda x, **format: tf.layers.conv2d(x, 3, 2, 1, "same", dilation_rate=2, **format),
    "transposed": lambda x, **format: tf.layers.conv2d_transpose(x, 3, 3, (2, 1), **BIAS, **format),
    "separable": lambda x, **format: tf.layers.separable_conv2d(x, 3, 2, 2, **BIAS, **format),
    "separable 1d": lambda x, **format: tf.layers.separable_conv1d(x, 3, 2, 2, **BIAS, **format),
    "pool": lambda x, **format: tf.layers.max_pooling2d(x, (3, 2), (2, 1), **format),
}


@pytest.mark.parametrize("name", IN_EITHER_ORDER)
def test_channels_first_is_channels_last_transposed(name):
    x = IMAGES[0] if name.endswith("1d") else IMAGES
    check_channels_first(IN_EITHER_ORDER[name], x, ("channels_last", "channels_first"))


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
        (lambda: tf.layers.conv2d(IMAGES, 2, (1, 2, 3)), ValueError, "`kernel_size` takes"),
        (lambda: tf.layers.conv2d(IMAGES, 2, 2, 0), ValueError, "`strides` takes"),
        (lambda: tf.layers.conv2d(IMAGES, 2, 2, padding="causal"), ValueError, "`padding` argument"),
        (lambda: tf.layers.conv2d(IMAGES, 2, 2, 2, dilation_rate=2), ValueError, "in conjunction"),
        (lambda: tf.layers.max_pooling2d(IMAGES, 2, 2, data_format="NHWC"), ValueError, "`data_format` argument"),
        (lambda: tf.layers.batch_normalization(IMAGES, axis=[3, -1]), ValueError, "duplicate axis"),
        (lambda: tf.layers.batch_normalization(unknown()), ValueError, "undefined rank"),
        (lambda: tf.layers.batch_normalization(IMAGES, renorm_clipping={"r": 1}), ValueError, "keys other than"),
    ],
)
def test_bad_arguments_are_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()
