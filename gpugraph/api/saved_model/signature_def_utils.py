"""`tf.saved_model.signature_def_utils`."""

from gpugraph.api import _namespaces
from gpugraph.training.saving.signatures import (
    build_signature_def as build_signature_def, classification_signature_def as classification_signature_def,
    is_valid_signature as is_valid_signature, predict_signature_def as predict_signature_def,
    regression_signature_def as regression_signature_def,
)

_namespaces.complete(__name__)
