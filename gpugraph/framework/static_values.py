"""The values that can be worked out while a graph is built, for shape rules and builders."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from gpugraph import devices
from gpugraph.framework.dtypes import DType, array_dtype
from gpugraph.framework.graph import GraphLocal
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Measure

_MAX_ELEMENTS = 1 << 12  # larger results are left to the run
_PICKING = ("BroadcastGradientArgs", "GatherV2", "InvertPermutation", "ListDiff")

# For each op that has been looked at, the value of each output. None stands for an unknown value or element.
_KNOWN = GraphLocal[dict[Operation, list[np.ndarray | None]]](dict)


def plain_attrs(op: Operation) -> dict[str, Any]:
    """An operation's attrs as kernels take them: NumPy dtypes, and tuples for shapes and lists."""
    return {name: _plain(value) for name, value in op.attrs.items() if name[0] != "_"}


def _plain(value: Any) -> Any:
    if isinstance(value, DType):
        return array_dtype(value)
    if isinstance(value, TensorShape):
        return value._sizes
    return tuple(map(_plain, value)) if isinstance(value, list) else value


def constant_value(tensor: Any, partial: bool = False) -> Any:
    """The value of `tensor` if it is known without a run, or else None. With `partial`, unknown elements are None."""
    if not isinstance(tensor, TensorLike):
        return tensor
    tensor = tensor._as_tensor()
    value = None if _is_invariant(tensor.op) else _known_value(tensor)  # TF's gradients do not look out of a loop
    return value if partial or value is None or not _is_partial(value) else None


def constant_value_as_shape(tensor: Tensor) -> TensorShape:
    """What is known of the shape that a vector of sizes describes; -1 is an unknown size."""
    value = _known_value(tensor)
    if value is None:
        return _assembled_shape(tensor)
    return TensorShape([None if size is None or size == -1 else size for size in value.reshape(-1).tolist()])


def _assembled_shape(tensor: Tensor) -> TensorShape:
    """The same for a vector with no known value. Since it is a shape, what is stacked into it must be scalars."""
    op = tensor.op
    if op.type == "Pack" and tensor.shape.rank is None:
        return TensorShape([None] * len(op.inputs))
    length = tensor.shape[0].value if tensor.shape.rank == 1 else None
    if length is None and op.type == "ConcatV2":
        return functools.reduce(TensorShape.concatenate, map(constant_value_as_shape, op.inputs[:-1]))
    if length is None and op.type == "StridedSlice":
        return _sliced_shape(op)
    return TensorShape(None if length is None else [None] * length)


def _sliced_shape(op: Operation) -> TensorShape:
    whole = constant_value_as_shape(op.inputs[0])
    bounds = [constant_value(each) for each in op.inputs[1:]]
    is_plain = not any(op.attrs[f"{mask}_mask"] for mask in ("ellipsis", "new_axis", "shrink_axis"))
    if whole.rank is None or not is_plain or any(each is None or each.shape != (1,) for each in bounds):
        return TensorShape(None)
    begin, end, stride = (each.item() for each in bounds)
    part = slice(None if op.attrs["begin_mask"] else begin, None if op.attrs["end_mask"] else end, stride)
    return TensorShape(whole.as_list()[part])


def _is_invariant(op: Operation) -> bool:
    return op.type == "Enter" and op.attrs["is_constant"]


def _is_partial(value: np.ndarray) -> bool:
    """Whether `value` comes from a shape that is known in part. As in TF, it then serves as a shape only.

    Such a value is an array of Python's integers and None.
    """
    return value.dtype == object and value.size > 0 and not isinstance(value.flat[0], bytes)


def _known_value(tensor: Tensor) -> np.ndarray | None:
    if tensor.op.type == "Const":
        return tensor.op.attrs["value"]
    # Constant folding on demand: a memoized post-order walk, with its own stack since graphs can be deep.
    known = _KNOWN.get(tensor.op.graph)
    pending = [tensor.op]
    while pending:
        op = pending.pop()
        if op in known:
            continue
        if op.type == "Const":
            known[op] = [op.attrs["value"]]
        elif op._definition.measure is not None:
            known[op] = _measured(op, op._definition.measure)
        elif not _can_evaluate(op):
            known[op] = [None] * len(op.outputs)
        elif missing := [each.op for each in op.inputs if each.op not in known]:
            pending += [op, *missing]
        else:
            inputs = [known[each.op][each.value_index] for each in op.inputs]
            known[op] = _evaluated(op, inputs) or [None] * len(op.outputs)
    return known[tensor.op][tensor.value_index]


def _can_evaluate(op: Operation) -> bool:
    definition = op._definition
    if _is_invariant(op):
        return True
    if definition.stateful or definition.run_dependent:
        return False
    if op.type == "Identity" and any(each._definition.writes for each in op._control_inputs):
        return False  # such as the tensor of `limit_epochs`, which TF's shape rules do not see through
    is_bounded = _picks_axes(op) or all(_is_small(each.shape) for each in op.outputs)
    return is_bounded and devices.has_kernel(definition.kernel or op.type)


def _picks_axes(op: Operation) -> bool:
    """Whether `op` gives vectors of integers that, though of unknown length, are no longer than its inputs."""
    is_picking = op._definition.rearranges or op.type in _PICKING
    return is_picking and all(each.dtype.is_integer and each.shape.rank == 1 for each in op.outputs)


def _is_small(shape: TensorShape) -> bool:
    size = shape.num_elements()
    return size is not None and size <= _MAX_ELEMENTS


def _measured(op: Operation, measure: Measure) -> list[np.ndarray | None]:
    values = [measure(each.shape) if each.shape else None for each in op.inputs]
    return [_completed(np.array(value, object), output) for value, output in zip(values, op.outputs, strict=True)]


def _completed(value: np.ndarray, tensor: Tensor) -> np.ndarray | None:
    if value.dtype != object or not tensor.dtype.is_integer:
        return value.astype(array_dtype(tensor.dtype))
    is_measure = tensor.op._definition.measure is not None and tensor.op.type != "ShapeN"
    if not value.size or (is_measure and None not in value.reshape(-1).tolist()):
        return value.astype(array_dtype(tensor.dtype))
    return value if value.ndim else None


def _evaluated(op: Operation, inputs: list[np.ndarray | None]) -> list[np.ndarray | None] | None:
    arrays = [value for value in inputs if value is not None and not _is_partial(value)]
    if len(arrays) == len(inputs):
        if not inputs:
            return None
        if _is_invariant(op):
            return inputs
    elif op._definition.rearranges and op.outputs[0].dtype.is_integer:
        shapes = [each.shape for each in op.inputs]
        if op.type == "Pack":  # its inputs have one shape, which not all of them need to know
            shapes = [functools.reduce(TensorShape.merge_with, shapes)] * len(shapes)
        if not all(map(_is_small, shapes)):
            return None
        arrays = [
            np.full(shape.as_list(), None) if value is None else value
            for shape, value in zip(shapes, inputs, strict=True)
        ]
    else:
        return None
    results = devices.try_on_host(op._definition.kernel or op.type, arrays, plain_attrs(op))
    if results is None:
        return None
    return [_completed(result, output) for result, output in zip(results, op.outputs, strict=True)]
