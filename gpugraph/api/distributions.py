"""`tf.distributions`."""

from gpugraph.api import _namespaces
from gpugraph.addons.distributions import (
    Bernoulli as Bernoulli, Categorical as Categorical, Distribution as Distribution, Normal as Normal,
    Uniform as Uniform, kl_divergence as kl_divergence,
)

_namespaces.complete(__name__)
