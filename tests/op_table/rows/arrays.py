import numpy as np

from tests.op_table.case import COMPLEX, NUMBERS, Case, bools, fixed, given, ints, normal, raw

WORDS = given([["a", "bc", ""], ["é", "d", "e"]], "string")
RUN_ERROR = "InvalidArgumentError"


def i32(values):
    return given(values, "int32")


def i64(values):
    return given(values, "int64")


def of_unknown_rank(tf, x):
    return tf.placeholder_with_default(x, None)


SHAPES = [
    Case("Shape", lambda tf, x: [tf.shape(x), tf.size(x), tf.rank(x), tf.shape(x, out_type=tf.int64)], [normal(2, 3)]),
    Case("Rank unknown", lambda tf, x: [tf.rank(of_unknown_rank(tf, x)), tf.shape([1, 2])], [normal(2, 3)]),
    Case("ShapeN", lambda tf, x, y: tf.shape_n([x, y]), [normal(2, 3), normal()]),
    Case("Reshape", lambda tf, x: [tf.reshape(x, [-1, 2]), tf.reshape(x, [6])], [normal(2, 3)], dtypes=NUMBERS),
    Case("Reshape by shape", lambda tf, x: tf.reshape(x, [tf.shape(x)[0], 3, -1]), [normal(2, 6)]),
    Case("Reshape by feed", lambda tf, x, s: tf.reshape(x, s), [normal(2, 3), i64([3, -1])]),
    Case("Reshape empty", lambda tf, x: [tf.reshape(x, [-1, 2]), tf.reshape(x, [0, 5])], [normal(0, 4)]),
    Case("Reshape wrongly", lambda tf, x: tf.reshape(x, [4, -1]), [normal(2, 3)], error="ValueError"),
    Case("Reshape wrongly at run", lambda tf, x, s: tf.reshape(x, s), [normal(6), i32([4])], error=RUN_ERROR),
    Case("ExpandDims", lambda tf, x: [tf.expand_dims(x, -1), tf.expand_dims(x, dim=[1])], [normal(2, 3)]),
    Case("ExpandDims by feed", lambda tf, x, axis: tf.expand_dims(x, axis), [normal(2), i32(0)]),
    Case("Squeeze", lambda tf, x: [tf.squeeze(x), tf.squeeze(x, squeeze_dims=[-1])], [normal(1, 2, 1)]),
    Case("Squeeze wrongly", lambda tf, x: tf.squeeze(x, 0), [normal(2, 1)], error="ValueError"),
    Case("Transpose", lambda tf, x: [tf.transpose(x), tf.transpose(x, [1, 2, 0])], [normal(2, 3, 1)]),
    Case("Transpose by feed", lambda tf, x, perm: tf.transpose(x, perm), [normal(2, 1, 3), i32([2, 0, 1])]),
    Case("Transpose unknown rank", lambda tf, x: tf.transpose(of_unknown_rank(tf, x)), [normal(2, 3)]),
    Case("ConjugateTranspose", lambda tf, x: tf.transpose(x, conjugate=True), [normal(2, 3)], dtypes=COMPLEX),
    Case("InvertPermutation", lambda tf, x: tf.invert_permutation(x), [i32([2, 0, 1])]),
    Case("InvertPermutation repeated", lambda tf, x: tf.invert_permutation(x), [i32([1, 1])], error=RUN_ERROR),
    Case("BroadcastTo", lambda tf, x: tf.broadcast_to(x, [2, 2, 3]), [normal(2, 1)]),
    Case("BroadcastTo wrongly", lambda tf, x: tf.broadcast_to(x, [3]), [normal(2)], error="ValueError"),
    Case("BroadcastArgs", lambda tf, a, b: tf.broadcast_dynamic_shape(a, b), [i32([2, 1]), i32([3])]),
    Case("EnsureShape", lambda tf, x: tf.ensure_shape(x, [None, 3]), [normal(2, 3)]),
    Case("EnsureShape wrongly", lambda tf, x: tf.ensure_shape(x, [2]), [normal(3)], error="ValueError"),
    Case("Bitcast", lambda tf, x: [tf.bitcast(x, tf.uint8), tf.bitcast(x, tf.int64)], [ints(3, 2, high=9999)]),
]

