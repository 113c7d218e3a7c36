from tests.op_table.case import FLOAT32, NUMBERS, Case, distinct, fixed, given, ints, normal, positive, raw, uniform
from tests.op_table.special.exclusions import (
    DENORMAL,
    EMPTY,
    ERROR,
    NOT_FINITE,
    VALUE,
    WITH_DENORMALS,
    WITH_EITHER,
    WITH_NAN,
    ZERO,
    Exclusion,
)

INTERPRETED = {
    "the cells are drawn on the host": """
        FractionalMaxPool FractionalAvgPool FractionalMaxPoolGrad FractionalAvgPoolGrad""",
    "there is no instruction for a sort or a search": "NthElement",
}
FIRST_ONLY = {"second": "TensorFlow has no second derivative"}
SEEDED = {"deterministic": True, "seed": 3, "seed2": 4}


def early(tf, op_type, *inputs, **attrs):
    """An op that TensorFlow accepts only in a graph of an early version."""
    if tf.__name__ != "gpugraph":
        tf.import_graph_def(tf.GraphDef(versions={"producer": 1}))
    return raw(tf, op_type, *inputs, **attrs)


def fractional(kind, name, limits=(), dtypes=FLOAT32, **options):
    def build(tf, x):
        return list(getattr(tf.nn, f"fractional_{kind}_pool")(x, [1, 1.44, 1.73, 1], **SEEDED, **options))

    limits = {
        **FIRST_ONLY,
        "shapes": "TF declares the edges one shorter than they are",
        "graph": "likewise",
        **dict(limits),
    }
    return Case(f"fractional {kind} {name}", build, [distinct(1, 10, 7, 2)], dtypes, runs=2, limits=limits)


KNOWN_SIZES = {"unknown": "TensorFlow's gradient needs the sizes"}

