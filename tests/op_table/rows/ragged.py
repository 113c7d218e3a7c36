from tests.op_table.case import COMPOSED, Case, given, ints, normal, raw

RUN_ERROR = "InvalidArgumentError"
ROWS = [[3, 1, 4, 1], [], [5, 9, 2], [6]]
NESTED = [[[1, 2], [3]], [], [[], [4, 5, 6], [7]]]
PAIRS = [[[1, 2], [3, 4]], [], [[5, 6]]]
WORDS = [["a b", "é"], [], ["", "c d e"]]
SPLITS = [[0, 2, 2, 3], [0, 1, 3, 4]]
NONE_IN_TF = {"tf_gradient": "TF has none for this op"}


def ragged(tf, pylist, ragged_rank=None):
    """A ragged tensor whose lengths only a run knows."""

    def hidden(x):
        return tf.placeholder_with_default(x, [None, *x.shape.as_list()[1:]])

    x = tf.ragged.constant(pylist, ragged_rank=ragged_rank)
    splits = [hidden(each) for each in x.nested_row_splits]
    return tf.RaggedTensor.from_nested_row_splits(hidden(x.flat_values), splits, validate=False)


def parts(result):
    if hasattr(result, "flat_values"):
        return [result.flat_values, *result.nested_row_splits]
    return [parts(each) for each in result] if isinstance(result, (list, tuple)) else result


def built(name, function, error=None):
    """A row for `function(tf, rows, nested, pairs)`."""

    def build(tf):
        return parts(function(tf, ragged(tf, ROWS), ragged(tf, NESTED), ragged(tf, PAIRS, 1)))

    return Case(name, build, error=error, limits=COMPOSED)


def factories(tf, *_):
    make, values = tf.RaggedTensor, tf.placeholder_with_default([1, 2, 3], [None])
    return [
        make.from_row_splits(values, [0, 2, 2, 3]),
        make.from_row_lengths(values, [2, 0, 1]),
        make.from_row_starts(values, [0, 2, 2]),
        make.from_row_limits(values, [2, 2, 3]),
        make.from_value_rowids(values, [0, 0, 2]),
        make.from_value_rowids(values, [0, 0, 2], 5),
        make.from_nested_row_lengths(values, [[2, 1], [2, 0, 1]]),
        make.from_nested_value_rowids(values, [[0, 0, 1], [0, 0, 2]], [3, 3]),
        tf.ragged.constant([[], [[]]]),
        tf.ragged.constant([[[1, 2]], []], tf.float32, inner_shape=(2,)),
        tf.ragged.segment_ids_to_row_splits([0, 0, 3], 5),
        tf.ragged.row_splits_to_segment_ids([0, 2, 2, 3]),
    ]


def measures(tf, *tensors):
    return [
        [
            x.nrows(),
            x.row_starts(),
            x.row_limits(),
            x.nested_value_rowids(),
            x.nested_row_lengths(),
            x.row_lengths(-1),
            x.bounding_shape(),
            x.bounding_shape(1),
            x.bounding_shape([1, 0]),
            tf.size(x),
            tf.rank(x),
        ]
        for x in tensors
    ]


def conversions(tf, rows, nested, pairs):
    make, dense = tf.RaggedTensor, nested.to_tensor()
    return [
        [rows.to_tensor(-1), dense, pairs.to_tensor([7, 8]), nested.to_sparse(), pairs.to_sparse()],
        [make.from_sparse(rows.to_sparse()), make.from_tensor(dense), make.from_tensor(dense, [9, -1, 2])],
        [make.from_tensor(dense, padding=0, ragged_rank=2), make.from_tensor(dense, padding=[0, 0, 0])],
        make.from_tensor(dense, nested.nested_row_lengths()),
    ]


