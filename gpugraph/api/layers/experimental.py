"""`tf.layers.experimental`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.networks.layers.base import keras_style_scope as keras_style_scope, set_keras_style as set_keras_style

_namespaces.complete(__name__)
