"""Turns the exceptions of kernels, file formats and the operating system into `tf.errors`."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from gpugraph import devices
from gpugraph.formats.errors import DamagedFileError
from gpugraph.framework import errors

# The first match wins, so subclasses come before their bases.
_CLASSES: tuple[tuple[tuple[type[BaseException], ...], type[errors.OpError]], ...] = (
    ((DamagedFileError,), errors.DataLossError),
    ((devices.FailedPrecondition, IsADirectoryError, NotADirectoryError), errors.FailedPreconditionError),
    ((devices.OutOfRange, StopIteration), errors.OutOfRangeError),
    ((devices.DeviceFailure,), errors.InternalError),
    ((FileNotFoundError,), errors.NotFoundError),
    ((FileExistsError,), errors.AlreadyExistsError),
    ((PermissionError,), errors.PermissionDeniedError),
    ((TimeoutError,), errors.DeadlineExceededError),
    ((MemoryError,), errors.ResourceExhaustedError),
    ((NotImplementedError,), errors.UnimplementedError),
    ((ValueError, TypeError, IndexError), errors.InvalidArgumentError),
)


def op_error_class(error: BaseException) -> type[errors.OpError]:
    """The class that TF raises for the same fault."""
    if isinstance(error, errors.OpError):
        return errors.exception_type_from_error_code(error.error_code)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return errors.ResourceExhaustedError
    return next((op_error for causes, op_error in _CLASSES if isinstance(error, causes)), errors.UnknownError)


@contextmanager
def translated_file_errors() -> Iterator[None]:
    """Raise the block's file errors as `tf.errors`. Also a decorator."""
    try:
        yield
    except (OSError, DamagedFileError) as error:
        raise op_error_class(error)(None, None, str(error)) from None