FILLING = [
    Case("Fill", lambda tf, x, dims: [tf.fill([2, 3], x), tf.fill(dims, x)], [normal(), i32([2, 1])], dtypes=NUMBERS),
    Case("Fill with text", lambda tf: [tf.fill([2], "a"), tf.zeros([2], tf.string), tf.ones([2], tf.bool)]),
    Case("Fill negative", lambda tf, dims: tf.fill(dims, 1), [i32([-1])], error=RUN_ERROR),
    Case("zeros", lambda tf: [tf.zeros([2]), tf.zeros(3), tf.zeros([]), tf.ones([1000], tf.int32)[:2]]),
    Case("zeros by feed", lambda tf, n: [tf.zeros([n, 2]), tf.ones(n), tf.ones([2, 1, n])], [i32(2)]),
    Case("ZerosLike", lambda tf, x: [tf.zeros_like(x), tf.zeros_like(x, tf.int64), tf.ones_like(x)], [normal(2, 3)]),
    Case("OnesLike", lambda tf, x: raw(tf, "OnesLike", x), [normal(2)]),
    Case("Tile", lambda tf, x: [tf.tile(x, [2, 3]), tf.tile(x, [1, 2]), tf.tile(x, [0, 1])], [normal(2, 1)]),
    Case("Tile by feed", lambda tf, x, counts: tf.tile(x, counts), [normal(2, 2), i32([1, 2])]),
    Case("Tile wrongly", lambda tf, x: tf.tile(x, [2]), [normal(2, 2)], error="ValueError"),
    Case("Range", lambda tf: [tf.range(3), tf.range(1, 3.0), tf.range(5, 0, -2, tf.int64), tf.range(0)]),
    Case("Range of tenths", lambda tf: tf.range(0, 2, 0.1), tolerance=0),
    Case("Range by feed", lambda tf, n: tf.range(n), [i64(3)]),
    Case("Range backwards", lambda tf, n: tf.range(5, n), [i32(3)], error=RUN_ERROR),
    Case("LinSpace", lambda tf, a, b: [tf.linspace(a, b, 7), tf.linspace(a, b, 1)], [fixed(normal()), fixed(normal())]),
    Case("OneHot", lambda tf, i: [tf.one_hot(i, 3), tf.one_hot(i, 2, 5, -1, axis=0)], [i32([[0, -1], [2, 3]])]),
    Case("OneHot of bytes", lambda tf, i: tf.one_hot(i, 300, on_value=2.0)[:, 255:257], [given([0, 255], "uint8")]),
    Case("OneHot of text", lambda tf, i: tf.one_hot(i, 2, "on", "off"), [i64(1)]),
    Case("meshgrid", lambda tf, x, y: [tf.meshgrid(x, y), tf.meshgrid(x, y, indexing="ij")], [normal(2), normal(3)]),
]

JOINING = [
    Case("Pack", lambda tf, x, y: [tf.stack([x, y]), tf.stack([x, y], -1)], [normal(2), normal(2)], dtypes=NUMBERS),
    Case("Pack mixed", lambda tf, x: [tf.stack([[x, 1], [2, 3]]), tf.stack([[1], [2]], 1)], [normal()]),
    Case("Pack wrongly", lambda tf, x, y: tf.stack([x, y]), [normal(2), normal(3)], error="ValueError"),
    Case("Unpack", lambda tf, x: tf.unstack(x, 3, axis=1)[1:], [normal(2, 3)]),
    Case("Concat", lambda tf, x, y: [tf.concat([x, y, x], -1), tf.concat([x], 0)], [normal(2, 1), normal(2, 2)]),
    Case("Concat by feed", lambda tf, x, y, axis: tf.concat([x, y], axis), [normal(2, 1), normal(2, 2), i32(-1)]),
    Case("Concat of old", lambda tf, x, y: raw(tf, "Concat", 0, [x, y]), [normal(2), normal(0)]),
    Case("Concat wrongly", lambda tf, x, y: tf.concat([x, y], 0), [normal(2, 1), normal(2, 2)], error="ValueError"),
    Case("ConcatOffset", lambda tf, a, b: raw(tf, "ConcatOffset", 1, [a, b, a]), [i32([2, 3]), i32([2, 1])]),
    Case("Split", lambda tf, x: tf.split(x, 2, axis=-1), [normal(2, 4)]),
    Case("SplitV", lambda tf, x: tf.split(x, [1, -1, 0]), [normal(3, 2)]),
    Case("SplitV by feed", lambda tf, x, sizes: tf.split(x, sizes, num=2), [normal(3), i64([2, 1])]),
    Case("Split unevenly", lambda tf, x: tf.split(x, 2), [normal(3)], error="ValueError"),
    Case("SplitV too much", lambda tf, x: tf.split(x, [2, 2]), [normal(3)], error="ValueError"),
]

