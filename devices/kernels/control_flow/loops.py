"""Loops, and the stacks and TensorArrays that they fill.

A handle is a host array that holds one Python object, which therefore lives as long as some instruction still needs it.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, Protocol, TypeGuard

import numpy as np

from ...support import deadline
from ..registry import ContainerUse, Need, kernel, shape_text
from ..xp import Array, Namespace

Sizes = tuple[int | None, ...] | None

_LOOPING: dict[str, Any] = {"opaque": True, "unrolls": True}
_MANY = 32  # elements, which are worth gathering in bulk
MAX_SIZE = 1 << 24  # of a TensorArray that grows, so that a wild index cannot take all memory


@kernel("While", needs=(Need.OUTPUT_COUNT, Need.POLL), view=True, takes_absent=True, **_LOOPING)
def while_loop(
    xp: Namespace,
    *inputs: Array,
    condition: Callable[..., list[Array]],
    body: Callable[..., list[Array]],
    output_count: int,
    poll: Callable[[], None],
    leap: Callable[[list[Array], Callable[[], None]], None] | None = None,
    roll: Callable[[list[Array], int], bool] | None = None,
) -> list[Array]:
    """`leap` and `roll` are the JIT's ways to move the carried values on by many iterations."""

    def between_iterations() -> None:
        deadline.poll()
        poll()

    values = list(inputs)
    if leap:
        leap(values, between_iterations)
    waited = 0  # iterations since the last roll
    while True:
        holds, *shared = condition(values)
        if not holds:
            return values[:output_count]
        if roll and waited.bit_count() <= 1 and roll(values, waited):  # asked ever less often, while it declines
            waited = 0
        else:
            values[:output_count] = body(values + shared)
            waited += 1
        between_iterations()


class Container(Protocol):
    """What a stack and a TensorArray do for many iterations at once. A stack's indices count down from its top."""

    def peek(self, indices: list[int]) -> list[Array]:
        """The elements that loads would give, as far as these are sure to succeed. Nothing changes."""

    def drop(self, indices: Sequence[int]) -> None:
        """Finish the loads of elements that `peek` has given."""

    def put(self, indices: Sequence[int], block: Any) -> None:
        """Store each row of an array."""


def _rows(block: Any) -> list[Array]:
    if type(block) is np.ndarray and block.ndim > 1:
        return list(block)
    return [block[row, ...] for row in range(len(block))]


def as_block(elements: Sequence[Array]) -> np.ndarray | None:
    """Host arrays of numbers as the rows of one, several times as quickly as by `np.stack`. None if they differ."""
    if set(map(type, elements)) != {np.ndarray} or elements[0].dtype.kind not in "biuf":
        return None
    try:
        return np.array(elements, order="C")
    except ValueError:
        return None


class _Stack(list[Array]):
    def peek(self, indices: list[int]) -> list[Array]:
        return [self[~depth] for depth in indices[: bisect_left(indices, len(self))]]

    def drop(self, indices: Sequence[int]) -> None:
        del self[len(self) - len(indices) :]

    def put(self, indices: Sequence[int], block: Any) -> None:
        self.extend(_rows(block))


def _handle(content: Container) -> np.ndarray:
    handle = np.empty((), object)
    handle[()] = content
    return handle


@kernel("StackV2", container=ContainerUse.MAKE, host_inputs=("max_size",), host_outputs=True, **_LOOPING)
def new_stack(xp: Namespace, max_size: np.ndarray) -> np.ndarray:
    return _handle(_Stack())


@kernel("StackPushV2", container=ContainerUse.STORE, host_inputs=("handle",), view=True, keeps=True, **_LOOPING)
def push(xp: Namespace, handle: np.ndarray, element: Array) -> Array:
    handle.item().append(element)
    return element


@kernel("StackPopV2", container=ContainerUse.LOAD, host_inputs=("handle",), view=True, **_LOOPING)
def pop(xp: Namespace, handle: np.ndarray) -> Array:
    if not (stack := handle.item()):
        raise ValueError("Stack is empty when calling Pop().")
    return stack.pop()