def indexed(tf, rows, nested, pairs):
    two = tf.placeholder_with_default(2, [])
    return [
        [
            rows[0],
            rows[-2, 1],
            rows[two],
            rows[1:],
            rows[::-2],
            rows[:, :2],
            rows[:, -2:],
            rows[:, 1:two],
            rows[:, ::2],
        ],
        [rows[None], rows[:, None], nested[2, 1:], nested[..., 1:], nested[1:, :2, -1:], pairs[:, :, 1]],
    ]


def broadcast(tf, rows, nested, pairs):
    return [
        [rows + 1, 2 * rows, -rows, rows / 2, rows % 3, rows > 2, ~(rows <= 2), rows - rows, rows * ragged(tf, ROWS)],
        [tf.constant([[1], [2], [3], [4]]) + rows, pairs * [10, 100], tf.add(nested, [[[1]], [[2]], [[3]]])],
        [tf.add(rows, [[[1]], [[2]]]), pairs + ragged(tf, [[[1], [2]], [], [[3]]], 1), tf.maximum(rows, 3)],
        [tf.cast(rows, tf.float32), tf.add_n([rows, rows]), tf.ragged.map_flat_values(tf.multiply, rows, y=rows)],
    ]


def reduced(tf, rows, nested, pairs):
    every = tf.reduce_sum, tf.reduce_prod, tf.reduce_min, tf.reduce_max, tf.reduce_mean
    segmented = tf.math.unsorted_segment_sum, tf.math.unsorted_segment_max, tf.math.unsorted_segment_mean
    return [
        [f(rows, axis) for f in every for axis in (None, 0, 1)],
        [tf.reduce_sum(x, axis) for x in (nested, pairs) for axis in (0, 1, -1, [0, 2])],
        [f(rows > 1, 1) for f in (tf.reduce_all, tf.reduce_any)],
        [[f(nested, [1, 0, 1], 3), f(rows, rows % 2, 2)] for f in segmented],
    ]


def selected(tf, rows, nested, pairs):
    at = tf.ragged.constant([[1, 0], [], [2], []])
    return [
        [tf.gather(nested, [2, 0, 2]), tf.gather(nested, 2), tf.gather([7, 8, 9], at), tf.gather(rows, at)],
        [tf.gather_nd(nested, [[2, 1], [0, 0]]), tf.gather_nd(pairs, [[0, 1, 1]]), tf.batch_gather(rows, at)],
        [tf.ragged.boolean_mask(rows, rows > 2), tf.ragged.boolean_mask(nested, [True, False, True])],
        tf.ragged.boolean_mask([[1, 2], [3, 4]], [[True, False], [True, True]]),
        [tf.where(nested > 2), tf.where(rows > 2, rows, -rows), tf.where([True, False, False, True], rows, at)],
        tf.ragged.stack_dynamic_partitions(rows, [1, 0, 1, 0], 3),
    ]


def shaped(tf, rows, nested, pairs):
    return [
        [tf.concat([nested, nested + 1], axis) for axis in range(3)],
        [tf.concat([rows, [[7], [8], [9], [0]]], axis) for axis in range(2)],
        [tf.stack([rows, rows + 1], axis) for axis in range(3)],
        [
            tf.ragged.stack([[[1, 2]], [[3], [4]]]),
            tf.tile(nested, [2, 2, 3]),
            tf.tile(pairs, [1, 0, 2]),
            tf.one_hot(rows, 3),
        ],
        [[tf.expand_dims(pairs, axis), tf.squeeze(tf.expand_dims(pairs, axis), [axis])] for axis in range(4)],
    ]


def of_strings(tf, *_):
    words, text = ragged(tf, WORDS), tf.strings
    codes = text.unicode_decode(words, "UTF-8")
    return [
        [text.split(each, result_type="RaggedTensor") for each in (words, "a b", [["a b"], [""]])],
        [tf.string_split(["a,b", ""], ",", result_type="RaggedTensor"), text.split([["a b"]]), text.bytes_split(words)],
        [codes, text.unicode_encode(codes, "UTF-16-BE"), text.unicode_encode([[[97, 233]]], "UTF-8")],
        [text.unicode_split_with_offsets(each, "UTF-8") for each in (words, "éa")],
        [text.length(words), text.join([words, words], "+"), text.reduce_join(words, -1, separator="-")],
    ]


