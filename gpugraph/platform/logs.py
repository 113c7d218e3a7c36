"""`tf.logging`. It writes to the logger "tensorflow", which programs also configure by that name."""

import collections
import logging
import sys
from typing import Any

DEBUG = logging.DEBUG
INFO = logging.INFO
WARN = logging.WARNING
ERROR = logging.ERROR
FATAL = logging.CRITICAL


class _StderrHandler(logging.StreamHandler):
    """Follows `sys.stderr` when a notebook or a test replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr
        super().emit(record)


_LOGGER = logging.getLogger("tensorflow")

debug = _LOGGER.debug
info = _LOGGER.info
warning = _LOGGER.warning
error = _LOGGER.error
fatal = _LOGGER.critical
log = _LOGGER.log

_calls_by_line: collections.Counter[tuple[str, int]] = collections.Counter()


def add_stderr_handler() -> None:
    """Has the logger print, unless it has a handler. This waits for a use, as `import gpugraph` changes no logger."""
    if not _LOGGER.handlers:
        handler = _StderrHandler()
        handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
        _LOGGER.addHandler(handler)


def get_logger() -> logging.Logger:
    """The logger behind `tf.logging`."""
    add_stderr_handler()
    return _LOGGER


def get_verbosity() -> int:
    """The lowest level that is logged."""
    return _LOGGER.getEffectiveLevel()


def set_verbosity(v: int | str) -> None:
    """Logs messages of level `v` and above."""
    _LOGGER.setLevel(v)


def TaskLevelStatusMessage(msg: Any) -> None:
    """Logs an error."""
    error(msg, stacklevel=2)


def flush() -> None:
    """Writes out what the logger's handlers hold back."""
    for handler in _LOGGER.handlers:
        handler.flush()


def log_if(level: int, msg: Any, condition: Any, *args: Any) -> None:
    """Logs if `condition` is true."""
    if condition:
        log(level, msg, *args, stacklevel=2)


def log_every_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Logs the first call from a line, and each `n`th after it."""
    if _count_call() % n == 0:
        log(level, msg, *args, stacklevel=2)


def log_first_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Logs the first `n` calls from a line."""
    if _count_call() < n:
        log(level, msg, *args, stacklevel=2)


def _count_call() -> int:
    """Returns how many calls the user's line has made before this one."""
    caller = sys._getframe(2)
    line = caller.f_code.co_filename, caller.f_lineno
    _calls_by_line[line] += 1
    return _calls_by_line[line] - 1
