from tests.op_table.case import COMPOSED, FLOAT32, Case, given, normal
from tests.op_table.special.exclusions import EMPTY, NOT_FINITE, VALUE, WITH_EITHER, ZERO, Exclusion

EXCLUSIONS = [
    Exclusion(
        "Labels that are narrower than their lengths have no right loss.", {"ctc_labels": "padded.*"}, (VALUE,), EMPTY
    ),
    Exclusion("The loss is summed in another order.", {"ctc_labels": "padded.*"}, (ZERO,)),
    Exclusion(
        "A logit that is not finite spoils other paths in TensorFlow's products with a matrix of transitions.",
        {"ctc_labels": "padded.*"},
        (NOT_FINITE, VALUE),
        WITH_EITHER,
    ),
]

LABELS = given([[1, 1, 2], [2, 3, 0], [3, 3, 3]], "int32")
LOGITS = normal(4, 3, 5)
LOOPED = {**COMPOSED, "second": "it is a loop"}


def dense(lengths, **options):
    return lambda tf, labels, logits: tf.nn.ctc_loss_v2(labels, logits, [3, 2, 0], lengths, **options)


def sparse(tf, logits):
    labels = tf.SparseTensor([[0, 0], [0, 1], [1, 0], [2, 0]], [0, 4, 3, 1], [3, 2])
    return tf.nn.ctc_loss_v2(labels, logits, None, [4, 3, 2], blank_index=2)


CASES = [
    Case("padded labels", dense([4, 4, 4]), [LABELS, LOGITS], FLOAT32, limits=LOOPED),
    Case(
        "padded with the last class as the blank",
        dense([4, 4, 4], blank_index=-1, logits_time_major=False),
        [LABELS, normal(3, 4, 5)],
        FLOAT32,
        limits={**LOOPED, "unknown": "TensorFlow needs the number of classes"},
    ),
    Case(
        "padded to too few frames",
        dense([3, 1, 2]),
        [LABELS, LOGITS],
        FLOAT32,
        limits={**COMPOSED, "gradient": "float32 resolves little of such a loss"},
    ),
    Case(
        "padded with idle frames",
        dense([4, 3, 2]),
        [LABELS, LOGITS],
        FLOAT32,
        limits={**LOOPED, "tf_gradient": "TensorFlow's is not zero for the frames past a sequence's end"},
    ),
    Case("sparse", sparse, [LOGITS], FLOAT32, limits={**COMPOSED, "second": "ctc_loss has none"}),
    Case(
        "more paths than beams",
        lambda tf, x: tf.nn.ctc_beam_search_decoder(x, [4, 4, 4], 2, 3)[1],
        [LOGITS],
        error="InvalidArgumentError",
    ),
    Case("collapse", lambda tf, labels: list(tf.nn.collapse_repeated(labels, [3, 1, 3])), [LABELS], limits=COMPOSED),
    Case("unique", lambda tf, labels: list(tf.nn.ctc_unique_labels(labels)), [LABELS], limits=COMPOSED),
]
