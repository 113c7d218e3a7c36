import importlib

from tests.op_table.case import FLOAT32, Case, fixed, given, ints, normal, raw, uniform
from tests.op_table.special.exclusions import (
    EMPTY,
    ERROR,
    NOT_FINITE,
    VALUE,
    WITH_EITHER,
    ZERO,
    Exclusion,
)

COVERED_ELSEWHERE = {"tests/ops/test_image_files.py": "DecodeAndCropJpeg ExtractJpegShape EncodeJpegVariableQuality"}

FIRST_ONLY = {"second": "TensorFlow has no second derivative"}
SAMPLED_BACK = {"numeric": "the gradient is sampled by the inverse transform"}
FEWER_NODES = {"nodes": "TF computes the same with more nodes", "shapes": "ours are known"}
FILTERS = "lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"
TILT = [[0.9, 0.2, -0.4, -0.3, 1.1, 0.7, 0.02, -0.03]]


def inner(tf, path):
    return importlib.import_module(f"{tf.__name__}.{path}")


def scaled(tf, x):
    return [
        raw(tf, "ScaleAndTranslate", x, [3, 4], [0.43, 1.7], [0.3, -1.1], kernel_type=name, antialias=index % 3 != 0)
        for index, name in enumerate(FILTERS)
    ]


def resized_anew(tf, x):
    resize = inner(tf, "python.ops.image_ops").resize_images_v2
    return [
        resize(x, [2, 3], method, antialias=antialias) for method, antialias in (("bicubic", True), ("bilinear", False))
    ]


def glimpses(tf, x, offsets):
    return [
        raw(
            tf,
            "ExtractGlimpse",
            x,
            [2, 3],
            offsets,
            centered=centered,
            normalized=normalized,
            uniform_noise=False,
            noise="zero",
        )
        for centered in (False, True)
        for normalized in (False, True)
    ]


def colour_spaces(tf, x):
    return [getattr(tf.image, name)(x) for name in ("rgb_to_yiq", "yiq_to_rgb", "rgb_to_yuv", "yuv_to_rgb")]


def splines(tf, values):
    points = [[[0.1, 0.2], [0.9, 0.1], [0.5, 0.6], [0.2, 0.9], [0.8, 0.8]]]
    arguments = tf.constant(points, tf.float64), values, tf.constant([[[0.3, 0.3], [0.7, 1.2]]], tf.float64)
    return [tf.contrib.image.interpolate_spline(*arguments, order, 0.01 * (order % 2)) for order in (1, 2, 3, 4)]


def sparse_warp(tf, x):
    sources, targets = (tf.constant([each], tf.float64) for each in ([[1, 1], [2, 2.5]], [[1.3, 0.8], [1.9, 2.1]]))
    return list(tf.contrib.image.sparse_image_warp(x, sources, targets, num_boundary_points=2))


CASES = [
    Case("colour spaces", colour_spaces, [uniform(0, 1, 2, 3)], FLOAT32),
    Case(
        "random_hsv_in_yiq",
        lambda tf, x: inner(tf, "contrib.image.python.ops.distort_image_ops").random_hsv_in_yiq(
            x, 2, 0.5, 1.5, 0.8, 0.8, 3
        ),
        [fixed(uniform(0, 1, 1, 2, 3))],
        FLOAT32,
    ),
    Case("ScaleAndTranslate", scaled, [normal(1, 6, 3, 1)], FLOAT32, limits=FIRST_ONLY),
    Case("resize_images_v2", resized_anew, [normal(5, 4, 1)], FLOAT32, limits=FIRST_ONLY),
    Case(
        "glimpses",
        glimpses,
        [ints(2, 5, 6, 1, high=99, dtype="float32"), fixed(given([[0.2, 0.9], [1.7, -0.5]]))],
        FLOAT32,
    ),
    Case(
        "a glimpse within the image",
        lambda tf, x: tf.image.extract_glimpse(tf.cast(x, tf.float32), [2, 2], [[0.1, -0.2]]),
        [ints(1, 5, 6, 2)],
    ),
    Case(
        "ssim_multiscale",
        lambda tf, a, b: tf.image.ssim_multiscale(a, 0.8 * a + 0.2 * b, 1.0, (0.3, 0.7), 2),
        [uniform(0, 1, 5, 6, 1)] * 2,
        FLOAT32,
        limits={
            "second": "it is slow to record",
        },
    ),
    *[
        Case(
            f"transform {method}",
            lambda tf, x, method=method: tf.contrib.image.transform(x, TILT, method, [3, 5]),
            [normal(2, 4, 4, 1)],
            FLOAT32,
            limits=SAMPLED_BACK,
        )
        for method in ("NEAREST", "BILINEAR")
    ],
    Case(
        "ImageProjectiveTransform",
        lambda tf, x: inner(tf, "contrib.image.ops.gen_image_ops").image_projective_transform(x, TILT, "BILINEAR"),
        [ints(1, 3, 4, 2, high=256, dtype="uint8")],
    ),
    Case(
        "rotate",
        lambda tf, x: tf.contrib.image.rotate(x, 0.6, "BILINEAR"),
        [normal(3, 4, 1)],
        FLOAT32,
        limits=SAMPLED_BACK,
    ),
    Case("translate", lambda tf, x: tf.contrib.image.translate(x, [1, -2]), [normal(3, 4)], FLOAT32),
    Case(
        "compose_transforms",
        lambda tf, t: tf.contrib.image.compose_transforms(t, tf.constant(TILT)),
        [uniform(0, 1, 8)],
        FLOAT32,
    ),
    Case(
        "resampler",
        lambda tf, x, warp: tf.contrib.resampler.resampler(x, warp),
        [normal(2, 3, 4, 2), uniform(-1.5, 4, 2, 5, 2)],
        limits=FIRST_ONLY,
    ),
    Case(
        "dense_image_warp",
        lambda tf, x, flow: tf.contrib.image.dense_image_warp(x, flow),
        [normal(2, 3, 2, 1), uniform(-1.5, 1.5, 2, 3, 2, 2)],
        FLOAT32,
        limits=FEWER_NODES,
    ),
    Case(
        "interpolate_spline",
        splines,
        [normal(1, 5, 2)],
        ("float64",),
        limits={**FEWER_NODES, "unknown": "TF needs the depth"},
    ),
    Case(
        "sparse_image_warp",
        sparse_warp,
        [normal(1, 4, 4, 1)],
        ("float64",),
        tolerance=1e-6,
        limits={**FEWER_NODES, "unknown": "TF needs the sizes"},
    ),
]

EXCLUSIONS = [
    Exclusion("The same sum is taken in another order.", {"warps": "dense_image_warp|random_hsv_in_yiq"}, (ZERO,)),
    Exclusion("A pixel that is not finite has no hue.", {"warps": "random_hsv_in_yiq"}, (NOT_FINITE,), WITH_EITHER),
    Exclusion(
        "The two multiply by other weights of 0 at a filter's ends, so NaN spreads to other pixels.",
        {"warps": "ScaleAndTranslate|resize_images_v2"},
        (VALUE, NOT_FINITE),
        WITH_EITHER,
    ),
    Exclusion(
        "An image of no pixels has no range for the noise, which is 0 here.",
        {"warps": "a glimpse within the image"},
        (VALUE,),
        EMPTY,
    ),
    Exclusion(
        "TensorFlow lets the points of one image serve a batch of none.",
        {"warps": "sparse_image_warp"},
        (ERROR,),
        EMPTY,
    ),
]
