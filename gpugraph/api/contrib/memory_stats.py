"""`tf.contrib.memory_stats`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.ops.state.memory_stats import MaxBytesInUse as MaxBytesInUse
    from gpugraph.ops.state.memory_stats import BytesLimit as BytesLimit
    from gpugraph.ops.state.memory_stats import BytesInUse as BytesInUse

_namespaces.complete(__name__)