@kernel("StackCloseV2", container=ContainerUse.OTHER, host_inputs=("handle",), **_LOOPING)
def close_stack(xp: Namespace, handle: np.ndarray) -> None:
    handle.item().clear()


def is_known(shape: Sizes) -> TypeGuard[tuple[int, ...]]:
    return shape is not None and None not in shape


def merged_sizes(known: Sizes, shape: Sizes) -> Sizes:
    if known is None or shape is None:
        return shape if known is None else known
    if len(known) != len(shape) or any(None not in (a, b) and a != b for a, b in zip(known, shape, strict=True)):
        raise ValueError(f"Inconsistent shapes: the elements have the shape {known}, not {shape}.")
    return tuple(b if a is None else a for a, b in zip(known, shape, strict=True))


class _TensorArray:
    """Arrays by index, each written once. In the array of gradients for `forward`, writes add up instead."""

    def __init__(
        self,
        size: int,
        dtype: np.dtype,
        element_shape: Sizes,
        grows: bool = False,
        clears: bool = True,
        is_uniform: bool = False,
        forward_shapes: dict[int, tuple[int, ...]] | None = None,
    ) -> None:
        self.size = size
        self.dtype = dtype
        self.element_shape = element_shape
        self.grows = grows
        self.clears = clears
        self.is_uniform = is_uniform
        self.forward_shapes = forward_shapes
        self.elements: dict[int, Array] = {}
        self.shapes: dict[int, tuple[int, ...]] = {}  # of all that was written, cleared or not
        self.gradients: dict[str, np.ndarray] = {}
        self.split_count: int | None = None  # of the pieces that a split made, which its gradient joins
        self._is_closed = False

    def close(self) -> None:
        self.elements.clear()
        self._is_closed = True

    def _check_open(self) -> None:
        if self._is_closed:
            raise ValueError("The TensorArray is closed.")

    @property
    def _limit(self) -> int:
        return MAX_SIZE if self.grows else self.size

    def write(self, index: int, value: Array) -> None:
        self._check_open()
        if not 0 <= index < self._limit:
            limit = f"it may grow to {MAX_SIZE} only" if self.grows else f"its size is fixed at {self.size}"
            raise ValueError(f"Index {index} is outside the TensorArray: {limit}")
        if value.dtype != self.dtype:
            raise ValueError(f"Cannot write a {value.dtype} value into a TensorArray of {self.dtype}.")
        if value.shape != self.element_shape:
            merged = merged_sizes(self.element_shape, value.shape)
            self.element_shape = merged if self.is_uniform else self.element_shape
        if index in self.shapes:
            if self.forward_shapes is None or index not in self.elements:
                raise ValueError(
                    f"Element {index} of the TensorArray was already written, and each can be written only once."
                )
            if value.shape != self.shapes[index]:
                raise ValueError(
                    f"The gradients for index {index} of a TensorArray cannot be added: their shapes are "
                    f"{shape_text(self.shapes[index])} and {shape_text(value.shape)}."
                )
            value = (self.elements[index][None] + value)[0, ...]  # NumPy adds 0-d arrays to a scalar
        self.elements[index] = value
        self.shapes[index] = value.shape
        self.size = max(self.size, index + 1)

    def read(self, xp: Namespace, index: int) -> Array | np.ndarray:
        if index in self.elements:
            return self.elements.pop(index) if self.clears else self.elements[index]
        self._check_open()
        if not 0 <= index < self.size:
            raise ValueError(f"Cannot read element {index} of a TensorArray of size {self.size}")
        if index in self.shapes:
            raise ValueError(
                f"Element {index} of the TensorArray was cleared when it was first read. "
                "To read it twice, pass clear_after_read=False."
            )
        shape = (self.forward_shapes or {}).get(index, self.element_shape)
        if not is_known(shape):
            raise ValueError(
                f"Element {index} of the TensorArray was never written. "
                f"It would read as zeros with a full element_shape, but {shape} has unknown sizes."
            )
        return np.full(shape, b"", self.dtype) if self.dtype.kind == "O" else xp.zeros(shape, self.dtype)

    def peek(self, indices: list[int]) -> list[Array]:
        if self.clears and len(set(indices)) < len(indices):
            return []
        return list(map(self.elements.__getitem__, takewhile(self.elements.__contains__, indices)))

    def drop(self, indices: Sequence[int]) -> None:
        if self.clears:
            for index in indices:
                del self.elements[index]

    def put(self, indices: Sequence[int], block: Any) -> None:
        rows = _rows(block)
        are_new = len(set(indices)) == len(indices) and self.shapes.keys().isdisjoint(indices)
        if rows and are_new and min(indices) >= 0 and (last := max(indices)) < self._limit:
            self.write(last, rows[0])  # the rows are alike, so this checks them all
            self.elements.update(zip(indices, rows, strict=True))
            self.shapes.update(dict.fromkeys(indices, rows[0].shape))
            return
        for index, row in zip(indices, rows, strict=True):
            self.write(index, row)

    def note_split(self, count: int) -> None:
        if self.forward_shapes is None:
            self.split_count = count

    @property
    def joined_count(self) -> int:
        """How many elements a concat takes. The gradient of a split leaves out those that were added later."""
        return self.size if self.forward_shapes is None or self.split_count is None else self.split_count

    def check_dtype(self, dtype: np.dtype) -> None:
        if dtype != self.dtype:
            raise ValueError(f"A TensorArray of {self.dtype} cannot be read as {dtype}.")

    def read_all(self, xp: Namespace, indices: Sequence[int]) -> list[Array]:
        return [xp.asarray(self.read(xp, index)) for index in indices]


