"""`tf.contrib.training`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.addons.hparams import HParams as HParams
from gpugraph.training.saving.checkpoint_files import checkpoints_iterator as checkpoints_iterator

if _typing.TYPE_CHECKING:
    from gpugraph.addons.evaluation import wait_for_new_checkpoint as wait_for_new_checkpoint
    from gpugraph.addons.evaluation import get_or_create_eval_step as get_or_create_eval_step
    from gpugraph.addons.evaluation import evaluate_repeatedly as evaluate_repeatedly
    from gpugraph.addons.evaluation import evaluate_once as evaluate_once
    from gpugraph.addons.evaluation import SummaryAtEndHook as SummaryAtEndHook
    from gpugraph.addons.evaluation import StopAfterNEvalsHook as StopAfterNEvalsHook

_namespaces.complete(__name__)
