from tests.op_table.case import NUMBERS, Case, given, normal, positive, raw

AT = [[0, 1], [2, 0], [2, 1]]
RUN_ERROR = "InvalidArgumentError"
ONLY_FIRST_IN_TF = {"tf_gradient": "TF passes no gradient through SparseAddGrad"}


def matrix(tf, values, indices=AT):
    return tf.SparseTensor(indices, values, [3, 2])


def letters(tf, words):
    return tf.string_split(words, "")


def densified(indices):
    return lambda tf, x: tf.sparse_to_dense(indices, [3], x)


CASES = [
    Case("shape", lambda tf, x: [measure(matrix(tf, x)) for measure in (tf.shape, tf.size, tf.rank)], [normal(3)]),
    Case(
        "SparseToDense",
        lambda tf, x, d: tf.sparse_tensor_to_dense(matrix(tf, x), d),
        [normal(3), normal()],
        dtypes=NUMBERS,
    ),
    Case("SparseToDense of one value", lambda tf: tf.sparse_to_dense([2, 0], [3], 1.0, validate_indices=False)),
    Case(
        "SparseToDense of text", lambda tf, x: tf.sparse_tensor_to_dense(matrix(tf, x)), [given(list("abc"), "string")]
    ),
    Case("SparseToDense unsorted", densified([1, 0]), [normal(2)], error=RUN_ERROR),
    Case("SparseToDense repeated", densified([1, 1]), [normal(2)], error=RUN_ERROR),
    Case("SparseToDense past the end", densified([1, 3]), [normal(2)], error=RUN_ERROR),
    Case("MatMul", lambda tf, x, b: tf.sparse_tensor_dense_matmul(matrix(tf, x), b), [normal(3), normal(2, 4)]),
    Case("MatMul adjoint", lambda tf, x, b: tf.sparse.matmul(matrix(tf, x), b, True, True), [normal(3), normal(4, 3)]),
    Case(
        "MatMul wrongly",
        lambda tf, x, b: tf.sparse.matmul(matrix(tf, x), b),
        [normal(3), normal(3, 3)],
        error="ValueError",
    ),
    Case("SparseReorder", lambda tf, x: tf.sparse_reorder(matrix(tf, x, AT[1:] + AT[:1])), [normal(3)]),
    Case("SparseReshape", lambda tf, x: tf.sparse_reshape(matrix(tf, x), [-1, 3]), [normal(3)]),
    Case(
        "SparseConcat",
        lambda tf, x: tf.sparse_concat(1, [matrix(tf, x), matrix(tf, -x)]),
        [normal(3)],
        limits={"gradient": "TF passes none on"},
    ),
    Case(
        "SparseConcat expanding",
        lambda tf: tf.sparse_concat(
            -1, [matrix(tf, [1, 2, 3]), tf.SparseTensor([[0, 0]], [4], [1, 1])], expand_nonconcat_dim=True
        ),
    ),
    Case(
        "SparseAdd",
        lambda tf, x, y: tf.sparse_add(matrix(tf, x), matrix(tf, y, [[0, 0], [2, 0]])),
        [normal(3), normal(2)],
        limits=ONLY_FIRST_IN_TF,
    ),
    Case("SparseAdd threshold", lambda tf: tf.sparse_add(matrix(tf, [1, 5, 9]), matrix(tf, [-4], [[2, 0]]), 2)),
    Case(
        "SparseAddGrad",
        lambda tf, g: raw(tf, "SparseAddGrad", g, AT, AT[:1], AT[:2]),
        [normal(2)],
        limits=ONLY_FIRST_IN_TF,
    ),
    Case("SparseTensorDenseAdd", lambda tf, x, y: tf.sparse_add(y, matrix(tf, x)), [normal(3), normal(3, 2)]),
    Case("Cwise", lambda tf, x, y, z: [matrix(tf, x) * y, matrix(tf, x) / z], [normal(3), normal(3, 1), positive(2)]),
    Case(
        "SparseReduceSum",
        lambda tf, x: [tf.sparse_reduce_sum(matrix(tf, x), -1), tf.sparse_reduce_sum(matrix(tf, x), 0, True)],
        [normal(3)],
    ),
    Case("SparseReduceSum of all", lambda tf, x: tf.sparse_reduce_sum(matrix(tf, x)), [normal(3)]),
    Case("SparseFillEmptyRows", lambda tf, x, d: tf.sparse_fill_empty_rows(matrix(tf, x), d), [normal(3), normal()]),
    Case(
        "sparse_retain",
        lambda tf, x: tf.sparse_retain(matrix(tf, x), [True, False, True]),
        [normal(3)],
        limits={"graph": "TF evaluates Where of a constant, for the static shapes of the gradient"},
    ),
    Case(
        "sparse_transpose",
        lambda tf, x: tf.sparse_transpose(matrix(tf, x)),
        [normal(3)],
    ),
    Case(
        "sparse_to_indicator",
        lambda tf: tf.sparse_to_indicator(matrix(tf, [3, 1, 0]), 4),
    ),
    Case(
        "EditDistance",
        lambda tf, a, b: [tf.edit_distance(letters(tf, a), letters(tf, b), each) for each in (True, False)],
        [given(["kitten", "", "ab", "", "bear"], "string"), given(["sitting", "abc", "", "", "beers"], "string")],
    ),
]