def _index(index: np.ndarray) -> int:
    if index.ndim:
        raise ValueError(f"A TensorArray takes one index at a time, not a tensor of shape {shape_text(index.shape)}")
    return index.item()


def _no_elements(xp: Namespace, shape: Sizes, dtype: np.dtype) -> Array:
    if not is_known(shape):
        raise NotImplementedError(
            f"The TensorArray is empty, and its element shape {shape} has unknown sizes. Give it a full element_shape."
        )
    return xp.zeros((0, *shape), dtype)


@kernel("TensorArrayV3", container=ContainerUse.MAKE, host_inputs=("size",), host_outputs=True, **_LOOPING)
def new_tensor_array(
    xp: Namespace,
    size: np.ndarray,
    *,
    dtype: np.dtype,
    element_shape: Sizes,
    dynamic_size: bool,
    clear_after_read: bool,
    identical_element_shapes: bool,
) -> tuple[np.ndarray, np.ndarray]:
    if size.ndim or size < 0:
        raise ValueError(f"Size should be a scalar >= 0, not {size}.")
    array = _TensorArray(int(size), dtype, element_shape, dynamic_size, clear_after_read, identical_element_shapes)
    return _handle(array), np.zeros((), np.float32)


@kernel(
    "TensorArrayGradV3",
    container=ContainerUse.DERIVE,
    host_inputs=("handle", "flow"),
    host_outputs=True,
    view=True,
    **_LOOPING,
)
def gradient_array(
    xp: Namespace, handle: np.ndarray, flow: np.ndarray, *, source: str
) -> tuple[np.ndarray, np.ndarray]:
    array = handle.item()
    if source not in array.gradients:
        array.gradients[source] = _handle(
            _TensorArray(0, array.dtype, array.element_shape, forward_shapes=array.shapes)
        )
    gradients = array.gradients[source].item()
    gradients.size = array.size
    gradients.split_count = array.split_count
    return array.gradients[source], flow


_STORING: dict[str, Any] = {"host_outputs": True, "view": True, "keeps": True, **_LOOPING}


@kernel("TensorArrayWriteV3", container=ContainerUse.STORE, host_inputs=("handle", "index", "flow"), **_STORING)
def write(xp: Namespace, handle: np.ndarray, index: np.ndarray, value: Array, flow: np.ndarray) -> np.ndarray:
    handle.item().write(_index(index), value)
    return flow


