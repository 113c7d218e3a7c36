"""`tf.keras.callbacks`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.keras.callbacks import Callback as Callback

_namespaces.complete(__name__)
