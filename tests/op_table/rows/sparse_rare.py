from tests.op_table.case import FLOAT32, Case, distinct, given, ints, normal, raw
from tests.op_table.special.exclusions import DENORMAL, WITH_DENORMALS, ZERO, Exclusion

AT = [[0, 1], [2, 0], [2, 1], [2, 4]]
OTHER = [[0, 0], [2, 1]]
RUN_ERROR = "InvalidArgumentError"
NONE_IN_TF = {"tf_gradient": "TF has none for this op, or for its gradient"}
WORDS = given(["a", "bb", "", "c"], "string")


def matrix(tf, values, indices=AT):
    return tf.SparseTensor(indices, values, [3, 5])


def of_any_shape(tf, values):
    return tf.SparseTensor(AT, values, tf.placeholder_with_default(tf.constant([3, 5], tf.int64), [2]))


def reductions(tf, x):
    functions = tf.sparse.reduce_max, tf.sparse.reduce_max_sparse, tf.sparse.reduce_sum_sparse
    return [f(matrix(tf, x), *arguments) for f in functions for arguments in ([], [-1], [[0], True])]


def crosses(tf, words, ids):
    inputs = [ids, matrix(tf, words), matrix(tf, tf.constant([7, -8]), OTHER)]
    return [tf.sparse.cross(inputs), tf.sparse.cross_hashed(inputs), tf.sparse.cross_hashed(inputs[:2], 100, 5)]


def there_and_back(tf, x):
    whole, rows = tf.serialize_sparse(matrix(tf, x)), tf.serialize_many_sparse(matrix(tf, x))
    batch = raw(tf, "DeserializeSparse", tf.stack([[whole], [whole]]), dtype=x.dtype)
    return [whole, rows, tf.deserialize_many_sparse(rows, x.dtype, 2), list(batch)]


def safely(**options):
    def build(tf, table, weights):
        ids = tf.SparseTensor([[0, 0, 0], [0, 0, 1], [0, 0, 2], [1, 1, 0]], tf.constant([1, -1, 2, 0]), [2, 2, 3])
        weights = tf.SparseTensor(ids.indices, weights, ids.dense_shape)
        return [tf.nn.safe_embedding_lookup_sparse(table, ids, each, **options) for each in (None, weights)]

    return build


