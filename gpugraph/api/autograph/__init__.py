"""`tf.autograph`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.platform.library_internals import set_verbosity as set_verbosity

_namespaces.complete(__name__)
