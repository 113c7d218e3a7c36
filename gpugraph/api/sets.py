"""`tf.sets`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.ops.sparse.sets import set_size as size  # noqa: F401
    from gpugraph.ops.sparse.sets import set_size as set_size
    from gpugraph.ops.sparse.sets import set_difference as set_difference
    from gpugraph.ops.sparse.sets import set_difference as difference  # noqa: F401
    from gpugraph.ops.sparse.sets import set_intersection as set_intersection
    from gpugraph.ops.sparse.sets import set_intersection as intersection  # noqa: F401
    from gpugraph.ops.sparse.sets import set_union as union  # noqa: F401
    from gpugraph.ops.sparse.sets import set_union as set_union

_namespaces.complete(__name__)
