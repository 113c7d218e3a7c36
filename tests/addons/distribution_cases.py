"""Distributions and bijectors, each asked for all that it offers. Run this with TensorFlow 1.15.5 to record them."""

import importlib
import json
import lzma
from pathlib import Path

import numpy as np

RECORD = Path(__file__).parents[1] / "golden" / "addons" / "distributions.xz"

REAL = np.float32([[0.5, -1.0, 2.0], [1.5, 0.3, -0.7]])
POSITIVE = np.float32([0.6, 2.5, 4.0])
LARGE = np.float32([[1.5, 3.0, 5.0], [2.5, 0.5, 7.0]])
SHARE = np.float32([0.2, 0.3, 0.5])
COUNTS = np.float32([[1, 0, 3], [2, 2, 0]])
TRIL = np.float32([[1, 0, 0], [0.5, 2, 0], [-1, 0.3, 1.5]])
SQUARE = TRIL @ TRIL.T

AT_VALUES = ["log_prob", "prob", "cdf", "log_cdf", "survival_function", "log_survival_function"]
STATISTICS = ["entropy", "mean", "variance", "stddev", "covariance", "mode", "batch_shape_tensor", "event_shape_tensor"]


def plain(name, value, *arguments, **options):
    return lambda d: getattr(d, name)(*arguments, **options), value


def mixture(**options):
    return lambda d: d.Mixture(
        d.Categorical(REAL.T), [d.Normal(SHARE, 2.0), d.Laplace(POSITIVE, SHARE)], **options
    ), REAL


def diffeomixture(base, triangular=False):
    def make(d):
        linalg = importlib.import_module(d.Normal.__module__.split(".")[0]).linalg
        first = linalg.LinearOperatorScaledIdentity(3, np.float32(1.1), is_positive_definite=True)
        kind, values = (
            (linalg.LinearOperatorLowerTriangular, TRIL) if triangular else (linalg.LinearOperatorDiag, LARGE)
        )
        scales = [first, kind(values, is_positive_definite=True)]
        return d.VectorDiffeomixture([[0.3], [1.0]], [0.5], getattr(d, base)(0.5, 2.0), [None, REAL], scales, 3)

    return make, LARGE


DISTRIBUTIONS = {
    "Normal": plain("Normal", 9 * REAL, REAL, POSITIVE),
    "Uniform": plain("Uniform", REAL, -SHARE, LARGE),
    "Laplace": plain("Laplace", LARGE, REAL, POSITIVE),
    "Logistic": plain("Logistic", LARGE, REAL, POSITIVE),
    "Cauchy": plain("Cauchy", LARGE, REAL, POSITIVE),
    "HalfNormal": plain("HalfNormal", LARGE, POSITIVE),
    "StudentT": plain("StudentT", -REAL, LARGE, REAL, LARGE),
    "Gamma": plain("Gamma", LARGE, LARGE, POSITIVE),
    "Exponential": plain("Exponential", LARGE, POSITIVE),
    "Chi2": plain("Chi2WithAbsDf", LARGE, -2 * LARGE),
    "InverseGamma": plain("InverseGammaWithSoftplusConcentrationRate", LARGE, LARGE, -LARGE),
    "Beta": plain("Beta", SHARE, POSITIVE, LARGE[0]),
    "Dirichlet": plain("Dirichlet", SHARE, LARGE[0]),
    "Bernoulli": plain("Bernoulli", [1, 0, 1], REAL),
    "Bernoulli probs": plain("Bernoulli", [1, 0, 1], probs=SHARE),
    "Categorical": plain("Categorical", [2, 1], REAL),
    "Categorical probs": plain("Categorical", [2, 0], probs=SHARE),
    "OneHotCategorical": plain("OneHotCategorical", np.eye(3, dtype="float32")[1:], REAL),
    "ExpRelaxedOneHotCategorical": plain("ExpRelaxedOneHotCategorical", np.log(SHARE), 0.7, REAL),
    "RelaxedOneHotCategorical": plain("RelaxedOneHotCategorical", np.stack([SHARE] * 2), 0.7, REAL),
    "RelaxedBernoulli": plain("RelaxedBernoulli", SHARE, 0.7, REAL),
    "Multinomial": plain("Multinomial", COUNTS, 4.0, REAL[0]),
    "DirichletMultinomial": plain("DirichletMultinomial", COUNTS, 4.0, LARGE),
    "Binomial": plain("Binomial", COUNTS, 3.0, REAL),
    "NegativeBinomial": plain("NegativeBinomial", COUNTS, LARGE, REAL),
    "Geometric": plain("Geometric", LARGE, probs=SHARE),
    "Poisson": plain("Poisson", LARGE, POSITIVE),
    "Kumaraswamy": plain("Kumaraswamy", SHARE, POSITIVE, LARGE[0]),
    "SinhArcsinh": plain("SinhArcsinh", LARGE, REAL, POSITIVE, 0.3, 1.2),
    "Deterministic": plain("Deterministic", REAL, SHARE, 0.4),
    "VectorDeterministic": plain("VectorDeterministic", REAL, SHARE, 1.6),
    "diagonal": plain("MultivariateNormalDiag", LARGE, REAL, POSITIVE, 0.5),
    "isotropic": plain("MultivariateNormalDiag", LARGE, SHARE, None, [0.5, 2.0]),
    "triangular": plain("MultivariateNormalTriL", LARGE, REAL, TRIL),
    "covariance": plain("MultivariateNormalFullCovariance", LARGE, None, np.stack([SQUARE, 2 * SQUARE])),
    "low rank": plain("MultivariateNormalDiagPlusLowRank", LARGE, SHARE, POSITIVE, None, REAL.T, SHARE[:2]),
    "VectorLaplaceDiag": plain("VectorLaplaceDiag", LARGE, REAL, POSITIVE),
    "VectorExponentialDiag": plain("VectorExponentialDiag", LARGE, REAL, POSITIVE),
    "VectorSinhArcsinhDiag": plain("VectorSinhArcsinhDiag", LARGE, REAL, POSITIVE, None, 0.3, 1.2),
    "WishartFull": plain("WishartFull", 2 * SQUARE, 5.0, SQUARE),
    "WishartCholesky": plain("WishartCholesky", 2 * TRIL, 5.0, TRIL, True),
    "PoissonLogNormal": plain("PoissonLogNormalQuadratureCompound", COUNTS, SHARE, 0.3),
    "Mixture": mixture(),
    "static Mixture": mixture(use_static_graph=True),
    "MixtureSameFamily": (
        lambda d: d.MixtureSameFamily(d.Categorical(SHARE[:2]), d.MultivariateNormalDiag(REAL, LARGE)),
        LARGE,
    ),
    "VectorDiffeomixture": diffeomixture("Normal"),
    "triangular VectorDiffeomixture": diffeomixture("Laplace", triangular=True),
    "Independent": (lambda d: d.Independent(d.Normal(REAL, LARGE)), LARGE),
    "BatchReshape": (lambda d: d.BatchReshape(d.Normal(REAL, LARGE), [3, -1]), LARGE.T),
    "Quantized": (lambda d: d.QuantizedDistribution(d.Logistic(REAL, LARGE), 0.0, 3.0), COUNTS),
    "Autoregressive": (lambda d: d.Autoregressive(lambda x: d.Independent(d.Normal(x / 2, 1.0), 1), SHARE), REAL),
    "log-normal": (lambda d: d.TransformedDistribution(d.Normal(REAL, SHARE), d.bijectors.Exp()), LARGE),
    "copied events": (
        lambda d: d.TransformedDistribution(
            d.Normal(SHARE[:2], 2.0), d.bijectors.Affine(scale_tril=TRIL), event_shape=[3]
        ),
        LARGE,
    ),
    "folded": (lambda d: d.TransformedDistribution(d.Normal(REAL, 1.0), d.bijectors.AbsoluteValue()), LARGE),
}

