"""`tf.sets`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.ops.sparse.sets import (
        set_difference as difference, set_difference as set_difference, set_intersection as intersection,
        set_intersection as set_intersection, set_size as set_size, set_size as size, set_union as set_union,
        set_union as union,
    )

_namespaces.complete(__name__)
