"""`tf.distributions`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.distributions.base import Distribution as Distribution
    from gpugraph.addons.distributions.base import FULLY_REPARAMETERIZED as FULLY_REPARAMETERIZED
    from gpugraph.addons.distributions.base import NOT_REPARAMETERIZED as NOT_REPARAMETERIZED
    from gpugraph.addons.distributions.base import ReparameterizationType as ReparameterizationType
    from gpugraph.addons.distributions.categorical import Bernoulli as Bernoulli
    from gpugraph.addons.distributions.categorical import Categorical as Categorical
    from gpugraph.addons.distributions.counts import DirichletMultinomial as DirichletMultinomial
    from gpugraph.addons.distributions.counts import Multinomial as Multinomial
    from gpugraph.addons.distributions.divergence import RegisterKL as RegisterKL
    from gpugraph.addons.distributions.divergence import kl_divergence as kl_divergence
    from gpugraph.addons.distributions.gamma import Beta as Beta
    from gpugraph.addons.distributions.gamma import Dirichlet as Dirichlet
    from gpugraph.addons.distributions.gamma import Exponential as Exponential
    from gpugraph.addons.distributions.gamma import Gamma as Gamma
    from gpugraph.addons.distributions.location_scale import Laplace as Laplace
    from gpugraph.addons.distributions.location_scale import Normal as Normal
    from gpugraph.addons.distributions.location_scale import StudentT as StudentT
    from gpugraph.addons.distributions.location_scale import Uniform as Uniform

_namespaces.complete(__name__)
