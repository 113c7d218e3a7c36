"""`tf.contrib.training`."""

from gpugraph.api import _namespaces
from gpugraph.addons.hparams import HParams as HParams
from gpugraph.training.saving.checkpoint_files import checkpoints_iterator as checkpoints_iterator

_namespaces.complete(__name__)
