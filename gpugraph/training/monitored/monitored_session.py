"""Sessions that initialize or restore their model, run its input threads, and call hooks around each run."""

from __future__ import annotations

import inspect
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from types import TracebackType
from typing import Any, Self, TypeVar

from gpugraph.formats import protos
from gpugraph.formats.errors import FilePath
from gpugraph.framework import errors
from gpugraph.framework.graph import Graph, get_default_graph
from gpugraph.framework.types import FeedDict
from gpugraph.session.session import Session
from gpugraph.training.monitored.coordinator import TASK_LOST, Coordinator
from gpugraph.training.monitored.hooked_session import HookedSession
from gpugraph.training.monitored.queue_runner import start_queue_runners
from gpugraph.training.monitored.saving_hooks import CheckpointSaverHook, StepCounterHook, SummarySaverHook
from gpugraph.training.monitored.scaffold import Scaffold
from gpugraph.training.monitored.session_manager import SessionManager
from gpugraph.training.monitored.session_run_hook import (
    SessionRunHook,
)

_T = TypeVar("_T")
_DEFAULT: Any = object()
_END_OF_INPUT = (errors.OutOfRangeError, StopIteration)
_RETRY_PAUSE_SECS = 0.1

_log = logging.getLogger("tensorflow")


class SessionCreator:
    """Makes the Sessions of a MonitoredSession."""

    def create_session(self) -> Session:
        """A Session that is ready to run."""
        raise NotImplementedError(f"create_session is not implemented for {self}.")


def _manager_of(scaffold: Scaffold) -> SessionManager:
    scaffold.finalize()
    return SessionManager(scaffold.local_init_op, scaffold.ready_op, scaffold.ready_for_local_init_op)


class ChiefSessionCreator(SessionCreator):
    """Makes Sessions that restore the newest checkpoint, or else initialize the model."""

    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: protos.ConfigProto | None = None,
        checkpoint_dir: FilePath | None = None,
        checkpoint_filename_with_path: FilePath | None = None,
    ) -> None:
        self._scaffold = scaffold or Scaffold()
        self._master = master
        self._config = config
        self._checkpoint = checkpoint_dir, checkpoint_filename_with_path

    def create_session(self) -> Session:
        scaffold = self._scaffold
        return _manager_of(scaffold).prepare_session(
            self._master,
            scaffold.init_op,
            scaffold.saver,
            *self._checkpoint,
            config=self._config,
            init_feed_dict=scaffold.init_feed_dict,
            init_fn=scaffold.init_fn,
        )


class WorkerSessionCreator(SessionCreator):
    """Makes Sessions on the server `master`, after waiting for a chief to initialize the model there."""

    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: protos.ConfigProto | None = None,
        max_wait_secs: float = 1800,
    ) -> None:
        self._scaffold = scaffold or Scaffold()
        self._master = master
        self._config = config
        self._max_wait_secs = max_wait_secs

    def create_session(self) -> Session:
        return _manager_of(self._scaffold).wait_for_session(self._master, self._config, self._max_wait_secs)


