"""Rows for reductions, scans, segments, counting, norms and clipping."""

from math import inf, nan

from tests.op_table.case import FLOAT32, NUMBERS, Case, bools, distinct, fixed, given, ints, normal, positive, raw
from tests.op_table.rows.elementwise import KINK, calls

NO_GRADIENT = {"tf_gradient": "TensorFlow has none"}
OWN_NODES = {"nodes": "built from fewer nodes"}
SORTED, UNSORTED = given([0, 0, 2, 2], "int32"), given([2, 0, -1, 2], "int32")
NAN_IF_EMPTY = {"numeric": "as in TensorFlow, the second derivative is 0 / 0 for an empty segment"}


def along_axes(name, source, **options):
    def build(tf, x):
        reduce = getattr(tf.math, name)
        return [reduce(x), reduce(x, 0), reduce(x, [-1, 1]), reduce(x, 1, keepdims=True)]

    return Case(name, build, [source], **options)


def unsorted(name, **options):
    return Case(name, lambda tf, x, i: getattr(tf, name)(x, i, 3), [distinct(4, 2), UNSORTED], **options)


def chosen_rows(name):
    def build(tf, x, i, s):
        return [getattr(tf, name)(x, i, s), getattr(tf, name)(x, i, s, num_segments=4)]

    return Case(name, build, [normal(3, 2), ints(4, high=3), SORTED])


def scans(name):
    modes = [(0, False, False), (1, True, False), (-1, True, True)]
    return Case(name, lambda tf, x: [getattr(tf, name)(x, *mode) for mode in modes], [positive(2, 3)], NUMBERS)


def clipped_slices(tf, x, y):
    slices = tf.IndexedSlices(x, tf.constant([0, 2]))
    (first, _, second), norm = tf.clip_by_global_norm([slices, None, y], 1.0)
    return [first.values, second, norm, tf.clip_by_norm(slices, 1.0).values, tf.clip_by_value(slices, 0, 1).values]


