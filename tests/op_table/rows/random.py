from tests.op_table.case import NUMBERS, Case, distinct, given, normal, positive


def with_graph_seed(tf):
    tf.set_random_seed(42)
    return [tf.random_uniform([2]), tf.random_normal([2]), tf.truncated_normal([2]), tf.random_shuffle([1, 2, 3, 4])]


def with_zero_seeds(tf):
    tf.set_random_seed(0)
    return [tf.random_uniform([2], seed=0), tf.random_uniform([2], seed=-3)]


def draws(dtype):
    return [
        Case(f"uniform {dtype}", lambda tf: tf.random_uniform([3, 3], dtype=dtype, seed=7), runs=2, tolerance=0),
        Case(f"normal {dtype}", lambda tf: tf.random_normal([7], dtype=dtype, seed=7), runs=2),
        Case(f"truncated {dtype}", lambda tf: tf.truncated_normal([41], dtype=dtype, seed=7), runs=2),
    ]


INF = float("inf")

CASES = [
    *draws("float16"),
    *draws("float32"),
    *draws("float64"),
    Case("graph seed", with_graph_seed, runs=2),
    Case("zero and negative seeds", with_zero_seeds),
    Case("uniform bounds", lambda tf, a, b: tf.random_uniform([2, 3], -a, b, a.dtype, 1), [positive(3), positive()]),
    Case("uniform scalar and empty", lambda tf: [tf.random_uniform([], seed=1), tf.random_normal([0, 2], seed=1)]),
    Case("uniform int32", lambda tf: tf.random_uniform([5], -3, 2**31 - 1, tf.int32, seed=7), runs=2),
    Case("uniform int64", lambda tf: tf.random_uniform([5], -(2**62), 2**62 + 5, tf.int64, seed=7), runs=2),
    Case("uniform empty range", lambda tf: tf.random_uniform([1], 3, 3, tf.int32), error="InvalidArgumentError"),
    Case("uniform integers need maxval", lambda tf: tf.random_uniform([1], dtype=tf.int32), error="ValueError"),
    Case("uniform fed shape", lambda tf, s: tf.random_uniform(s, seed=1), [given([2, 3], "int32")]),
    Case("negative size", lambda tf, s: tf.random_normal(s), [given([-2], "int32")], error="InvalidArgumentError"),
    Case("normal scaled", lambda tf, m, s: tf.random_normal([3], m, s, m.dtype, 1), [normal(3), positive()]),
    Case("shuffle", lambda tf, x: tf.random_shuffle(x, 7), [distinct(7, 2)], dtypes=NUMBERS, runs=3),
    Case("shuffle text", lambda tf, x: tf.random_shuffle(x, 7), [given(list("abcde"), "string")], runs=2),
    Case("shuffle scalar", lambda tf, x: tf.random_shuffle(x, 7), [normal()]),
    Case("multinomial", lambda tf, x: tf.multinomial(x, 7, seed=7), [normal(3, 5)], runs=3),
    Case("categorical", lambda tf, x: tf.random.categorical(x, 1, tf.int32, seed=7), [normal(4, 16)], runs=2),
    Case("multinomial masked", lambda tf, x: tf.multinomial(x, 6, seed=7), [given([[-INF, 0, 0], [-INF, -INF, -INF]])]),
]