class _MonitoredSession:
    """What the two kinds of monitored session share. After one of the errors `_RECOVERABLE` it starts afresh."""

    _RECOVERABLE: tuple[type[Exception], ...] = ()

    class StepContext:
        """What the function given to `run_step_fn` can use. Runs of `session` pass the hooks by."""

        def __init__(self, session: Session, run_with_hooks_fn: Callable[..., Any]) -> None:
            self.session = session
            self.run_with_hooks = run_with_hooks_fn

        def request_stop(self) -> None:
            """Leave the monitored session's `with` block."""
            raise StopIteration("request_stop() was called in a step_fn.")

    def __init__(self, creator: SessionCreator, hooks: Iterable[SessionRunHook] | None, grace_secs: float) -> None:
        self._creator = creator
        self._hooks = list(hooks or ())
        self._grace_secs = grace_secs
        self._open_session: Session | None = None
        self._graph = get_default_graph()
        self._was_finalized = self._graph.finalized
        for hook in self._hooks:
            hook.begin()
        self._open()

    @property
    def graph(self) -> Graph | None:
        """The Session's graph; None once it is closed."""
        return None if self._open_session is None else self._open_session.graph

    def run(
        self,
        fetches: Any,
        feed_dict: FeedDict | None = None,
        options: protos.RunOptions | None = None,
        run_metadata: protos.RunMetadata | None = None,
    ) -> Any:
        """As `Session.run`, together with what the hooks add. An input thread's error is raised here."""
        return self._recovering(partial(self._run_with_hooks, fetches, feed_dict, options, run_metadata))

    def run_step_fn(self, step_fn: Callable[[StepContext], _T]) -> _T:
        """Return `step_fn(step_context)`, which may make several runs. After a recovery it starts over."""
        if list(inspect.signature(step_fn).parameters) != ["step_context"]:
            raise ValueError("`step_fn` must have one argument, named `step_context`.")
        return self._recovering(lambda: step_fn(self.StepContext(self._session, self._run_with_hooks)))

    def should_stop(self) -> bool:
        """Whether a hook or an input thread has asked to stop, or the session is closed."""
        if self._open_session is None:
            return True
        if self._coord.should_stop():
            try:
                self._coord.raise_requested_exception()
            except self._RECOVERABLE as error:
                self._reopen(error)
                return False
            except Exception:
                if not self._RECOVERABLE:
                    raise
            return True  # `close` raises the error, if there is one
        return self._hooked.should_stop()

    def close(self) -> None:
        """Call the hooks' `end`, stop the input threads and close the Session."""
        self._close(is_clean=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        is_clean = kind is None or issubclass(kind, _END_OF_INPUT)
        self._close(is_clean)
        return is_clean

    def _tf_sess(self) -> Session | None:
        return self._open_session

    def _open(self) -> None:
        while True:
            try:
                return self._open_once()
            except self._RECOVERABLE as error:
                _log.warning("The Session is made anew, after this error: %s", error)
                time.sleep(_RETRY_PAUSE_SECS)

    def _open_once(self) -> None:
        self._coord = Coordinator(clean_stop_exception_types=())
        self._open_session = self._creator.create_session()
        self._hooked = HookedSession(self._open_session, self._hooks, self._coord)
        try:
            start_queue_runners(self._session, self._coord)
            for hook in self._hooks:
                hook.after_create_session(self._session, self._coord)
        except BaseException as error:
            self._coord.request_stop(error)
            self._shut_down(is_clean=False)
            raise

    def _reopen(self, error: Exception) -> None:
        _log.warning("The Session is closed and a new one made, after this error: %s", error)
        self._coord.request_stop(error)  # so that the queues which other workers share stay open
        self._shut_down(is_clean=False)
        with self._graph.as_default():
            self._open()

    def _recovering(self, work: Callable[[], _T]) -> _T:
        while True:
            self._check_open()
            try:
                return work()
            except self._RECOVERABLE as error:
                self._reopen(error)

    @property
    def _session(self) -> Session:
        return self._check_open()

    def _check_open(self) -> Session:
        if self._open_session is None:
            raise RuntimeError("Session is already closed.")
        return self._open_session

    def _close(self, is_clean: bool) -> None:
        self._check_open()
        try:
            for hook in self._hooks if is_clean else ():
                hook.end(self._session)
        finally:
            if not self._was_finalized:
                self._graph._unsafe_unfinalize()
            self._shut_down(is_clean)

    def _shut_down(self, is_clean: bool) -> None:
        """End the input threads and the Session. If nothing else has gone wrong, raise the threads' error."""
        session = self._session
        self._open_session = None
        try:
            self._coord.request_stop()
            if is_clean:
                self._coord.join(stop_grace_period_secs=self._grace_secs, ignore_live_threads=True)
            else:  # Ctrl-C does not wait out the grace period for a thread that is blocked
                with suppress(Exception):
                    self._coord.join(stop_grace_period_secs=min(self._grace_secs, 1), ignore_live_threads=True)
        finally:
            session.close()

    def _run_with_hooks(self, *args: Any, **kwargs: Any) -> Any:
        self._check_open()
        return self._hooked.run(*args, **kwargs)


class MonitoredSession(_MonitoredSession):
    """A session with hooks, input threads and a ready model. Its `with` block ends quietly at the end of the input.

    After an AbortedError or an UnavailableError it makes a new Session, from the newest checkpoint, and runs again.
    """

    _RECOVERABLE = TASK_LOST

    def __init__(
        self,
        session_creator: SessionCreator | None = None,
        hooks: Iterable[SessionRunHook] | None = None,
        stop_grace_period_secs: float = 120,
    ) -> None:
        super().__init__(session_creator or ChiefSessionCreator(), hooks, stop_grace_period_secs)


class SingularMonitoredSession(_MonitoredSession):
    """A monitored session that keeps one Session for life: it recovers from no error."""

    def __init__(
        self,
        hooks: Iterable[SessionRunHook] | None = None,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: protos.ConfigProto | None = None,
        checkpoint_dir: FilePath | None = None,
        stop_grace_period_secs: float = 120,
        checkpoint_filename_with_path: FilePath | None = None,
    ) -> None:
        creator = ChiefSessionCreator(scaffold, master, config, checkpoint_dir, checkpoint_filename_with_path)
        super().__init__(creator, hooks, stop_grace_period_secs)

    def raw_session(self) -> Session | None:
        """The underlying Session; None once it is closed."""
        return self._open_session


def MonitoredTrainingSession(
    master: str = "",
    is_chief: bool = True,
    checkpoint_dir: FilePath | None = None,
    scaffold: Scaffold | None = None,
    hooks: Sequence[SessionRunHook] | None = None,
    chief_only_hooks: Sequence[SessionRunHook] | None = None,
    save_checkpoint_secs: float | None = _DEFAULT,
    save_summaries_steps: int | None = _DEFAULT,
    save_summaries_secs: float | None = _DEFAULT,
    config: protos.ConfigProto | None = None,
    stop_grace_period_secs: float = 120,
    log_step_count_steps: int | None = 100,
    max_wait_secs: float = 7200,
    save_checkpoint_steps: int | None = _DEFAULT,
    summary_dir: FilePath | None = None,
) -> MonitoredSession:
    """A MonitoredSession that resumes from `checkpoint_dir` and writes checkpoints and summaries there.

    By default a checkpoint is written every 600 seconds and summaries every 100 steps; None turns either off.
    A session that is not the chief's writes nothing, and waits for the chief to initialize the model on `master`.
    """
    scaffold = scaffold or Scaffold()
    if not is_chief:
        worker = WorkerSessionCreator(scaffold, master, config, max_wait_secs)
        return MonitoredSession(worker, hooks, stop_grace_period_secs)
    all_hooks = list(chief_only_hooks or ())
    summary_dir = summary_dir or checkpoint_dir
    if summary_dir:
        if log_step_count_steps and log_step_count_steps > 0:
            all_hooks.append(StepCounterHook(log_step_count_steps, output_dir=summary_dir))
        steps, secs = _intervals(save_summaries_steps, save_summaries_secs, default=(100, None))
        if steps or secs:
            all_hooks.append(SummarySaverHook(steps, secs, summary_dir, scaffold=scaffold))
    steps, secs = _intervals(save_checkpoint_steps, save_checkpoint_secs, default=(None, 600))
    if checkpoint_dir and (steps or secs):
        all_hooks.append(CheckpointSaverHook(checkpoint_dir, secs, steps, scaffold=scaffold))
    chief = ChiefSessionCreator(scaffold, master, config, checkpoint_dir)
    return MonitoredSession(chief, [*all_hooks, *(hooks or ())], stop_grace_period_secs)


def _intervals(
    steps: int | None, secs: float | None, default: tuple[int | None, float | None]
) -> tuple[int | None, float | None]:
    """An interval in steps and one in seconds, each None if it is off."""
    if steps is _DEFAULT and secs is _DEFAULT:
        return default
    return steps if _is_on(steps) else None, secs if _is_on(secs) else None


def _is_on(interval: float | None) -> bool:
    return interval is not _DEFAULT and interval is not None and interval > 0
