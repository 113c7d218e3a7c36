"""The element of a given rank."""

from __future__ import annotations

import numpy as np

from ..registry import kernel, shape_text
from ..xp import Array, Namespace


@kernel("NthElement", host_inputs=("n",))
def nth_element(xp: Namespace, x: Array, n: np.ndarray, *, reverse: bool) -> Array:
    if n.ndim or not x.ndim or not 0 <= n < x.shape[-1]:
        raise ValueError(f"n must be one position along the last axis of {shape_text(x.shape)}, got {n.tolist()}")
    return xp.sort(x)[..., ~int(n) if reverse else int(n)].copy()
