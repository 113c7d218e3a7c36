from tests.op_table.case import COMPOSED, FLOAT32, Case, fixed, given, ints, normal, positive, uniform

OTHER_NODES = {**COMPOSED, "graph": "other ops"}
COMMON = "entropy mean stddev variance"


def measured(tf, first, second, value, statistics):
    results = [first.log_prob(value), first.prob(value), first.sample(seed=3), first.sample([2, 2], seed=4)]
    results += [getattr(first, name)() for name in statistics.split()]
    return results + ([] if second is None else [tf.distributions.kl_divergence(first, second)])


def normals(tf, loc, scale, x):
    first = tf.distributions.Normal(loc, scale)
    return [first.cdf(x), measured(tf, first, tf.distributions.Normal(x, 2 * scale), x, COMMON + " mode")]


def vectors(tf, loc, scale, x):
    make = tf.contrib.distributions.MultivariateNormalDiag
    return measured(tf, make(loc, scale), make(x, scale_identity_multiplier=2.0), x, COMMON)


def uniforms(tf, low, high, x):
    first = tf.distributions.Uniform(-low, high)
    return [first.cdf(x), measured(tf, first, None, x, COMMON)]


def coins(tf, logits, probs, x):
    pair = tf.distributions.Bernoulli(logits), tf.distributions.Bernoulli(probs=probs)
    return [measured(tf, *each, x, COMMON + " mode") for each in (pair, pair[::-1])]


def classes(tf, logits, weights, x):
    pair = tf.distributions.Categorical(logits), tf.distributions.Categorical(probs=tf.nn.softmax(weights))
    return [measured(tf, *each, x, "entropy mode") for each in (pair, pair[::-1])]


def clustered(**options):
    def build(tf, x):
        *results, _, init_op, step = tf.contrib.factorization.KMeans(x, 3, random_seed=1, **options).training_graph()
        return [tf.group(init_op), tf.group(step), results, tf.global_variables()]

    return build


def case(name, build, inputs, **options):
    return Case(name, build, inputs, FLOAT32, **options)


def clustering(name, **options):
    limits = {**OTHER_NODES, "gradient": "it is not trained by gradients"}
    return case(name, clustered(**options), [fixed(normal(30, 2))], runs=2, limits=limits)


CASES = [
    case("normal", normals, [normal(2, 3), positive(3), normal(3)]),
    case("normal vectors", vectors, [normal(2, 3), positive(3), normal(2, 3)], limits=OTHER_NODES),
    case("uniform", uniforms, [positive(3), positive(2, 1), fixed(uniform(-1, 1, 3))]),
    case("bernoulli", coins, [normal(2, 3), uniform(0.1, 0.9, 3), ints(3, high=2)]),
    case(
        "categorical",
        classes,
        [normal(2, 3), normal(2, 3), ints(2, high=3)],
        limits={"second": "TensorFlow has none"},
    ),
    case(
        "validated scale",
        lambda tf, scale: tf.distributions.Normal(0.0, scale, validate_args=True).sample(),
        [given([1, -1])],
        error="InvalidArgumentError",
    ),
    clustering("k-means"),
    clustering("k-means from given centres", initial_clusters=[[0.0, 1.0], [2.0, 0.0], [-1.0, -1.0]]),
    clustering("k-means by cosine", distance_metric="cosine"),
]
