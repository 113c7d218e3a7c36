"""`tf.autograph.experimental`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.platform.library_internals import do_not_convert as do_not_convert

_namespaces.complete(__name__)