def ngrams(tf, *_):
    tokens = ragged(tf, [["a"], ["b", "c", "d"]])
    return [
        tf.strings.ngrams(tokens, [3, 1], pad_values=("<", ">")),
        tf.strings.ngrams(tokens, [4, 2], "|", "P", 1),
        tf.strings.ngrams(tokens, 2, preserve_short_sequences=True),
        tf.strings.ngrams([["a", "b", "c"]], 2),
    ]


def as_variants(tf, x):
    splits = [tf.constant(each, tf.int64) for each in SPLITS]
    batch = raw(tf, "RaggedTensorToVariant", splits, x, batched_input=True)
    types = {"Tvalues": x.dtype, "Tsplits": tf.int64}
    return list(
        raw(tf, "RaggedTensorFromVariant", tf.stack([batch] * 2), input_ragged_rank=1, output_ragged_rank=3, **types)
    )


def padded(shape, partitions, *kinds):
    return lambda tf, x, fill: raw(
        tf, "RaggedTensorToTensor", shape, x, fill, partitions, row_partition_types=list(kinds)
    )


CASES = [
    Case("RaggedRange", lambda tf, x: parts(tf.ragged.range(x, [5, 0, 3], [2, -3, 1])), [given([0, 7, 4], "int32")]),
    Case("RaggedRange of floats", lambda tf: parts([tf.ragged.range([0.5, 1], 2, 0.5), tf.ragged.range(3)])),
    Case("RaggedRange by zero", lambda tf: parts(tf.ragged.range(0, [1], 0)), error=RUN_ERROR),
    Case(
        "RaggedGather",
        lambda tf, x: list(raw(tf, "RaggedGather", SPLITS, x, [[2, 0], [1, 2]], OUTPUT_RAGGED_RANK=3)),
        [normal(4, 2)],
        limits={**NONE_IN_TF, "compiled": "its gradient's sizes depend on values"},
    ),
    Case("RaggedTensorToSparse", lambda tf, x: list(raw(tf, "RaggedTensorToSparse", SPLITS, x)), [ints(4, 2)]),
    Case(
        "RaggedTensorToTensor",
        padded(-1, SPLITS, "ROW_SPLITS", "ROW_SPLITS"),
        [normal(4, 2), normal(2)],
        limits={**NONE_IN_TF, "compiled": "its gradient's sizes depend on values"},
    ),
    Case(
        "RaggedTensorToTensor from row ids",
        padded([4, 1], [3, [0, 0, 2]], "FIRST_DIM_SIZE", "VALUE_ROWIDS"),
        [ints(3), ints()],
    ),
    Case("variants", lambda tf: as_variants(tf, tf.constant([[1, 2], [3, 4], [5, 6], [7, 8]]))),
    built("factories", factories),
    built("measures", measures),
    built("conversions", conversions),
    built("indexing", indexed),
    built("broadcasting", broadcast),
    built("reductions", reduced),
    built("selection", selected),
    built("shaping", shaped),
    built("strings", of_strings),
    built("ngrams", ngrams),
    built("splits past the end", lambda tf, x, *_: tf.RaggedTensor.from_row_splits(x.values, [0, 99]), RUN_ERROR),
    built("a row past the end", lambda tf, x, *_: tf.gather(x, [4]), RUN_ERROR),
    built("a column", lambda tf, x, *_: x[:, 0], "ValueError"),
    built("squeezing long rows", lambda tf, x, *_: tf.squeeze(x, [1]), RUN_ERROR),
]

INTERPRETED = {
    "the results' sizes depend on values": "RaggedGather RaggedRange RaggedTensorToSparse RaggedTensorToTensor",
}
