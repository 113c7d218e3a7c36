"""`tf.keras.models`."""

from gpugraph.addons.keras.models.model import (
    Model as Model, model_from_config as model_from_config, model_from_json as model_from_json,
)
from gpugraph.addons.keras.models.sequential import Sequential as Sequential, clone_model as clone_model
from gpugraph.api import _namespaces

_namespaces.complete(__name__)
