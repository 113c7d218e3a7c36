"""The kernels of Transfers. They run on accelerators only."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol, Self

import numpy as np

from .registry import Need, kernel
from .xp import Array, Namespace


class Accelerator(Protocol):
    """The part of a Backend that moves arrays."""

    def download(self, values: Sequence[Array | None]) -> list[np.ndarray | None]: ...

    def copy_from(self, source: Self, values: Sequence[Array | None]) -> list[Array | None]: ...


@kernel("Upload", view=True, is_internal=True)  # a fed CuPy array is not copied
def upload(xp: Namespace, x: Array) -> Array:
    return xp.asarray(x)


@kernel("Download", needs=(Need.BACKEND,), host_outputs=True, opaque=True, is_internal=True)
def download(xp: Namespace, *values: Array | None, backend: Accelerator) -> list[np.ndarray | None]:
    return backend.download(values)


@kernel("PeerCopy", needs=(Need.BACKEND,), opaque=True, is_internal=True)
def peer_copy(xp: Namespace, *values: Array | None, backend: Accelerator, source: Accelerator) -> list[Array | None]:
    return backend.copy_from(source, values)
