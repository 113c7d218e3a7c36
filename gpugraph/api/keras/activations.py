"""`tf.keras.activations`."""

from gpugraph.addons.keras import lookups as _lookups
from gpugraph.api import _namespaces
from gpugraph.networks.layers.activations import (
    elu as elu, hard_sigmoid as hard_sigmoid, linear as linear, relu as relu, selu as selu, softmax as softmax,
    softplus as softplus, softsign as softsign,
)
from gpugraph.ops.math import elementary as _elementary
from gpugraph.ops.math.elementary import sigmoid as sigmoid, tanh as tanh

deserialize = _lookups.deserialize_activation
exponential = _elementary.exp
get = _lookups.get_activation
serialize = _lookups.serialize_activation

_namespaces.complete(__name__)