CASES = [
    Case("SparseSoftmax", lambda tf, x: tf.sparse.softmax(matrix(tf, x)), [normal(4)], limits=NONE_IN_TF),
    Case(
        "SparseSoftmax unsorted",
        lambda tf: tf.sparse.softmax(matrix(tf, [1.0, 2.0, 3.0, 5.0], AT[::-1])),
    ),
    Case("SparseSlice", lambda tf, x: tf.sparse.slice(matrix(tf, x), [1, 1], [9, 3]), [normal(4)]),
    Case("SparseSplit", lambda tf, x: tf.sparse.split(sp_input=matrix(tf, x), num_split=3, axis=1), [ints(4)]),
    Case(
        "SparseSplit too finely",
        lambda tf, x: tf.sparse.split(sp_input=matrix(tf, x), num_split=4, axis=0),
        [ints(4)],
        error=RUN_ERROR,
    ),
    Case("reductions", reductions, [distinct(4)], dtypes=("float32", "int32")),
    Case(
        "extremes",
        lambda tf, x, y: [f(matrix(tf, x), matrix(tf, y, OTHER)) for f in (tf.sparse.maximum, tf.sparse.minimum)],
        [distinct(4), normal(2)],
        dtypes=FLOAT32,
        limits={"gradient": "TF has none"},
    ),
    Case(
        "functions of the values",
        lambda tf: [
            f(matrix(tf, [1.0, 0.25, 4.0, 9.0]))
            for f in (tf.abs, tf.negative, tf.sign, tf.square, tf.sqrt, tf.tanh, tf.erf)
        ],
        limits={"nodes": "TF numbers these as if each were the second of its name"},
    ),
    Case("dense times sparse", lambda tf, x, y: y * matrix(tf, x), [ints(4), ints(5)]),
    Case("quotient of integers", lambda tf, x, y: matrix(tf, x) / y, [ints(4), ints(5, low=1)]),
    Case(
        "SparseDenseCwiseDiv of integers",
        lambda tf: raw(tf, "SparseDenseCwiseDiv", AT, [7, -7, 6, 1], [3, 5], [2, -2, 1, 1, 3]),
    ),
    Case(
        "SparseReorder in a huge shape",
        lambda tf: tf.sparse.reorder(tf.SparseTensor([[2**62, 1], [0, 2**61], [0, 0]], [1, 2, 3], [2**62 + 1] * 2)),
        limits={"tf": "TF counts the dense elements"},
    ),
    Case("merge", lambda tf, x: tf.sparse.merge(matrix(tf, [3, 2, 0, 1]), matrix(tf, x), 4), [ints(4)]),
    Case(
        "merge of two",
        lambda tf, x: tf.sparse.merge([matrix(tf, [0, 1, 2, 3])] * 2, matrix(tf, x), [4, 5], already_sorted=True),
        [ints(4)],
    ),
    Case("expand_dims", lambda tf, x: [tf.sparse.expand_dims(matrix(tf, x), at) for at in (None, 0, -2)], [ints(4)]),
    Case("eye", lambda tf, n: [tf.sparse.eye(2), tf.sparse.eye(n, 2, tf.int32)], [given(3, "int32")]),
    Case("from_dense", lambda tf, x: tf.sparse.from_dense(x), [ints(3, 4, high=2)]),
    Case("mask", lambda tf, x: tf.sparse.mask(tf.IndexedSlices(x, tf.constant([5, 1, 7])), [1]).values, [ints(3, 2)]),
    Case("reset_shape", lambda tf, x: [tf.sparse.reset_shape(matrix(tf, x), to) for to in (None, [3, 9])], [ints(4)]),
    Case("reset_shape in a run", lambda tf, x: tf.sparse.reset_shape(of_any_shape(tf, x), [4, 5]), [ints(4)]),
    Case(
        "reset_shape smaller", lambda tf, x: tf.sparse.reset_shape(matrix(tf, x), [2, 5]), [ints(4)], error="ValueError"
    ),
    Case("SparseCross", crosses, [WORDS, ints(3, 2)]),
    Case("serialized numbers", there_and_back, [ints(4)]),
    Case("serialized text", there_and_back, [WORDS]),
    Case(
        "deserialized as another dtype",
        lambda tf, x: tf.deserialize_many_sparse(tf.serialize_many_sparse(matrix(tf, x)), tf.int64),
        [ints(4)],
        error=RUN_ERROR,
    ),
    Case(
        "safe lookup",
        safely(),
        [ints(3, 2, dtype="float32"), given([2, 1, 0.5, -1], "float32")],
        limits={**NONE_IN_TF, "graph": "the width of the tiled mask is known here"},
    ),
    Case(
        "safe lookup with a default",
        lambda tf: safely(combiner="sum", default_id=2)(tf, tf.eye(3), tf.constant([2, 1, 0.5, -1])),
    ),
]

INTERPRETED = {
    "the results' sizes depend on values": """
        SparseSlice SparseSliceGrad SparseSplit SparseReduceMaxSparse SparseReduceSumSparse SparseSparseMaximum
        SparseSparseMinimum SparseCross""",
    "there is no instruction for a sort or a search": "SparseSoftmax",
    "scatters are compiled only to set or add": "SparseReduceMax",
}

EXCLUSIONS = [
    Exclusion(
        "Where +0 and -0 are summed or tie for a maximum, the order of the terms chooses.",
        {"sparse_rare": "reductions|safe lookup"},
        (ZERO,),
    ),
    Exclusion(
        "TF copies the mean of one row, with its denormals.",
        {"sparse_rare": "safe lookup"},
        (DENORMAL,),
        WITH_DENORMALS,
    ),
]
