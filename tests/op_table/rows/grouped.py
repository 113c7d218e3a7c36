"""Grouped convolutions, which TensorFlow runs only on a GPU, and the less usual ways to call the others."""

from tests.op_table.case import FLOAT32, FLOATS, Case, fixed, given, normal, raw
from tests.op_table.special.exclusions import EMPTY, ERROR, NOT_FINITE, VALUE, WITH_EITHER, ZERO, Exclusion

FIRST, LAST = [0, 3, 1, 2], [0, 2, 3, 1]
STRIDES = [1, 2, 1, 1]


def split(tf, convolve, x, filters, groups):
    parts = zip(tf.split(x, groups, -1), tf.split(filters, groups, -1))  # noqa: B905
    return tf.concat([convolve(*part) for part in parts], -1)


def grouped(name, images, taps, strides, padding, layout="NHWC", dtypes=FLOAT32):
    groups = images[layout.index("C")] // taps[2]

    def reference(tf, x, w):
        x = x if layout == "NHWC" else tf.transpose(x, LAST)
        y = split(tf, lambda *part: tf.nn.conv2d(*part, strides, padding), x, w, groups)
        return y if layout == "NHWC" else tf.transpose(y, FIRST)

    def build(tf, x, w):
        return tf.nn.conv2d(x, w, strides, padding, data_format=layout)

    return Case(name, build, [normal(*images), normal(*taps)], dtypes, reference=reference)


def fused(op_type, *size, **attrs):
    def build(tf, x, w):
        return raw(tf, op_type, x, *size, [[0, 0], [1, 2], [0, 1], [0, 0]], w, strides=STRIDES, **attrs)

    return Case(op_type, build, [fixed(normal(1, 3, 4, 2)), fixed(normal(2, 2, 2, 1))], FLOAT32)


CASES = [
    grouped("two groups", (2, 4, 3, 4), (3, 2, 2, 6), 1, "SAME", dtypes=FLOATS),
    grouped("wide groups", (1, 3, 4, 16), (2, 2, 8, 2), [1, 2], "VALID"),
    grouped("groups NCHW", (1, 6, 3, 4), (2, 2, 2, 3), [2, 1], "SAME", "NCHW"),
    grouped("a group for each channel", (1, 3, 2, 3), (2, 2, 1, 6), 1, "SAME"),
    grouped("a group for each channel NCHW", (1, 2, 3, 3), (2, 2, 1, 2), 2, "SAME", "NCHW"),
    Case(
        "outputs that groups cannot share",
        lambda tf, x, w: tf.nn.conv2d(x, w, 1, "SAME"),
        [normal(1, 2, 2, 4), normal(1, 1, 2, 3)],
        error="ValueError",
        limits={"tf": "without a GPU it has only the check of the shapes"},
    ),
    Case(
        "conv_transpose",
        lambda tf, x, w: tf.nn.conv_transpose(x, w, [1, 5, 2], 2),
        [normal(1, 3, 1), normal(3, 2, 1)],
        FLOAT32,
    ),
    Case(
        "conv3d_backprop_filter",
        lambda tf, x, g: tf.nn.conv3d_backprop_filter(x, [2, 1, 2, 1, 2], g, [1] * 5, "VALID"),
        [normal(1, 3, 1, 2, 1), normal(1, 2, 1, 1, 2)],
        FLOAT32,
    ),
    Case(
        "a fed dilation rate",
        lambda tf, x, rate: tf.nn.with_space_to_batch(x, rate, "SAME", lambda y, *_: y[:, 2:] - y[:, :-2], [3]),
        [normal(1, 5, 1), given([2], "int32")],
        FLOAT32,
        limits={"unknown": "the number of rates must be known"},
    ),
    Case(
        "required_space_to_batch_paddings",
        lambda tf, shape: [
            tf.required_space_to_batch_paddings(each, [2, 3], [[1, 0], [2, 1]]) for each in (shape, [4, 4])
        ],
        [given([4, 5], "int32")],
    ),
    Case(
        "atrous_conv2d_transpose to a fed shape",
        lambda tf, x, shape: tf.nn.atrous_conv2d_transpose(x, [[[[1.0]], [[2.0]]]], shape, 2, "VALID"),
        [normal(1, 3, 2, 1), given([1, 3, 4, 1], "int32")],
        FLOAT32,
    ),
    fused("FusedPadConv2D", mode="REFLECT", padding="VALID"),
    fused("FusedResizeAndPadConv2D", [4, 3], mode="SYMMETRIC", padding="SAME", resize_align_corners=True),
]

EXCLUSIONS = [
    Exclusion(
        "A sum of -0 is -0 or +0 according to whether it starts from its first term or from +0.",
        {"grouped": "a group for each.*"},
        (ZERO,),
    ),
    Exclusion(
        "One of the two multiplies by zeros that stand for padding, so NaN spreads further.",
        {"grouped": "wide groups|conv3d_backprop_filter"},
        (VALUE, NOT_FINITE),
        WITH_EITHER,
    ),
    Exclusion(
        "TensorFlow does not check a filter of no taps, and reads outside an image that has no pixels.",
        {"grouped": "(two|wide) groups|a group for each.*"},
        (ERROR, VALUE),
        EMPTY,
    ),
]
