"""`tf.contrib.slim.utils`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.addons.slim.ops import (
    channel_dimension as channel_dimension, last_dimension as last_dimension, smart_cond as smart_cond,
    two_element_tuple as two_element_tuple,
)
from gpugraph.addons.slim.scopes import (
    append_tensor_alias as append_tensor_alias, collect_named_outputs as collect_named_outputs,
    convert_collection_to_dict as convert_collection_to_dict, gather_tensors_aliases as gather_tensors_aliases,
    get_tensor_aliases as get_tensor_aliases,
)
from gpugraph.addons.slim.variables import get_variable_collections as get_variable_collections

if _typing.TYPE_CHECKING:
    from gpugraph.addons.slim.ops import (
        constant_value as constant_value, n_positive_integers as n_positive_integers, static_cond as static_cond,
    )
    from gpugraph.addons.slim.scopes import NamedOutputs as NamedOutputs

_namespaces.complete(__name__)
