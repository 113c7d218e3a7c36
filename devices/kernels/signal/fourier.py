"""Discrete Fourier transforms over the last axes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..array.shapes import size_vector
from ..math.elementwise import as_dtype
from ..registry import kernel, shape_text
from ..xp import Array, Namespace, Shape


def _along(transform: Callable[..., Array], x: Array, axes: range) -> Array:
    for axis in axes:
        x = as_dtype(transform(x, axis=axis), x.dtype)
    return x


def _require_rank(x: Array, rank: int) -> None:
    if x.ndim < rank:
        raise ValueError(f"The shape {shape_text(x.shape)} has too few axes: this op needs {rank} or more")


def _lengths(x: Array, fft_length: np.ndarray, rank: int) -> tuple[Shape, Shape]:
    """The sizes of the signal, and of the half of its spectrum that is kept."""
    _require_rank(x, rank)
    lengths = size_vector(fft_length, "fft_length")
    if len(lengths) != rank:
        raise ValueError(f"fft_length must have shape [{rank}], but is {shape_text(lengths)}")
    return lengths, (*lengths[:-1], lengths[-1] and lengths[-1] // 2 + 1)


def _cropped(x: Array, sizes: Shape) -> Array:
    if any(0 < actual < size for actual, size in zip(x.shape[-len(sizes) :], sizes, strict=True)):
        raise ValueError(f"An input of shape {shape_text(x.shape)} must have a length of at least {shape_text(sizes)}")
    return x[(..., *map(slice, sizes))]


def _register(suffix: str, rank: int) -> None:
    @kernel(f"FFT{suffix}")
    def forward(xp: Namespace, x: Array) -> Array:
        _require_rank(x, rank)
        return _along(xp.fft.fft, x, range(-rank, 0)) if x.size else x.copy()

    @kernel(f"IFFT{suffix}")
    def inverse(xp: Namespace, x: Array) -> Array:
        _require_rank(x, rank)
        return _along(xp.fft.ifft, x, range(-rank, 0)) if x.size else x.copy()

    @kernel(f"RFFT{suffix}", host_inputs=("fft_length",))
    def real_forward(xp: Namespace, x: Array, fft_length: np.ndarray) -> Array:
        lengths, kept = _lengths(x, fft_length, rank)
        x = _cropped(x, lengths)
        if not x.size:
            return xp.zeros(x.shape[:-rank] + kept, np.complex64)
        return _along(xp.fft.fft, as_dtype(xp.fft.rfft(x, lengths[-1]), np.dtype(np.complex64)), range(-rank, -1))

    @kernel(f"IRFFT{suffix}", host_inputs=("fft_length",))
    def real_inverse(xp: Namespace, x: Array, fft_length: np.ndarray) -> Array:
        lengths, kept = _lengths(x, fft_length, rank)
        x = _cropped(x, kept)
        if not x.size:
            return xp.zeros(x.shape[:-rank] + lengths, np.float32)
        x = _along(xp.fft.ifft, x, range(-rank, -1)) if rank > 1 else x.copy()
        # cuFFT's result is undefined unless the bins that are their own mirror images are real.
        x.imag[..., 0] = 0
        if lengths[-1] % 2 == 0:
            x.imag[..., -1] = 0
        return as_dtype(xp.fft.irfft(x, lengths[-1]), np.dtype(np.float32))


for _rank, _suffix in enumerate(("", "2D", "3D"), 1):
    _register(_suffix, _rank)
