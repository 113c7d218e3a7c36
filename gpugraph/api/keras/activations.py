"""`tf.keras.activations`."""

from gpugraph.api import _namespaces
from gpugraph.networks.layers.activations import (
    elu as elu, hard_sigmoid as hard_sigmoid, linear as linear, relu as relu, selu as selu, softmax as softmax,
    softplus as softplus, softsign as softsign,
)
from gpugraph.ops.math import elementary as _elementary
from gpugraph.ops.math.elementary import sigmoid as sigmoid, tanh as tanh

exponential = _elementary.exp

_namespaces.complete(__name__)
