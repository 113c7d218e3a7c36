"""`tf.saved_model.utils`."""

from gpugraph.api import _namespaces
from gpugraph.training.saving.signatures import (
    build_tensor_info as build_tensor_info, get_tensor_from_tensor_info as get_tensor_from_tensor_info,
)

_namespaces.complete(__name__)
