from tests.op_table.case import Case, given, ints


def crosses(**options):
    def build(tf, words, ids):
        sparse = tf.SparseTensor([[0, 1], [2, 0], [2, 1], [2, 4]], words, [3, 5])
        return tf.contrib.slim.sparse_feature_cross([ids, sparse, ids], **options)

    return build


INPUTS = [given(["a", "bb", "", "c"], "string"), ints(3, 2)]

CASES = [
    Case("as text", crosses(), INPUTS),
    Case("SparseFeatureCross", crosses(hashed_output=True), INPUTS),
    Case("SparseFeatureCrossV2", crosses(hashed_output=True, num_buckets=100, hash_key=5), INPUTS),
]

INTERPRETED = {"the results' sizes depend on values": "SparseFeatureCross SparseFeatureCrossV2"}
