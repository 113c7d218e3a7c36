from tests.op_table.case import Case, given, ints

RUN_ERROR = "InvalidArgumentError"
AT = [[0, 0], [0, 1], [0, 3], [2, 0], [2, 1]]


def sparse(tf, values, indices=AT):
    return tf.SparseTensor(indices, values, [3, 4])


def every_way(tf, a, b):
    return [tf.sets.union(a, b), tf.sets.intersection(a, b), tf.sets.difference(a, b), tf.sets.difference(a, b, False)]


CASES = [
    Case("dense", every_way, [ints(2, 3, 4, low=-2, high=4), ints(2, 3, 2, low=-2, high=4)]),
    Case("of text", every_way, [given([["b", "a", "b"]], "string"), given([["c", "a"]], "string")]),
    Case("disjoint", lambda tf, a: tf.sets.intersection(a, a + 10), [ints(2, 3)]),
    Case("dense and sparse", lambda tf, a, b: every_way(tf, a, sparse(tf, b)), [ints(3, 2, high=4), ints(5, high=4)]),
    Case("sparse and dense", lambda tf, a, b: every_way(tf, sparse(tf, b), a), [ints(3, 2, high=4), ints(5, high=4)]),
    Case("sparse", lambda tf, a, b: every_way(tf, sparse(tf, a), sparse(tf, b)), [ints(5, high=4), ints(5, high=4)]),
    Case("size", lambda tf, a: tf.sets.size(sparse(tf, a)), [given([1, 1, 2, 3, 3], "int64")]),
    Case("unsorted", lambda tf, a: tf.sets.size(sparse(tf, a, AT[::-1])), [ints(5)], error=RUN_ERROR),
    Case("other batches", lambda tf, a, b: tf.sets.union(a, b), [ints(2, 3), ints(3, 3)], error="ValueError"),
]

INTERPRETED = {
    "the results' sizes depend on values": """
        DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation SetSize"""
}