CASES = [
    *[
        along_axes("reduce_" + name, distinct(2, 3, 2), dtypes=NUMBERS)
        for name in ("sum", "mean", "max", "min", "prod")
    ],
    *[along_axes("reduce_" + name, normal(2, 3, 2)) for name in ("logsumexp", "std", "variance")],
    along_axes("reduce_euclidean_norm", normal(2, 3, 2), limits=NO_GRADIENT),
    along_axes("reduce_all", bools(2, 3, 2)),
    along_axes("reduce_any", bools(2, 3, 2)),
    along_axes("count_nonzero", ints(2, 3, 2, high=2)),
    Case("old keywords", lambda tf, x: tf.reduce_sum(x, reduction_indices=[1], keep_dims=True), [normal(2, 2)]),
    Case("no axes", lambda tf, x: tf.reduce_mean(x, []), [normal(2)]),
    Case("a list", lambda tf, x: tf.reduce_mean([x, x]), [normal(2)]),
    Case(
        "fed axes",
        lambda tf, x, axes: [f(x, axes) for f in (tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_prod)],
        [distinct(2, 3, 2), given([-1, 0], "int32")],
    ),
    Case(
        "empty reductions",
        lambda tf, x: [f(x, 0) for f in (tf.reduce_sum, tf.reduce_prod, tf.reduce_max, tf.reduce_min)],
        [fixed(normal(0, 2))],
        NUMBERS,
    ),
    Case("empty mean", lambda tf, x: tf.reduce_mean(x), [fixed(normal(0))]),
    Case(
        "halves add up in float32",
        lambda tf, x: tf.reduce_mean(tf.tile(x, [3000, 1]), 0),
        [fixed(given([[30, 1]]))],
        ("float16",),
        reference=lambda tf, x: x[0],
        limits={"nodes": "TensorFlow overflows on a CPU"},
    ),
    Case("an axis too large", lambda tf, x: tf.reduce_sum(x, 1), [normal(2)], error="ValueError"),
    Case("tied maxima", lambda tf, x: tf.reduce_max(x), [given([1, 5, 5])], limits=KINK),
    Case("products with zeros", lambda tf, x: tf.reduce_prod(x, 1), [given([[0, 2, 3], [0, 0, 1]])], limits=KINK),
    Case("logsumexp at the ends", lambda tf, x: tf.reduce_logsumexp(x, 1), [fixed(given([[-inf, -inf], [1e4, 1e4]]))]),
    Case(
        "argmax", lambda tf, x: [tf.argmax(x), tf.argmax(x, dimension=-1), tf.arg_max(x, 1)], [distinct(2, 3)], NUMBERS
    ),
    Case("argmin", lambda tf, x: tf.argmin(x, 1, output_type=tf.int32), [distinct(2, 3)], NUMBERS),
    Case("positions past NaN", lambda tf, x: [tf.argmax(x), tf.argmin(x)], [given([nan, 2, 1])]),
    Case("argmax of nothing", lambda tf, x: tf.argmax(x), [normal(0)], error="InvalidArgumentError"),
    scans("cumsum"),
    scans("cumprod"),
    *calls("segment_sum", [distinct(4, 2), SORTED], dtypes=NUMBERS),
    *calls("segment_mean segment_max segment_min", [distinct(4, 2), SORTED], dtypes=NUMBERS, limits=NAN_IF_EMPTY),
    *calls("segment_prod", [normal(4, 2), SORTED], limits=NO_GRADIENT),
    unsorted("unsorted_segment_sum", dtypes=NUMBERS),
    *[unsorted("unsorted_segment_" + name) for name in ("mean", "sqrt_n", "prod")],
    *[unsorted("unsorted_segment_" + name, limits={"numeric": "an empty segment is huge"}) for name in ("max", "min")],
    Case("a matrix of ids", lambda tf, x, i: tf.unsorted_segment_sum(x, i, 3), [normal(2, 2, 2), ints(2, 2, high=3)]),
    Case(
        "an id too large",
        lambda tf, x, i: tf.unsorted_segment_sum(x, i, 2),
        [normal(4), SORTED],
        error="InvalidArgumentError",
    ),
    Case(
        "ids out of order",
        lambda tf, x, i: tf.segment_sum(x, i),
        [normal(2), given([1, 0], "int32")],
        error="InvalidArgumentError",
    ),
    *[chosen_rows("sparse_segment_" + name) for name in ("sum", "mean", "sqrt_n")],
    *[
        Case(
            op,
            lambda tf, g, i, s, op=op: raw(tf, op, g, i, s, 4),
            [normal(3, 2), ints(4, high=3), SORTED],
            limits=NO_GRADIENT,
        )
        for op in ("SparseSegmentMeanGrad", "SparseSegmentSqrtNGrad")
    ],
    Case(
        "bincount",
        lambda tf, i, w: [tf.bincount(i), tf.bincount(i, None, 1, 2), tf.bincount(i, w)],
        [SORTED, normal(4)],
    ),
    Case(
        "confusion_matrix",
        lambda tf, a, b: [tf.confusion_matrix(a, b), tf.confusion_matrix(a, b, 4, weights=a)],
        [SORTED, ints(4, high=3)],
    ),
    Case(
        "vector norms",
        lambda tf, x: [tf.norm(x), tf.norm(x, 1, 0), tf.norm(x, inf, 1), tf.norm(x, 3, keepdims=True)],
        [distinct(2, 3)],
    ),
    Case("matrix norms", lambda tf, x: [tf.norm(x, order, (0, 1)) for order in ("fro", 1, inf)], [normal(2, 3)]),
    Case(
        "spectral norm",
        lambda tf, x: tf.norm(x, 2, (0, 2)),
        [normal(2, 2, 3)],
        limits={**OWN_NODES, "shapes": "more is known", "second": "TensorFlow needs static shapes"},
    ),
    Case("clip_by_value", lambda tf, x: tf.clip_by_value(x, -1, 1), [distinct(5)], NUMBERS),
    Case("clip_by_norm", lambda tf, x: [tf.clip_by_norm(x, 1), tf.clip_by_norm(x, 2.5, [1])], [normal(3, 2)]),
    Case("clip_by_norm at zero", lambda tf, x: tf.clip_by_norm(x, 1), [given([0, 0])]),
    Case("clip_by_average_norm", lambda tf, x: tf.clip_by_average_norm(x, 0.1), [normal(2, 2)], FLOAT32),
    Case("clip_by_global_norm", lambda tf, x, y: tf.clip_by_global_norm([x, y], 1), [normal(2), normal(2, 2)]),
    Case("an infinite global norm", lambda tf, x: tf.clip_by_global_norm([x], 1), [fixed(given([inf, 1]))]),
    Case("clipping IndexedSlices", clipped_slices, [normal(2, 2), normal(2)]),
]
