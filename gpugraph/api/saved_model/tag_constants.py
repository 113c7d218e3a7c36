"""`tf.saved_model.tag_constants`."""

from gpugraph.api import _namespaces
from gpugraph.training.saving.saved_model import GPU as GPU, SERVING as SERVING, TPU as TPU, TRAINING as TRAINING

_namespaces.complete(__name__)
