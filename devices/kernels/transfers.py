"""The copies between devices that placement inserts. They run on GPUs only."""

from __future__ import annotations

from typing import Any

from .registry import Array, Namespace, kernel


@kernel("Upload", view=True)  # a fed CuPy array is not copied
def upload(xp: Namespace, x: Array) -> Array:
    return xp.asarray(x)


@kernel("Download", host_outputs=True, opaque=True)
def download(xp: Namespace, *values: Array | None) -> list[Array | None]:
    return xp.traffic.download(values)


@kernel("PeerCopy", opaque=True)
def peer_copy(xp: Namespace, *values: Array | None, source: Any) -> list[Array | None]:
    return xp.traffic.copy_from(source.traffic, values)
