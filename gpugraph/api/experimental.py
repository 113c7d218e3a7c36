"""`tf.experimental`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.platform.modes import output_all_intermediates as output_all_intermediates

_namespaces.complete(__name__)
