"""`tf.contrib.training`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.addons.hparams import HParams as HParams
from gpugraph.training.saving.checkpoint_files import checkpoints_iterator as checkpoints_iterator

if _typing.TYPE_CHECKING:
    from gpugraph.addons.evaluation import (
        StopAfterNEvalsHook as StopAfterNEvalsHook, SummaryAtEndHook as SummaryAtEndHook,
        evaluate_once as evaluate_once, evaluate_repeatedly as evaluate_repeatedly,
        get_or_create_eval_step as get_or_create_eval_step, wait_for_new_checkpoint as wait_for_new_checkpoint,
    )
    from gpugraph.addons.hparams import parse_values as parse_values
    from gpugraph.addons.slim.training import (
        add_gradients_summaries as add_gradients_summaries, clip_gradient_norms as clip_gradient_norms,
        clip_gradient_norms_fn as clip_gradient_norms_fn, create_transforming_train_op as create_train_op,
        multiply_gradients as multiply_gradients,
    )
    from gpugraph.addons.training.bucketing import (
        bucket as bucket, bucket_by_sequence_length as bucket_by_sequence_length,
    )
    from gpugraph.addons.training.loops import FeedingQueueRunner as FeedingQueueRunner, train as train
    from gpugraph.addons.training.placement import (
        GreedyLoadBalancingStrategy as GreedyLoadBalancingStrategy, RandomStrategy as RandomStrategy,
        byte_size_load_fn as byte_size_load_fn,
    )
    from gpugraph.addons.training.resampling import (
        rejection_sample as rejection_sample, resample_at_rate as resample_at_rate,
        stratified_sample as stratified_sample, weighted_resample as weighted_resample,
    )
    from gpugraph.addons.training.state_saver import (
        NextQueuedSequenceBatch as NextQueuedSequenceBatch, SequenceQueueingStateSaver as SequenceQueueingStateSaver,
        batch_sequences_with_states as batch_sequences_with_states,
    )

_namespaces.complete(__name__)
