"""Separable filters, as a sparse product along each axis of a batch of images."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..xp import Array, Namespace

# For each output pixel along an axis: the input pixels that it is made from, and their weights.
Samples = tuple[np.ndarray, np.ndarray]


class Mixture(NamedTuple):
    """A sparse matrix that makes `new` pixels out of `old` ones."""

    targets: np.ndarray
    sources: np.ndarray
    weights: np.ndarray
    new: int
    old: int

    @classmethod
    def of(cls, samples: Samples, old: int, skips_zeros: bool = False) -> Mixture:
        """With `skips_zeros`, a NaN of weight 0 has no part in the sums."""
        pixels, weights = samples
        is_kept = weights.astype(np.float32) != 0 if skips_zeros else np.ones(weights.shape, bool)
        return cls(is_kept.nonzero()[0], pixels[is_kept], weights[is_kept], len(pixels), old)

    def transposed(self) -> Mixture:
        """The matrix of the gradient."""
        return Mixture(self.sources, self.targets, self.weights, self.old, self.new)


def _mixed_rows(xp: Namespace, images: Array, mixture: Mixture) -> Array:
    batch, _, *row_shape = images.shape
    length = math.prod(row_shape)
    owners = np.arange(batch)[:, None]
    targets = xp.asarray((owners * mixture.new + mixture.targets).reshape(-1))
    sources = xp.asarray((owners * mixture.old + mixture.sources).reshape(-1))
    weights = xp.asarray(np.tile(mixture.weights.astype(images.dtype), batch))
    result = xp.zeros((batch * mixture.new, length), images.dtype)
    if targets.size and length:
        xp.add_rows(result, targets, images.reshape(batch * mixture.old, length), sources, weights)
    return result.reshape(batch, mixture.new, *row_shape)


def mixed(xp: Namespace, images: Array, down: Mixture, across: Mixture) -> Array:
    """The weighted sums of rows and of columns, in the images' dtype."""

    def mixed_columns(part: Array) -> Array:
        return _mixed_rows(xp, part.swapaxes(1, 2), across).swapaxes(1, 2)

    # Columns cost two transposes, so they have their turn while the rows are fewest.
    if down.old < down.new:
        return _mixed_rows(xp, mixed_columns(images), down)
    return xp.ascontiguousarray(mixed_columns(_mixed_rows(xp, images, down)))


def mixed_as_floats(xp: Namespace, images: Array, *mixtures: Mixture) -> Array:
    """`mixed` in float32. Where most rows or columns are not read, they are not converted either."""
    compact = list(mixtures)
    for axis, mixture in enumerate(mixtures if images.dtype != np.float32 else (), 1):
        read, sources = np.unique(mixture.sources, return_inverse=True)
        if 0 < 2 * len(read) < mixture.old:
            images = xp.take(images, xp.asarray(read), axis=axis)
            compact[axis - 1] = mixture._replace(sources=sources, old=len(read))
    return mixed(xp, images.astype(np.float32, copy=False), *compact)
