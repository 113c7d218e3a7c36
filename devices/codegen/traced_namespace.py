"""The `xp` under which a kernel leaves a trace instead of a result."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .recorder import Recorder, Untraceable
from .traced_array import TracedArray, apply_ufunc, as_shape, view_of
from .views import Role, View


class _TracedUfunc:
    """A ufunc's plain call. Its methods and options have no statements."""

    def __init__(self, recorder: Recorder, ufunc: np.ufunc) -> None:
        self._recorder = recorder
        self._ufunc = ufunc

    def __call__(self, *operands: Any, out: TracedArray | None = None, **options: Any) -> TracedArray:
        if options:
            raise Untraceable(f"xp.{self._ufunc.__name__} with {', '.join(options)}")
        return apply_ufunc(self._recorder, self._ufunc, *operands, out=out)

    def __getattr__(self, name: str) -> NoReturn:
        getattr(self._ufunc, name)  # a name that NumPy lacks too is a bug
        raise Untraceable(f"xp.{self._ufunc.__name__}.{name}")


class TracedNamespace:
    """NumPy's ufuncs, TracedArray's methods as functions, the functions here, and the extras of the host's `xp`."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._ranges: dict[str, TracedArray] = {}  # every dropout of one size counts the same blocks

    @property
    def lib(self) -> SimpleNamespace:
        return SimpleNamespace(stride_tricks=SimpleNamespace(as_strided=self._as_strided))

    def __getattr__(self, name: str) -> Any:
        original = getattr(np, name, None)
        if isinstance(original, np.ufunc):
            return _TracedUfunc(self._recorder, original)
        if callable(method := getattr(TracedArray, name, None)):
            return lambda array, *args, **kwargs: method(self.asarray(array), *args, **kwargs)
        if isinstance(original, type | float):  # dtypes, finfo, inf and their kin
            return original
        raise Untraceable(f"xp.{name}")

    def _wrap(self, view: View) -> TracedArray:
        return TracedArray(self._recorder, view)

    def _view(self, operand: Any, dtype: Any = None) -> View:
        return view_of(self._recorder, operand, dtype)

    def asarray(self, array: Any, dtype: Any = None) -> TracedArray:
        return self._wrap(self._view(array, dtype))

    def array(self, array: Any, dtype: Any = None) -> TracedArray:
        return self.asarray(array, dtype).copy()

    def ascontiguousarray(self, array: TracedArray) -> TracedArray:
        return self._wrap(self._recorder.dense(array.place, array.shape or (1,)))

    def arange(self, *limits: Any, dtype: Any = None) -> TracedArray:
        key = repr((limits, dtype))
        if key not in self._ranges:
            self._ranges[key] = self.asarray(np.arange(*limits, dtype=dtype))
        return self._ranges[key]

    def empty(self, shape: Any, dtype: Any = float) -> TracedArray:
        if min(as_shape(shape), default=0) < 0:
            raise ValueError("Negative dimensions are not allowed")
        return self._wrap(self._recorder.new(as_shape(shape), dtype))

    def full(self, shape: Any, value: Any, dtype: Any = None) -> TracedArray:
        result = self.empty(shape, self._view(value).dtype if dtype is None else dtype)
        result[...] = value
        return result

    def zeros(self, shape: Any, dtype: Any = float) -> TracedArray:
        return self.full(shape, 0, dtype)

    def ones(self, shape: Any, dtype: Any = float) -> TracedArray:
        return self.full(shape, 1, dtype)

    def empty_like(self, array: TracedArray, dtype: Any = None) -> TracedArray:
        return self.empty(array.shape, array.dtype if dtype is None else dtype)

    def full_like(self, array: TracedArray, value: Any, dtype: Any = None) -> TracedArray:
        return self.full(array.shape, value, array.dtype if dtype is None else dtype)

    def zeros_like(self, array: TracedArray, dtype: Any = None) -> TracedArray:
        return self.full_like(array, 0, dtype)

    def ones_like(self, array: TracedArray, dtype: Any = None) -> TracedArray:
        return self.full_like(array, 1, dtype)

    def broadcast_to(self, array: Any, shape: Any) -> TracedArray:
        return self._wrap(self._view(array).broadcast(np.broadcast_shapes(as_shape(shape))))

    def expand_dims(self, array: TracedArray, axis: Any) -> TracedArray:
        return array.reshape(np.expand_dims(np.broadcast_to(0, array.shape), axis).shape)

    def moveaxis(self, array: TracedArray, source: Any, destination: Any) -> TracedArray:
        # Each axis of the stand-in has its own number as its size, so the moved shape is the permutation.
        return array.transpose(np.moveaxis(np.empty(range(array.ndim)), source, destination).shape)

    def flip(self, array: TracedArray, axis: Any = None) -> TracedArray:
        axes = range(array.ndim) if axis is None else normalize_axis_tuple(axis, array.ndim)
        return array[tuple(slice(None, None, -1 if each in axes else 1) for each in range(array.ndim))]

    def _as_strided(self, array: TracedArray, shape: Sequence[int], strides: Sequence[int]) -> TracedArray:
        steps = tuple(stride // array.itemsize for stride in as_shape(strides))
        return self._wrap(array.place._replace(shape=as_shape(shape), strides=steps))

    def where(self, condition: Any, a: Any, b: Any) -> TracedArray:
        dtype = np.result_type(*(each.dtype if isinstance(each, TracedArray) else each for each in (a, b)))
        sources = self._view(condition, bool), self._view(a, dtype), self._view(b, dtype)
        return self._wrap(self._recorder.elementwise("where", dtype, *sources))

    def flush(self, array: TracedArray) -> TracedArray:
        return self._wrap(self._recorder.elementwise("flush", array.dtype, array.place))

    def largest(self, array: TracedArray, axis: int | tuple[int, ...], keepdims: bool = False) -> TracedArray:
        return array._reduced("nanmax", axis, array.dtype, keepdims)

    def smallest(self, array: TracedArray, axis: int | tuple[int, ...], keepdims: bool = False) -> TracedArray:
        return array._reduced("nanmin", axis, array.dtype, keepdims)

    def erf(self, array: TracedArray) -> TracedArray:
        return self._wrap(self._recorder.elementwise("erf", array.dtype, array.place))

    def matmul(self, a: Any, b: Any) -> TracedArray:
        return self.asarray(a) @ b

    def concatenate(self, arrays: Sequence[Any], axis: int = 0) -> TracedArray:
        parts = [self.asarray(each) for each in arrays]
        axis = normalize_axis_index(axis, parts[0].ndim)
        before, after = parts[0].shape[:axis], parts[0].shape[axis + 1 :]
        if any(
            (part.ndim, part.shape[:axis], part.shape[axis + 1 :]) != (parts[0].ndim, before, after) for part in parts
        ):
            raise ValueError("The arrays differ along an axis other than the one that joins them")
        shape = (*before, sum(part.shape[axis] for part in parts), *after)
        result, start = self.empty(shape, np.result_type(*{part.dtype for part in parts})), 0
        for part in parts:
            result[(*[slice(None)] * axis, slice(start, start := start + part.shape[axis]))] = part
        return result

    def stack(self, arrays: Sequence[Any], axis: int = 0) -> TracedArray:
        return self.concatenate([self.expand_dims(self.asarray(each), axis) for each in arrays], axis)

    def take(self, array: Any, indices: Any, axis: int | None = None) -> TracedArray:
        array = self.asarray(array).ravel() if axis is None else self.asarray(array)
        axis = normalize_axis_index(axis or 0, array.ndim)
        before, after, picks = array.shape[:axis], array.shape[axis + 1 :], self._view(indices, np.int64)
        outer, inner, dense = math.prod(before), math.prod(after), self._recorder.dense
        result = self._recorder.new(before + picks.shape + after, array.dtype)
        reads = [dense(array.place, (outer, array.shape[axis], inner)), dense(picks, (picks.size,))]
        self._recorder.call("take", [dense(result, (outer, picks.size, inner))], reads)
        return self._wrap(result)

    def scatter_add(self, target: TracedArray, rows: Any, updates: Any) -> None:
        if target.dtype.kind not in "if" or target.itemsize < 4:
            raise Untraceable(f"scatter_add on {target.dtype}")
        self._scatter("scatter_add", target, rows, updates)

    def scatter_set(self, target: TracedArray, rows: Any, updates: Any) -> None:
        self._scatter("scatter_set", target, rows, updates)

    def _scatter(self, name: str, target: TracedArray, rows: Any, updates: Any) -> None:
        if not target.place.is_dense or target.place.buffer.role in (Role.INPUT, Role.CONSTANT):
            raise Untraceable("a scatter into a view, an input or a constant")
        picks, inner, dense = self._view(rows, np.int64), math.prod(target.shape[1:]), self._recorder.dense
        spread = self._view(updates, target.dtype).broadcast(picks.shape + target.shape[1:])
        if spread.buffer is target.place.buffer:
            spread = self._recorder.copy(spread)
        reads = [dense(picks, (picks.size,)), dense(spread, (picks.size, inner))]
        self._recorder.call(name, [dense(target.place, (len(target), inner))], reads)

    def philox(self, blocks: TracedArray, seeds: Any) -> TracedArray:
        words, dense = self._recorder.new((*blocks.shape, 4), np.uint32), self._recorder.dense
        reads = [dense(self._view(blocks, np.uint64), (blocks.size,)), dense(self._view(seeds, np.uint64), (2,))]
        self._recorder.call("philox", [dense(words, (blocks.size, 4))], reads)
        return self._wrap(words)

    def require(self, ok: TracedArray, values: TracedArray, describe: Callable[..., str]) -> None:
        reads = [self._recorder.dense(view.broadcast(ok.shape), ok.shape) for view in (ok.place, values.place)]
        self._recorder.call("require", [], reads, describe)