@kernel("TensorArrayScatterV3", container=ContainerUse.OTHER, host_inputs=("handle", "indices", "flow"), **_STORING)
def scatter(xp: Namespace, handle: np.ndarray, indices: np.ndarray, value: Array, flow: np.ndarray) -> np.ndarray:
    if indices.ndim != 1 or value.shape[:1] != indices.shape:
        raise ValueError(
            "Scattering takes a vector with one index for each row, "
            f"but indices has shape {shape_text(indices.shape)} and value {shape_text(value.shape)}"
        )
    array = handle.item()
    if array.is_uniform or array.forward_shapes is not None:
        array.element_shape = merged_sizes(array.element_shape, value.shape[1:])
    array.put(indices.tolist(), value)
    return flow


@kernel("TensorArraySplitV3", container=ContainerUse.OTHER, host_inputs=("handle", "lengths", "flow"), **_STORING)
def split(xp: Namespace, handle: np.ndarray, value: Array, lengths: np.ndarray, flow: np.ndarray) -> np.ndarray:
    array = handle.item()
    if lengths.ndim != 1 or (lengths < 0).any() or value.shape[:1] != (lengths.sum(),):
        raise ValueError(
            f"The lengths {lengths} do not divide up the rows of a value of shape {shape_text(value.shape)}"
        )
    if len(lengths) != array.size and not (array.grows and len(lengths) > array.size):
        raise ValueError(f"A TensorArray of size {array.size} cannot hold a split into {len(lengths)} pieces")
    array.note_split(len(lengths))
    for index, end in enumerate(lengths.cumsum().tolist()):
        array.write(index, value[end - int(lengths[index]) : end])
    return flow


@kernel(
    "TensorArrayReadV3", container=ContainerUse.LOAD, host_inputs=("handle", "index", "flow"), view=True, **_LOOPING
)
def read(xp: Namespace, handle: np.ndarray, index: np.ndarray, flow: np.ndarray, *, dtype: np.dtype) -> Array:
    array = handle.item()
    array.check_dtype(dtype)
    return array.read(xp, _index(index))


@kernel("TensorArrayGatherV3", container=ContainerUse.OTHER, host_inputs=("handle", "indices", "flow"), **_LOOPING)
def gather(xp: Namespace, handle: np.ndarray, indices: np.ndarray, flow: np.ndarray, *, element_shape: Sizes) -> Array:
    array = handle.item()
    if indices.ndim != 1:
        raise ValueError(
            f"A TensorArray gathers by a vector of indices, and these have shape {shape_text(indices.shape)}"
        )
    array.element_shape = merged_sizes(array.element_shape, element_shape)
    if not indices.size:
        return _no_elements(xp, array.element_shape, array.dtype)
    wanted = indices.tolist()
    if len(wanted) >= _MANY and (block := as_block(array.peek(wanted))) is not None and len(block) == len(wanted):
        array.drop(wanted)
        return xp.asarray(block)
    return xp.stack(array.read_all(xp, wanted))


@kernel("TensorArrayConcatV3", container=ContainerUse.OTHER, host_inputs=("handle", "flow"), **_LOOPING)
def concat(xp: Namespace, handle: np.ndarray, flow: np.ndarray, *, element_shape_except0: Sizes) -> tuple[Array, Array]:
    array = handle.item()
    parts = array.read_all(xp, range(array.joined_count))
    if not all(part.ndim for part in parts):
        raise ValueError("The TensorArray holds scalars, which have no axis to concatenate along. Use stack().")
    joined = xp.concatenate(parts) if parts else _no_elements(xp, element_shape_except0, array.dtype)
    return joined, xp.asarray(np.array([len(part) for part in parts], np.int64))


@kernel(
    "TensorArraySizeV3", container=ContainerUse.OTHER, host_inputs=("handle", "flow"), host_outputs=True, **_LOOPING
)
def size(xp: Namespace, handle: np.ndarray, flow: np.ndarray) -> np.ndarray:
    return np.array(handle.item().size, np.int32)


@kernel("TensorArrayCloseV3", container=ContainerUse.OTHER, host_inputs=("handle",), **_LOOPING)
def close(xp: Namespace, handle: np.ndarray) -> None:
    handle.item().close()
