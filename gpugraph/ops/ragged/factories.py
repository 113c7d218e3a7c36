"""Ragged constants, placeholders and ranges."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any

import numpy as np

from gpugraph.framework import conversion
from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import DType, as_dtype, float32, float64, int32, int64
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.ops.array import core
from gpugraph.ops.math import casts
from gpugraph.ops.ragged.tensor import RaggedOrDense, RaggedTensor, from_parts, is_ragged
from gpugraph.ops.ragged.values import RaggedTensorValue

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_RANGE_DTYPES = (int32, int64, float32, float64)  # each can stand for those before it


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _levels(pylist: Any) -> tuple[list[list[int]], list[Any]]:
    """The lengths of the lists at each depth, from that of `pylist` itself, and the scalars."""
    lengths = []
    items = [pylist]
    while any(map(_is_list, items)):
        if not all(map(_is_list, items)):
            raise ValueError("All the scalars must be nested equally deep, and no list may be deeper than they are.")
        lengths.append([len(item) for item in items])
        items = list(chain.from_iterable(items))
    return lengths, [item.item() if isinstance(item, np.ndarray) else item for item in items]


def _parts(
    pylist: Any, ragged_rank: int | None, inner_shape: Sequence[int] | None
) -> tuple[list[Any], list[int], list[list[int]]]:
    """The scalars, the shape of the flat values, and the nested row splits."""
    if is_ragged(pylist):
        raise TypeError("`pylist` is ragged already. Give nested Python lists.")
    lengths, scalars = _levels(pylist)
    if not lengths:
        if ragged_rank or inner_shape:
            raise ValueError(f"The scalar {pylist!r} can have neither a ragged_rank nor an inner_shape.")
        return scalars, [], []
    inner_rank = len(inner_shape or ())
    if ragged_rank is None:
        ragged_rank = max(len(lengths) - 1 - inner_rank, 0)
    if ragged_rank == 0 and inner_shape and inner_rank >= len(lengths):  # it is the shape of the whole
        return scalars, list(inner_shape), []
    rank = ragged_rank + 1 + inner_rank
    is_too_deep = inner_shape is not None and len(lengths) > rank
    if ragged_rank < 0 or is_too_deep or (scalars and len(lengths) < rank):
        raise ValueError(
            f"Lists {len(lengths)} deep do not fit ragged_rank={ragged_rank} and inner_shape={inner_shape}."
        )
    lengths += [[]] * (rank - len(lengths))  # empty lists can stand for any depth
    inner = lengths[ragged_rank + 1 :]
    sizes = [level[0] for level in inner] if inner_shape is None else list(inner_shape)
    if any(set(level) - {size} for level, size in zip(inner, sizes, strict=True)):
        raise ValueError(f"The inner values must all have the shape {sizes}.")
    nested_splits = [list(accumulate(level, initial=0)) for level in lengths[1 : ragged_rank + 1]]
    return scalars, [sum(lengths[ragged_rank]), *sizes], nested_splits


def constant(
    pylist: ArrayLike,
    dtype: DTypeLike | None = None,
    ragged_rank: int | None = None,
    inner_shape: Sequence[int] | None = None,
    name: str | None = None,
    row_splits_dtype: DTypeLike = int64,
) -> RaggedOrDense:
    """A RaggedTensor from nested lists. By default every dimension but the first is ragged."""
    scalars, shape, nested_splits = _parts(pylist, ragged_rank, inner_shape)
    with name_scope(name, "RaggedConstant"):
        values = conversion.constant(scalars, dtype, shape, "values")
        splits = [conversion.constant(each, row_splits_dtype) for each in reversed(nested_splits)]
        return from_parts(values, splits[::-1])


def constant_value(
    pylist: ArrayLike,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Sequence[int] | None = None,
    row_splits_dtype: DTypeLike = "int64",
) -> RaggedTensorValue | np.ndarray:
    """As `constant`, but a RaggedTensorValue, which can be fed."""
    scalars, shape, nested_splits = _parts(pylist, ragged_rank, inner_shape)
    values: Any = np.array(scalars, dtype.as_numpy_dtype if isinstance(dtype, DType) else dtype).reshape(shape)
    splits_dtype = as_dtype(row_splits_dtype).as_numpy_dtype
    return reduce(RaggedTensorValue, [np.array(each, splits_dtype) for each in reversed(nested_splits)], values)


def placeholder(
    dtype: DTypeLike, ragged_rank: int, value_shape: ShapeLike = None, name: str | None = None
) -> RaggedOrDense:
    """A RaggedTensor that must be fed a RaggedTensorValue. Each of its flat values has `value_shape`."""
    if ragged_rank == 0:
        return core.placeholder(dtype, value_shape, name)
    with name_scope(name, "RaggedPlaceholder"):
        values = core.placeholder(dtype, TensorShape([None]).concatenate(TensorShape(value_shape)), "flat_values")
        splits = [core.placeholder(int64, [None], f"row_splits_{level}") for level in reversed(range(ragged_rank))]
        return from_parts(values, splits[::-1])


def ragged_range(
    starts: Operand,
    limits: Operand | None = None,
    deltas: Operand = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    row_splits_dtype: DTypeLike = int64,
) -> RaggedTensor:
    """A row for each `range(start, limit, delta)`. Each of the three is a vector, or one scalar for all rows."""
    if limits is None:
        starts, limits = 0, starts
    with name_scope(name, "RaggedRange", [starts, limits, deltas]) as scope:
        given = {"starts": starts, "limits": limits, "deltas": deltas}
        bounds = [conversion.convert_to_tensor(value, dtype, role) for role, value in given.items()]
        if dtype is None and all(each.dtype.base_dtype in _RANGE_DTYPES for each in bounds):
            widest = max((each.dtype.base_dtype for each in bounds), key=_RANGE_DTYPES.index)
            bounds = [casts.cast(each, widest) for each in bounds]
        splits, values = apply_op("RaggedRange", *bounds, Tsplits=row_splits_dtype, name=scope)
        return from_parts(values, [splits])
