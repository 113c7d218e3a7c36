from tests.op_table.case import COMPOSED, FLOAT32, Case, given, normal

LABELS = given([[1, 1, 2], [2, 3, 0], [3, 3, 3]], "int32")
LOGITS = normal(4, 3, 5)
LOOPED = {**COMPOSED, "second": "it is a loop"}


def dense(lengths, **options):
    return lambda tf, labels, logits: tf.nn.ctc_loss_v2(labels, logits, [3, 2, 0], lengths, **options)


def sparse(tf, logits):
    labels = tf.SparseTensor([[0, 0], [0, 1], [1, 0], [2, 0]], [0, 4, 3, 1], [3, 2])
    return tf.nn.ctc_loss_v2(labels, logits, None, [4, 3, 2], blank_index=2)


CASES = [
    Case("padded", dense([4, 3, 2]), [LABELS, LOGITS], FLOAT32, limits=LOOPED),
    Case(
        "padded with the last as the blank",
        dense([4, 3, 2], blank_index=-1, logits_time_major=False),
        [LABELS, normal(3, 4, 5)],
        FLOAT32,
        limits={**LOOPED, "unknown": "TensorFlow needs the number of classes"},
    ),
    Case("too short", dense([3, 1, 2]), [LABELS, LOGITS], FLOAT32, limits={**COMPOSED, "gradient": "the values alone"}),
    Case("sparse", sparse, [LOGITS], FLOAT32, limits={**COMPOSED, "second": "ctc_loss has none"}),
    Case("collapse", lambda tf, labels: list(tf.nn.collapse_repeated(labels, [3, 1, 3])), [LABELS], limits=COMPOSED),
    Case("unique", lambda tf, labels: list(tf.nn.ctc_unique_labels(labels)), [LABELS], limits=COMPOSED),
]
