"""`tf.keras.regularizers`."""

from gpugraph.addons.keras import lookups as _lookups
from gpugraph.api import _namespaces
from gpugraph.networks.layers.penalties import (
    L1L2 as L1L2, Regularizer as Regularizer, l1 as l1, l1_l2 as l1_l2, l2 as l2,
)

deserialize = _lookups.deserialize_regularizer
get = _lookups.get_regularizer
serialize = _lookups.serialize_regularizer

_namespaces.complete(__name__)
