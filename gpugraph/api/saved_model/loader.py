"""`tf.saved_model.loader`."""

from gpugraph.api import _namespaces
from gpugraph.training.saving import saved_model as _saved_model
from gpugraph.training.saving.saved_model import load as load

maybe_saved_model_directory = _saved_model.contains_saved_model

_namespaces.complete(__name__)
