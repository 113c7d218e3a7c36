"""`tf.contrib.memory_stats`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.ops.state.memory_stats import (
        BytesInUse as BytesInUse, BytesLimit as BytesLimit, MaxBytesInUse as MaxBytesInUse,
    )

_namespaces.complete(__name__)
