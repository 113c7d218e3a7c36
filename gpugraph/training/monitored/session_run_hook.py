"""The interface between a monitored session and its hooks."""

from __future__ import annotations

from typing import Any, NamedTuple

from gpugraph.formats import protos
from gpugraph.framework.types import FeedDict
from gpugraph.session.session import Session
from gpugraph.training.monitored.coordinator import Coordinator


class SessionRunArgs(NamedTuple):
    """Arguments of `Session.run`: the caller's, or those that a hook adds to them."""

    fetches: Any
    feed_dict: FeedDict | None = None
    options: protos.RunOptions | None = None


class SessionRunValues(NamedTuple):
    """The values of a hook's own fetches, and the run's RunOptions and RunMetadata."""

    results: Any
    options: protos.RunOptions
    run_metadata: protos.RunMetadata


class SessionRunContext:
    """One run as hooks see it: the caller's `original_args`, and the underlying `session`."""

    def __init__(self, original_args: SessionRunArgs, session: Session) -> None:
        self.original_args = original_args
        self.session = session
        self.stop_requested = False

    def request_stop(self) -> None:
        """Make `should_stop()` true once this run is over."""
        self.stop_requested = True


class SessionRunHook:
    """Extends the runs of a monitored session. Override any of the methods."""

    def begin(self) -> None:
        """Called once, while the graph can still be changed."""

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        """Called whenever a Session has been made and its variables have values."""

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        """Called before each run. May return fetches, feeds and options to add to it."""
        return None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        """Called after each run that succeeds."""

    def end(self, session: Session) -> None:
        """Called before the Session closes, unless an error other than the end of the input closes it."""
