"""TensorLists, which loops in functions fill. A list is a value: each change makes a new one that shares elements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from .control_flow.loops import MAX_SIZE, Sizes, is_known, merged_sizes
from .registry import kernel, shape_text
from .xp import Namespace

Item = np.ndarray | None  # None has not been set, and reads as zeros

_LISTS: dict[str, Any] = {"host_only": True, "may_ask_for_gpu": True, "opaque": True, "view": True, "keeps": True}


@dataclass(frozen=True, eq=False)
class _List:
    dtype: np.dtype
    element_shape: Sizes
    items: tuple[Item, ...] = ()
    capacity: int = -1  # for pushes; negative is none

    def handle(self) -> np.ndarray:
        return np.array(self, object)

    def checked(self, item: np.ndarray) -> np.ndarray:
        merged_sizes(self.element_shape, item.shape)
        return item

    def position(self, index: int) -> int:
        if not 0 <= index < len(self.items):
            raise ValueError(f"There is no element {index} in a list of {len(self.items)}.")
        return index

    def shape_for_zeros(self, hint: Sizes) -> tuple[int, ...]:
        """What is declared and asked for, completed from the elements that are set."""
        shape = merged_sizes(self.element_shape, hint)
        if not is_known(shape):
            shape = reduce(merged_sizes, (item.shape for item in self.items if item is not None), shape)
        if not is_known(shape):
            raise ValueError(f"The list has no element there, and its element shape {shape} is not fully defined.")
        return shape

    def filled(self, items: Sequence[Item], hint: Sizes) -> list[np.ndarray]:
        zeros = _zeros(self.shape_for_zeros(hint), self.dtype) if any(item is None for item in items) else np.empty(0)
        return [zeros if item is None else item for item in items]

    def stacked(self, items: Sequence[Item], hint: Sizes) -> np.ndarray:
        if not items:
            return _zeros((0, *self.shape_for_zeros(hint)), self.dtype)
        parts = self.filled(items, hint)
        reduce(merged_sizes, (part.shape for part in parts), hint)
        return np.stack(parts)

    def pushed(self, item: np.ndarray) -> _List:
        if 0 <= self.capacity <= len(self.items):
            raise ValueError(f"The list is full: it may have {self.capacity} elements.")
        return replace(self, items=(*self.items, self.checked(item)))

    def resized(self, length: int) -> _List:
        if not 0 <= length <= MAX_SIZE:
            raise ValueError(f"The length of a list must be from 0 to {MAX_SIZE}, not {length}.")
        return replace(self, items=self.items[:length] + (None,) * (length - len(self.items)))

    def scattered(self, rows: np.ndarray, indices: np.ndarray) -> _List:
        if indices.ndim != 1 or rows.shape[:1] != indices.shape or (indices < 0).any():
            raise ValueError(f"Expected an index from 0 up for each row of {shape_text(rows.shape)}, not {indices}.")
        merged_sizes(self.element_shape, rows.shape[1:])
        items = list(self.resized(max(len(self.items), int(indices.max(initial=-1)) + 1)).items)
        for row, index in enumerate(indices.tolist()):
            items[index] = rows[row, ...]
        return replace(self, items=tuple(items))


def _zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    return np.full(shape, b"" if dtype.hasobject else 0, dtype)


def _list(handle: np.ndarray, dtype: np.dtype | None = None) -> _List:
    found = None if handle.ndim else handle.item()
    if not isinstance(found, _List):
        raise ValueError("The input is not one TensorList.")
    if dtype is not None and dtype != found.dtype:
        raise ValueError(f"A list of {found.dtype} cannot be used as one of {dtype}.")
    return found


def _sizes(shape: np.ndarray) -> Sizes:
    if shape.ndim > 1 or (shape < -1).any() or (not shape.ndim and shape != -1):
        raise ValueError(f"An element shape must be a vector of sizes, or -1 for an unknown rank, not {shape}.")
    return tuple(None if size < 0 else size for size in shape.tolist()) if shape.ndim else None


def _number(scalar: np.ndarray) -> int:
    if scalar.ndim:
        raise ValueError(f"Expected a scalar, not a tensor of the shape {shape_text(scalar.shape)}.")
    return scalar.item()


def _each(handles: np.ndarray, lists: Sequence[_List]) -> np.ndarray:
    return np.fromiter(lists, object, len(lists)).reshape(handles.shape)


def _lists(handles: np.ndarray, dtype: np.dtype | None = None) -> list[_List]:
    return [_list(np.array(each, object), dtype) for each in handles.flat]


@kernel("EmptyTensorList", **_LISTS)
def empty(xp: Namespace, shape: np.ndarray, capacity: np.ndarray, *, element_dtype: np.dtype) -> np.ndarray:
    return _List(element_dtype, _sizes(shape), capacity=_number(capacity)).handle()


@kernel("TensorListReserve", **_LISTS)
def reserve(xp: Namespace, shape: np.ndarray, length: np.ndarray, *, element_dtype: np.dtype) -> np.ndarray:
    return _List(element_dtype, _sizes(shape)).resized(_number(length)).handle()


@kernel("TensorListFromTensor", **_LISTS)
def from_tensor(xp: Namespace, rows: np.ndarray, shape: np.ndarray) -> np.ndarray:
    if not rows.ndim:
        raise ValueError("A scalar has no rows to make a list of.")
    return _List(rows.dtype, _sizes(shape)).scattered(rows, np.arange(len(rows))).handle()


@kernel("TensorListScatter", "TensorListScatterV2", **_LISTS)
def scatter(xp: Namespace, rows: np.ndarray, indices: np.ndarray, shape: np.ndarray, *length: np.ndarray) -> np.ndarray:
    wanted = _number(length[0]) if length else -1
    made = _List(rows.dtype, _sizes(shape)).scattered(rows, indices)
    if wanted != -1 and wanted < len(made.items):
        raise ValueError(f"A list of {wanted} elements cannot have the indices {indices}.")
    return (made if wanted == -1 else made.resized(wanted)).handle()


@kernel("TensorListScatterIntoExistingList", **_LISTS)
def scatter_into(xp: Namespace, handle: np.ndarray, rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return _list(handle, rows.dtype).scattered(rows, indices).handle()


@kernel("TensorListSplit", **_LISTS)
def split(xp: Namespace, joined: np.ndarray, shape: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    if lengths.ndim != 1 or (lengths < 0).any() or joined.shape[:1] != (lengths.sum(),):
        raise ValueError(f"The lengths {lengths} do not add up to the rows of {shape_text(joined.shape)}.")
    sizes = _sizes(shape)
    merged_sizes(sizes and (None, *sizes[1:]), joined.shape)
    return _List(joined.dtype, sizes, tuple(np.split(joined, lengths.cumsum())[:-1])).handle()


@kernel("TensorListLength", **_LISTS)
def length_of(xp: Namespace, handle: np.ndarray) -> np.ndarray:
    return np.array(len(_list(handle).items), np.int32)


@kernel("TensorListElementShape", **_LISTS)
def element_shape_of(xp: Namespace, handle: np.ndarray, *, shape_type: np.dtype) -> np.ndarray:
    sizes = _list(handle).element_shape
    return np.array(-1 if sizes is None else [-1 if size is None else size for size in sizes], shape_type)


@kernel("TensorListResize", **_LISTS)
def resize(xp: Namespace, handle: np.ndarray, length: np.ndarray) -> np.ndarray:
    return _list(handle).resized(_number(length)).handle()


@kernel("TensorListPushBack", **_LISTS)
def push(xp: Namespace, handle: np.ndarray, item: np.ndarray) -> np.ndarray:
    return _list(handle, item.dtype).pushed(item).handle()


@kernel("TensorListPushBackBatch", **_LISTS)
def push_each(xp: Namespace, handles: np.ndarray, rows: np.ndarray) -> np.ndarray:
    if handles.ndim != 1 or rows.shape[:1] != handles.shape:
        raise ValueError(f"Expected a row for each of {shape_text(handles.shape)} lists, not {shape_text(rows.shape)}.")
    return _each(handles, [each.pushed(rows[row, ...]) for row, each in enumerate(_lists(handles, rows.dtype))])


@kernel("TensorListPopBack", **_LISTS)
def pop(
    xp: Namespace, handle: np.ndarray, shape: np.ndarray, *, element_dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray]:
    found = _list(handle, element_dtype)
    if not found.items:
        raise ValueError("The list is empty, so nothing can be popped from it.")
    return replace(found, items=found.items[:-1]).handle(), found.filled(found.items[-1:], _sizes(shape))[0]


@kernel("TensorListGetItem", **_LISTS)
def get_item(
    xp: Namespace, handle: np.ndarray, index: np.ndarray, shape: np.ndarray, *, element_dtype: np.dtype
) -> np.ndarray:
    found = _list(handle, element_dtype)
    return found.filled([found.items[found.position(_number(index))]], _sizes(shape))[0]


@kernel("TensorListSetItem", **_LISTS)
def set_item(xp: Namespace, handle: np.ndarray, index: np.ndarray, item: np.ndarray) -> np.ndarray:
    found = _list(handle, item.dtype)
    at = found.position(_number(index))
    return replace(found, items=(*found.items[:at], found.checked(item), *found.items[at + 1 :])).handle()


@kernel("TensorListGather", **_LISTS)
def gather(
    xp: Namespace, handle: np.ndarray, indices: np.ndarray, shape: np.ndarray, *, element_dtype: np.dtype
) -> np.ndarray:
    found = _list(handle, element_dtype)
    return found.stacked([found.items[found.position(index)] for index in indices.ravel().tolist()], _sizes(shape))


@kernel("TensorListStack", **_LISTS)
def stack(
    xp: Namespace, handle: np.ndarray, shape: np.ndarray, *, element_dtype: np.dtype, num_elements: int
) -> np.ndarray:
    found = _list(handle, element_dtype)
    if num_elements not in (-1, len(found.items)):
        raise ValueError(f"Expected a list of {num_elements} elements, not of {len(found.items)}.")
    return found.stacked(found.items, _sizes(shape))


@kernel("TensorListConcat", **_LISTS)
def concat(
    xp: Namespace, handle: np.ndarray, *, element_dtype: np.dtype, element_shape: Sizes
) -> tuple[np.ndarray, np.ndarray]:
    return _concatenated(_list(handle, element_dtype), element_shape, [])


@kernel("TensorListConcatV2", **_LISTS)
def concat_v2(
    xp: Namespace, handle: np.ndarray, shape: np.ndarray, leading_dims: np.ndarray, *, element_dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray]:
    return _concatenated(_list(handle, element_dtype), _sizes(shape), leading_dims.ravel().tolist())


def _concatenated(found: _List, hint: Sizes, leading_dims: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    shapes = [merged_sizes(found.element_shape, hint), *(item.shape for item in found.items if item is not None)]
    if () in shapes:
        raise ValueError("The elements are scalars, so they can be stacked but not concatenated.")
    rest = reduce(merged_sizes, (shape and shape[1:] for shape in shapes))
    if not is_known(rest):
        raise ValueError(f"The list has no elements that are set, and all but their first size must be known: {rest}.")
    firsts = {shape[0] for shape in shapes if shape and shape[0] is not None}
    usual = firsts.pop() if len(firsts) == 1 else None
    parts = []
    for index, item in enumerate(found.items):
        if item is None:
            first = leading_dims[index] if index < len(leading_dims) else usual
            if first is None:
                raise ValueError(f"Element {index} of the list is not set, and its number of rows is unknown.")
            item = _zeros((first, *rest), found.dtype)
        parts.append(item)
    return np.concatenate([_zeros((0, *rest), found.dtype), *parts]), np.array(list(map(len, parts)), np.int64)


@kernel("TensorListConcatLists", **_LISTS)
def concat_lists(xp: Namespace, a: np.ndarray, b: np.ndarray, *, element_dtype: np.dtype) -> np.ndarray:
    if a.shape != b.shape:
        raise ValueError(f"The lists come in different shapes: {shape_text(a.shape)} and {shape_text(b.shape)}.")
    pairs = zip(_lists(a, element_dtype), _lists(b, element_dtype), strict=True)
    return _each(
        a, [_List(x.dtype, merged_sizes(x.element_shape, y.element_shape), x.items + y.items) for x, y in pairs]
    )


@kernel("TensorListZerosLike", **_LISTS)
def zeros_like(xp: Namespace, handles: np.ndarray) -> np.ndarray:
    """A variant that is no list has no gradient, and stands for its own zeros."""
    return _each(handles, [_zeroed(xp, each) if isinstance(each, _List) else each for each in handles.flat])


def _zeroed(xp: Namespace, found: _List) -> _List:
    def zeros(item: np.ndarray) -> np.ndarray:
        is_variant = item.dtype.hasobject and item.size and not isinstance(item.flat[0], bytes)
        return zeros_like(xp, item) if is_variant else _zeros(item.shape, item.dtype)

    return replace(found, items=tuple(None if item is None else zeros(item) for item in found.items))


@kernel("TensorListAddN", **_LISTS)
def add_n(xp: Namespace, *handles: np.ndarray) -> np.ndarray:
    return reduce(_sum, map(_list, handles)).handle()


def _sum(a: _List, b: _List) -> _List:
    def added(x: Item, y: Item) -> Item:
        if x is None or y is None:
            return y if x is None else x
        merged_sizes(x.shape, y.shape)
        return _sum(_list(x), _list(y)).handle() if x.dtype.hasobject else np.asarray(x + y)

    if a.dtype != b.dtype or len(a.items) != len(b.items):
        raise ValueError(f"A list of {len(a.items)} {a.dtype} cannot be added to one of {len(b.items)} {b.dtype}.")
    return _List(a.dtype, merged_sizes(a.element_shape, b.element_shape), tuple(map(added, a.items, b.items)))
