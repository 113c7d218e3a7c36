"""`tf.contrib.distributions`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.distributions.diffeomixture import (
        quadrature_scheme_softmaxnormal_quantiles as quadrature_scheme_softmaxnormal_quantiles,
    )
    from gpugraph.addons.distributions.diffeomixture import (
        quadrature_scheme_softmaxnormal_gauss_hermite as quadrature_scheme_softmaxnormal_gauss_hermite,
    )
    from gpugraph.addons.distributions.diffeomixture import VectorDiffeomixture as VectorDiffeomixture
    from gpugraph.addons.distributions.base import Distribution as Distribution
    from gpugraph.addons.distributions.base import FULLY_REPARAMETERIZED as FULLY_REPARAMETERIZED
    from gpugraph.addons.distributions.base import NOT_REPARAMETERIZED as NOT_REPARAMETERIZED
    from gpugraph.addons.distributions.base import ReparameterizationType as ReparameterizationType
    from gpugraph.addons.distributions.categorical import Bernoulli as Bernoulli
    from gpugraph.addons.distributions.categorical import Categorical as Categorical
    from gpugraph.addons.distributions.categorical import ExpRelaxedOneHotCategorical as ExpRelaxedOneHotCategorical
    from gpugraph.addons.distributions.categorical import OneHotCategorical as OneHotCategorical
    from gpugraph.addons.distributions.counts import Binomial as Binomial
    from gpugraph.addons.distributions.counts import DirichletMultinomial as DirichletMultinomial
    from gpugraph.addons.distributions.counts import Geometric as Geometric
    from gpugraph.addons.distributions.counts import Multinomial as Multinomial
    from gpugraph.addons.distributions.counts import NegativeBinomial as NegativeBinomial
    from gpugraph.addons.distributions.counts import Poisson as Poisson
    from gpugraph.addons.distributions.derived import Autoregressive as Autoregressive
    from gpugraph.addons.distributions.derived import BatchReshape as BatchReshape
    from gpugraph.addons.distributions.derived import Independent as Independent
    from gpugraph.addons.distributions.derived import QuantizedDistribution as QuantizedDistribution
    from gpugraph.addons.distributions.deterministic import Deterministic as Deterministic
    from gpugraph.addons.distributions.deterministic import VectorDeterministic as VectorDeterministic
    from gpugraph.addons.distributions.divergence import RegisterKL as RegisterKL
    from gpugraph.addons.distributions.divergence import kl_divergence as kl_divergence
    from gpugraph.addons.distributions.estimates import assign_log_moving_mean_exp as assign_log_moving_mean_exp
    from gpugraph.addons.distributions.estimates import assign_moving_mean_variance as assign_moving_mean_variance
    from gpugraph.addons.distributions.estimates import auto_correlation as auto_correlation
    from gpugraph.addons.distributions.estimates import moving_mean_variance as moving_mean_variance
    from gpugraph.addons.distributions.estimates import (
        normal_conjugates_known_scale_posterior as normal_conjugates_known_scale_posterior,
    )
    from gpugraph.addons.distributions.estimates import (
        normal_conjugates_known_scale_predictive as normal_conjugates_known_scale_predictive,
    )
    from gpugraph.addons.distributions.estimates import percentile as percentile
    from gpugraph.addons.distributions.gamma import Beta as Beta
    from gpugraph.addons.distributions.gamma import Chi2 as Chi2
    from gpugraph.addons.distributions.gamma import Dirichlet as Dirichlet
    from gpugraph.addons.distributions.gamma import Exponential as Exponential
    from gpugraph.addons.distributions.gamma import Gamma as Gamma
    from gpugraph.addons.distributions.gamma import InverseGamma as InverseGamma
    from gpugraph.addons.distributions.kinds import ConditionalDistribution as ConditionalDistribution
    from gpugraph.addons.distributions.location_scale import Cauchy as Cauchy
    from gpugraph.addons.distributions.location_scale import HalfNormal as HalfNormal
    from gpugraph.addons.distributions.location_scale import Laplace as Laplace
    from gpugraph.addons.distributions.location_scale import Logistic as Logistic
    from gpugraph.addons.distributions.location_scale import Normal as Normal
    from gpugraph.addons.distributions.location_scale import StudentT as StudentT
    from gpugraph.addons.distributions.location_scale import Uniform as Uniform
    from gpugraph.addons.distributions.matrices import fill_triangular as fill_triangular
    from gpugraph.addons.distributions.matrices import fill_triangular_inverse as fill_triangular_inverse
    from gpugraph.addons.distributions.matrices import matrix_diag_transform as matrix_diag_transform
    from gpugraph.addons.distributions.matrices import tridiag as tridiag
    from gpugraph.addons.distributions.mixtures import Mixture as Mixture
    from gpugraph.addons.distributions.mixtures import MixtureSameFamily as MixtureSameFamily
    from gpugraph.addons.distributions.mixtures import (
        PoissonLogNormalQuadratureCompound as PoissonLogNormalQuadratureCompound,
    )
    from gpugraph.addons.distributions.mixtures import (
        quadrature_scheme_lognormal_gauss_hermite as quadrature_scheme_lognormal_gauss_hermite,
    )
    from gpugraph.addons.distributions.mixtures import (
        quadrature_scheme_lognormal_quantiles as quadrature_scheme_lognormal_quantiles,
    )
    from gpugraph.addons.distributions.seeds import SeedStream as SeedStream
    from gpugraph.addons.distributions.special import reduce_weighted_logsumexp as reduce_weighted_logsumexp
    from gpugraph.addons.distributions.special import softplus_inverse as softplus_inverse
    from gpugraph.addons.distributions.transformed import (
        ConditionalTransformedDistribution as ConditionalTransformedDistribution,
    )
    from gpugraph.addons.distributions.transformed import Kumaraswamy as Kumaraswamy
    from gpugraph.addons.distributions.transformed import RelaxedBernoulli as RelaxedBernoulli
    from gpugraph.addons.distributions.transformed import RelaxedOneHotCategorical as RelaxedOneHotCategorical
    from gpugraph.addons.distributions.transformed import SinhArcsinh as SinhArcsinh
    from gpugraph.addons.distributions.transformed import TransformedDistribution as TransformedDistribution
    from gpugraph.addons.distributions.unconstrained import (
        BetaWithSoftplusConcentration as BetaWithSoftplusConcentration,
    )
    from gpugraph.addons.distributions.unconstrained import Chi2WithAbsDf as Chi2WithAbsDf
    from gpugraph.addons.distributions.unconstrained import ExponentialWithSoftplusRate as ExponentialWithSoftplusRate
    from gpugraph.addons.distributions.unconstrained import (
        GammaWithSoftplusConcentrationRate as GammaWithSoftplusConcentrationRate,
    )
    from gpugraph.addons.distributions.unconstrained import (
        InverseGammaWithSoftplusConcentrationRate as InverseGammaWithSoftplusConcentrationRate,
    )
    from gpugraph.addons.distributions.unconstrained import LaplaceWithSoftplusScale as LaplaceWithSoftplusScale
    from gpugraph.addons.distributions.unconstrained import (
        MultivariateNormalDiagWithSoftplusScale as MultivariateNormalDiagWithSoftplusScale,
    )
    from gpugraph.addons.distributions.unconstrained import NormalWithSoftplusScale as NormalWithSoftplusScale
    from gpugraph.addons.distributions.unconstrained import (
        StudentTWithAbsDfSoftplusScale as StudentTWithAbsDfSoftplusScale,
    )
    from gpugraph.addons.distributions.vectors import MultivariateNormalDiag as MultivariateNormalDiag
    from gpugraph.addons.distributions.vectors import (
        MultivariateNormalDiagPlusLowRank as MultivariateNormalDiagPlusLowRank,
    )
    from gpugraph.addons.distributions.vectors import (
        MultivariateNormalFullCovariance as MultivariateNormalFullCovariance,
    )
    from gpugraph.addons.distributions.vectors import MultivariateNormalTriL as MultivariateNormalTriL
    from gpugraph.addons.distributions.vectors import VectorExponentialDiag as VectorExponentialDiag
    from gpugraph.addons.distributions.vectors import VectorLaplaceDiag as VectorLaplaceDiag
    from gpugraph.addons.distributions.vectors import VectorSinhArcsinhDiag as VectorSinhArcsinhDiag
    from gpugraph.addons.distributions.wishart import WishartCholesky as WishartCholesky
    from gpugraph.addons.distributions.wishart import WishartFull as WishartFull
    from gpugraph.api.contrib.distributions import bijectors as bijectors

_namespaces.complete(__name__)