SLICING = [
    Case("Slice", lambda tf, x: tf.slice(x, [1, 0], [1, -1]), [normal(3, 2)], dtypes=NUMBERS),
    Case(
        "Slice by feed",
        lambda tf, x, at, n: [tf.slice(x, at, [1, -1]), tf.slice(x, [0, 1], [n, 1])],
        [normal(3, 2), i32([1, 1]), i32(2)],
    ),
    Case("Slice too much", lambda tf, x, at: tf.slice(x, at, [2]), [normal(3), i32([2])], error=RUN_ERROR),
    Case("StridedSlice", lambda tf, x: [x[1], x[-1, 1:], x[..., None, ::-2], x[5:], x[-9:9, 2], x[()]], [normal(2, 3)]),
    Case("StridedSlice by feed", lambda tf, x, i: [x[i], x[:, i:], x[None, :i, 0]], [normal(2, 3), i32(1)]),
    Case("StridedSlice by int64", lambda tf, x, i: x[i], [normal(2, 3), i64(-1)]),
    Case("strided_slice", lambda tf, x: tf.strided_slice(x, [0, 1], [2, 9], shrink_axis_mask=1), [normal(2, 3)]),
    Case("StridedSlice past the end", lambda tf, x: x[2], [normal(2)], error="ValueError"),
    Case("StridedSlice too deep", lambda tf, x: x[0, 0], [normal(2)], error="ValueError"),
    Case("StridedSlice by a float", lambda tf, x: x[1.0], [normal(2)], error="TypeError"),
    Case("StridedSliceGrad", lambda tf, g: raw(tf, "StridedSliceGrad", [5], [4], [0], [-2], g), [normal(2)]),
    Case(
        "Pad", lambda tf, x: [tf.pad(x, [[1, 0], [0, 2]]), tf.pad(x, [[0, 1]] * 2, constant_values=3)], [normal(2, 1)]
    ),
    Case("Pad by feed", lambda tf, x, n: tf.pad(x, [[n, 1], [0, 1]]), [normal(2, 1), i32(1)]),
    Case("Pad negative", lambda tf, x: tf.pad(x, [[-1, 0]]), [normal(2)], error="ValueError"),
    Case(
        "MirrorPad",
        lambda tf, x: [tf.pad(x, [[1, 0], [2, 1]], mode) for mode in ("reflect", "SYMMETRIC")],
        [normal(2, 3)],
    ),
    Case("MirrorPad too much", lambda tf, x: tf.pad(x, [[2, 0]], "REFLECT"), [normal(2)], error=RUN_ERROR),
    Case("MirrorPadGrad", lambda tf, g: raw(tf, "MirrorPadGrad", g, [[1, 2]], mode="REFLECT"), [normal(6)]),
]

SELECTING = [
    Case("Select", lambda tf, c, x, y: tf.where(c, x, y), [bools(2, 3), normal(2, 3), normal(2, 3)], dtypes=NUMBERS),
    Case(
        "Select rows",
        lambda tf, c, x: [tf.where(c, x, -x), tf.where(True, x, -x)],
        [given([1, 0], "bool"), normal(2, 2)],
    ),
    Case("Select wrongly", lambda tf, c, x: tf.where(c, x, x), [bools(3), normal(2, 3)], error="ValueError"),
    Case("SelectV2", lambda tf, c, x, y: tf.where_v2(c, x, y), [given([1, 0, 1], "bool"), normal(2, 1), normal()]),
    Case("Where", lambda tf, c, x: [tf.where(c), tf.where(x)], [bools(2, 3), ints(5, high=2)]),
    Case("boolean_mask", lambda tf, x, m: [x[m], tf.boolean_mask(x, m, axis=1)], [normal(2, 2), given([0, 1], "bool")]),
    Case("sequence_mask", lambda tf, n: [tf.sequence_mask(n), tf.sequence_mask(n, 2, tf.float32)], [i64([1, 3, 0])]),
    Case(
        "repeat",
        lambda tf, x, n: [tf.repeat(x, 2), tf.repeat(x, [1, 2], axis=0), tf.repeat(x, n, axis=-1)],
        [normal(2, 3), i32([2, 0, 1])],
        limits={"graph": "TensorFlow evaluates a Where of constants for the gradient's static shapes"},
    ),
]

