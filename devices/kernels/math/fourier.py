"""Discrete Fourier transforms over the last axes."""

from __future__ import annotations

from ..registry import Array, Namespace, kernel, shape_text


def _register(op: str, transform: str, rank: int) -> None:
    @kernel(op, host_only=True, may_ask_for_gpu=True)
    def transformed(xp: Namespace, x: Array) -> Array:
        if x.ndim < rank:
            raise ValueError(f"Input must have rank of at least {rank} but got: {shape_text(x.shape)}")
        return getattr(xp.fft, transform)(x, axes=tuple(range(-rank, 0))).astype(x.dtype) if x.size else x.copy()


for _rank, _suffix in enumerate(("", "2D", "3D"), 1):
    _register(f"FFT{_suffix}", "fftn", _rank)
    _register(f"IFFT{_suffix}", "ifftn", _rank)
