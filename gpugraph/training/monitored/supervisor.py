"""Supervisor, which saves checkpoints and summaries from threads of its own. MonitoredSession came after it."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, Literal, TypeAlias, TypeVar

from gpugraph.formats import protos
from gpugraph.formats.errors import FilePath
from gpugraph.framework import errors
from gpugraph.framework.graph import Graph, get_default_graph
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import add_to_collection, get_collection
from gpugraph.framework.tensor import TensorLike
from gpugraph.framework.types import FeedDict
from gpugraph.ops.array.core import group
from gpugraph.ops.state.lookup import tables_initializer
from gpugraph.session.session import Session
from gpugraph.summaries.events import FileWriter
from gpugraph.summaries.ops import merge_all
from gpugraph.training.monitored.coordinator import Coordinator, ExcInfo, LooperThread
from gpugraph.training.monitored.hooks import SecondOrStepTimer
from gpugraph.training.monitored.queue_runner import QueueRunner
from gpugraph.training.monitored.saving_hooks import record_graph, record_rate
from gpugraph.training.monitored.session_manager import SessionManager
from gpugraph.training.saving.saver import Saver
from gpugraph.training.types import Runnable
from gpugraph.variables import collections

UseDefault: TypeAlias = Literal[0]
_T = TypeVar("_T")
_log = logging.getLogger("tensorflow")


def _chosen(given: _T | UseDefault | None, key: str, make: Callable[[], _T | None]) -> _T | None:
    """`given`; or for USE_DEFAULT the first member of a collection, which is made if there is none."""

    def collected() -> _T | None:
        members = get_collection(key)
        if members:
            return members[0]
        made = make()
        if made is not None:
            add_to_collection(key, made)
        return made

    return _or_default(given, collected)


def _or_default(given: _T | UseDefault | None, default: Callable[[], _T | None]) -> _T | None:
    if not isinstance(given, int):
        return given
    return default() if given is Supervisor.USE_DEFAULT else None  # False turns it off, like None


def _default_global_step() -> TensorLike | None:
    """As `get_global_step`, but it may be a vector of one element, and one that is no integer is passed over."""
    if members := get_collection(GraphKeys.GLOBAL_STEP):
        return members[0]
    try:
        step = get_default_graph().get_tensor_by_name("global_step:0")
    except KeyError:
        return None
    return step if step.dtype.is_integer else None


def _local_init_op() -> Operation:
    return group(collections.local_variables_initializer(), tables_initializer())


class Supervisor:
    """Restores a model from `logdir` or initializes it, runs its input threads, and writes to `logdir` as time passes.

    An op or a writer that is left at USE_DEFAULT is taken from its collection, or made; None turns it off. Only the
    chief initializes and writes. The graph is finalized.
    """

    USE_DEFAULT: UseDefault = 0

    def __init__(
        self,
        graph: Graph | None = None,
        ready_op: Runnable | UseDefault | None = USE_DEFAULT,
        ready_for_local_init_op: Runnable | UseDefault | None = USE_DEFAULT,
        is_chief: bool = True,
        init_op: Runnable | UseDefault | None = USE_DEFAULT,
        init_feed_dict: FeedDict | None = None,
        local_init_op: Runnable | UseDefault | None = USE_DEFAULT,
        logdir: FilePath | None = None,
        summary_op: Runnable | UseDefault | None = USE_DEFAULT,
        saver: Saver | UseDefault | None = USE_DEFAULT,
        global_step: TensorLike | UseDefault | None = USE_DEFAULT,
        save_summaries_secs: float = 120,
        save_model_secs: float = 600,
        recovery_wait_secs: float = 30,
        stop_grace_secs: float = 120,
        checkpoint_basename: str = "model.ckpt",
        session_manager: SessionManager | None = None,
        summary_writer: FileWriter | UseDefault | None = USE_DEFAULT,
        init_fn: Callable[[Session], Any] | None = None,
        local_init_run_options: protos.RunOptions | None = None,
    ) -> None:
        self._graph = graph = graph or get_default_graph()
        with graph.as_default():
            self.ready_op = _chosen(ready_op, GraphKeys.READY_OP, collections.report_uninitialized_variables)
            self.ready_for_local_init_op = _chosen(
                ready_for_local_init_op, GraphKeys.READY_FOR_LOCAL_INIT_OP, lambda: None
            )
            self.init_op = _chosen(init_op, GraphKeys.INIT_OP, collections.global_variables_initializer)
            local_init_op = _chosen(local_init_op, GraphKeys.LOCAL_INIT_OP, _local_init_op)
            self.saver = _chosen(saver, GraphKeys.SAVERS, lambda: Saver() if collections.global_variables() else None)
            self.summary_op = _chosen(summary_op, GraphKeys.SUMMARY_OP, merge_all)
            self.global_step = _or_default(global_step, _default_global_step)
        self.is_chief = is_chief
        self.init_feed_dict = init_feed_dict
        self.coord = Coordinator()
        self._init_fn = init_fn
        self._has_shown_graph = False
        self._stop_grace_secs = stop_grace_secs
        self._logdir = os.fsdecode(logdir) if logdir and is_chief else None
        self.save_path = self._logdir and os.path.join(self._logdir, checkpoint_basename)
        self.save_summaries_secs = save_summaries_secs if is_chief else None
        self.save_model_secs = save_model_secs if is_chief else None
        writer = _or_default(summary_writer, lambda: FileWriter(self._logdir) if self._logdir else None)
        self.summary_writer = writer if is_chief else None
        self.session_manager = session_manager or SessionManager(
            local_init_op,
            self.ready_op,
            self.ready_for_local_init_op,
            graph,
            recovery_wait_secs,
            local_init_run_options,
        )
        graph.finalize()

    @contextmanager
    def managed_session(
        self,
        master: str = "",
        config: protos.ConfigProto | None = None,
        start_standard_services: bool = True,
        close_summary_writer: bool = True,
    ) -> Iterator[Session]:
        """A ready Session for the block. Leaving stops the threads, and raises the first error of any, or the block's.

        The end of the input, an OutOfRangeError, leaves the block quietly.
        """
        try:
            session = self.prepare_or_wait_for_session(master, config, start_standard_services=start_standard_services)
        except BaseException:
            self.stop(close_summary_writer=close_summary_writer)
            raise
        try:
            yield session
        except Exception as error:
            self.request_stop(error)
        except BaseException:
            self.request_stop()
            session.close()  # Ctrl-C does not wait out the grace period for a thread that is blocked
            raise
        finally:
            try:
                self.stop(close_summary_writer=close_summary_writer)
            finally:
                session.close()

    def prepare_or_wait_for_session(
        self,
        master: str = "",
        config: protos.ConfigProto | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        start_standard_services: bool = True,
    ) -> Session:
        """A Session whose model is ready: made so by the chief, and waited for by the others."""
        self.coord.clear_stop()
        if self.is_chief:
            session = self.session_manager.prepare_session(
                master,
                self.init_op,
                self.saver,
                self._logdir,
                wait_for_checkpoint=wait_for_checkpoint,
                max_wait_secs=max_wait_secs,
                config=config,
                init_feed_dict=self.init_feed_dict,
                init_fn=self._init_fn,
            )
            record_graph(self._graph, self.saver, self._logdir, None if self._has_shown_graph else self.summary_writer)
            self._has_shown_graph = True
            if start_standard_services:
                self.start_standard_services(session)
        else:
            session = self.session_manager.wait_for_session(master, config, max_wait_secs)
        if start_standard_services:
            self.start_queue_runners(session)
        return session

    def start_standard_services(self, sess: Session) -> list[LooperThread] | None:
        """Start the threads that write summaries, the speed of training, and checkpoints."""
        if not self.is_chief:
            raise RuntimeError("This Supervisor is not the chief, and only the chief runs the standard services.")
        if not self.save_path:
            _log.warning("The Supervisor has no logdir, so it starts no standard services.")
            return None
        self._log_event(sess, protos.SessionLog(status="START"))
        services: list[tuple[float, Callable[[], None]]] = []
        if self.save_summaries_secs and self.summary_writer:
            if self.summary_op is not None:
                services.append((self.save_summaries_secs, partial(self._write_summary, sess, self.summary_writer)))
            if self.global_step is not None:
                timer = SecondOrStepTimer(self.save_summaries_secs)
                timer.update_last_triggered_step(self._step(sess) or 0)
                services.append((self.save_summaries_secs, partial(self._write_rate, sess, self.global_step, timer)))
        if self.saver and self.save_model_secs:
            services.append((self.save_model_secs, partial(self._write_checkpoint, sess, self.saver, self.save_path)))
        return [self.loop(interval, service) for interval, service in services]

    def start_queue_runners(
        self, sess: Session, queue_runners: Iterable[QueueRunner] | None = None
    ) -> list[threading.Thread]:
        """Start some QueueRunners, by default the graph's."""
        runners = self._graph.get_collection(GraphKeys.QUEUE_RUNNERS) if queue_runners is None else queue_runners
        return [thread for each in runners for thread in each.create_threads(sess, self.coord, daemon=True, start=True)]

    def loop(
        self,
        timer_interval_secs: float | None,
        target: Callable[..., Any],
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> LooperThread:
        """Start a thread that calls `target` at intervals, until the stop."""
        return LooperThread.loop(self.coord, timer_interval_secs, target, args, kwargs)

    def stop(
        self,
        threads: Iterable[threading.Thread] | None = None,
        close_summary_writer: bool = True,
        ignore_live_threads: bool = False,
    ) -> None:
        """Stop the threads and wait for them, and for `threads`. The Session stays open."""
        self.coord.request_stop()
        try:
            self.coord.join(threads, self._stop_grace_secs, ignore_live_threads)
        finally:
            if close_summary_writer and self.summary_writer:
                self.summary_writer.add_session_log(protos.SessionLog(status="STOP"))
                self.summary_writer.close()
                self._has_shown_graph = False

    def request_stop(self, ex: BaseException | ExcInfo | None = None) -> None:
        """See `Coordinator.request_stop`."""
        self.coord.request_stop(ex)

    def should_stop(self) -> bool:
        """Whether a stop has been asked for."""
        return self.coord.should_stop()

    def stop_on_exception(self) -> AbstractContextManager[None]:
        """Turn an exception in the block into a request to stop."""
        return self.coord.stop_on_exception()

    def wait_for_stop(self) -> None:
        """Wait until a stop is asked for."""
        self.coord.wait_for_stop()

    def summary_computed(self, sess: Session, summary: protos.Summary | bytes, global_step: int | None = None) -> None:
        """Write a summary that the caller has computed, by default at the current global step."""
        if not self.summary_writer:
            raise RuntimeError("This Supervisor has no summary writer to write the summary with.")
        self.summary_writer.add_summary(summary, self._step(sess) if global_step is None else global_step)

    # The names of TensorFlow 0.x
    Loop = loop
    PrepareSession = prepare_or_wait_for_session
    RequestStop = request_stop
    ShouldStop = should_stop
    StartQueueRunners = start_queue_runners
    StartStandardServices = start_standard_services
    Stop = stop
    StopOnException = stop_on_exception
    SummaryComputed = summary_computed
    WaitForStop = wait_for_stop

    def _step(self, sess: Session) -> int | None:
        return None if self.global_step is None else sess.run(self.global_step).item()

    def _log_event(self, sess: Session, event: protos.SessionLog) -> None:
        if self.summary_writer and self.global_step is not None:
            self.summary_writer.add_session_log(event, self._step(sess))

    def _write_summary(self, sess: Session, writer: FileWriter) -> None:
        if self.global_step is None:
            writer.add_summary(sess.run(self.summary_op))
        else:
            summary, step = sess.run([self.summary_op, self.global_step])
            writer.add_summary(summary, step.item())

    def _write_rate(self, sess: Session, global_step: TensorLike, timer: SecondOrStepTimer) -> None:
        step = sess.run(global_step).item()
        seconds, steps = timer.update_last_triggered_step(step)
        rate = steps / seconds if steps and seconds else 0
        record_rate(self.summary_writer, f"{global_step.op.name}/sec", rate, step)

    def _write_checkpoint(self, sess: Session, saver: Saver, save_path: str) -> None:
        _log.info("Saving checkpoint to path %s", save_path)
        saver.save(sess, save_path, global_step=self._step(sess))
        self._log_event(sess, protos.SessionLog(status="CHECKPOINT", checkpoint_path=save_path))


def basic_train_loop(
    supervisor: Supervisor,
    train_step_fn: Callable[..., Any],
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    master: str = "",
) -> None:
    """Call `train_step_fn(session, *args, **kwargs)` until the stop. After an AbortedError, go on in a new Session."""
    while True:
        try:
            with supervisor.managed_session(master) as session:
                while not supervisor.should_stop():
                    train_step_fn(session, *(args or ()), **(kwargs or {}))
            return
        except errors.AbortedError as error:
            _log.info("Training starts over after this error: %s", error)