CASES = [
    Case(
        "dilation2d",
        lambda tf, x, w: tf.nn.dilation2d(x, w, [1, 1, 2, 1], [1, 2, 1, 1], "SAME"),
        [normal(2, 4, 3, 2), normal(2, 3, 2)],
        NUMBERS,
        limits=FIRST_ONLY,
    ),
    Case(
        "erosion2d",
        lambda tf, x, w: tf.nn.erosion2d(x, w, [1] * 4, [1] * 4, "VALID"),
        [normal(1, 3, 3, 1), normal(2, 2, 1)],
        FLOAT32,
        limits=FIRST_ONLY,
    ),
    fractional("max", "shuffled"),
    fractional("max", "pseudorandom", pseudo_random=True, overlapping=True),
    fractional("avg", "shuffled", KNOWN_SIZES, ("float32", "int32"), overlapping=True),
    fractional("avg", "pseudorandom", KNOWN_SIZES, pseudo_random=True),
    Case(
        "seeds without deterministic",
        lambda tf, x: tf.nn.fractional_max_pool(x, [1, 1.5, 1.5, 1], seed=1)[0],
        [fixed(normal(1, 3, 3, 1))],
        error="InvalidArgumentError",
    ),
    Case(
        "volume patches",
        lambda tf, x: tf.extract_volume_patches(x, [1, 2, 1, 2, 1], [1, 1, 1, 2, 1], "SAME"),
        [normal(1, 3, 2, 3, 2)],
        FLOAT32,
        limits={
            **KNOWN_SIZES,
            "graph": "the gradient is a scatter, which the JIT compiles, in place of a sparse matmul",
        },
    ),
    Case(
        "nth_element",
        lambda tf, x: [tf.contrib.nn.nth_element(x, 1), tf.contrib.nn.nth_element(x, 0, reverse=True)],
        [distinct(2, 4)],
        FLOAT32,
    ),
    Case(
        "formats",
        lambda tf, axes: [
            raw(tf, "DataFormatDimMap", axes),
            raw(tf, "DataFormatVecPermute", axes, src_format="NHWC", dst_format="HWNC"),
        ],
        [given([-4, 1, 3, -2], "int32")],
    ),
    *[
        Case(
            f"BatchNormWithGlobalNormalization {scales}",
            lambda tf, *inputs, scales=scales: early(
                tf,
                "BatchNormWithGlobalNormalization",
                *inputs,
                variance_epsilon=0.125,
                scale_after_normalization=scales,
            ),
            [normal(2, 1, 2, 2), normal(2), positive(2), normal(2), normal(2)],
            FLOAT32,
            limits=FIRST_ONLY,
        )
        for scales in (True, False)
    ],
    Case(
        "the first gradients of Conv3D",
        lambda tf, *inputs: [
            early(tf, f"Conv3DBackprop{each}", *inputs, strides=[1, 1, 1, 2, 1], padding="SAME")
            for each in ("Input", "Filter")
        ],
        [fixed(normal(1, 2, 1, 3, 1)), fixed(normal(2, 1, 2, 1, 2)), fixed(normal(1, 2, 1, 2, 2))],
        FLOAT32,
    ),
    Case(
        "AdjustContrast",
        lambda tf, x: early(tf, "AdjustContrast", x, 1.5, 20, 200),
        [ints(2, 2, 2, high=256, dtype="uint8")],
    ),
    Case("RandomCrop", lambda tf, x: early(tf, "RandomCrop", x, [2, 2], seed=1, seed2=2), [ints(5, 9, 1)], runs=3),
    Case(
        "compute_average_loss",
        lambda tf, x, w: [tf.nn.compute_average_loss(x), tf.nn.compute_average_loss(x, w, 8)],
        [normal(3, 2), fixed(positive(3))],
        FLOAT32,
    ),
    Case("scale_regularization_loss", lambda tf, x: tf.nn.scale_regularization_loss(x), [normal(3)], FLOAT32),
    Case(
        "weights of unknown shape",
        lambda tf, y, x, w: tf.losses.mean_squared_error(y, x, w),
        [normal(3, 2), normal(3, 2), fixed(given([[1], [0], [2]]))],
        FLOAT32,
    ),
    Case("alpha_dropout", lambda tf, x: tf.contrib.nn.alpha_dropout(x, 0.7, seed=1), [normal(6)], FLOAT32),
    Case(
        "scaled_softplus",
        lambda tf, x, alpha: tf.contrib.nn.scaled_softplus(x, alpha, 1.5),
        [normal(6), uniform(0.5, 1)],
        FLOAT32,
        limits={**FIRST_ONLY, "nodes": "TF adds a function that computes the same gradient"},
    ),
]

EXCLUSIONS = [
    Exclusion("The zero is negated or summed in another way.", {"rare_nn": "erosion2d|scaled_softplus"}, (ZERO,)),
    Exclusion(
        "TensorFlow does not check a filter of no taps or no channels.",
        {"rare_nn": "dilation2d|the first gradients of Conv3D"},
        (ERROR,),
        EMPTY,
    ),
    Exclusion(
        "Where no sum is above -inf, TensorFlow sends the gradient to the nearest pixel, and here none flows.",
        {"rare_nn": "dilation2d"},
        (VALUE,),
        WITH_EITHER,
        "first.*",
    ),
    Exclusion(
        "TensorFlow multiplies by zeros that stand for padding, so NaN spreads further.",
        {"rare_nn": "the first gradients of Conv3D"},
        (VALUE, NOT_FINITE),
        WITH_EITHER,
    ),
    Exclusion(
        "The derivative is the same formula in another arrangement, which multiplies NaN by other zeros.",
        {"rare_nn": "scaled_softplus"},
        (VALUE,),
        WITH_EITHER,
        "first.*",
    ),
    Exclusion("NaN has no rank. Here it comes last.", {"rare_nn": "nth_element"}, (VALUE, NOT_FINITE), WITH_NAN),
    Exclusion(
        "TensorFlow copies a denormal, which the sort flushes here.",
        {"rare_nn": "nth_element"},
        (DENORMAL,),
        WITH_DENORMALS,
    ),
]

ON_A_GPU = [Exclusion("Of 0 and -0, a GPU's maximum may be either.", {"rare_nn": "fractional max .*"}, (ZERO,))]
