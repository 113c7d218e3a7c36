"""`tf.keras.datasets`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.api.keras.datasets import mnist as mnist

_namespaces.complete(__name__)
