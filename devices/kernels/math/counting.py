"""Histograms of equal bins, and the coordinates of flat indices."""

from __future__ import annotations

import math

import numpy as np

from ..registry import kernel
from ..xp import Array, Namespace


@kernel("HistogramFixedWidth", host_inputs=("value_range", "nbins"))
def histogram_fixed_width(
    xp: Namespace, x: Array, value_range: np.ndarray, nbins: np.ndarray, *, dtype: np.dtype
) -> Array:
    if value_range.shape != (2,) or not value_range[0] < value_range[1] or nbins.ndim or nbins < 1:
        raise ValueError(f"Expected an ascending value_range and a positive nbins, got {value_range} and {nbins}")
    low = value_range[0].item()
    count = int(nbins)
    places = (x.reshape(-1) - low).astype(np.float64) / ((value_range[1] - value_range[0]).item() / count)
    xp.require(places == places, x.reshape(-1), lambda *_: "Histogram values must not be NaN")
    result = xp.zeros(count, dtype)
    xp.scatter_add(result, xp.minimum(xp.maximum(places, 0), count - 1).astype(np.int64), xp.ones(x.size, dtype))
    return result


@kernel("UnravelIndex", host_inputs=("dims",))
def unravel_index(xp: Namespace, indices: Array, dims: np.ndarray) -> Array:
    if indices.ndim > 1 or dims.ndim != 1 or not dims.size:
        raise ValueError("indices must be a scalar or a vector, and dims a vector that is not empty")
    sizes = dims.tolist()
    is_inside = (indices >= 0) & (indices.astype(np.int64) < math.prod(sizes))
    xp.require(is_inside, indices, lambda _, value: f"index {value} is out of bounds for dims {sizes}")
    return xp.stack([indices // math.prod(sizes[axis + 1 :]) % size for axis, size in enumerate(sizes)], axis=0)
