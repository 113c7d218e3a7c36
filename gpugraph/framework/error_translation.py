"""Turns the exceptions of kernels, file formats and the operating system into `tf.errors`."""

from __future__ import annotations

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gpugraph import devices
from gpugraph.formats.errors import DamagedFileError
from gpugraph.framework import errors


class _Rule(NamedTuple):
    causes: tuple[type[BaseException], ...]
    op_error: type[errors.OpError]
    in_callbacks: bool = False  # TF tells only these apart when a user's function raises them


# The first match wins, so subclasses come before their bases. Anything else is an UnknownError.
_RULES = (
    _Rule((DamagedFileError,), errors.DataLossError),
    _Rule((devices.FailedPrecondition, IsADirectoryError, NotADirectoryError), errors.FailedPreconditionError),
    _Rule((devices.OutOfRange,), errors.OutOfRangeError),
    _Rule((StopIteration,), errors.OutOfRangeError, in_callbacks=True),
    _Rule((devices.Cancelled,), errors.CancelledError),
    _Rule((devices.Aborted,), errors.AbortedError),
    _Rule((devices.DeviceFailure,), errors.InternalError),
    _Rule((FileNotFoundError,), errors.NotFoundError),
    _Rule((FileExistsError,), errors.AlreadyExistsError),
    _Rule((PermissionError,), errors.PermissionDeniedError),
    _Rule((TimeoutError,), errors.DeadlineExceededError),
    _Rule((MemoryError,), errors.ResourceExhaustedError, in_callbacks=True),
    _Rule((NotImplementedError,), errors.UnimplementedError, in_callbacks=True),
    _Rule((ValueError, TypeError), errors.InvalidArgumentError, in_callbacks=True),
    _Rule((IndexError,), errors.InvalidArgumentError),
)


def op_error_class(error: BaseException) -> type[errors.OpError]:
    """The class that TF raises for the same fault."""
    if isinstance(error, errors.OpError):
        return errors.exception_type_from_error_code(error.error_code)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return errors.ResourceExhaustedError
    return _first_match(error, _RULES)


def callback_error_class(error: BaseException) -> type[errors.OpError]:
    """The class that TF raises when a user's function, as in `py_func`, raises `error`."""
    return _first_match(error, (rule for rule in _RULES if rule.in_callbacks))


def _first_match(error: BaseException, rules: Iterable[_Rule]) -> type[errors.OpError]:
    return next((rule.op_error for rule in rules if isinstance(error, rule.causes)), errors.UnknownError)


@contextmanager
def translated_file_errors() -> Iterator[None]:
    """Raise the block's file errors as `tf.errors`. Also a decorator."""
    try:
        yield
    except (OSError, DamagedFileError) as error:
        raise op_error_class(error)(None, None, str(error)) from None