BIJECTORS = {
    "Exp": plain("Exp", REAL),
    "PowerTransform": plain("PowerTransform", LARGE, 0.3),
    "Sigmoid": plain("Sigmoid", REAL),
    "Softplus": plain("Softplus", REAL, 1.5),
    "Softsign": plain("Softsign", REAL),
    "Square": plain("Square", LARGE),
    "SinhArcsinh": plain("SinhArcsinh", REAL, SHARE, POSITIVE),
    "Gumbel": plain("Gumbel", REAL, SHARE, 2.0),
    "Kumaraswamy": plain("Kumaraswamy", LARGE / 8, POSITIVE, LARGE),
    "AffineScalar": plain("AffineScalar", REAL, 1.0, POSITIVE),
    "Affine multiple": plain("Affine", REAL, SHARE, 2.0),
    "Affine": plain("Affine", REAL, SHARE, 2.0, POSITIVE, TRIL, REAL.T),
    "Permute": plain("Permute", REAL, [2, 0, 1]),
    "Reshape": plain("Reshape", REAL, [1, -1], [3]),
    "SoftmaxCentered": plain("SoftmaxCentered", REAL),
    "Ordered": plain("Ordered", np.sort(REAL)),
    "FillTriangular": plain("FillTriangular", np.tile(REAL, 2), True),
    "ScaleTriL": plain("ScaleTriL", REAL),
    "CholeskyOuterProduct": plain("CholeskyOuterProduct", TRIL),
    "MatrixInverseTriL": plain("MatrixInverseTriL", TRIL),
    "BatchNormalization": plain("BatchNormalization", REAL),
    "Chain": (lambda b: b.Chain([b.Invert(b.Softplus()), b.SoftmaxCentered(), b.Exp()]), REAL),
    "Inline": (
        lambda b: b.Inline(lambda x: 2 * x, lambda y: y / 2, lambda y: 0 * y - 0.7, forward_min_event_ndims=0),
        REAL,
    ),
    "RealNVP": (lambda b: b.RealNVP(1, b.real_nvp_default_template([4])), REAL),
    "MaskedAutoregressiveFlow": (
        lambda b: b.MaskedAutoregressiveFlow(b.masked_autoregressive_default_template([6])),
        REAL,
    ),
}


