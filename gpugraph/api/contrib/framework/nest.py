"""`tf.contrib.framework.nest`."""

from gpugraph.api import _namespaces
from gpugraph.framework.nest import (
    assert_same_structure as assert_same_structure, flatten as flatten, is_sequence as is_sequence,
    map_structure as map_structure, pack_sequence_as as pack_sequence_as,
)

_namespaces.complete(__name__)
