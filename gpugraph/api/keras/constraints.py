"""`tf.keras.constraints`."""

from gpugraph.addons.keras import lookups as _lookups
from gpugraph.api import _namespaces
from gpugraph.networks.layers.penalties import (
    Constraint as Constraint, MaxNorm as MaxNorm, MinMaxNorm as MinMaxNorm, NonNeg as NonNeg, UnitNorm as UnitNorm,
)

deserialize = _lookups.deserialize_constraint
get = _lookups.get_constraint
max_norm = MaxNorm
min_max_norm = MinMaxNorm
non_neg = NonNeg
serialize = _lookups.serialize_constraint
unit_norm = UnitNorm

_namespaces.complete(__name__)
