"""`tf.keras.experimental`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.feature_column.layers import SequenceFeatures as SequenceFeatures

_namespaces.complete(__name__)
