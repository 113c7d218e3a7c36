"""Evaluates single kernels on the host, for folding and for static values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ...ir.errors import INPUT_ERRORS
from ...support import denormals
from .. import KERNELS
from ..random.sampling import RandomState, Stream
from . import HOST_XP


def has_kernel(op: str) -> bool:
    """Whether there is a kernel of this name that may be called outside a run."""
    kernel = KERNELS.find(op)
    return kernel is not None and not kernel.is_host_call


def as_outputs(result: Any) -> list[np.ndarray]:
    """What a kernel returned on the host, as a list of arrays. NumPy gives scalars where CuPy gives 0-d arrays."""
    results = result if isinstance(result, tuple | list) else () if result is None else (result,)
    return [np.asarray(each, object if isinstance(each, bytes) else None) for each in results]


def try_on_host(op: str, inputs: Sequence[np.ndarray], attrs: Mapping[str, Any]) -> list[np.ndarray] | None:
    """A stateless kernel's outputs, or None for bad inputs: the error belongs to the run, which may never reach it."""
    try:
        with np.errstate(all="ignore"):
            return as_outputs(denormals.flushed(KERNELS[op].bind(HOST_XP, attrs), *inputs))
    except INPUT_ERRORS:
        return None


def random_words(seed: int, seed2: int) -> Iterator[int]:
    """The endless 32-bit words of TensorFlow's stream for two seeds. Two zeros give a new stream each time."""
    state, blocks = RandomState(HOST_XP), 256
    while True:
        yield from Stream(HOST_XP, state, seed, seed2, blocks).words(4 * blocks).reshape(-1).tolist()
