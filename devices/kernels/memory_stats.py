"""What a backend says of its memory."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from .registry import Need, kernel
from .xp import Array, Namespace


class Device(Protocol):
    """What these kernels need of a backend."""

    memory_limit: int

    def bytes_in_use(self) -> int: ...
    def peak_bytes(self) -> int: ...


@kernel("BytesInUse", needs=(Need.BACKEND,), opaque=True)
def bytes_in_use(xp: Namespace, *, backend: Device) -> Array:
    return xp.full((), backend.bytes_in_use(), np.int64)


@kernel("MaxBytesInUse", needs=(Need.BACKEND,), opaque=True)
def max_bytes_in_use(xp: Namespace, *, backend: Device) -> Array:
    return xp.full((), backend.peak_bytes(), np.int64)


@kernel("BytesLimit", needs=(Need.BACKEND,), opaque=True)
def bytes_limit(xp: Namespace, *, backend: Device) -> Array:
    return xp.full((), backend.memory_limit, np.int64)
