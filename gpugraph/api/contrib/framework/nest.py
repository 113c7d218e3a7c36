"""`tf.contrib.framework.nest`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.framework.nest import (
    assert_same_structure as assert_same_structure, flatten as flatten, is_sequence as is_sequence,
    map_structure as map_structure, pack_sequence_as as pack_sequence_as,
)

if _typing.TYPE_CHECKING:
    from gpugraph.framework.nest import is_sequence as is_nested
    from gpugraph.framework.nest_paths import (
        assert_shallow_structure as assert_shallow_structure, flatten_dict_items as flatten_dict_items,
        flatten_up_to as flatten_up_to, flatten_with_joined_string_paths as flatten_with_joined_string_paths,
        flatten_with_tuple_paths as flatten_with_tuple_paths,
        get_traverse_shallow_structure as get_traverse_shallow_structure, map_structure_up_to as map_structure_up_to,
        map_structure_with_paths as map_structure_with_paths,
        map_structure_with_tuple_paths as map_structure_with_tuple_paths, yield_flat_paths as yield_flat_paths,
    )

_namespaces.complete(__name__)
