import json
import lzma

import numpy as np
import pytest

import gpugraph as tf
from tests.addons import distribution_cases

RECORDS = json.loads(lzma.decompress(distribution_cases.RECORD.read_bytes()))
SAME_NODES = {
    f"distribution {name}"
    for name in [
        "Normal",
        "Uniform",
        "Laplace",
        "Logistic",
        "StudentT",
        "Gamma",
        "Exponential",
        "Beta",
        "Dirichlet",
        "Bernoulli",
        "Categorical",
        "OneHotCategorical",
    ]
}
COMMON = SAME_NODES | {"distribution diagonal", "bijector Chain", "functions"}
WRONG_IN_TENSORFLOW = {("distribution Kumaraswamy", "entropy")}

d = tf.contrib.distributions


def run(fetches, feeds=None):
    with tf.Session() as session:
        return session.run(fetches, feeds)


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=() if case in COMMON else pytest.mark.slow) for case in distribution_cases.CASES]
)
def test_answers_are_tensorflows(case):
    recorded = RECORDS[case]
    seen = distribution_cases.observe(tf, case, recorded["answers"])
    assert seen["variables"] == recorded["variables"]
    for question, (value, dtype, nodes) in recorded["answers"].items():
        ours, our_dtype, our_nodes = seen["answers"][question]
        assert (our_dtype, np.shape(ours)) == (dtype, np.shape(value)), question
        if (case, question) not in WRONG_IN_TENSORFLOW:
            np.testing.assert_allclose(ours, value, rtol=2e-4, atol=2e-5, err_msg=question)
        if case in SAME_NODES and question in ("sample", "log_prob"):
            assert our_nodes == nodes


def test_the_entropy_of_kumaraswamy_is_that_of_its_density():
    distribution = d.Kumaraswamy(np.float64(2.5), np.float64(3))
    log_density, entropy = run([distribution.log_prob((np.arange(2000) + 0.5) / 2000), distribution.entropy()])
    assert entropy == pytest.approx(-np.mean(np.exp(log_density) * log_density), abs=1e-4)


def test_a_mixture_of_one_family_follows_its_seed_and_its_weights():
    mixture = d.MixtureSameFamily(d.Categorical(probs=[0.2, 0.8]), d.Normal([[-9.0, 9.0]] * 2, 1.0))
    first, second = run([mixture.sample(2000, seed=1) for _ in range(2)])
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose((first > 0).mean(0), 0.8, atol=0.03)


def test_a_subclass_gets_what_follows_from_its_formulas():
    class Ramp(tf.distributions.Distribution):
        def __init__(self):
            super().__init__(tf.float32, tf.distributions.NOT_REPARAMETERIZED, False, True)

        def _prob(self, x):
            return 2 * x

        def _log_cdf(self, x):
            return 2 * tf.log(x)

        def _sample_n(self, n, seed=None):
            return tf.sqrt(tf.random_uniform([n], seed=seed))

    ramp = Ramp()
    log_prob, survival, samples = run([ramp.log_prob(0.25), ramp.survival_function(0.5), ramp.sample([2, 3], seed=1)])
    assert (log_prob, survival, samples.shape) == (pytest.approx(np.log(0.5)), pytest.approx(0.75), (2, 3))
    with pytest.raises(NotImplementedError, match="variance is not implemented: Ramp"):
        ramp.variance()


@pytest.mark.parametrize(
    "build",
    [
        lambda x: d.Gamma(x, 1.0, validate_args=True).mean(),
        lambda x: d.Bernoulli(probs=x, validate_args=True).mean(),
        lambda x: d.Poisson(1.0, validate_args=True).log_prob(x),
        lambda x: d.MultivariateNormalDiag(None, [x + 0.5], validate_args=True).stddev(),
        lambda x: d.StudentT(-x, 0.0, 1.0, allow_nan_stats=False).mean(),
        lambda x: d.bijectors.Exp(validate_args=True).inverse(x),
    ],
)
def test_checks_fail_in_the_run(build):
    x = tf.placeholder(tf.float32, [])
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(build(x), {x: -0.5})


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda x: d.MultivariateNormalDiag(x, tf.exp(x)),
        lambda x: d.MultivariateNormalTriL(x, d.bijectors.ScaleTriL().forward(tf.tile(x, [1, 2]))),
        lambda x: d.RelaxedOneHotCategorical(0.5, x),
        lambda x: d.Independent(d.Gamma(tf.exp(x), 1.0), 1),
        lambda x: d.MixtureSameFamily(d.Categorical(x), d.Normal(x, 1.0)),
        lambda x: d.Mixture(d.Categorical(x), [d.Normal(x[:, index], 1.0) for index in range(3)]),
        lambda x: d.TransformedDistribution(d.Normal(x[:, 0], 1.0), d.bijectors.SoftmaxCentered(), event_shape=[2]),
    ],
)
def test_a_batch_of_unknown_size_gives_the_same_values_and_gradients(make):
    fed = tf.placeholder(tf.float32, [None, 3])
    results = []
    for x in fed, tf.constant(distribution_cases.REAL):
        distribution = make(x)
        log_prob = distribution.log_prob(distribution.sample(4, seed=1))
        results.append([log_prob, *tf.gradients(log_prob, x)])
    assert results[0][0].shape.rank == 2
    for unknown, known in zip(*run(results, {fed: distribution_cases.REAL}), strict=True):
        np.testing.assert_allclose(unknown, known, rtol=1e-4, atol=1e-5, equal_nan=False)


def test_a_bijector_remembers_the_input_of_a_sample():
    relaxed = d.RelaxedOneHotCategorical(0.001, [1.0, 2.0, 3.0])
    samples = relaxed.sample(5, seed=1)
    values, logarithms = run([samples, relaxed.bijector.inverse(samples)])
    assert (values == 0).any()
    assert np.isfinite(logarithms).all()


def test_gauss_hermite_points_on_the_simplex_integrate_a_sigmoid():
    grid, weights = run(d.quadrature_scheme_softmaxnormal_gauss_hermite([0.3], [0.7], 8))
    logits = np.linspace(-7, 7, 2001)
    density = np.exp(-(((logits - 0.3) / 0.7) ** 2) / 2)
    mean = np.average(1 / (1 + np.exp(-logits)), weights=density)
    np.testing.assert_allclose(grid @ weights, [mean, 1 - mean], atol=1e-5)
