"""The errors that running a graph can raise: `tf.errors`."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from gpugraph.formats.protos import NodeDef
    from gpugraph.framework.operation import Operation

OK, CANCELLED, UNKNOWN, INVALID_ARGUMENT, DEADLINE_EXCEEDED, NOT_FOUND, ALREADY_EXISTS, PERMISSION_DENIED = range(8)
RESOURCE_EXHAUSTED, FAILED_PRECONDITION, ABORTED, OUT_OF_RANGE, UNIMPLEMENTED, INTERNAL = range(8, 14)
UNAVAILABLE, DATA_LOSS, UNAUTHENTICATED = range(14, 17)

_BY_CODE: dict[int, type[OpError]] = {}


class OpError(Exception):
    """An op failed. `op` is the Operation, where there is one."""

    _code: ClassVar[int] = UNKNOWN

    def __init__(
        self, node_def: NodeDef | None, op: Operation | None, message: str, error_code: int | None = None
    ) -> None:
        super().__init__(message)
        self._node_def = node_def
        self.op = op
        self.message = message
        self.error_code = self._code if error_code is None else error_code

    def __init_subclass__(cls, code: int | None = None) -> None:
        if code is not None:
            cls._code = code
            _BY_CODE[code] = cls

    @property
    def node_def(self) -> NodeDef | None:
        """The NodeDef of the op that failed, or None."""
        return self.op.node_def if self._node_def is None and self.op is not None else self._node_def

    def __reduce__(self) -> tuple[type[OpError], tuple[None, None, str], dict[str, int]]:
        return type(self), (None, None, self.message), {"error_code": self.error_code}


class _CodedError(OpError):
    """An error whose class decides its code."""

    def __init__(self, node_def: NodeDef | None, op: Operation | None, message: str) -> None:
        super().__init__(node_def, op, message)


class CancelledError(_CodedError, code=CANCELLED):
    """The op was cancelled, as when its queue or its Session closes."""


class UnknownError(OpError, code=UNKNOWN):
    """A failure that fits no other class, such as most exceptions in a `py_func`."""


class InvalidArgumentError(_CodedError, code=INVALID_ARGUMENT):
    """An input has a shape or a value that the op cannot take, or a placeholder was not fed."""


class DeadlineExceededError(_CodedError, code=DEADLINE_EXCEEDED):
    """The run outlasted its timeout."""


class NotFoundError(_CodedError, code=NOT_FOUND):
    """A file, a key or a kernel does not exist."""


class AlreadyExistsError(_CodedError, code=ALREADY_EXISTS):
    """Something to be created exists already."""


class PermissionDeniedError(_CodedError, code=PERMISSION_DENIED):
    """The operating system refused access."""


class ResourceExhaustedError(_CodedError, code=RESOURCE_EXHAUSTED):
    """Memory or disk space ran out."""


class FailedPreconditionError(_CodedError, code=FAILED_PRECONDITION):
    """The Session is not in the state that the op needs, as with an uninitialised variable."""


class AbortedError(_CodedError, code=ABORTED):
    """Something concurrent stopped the op."""


class OutOfRangeError(_CodedError, code=OUT_OF_RANGE):
    """An input has come to its end."""


class UnimplementedError(_CodedError, code=UNIMPLEMENTED):
    """The op does not support what was asked of it."""


class InternalError(_CodedError, code=INTERNAL):
    """A fault in the runtime or in a device's driver."""


class UnavailableError(_CodedError, code=UNAVAILABLE):
    """A service cannot be reached for now."""


class DataLossError(_CodedError, code=DATA_LOSS):
    """A file is damaged."""


class UnauthenticatedError(_CodedError, code=UNAUTHENTICATED):
    """Credentials are missing or wrong."""


class OperatorNotAllowedInGraphError(TypeError):
    """A symbolic tensor was used where Python needs a value."""


def exception_type_from_error_code(error_code: int) -> type[OpError]:
    """The error class for a code."""
    return _BY_CODE[error_code]


def error_code_from_exception_type(cls: type[OpError]) -> int:
    """The code of an error class."""
    return cls._code
