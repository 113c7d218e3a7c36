from tests.op_table.case import FLOAT32, FLOATS, NUMBERS, Case, distinct, given, normal, positive, raw

FIRST, LAST = [0, 3, 1, 2], [0, 2, 3, 1]
HALVING = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
NO_CPU_GRADIENT = {"tf_gradient": "TF has no CPU kernel for it"}


def conv2d(name, image, taps, *window, limits=(), **options):
    def build(tf, x, w):
        return tf.nn.conv2d(x, w, *window, **options)

    return Case(f"conv2d {name}", build, [normal(*image), normal(*taps)], limits=dict(limits))


def channels_first(name, build, inputs, dtypes=FLOATS):
    """A row for the format NCHW, which TF computes on a CPU only by way of NHWC."""
    return Case(
        f"{name} NCHW",
        lambda tf, x, *rest: build(tf, "NCHW", x, *rest),
        inputs,
        dtypes,
        reference=lambda tf, x, *rest: tf.transpose(build(tf, "NHWC", tf.transpose(x, LAST), *rest), FIRST),
    )


def pooling(kind):
    def row(name, shape, *window, function=f"{kind}_pool", dtypes=FLOAT32):
        return Case(
            f"{function} {name}", lambda tf, x: getattr(tf.nn, function)(x, *window), [distinct(*shape)], dtypes
        )

    return [
        row("tiled", (2, 4, 2, 2), [1, 2, 2, 1], [1, 2, 2, 1], "SAME", dtypes=FLOATS),
        row("overlapping", (1, 5, 4, 2), 3, 2, "SAME", dtypes=FLOATS),
        row("with a remainder", (1, 5, 5, 1), 2, [2, 3], "VALID"),
        row("large", (1, 6, 6, 1), 5, 2, "SAME"),
        row("global", (1, 5, 4, 2), [5, 4], 1, "VALID"),
        row("of one tap", (1, 3, 3, 1), 1, 2, "SAME"),
        row("sequence", (2, 5, 1), 2, 2, "SAME", function=f"{kind}_pool1d"),
        row("volume", (1, 3, 3, 3, 1), 2, [2, 1, 2], "SAME", function=f"{kind}_pool3d"),
        row("by rank", (1, 4, 1), 2, 1, "VALID", function=f"{kind}_pool_v2"),
        channels_first(
            f"{kind}_pool",
            lambda tf, layout, x: getattr(tf.nn, f"{kind}_pool")(x, [2, 3], 2, "SAME", layout),
            [distinct(1, 2, 3, 4)],
            FLOAT32,
        ),
        Case(
            f"pool {kind} dilated",
            lambda tf, x: tf.nn.pool(x, [2, 2], kind.upper(), "VALID", [2, 1]),
            [distinct(1, 5, 3, 1)],
            FLOAT32,
        ),
        Case(f"pool {kind}", lambda tf, x: tf.nn.pool(x, [2], kind.upper(), "SAME"), [distinct(1, 4, 2)], FLOAT32),
    ]


def fused(op_type, is_training):
    def build(tf, x, scale, offset, *statistics):
        results = raw(tf, op_type, x, scale, offset, *(statistics or ([], [])), is_training=is_training)
        return results[: 3 if is_training else 1]

    inputs = [normal(2, 2, 1, 2), normal(2), normal(2), *([] if is_training else [normal(2), positive(2)])]
    return Case(f"{op_type} {'training' if is_training else 'inference'}", build, inputs, FLOAT32, tolerance=5e-5)


