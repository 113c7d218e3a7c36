"""`tf.keras.preprocessing`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.api.keras.preprocessing import sequence as sequence, text as text

_namespaces.complete(__name__)