GATHERING = [
    Case(
        "GatherV2",
        lambda tf, x, i: [tf.gather(x, i), tf.gather(x, 1)],
        [normal(3, 2), ints(2, 2, high=3)],
        dtypes=NUMBERS,
    ),
    Case(
        "GatherV2 inner",
        lambda tf, x, i: [tf.gather(x, i, axis=1), tf.gather(x, 0, axis=-1)],
        [normal(2, 3, 2), i64([2, 2])],
    ),
    Case("GatherV2 nothing", lambda tf, x, i: tf.gather(x, i), [normal(3, 2), ints(0)]),
    Case(
        "GatherV2 batches",
        lambda tf, x, i: tf.gather(x, i, batch_dims=1),
        [normal(2, 3, 2), ints(2, 2, high=3)],
        limits={"tf_gradient": "TF 1.15 cannot build it"},
    ),
    Case(
        "GatherV2 batches inner",
        lambda tf, x, i: tf.gather(x, i, axis=2, batch_dims=1),
        [normal(2, 2, 3), ints(2, 2, high=3)],
        limits={"tf_gradient": "TF 1.15 cannot build it"},
    ),
    Case("GatherV2 past the end", lambda tf, x, i: tf.gather(x, i), [normal(3), i32([0, 3])], error=RUN_ERROR),
    Case("GatherV2 negative", lambda tf, x, i: tf.gather(x, i), [normal(3), i32(-1)], error=RUN_ERROR),
    Case("Gather", lambda tf, x, i: raw(tf, "Gather", x, i), [normal(3, 2), i32([1, 1])]),
    Case(
        "batch_gather",
        lambda tf, x, i: tf.batch_gather(x, i),
        [normal(2, 3), ints(2, 2, high=3)],
    ),
    Case("GatherNd", lambda tf, x: [tf.gather_nd(x, i) for i in ([[0, 1], [0, 1]], [[1]])], [normal(2, 3, 2)]),
    Case(
        "GatherNd one",
        lambda tf, x: tf.gather_nd(x, [1, 2]),
        [normal(2, 3, 2)],
        limits={"tf_gradient": "it fails in TF 1.15"},
    ),
    Case(
        "GatherNd batches",
        lambda tf, x, i: tf.gather_nd(x, i, batch_dims=1),
        [normal(2, 3), ints(2, 2, 1, high=3)],
    ),
    Case("GatherNd past the end", lambda tf, x, i: tf.gather_nd(x, i), [normal(2, 3), i32([[0, 3]])], error=RUN_ERROR),
    Case("ScatterNd", lambda tf, x: tf.scatter_nd([[1], [3], [1]], x, [4, 2]), [normal(3, 2)], dtypes=NUMBERS),
    Case("ScatterNd past the end", lambda tf, x, i: tf.scatter_nd(i, x, [2]), [normal(1), i32([[2]])], error=RUN_ERROR),
    Case(
        "TensorScatter",
        lambda tf, x, u: [
            getattr(tf, "tensor_scatter_" + how)(x, [[0, 1], [1, 0]], u) for how in ("update", "add", "sub")
        ],
        [normal(2, 2), normal(2)],
    ),
]

REORDERING = [
    Case("ReverseV2", lambda tf, x: [tf.reverse(x, [-1]), tf.reverse(x, [0, 1])], [normal(2, 3)]),
    Case("Reverse", lambda tf, x: raw(tf, "Reverse", x, [True, False]), [normal(2, 3)]),
    Case(
        "ReverseSequence",
        lambda tf, x, n: tf.reverse_sequence(x, n, seq_dim=0, batch_dim=2),
        [normal(3, 1, 2), i32([2, 3])],
    ),
    Case(
        "ReverseSequence too long",
        lambda tf, x, n: tf.reverse_sequence(x, n, 1),
        [normal(1, 2), i64([3])],
        error=RUN_ERROR,
    ),
    Case("Roll", lambda tf, x: [tf.roll(x, 4, 1), tf.roll(x, [-1, 1], [-1, 0])], [normal(2, 3)]),
]

