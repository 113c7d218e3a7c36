"""A training loop, and a QueueRunner that feeds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gpugraph.formats import protos
from gpugraph.formats.errors import FilePath
from gpugraph.framework import errors
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import FeedDict
from gpugraph.training.monitored.monitored_session import MonitoredTrainingSession
from gpugraph.training.monitored.queue_runner import QueueRunner
from gpugraph.training.monitored.scaffold import Scaffold
from gpugraph.training.monitored.session_run_hook import SessionRunHook
from gpugraph.training.types import Update


def train(
    train_op: Tensor,
    logdir: FilePath | None,
    master: str = "",
    is_chief: bool = True,
    scaffold: Scaffold | None = None,
    hooks: Sequence[SessionRunHook] | None = None,
    chief_only_hooks: Sequence[SessionRunHook] | None = None,
    save_checkpoint_secs: float | None = 600,
    save_summaries_steps: int | None = 100,
    config: protos.ConfigProto | None = None,
    max_wait_secs: float = 7200,
    run_metadata: protos.RunMetadata | None = None,
) -> Any:
    """Run `train_op` in a MonitoredTrainingSession until a hook or the input's end stops it. Gives its last value."""
    if logdir is None and is_chief and (save_summaries_steps or save_checkpoint_secs):
        raise ValueError("logdir cannot be None unless save_summaries_steps and save_checkpoint_secs are too.")
    loss = None
    with MonitoredTrainingSession(
        master,
        is_chief,
        logdir,
        scaffold,
        hooks,
        chief_only_hooks,
        save_checkpoint_secs=save_checkpoint_secs,
        save_summaries_steps=save_summaries_steps,
        config=config,
        max_wait_secs=max_wait_secs,
    ) as session:
        while not session.should_stop():
            loss = session.run(train_op, run_metadata=run_metadata)
    return loss


class FeedingQueueRunner(QueueRunner):
    """A QueueRunner that feeds each run of an op with what its function in `feed_fns` returns."""

    def __init__(
        self,
        queue: Any = None,
        enqueue_ops: Sequence[Update] | None = None,
        close_op: Update | None = None,
        cancel_op: Update | None = None,
        feed_fns: Sequence[Callable[[], FeedDict] | None] | None = None,
        queue_closed_exception_types: tuple[type[errors.OpError], ...] | None = None,
    ) -> None:
        endings = queue_closed_exception_types or (errors.OutOfRangeError, errors.CancelledError)
        super().__init__(queue, enqueue_ops, close_op, cancel_op, endings)
        self._feed_fns = [None] * len(self.enqueue_ops) if feed_fns is None else list(feed_fns)
        if len(self._feed_fns) != len(self.enqueue_ops):
            raise ValueError("feed_fns must have the same length as enqueue_ops.")

    def _enqueue(self, sess: Any, index: int) -> None:
        feed = self._feed_fns[index]
        sess.run(self.enqueue_ops[index], None if feed is None else feed())

    def to_proto(self, export_scope: str | None = None) -> None:
        """None: a file cannot hold its functions."""
