"""`tf.contrib.training`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.addons.hparams import HParams as HParams
from gpugraph.training.saving.checkpoint_files import checkpoints_iterator as checkpoints_iterator

if _typing.TYPE_CHECKING:
    from gpugraph.addons.training.state_saver import batch_sequences_with_states as batch_sequences_with_states
    from gpugraph.addons.training.state_saver import NextQueuedSequenceBatch as NextQueuedSequenceBatch
    from gpugraph.addons.training.state_saver import SequenceQueueingStateSaver as SequenceQueueingStateSaver
    from gpugraph.addons.training.resampling import weighted_resample as weighted_resample
    from gpugraph.addons.training.resampling import resample_at_rate as resample_at_rate
    from gpugraph.addons.training.resampling import stratified_sample as stratified_sample
    from gpugraph.addons.training.resampling import rejection_sample as rejection_sample
    from gpugraph.addons.training.bucketing import bucket_by_sequence_length as bucket_by_sequence_length
    from gpugraph.addons.training.bucketing import bucket as bucket
    from gpugraph.addons.training.placement import byte_size_load_fn as byte_size_load_fn
    from gpugraph.addons.training.placement import RandomStrategy as RandomStrategy
    from gpugraph.addons.training.placement import GreedyLoadBalancingStrategy as GreedyLoadBalancingStrategy
    from gpugraph.addons.training.loops import FeedingQueueRunner as FeedingQueueRunner
    from gpugraph.addons.training.loops import train as train
    from gpugraph.addons.hparams import parse_values as parse_values
    from gpugraph.addons.slim.training import multiply_gradients as multiply_gradients
    from gpugraph.addons.slim.training import clip_gradient_norms_fn as clip_gradient_norms_fn
    from gpugraph.addons.slim.training import clip_gradient_norms as clip_gradient_norms
    from gpugraph.addons.slim.training import add_gradients_summaries as add_gradients_summaries
    from gpugraph.addons.slim.training import create_transforming_train_op as create_train_op
    from gpugraph.addons.evaluation import wait_for_new_checkpoint as wait_for_new_checkpoint
    from gpugraph.addons.evaluation import get_or_create_eval_step as get_or_create_eval_step
    from gpugraph.addons.evaluation import evaluate_repeatedly as evaluate_repeatedly
    from gpugraph.addons.evaluation import evaluate_once as evaluate_once
    from gpugraph.addons.evaluation import SummaryAtEndHook as SummaryAtEndHook
    from gpugraph.addons.evaluation import StopAfterNEvalsHook as StopAfterNEvalsHook

_namespaces.complete(__name__)
