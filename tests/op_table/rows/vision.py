from tests.op_table.case import FLOAT32, NUMBERS, Case, distinct, fixed, given, ints, normal, raw, uniform

FIRST_ONLY = {"second": "TensorFlow has no second derivative"}
SCATTERED = {"graph": "the gradient is a scatter, which the JIT compiles, in place of a sparse matmul"}
OVERLAPPING, HALVING = [1, 3, 2, 1], [1, 2, 2, 1]
BOXES = [[0.11, 0.07, 0.83, 0.62], [0.9, 0.77, 0.13, 0.21], [-0.2, 0.3, 0.7, 1.4]]


def patches(sizes, strides, rates, padding):
    return lambda tf, x: tf.extract_image_patches(x, sizes, strides, rates, padding)


def crops(size, **options):
    return lambda tf, image, boxes: tf.image.crop_and_resize(image, boxes, [1, 0, 1], size, **options)


def suppressed(tf, corners, sizes, scores):
    boxes = tf.concat([corners, corners + sizes], 1)
    return [
        tf.image.non_max_suppression(boxes, scores, 20, 0.2),
        tf.image.non_max_suppression(boxes, scores, 3),
        tf.image.non_max_suppression(boxes, scores, 20, 0.0, score_threshold=1.0),
        raw(tf, "NonMaxSuppressionV2", boxes, scores, 20, 0.1),
    ]


def argmax_pool(**options):
    return lambda tf, x: list(tf.nn.max_pool_with_argmax(x, OVERLAPPING, HALVING, "SAME", **options))


def pool_v2_gradient(op_type):
    def build(tf, x, grad):
        y = raw(tf, "MaxPoolV2", x, HALVING, HALVING, padding="VALID")
        return raw(tf, op_type, x, y, grad, HALVING, HALVING, padding="VALID")

    return build


CASES = [
    Case(
        "MaxPoolV2", lambda tf, x: raw(tf, "MaxPoolV2", x, OVERLAPPING, HALVING, padding="SAME"), [distinct(2, 5, 4, 2)]
    ),
    Case(
        "MaxPoolV2 fed window",
        lambda tf, x, k: raw(tf, "MaxPoolV2", x, k, HALVING, padding="VALID"),
        [distinct(1, 5, 4, 2), given(OVERLAPPING, "int32")],
    ),
    Case("MaxPoolGradV2", pool_v2_gradient("MaxPoolGradV2"), [fixed(distinct(1, 4, 2, 2)), normal(1, 2, 1, 2)]),
    Case("MaxPoolGradGradV2", pool_v2_gradient("MaxPoolGradGradV2"), [fixed(distinct(1, 4, 2, 2)), normal(1, 4, 2, 2)]),
    Case("argmax pool", argmax_pool(), [distinct(2, 5, 4, 2)], limits=FIRST_ONLY),
    Case(
        "argmax pool over the batch",
        argmax_pool(include_batch_in_index=True),
        [distinct(2, 3, 4, 1)],
        limits=FIRST_ONLY,
    ),
    Case(
        "MaxPoolGradWithArgmax",
        lambda tf, x, g, i: raw(tf, "MaxPoolGradWithArgmax", x, g, i, ksize=HALVING, strides=HALVING, padding="VALID"),
        [fixed(normal(2, 2, 2, 1)), fixed(normal(2, 1, 1, 1)), ints(2, 1, 1, 1, high=4, dtype="int64")],
    ),
    Case(
        "patches",
        patches(OVERLAPPING, HALVING, [1, 1, 1, 1], "SAME"),
        [normal(2, 5, 4, 2)],
        limits={"unknown": "TensorFlow's gradient needs the sizes", **SCATTERED},
    ),
    Case(
        "dilated patches", patches(HALVING, [1, 1, 1, 1], [1, 2, 3, 1], "VALID"), [fixed(normal(1, 5, 5, 2))], NUMBERS
    ),
    Case(
        "patches across channels",
        patches([1, 2, 2, 2], HALVING, [1] * 4, "SAME"),
        [normal(1, 4, 4, 2)],
        error="ValueError",
        limits={"tf": "it fails only when run"},
    ),
    Case("square blocks", lambda tf, x: tf.space_to_batch(x, [[1, 0], [0, 0]], 2), [normal(1, 3, 4, 2)]),
    Case("square blocks back", lambda tf, x: tf.batch_to_space(x, [[1, 0], [0, 0]], 2), [normal(4, 2, 2, 1)]),
    Case(
        "crops",
        crops([3, 4], extrapolation_value=-1),
        [normal(2, 5, 6, 2), given(BOXES, "float32")],
        FLOAT32,
        limits=FIRST_ONLY,
    ),
    Case(
        "crops of one pixel", crops([1, 1]), [normal(2, 5, 6, 2), given(BOXES, "float32")], FLOAT32, limits=FIRST_ONLY
    ),
    Case(
        "nearest crops",
        crops([3, 2], method="nearest"),
        [normal(2, 5, 6, 2), given(BOXES, "float32")],
        FLOAT32,
        limits=FIRST_ONLY,
    ),
    Case("crops of bytes", crops([2, 2]), [ints(2, 4, 4, 1, dtype="uint8"), fixed(given(BOXES, "float32"))]),
    Case(
        "crops of a missing image",
        crops([2, 2]),
        [normal(1, 4, 4, 1), given(BOXES, "float32")],
        error="InvalidArgumentError",
        limits={"tf": "it raises OutOfRangeError, as at the end of input"},
    ),
    Case(
        "gradients of crops",
        lambda tf, g, x: [
            raw(tf, "CropAndResizeGradImage", g, BOXES, [0, 0, 0], [1, 3, 3, 1], T=tf.float32),
            raw(tf, "CropAndResizeGradBoxes", g, x, BOXES, [0, 0, 0]),
        ],
        [fixed(normal(3, 2, 2, 1)), fixed(normal(1, 3, 3, 1))],
        FLOAT32,
    ),
    Case("suppression", suppressed, [uniform(0, 1, 16, 2), uniform(-0.8, 0.8, 16, 2), distinct(16)], FLOAT32),
    Case(
        "total variation",
        lambda tf, x: [tf.image.total_variation(x), tf.image.total_variation(x[0])],
        [distinct(2, 3, 4, 2)],
        limits={"unknown": "the rank decides"},
    ),
    Case("image gradients", lambda tf, x: list(tf.image.image_gradients(x)), [normal(2, 3, 4, 1)]),
    Case("sobel edges", lambda tf, x: tf.image.sobel_edges(x), [normal(1, 3, 4, 2)]),
    Case("psnr", lambda tf, a, b: tf.image.psnr(a, b, 1.0), [uniform(0, 1, 2, 3, 3, 2)] * 2, FLOAT32),
    Case(
        "psnr of bytes",
        lambda tf, a, b: tf.image.psnr(a, b, 255),
        [ints(3, 3, 1, high=256, dtype="uint8")] * 2,
    ),
    Case(
        "ssim",
        lambda tf, a, b: tf.image.ssim(a, b, 1.0, 4),
        [uniform(0, 1, 2, 5, 6, 2)] * 2,
        FLOAT32,
    ),
]
