"""Pooling over cells whose edges are drawn at random (Graham, "Fractional Max-Pooling", 2014)."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..host import HOST_XP
from ..nn.pooling import lowest
from ..random.sampling import RandomState, Stream, uniforms
from ..registry import kernel, shape_text
from ..xp import Array, Namespace


def pooled_size(size: int, ratio: float) -> int:
    """The number of cells along an axis."""
    return int(np.float32(size) / np.float32(ratio))


def _shuffled_edges(size: int, count: int, words: np.ndarray) -> np.ndarray:
    """Cells of the two nearest whole lengths, in the order of a Fisher-Yates shuffle."""
    short, longer = divmod(size, count)
    lengths = [short + 1] * longer + [short] * (count - longer)
    for index, word in enumerate(words.reshape(-1)[: count - 1].tolist()):
        other = index + word % (count - index)
        lengths[index], lengths[other] = lengths[other], lengths[index]
    return np.cumsum([0, *lengths], dtype=np.int64)


def _shifted_edges(size: int, count: int, words: np.ndarray) -> np.ndarray:
    """The paper's pseudorandom edges: an even grid, rounded up after a shift that suits the first and last cells."""
    ratio = size / count
    short = size // count
    most = min((short + 2) / ratio - 1, (size + 1 - short) / ratio - (count - 1))
    shift = uniforms(words, np.dtype(np.float64))[0, 0] * most
    inner = np.ceil(ratio * (np.arange(1, count) + shift)) - 1
    return np.array([0, *inner, size], np.int64)


