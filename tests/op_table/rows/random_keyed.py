from tests.op_table.case import FLOAT32, Case, fixed, given, normal, positive, raw, uniform

INTERPRETED = {
    "the kernel loops or branches on values": """
        StatelessTruncatedNormal ParameterizedTruncatedNormal RandomGammaGrad RandomPoisson
        ThreadUnsafeUnigramCandidateSampler""",
    "it moves a generator's counter of 128 bits on": """
        StatefulUniform StatefulUniformInt StatefulUniformFullInt StatefulStandardNormal StatefulStandardNormalV2
        StatefulTruncatedNormal RngSkip""",
}
COVERED_ELSEWHERE = {"tests/addons/test_random_generator.py": "StatefulRandomBinomial NonDeterministicInts"}

INF = float("inf")
SEED = given([3, -7], "int32")
OPAQUE = {"compiled": "the JIT traces nothing that depends on a write by an interpreted op"}
BAD = "InvalidArgumentError"


def stateless(dtype):
    def drawing(name):
        return lambda tf, seed: getattr(tf.random, f"stateless_{name}")([3, 7], seed, dtype=dtype)

    return [
        Case(f"stateless {name} {dtype}", drawing(name), [SEED]) for name in ("uniform", "normal", "truncated_normal")
    ]


def bfloat16(tf):
    drawn = [
        draw([6], dtype=tf.bfloat16, seed=1) for draw in (tf.random_uniform, tf.random_normal, tf.truncated_normal)
    ]
    return [tf.cast(each, tf.float32) for each in [*drawn, tf.random.stateless_uniform([6], [1, 2], dtype=tf.bfloat16)]]


def generated(name, draw, seed=1234, **options):
    def build(tf):
        generator = tf.random.experimental.Generator.from_seed(seed)
        values = draw(tf, generator)
        with tf.control_dependencies([values]):
            return [values, generator.state.read_value()]

    return Case(f"generator {name}", build, runs=2, limits=OPAQUE, **options)


def skipped(tf, generator):
    with tf.control_dependencies([raw(tf, "RngSkip", generator.state.handle, 1, 5)]):
        return generator.uniform([2])


def retired(tf, *arguments, **attrs):
    """TensorFlow runs these ops only in a graph that an old version made."""
    old = tf.GraphDef()
    old.versions.producer = 7
    tf.import_graph_def(old)
    return raw(tf, *arguments, **attrs)


def first_normal_op(tf):
    state = tf.Variable([1, 5, 6, 7], dtype=tf.int64, use_resource=True)  # it begins with the algorithm
    return retired(tf, "StatefulStandardNormal", state.handle, [3])


def bounded(name, low, high, dtype="float32", **options):
    def build(tf):
        parameters = [tf.constant(each, dtype) for each in (1.0, 2.0, low, high)]
        return raw(tf, "ParameterizedTruncatedNormal", [3, 5], *parameters, seed=1, seed2=2)

    return Case(f"bounded normal {name}", build, runs=2, **options)


RESAMPLED = {
    "compiled": "what follows RandomGamma is interpreted with it",
    "numeric": "the gradient keeps each quantile, which a new draw does not",
    "second": "TensorFlow has none",
}

CASES = [
    *stateless("float16"),
    *stateless("float32"),
    *stateless("float64"),
    Case("stateless int32", lambda tf, seed: tf.random.stateless_uniform([5], seed, -3, 9, tf.int32), [SEED]),
    Case(
        "stateless int64",
        lambda tf, seed: tf.random.stateless_uniform([5], seed, -3, 2**60, tf.int64),
        [given([2**40, 1], "int64")],
    ),
    Case(
        "stateless classes",
        lambda tf, x, seed: tf.random.stateless_categorical(x, 7, seed),
        [normal(3, 5), SEED],
        FLOAT32,
    ),
    Case("stateless seed of three", lambda tf: tf.random.stateless_normal([2], [1, 2, 3]), error="ValueError"),
    Case(
        "bfloat16", bfloat16, tolerance=0, limits={"compiled": "the JIT has no bfloat16", "gpu": "CuPy has no bfloat16"}
    ),
    generated("normal", lambda tf, g: g.normal([5], 1.0, 2.0)),
    generated("truncated", lambda tf, g: g.truncated_normal([9], dtype=tf.float64)),
    generated("uniform", lambda tf, g: g.uniform([2, 3]), seed=[1, 2, 3]),
    generated("carry", lambda tf, g: g.uniform([9]), seed=-1),
    generated("integers", lambda tf, g: g.uniform([5], -2, 9, tf.int32)),
    generated("whole words", lambda tf, g: g.uniform_full_int([3], tf.int32)),
    generated("seeds", lambda tf, g: g.make_seeds(3)),
    generated("skip", skipped),
    Case("first normal op", first_normal_op, runs=2, limits=OPAQUE),
    generated("unknown algorithm", lambda tf, g: raw(tf, "StatefulUniform", g.state.handle, 9, [3]), error=BAD),
    bounded("wide", -3.0, 4.0),
    bounded("narrow", 0.5, 1.5),
    bounded("tail", 7.0, INF),
    bounded("lower tail", -INF, -3.0, "float64"),
    bounded("empty interval", 2.0, 1.0, error=BAD),
    Case(
        "gamma gradient",
        lambda tf, a, b: tf.random_gamma([2], a, b, a.dtype, 1),
        [uniform(0.3, 9, 3), positive(2, 1)],
        limits=RESAMPLED,
    ),
    Case(
        "RandomGammaGrad",
        lambda tf, a, x: raw(tf, "RandomGammaGrad", a, x),
        [fixed(positive(3)), fixed(uniform(0.1, 9, 2, 3))],
    ),
    Case("first poisson op", lambda tf: retired(tf, "RandomPoisson", [4], [2.0, 30.0], seed=1)),
    Case(
        "unigram sampler",
        lambda tf, x: list(
            raw(
                tf,
                "ThreadUnsafeUnigramCandidateSampler",
                x,
                num_true=1,
                num_sampled=3,
                unique=True,
                range_max=6,
                seed=1,
            )
        ),
        [given([[1], [4]], "int64")],
        runs=2,
    ),
]
