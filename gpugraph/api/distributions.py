"""`tf.distributions`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.distributions.base import (
        Distribution as Distribution, FULLY_REPARAMETERIZED as FULLY_REPARAMETERIZED,
        NOT_REPARAMETERIZED as NOT_REPARAMETERIZED, ReparameterizationType as ReparameterizationType,
    )
    from gpugraph.addons.distributions.categorical import Bernoulli as Bernoulli, Categorical as Categorical
    from gpugraph.addons.distributions.counts import (
        DirichletMultinomial as DirichletMultinomial, Multinomial as Multinomial,
    )
    from gpugraph.addons.distributions.divergence import RegisterKL as RegisterKL, kl_divergence as kl_divergence
    from gpugraph.addons.distributions.gamma import (
        Beta as Beta, Dirichlet as Dirichlet, Exponential as Exponential, Gamma as Gamma,
    )
    from gpugraph.addons.distributions.location_scale import (
        Laplace as Laplace, Normal as Normal, StudentT as StudentT, Uniform as Uniform,
    )

_namespaces.complete(__name__)
