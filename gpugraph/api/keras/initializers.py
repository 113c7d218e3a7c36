"""`tf.keras.initializers`."""

from gpugraph.addons.keras import lookups as _lookups
from gpugraph.api import _namespaces
from gpugraph.variables import initializers as _initializers
from gpugraph.variables.initializers import (
    Constant as Constant, Identity as Identity, Initializer as Initializer, Ones as Ones, Orthogonal as Orthogonal,
    VarianceScaling as VarianceScaling, Zeros as Zeros, he_normal as he_normal, he_uniform as he_uniform,
    lecun_normal as lecun_normal, lecun_uniform as lecun_uniform,
)

RandomNormal = normal = random_normal = _initializers.SmallNormal
RandomUniform = random_uniform = uniform = _initializers.SmallUniform
TruncatedNormal = truncated_normal = _initializers.SmallTruncatedNormal
constant = Constant
deserialize = _lookups.deserialize_initializer
get = _lookups.get_initializer
glorot_normal = _initializers.GlorotNormal
glorot_uniform = _initializers.GlorotUniform
identity = Identity
ones = Ones
orthogonal = Orthogonal
serialize = _lookups.serialize_initializer
zeros = Zeros

_namespaces.complete(__name__)