class _Cells:
    """The pixels of each cell, as `[rows, columns, places]`. A smaller cell repeats pixels to fill its places."""

    def __init__(self, shape: Sequence[int], rows: np.ndarray, columns: np.ndarray, overlapping: bool) -> None:
        if len(shape) != 4:
            raise ValueError(f"input must be 4-dimensional, got shape {shape_text(shape)}")
        ys, y_counts = self._along(rows, shape[1], overlapping)
        xs, x_counts = self._along(columns, shape[2], overlapping)
        self.shape = tuple(shape)
        self.pooled_shape = (shape[0], len(ys), len(xs), shape[3])
        self.pixels = (ys[:, None, :, None] * shape[2] + xs[:, None, :]).reshape(len(ys), len(xs), -1)
        self.is_first = (y_counts[:, None, :, None] & x_counts[:, None, :]).reshape(self.pixels.shape)

    @staticmethod
    def _along(edges: np.ndarray, size: int, overlapping: bool) -> tuple[np.ndarray, np.ndarray]:
        if edges.ndim != 1 or len(edges) < 2 or edges[0] < 0 or edges[-2] >= size or (np.diff(edges) < 1).any():
            raise ValueError(f"A pooling sequence must ascend within a size of {size}, got {edges.tolist()}")
        ends = np.minimum(edges[1:] + overlapping, size)[:, None]
        places = edges[:-1, None] + np.arange((ends[:, 0] - edges[:-1]).max())
        return np.minimum(places, ends - 1), places < ends

    def gathered(self, xp: Namespace, x: Array) -> Array:
        """The elements, as `[batch, rows, columns, places, channels]`."""
        batch, height, width, depth = self.shape
        return xp.take(x.reshape(batch, height * width, depth), xp.asarray(self.pixels), axis=1)

    def scattered(self, xp: Namespace, shares: Array) -> Array:
        """The transpose of `gathered`."""
        batch, height, width, depth = self.shape
        result = xp.zeros((height * width, batch, depth), shares.dtype)
        by_place = xp.moveaxis(shares.reshape(batch, self.pixels.size, depth), 1, 0)
        xp.scatter_add(result, xp.asarray(self.pixels.reshape(-1)), by_place)
        return xp.moveaxis(result, 0, 1).copy().reshape(self.shape)

    def once_each(self, xp: Namespace, values: Array) -> Array:
        return xp.where(xp.asarray(self.is_first[..., None]), values, 0)

    def per_pixel(self, xp: Namespace, totals: Array) -> Array:
        """Each cell's value over its area. Integers are rounded towards zero."""
        areas = xp.asarray(self.is_first.sum(-1, keepdims=True).astype(totals.dtype))
        return totals / areas if totals.dtype.kind == "f" else xp.sign(totals) * (abs(totals) // areas)

    def check_gradient(self, grad: Array) -> None:
        if grad.shape != self.pooled_shape:
            raise ValueError(f"Expected a gradient of {shape_text(self.pooled_shape)}, got {shape_text(grad.shape)}")


def _largest(xp: Namespace, elements: Array) -> Array:
    return xp.largest(elements, 3) if elements.dtype.kind == "f" else elements.max(axis=3)


def _maximum(xp: Namespace, cells: _Cells, x: Array) -> Array:
    return xp.maximum(_largest(xp, cells.gathered(xp, x)), lowest(x))


def _mean(xp: Namespace, cells: _Cells, x: Array) -> Array:
    return cells.per_pixel(xp, cells.once_each(xp, cells.gathered(xp, x)).sum(axis=3, dtype=x.dtype))


def _register(op: str, pool: Callable[[Namespace, _Cells, Array], Array]) -> None:
    @kernel(op, state=lambda xp: RandomState(HOST_XP), opaque=True)
    def pooled(
        xp: Namespace,
        x: Array,
        *,
        pooling_ratio: Sequence[float],
        pseudo_random: bool,
        overlapping: bool,
        deterministic: bool,
        state: RandomState,
        seed: int,
        seed2: int,
    ) -> tuple[Array, Array, Array]:
        if pooling_ratio[0] != 1 or pooling_ratio[3] != 1:
            raise NotImplementedError("Fractional pooling leaves the batch and the channels alone: give them a 1.")
        if (seed or seed2) and not deterministic:
            raise ValueError("Seeds need deterministic=True.")
        counts = [pooled_size(*axis) for axis in zip(x.shape[1:3], pooling_ratio[1:3], strict=False)]
        if x.ndim != 4 or min(counts) < 1:
            raise ValueError(f"Expected 4-D images no smaller than the ratios, got shape {shape_text(x.shape)}")
        blocks = [1 if pseudo_random else math.ceil(count / 4) for count in counts]
        # A deterministic node reserves nothing, and so reads the same words in every run.
        stream = Stream(HOST_XP, state, seed, seed2, 0 if deterministic else sum(blocks))
        words = np.split(np.asarray(stream.words(4 * sum(blocks))), blocks[:1])
        rows, columns = map(_shifted_edges if pseudo_random else _shuffled_edges, x.shape[1:3], counts, words)
        return pool(xp, _Cells(x.shape, rows, columns, overlapping), x), xp.asarray(rows), xp.asarray(columns)


_register("FractionalMaxPool", _maximum)
_register("FractionalAvgPool", _mean)


@kernel("FractionalMaxPoolGrad", host_inputs=("rows", "columns"), opaque=True)
def max_gradient(
    xp: Namespace, x: Array, y: Array, grad: Array, rows: np.ndarray, columns: np.ndarray, *, overlapping: bool
) -> Array:
    cells = _Cells(x.shape, rows, columns, overlapping)
    cells.check_gradient(grad)
    elements = cells.gathered(xp, x)
    places = xp.arange(elements.shape[3])[:, None]
    # TF starts at a cell's first element and moves only to a larger one, so it never leaves a NaN there.
    wins = (elements == _largest(xp, elements)[:, :, :, None]) | ((places == 0) & (elements != elements))
    return cells.scattered(xp, xp.where(wins.argmax(3)[:, :, :, None] == places, grad[:, :, :, None], 0))


@kernel("FractionalAvgPoolGrad", host_inputs=("shape", "rows", "columns"), opaque=True)
def mean_gradient(
    xp: Namespace, shape: np.ndarray, grad: Array, rows: np.ndarray, columns: np.ndarray, *, overlapping: bool
) -> Array:
    cells = _Cells(shape.reshape(-1).tolist(), rows, columns, overlapping)
    cells.check_gradient(grad)
    return cells.scattered(xp, cells.once_each(xp, cells.per_pixel(xp, grad)[:, :, :, None]))