CASES = [
    conv2d("same", (2, 3, 3, 2), (3, 2, 2, 2), [1, 1, 1, 1], "SAME"),
    conv2d("valid strided", (1, 6, 5, 1), (3, 2, 1, 2), [1, 2, 2, 1], "VALID"),
    conv2d("same strided", (1, 5, 6, 1), (4, 3, 1, 2), [2, 3], "SAME"),
    conv2d("stride beyond the filter", (1, 5, 4, 2), (1, 2, 2, 1), 3, "SAME"),
    conv2d("pointwise", (2, 2, 2, 3), (1, 1, 3, 2), 1, "VALID"),
    conv2d("wide and shallow", (1, 2, 8, 1), (2, 2, 1, 1), 1, "SAME"),
    conv2d("explicit", (1, 3, 3, 1), (2, 2, 1, 2), [1, 2], [[0, 0], [1, 2], [3, 0], [0, 0]]),
    conv2d("dilated", (1, 7, 7, 1), (3, 2, 1, 2), [2, 3], "SAME", dilations=[2, 2], limits=NO_CPU_GRADIENT),
    conv2d("of no images", (0, 3, 3, 1), (2, 2, 1, 2), 1, "SAME"),
    Case(
        "conv2d half",
        lambda tf, x, w: tf.nn.conv2d(x, w, 1, "SAME"),
        [positive(1, 2, 2, 1), positive(2, 2, 1, 1)],
        ("float16",),
    ),
    channels_first(
        "conv2d",
        lambda tf, layout, x, w: tf.nn.conv2d(x, w, [2, 1], "SAME", data_format=layout),
        [normal(1, 2, 3, 4), normal(2, 2, 2, 3)],
    ),
    Case(
        "conv2d depths differ",
        lambda tf, x, w: tf.nn.conv2d(x, w, 1, "SAME"),
        [normal(1, 2, 2, 3), normal(1, 1, 2, 1)],
        error="ValueError",
    ),
    Case(
        "conv2d filter too large",
        lambda tf, x, w: tf.nn.conv2d(x, w, 1, "VALID"),
        [normal(1, 2, 2, 1), normal(4, 4, 1, 1)],
        error="ValueError",
    ),
    Case("conv1d", lambda tf, x, w: tf.nn.conv1d(x, w, 2, "SAME"), [normal(2, 5, 2), normal(3, 2, 2)]),
    Case(
        "conv3d",
        lambda tf, x, w: tf.nn.conv3d(x, w, [1, 2, 1, 1, 1], "SAME"),
        [normal(1, 3, 2, 3, 1), normal(2, 2, 2, 1, 2)],
    ),
    Case("convolution", lambda tf, x, w: tf.nn.convolution(x, w, "VALID", [2]), [normal(1, 5, 2), normal(2, 2, 1)]),
    Case(
        "convolution dilated",
        lambda tf, x, w: tf.nn.convolution(x, w, "VALID", dilation_rate=[3]),
        [normal(1, 7, 1), normal(2, 1, 2)],
    ),
    Case(
        "atrous_conv2d",
        lambda tf, x, w: tf.nn.atrous_conv2d(x, w, 2, "SAME"),
        [normal(1, 5, 4, 1), normal(3, 2, 1, 1)],
    ),
    Case(
        "conv2d_transpose",
        lambda tf, x, w: tf.nn.conv2d_transpose(x, w, [1, 4, 5, 1], 2),
        [normal(1, 2, 3, 2), normal(3, 4, 1, 2)],
    ),
    Case(
        "conv2d_transpose to a wrong shape",
        lambda tf, x, w: tf.nn.conv2d_transpose(x, w, [1, 9, 9, 1], 2),
        [normal(1, 2, 3, 2), normal(3, 4, 1, 2)],
        error="InvalidArgumentError",
    ),
    Case(
        "conv1d_transpose",
        lambda tf, x, w: tf.nn.conv1d_transpose(x, w, [1, 5, 2], 2),
        [normal(1, 3, 1), normal(3, 2, 1)],
    ),
    Case(
        "conv3d_transpose",
        lambda tf, x, w: tf.nn.conv3d_transpose(x, w, [1, 2, 3, 2, 1], 2),
        [normal(1, 1, 2, 1, 2), normal(2, 2, 2, 1, 2)],
    ),
    Case(
        "atrous_conv2d_transpose",
        lambda tf, x, w: tf.nn.atrous_conv2d_transpose(x, w, [1, 5, 4, 1], 2, "SAME"),
        [normal(1, 5, 4, 1), normal(3, 2, 1, 1)],
        limits={"unknown": "TF needs the filter's size"},
    ),
    Case(
        "conv2d_backprop_filter",
        lambda tf, x, g: tf.nn.conv2d_backprop_filter(x, [2, 2, 1, 2], g, [1] * 4, "VALID"),
        [normal(1, 3, 3, 1), normal(1, 2, 2, 2)],
    ),
    Case(
        "depthwise",
        lambda tf, x, w: tf.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME"),
        [normal(1, 4, 3, 2), normal(3, 2, 2, 2)],
    ),
    Case(
        "depthwise dilated",
        lambda tf, x, w: tf.nn.depthwise_conv2d(x, w, [1] * 4, "SAME", [2, 2]),
        [normal(1, 3, 3, 2), normal(2, 2, 2, 1)],
    ),
    Case(
        "separable",
        lambda tf, x, d, p: tf.nn.separable_conv2d(x, d, p, [1] * 4, "VALID"),
        [normal(1, 3, 3, 2), normal(2, 2, 2, 1), normal(1, 1, 2, 3)],
    ),
    *pooling("max"),
    *pooling("avg"),
    Case(
        "MaxPoolGradGrad",
        lambda tf, x, g: raw(tf, "MaxPoolGradGrad", x, tf.nn.max_pool(x, 2, 2, "SAME"), g, **HALVING),
        [distinct(1, 3, 4, 1), normal(1, 3, 4, 1)],
        FLOAT32,
    ),
    Case(
        "max_pool ties",
        lambda tf, x: [tf.nn.max_pool(x, 2, 1, "SAME"), tf.nn.max_pool(x, 5, 2, "SAME")],
        [given([[[[1], [2], [2]], [[2], [0], [2]], [[0], [0], [0]]]])],
        FLOAT32,
    ),
    Case(
        "max_pool over channels",
        lambda tf, x: tf.nn.max_pool(x, [1, 1, 1, 2], [1, 1, 1, 2], "VALID"),
        [distinct(1, 1, 2, 4)],
        limits=NO_CPU_GRADIENT,
    ),
    Case(
        "space_to_batch_nd",
        lambda tf, x: tf.space_to_batch_nd(x, [2, 3], [[1, 0], [0, 1]]),
        [normal(2, 3, 2, 1)],
        NUMBERS,
    ),
    Case("batch_to_space_nd", lambda tf, x: tf.batch_to_space_nd(x, [2], [[1, 0]]), [normal(4, 2, 2)]),
    Case("space_to_depth", lambda tf, x: tf.space_to_depth(x, 2), [normal(1, 2, 4, 2)]),
    Case("depth_to_space", lambda tf, x: tf.depth_to_space(x, 2), [normal(1, 1, 2, 8)]),
    Case("depth_to_space uneven", lambda tf, x: tf.depth_to_space(x, 2), [normal(1, 1, 1, 6)], error="ValueError"),
    channels_first("space_to_depth", lambda tf, layout, x: tf.space_to_depth(x, 2, None, layout), [normal(1, 2, 2, 4)]),
    Case(
        "lrn",
        lambda tf, x: [tf.nn.lrn(x, 1, 2.0, 0.2, beta) for beta in (0.5, 0.75, 1.3)],
        [normal(1, 1, 2, 4)],
        FLOAT32,
    ),
    Case("lrn defaults", lambda tf, x: tf.nn.lrn(x), [normal(1, 1, 2, 3)], FLOAT32),
    Case(
        "moments",
        lambda tf, x: tf.nn.moments(x, [0, 1]),
        [normal(2, 2, 3)],
        limits={"numeric": "the mean is held fixed"},
    ),
    Case("moments half", lambda tf, x: tf.nn.moments(x, [0], keep_dims=True), [normal(3, 2)], ("float16",)),
    Case("weighted_moments", lambda tf, x, w: tf.nn.weighted_moments(x, [0], w), [normal(3, 2), positive(3, 1)]),
    Case(
        "sufficient_statistics",
        lambda tf, x: tf.nn.normalize_moments(*tf.nn.sufficient_statistics(x, [0])),
        [normal(3, 2)],
    ),
    Case(
        "shifted statistics",
        lambda tf, x, s: tf.nn.normalize_moments(*tf.nn.sufficient_statistics(x, [0], s)),
        [normal(3, 2), normal(2)],
    ),
    Case(
        "batch_normalization",
        lambda tf, *inputs: tf.nn.batch_normalization(*inputs, 0.1),
        [normal(2, 3), normal(3), positive(3), normal(3), normal(3)],
    ),
    Case(
        "global normalization",
        lambda tf, x, m, v: tf.nn.batch_norm_with_global_normalization(x, m, v, None, v, 0.1, False),
        [normal(2, 3), normal(3), positive(3)],
    ),
    Case(
        "fused_batch_norm",
        lambda tf, *inputs: tf.nn.fused_batch_norm(*inputs),
        [normal(2, 1, 3, 2), normal(2), normal(2)],
        FLOAT32,
    ),
    channels_first(
        "fused_batch_norm",
        lambda tf, layout, *inputs: tf.nn.fused_batch_norm(*inputs, data_format=layout)[0],
        [normal(2, 3, 1, 2), normal(3), normal(3)],
        FLOAT32,
    ),
    *[fused(f"FusedBatchNorm{version}", is_training) for version in ("", "V2", "V3") for is_training in (True, False)],
]
