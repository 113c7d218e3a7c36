"""The monitored session that an Estimator trains in, with its standard hooks."""

from __future__ import annotations

from gpugraph.addons.estimator.config import RunConfig
from gpugraph.addons.estimator.specs import EstimatorSpec
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import add_to_collection, get_collection
from gpugraph.summaries.ops import scalar
from gpugraph.training.global_step import get_or_create_global_step
from gpugraph.training.monitored.hooks import LoggingTensorHook, NanTensorHook
from gpugraph.training.monitored.monitored_session import (
    MonitoredSession,
    MonitoredTrainingSession,
)
from gpugraph.training.monitored.saving_hooks import CheckpointSaverHook, CheckpointSaverListener
from gpugraph.training.monitored.session_run_hook import SessionRunHook
from gpugraph.training.saving.saver import Saver


def training_session(
    config: RunConfig,
    model_dir: str,
    spec: EstimatorSpec,
    hooks: list[SessionRunHook],
    listeners: list[CheckpointSaverListener],
) -> MonitoredSession:
    """A session on the default graph that resumes from `model_dir`, and writes checkpoints and summaries there."""
    if not any(summary.op.name == "loss" for summary in get_collection(GraphKeys.SUMMARIES)):
        scalar("loss", spec.loss)
    add_to_collection(GraphKeys.LOSSES, spec.loss)
    hooks = [*hooks, NanTensorHook(spec.loss)]
    if config.log_step_count_steps:
        progress = {"loss": spec.loss, "step": get_or_create_global_step()}
        hooks.append(LoggingTensorHook(progress, config.log_step_count_steps))
    hooks.extend(spec.training_hooks)
    return MonitoredTrainingSession(
        config.master,
        config.is_chief,
        model_dir,
        spec.scaffold,
        hooks,
        [*_checkpoint_hooks(config, model_dir, spec, hooks, listeners), *spec.training_chief_hooks],
        save_checkpoint_secs=None,
        save_summaries_steps=config.save_summary_steps,
        config=config.session_config,
        log_step_count_steps=config.log_step_count_steps,
        max_wait_secs=config.session_creation_timeout_secs,
    )


def _checkpoint_hooks(
    config: RunConfig,
    model_dir: str,
    spec: EstimatorSpec,
    hooks: list[SessionRunHook],
    listeners: list[CheckpointSaverListener],
) -> list[SessionRunHook]:
    """The hook that writes checkpoints, unless the user has one. Either way it is given the listeners."""
    if not (spec.scaffold.saver or get_collection(GraphKeys.SAVERS)):
        keeping = config.keep_checkpoint_max, config.keep_checkpoint_every_n_hours
        saver = Saver(None, False, True, *keeping, defer_build=True, save_relative_paths=True)
        add_to_collection(GraphKeys.SAVERS, saver)
    for hook in (*hooks, *spec.training_chief_hooks):
        if isinstance(hook, CheckpointSaverHook):
            hook._listeners.extend(each for each in listeners if each not in hook._listeners)
            return []
    intervals = config.save_checkpoints_secs, config.save_checkpoints_steps
    if any(intervals):
        return [CheckpointSaverHook(model_dir, *intervals, scaffold=spec.scaffold, listeners=listeners)]
    if listeners:
        raise ValueError("saving_listeners need checkpoints. Set save_checkpoints_steps or save_checkpoints_secs.")
    return []
