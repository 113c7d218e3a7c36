"""`tf.saved_model.main_op`."""

from gpugraph.api import _namespaces
from gpugraph.training.saving.saved_model import main_op as main_op, main_op_with_restore as main_op_with_restore

_namespaces.complete(__name__)
