"""Discrete Fourier transforms over the last axes."""

from __future__ import annotations

import numpy as np

from ..registry import kernel, shape_text
from ..xp import Namespace


def _register(op: str, is_inverse: bool, rank: int) -> None:
    @kernel(op, host_only=True, may_ask_for_gpu=True)
    def transformed(xp: Namespace, x: np.ndarray) -> np.ndarray:
        if x.ndim < rank:
            raise ValueError(f"Input must have rank of at least {rank} but got: {shape_text(x.shape)}")
        transform = np.fft.ifftn if is_inverse else np.fft.fftn
        return transform(x, axes=tuple(range(-rank, 0))).astype(x.dtype) if x.size else x.copy()


for _rank, _suffix in enumerate(("", "2D", "3D"), 1):
    _register(f"FFT{_suffix}", is_inverse=False, rank=_rank)
    _register(f"IFFT{_suffix}", is_inverse=True, rank=_rank)
