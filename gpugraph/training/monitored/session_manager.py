"""Makes Sessions whose variables have values: restored, initialized, or set by another Session of the same server."""

from __future__ import annotations

import logging
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpugraph.formats import protos
from gpugraph.formats.errors import FilePath
from gpugraph.framework import errors
from gpugraph.framework.graph import Graph, get_default_graph
from gpugraph.framework.types import FeedDict
from gpugraph.session.session import Session
from gpugraph.training.monitored.coordinator import TASK_LOST
from gpugraph.training.saving.checkpoint_files import get_checkpoint_state
from gpugraph.training.saving.saver import Saver
from gpugraph.training.types import Runnable

_LONGEST_PAUSE_SECS = 0.5  # looking again costs one small message to each server
_NOTICE_SECS = 10

_log = logging.getLogger("tensorflow")


class SessionManager:
    """Opens Sessions that are ready to train. A ready op gives the names of what has no value yet."""

    def __init__(
        self,
        local_init_op: Runnable | None = None,
        ready_op: Runnable | None = None,
        ready_for_local_init_op: Runnable | None = None,
        graph: Graph | None = None,
        recovery_wait_secs: float = 30,
        local_init_run_options: protos.RunOptions | None = None,
    ) -> None:
        if ready_for_local_init_op is not None and local_init_op is None:
            raise ValueError("ready_for_local_init_op says when to run local_init_op, which is None.")
        self._local_init_op = local_init_op
        self._local_init_options = local_init_run_options
        self._ready_op = ready_op
        self._ready_for_local_init_op = ready_for_local_init_op
        self._graph = graph or get_default_graph()
        self._pause_secs = min(recovery_wait_secs, _LONGEST_PAUSE_SECS)

    def prepare_session(
        self,
        master: str,
        init_op: Runnable | None = None,
        saver: Saver | None = None,
        checkpoint_dir: FilePath | None = None,
        checkpoint_filename_with_path: FilePath | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: protos.ConfigProto | None = None,
        init_feed_dict: FeedDict | None = None,
        init_fn: Callable[[Session], Any] | None = None,
    ) -> Session:
        """A Session restored from a checkpoint or, if there is none, set up by `init_op` and `init_fn`."""
        with self._opened(master, config) as session:
            patience = max_wait_secs if wait_for_checkpoint else 0
            if not self._restore(session, saver, checkpoint_dir, checkpoint_filename_with_path, patience):
                if init_op is None and not init_fn and self._local_init_op is None:
                    raise RuntimeError(
                        "The model is not initialized: no checkpoint was restored, and init_op, "
                        "init_fn and local_init_op are all None."
                    )
                if init_op is not None:
                    session.run(init_op, init_feed_dict)
                if init_fn:
                    init_fn(session)
            if problem := self._finish(session):
                raise RuntimeError(f"The model is still not ready after its initializers ran. {problem}")
            return session

    def recover_session(
        self,
        master: str,
        saver: Saver | None = None,
        checkpoint_dir: FilePath | None = None,
        checkpoint_filename_with_path: FilePath | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: protos.ConfigProto | None = None,
    ) -> tuple[Session, bool]:
        """A Session, and whether a checkpoint has made it ready."""
        with self._opened(master, config) as session:
            patience = max_wait_secs if wait_for_checkpoint else 0
            is_restored = self._restore(session, saver, checkpoint_dir, checkpoint_filename_with_path, patience)
            problem = self._finish(session)
            return session, is_restored and not problem

    def wait_for_session(
        self, master: str, config: protos.ConfigProto | None = None, max_wait_secs: float | None = float("inf")
    ) -> Session:
        """A Session on the server `master`, once the chief has given the variables their values."""
        end = time.monotonic() + (float("inf") if max_wait_secs is None else max_wait_secs)
        while True:
            try:
                return self._wait_in_one_session(master, config, end, max_wait_secs)
            except TASK_LOST as error:
                if time.monotonic() >= end:
                    raise
                _log.warning("The Session is made anew, after this error: %s", error)
                time.sleep(self._pause_secs)

    def _wait_in_one_session(
        self, master: str, config: protos.ConfigProto | None, end: float, max_wait_secs: float | None
    ) -> Session:
        notice_at = time.monotonic() + _NOTICE_SECS / 5
        with self._opened(master, config) as session:
            while problem := self._finish(session):
                if not master:
                    raise errors.DeadlineExceededError(
                        None,
                        None,
                        "No chief can ever initialize this Session, since it has no `master`. Pass is_chief=True, as "
                        f"every rank of an MPI job does, or the target of a tf.train.Server. {problem}",
                    )
                if time.monotonic() >= end:
                    waited = f"Gave up on the model, which was not ready within {max_wait_secs} seconds. {problem}"
                    raise errors.DeadlineExceededError(None, None, waited)
                if time.monotonic() >= notice_at:
                    _log.warning("Waiting for the chief to initialize the model. %s", textwrap.shorten(problem, 200))
                    notice_at = time.monotonic() + _NOTICE_SECS
                time.sleep(self._pause_secs)
            return session

    @contextmanager
    def _opened(self, master: str, config: protos.ConfigProto | None) -> Iterator[Session]:
        """A new Session, which stays open unless the block fails."""
        session = Session(master, self._graph, config)
        try:
            yield session
        except BaseException:
            session.close()
            raise

    def _restore(
        self,
        session: Session,
        saver: Saver | None,
        directory: FilePath | None,
        prefix: FilePath | None,
        patience: float,
    ) -> bool:
        if directory and prefix:
            raise ValueError("Give checkpoint_dir or checkpoint_filename_with_path, not both.")
        if saver and prefix:
            saver.restore(session, prefix)
            return True
        if not (saver and directory):
            return False
        end = time.monotonic() + patience
        while not ((state := get_checkpoint_state(directory)) and state.model_checkpoint_path):
            if time.monotonic() >= end:
                return False
            time.sleep(self._pause_secs)
        saver.restore(session, state.model_checkpoint_path)
        saver.recover_last_checkpoints(state.all_model_checkpoint_paths)
        return True

    def _finish(self, session: Session) -> str:
        """Run the local init op if the model allows it yet. Gives what keeps the model from being ready, or ""."""
        if self._local_init_op is not None:
            if problem := _unready(session, self._ready_for_local_init_op):
                return problem
            _log.info("Running local_init_op.")
            session.run(self._local_init_op, options=self._local_init_options)
            _log.info("Done running local_init_op.")
        return _unready(session, self._ready_op)


def _unready(session: Session, ready_op: Runnable | None) -> str:
    if ready_op is None:
        return ""
    try:
        names = np.asarray(session.run(ready_op))
    except errors.FailedPreconditionError as error:
        if "uninitialized" not in error.message:
            raise
        return error.message
    # An op, or `assert_variables_initialized`, says all is well by not failing.
    missing = [name.decode() for name in names.flat if isinstance(name, bytes)]
    return f"Variables not initialized: {', '.join(missing)}" if missing else ""
