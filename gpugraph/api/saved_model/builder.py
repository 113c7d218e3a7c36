"""`tf.saved_model.builder`."""

from gpugraph.api import _namespaces
from gpugraph.training.saving.saved_model import SavedModelBuilder as SavedModelBuilder

_namespaces.complete(__name__)
