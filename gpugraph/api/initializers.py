"""`tf.initializers`."""

from gpugraph.api import _namespaces
from gpugraph.ops.state.lookup import tables_initializer as tables_initializer
from gpugraph.variables import collections as _collections, initializers as _initializers
from gpugraph.variables.initializers import (
    he_normal as he_normal, he_uniform as he_uniform, lecun_normal as lecun_normal, lecun_uniform as lecun_uniform,
)

constant = _initializers.Constant
global_variables = _collections.global_variables_initializer
glorot_normal = _initializers.GlorotNormal
glorot_uniform = _initializers.GlorotUniform
identity = _initializers.Identity
local_variables = _collections.local_variables_initializer
ones = _initializers.Ones
orthogonal = _initializers.Orthogonal
random_normal = _initializers.RandomNormal
random_uniform = _initializers.RandomUniform
truncated_normal = _initializers.TruncatedNormal
uniform_unit_scaling = _initializers.UniformUnitScaling
variables = _collections.variables_initializer
variance_scaling = _initializers.VarianceScaling
zeros = _initializers.Zeros

_namespaces.complete(__name__)
