"""`slim.evaluation`: the loops of `contrib.training`, with the usual hooks and Saver."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gpugraph.addons import evaluation
from gpugraph.formats import protos
from gpugraph.formats.errors import FilePath
from gpugraph.framework.types import FeedDict
from gpugraph.session.session import Session
from gpugraph.summaries.ops import merge_all
from gpugraph.training.monitored.scaffold import Scaffold
from gpugraph.training.monitored.session_run_hook import SessionRunHook
from gpugraph.training.saving.saver import Saver
from gpugraph.training.types import Runnable


def _hooks(
    logdir: FilePath | None,
    num_evals: int | None,
    summary_op: Any,
    feed_dict: FeedDict | None,
    others: Sequence[SessionRunHook] | None,
) -> list[SessionRunHook]:
    hooks: list[SessionRunHook] = [evaluation.StopAfterNEvalsHook(num_evals)]
    summary = merge_all() if isinstance(summary_op, int) else summary_op
    if summary is not None:
        hooks.append(evaluation.SummaryAtEndHook(logdir, summary_op=summary, feed_dict=feed_dict))
    return [*hooks, *(others or ())]


def _saver(variables: Any) -> Saver | None:
    return None if variables is None else Saver(variables)


def evaluate_once(
    master: str,
    checkpoint_path: FilePath | None,
    logdir: FilePath | None,
    num_evals: int | None = 1,
    initial_op: Runnable | None = None,
    initial_op_feed_dict: FeedDict | None = None,
    eval_op: Any = None,
    eval_op_feed_dict: FeedDict | None = None,
    final_op: Any = None,
    final_op_feed_dict: FeedDict | None = None,
    summary_op: Any = 0,
    summary_op_feed_dict: FeedDict | None = None,
    variables_to_restore: Any = None,
    session_config: protos.ConfigProto | None = None,
    hooks: Sequence[SessionRunHook] | None = None,
) -> Any:
    """Restore a checkpoint, run `eval_op` `num_evals` times, write the summaries, and give the value of `final_op`."""
    hooks = _hooks(logdir, num_evals, summary_op, summary_op_feed_dict, hooks)
    scaffold = Scaffold(initial_op, initial_op_feed_dict, saver=_saver(variables_to_restore))
    return evaluation.evaluate_once(
        checkpoint_path,
        master,
        scaffold,
        eval_op,
        eval_op_feed_dict,
        final_op,
        final_op_feed_dict,
        hooks,
        session_config,
    )


def evaluation_loop(
    master: str,
    checkpoint_dir: FilePath,
    logdir: FilePath | None,
    num_evals: int | None = 1,
    initial_op: Runnable | None = None,
    initial_op_feed_dict: FeedDict | None = None,
    init_fn: Callable[[Scaffold, Session], Any] | None = None,
    eval_op: Any = None,
    eval_op_feed_dict: FeedDict | None = None,
    final_op: Any = None,
    final_op_feed_dict: FeedDict | None = None,
    summary_op: Any = 0,
    summary_op_feed_dict: FeedDict | None = None,
    variables_to_restore: Any = None,
    eval_interval_secs: float = 60,
    max_number_of_evaluations: int | None = None,
    session_config: protos.ConfigProto | None = None,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
    hooks: Sequence[SessionRunHook] | None = None,
) -> Any:
    """`evaluate_once` for each new checkpoint of a directory. Gives the last value of `final_op`."""
    hooks = _hooks(logdir, num_evals, summary_op, summary_op_feed_dict, hooks)
    return evaluation.evaluate_repeatedly(
        checkpoint_dir,
        master,
        Scaffold(initial_op, initial_op_feed_dict, init_fn, saver=_saver(variables_to_restore)),
        eval_ops=eval_op,
        feed_dict=eval_op_feed_dict,
        final_ops=final_op,
        final_ops_feed_dict=final_op_feed_dict,
        eval_interval_secs=eval_interval_secs,
        hooks=hooks,
        config=session_config,
        max_number_of_evaluations=max_number_of_evaluations,
        timeout=timeout,
        timeout_fn=timeout_fn,
    )
