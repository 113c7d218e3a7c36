"""What kernels raise. They also use ValueError for a bad input, MemoryError, TimeoutError and NotImplementedError."""

from __future__ import annotations

from .program import Origin


class FailedPrecondition(Exception):
    """The Session is not in the state that the op needs."""


class OutOfRange(Exception):
    """A counter or an input has come to its end."""


class Cancelled(Exception):
    """The Session was closed during the run."""


class Aborted(Exception):
    """The Session's server was reset."""


class DeviceFailure(Exception):
    """A device or its driver failed."""


class OpFailed(Exception):
    """An op could not be placed or run. Kernels state the fact, as `cause`; this adds the node."""

    def __init__(self, cause: Exception, origin: Origin, device: str = "") -> None:
        super().__init__(f"{cause} (in '{origin.name}')")
        self.cause = cause
        self.origin = origin
        self.device = device


# What kernels raise for inputs that they cannot take. Anything else is a bug.
INPUT_ERRORS = (
    ValueError,
    TypeError,
    IndexError,
    OverflowError,
    FailedPrecondition,
    NotImplementedError,
    MemoryError,
    OSError,
)
