"""`tf.keras`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.api.keras import (
        activations as activations, backend as backend, datasets as datasets, initializers as initializers,
    )

_namespaces.complete(__name__)
