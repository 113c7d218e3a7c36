"""Pooling over cells whose edges are drawn at random (Graham, "Fractional Max-Pooling", 2014)."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from ..host import HOST_XP
from ..host.twins import twinned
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


def _spans(edges: np.ndarray, size: int, overlapping: bool) -> np.ndarray:
    """Along one axis, the cells' starts and then their ends."""
    if edges.ndim != 1 or len(edges) < 2 or edges[0] < 0 or edges[-2] >= size or (edges[1:] <= edges[:-1]).any():
        raise ValueError(f"A pooling sequence must ascend within a size of {size}, got {edges.tolist()}")
    return np.array([edges[:-1], np.minimum(edges[1:], size - overlapping) + overlapping], np.int64)


class Cells:
    """The pixels of each cell, as `[places, rows, columns]`. A smaller cell repeats pixels to fill its places."""

    def __init__(self, shape: Sequence[int], rows: np.ndarray, columns: np.ndarray, overlapping: bool) -> None:
        if len(shape) != 4:
            raise ValueError(f"input must be 4-dimensional, got shape {shape_text(shape)}")
        self.spans = _spans(rows, shape[1], overlapping), _spans(columns, shape[2], overlapping)
        self.shape = tuple(shape)
        self.pooled_shape = (shape[0], len(rows) - 1, len(columns) - 1, shape[3])

    @cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        """The number of each place's pixel, and whether that is not a repeat."""
        ys, xs = (starts + np.arange((ends - starts).max())[:, None] for starts, ends in self.spans)
        ys, xs = ys[:, None, :, None], xs[:, None]
        bottoms, rights = self.spans[0][1, :, None], self.spans[1][1]
        pixels = np.minimum(ys, bottoms - 1) * self.shape[2] + np.minimum(xs, rights - 1)
        shape = (-1, *self.pooled_shape[1:3])
        return pixels.reshape(shape), ((ys < bottoms) & (xs < rights)).reshape(shape)

    def gathered(self, xp: Namespace, x: Array) -> Array:
        """The elements, as `[batch, places, rows, columns, channels]`."""
        batch, height, width, depth = self.shape
        return xp.take(x.reshape(batch, height * width, depth), xp.asarray(self._places[0]), axis=1)

    def scattered(self, xp: Namespace, shares: Array) -> Array:
        """The transpose of `gathered`. A pixel's shares add up in the order of their cells, and never to -0."""
        batch, height, width, depth = self.shape
        pixels = self._places[0].transpose(1, 2, 0).reshape(-1)
        result = xp.zeros((height * width, batch, depth), shares.dtype)
        by_cell = shares.transpose(2, 3, 1, 0, 4).reshape(len(pixels), batch, depth)
        xp.scatter_add(result, xp.asarray(pixels), by_cell)
        return xp.moveaxis(result, 0, 1).reshape(self.shape) + 0

    def once_each(self, xp: Namespace, values: Array) -> Array:
        return xp.where(xp.asarray(self._places[1][..., None]), values, 0)

    def per_pixel(self, xp: Namespace, totals: Array) -> Array:
        """Each cell's value over its area. Integers are rounded towards zero."""
        areas = xp.asarray(self._places[1].sum(0)[..., None].astype(totals.dtype))
        return totals / areas if totals.dtype.kind == "f" else xp.sign(totals) * (abs(totals) // areas)

    def check_gradient(self, grad: Array) -> None:
        if grad.shape != self.pooled_shape:
            raise ValueError(f"Expected a gradient of {shape_text(self.pooled_shape)}, got {shape_text(grad.shape)}")


def _largest(xp: Namespace, elements: Array) -> Array:
    return xp.largest(elements, 1) if elements.dtype.kind == "f" else elements.max(axis=1)


@twinned
def cell_maxima(xp: Namespace, cells: Cells, x: Array) -> Array:
    """The first of each cell's largest elements, which decides between 0 and -0. A NaN is never the largest."""
    best = xp.full(cells.pooled_shape, lowest(x), x.dtype)
    for elements in cells.gathered(xp, x).swapaxes(0, 1):
        best = xp.where(elements > best, elements, best)
    return xp.flush(best) if x.dtype.kind == "f" else best


@twinned
def cell_means(xp: Namespace, cells: Cells, x: Array) -> Array:
    """No sum is -0."""
    return cells.per_pixel(xp, cells.once_each(xp, cells.gathered(xp, x)).sum(axis=1, dtype=x.dtype) + 0)


@twinned
def cell_maxima_gradient(xp: Namespace, cells: Cells, x: Array, grad: Array) -> Array:
    """Each cell's gradient goes to the first of its largest elements."""
    elements = cells.gathered(xp, x)
    places = xp.arange(elements.shape[1])[:, None, None, None]
    # TF starts at a cell's first element and moves only to a larger one, so it never leaves a NaN there.
    wins = (elements == _largest(xp, elements)[:, None]) | ((places == 0) & (elements != elements))
    return cells.scattered(xp, xp.where(wins.argmax(1)[:, None] == places, grad[:, None], 0))


@twinned
def cell_means_gradient(xp: Namespace, cells: Cells, grad: Array) -> Array:
    """Each cell's gradient is shared evenly."""
    return cells.scattered(xp, cells.once_each(xp, cells.per_pixel(xp, grad)[:, None]))


def _register(op: str, pool: Callable[[Namespace, Cells, Array], Array]) -> None:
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
        return pool(xp, Cells(x.shape, rows, columns, overlapping), x), xp.asarray(rows), xp.asarray(columns)


_register("FractionalMaxPool", cell_maxima)
_register("FractionalAvgPool", cell_means)


@kernel("FractionalMaxPoolGrad", host_inputs=("rows", "columns"), opaque=True)
def max_gradient(
    xp: Namespace, x: Array, y: Array, grad: Array, rows: np.ndarray, columns: np.ndarray, *, overlapping: bool
) -> Array:
    cells = Cells(x.shape, rows, columns, overlapping)
    cells.check_gradient(grad)
    return cell_maxima_gradient(xp, cells, x, grad)


@kernel("FractionalAvgPoolGrad", host_inputs=("shape", "rows", "columns"), opaque=True)
def mean_gradient(
    xp: Namespace, shape: np.ndarray, grad: Array, rows: np.ndarray, columns: np.ndarray, *, overlapping: bool
) -> Array:
    cells = Cells(shape.reshape(-1).tolist(), rows, columns, overlapping)
    cells.check_gradient(grad)
    return cell_means_gradient(xp, cells, grad)
