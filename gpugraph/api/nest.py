"""`tf.nest`."""

from gpugraph.api import _namespaces
from gpugraph.framework import nest as _nest
from gpugraph.framework.nest import (
    assert_same_structure as assert_same_structure, flatten as flatten, map_structure as map_structure,
    pack_sequence_as as pack_sequence_as,
)

is_nested = _nest.is_sequence

_namespaces.complete(__name__)
