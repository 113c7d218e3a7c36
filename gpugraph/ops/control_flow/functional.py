"""Loops over the first axis of tensors: map, scan and the folds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gpugraph.framework import nest
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.control_flow.loops import while_loop
from gpugraph.ops.control_flow.tensor_array import TensorArray


class _Rows:
    """The rows of some nested tensors, which all have the same number of them."""

    def __init__(self, fn: Any, elems: Any) -> None:
        if not callable(fn):
            raise TypeError("fn must be callable.")
        self._structure = elems
        self.tensors = [convert_to_tensor(each, name="elem") for each in nest.flatten(elems)]
        if any(tensor.shape.rank == 0 for tensor in self.tensors):
            raise ValueError("elems holds a scalar, which has no first axis to go along")
        self._length = TensorShape([None])
        for tensor in self.tensors:
            self._length = self._length.merge_with(tensor.shape[:1])
        known = self.tensors[0].shape[0].value
        self.count: Any = shapes.shape(self.tensors[0])[0] if known is None else known
        self._arrays: list[TensorArray] = []

    def load(self, arrays: Any) -> None:
        """Put the rows into new arrays, one for each tensor."""
        self._arrays = [array.unstack(tensor) for array, tensor in zip(arrays, self.tensors, strict=True)]

    def read(self, index: Operand) -> Any:
        return nest.pack_sequence_as(self._structure, [array.read(index) for array in self._arrays])

    def stacked(self, structure: Any, arrays: list[TensorArray]) -> Any:
        """The results for all rows, from arrays that have one for each."""
        results = [array.stack() for array in arrays]
        for result in results:
            result.set_shape(self._length.concatenate(result.shape[1:]))
        return nest.pack_sequence_as(structure, results)


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
) -> Any:
    """`fn` of each row of `elems`, stacked. `dtype` gives the result's types, where they are not those of `elems`."""
    with name_scope(name, "map", nest.flatten(elems)):
        rows = _Rows(fn, elems)
        if dtype is None:
            dtype = nest.pack_sequence_as(elems, [tensor.dtype for tensor in rows.tensors])
        rows.load([TensorArray(tensor.dtype, rows.count) for tensor in rows.tensors])
        start = constant(0)
        outputs = [TensorArray(each, rows.count, infer_shape=infer_shape) for each in nest.flatten(dtype)]

        def step(index: Tensor, arrays: list[TensorArray]) -> Any:
            values = fn(rows.read(index))
            nest.assert_same_structure(dtype, values, check_types=False)
            arrays = [array.write(index, value) for array, value in zip(arrays, nest.flatten(values), strict=True)]
            return index + 1, arrays

        options = (None, parallel_iterations or 10, back_prop, swap_memory, None, rows.count)
        return rows.stacked(dtype, while_loop(lambda index, _: index < rows.count, step, (start, outputs), *options)[1])


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Each value of `state = fn(state, row)` over `elems`, stacked. With no `initializer`, the first row is one."""
    with name_scope(name, "scan", nest.flatten(elems)):
        rows = _Rows(fn, elems)
        count = rows.count
        structure = elems if initializer is None else initializer
        rows.load([TensorArray(each.dtype, count, element_shape=each.shape[1:]) for each in rows.tensors])
        if initializer is None:
            state = nest.flatten(rows.read(count - 1 if reverse else 0))
        else:
            state = [convert_to_tensor(each) for each in nest.flatten(initializer)]
        done = int(initializer is None)
        outputs = [
            TensorArray(each.dtype, count, element_shape=each.shape if infer_shape else None, infer_shape=infer_shape)
            for each in state
        ]
        if done:
            outputs = [
                array.write(count - 1 if reverse else 0, each) for array, each in zip(outputs, state, strict=True)
            ]

        def step(index: Tensor, state: list[Tensor], arrays: list[TensorArray]) -> Any:
            row = rows.read(index)
            result = fn(nest.pack_sequence_as(structure, state), row)
            nest.assert_same_structure(structure, result, check_types=False)
            state = nest.flatten(result)
            arrays = [array.write(index, value) for array, value in zip(arrays, state, strict=True)]
            return index - 1 if reverse else index + 1, state, arrays

        def goes_on(index: Tensor, *_: Any) -> Tensor:
            return index >= 0 if reverse else index < count

        start = count - 1 - done if reverse else done
        options = (None, parallel_iterations, back_prop, swap_memory, None, count)
        return rows.stacked(structure, while_loop(goes_on, step, (start, state, outputs), *options)[2])


def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """The last value of `state = fn(state, row)`, from the first row of `elems` to the last."""
    with name_scope(name, "foldl", [elems]):
        rows = _Rows(fn, elems)
        rows.load(TensorArray(tensor.dtype, rows.count) for tensor in rows.tensors)
        state = rows.read(0) if initializer is None else initializer

        def step(index: Tensor, state: Any) -> Any:
            state = fn(state, rows.read(index))
            return index + 1, state

        options = (None, parallel_iterations, back_prop, swap_memory, None, rows.count)
        start = constant(int(initializer is None))
        return while_loop(lambda index, _: index < rows.count, step, (start, state), *options)[1]


def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """The last value of `state = fn(state, row)`, from the last row of `elems` to the first."""
    with name_scope(name, "foldr", [elems]):
        rows = _Rows(fn, elems)
        rows.load(TensorArray(tensor.dtype, rows.count) for tensor in rows.tensors)
        start = rows.count - 1 if initializer is None else rows.count
        state = rows.read(start) if initializer is None else initializer

        def step(index: Tensor, state: Any) -> Any:
            index -= 1
            return index, fn(state, rows.read(index))

        options = (None, parallel_iterations, back_prop, swap_memory, None, rows.count)
        return while_loop(lambda index, _: index > 0, step, (start, state), *options)[1]
