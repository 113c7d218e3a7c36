"""`tf.keras`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.keras.models.inputs import Input as Input
    from gpugraph.addons.keras.models.model import Model as Model
    from gpugraph.addons.keras.models.sequential import Sequential as Sequential
    from gpugraph.api.keras import (
        activations as activations, backend as backend, constraints as constraints, datasets as datasets,
        initializers as initializers, layers as layers, losses as losses, metrics as metrics, models as models,
        preprocessing as preprocessing, regularizers as regularizers, utils as utils,
    )

__version__ = "2.2.4-tf"

_namespaces.complete(__name__)
