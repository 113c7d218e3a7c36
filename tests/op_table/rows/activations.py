from tests.op_table.case import FLOAT32, FLOATS, NUMBERS, Case, distinct, fixed, given, ints, normal, raw, uniform

INF, NAN = float("inf"), float("nan")
KINK = {"numeric": "at a kink"}
HALF = ("float16",)


def activation(name):
    def build(tf, x):
        return getattr(tf.nn, name)(x)

    return [
        Case(name, build, [uniform(-4, 8, 2, 4)], dtypes=NUMBERS if "relu" in name else FLOATS),
        Case(
            f"{name} at extremes", build, [given([NAN, 0, 6, -INF, INF, -100, 100])], FLOAT32, limits={"second": "NaN"}
        ),
    ]


def dense(tf, labels, logits, **options):
    return tf.nn.softmax_cross_entropy_with_logits_v2(tf.nn.softmax(labels, **options), logits, **options)


def sparse(tf, labels, logits):
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)


def dropout_with_graph_seed(tf, x):
    tf.set_random_seed(1)
    return tf.nn.dropout(x, 0.6)


CASES = [
    Case("SoftplusGrad", lambda tf, grad, x: raw(tf, "SoftplusGrad", grad, x), [normal(3), normal(3)]),
    *[
        case
        for name in ("relu", "relu6", "leaky_relu", "elu", "selu", "softplus", "softsign")
        for case in activation(name)
    ],
    Case("leaky_relu steep", lambda tf, x: tf.nn.leaky_relu(x, 2.0, name="n"), [normal(6)]),
    Case("crelu", lambda tf, x: tf.nn.crelu(x, axis=0), [normal(2, 2)]),
    Case("log_sigmoid", lambda tf, x: tf.log_sigmoid(x), [given([-200, -1, 0.5, 30])]),
    Case("swish", lambda tf, x: tf.nn.swish(x), [normal(4)]),
    Case("bias_add", lambda tf, x, b: tf.nn.bias_add(x, b), [normal(2, 2, 3), normal(3)], dtypes=NUMBERS),
    Case("bias_add NCHW", lambda tf, x, b: tf.nn.bias_add(x, b, "NCHW"), [normal(2, 3, 1, 2), normal(3)]),
    Case("bias_add mismatch", lambda tf, x, b: tf.nn.bias_add(x, b), [normal(2, 3), normal(1)], error="ValueError"),
    Case("BiasAddV1", lambda tf, x, b: raw(tf, "BiasAddV1", x, b), [normal(2, 3), normal(3)]),
    Case("xw_plus_b", lambda tf, *inputs: tf.nn.xw_plus_b(*inputs), [normal(2, 3), normal(3, 2), normal(2)]),
    Case("relu_layer", lambda tf, x: tf.nn.relu_layer(x, [[1.0], [2.0]], [0.5]), [normal(3, 2)], FLOAT32),
    Case("l2_loss", lambda tf, x: tf.nn.l2_loss(x), [normal(2, 3)], FLOATS + HALF),
    Case("l2_normalize", lambda tf, x: [tf.nn.l2_normalize(x, 1), tf.nn.l2_normalize(x)], [normal(2, 3)]),
    Case("softmax", lambda tf, x: tf.nn.softmax(x), [normal(2, 2, 3)], FLOATS + HALF),
    Case("softmax of large logits", lambda tf, x: tf.nn.softmax(x), [given([1000, 999, -INF])], FLOAT32),
    Case("softmax of no rows", lambda tf, x: tf.nn.softmax(x), [normal(0, 3)], FLOAT32),
    Case("softmax along an axis", lambda tf, x: tf.nn.softmax(x, 1), [normal(2, 3, 2)]),
    Case("softmax along a fed axis", lambda tf, x, a: tf.nn.softmax(x, a), [normal(3, 2), given(-2, "int32")]),
    Case("log_softmax", lambda tf, x: tf.nn.log_softmax(x), [normal(2, 3)]),
    Case("log_softmax along an axis", lambda tf, x: tf.nn.log_softmax(x, dim=-3, name="n"), [normal(3, 1, 2)]),
    Case("dropout", dropout_with_graph_seed, [normal(3, 4)], runs=2),
    Case("dropout fed", lambda tf, x, p: tf.nn.dropout(x, p, seed=1), [normal(3, 4), fixed(given(0.7))]),
    Case("dropout rate", lambda tf, x: tf.nn.dropout(x, rate=0.5, noise_shape=[3, 1], seed=2), [normal(3, 2)]),
    Case("dropout partial shape", lambda tf, x: tf.nn.dropout(x, 0.5, [None, 1], seed=2), [normal(3, 2)]),
    Case("dropout of nothing", lambda tf, x: tf.nn.dropout(x, 1.0), [normal(2)]),
    Case("dropout of everything", lambda tf, x: tf.nn.dropout(x, 0.0), [normal(2)], error="ValueError"),
    Case(
        "cross entropy",
        lambda tf, y, x: tf.nn.softmax_cross_entropy_with_logits(labels=y, logits=x),
        [fixed(given([[0, 1, 0], [0.5, 0.25, 0.25]])), normal(2, 3)],
    ),
    Case(
        "cross entropy v2",
        dense,
        [normal(2, 3), normal(2, 3)],
        FLOATS + HALF,
        limits={"tf_gradient": "TF's second derivative leaves out a term for the labels"},
    ),
    Case(
        "cross entropy along an axis",
        lambda tf, y, x: dense(tf, y, x, axis=0),
        [normal(3, 1, 2), normal(3, 1, 2)],
        limits={"second": "TF's leaves out a term for the labels"},
    ),
    Case(
        "cross entropy mismatch",
        lambda tf, y, x: raw(tf, "SoftmaxCrossEntropyWithLogits", x, y),
        [normal(2, 3), normal(2, 4)],
        error="ValueError",
    ),
    Case(
        "cross entropy positional", lambda tf: tf.nn.softmax_cross_entropy_with_logits([1.0], [1.0]), error="ValueError"
    ),
    Case("sparse cross entropy", sparse, [ints(3, high=4, dtype="int64"), normal(3, 4)], FLOATS + HALF),
    Case("sparse cross entropy of sequences", sparse, [ints(2, 2, high=3), normal(2, 2, 3)]),
    Case("sparse cross entropy masked", sparse, [given([0], "int32"), given([[0, -INF]])], FLOAT32),
    Case("label too large", sparse, [given([0, 3], "int32"), normal(2, 3)], error="InvalidArgumentError"),
    Case("label negative", sparse, [given([-1, 0], "int32"), normal(2, 3)], error="InvalidArgumentError"),
    Case("labels of another shape", sparse, [ints(3, 2, high=2), normal(2, 3, 2)], error="ValueError"),
    Case(
        "sigmoid cross entropy",
        lambda tf, y, x: tf.nn.sigmoid_cross_entropy_with_logits(labels=y, logits=x),
        [uniform(0, 1, 5), given([-100, -1, 0, 2, 100])],
    ),
    Case(
        "weighted cross entropy",
        lambda tf, y, x: tf.nn.weighted_cross_entropy_with_logits(targets=y, logits=x, pos_weight=3.0),
        [uniform(0, 1, 4), normal(4)],
    ),
    Case("log_poisson_loss", lambda tf, y, x: tf.nn.log_poisson_loss(y, x, True), [given([0.5, 2, 5]), normal(3)]),
    Case("top_k", lambda tf, x: tf.nn.top_k(x, 2), [distinct(2, 2, 4)], NUMBERS),
    Case("top_k ties", lambda tf, x: [tf.nn.top_k(x, 3), tf.nn.top_k(x)], [given([1, 3, 1, 3, 0])], limits=KINK),
    Case("top_k fed", lambda tf, x, k: tf.nn.top_k(x, k), [distinct(2, 3), given(2, "int32")]),
    Case("top_k too many", lambda tf, x: tf.nn.top_k(x, 4), [distinct(3)], error="ValueError"),
    Case("TopK", lambda tf, x: raw(tf, "TopK", x, k=2), [distinct(3)], limits={"tf": "it refuses this old op"}),
    Case(
        "in_top_k",
        lambda tf, x, y: [tf.nn.in_top_k(x, y, 2), raw(tf, "InTopK", x, y, k=1)],
        [given([[1, NAN, 0], [1, 2, INF], [1, 1, 1], *[[1, 2, 3]] * 4]), given([0, 1, 2, 5, -1, 0, 1], "int64")],
        FLOAT32,
    ),
    Case("sort", lambda tf, x: [tf.sort(x), tf.sort(x, 0, "DESCENDING")], [distinct(2, 3)], NUMBERS),
    Case("argsort", lambda tf, x: [tf.argsort(x, -3), tf.argsort(x, direction="DESCENDING")], [ints(4, 1, 3, high=3)]),
    Case("zero_fraction", lambda tf, x: tf.nn.zero_fraction(x), [given([[0, 1], [2, 3]])], NUMBERS),
]
