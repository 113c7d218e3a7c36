"""The times and limits of a cluster. docs/hosts.md states them."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field

from gpugraph.devices import switch_from_environment

PROTOCOL = 1  # goes up with each release that changes task.proto, the IR or what a kernel takes
INSECURE = "GPUGRAPH_CLUSTER_INSECURE"

MAX_CHUNK_BYTES = 16 << 20  # of one gRPC message, unless TensorFlow's own clients are served
MAX_CALL_BYTES = 64 << 30  # of all the arrays of a request or a reply
MAX_RANK = 32
MAX_SESSIONS = 4096  # on one task
MAX_LANES = 1024  # the calls that one Session has under way on one task
MAX_STREAMS = 8192  # on one task
MAX_MASTER_SESSIONS = 256  # of TensorFlow's own clients, on one task


def _seconds(name: str, default: float) -> float:
    text = os.environ.get(name) or str(default)
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 1 <= seconds <= 1e6:
        raise ValueError(f"{name} is {text!r}; it must be a number of seconds from 1 to 1000000.")
    return seconds


@dataclass(frozen=True)
class Settings:
    """What the environment asks for. The shares of `timeout` below add up to less than all of it."""

    timeout: float = field(default_factory=lambda: _seconds("GPUGRAPH_CLUSTER_TIMEOUT", 20))  # to give a task up
    start_timeout: float = field(default_factory=lambda: _seconds("GPUGRAPH_CLUSTER_START_TIMEOUT", 300))
    is_insecure: bool = field(default_factory=lambda: switch_from_environment(INSECURE))

    @property
    def ping_interval(self) -> float:
        return 0.1 * self.timeout

    @property
    def ping_timeout(self) -> float:
        return 0.45 * self.timeout

    @property
    def retry_time(self) -> float:
        """For how long after a connection breaks a request is sent again."""
        return 0.15 * self.timeout

    @property
    def connect_timeout(self) -> float:
        return 0.2 * self.timeout

    @property
    def lease(self) -> float:
        """How long a task keeps the state of a Session that has no connection to it."""
        return self.timeout
