"""`tf.logging`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.platform import logs as _logs
from gpugraph.platform.logs import (
    DEBUG as DEBUG, ERROR as ERROR, FATAL as FATAL, INFO as INFO, WARN as WARN, debug as debug, error as error,
    fatal as fatal, flush as flush, get_verbosity as get_verbosity, info as info, log as log,
    log_every_n as log_every_n, log_first_n as log_first_n, log_if as log_if, set_verbosity as set_verbosity,
    warning as warning,
)

vlog = log
warn = warning

_logs.add_stderr_handler()

if _typing.TYPE_CHECKING:
    from gpugraph.platform.logs import TaskLevelStatusMessage as TaskLevelStatusMessage

_namespaces.complete(__name__)
