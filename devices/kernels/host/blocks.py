"""Evaluates elementwise formulas on the host in blocks, which the threads share and whose temporaries stay in cache."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps

import numpy as np

from ..xp import Array, Namespace
from .workers import in_parallel

MIN_SPLIT = 1 << 15  # elements; with fewer, threads spend their time handing over the GIL
MAX_BLOCK = 1 << 17


def joined_blocks(compute: Callable[[slice], np.ndarray], size: int) -> np.ndarray:
    """The vector of `size` elements of which `compute` gives any slice."""
    if size < MIN_SPLIT:
        return compute(slice(0, size))
    count = -(-size // (2 * MAX_BLOCK)) * 2  # not by the number of threads, which must not change a result
    blocks = [np.empty(0)] * count

    def fill(index: int) -> None:
        blocks[index] = compute(slice(size * index // count, size * (index + 1) // count))

    in_parallel([partial(fill, index) for index in range(count)])
    return np.concatenate(blocks)


def in_blocks(function: Callable[..., Array]) -> Callable[..., Array]:
    """Let an elementwise `function(xp, *arrays)` take large host arrays in blocks. A lone element comes as a scalar."""

    @wraps(function)
    def blocked(xp: Namespace, *arrays: Array) -> Array:
        if not isinstance(arrays[0], np.ndarray):
            return function(xp, *arrays)
        on_host: list[np.ndarray] = [np.asarray(each) for each in arrays]
        if (whole := np.broadcast(*on_host)).size < MIN_SPLIT:
            return function(xp, *arrays)
        flat = [each.reshape(()) if each.size == 1 else np.broadcast_to(each, whole.shape).ravel() for each in on_host]

        def compute(part: slice) -> np.ndarray:
            return np.asarray(function(xp, *(each[part] if each.ndim else each for each in flat)))

        return xp.asarray(joined_blocks(compute, whole.size).reshape(whole.shape))

    return blocked
