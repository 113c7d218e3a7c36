"""Rows for the special functions, and for the math and array ops that few programs use."""

from tests.op_table.case import FLOAT32, INTS, Case, fixed, given, normal, positive, raw, uniform
from tests.op_table.rows.elementwise import calls
from tests.op_table.special.exclusions import (
    EMPTY,
    ERROR,
    NOT_FINITE,
    VALUE,
    WITH_DENORMALS,
    WITH_EITHER,
    WITH_INF,
    ZERO,
    Exclusion,
)

RUN_ERROR = "InvalidArgumentError"
NO_SECOND = {"second": "IgammaGradA has no gradient"}
SHAPES, PLACES = given([0.5, 1.0, 3.0, 40.0, 200.0]), given([2.5, 0.1, 3.5, 45.0, 180.0])
ROWS = given([2, 0], "int32")


def scans(tf, x):
    modes = [(0, False, False), (-1, False, True)]
    return [tf.math.cumulative_logsumexp(x, *mode) for mode in modes]


CASES = [
    *calls("igamma igammac", [SHAPES, PLACES], limits=NO_SECOND, tolerance=1e-4),
    Case(
        "igamma broadcast", lambda tf, a, x: tf.igamma(a, x), [positive(2, 1), positive(2)], FLOAT32, limits=NO_SECOND
    ),
    Case("IgammaGradA", lambda tf, a, x: raw(tf, "IgammaGradA", a, x), [fixed(SHAPES), fixed(PLACES)], ("float64",)),
    *calls("betainc", [fixed(positive(4)), fixed(positive(4)), uniform(0.1, 0.9, 4)]),
    Case("betainc of scalars", lambda tf, x: tf.betainc(30.0, 0.5, x), [uniform(0.8, 0.95, 2)], FLOAT32),
    Case("betainc of unlike shapes", lambda tf, a, x: tf.betainc(a, a, x), [normal(2), normal(3)], error="ValueError"),
    *calls("zeta", [fixed(given([1.5, 2.0, 7.0])), positive(3)]),
    *calls("bessel_i0e bessel_i1e", [given([-30.0, -2.0, 0.3, 19.0, 21.0, 400.0])]),
    *calls("bessel_i0 bessel_i1", [normal(3)], dtypes=FLOAT32),
    Case(
        "nextafter",
        lambda tf, x, y: tf.math.nextafter(x, y),
        [given([1.0, 1.0, -2.0, 3.0]), given([2.0, -1.0, 0.0, 3.0])],
        tolerance=0,
        limits={"numeric": "a step of one unit"},
    ),
    Case("cumulative_logsumexp", scans, [normal(2, 5)], limits={"second": "as in TensorFlow, it is NaN"}),
    Case(
        "exclusive cumulative_logsumexp",
        lambda tf, x: tf.math.cumulative_logsumexp(x, exclusive=True),
        [fixed(given([1.0, 500.0, 2.0]))],
        FLOAT32,
    ),
    Case(
        "histogram_fixed_width_bins",
        lambda tf, x: tf.histogram_fixed_width_bins(x, [0.0, 5.0], 5),
        [given([[-1.0, 0.0, 1.5], [2.0, 5.0, 15.0]])],
        FLOAT32,
    ),
    Case(
        "ApproximateEqual",
        lambda tf, x, y: raw(tf, "ApproximateEqual", x, y, tolerance=0.1),
        [given([1.0, 2.0]), given([1.05, 2.2])],
        FLOAT32,
    ),
    Case(
        "Bucketize",
        lambda tf, x: raw(tf, "Bucketize", x, boundaries=[0.0, 3.0, 3.0, 8.5]),
        [given([[-5, 0], [3, 9]])],
        ("float32", "int64"),
    ),
    Case(
        "Bucketize unsorted", lambda tf, x: raw(tf, "Bucketize", x, boundaries=[1.0, 0.0]), [normal(1)], error=RUN_ERROR
    ),
    Case("CompareAndBitpack", lambda tf, x: raw(tf, "CompareAndBitpack", x, 0.5), [normal(2, 16)], FLOAT32),
    Case("PopulationCount", lambda tf, x: raw(tf, "PopulationCount", x), [given([0, 7, -1, 1 << 20])], INTS),
    Case("Empty", lambda tf, shape: raw(tf, "Empty", shape, dtype=tf.float32, init=True), [given([2, 1], "int32")]),
    *[
        Case(
            op,
            lambda tf, x, i, v, op=op: raw(tf, op, raw(tf, "DeepCopy", x), i, v),
            [fixed(normal(3, 2)), ROWS, fixed(normal(2, 2))],
            FLOAT32,
        )
        for op in ("InplaceUpdate", "InplaceAdd", "InplaceSub")
    ],
    Case(
        "TensorStridedSliceUpdate",
        lambda tf, x, v: raw(tf, "TensorStridedSliceUpdate", x, [0, 1], [0, 2], [2, 1], v, end_mask=1),
        [fixed(normal(3, 2)), fixed(normal(2, 1))],
        FLOAT32,
    ),
    Case(
        "ScatterNdNonAliasingAdd",
        lambda tf, x, v: raw(tf, "ScatterNdNonAliasingAdd", x, [[1], [1]], v),
        [normal(3, 2), normal(2, 2)],
        FLOAT32,
    ),
    Case(
        "TileGrad",
        lambda tf, x: raw(tf, "TileGrad", x, [2, 3]),
        [fixed(normal(4, 3))],
        FLOAT32,
        limits={"tf": "TensorFlow 1.15 refuses to build it"},
    ),
    Case(
        "UniqueV2",
        lambda tf, x: [raw(tf, "UniqueV2", x, [0]), raw(tf, "UniqueWithCountsV2", x, [-1])],
        [given([[2, 0, 2], [1, 1, 1], [2, 0, 2]], "int32")],
        limits={"shapes": "TensorFlow's are those of vectors", "graph": "likewise"},
    ),
    Case(
        "SpaceToBatch",
        lambda tf, x: raw(tf, "SpaceToBatch", x, [[1, 0], [0, 2]], block_size=2),
        [normal(1, 3, 2, 1)],
        FLOAT32,
    ),
    Case(
        "BatchToSpace",
        lambda tf, x: raw(tf, "BatchToSpace", x, [[1, 0], [0, 0]], block_size=2),
        [normal(4, 2, 1, 1)],
        FLOAT32,
    ),
    Case(
        "parallel_stack",
        lambda tf, x, y: tf.parallel_stack([x, y]),
        [fixed(normal(2)), fixed(normal(2))],
        FLOAT32,
        limits={"unknown": "it needs static shapes"},
    ),
    Case(
        "other identities",
        lambda tf, x: [tf.guarantee_const(x), raw(tf, "DebugGradientIdentity", x)],
        [fixed(normal(2))],
        FLOAT32,
    ),
]
INTERPRETED = {
    "there is no instruction that takes an integer for a float": "NextAfter",
    "the kernel sums a series until it converges": "Igamma Igammac IgammaGradA Betainc Zeta",
    "there is no instruction for a sort or a search": "Bucketize UniqueV2 UniqueWithCountsV2",
}
COVERED_ELSEWHERE = {"tests/ops/test_uncommon.py": "PlaceholderV2 DebugGradientRefIdentity"}
EXCLUSIONS = [
    Exclusion(
        "At an infinite argument it gives the limit, where TensorFlow's series may give NaN or -0.",
        {"uncommon": "(?i)igamma.*"},
        (VALUE, ZERO),
        WITH_INF,
    ),
    Exclusion(
        "The gradient's Lgamma flushes a denormal to its pole, and TensorFlow's does not.",
        {"uncommon": "igamma.*|betainc"},
        (NOT_FINITE,),
        WITH_DENORMALS,
        "first.*",
    ),
    Exclusion(
        "A NaN spreads and infinities add up to one. TensorFlow passes over the first and makes NaN of the second.",
        {"uncommon": ".*cumulative_logsumexp"},
        (VALUE, NOT_FINITE),
        WITH_EITHER,
    ),
    Exclusion(
        "TensorFlow does not check the value's shape if the slice is empty.",
        {"uncommon": "TensorStridedSliceUpdate"},
        (ERROR,),
        EMPTY,
    ),
]
