from tests.op_table.case import COMPLEX, COMPOSED, FLOAT32, NUMBERS, Case, fixed, given, ints, normal, raw
from tests.op_table.special.exclusions import ZERO, Exclusion

COVERED_ELSEWHERE = {
    "tests/ops/test_mutable_tables.py": (
        "LookupTableRemoveV2 LookupTableInsertV2 MutableHashTableV2 MutableHashTableOfTensorsV2"
    )
}
FIRST_ONLY = {"second": "TensorFlow has no second derivative"}
LENGTHS = given([6, 4, 5], "int32")


def labels(tf, rows):
    indices = [[row, place] for row, values in enumerate(rows) for place in range(len(values))]
    return tf.SparseTensor(indices, [value for values in rows for value in values], [len(rows), max(map(len, rows))])


def ctc(rows=([0, 1, 1], [2], [1, 0]), **options):
    return lambda tf, logits, lengths: tf.nn.ctc_loss(labels(tf, rows), logits, lengths, **options)


def beams(**options):
    return lambda tf, logits, lengths: list(tf.nn.ctc_beam_search_decoder(logits, lengths, **options))


def transform(name):
    return Case(name, lambda tf, x: getattr(tf.signal, name)(x), [normal(2, 3, 2, 4)], COMPLEX)


def loss_case(name, build, shape=(6, 3, 4), **options):
    return Case(name, build, [normal(*shape), LENGTHS], FLOAT32, limits=FIRST_ONLY, **options)


CASES = [
    *map(transform, ["fft", "fft2d", "fft3d", "ifft", "ifft2d", "ifft3d"]),
    loss_case("ctc", ctc()),
    loss_case("ctc batch first", ctc(time_major=False), (3, 6, 4)),
    loss_case("ctc collapsing labels", ctc(preprocess_collapse_repeated=True)),
    loss_case("ctc without merging", ctc(ctc_merge_repeated=False)),
    loss_case("ctc with no alignment", ctc(([0], [1, 1, 1], [2]))),
    loss_case("ctc padded with blanks", ctc(([0, 3], [1], [2, 3, 3]))),
    loss_case("ctc ignoring long labels", ctc(([0], [0, 1, 0, 1, 0], [2]), ignore_longer_outputs_than_inputs=True)),
    loss_case("ctc with long labels", ctc(([0], [0, 1, 0, 1, 0], [2])), error="InvalidArgumentError"),
    loss_case("ctc with a blank label", ctc(([3, 0], [0], [2])), error="InvalidArgumentError"),
    Case(
        "ctc greedy",
        lambda tf, x, n: [list(tf.nn.ctc_greedy_decoder(x, n, merge)) for merge in (True, False)],
        [fixed(normal(6, 3, 3)), LENGTHS],
        FLOAT32,
    ),
    Case("ctc beams", beams(top_paths=2), [fixed(normal(6, 3, 4)), LENGTHS], FLOAT32),
    Case(
        "ctc narrow beams",
        beams(beam_width=3, top_paths=3, merge_repeated=False),
        [fixed(normal(6, 3, 4)), LENGTHS],
        FLOAT32,
    ),
    Case(
        "histogram",
        lambda tf, x: tf.histogram_fixed_width(x, tf.constant([-2, 3], x.dtype), 4),
        [fixed(normal(5, 6))],
        NUMBERS,
    ),
    Case("unravel", lambda tf, i: [tf.unravel_index(i, [2, 3, 4]), tf.unravel_index(i[0], [6, 4])], [ints(5, high=24)]),
    Case("ClipByValue", lambda tf, x, low: raw(tf, "ClipByValue", x, low, low + 2), [normal(8), normal(8)], NUMBERS),
    Case(
        "ClipByValue to scalars", lambda tf, x, low: raw(tf, "ClipByValue", x, low, low + 2), [normal(8), given(-1.25)]
    ),
    Case(
        "gamma",
        lambda tf: tf.random_gamma([20], [0.3, 1.0, 2.5], 2.0, seed=7),
        runs=2,
        limits={"gradient": "none for alpha"},
    ),
    Case("gamma float64", lambda tf: tf.random_gamma([2, 2], 3.0, [1.0, 4.0], tf.float64, seed=7)),
    Case("poisson", lambda tf: tf.random_poisson([0.0, 0.5, 9.0, 10.0, 300.0], [30], seed=7), runs=2),
    Case("poisson integers", lambda tf: tf.random_poisson(4.0, [2, 3], tf.int64, seed=7)),
    Case(
        "sparse slice",
        lambda tf, x: tf.sparse_slice(tf.sparse.from_dense(x), [1, 1], [2, 9]),
        [ints(4, 5, high=3)],
        limits=COMPOSED,
    ),
]

ON_A_GPU = [
    Exclusion("CuPy scales an inverse FFT by a complex number, which loses -0.", {"signals": "ifft.*"}, (ZERO,))
]