DIAGONALS = [
    Case("eye", lambda tf: [tf.eye(2), tf.eye(2, 3, dtype=tf.int32), tf.eye(1, batch_shape=[2])]),
    Case("eye by feed", lambda tf, n: [tf.eye(n), tf.eye(n, 3)], [i32(2)]),
    Case("Diag", lambda tf, x, y: [tf.diag(x), tf.diag(y)], [normal(3), normal(1, 2)], dtypes=NUMBERS),
    Case("DiagPart", lambda tf, x: tf.diag_part(x), [normal(2, 2, 2, 2)]),
    Case("MatrixDiag", lambda tf, x: tf.matrix_diag(x), [normal(2, 2)]),
    Case(
        "MatrixDiagPart",
        lambda tf, x, y: [tf.matrix_diag_part(x), tf.matrix_diag_part(y)],
        [normal(2, 2, 3), normal(4, 2)],
    ),
    Case("MatrixSetDiag", lambda tf, x, d: tf.matrix_set_diag(x, d), [normal(2, 3, 2), normal(2, 2)]),
    Case("MatrixBandPart", lambda tf, x: [tf.matrix_band_part(x, -1, 0), tf.matrix_band_part(x, 0, 1)], [normal(3, 4)]),
    Case(
        "matrix_transpose",
        lambda tf, x: [tf.matrix_transpose(x), tf.matrix_transpose(of_unknown_rank(tf, x))],
        [normal(1, 2, 3)],
    ),
]

PARTITIONS = [
    Case("Unique", lambda tf, x: [tf.unique(x), tf.unique_with_counts(x, tf.int64)], [ints(9, high=5)]),
    Case("Unique NaN", lambda tf, x: tf.unique(x), [given([np.nan, 2, np.nan, 2])]),
    Case("Unique of nothing", lambda tf, x: tf.unique(x), [ints(0)]),
    Case("ListDiff", lambda tf, x, y: tf.setdiff1d(x, y), [i32([3, 1, 2, 3]), i32([1, 5])]),
    Case("DynamicPartition", lambda tf, x, p: tf.dynamic_partition(x, p, 3), [normal(3, 2), i32([2, 0, 2])]),
    Case(
        "DynamicPartition past the end",
        lambda tf, x, p: tf.dynamic_partition(x, p, 2),
        [normal(1), i32([2])],
        error=RUN_ERROR,
    ),
    Case("DynamicStitch", lambda tf, x, y: tf.dynamic_stitch([[2, 0], 1], [x, y]), [normal(2, 2), normal(2)]),
    Case("DynamicStitch over", lambda tf, x, i: tf.dynamic_stitch([[0, 1], i], [x, [7]]), [ints(2), i32([1])]),
    Case("ParallelDynamicStitch", lambda tf, x: raw(tf, "ParallelDynamicStitch", [[1, 0]], [x]), [normal(2)]),
    Case(
        "searchsorted",
        lambda tf, x: [tf.searchsorted([[1, 3, 3], [0, 2, 4]], x, side) for side in ("left", "right")],
        [i32([[3, 0], [4, 1]])],
    ),
]

TEXT = [
    Case(
        "text sliced",
        lambda tf, x: [x[0, 1], tf.gather(x[0], 1), tf.unstack(x[1], 3), tf.gather_nd(x, [1, 0])],
        [WORDS],
    ),
    Case("text joined", lambda tf, x: [tf.stack([x[0, 0], "z"]), tf.concat([x, tf.tile(x, [2, 1])], 0)], [WORDS]),
    Case("text filled", lambda tf, x: [tf.zeros_like(x), tf.pad(x, [[1, 0], [0, 0]]), tf.where(False, x, x)], [WORDS]),
    Case("text grouped", lambda tf, x: [tf.unique(tf.tile(x[0], [2])), tf.setdiff1d(x[0], ["a"])], [WORDS]),
]

CASES = SHAPES + FILLING + JOINING + SLICING + SELECTING + GATHERING + REORDERING + DIAGONALS + PARTITIONS + TEXT
COVERED_ELSEWHERE = {"tests/ops/test_callbacks.py": "PyFunc PyFuncStateless"}
