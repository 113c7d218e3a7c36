"""Runs of a Session with the hooks' calls around them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gpugraph.formats import protos
from gpugraph.framework import errors
from gpugraph.framework.types import FeedDict
from gpugraph.session.session import Session
from gpugraph.training.monitored.coordinator import Coordinator
from gpugraph.training.monitored.session_run_hook import (
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)


class HookedSession:
    """Calls each hook's `before_run` and `after_run`. `coord` has the errors of the Session's input threads."""

    def __init__(self, sess: Session, hooks: Sequence[SessionRunHook], coord: Coordinator | None = None) -> None:
        self._session = sess
        self._hooks = hooks
        self._coord = coord
        self._should_stop = False

    def should_stop(self) -> bool:
        """Whether a hook has asked to stop."""
        return self._should_stop

    def run(
        self,
        fetches: Any,
        feed_dict: FeedDict | None = None,
        options: protos.RunOptions | None = None,
        run_metadata: protos.RunMetadata | None = None,
    ) -> Any:
        """As `Session.run`, together with what the hooks add."""
        if self._should_stop:
            raise RuntimeError(
                "The session was asked to stop, and runs nothing more. Check should_stop() before run()."
            )
        context = SessionRunContext(SessionRunArgs(fetches, feed_dict), self._session)
        requests = [hook.before_run(context) for hook in self._hooks]
        # A flat list, where the fetches allow one, takes the quickest way through `Session.run`.
        is_list = type(fetches) is list
        all_fetches = [*fetches] if is_list else [fetches]
        count = len(all_fetches)
        all_options = (
            protos.RunOptions() if options is None else protos.RunOptions.FromString(options.SerializeToString())
        )
        for request in filter(None, requests):
            if request.fetches is not None:
                all_fetches.append(request.fetches)
            if request.feed_dict:
                feed_dict = _merged_feeds(feed_dict or {}, request.feed_dict)
            if request.options is not None:
                _merge_options(all_options, request.options)
        run_metadata = protos.RunMetadata() if run_metadata is None else run_metadata
        try:
            values = self._session.run(all_fetches, feed_dict, all_options, run_metadata)
        except errors.OpError:
            if self._coord is not None:  # a failed input thread closes its queue, which is only the symptom
                self._coord.raise_requested_exception()
            raise
        results = iter(values[count:])
        for hook, asked in zip(self._hooks, requests, strict=True):
            own = None if asked is None or asked.fetches is None else next(results)
            hook.after_run(context, SessionRunValues(own, all_options, run_metadata))
        self._should_stop |= context.stop_requested
        return values[:count] if is_list else values[0]


def _merged_feeds(feeds: FeedDict, more: FeedDict) -> FeedDict:
    if twice := feeds.keys() & more.keys():
        raise RuntimeError(f"A hook feeds tensors that the caller or another hook feeds too: {list(twice)}")
    return {**feeds, **more}


def _merge_options(options: protos.RunOptions, more: protos.RunOptions) -> None:
    """Keep the higher of two settings."""
    highest = {name: max(getattr(options, name), getattr(more, name)) for name in ("trace_level", "timeout_in_ms")}
    options.MergeFrom(more)
    options.MergeFrom(protos.RunOptions(**highest))
