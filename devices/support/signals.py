"""Postpones Python's signal handlers, which otherwise run, and may raise, between any two calls of the main thread."""

from __future__ import annotations

import _signal as signal  # type: ignore[import-not-found]  # `signal` adds 20 us of enum lookups to each change
import threading
import time
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import NamedTuple, TypeVar, TypeVarTuple

from . import denormals

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")
Handler = Callable[[int, FrameType | None], object]
# Is given the function that runs the pending handlers, and calls it if they may run now.
Policy = Callable[[Callable[[], None]], None]

PAUSE_SECONDS = 0.05  # the longest single wait: a signal that comes just before one is noticed only after it
_INSISTING_SECONDS = 1.0  # launchers pass on a Ctrl-C that the terminal has sent already
_NUMBERS = tuple(sorted(signal.valid_signals()))

pending: dict[int, tuple[Handler, FrameType | None, float]] = {}  # with the time of each one's first arrival


def _never(deliver: Callable[[], None]) -> None:
    pass


def _at_once(deliver: Callable[[], None]) -> None:
    deliver()


class _State:
    """Only the main thread uses this."""

    policy: Policy | None = None  # None outside `held`
    outer_policy: Policy  # the one that the innermost `held` has replaced
    is_insistent = False
    seen: list[object]  # the handlers as `held` last found them
    handled: list[int]  # the signals among those that have a Python function


_state = _State()
_state.outer_policy = _at_once
_state.seen = []
_state.handled = []


class _Raised(BaseException):
    """Carries a handler's exception past the code that would take it for an op's failure."""


class _Postponing(NamedTuple):
    """Stands in for a handler."""

    handler: Handler

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if _state.policy is None:  # another signal has cut the restoring short
            self.handler(number, frame)
            return
        arrived = pending.setdefault(number, (self.handler, frame, time.monotonic()))[-1]
        _state.is_insistent |= number == signal.SIGINT and time.monotonic() - arrived > _INSISTING_SECONDS
        _state.policy(_deliver)


def _is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def is_holding() -> bool:
    """Whether this thread's signals are being postponed."""
    return _state.policy is _never and _is_main_thread()


def is_insistent() -> bool:
    """Whether Ctrl-C has been pressed again, some time after one that is still pending."""
    return _state.is_insistent


def held(function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """Call `function`, and only then the handlers of the signals that came meanwhile."""
    before = _state.policy
    outer_before = _state.outer_policy
    if before is _never or not _is_main_thread():
        return function(*arguments)
    stand_ins: dict[int, _Postponing] = {}
    try:
        _state.policy = _never
        _state.outer_policy = before or _at_once
        if before is None:
            _stand_in(stand_ins)
        return function(*arguments)
    except _Raised as carrier:
        if before is not None:
            raise
        error = carrier.args[0]
    finally:
        _state.policy = before
        _state.outer_policy = outer_before
        try:
            for number, stand_in in stand_ins.items():
                if signal.getsignal(number) is stand_in:
                    signal.signal(number, stand_in.handler)
        finally:
            if pending:
                (before or _at_once)(_deliver)
    raise error


def holding(function: Callable[..., Result]) -> Callable[..., Result]:
    """`function`, with each call made through `held`."""
    return partial(held, function)


def _stand_in(stand_ins: dict[int, _Postponing]) -> None:
    handlers = list(map(signal.getsignal, _NUMBERS))
    if handlers != _state.seen:
        _state.handled = [number for number, handler in zip(_NUMBERS, handlers, strict=True) if callable(handler)]
        _state.seen = handlers
    for number in _state.handled:
        handler = signal.getsignal(number)
        stand_ins[number] = handler if isinstance(handler, _Postponing) else _Postponing(handler)
        signal.signal(number, stand_ins[number])


def let_through(policy: Policy | None, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """Inside `held`, make a call that may take long with signals handled as they were outside, if `policy` agrees."""
    if not is_holding():
        return function(*arguments)
    outer = _state.outer_policy
    try:
        _state.policy = opened = (lambda deliver: outer(lambda: policy(deliver))) if policy else outer
        if pending:
            opened(_deliver)
        return function(*arguments)
    finally:
        _state.policy = _never


def poll(policy: Policy | None = None) -> None:
    """As `let_through`, for a moment."""
    if pending:
        let_through(policy, pending.keys)


def _deliver() -> None:
    before = _state.policy
    try:
        _state.policy = before and _at_once
        _state.is_insistent = False
        denormals.kept(_call_handlers)
    except Exception as error:
        if before is None:
            raise
        raise _Raised(error) from None
    finally:
        _state.policy = before


def _call_handlers() -> None:
    for number in sorted(pending)[:1]:
        handler, frame, _ = pending.pop(number)
        try:
            handler(number, frame)
        finally:
            _call_handlers()  # one that raises does not cancel the others
