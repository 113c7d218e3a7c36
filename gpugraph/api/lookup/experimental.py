"""`tf.lookup.experimental`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.ops.state.dense_table import DenseHashTable as DenseHashTable

_namespaces.complete(__name__)
