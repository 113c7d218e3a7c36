from tests.op_table.case import FLOAT32, Case, given, normal, raw

TRUE = [given([[1, 3], [3, 0], [3, 5]], "int64")]
WEIGHTS = [5, 1, 0, 2.5, 3, 9, 1, 4]
BLOCK = [normal(2, 3), normal(2, 2), normal(2, 2), normal(5, 8), normal(2), normal(2), normal(2), normal(8)]
FIRST_ORDER = {"second": "TensorFlow has no gradient of LSTMBlockCellGrad"}


def sampler(kind, count, unique, range_max, **options):
    def build(tf, true):
        return list(getattr(tf.nn, f"{kind}_candidate_sampler")(true, 2, count, unique, range_max, seed=7, **options))

    return build


def block(**attrs):
    def build(tf, *inputs):
        results = raw(tf, "LSTMBlockCell", *inputs, **attrs)
        return [results[1], results[6]]

    return build


CASES = [
    *(
        Case(f"{kind} {count} of {size}", sampler(kind, count, unique, size), TRUE, runs=3)
        for kind in ("uniform", "log_uniform", "learned_unigram")
        for count, unique, size in ((9, False, 1000), (5, True, 50000), (12, True, 12))
        if (kind, size) != ("log_uniform", 12)
    ),
    Case(
        "log_uniform 12 of 12",
        sampler("log_uniform", 12, True, 12),
        TRUE,
        runs=3,
        limits={"compiled": "the last classes are so unlikely that it draws until it has them"},
    ),
    Case("fixed", sampler("fixed_unigram", 40, False, 8, unigrams=WEIGHTS), TRUE, runs=2),
    Case(
        "fixed distorted",
        sampler("fixed_unigram", 6, True, 10, unigrams=WEIGHTS, distortion=0.75, num_reserved_ids=2),
        TRUE,
        runs=2,
    ),
    Case("fixed without weights", sampler("fixed_unigram", 2, True, 8), TRUE, error="InvalidArgumentError"),
    Case("range too small", sampler("uniform", 7, True, 6), TRUE, error="InvalidArgumentError"),
    Case("wrong num_true", sampler("uniform", 2, True, 6), [given([[1]], "int64")], error="InvalidArgumentError"),
    Case("all", lambda tf, true: list(tf.nn.all_candidate_sampler(true, 2, 6, True)), TRUE),
    Case("hits", lambda tf, true: list(tf.nn.compute_accidental_hits(true, [3, 1, 2, 1, 7], 2)), TRUE),
    Case("no hits", lambda tf, true: list(tf.nn.compute_accidental_hits(true, [9], 2)), TRUE),
    Case("LSTM block", block(cell_clip=-1.0), BLOCK, FLOAT32, limits=FIRST_ORDER),
    Case(
        "LSTM block with peepholes and clipping",
        block(cell_clip=0.9, use_peephole=True, forget_bias=0.5),
        BLOCK,
        FLOAT32,
        limits={**FIRST_ORDER, "numeric": "as in TensorFlow, the gradient ignores the clipping"},
    ),
    Case("LSTM block of a wrong size", block(), [normal(2, 4), *BLOCK[1:]], FLOAT32, error="InvalidArgumentError"),
]
