"""`tf.contrib.distributions`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.distributions.base import (
        Distribution as Distribution, FULLY_REPARAMETERIZED as FULLY_REPARAMETERIZED,
        NOT_REPARAMETERIZED as NOT_REPARAMETERIZED, ReparameterizationType as ReparameterizationType,
    )
    from gpugraph.addons.distributions.categorical import (
        Bernoulli as Bernoulli, Categorical as Categorical, ExpRelaxedOneHotCategorical as ExpRelaxedOneHotCategorical,
        OneHotCategorical as OneHotCategorical,
    )
    from gpugraph.addons.distributions.counts import (
        Binomial as Binomial, DirichletMultinomial as DirichletMultinomial, Geometric as Geometric,
        Multinomial as Multinomial, NegativeBinomial as NegativeBinomial, Poisson as Poisson,
    )
    from gpugraph.addons.distributions.derived import (
        Autoregressive as Autoregressive, BatchReshape as BatchReshape, Independent as Independent,
        QuantizedDistribution as QuantizedDistribution,
    )
    from gpugraph.addons.distributions.deterministic import (
        Deterministic as Deterministic, VectorDeterministic as VectorDeterministic,
    )
    from gpugraph.addons.distributions.diffeomixture import (
        VectorDiffeomixture as VectorDiffeomixture,
        quadrature_scheme_softmaxnormal_gauss_hermite as quadrature_scheme_softmaxnormal_gauss_hermite,
        quadrature_scheme_softmaxnormal_quantiles as quadrature_scheme_softmaxnormal_quantiles,
    )
    from gpugraph.addons.distributions.divergence import RegisterKL as RegisterKL, kl_divergence as kl_divergence
    from gpugraph.addons.distributions.estimates import (
        assign_log_moving_mean_exp as assign_log_moving_mean_exp,
        assign_moving_mean_variance as assign_moving_mean_variance, auto_correlation as auto_correlation,
        moving_mean_variance as moving_mean_variance,
        normal_conjugates_known_scale_posterior as normal_conjugates_known_scale_posterior,
        normal_conjugates_known_scale_predictive as normal_conjugates_known_scale_predictive, percentile as percentile,
    )
    from gpugraph.addons.distributions.gamma import (
        Beta as Beta, Chi2 as Chi2, Dirichlet as Dirichlet, Exponential as Exponential, Gamma as Gamma,
        InverseGamma as InverseGamma,
    )
    from gpugraph.addons.distributions.kinds import ConditionalDistribution as ConditionalDistribution
    from gpugraph.addons.distributions.location_scale import (
        Cauchy as Cauchy, HalfNormal as HalfNormal, Laplace as Laplace, Logistic as Logistic, Normal as Normal,
        StudentT as StudentT, Uniform as Uniform,
    )
    from gpugraph.addons.distributions.matrices import (
        fill_triangular as fill_triangular, fill_triangular_inverse as fill_triangular_inverse,
        matrix_diag_transform as matrix_diag_transform, tridiag as tridiag,
    )
    from gpugraph.addons.distributions.mixtures import (
        Mixture as Mixture, MixtureSameFamily as MixtureSameFamily,
        PoissonLogNormalQuadratureCompound as PoissonLogNormalQuadratureCompound,
        quadrature_scheme_lognormal_gauss_hermite as quadrature_scheme_lognormal_gauss_hermite,
        quadrature_scheme_lognormal_quantiles as quadrature_scheme_lognormal_quantiles,
    )
    from gpugraph.addons.distributions.seeds import SeedStream as SeedStream
    from gpugraph.addons.distributions.special import (
        reduce_weighted_logsumexp as reduce_weighted_logsumexp, softplus_inverse as softplus_inverse,
    )
    from gpugraph.addons.distributions.transformed import (
        ConditionalTransformedDistribution as ConditionalTransformedDistribution, Kumaraswamy as Kumaraswamy,
        RelaxedBernoulli as RelaxedBernoulli, RelaxedOneHotCategorical as RelaxedOneHotCategorical,
        SinhArcsinh as SinhArcsinh, TransformedDistribution as TransformedDistribution,
    )
    from gpugraph.addons.distributions.unconstrained import (
        BetaWithSoftplusConcentration as BetaWithSoftplusConcentration, Chi2WithAbsDf as Chi2WithAbsDf,
        ExponentialWithSoftplusRate as ExponentialWithSoftplusRate,
        GammaWithSoftplusConcentrationRate as GammaWithSoftplusConcentrationRate,
        InverseGammaWithSoftplusConcentrationRate as InverseGammaWithSoftplusConcentrationRate,
        LaplaceWithSoftplusScale as LaplaceWithSoftplusScale,
        MultivariateNormalDiagWithSoftplusScale as MultivariateNormalDiagWithSoftplusScale,
        NormalWithSoftplusScale as NormalWithSoftplusScale,
        StudentTWithAbsDfSoftplusScale as StudentTWithAbsDfSoftplusScale,
    )
    from gpugraph.addons.distributions.vectors import (
        MultivariateNormalDiag as MultivariateNormalDiag,
        MultivariateNormalDiagPlusLowRank as MultivariateNormalDiagPlusLowRank,
        MultivariateNormalFullCovariance as MultivariateNormalFullCovariance,
        MultivariateNormalTriL as MultivariateNormalTriL, VectorExponentialDiag as VectorExponentialDiag,
        VectorLaplaceDiag as VectorLaplaceDiag, VectorSinhArcsinhDiag as VectorSinhArcsinhDiag,
    )
    from gpugraph.addons.distributions.wishart import WishartCholesky as WishartCholesky, WishartFull as WishartFull
    from gpugraph.api.contrib.distributions import bijectors as bijectors

_namespaces.complete(__name__)
