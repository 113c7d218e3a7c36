"""Evaluating checkpoints, once or as training writes them: the loops of `contrib.training`."""

from __future__ import annotations

import logging
import math
import os
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

from gpugraph.formats import protos
from gpugraph.formats.errors import FilePath
from gpugraph.framework import dtypes
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import control_dependencies, get_collection
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import FeedDict
from gpugraph.ops.array.core import identity
from gpugraph.ops.state.assignments import assign_add
from gpugraph.session.session import Session
from gpugraph.summaries.events import FileWriter, FileWriterCache
from gpugraph.summaries.ops import merge_all
from gpugraph.training.global_step import get_or_create_global_step
from gpugraph.training.monitored.hooks import FinalOpsHook
from gpugraph.training.monitored.monitored_session import ChiefSessionCreator, MonitoredSession
from gpugraph.training.monitored.scaffold import Scaffold
from gpugraph.training.monitored.session_run_hook import (
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)
from gpugraph.training.saving.checkpoint_files import checkpoints_iterator, latest_checkpoint
from gpugraph.variables.initializers import Zeros
from gpugraph.variables.sharing import get_variable
from gpugraph.variables.variable import Variable

_log = logging.getLogger("tensorflow")


def get_or_create_eval_step() -> Variable:
    """The local variable that counts the runs of an evaluation."""
    found = get_collection(GraphKeys.EVAL_STEP)
    if len(found) > 1:
        raise ValueError("The collection EVAL_STEP has more than one variable.")
    keys = [GraphKeys.LOCAL_VARIABLES, GraphKeys.EVAL_STEP]
    return (
        found[0] if found else get_variable("eval_step", [], dtypes.int64, Zeros(), trainable=False, collections=keys)
    )


class StopAfterNEvalsHook(SessionRunHook):
    """Ends an evaluation after `num_evals` runs. With None, it goes on to the end of its input."""

    def __init__(self, num_evals: int | None, log_progress: bool = True) -> None:
        self._num_evals = num_evals
        self._log_progress = log_progress
        self._evals_completed: Tensor | None = None

    def _set_evals_completed_tensor(self, count: Tensor) -> None:
        self._evals_completed = count

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._evals_completed)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        done = run_values.results
        is_over = self._num_evals is not None and done >= self._num_evals
        if self._log_progress and (is_over or done % max((self._num_evals or 0) // 10, 1) == 0):
            _log.info("Evaluation [%d/%s]", done, self._num_evals or "?")
        if is_over:
            run_context.request_stop()


class SummaryAtEndHook(SessionRunHook):
    """Writes `summary_op`, by default all the summaries, when an evaluation ends."""

    def __init__(
        self,
        log_dir: FilePath | None = None,
        summary_writer: FileWriter | None = None,
        summary_op: TensorLike | None = None,
        feed_dict: FeedDict | None = None,
    ) -> None:
        if log_dir is None and summary_writer is None:
            raise ValueError("SummaryAtEndHook needs a log_dir or a summary_writer.")
        self._log_dir = log_dir
        self._writer = summary_writer
        self._given = summary_op
        self._feed_dict = feed_dict

    def begin(self) -> None:
        self._summary = merge_all() if self._given is None else self._given
        self._global_step = get_or_create_global_step()

    def end(self, session: Session) -> None:
        if self._summary is not None:
            writer = self._writer or FileWriterCache.get(os.fsdecode(self._log_dir or ""))
            writer.add_summary(session.run(self._summary, self._feed_dict), session.run(self._global_step))
            writer.flush()


def wait_for_new_checkpoint(
    checkpoint_dir: FilePath,
    last_checkpoint: str | None = None,
    seconds_to_sleep: float = 1,
    timeout: float | None = None,
) -> str | None:
    """The directory's latest checkpoint, once that is not `last_checkpoint`; None after `timeout` seconds."""
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    while (latest := latest_checkpoint(checkpoint_dir)) in (None, last_checkpoint):
        if time.monotonic() + seconds_to_sleep > deadline:
            return None
        time.sleep(seconds_to_sleep)
    return latest


def _evaluate_each(
    checkpoints: Iterable[FilePath | None],
    master: str,
    scaffold: Scaffold | None,
    eval_ops: Any,
    feed_dict: FeedDict | None,
    final: FinalOpsHook,
    hooks: Sequence[SessionRunHook] | None,
    config: protos.ConfigProto | None,
) -> Any:
    step = get_or_create_eval_step()
    if eval_ops is not None:
        counted = assign_add(step, 1)
        with control_dependencies([counted]):
            count = identity(step.read_value())
        eval_ops = [eval_ops, counted]
        for hook in hooks or ():
            if isinstance(hook, StopAfterNEvalsHook):
                hook._set_evals_completed_tensor(count)
    scaffold = scaffold or Scaffold()
    for checkpoint in checkpoints:
        creator = ChiefSessionCreator(scaffold, master, config, checkpoint_filename_with_path=checkpoint)
        with MonitoredSession(creator, [*(hooks or ()), final]) as session:
            while eval_ops is not None and not session.should_stop():
                session.run(eval_ops, feed_dict)
        _log.info("Finished evaluation of %s", checkpoint)
    return final.final_ops_values


def evaluate_once(
    checkpoint_path: FilePath | None,
    master: str = "",
    scaffold: Scaffold | None = None,
    eval_ops: Any = None,
    feed_dict: FeedDict | None = None,
    final_ops: Any = None,
    final_ops_feed_dict: FeedDict | None = None,
    hooks: Sequence[SessionRunHook] | None = None,
    config: protos.ConfigProto | None = None,
) -> Any:
    """Restore a checkpoint, run `eval_ops` until a hook or the input ends that, and give the values of `final_ops`."""
    final = FinalOpsHook(final_ops, final_ops_feed_dict)
    return _evaluate_each([checkpoint_path], master, scaffold, eval_ops, feed_dict, final, hooks, config)


def evaluate_repeatedly(
    checkpoint_dir: FilePath,
    master: str = "",
    scaffold: Scaffold | None = None,
    eval_ops: Any = None,
    feed_dict: FeedDict | None = None,
    final_ops: Any = None,
    final_ops_feed_dict: FeedDict | None = None,
    eval_interval_secs: float = 60,
    hooks: Sequence[SessionRunHook] | None = None,
    config: protos.ConfigProto | None = None,
    max_number_of_evaluations: int | None = None,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Any:
    """`evaluate_once` for each new checkpoint of a directory. Gives the last values of `final_ops`."""
    checkpoints = checkpoints_iterator(checkpoint_dir, eval_interval_secs, timeout, timeout_fn)
    chosen = islice(checkpoints, max_number_of_evaluations)
    final = FinalOpsHook(final_ops, final_ops_feed_dict)
    return _evaluate_each(chosen, master, scaffold, eval_ops, feed_dict, final, hooks, config)