def distribution_questions(tf, name):
    make, value = DISTRIBUTIONS[name]
    first = make(tf.contrib.distributions)
    if name != "MixtureSameFamily":  # TensorFlow's ignores the seed
        yield "sample", lambda: first.sample([2, 2], seed=3)
    for method in AT_VALUES:
        yield method, lambda method=method: getattr(first, method)(value)
    for method in STATISTICS:
        yield method, getattr(first, method)
    yield "quantile", lambda: first.quantile(SHARE)

    def divergence():
        halved = {key: each / 2 for key, each in first.parameters.items() if isinstance(each, np.ndarray)}
        return first.kl_divergence(first.copy(**halved))

    yield "kl_divergence", divergence


def bijector_questions(tf, name):
    make, value = BIJECTORS[name]
    bijector = make(tf.contrib.distributions.bijectors)
    x = tf.constant(value)
    y = tf.identity(bijector.forward(x))  # a tensor that the bijector does not remember
    growth = bijector.inverse_min_event_ndims - bijector.forward_min_event_ndims
    yield "forward", lambda: y
    yield "inverse", lambda: bijector.inverse(y)
    for rank in range(bijector.forward_min_event_ndims, 3):
        yield f"forward determinant {rank}", lambda rank=rank: bijector.forward_log_det_jacobian(x, rank)
        yield f"inverse determinant {rank}", lambda rank=rank: bijector.inverse_log_det_jacobian(y, rank + growth)
    yield (
        "event shape",
        lambda: bijector.forward_event_shape_tensor(value.shape[-(bijector.forward_min_event_ndims or 1) :]),
    )


def function_questions(tf, name):
    d = tf.contrib.distributions
    many = np.random.RandomState(0).normal(size=[4, 3, 5]).astype("float32")
    for how in "lower", "higher", "nearest":
        yield f"percentile {how}", lambda how=how: d.percentile(many, 37.5, [0, -1], how, keep_dims=True)
    yield "median", lambda: d.percentile(many, 50)
    yield "auto_correlation", lambda: d.auto_correlation(many, 0, 2)
    yield "fill_triangular", lambda: d.fill_triangular(REAL.reshape(6))
    yield "fill_triangular_inverse", lambda: d.fill_triangular_inverse(TRIL)
    yield "tridiag", lambda: d.tridiag(SHARE[:2], POSITIVE, SHARE[1:])
    yield "softplus_inverse", lambda: d.softplus_inverse([1e-9, 0.5, 90.0])
    yield "weighted", lambda: d.reduce_weighted_logsumexp(REAL, -REAL, 1)
    yield (
        "posterior",
        lambda: d.normal_conjugates_known_scale_predictive(d.Normal(REAL, 2.0), 0.5, SHARE, 3).log_prob(1.0),
    )
    yield "moving", lambda: tf.stack(d.moving_mean_variance(REAL, 0.9))
    yield "hermite", lambda: d.quadrature_scheme_lognormal_gauss_hermite(tf.constant(SHARE), tf.constant(0.5), 4)[0]
    yield "simplex", lambda: d.quadrature_scheme_softmaxnormal_quantiles(tf.constant([[0.3, -0.2]]), [0.7], 3)[0]
    yield "seeds", lambda: tf.constant(d.SeedStream(5, "x")() % 1000)


CASES = {
    **{f"distribution {name}": (distribution_questions, name) for name in DISTRIBUTIONS},
    **{f"bijector {name}": (bijector_questions, name) for name in BIJECTORS},
    "functions": (function_questions, ""),
}


def observe(tf, case, only=None):
    """For each question that has an answer: its value, its static shape, and the nodes that it added."""
    ask, name = CASES[case]
    with tf.Graph().as_default() as graph:
        tensors, nodes, seen = {}, {}, 0
        for question, build in ask(tf, name):
            if only is None or question in only:
                try:
                    tensors[question] = build()
                except (NotImplementedError, ValueError, TypeError):
                    if only is not None:
                        raise
            operations = graph.get_operations()
            nodes[question] = [f"{op.name} {op.type}" for op in operations[seen:]]
            seen = len(operations)
        variables = tf.global_variables()
        config = tf.ConfigProto()
        # TensorFlow's optimizer drops one of the two negations in some of the determinants.
        config.graph_options.rewrite_options.disable_meta_optimizer = tf.__name__ != "gpugraph"
        with tf.Session(config=config) as session:
            session.run([each.initializer for each in variables])
            for index, each in enumerate(tf.trainable_variables()):
                start = np.random.RandomState(index).uniform(0.1, 0.6, each.shape.as_list())
                session.run(each.assign((each.constraint or tf.identity)(tf.constant(start, tf.float32))))
            values = session.run(tensors)
    answers = {
        key: [np.asarray(values[key], float).round(7).tolist(), tensors[key].dtype.name, nodes[key]] for key in tensors
    }
    return {"answers": answers, "variables": [each.name for each in variables]}


if __name__ == "__main__":
    import tensorflow

    tensorflow.get_logger().setLevel("ERROR")
    records = {each: observe(tensorflow, each) for each in CASES}
    RECORD.write_bytes(lzma.compress(json.dumps(records).encode()))
