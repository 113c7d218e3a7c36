"""The `xp` under which a kernel leaves a trace instead of a result."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from ..kernels.host.arrays import moments
from ..kernels.xp import MEMBERS, Axes, Describe, Number, Sizes, add_taken_rows
from ..support.sizes import are_constant, bound, broadcast_shapes
from .recorder import Recorder, Untraceable
from .trace import hash_slots
from .traced_array import Traceable, TracedArray, apply_ufunc, as_shape, view_of
from .views import Role, Shape, View

# The members of `xp` that leave a kernel to the interpreter, beside the ufuncs that expressions.py lacks.
UNTRACEABLE = frozenset(
    {
        *("argwhere", "bincount", "flatnonzero", "unique"),  # their results' shapes depend on values
        *("argsort", "isin", "searchsorted", "sort", "take_along_axis"),
        *("cumprod", "scatter_max", "scatter_min"),
        *("eye", "fft", "linalg", "tril", "triu"),
    }
)


def _along(axis: int, part: slice) -> tuple[slice, ...]:
    return (slice(None),) * axis + (part,)


def _shared_order(parts: Sequence[View], axis: int) -> Shape | None:
    """The memory order that all the parts have. One that is thin along `axis` does not tell where that goes."""
    orders = {part.memory_order for part in parts}
    return orders.pop() if len(orders) == 1 and all(part.shape[axis] > 1 for part in parts) else None


class TracedNamespace:
    """The `xp` of kernels/xp.py that records."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._ranges: dict[str, TracedArray] = {}  # every turn of an unrolled loop makes the same ones

    def __getattr__(self, name: str) -> Callable[..., TracedArray]:
        if name in UNTRACEABLE:
            raise Untraceable(f"xp.{name}")
        if name not in MEMBERS:
            raise AttributeError(f"xp has no {name!r}; kernels/xp.py lists its members.")
        ufunc = getattr(np, name)
        assert isinstance(ufunc, np.ufunc), f"xp.{name} is neither traced nor declared untraceable"
        return partial(apply_ufunc, self._recorder, ufunc)

    def _wrap(self, view: View) -> TracedArray:
        return TracedArray(self._recorder, view)

    def _view(self, operand: Traceable, dtype: DTypeLike | None = None) -> View:
        return view_of(self._recorder, operand, dtype)

    def asarray(self, array: Traceable, dtype: DTypeLike | None = None) -> TracedArray:
        return self._wrap(self._view(array, dtype))

    def ascontiguousarray(self, array: TracedArray) -> TracedArray:
        return self._wrap(self._recorder.dense(array.place, array.shape or (1,)))

    def arange(self, *limits: int, dtype: DTypeLike | None = None) -> TracedArray:
        if len(limits) == 1 and not are_constant(*limits):
            return self.arange(bound(limits[0]), dtype=dtype)[: max(limits[0], 0)]
        key = repr((limits, dtype))
        if key not in self._ranges:
            self._ranges[key] = self.asarray(np.arange(*limits, dtype=dtype))
        return self._ranges[key]

    def empty(self, shape: Sizes, dtype: DTypeLike = float) -> TracedArray:
        if any(size < 0 for size in as_shape(shape)):
            raise ValueError("Negative dimensions are not allowed")
        return self._wrap(self._recorder.new(as_shape(shape), dtype))

    def full(self, shape: Sizes, value: Number, dtype: DTypeLike | None = None) -> TracedArray:
        result = self.empty(shape, self._view(value).dtype if dtype is None else dtype)
        result[...] = value
        return result

    def zeros(self, shape: Sizes, dtype: DTypeLike = float) -> TracedArray:
        return self.full(shape, 0, dtype)

    def ones(self, shape: Sizes, dtype: DTypeLike = float) -> TracedArray:
        return self.full(shape, 1, dtype)

    def full_like(self, array: TracedArray, value: Number, shape: Sizes | None = None) -> TracedArray:
        if shape is None:
            return self.full(array.shape, value, array.dtype)
        result = self._wrap(self._recorder.new(as_shape(shape), array.dtype, array.place.memory_order))
        result[...] = value
        return result

    def zeros_like(self, array: TracedArray) -> TracedArray:
        return self.full_like(array, 0)

    def broadcast_to(self, array: Traceable, shape: Sizes) -> TracedArray:
        return self._wrap(self._view(array).broadcast(broadcast_shapes(as_shape(shape))))

    def moveaxis(self, array: TracedArray, source: Sizes, destination: Sizes) -> TracedArray:
        sources = normalize_axis_tuple(source, array.ndim)
        destinations = normalize_axis_tuple(destination, array.ndim)
        moved = dict(zip(destinations, sources, strict=True))
        others = (axis for axis in range(array.ndim) if axis not in sources)
        return array.transpose([moved[place] if place in moved else next(others) for place in range(array.ndim)])

    def flip(self, array: TracedArray, axis: int) -> TracedArray:
        return array[_along(normalize_axis_index(axis, array.ndim), slice(None, None, -1))]

    def as_strided(self, array: TracedArray, shape: Sequence[int], strides: Sequence[int]) -> TracedArray:
        steps = tuple(stride // array.itemsize for stride in as_shape(strides))
        return self._wrap(array.place._replace(shape=as_shape(shape), strides=steps))

    def where(self, condition: Traceable, a: Traceable, b: Traceable) -> TracedArray:
        kinds = (each.dtype if isinstance(each, TracedArray) else each if are_constant(each) else 0 for each in (a, b))
        dtype = np.result_type(*kinds)
        sources = self._view(condition, bool), self._view(a, dtype), self._view(b, dtype)
        return self._wrap(self._recorder.elementwise("where", dtype, *sources))

    def flush(self, array: TracedArray) -> TracedArray:
        return self._wrap(self._recorder.elementwise("flush", array.dtype, array.place))

    def largest(self, array: TracedArray, axis: Axes, keepdims: bool = False) -> TracedArray:
        return array.reduced("nanmax", axis, array.dtype, keepdims)

    def smallest(self, array: TracedArray, axis: Axes, keepdims: bool = False) -> TracedArray:
        return array.reduced("nanmin", axis, array.dtype, keepdims)

    def erf(self, array: TracedArray) -> TracedArray:
        return self._wrap(self._recorder.elementwise("erf", array.dtype, array.place))

    def moments(self, array: TracedArray, axes: Shape) -> tuple[TracedArray, TracedArray]:
        if array.dtype != np.float32:
            return moments(array, axes)  # type: ignore[type-var]
        # One pass over the elements. In float64, the difference still has all the digits of a float32.
        wide = array.astype(np.float64)
        count = math.prod(array.shape[axis] for axis in axes)
        mean = wide.sum(axes, keepdims=True) / count
        variance = (wide * wide).sum(axes, keepdims=True) / count - mean * mean
        return mean.astype(np.float32), self.maximum(variance, 0).astype(np.float32)

    def matmul(self, a: Traceable, b: Traceable) -> TracedArray:
        return self.asarray(a) @ b

    def concatenate(self, arrays: Sequence[Traceable], axis: int = 0) -> TracedArray:
        parts = [self.asarray(each) for each in arrays]
        axis = normalize_axis_index(axis, parts[0].ndim)
        before = parts[0].shape[:axis]
        after = parts[0].shape[axis + 1 :]
        for part in parts:
            if part.ndim != parts[0].ndim or part.shape != (*before, part.shape[axis], *after):
                raise ValueError("The arrays differ along an axis other than the one that joins them")
        edges = list(accumulate((part.shape[axis] for part in parts), initial=0))
        dtype = np.result_type(*{part.dtype for part in parts})
        order = _shared_order([part.place for part in parts], axis)
        result = self._wrap(self._recorder.new((*before, edges[-1], *after), dtype, order))
        for part, (start, stop) in zip(parts, pairwise(edges), strict=True):
            result[_along(axis, slice(start, stop))] = part
        return result

    def stack(self, arrays: Sequence[Traceable], axis: int = 0) -> TracedArray:
        parts = [self.asarray(each) for each in arrays]
        axis = normalize_axis_index(axis, parts[0].ndim + 1)
        return self.concatenate([part.reshape((*part.shape[:axis], 1, *part.shape[axis:])) for part in parts], axis)

    def take(self, array: Traceable, indices: Traceable, axis: int) -> TracedArray:
        source = self._view(array)
        picks = self._view(indices, np.int64)
        axis = normalize_axis_index(axis, len(source.shape))
        before = source.shape[:axis]
        after = source.shape[axis + 1 :]
        outer = math.prod(before)
        inner = math.prod(after)
        dense = self._recorder.dense
        result = self._recorder.new(before + picks.shape + after, source.dtype)
        reads = [dense(source, (outer, source.shape[axis], inner)), dense(picks, (picks.size,))]
        self._recorder.call("take", [dense(result, (outer, picks.size, inner))], reads)
        return self._wrap(result)

    def cumsum(self, array: TracedArray, axis: int, dtype: DTypeLike) -> TracedArray:
        source = self._view(array, dtype)
        if source.dtype.kind not in "if" or source.dtype.itemsize < 4:
            raise Untraceable(f"cumsum on {source.dtype}")
        axis = normalize_axis_index(axis, array.ndim)
        shape = math.prod(array.shape[:axis]), array.shape[axis], math.prod(array.shape[axis + 1 :])
        result = self._recorder.new(array.shape, source.dtype)
        self._recorder.call("cumsum", [self._recorder.dense(result, shape)], [self._recorder.dense(source, shape)])
        return self._wrap(result)

    def scatter_add(self, target: TracedArray, rows: Traceable, updates: Traceable) -> None:
        if target.dtype.kind not in "if" or target.itemsize < 4:
            raise Untraceable(f"scatter_add on {target.dtype}")
        self._scatter("scatter_add", target, rows, updates)

    add_rows = add_taken_rows

    def scatter_set(self, target: TracedArray, rows: Traceable, updates: Traceable) -> None:
        self._scatter("scatter_set", target, rows, updates)

    def scatter_distinct(self, target: TracedArray, rows: Traceable, updates: Traceable) -> None:
        self._scatter("scatter_distinct", target, rows, updates)

    def first_occurrences(self, ids: TracedArray) -> TracedArray:
        if ids.size > np.iinfo(np.int32).max:
            raise Untraceable("more ids than 32 bits can count")
        firsts = self._recorder.new(ids.shape, np.int64)
        table = self._recorder.new((hash_slots(ids.size),), np.int32)
        reads = [self._recorder.dense(self._view(ids, np.int64), ids.shape)]
        self._recorder.call("first_occurrences", [firsts, table], reads)
        return self._wrap(firsts)

    def _scatter(self, name: str, target: TracedArray, rows: Traceable, updates: Traceable) -> None:
        if not target.place.is_dense or target.place.buffer.role in (Role.INPUT, Role.CONSTANT):
            raise Untraceable("a scatter into a view, an input or a constant")
        picks = self._view(rows, np.int64)
        inner = math.prod(target.shape[1:])
        dense = self._recorder.dense
        spread = self._view(updates, target.dtype).broadcast(picks.shape + target.shape[1:])
        if spread.buffer is target.place.buffer:
            spread = self._recorder.copy(spread)
        reads = [dense(picks, (picks.size,)), dense(spread, (picks.size, inner))]
        self._recorder.call(name, [dense(target.place, (target.shape[0], inner))], reads)

    def philox(self, blocks: TracedArray, seeds: Traceable) -> TracedArray:
        words = self._recorder.new((*blocks.shape, 4), np.uint32)
        dense = self._recorder.dense
        reads = [dense(self._view(blocks, np.uint64), (blocks.size,)), dense(self._view(seeds, np.uint64), (2,))]
        self._recorder.call("philox", [dense(words, (blocks.size, 4))], reads)
        return self._wrap(words)

    def philox_range(self, start: Traceable, count: int, seeds: Traceable) -> TracedArray:
        words = self._recorder.new((count, 4), np.uint32)
        dense = self._recorder.dense
        reads = [dense(self._view(start, np.uint64), (1,)), dense(self._view(seeds, np.uint64), (2,))]
        self._recorder.call("philox_range", [words], reads)
        return self._wrap(words)

    def require(self, ok: TracedArray, values: TracedArray, describe: Describe) -> None:
        reads = [self._recorder.dense(view.broadcast(ok.shape), ok.shape) for view in (ok.place, values.place)]
        self._recorder.call("require", [], reads, describe)
