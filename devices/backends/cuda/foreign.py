"""Takes in the GPU arrays of any library that has the CUDA array interface, such as PyTorch, JAX or Numba."""

from __future__ import annotations

import cupy
import numpy as np

from .current import switch_back, switch_to


def as_cupy(value: object, dtype: np.dtype) -> cupy.ndarray:
    """`value` as a CuPy array on its own GPU, copied only if it has another dtype."""
    array: cupy.ndarray = value if isinstance(value, cupy.ndarray) else _view(value)
    previous = switch_to(array.device.id)
    try:
        return array.astype(dtype, copy=False)
    finally:
        switch_back(previous)


def _view(value: object) -> cupy.ndarray:
    # CuPy would copy an array that is not on the current device.
    address, _ = value.__cuda_array_interface__["data"]  # type: ignore[attr-defined]
    previous = switch_to(cupy.cuda.runtime.pointerGetAttributes(address).device) if address else None
    try:
        return cupy.asarray(value)
    finally:
        switch_back(previous)
