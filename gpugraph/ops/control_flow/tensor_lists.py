"""Lists of tensors as values of the dtype variant. In a function, TF writes each TensorArray as one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape, unchanged_shape
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import SCALAR, UNKNOWN, TensorShape, as_shape
from gpugraph.framework.types import VJP, DTypeLike, InputGradients, Operand, ShapeLike, ShapeRule
from gpugraph.ops.array import shapes
from gpugraph.ops.control_flow.cond import cond

_DTYPE = {"element_dtype": dtypes.ANY}
_MAKING = {**_DTYPE, "shape_type": dtypes.INDICES}
# Of each op that makes a list, the input that is its elements' shape.
_SHAPE_INPUTS = {
    **dict.fromkeys(("EmptyTensorList", "TensorListReserve"), 0),
    **dict.fromkeys(("TensorListFromTensor", "TensorListSplit"), 1),
    **dict.fromkeys(("TensorListScatter", "TensorListScatterV2"), 2),
}
_PASSING = frozenset({"Identity", "Switch", "Enter", "ZerosLike"})


def _described(shape: Tensor) -> TensorShape:
    return UNKNOWN if shape.shape.rank == 0 else constant_value_as_shape(shape)


def _element_shape(handle: Tensor, hint: Tensor | None = None) -> TensorShape:
    """What the op that made a list declared, together with what an op that reads it expects."""
    while handle.op.type not in _SHAPE_INPUTS and (handle.op.type in _PASSING or "TensorList" in handle.op.type):
        handle = handle.op.inputs[0]
    position = _SHAPE_INPUTS.get(handle.op.type)
    declared = UNKNOWN if position is None else _described(handle.op.inputs[position])
    return declared if hint is None else declared.merge_with(_described(hint))


def _storing(position: int) -> ShapeRule:
    def rule(op: Operation) -> TensorShape:
        _element_shape(op.inputs[0]).assert_is_compatible_with(op.inputs[position].shape)
        return SCALAR

    return rule


def _from_tensor_shape(op: Operation) -> TensorShape:
    _described(op.inputs[1]).assert_is_compatible_with(op.inputs[0].shape.with_rank_at_least(1)[1:])
    return SCALAR


def _split_shape(op: Operation) -> TensorShape:
    rest = op.inputs[0].shape.with_rank_at_least(1)[1:]
    _described(op.inputs[1]).assert_is_compatible_with(TensorShape([None]).concatenate(rest))
    return SCALAR


def _stack_shape(op: Operation) -> TensorShape:
    length = op.attrs["num_elements"]
    return TensorShape([None if length < 0 else length]).concatenate(_element_shape(*op.inputs))


def _gather_shape(op: Operation) -> TensorShape:
    return op.inputs[1].shape.with_rank(1).concatenate(_element_shape(op.inputs[0], op.inputs[2]))


def _concat_shapes(op: Operation) -> Sequence[ShapeLike]:
    element = _element_shape(*op.inputs[:2]).merge_with(op.attrs.get("element_shape", UNKNOWN))
    return [TensorShape([None]).concatenate(element[1:]), [None]]


def _unset_like(handle: Tensor, dtype: DTypeLike) -> Tensor:
    return tensor_list_reserve(tensor_list_element_shape(handle, dtypes.int32), tensor_list_length(handle), dtype)


def _push_gradient(op: Operation, grad: Tensor) -> InputGradients:
    return apply_op("TensorListPopBack", grad, shapes.shape(op.inputs[1]), element_dtype=op.attrs["element_dtype"])


def _pop_gradient(op: Operation, rest: Tensor | None, item: Tensor) -> InputGradients:
    return [tensor_list_push_back(make_tensor("ZerosLike", op.outputs[0]) if rest is None else rest, item), None]


def _stack_gradient(op: Operation, grad: Tensor) -> InputGradients:
    return [tensor_list_from_tensor(grad, shapes.shape(grad)[1:]), None]


def _from_tensor_gradient(op: Operation, grad: Tensor) -> InputGradients:
    rows = op.inputs[0]
    return [tensor_list_stack(grad, rows.dtype, element_shape=shapes.shape(rows)[1:]), None]


def _get_gradient(op: Operation, grad: Tensor) -> InputGradients:
    return [tensor_list_set_item(_unset_like(op.inputs[0], grad.dtype), op.inputs[1], grad), None, None]


def _set_gradient(op: Operation, grad: Tensor) -> InputGradients:
    _, index, item = op.inputs
    rest = tensor_list_set_item(grad, index, make_tensor("ZerosLike", item))
    return [rest, None, tensor_list_get_item(grad, index, item.dtype, shapes.shape(item))]


def _gather_gradient(op: Operation, grad: Tensor) -> InputGradients:
    return [tensor_list_scatter(grad, op.inputs[1], input_handle=_unset_like(op.inputs[0], grad.dtype)), None, None]


def _gathered_for(rows: Tensor, indices: Tensor, grad: Tensor) -> Tensor:
    return tensor_list_gather(grad, indices, rows.dtype, shapes.shape(rows)[1:])


def _scatter_gradient(op: Operation, grad: Tensor) -> InputGradients:
    return [_gathered_for(op.inputs[0], op.inputs[1], grad), *[None] * (len(op.inputs) - 1)]


def _scatter_into_gradient(op: Operation, grad: Tensor) -> InputGradients:
    handle, rows, indices = op.inputs
    rest = tensor_list_scatter(make_tensor("ZerosLike", rows), indices, input_handle=grad)
    return [tensor_list_resize(rest, tensor_list_length(handle)), _gathered_for(rows, indices, grad), None]


def _concat_gradient(op: Operation, grad: Tensor, lengths_grad: None) -> InputGradients:
    shape = tensor_list_element_shape(op.inputs[0], dtypes.int32)
    return [tensor_list_split(grad, shape, op.outputs[1]), *[None] * (len(op.inputs) - 1)]


def _split_gradient(op: Operation, grad: Tensor) -> InputGradients:
    joined, _, lengths = op.inputs
    shape = make_tensor("ConcatV2", [[-1], shapes.shape(joined)[1:]], 0)
    return [apply_op("TensorListConcatV2", grad, shape, lengths, element_dtype=joined.dtype)[0], None, None]


def _resize_gradient(op: Operation, grad: Tensor) -> InputGradients:
    return [tensor_list_resize(grad, tensor_list_length(op.inputs[0])), None]


def _define(
    name: str, inputs: str, outputs: str, attrs: Any, grad: VJP | None, shape: ShapeRule | None = scalar_shape
) -> None:
    define(name, inputs, outputs, attrs, grad=grad, shape=shape, run_dependent=True)


_IN = "input_handle: variant"
_OUT = "output_handle: variant"
_SHAPE = "element_shape: shape_type"
_TENSOR = "tensor: element_dtype"
_HINT = "element_shape: int32"
_define("EmptyTensorList", f"{_SHAPE}, max_num_elements: int32", "handle: variant", _MAKING, NOT_DIFFERENTIABLE)
_define("TensorListReserve", f"{_SHAPE}, num_elements: int32", "handle: variant", _MAKING, NOT_DIFFERENTIABLE)
_define("TensorListFromTensor", f"{_TENSOR}, {_SHAPE}", _OUT, _MAKING, _from_tensor_gradient, _from_tensor_shape)
_define("TensorListScatter", f"{_TENSOR}, indices: int32, {_SHAPE}", _OUT, _MAKING, _scatter_gradient)
_define(
    "TensorListScatterV2", f"{_TENSOR}, indices: int32, {_SHAPE}, num_elements: int32", _OUT, _MAKING, _scatter_gradient
)
_define("TensorListScatterIntoExistingList", f"{_IN}, {_TENSOR}, indices: int32", _OUT, _DTYPE, _scatter_into_gradient)
_define("TensorListSplit", f"{_TENSOR}, {_SHAPE}, lengths: int64", _OUT, _MAKING, _split_gradient, _split_shape)
_define("TensorListLength", _IN, "length: int32", {}, NOT_DIFFERENTIABLE)
_define(
    "TensorListElementShape",
    _IN,
    _SHAPE,
    {"shape_type": dtypes.INDICES},
    NOT_DIFFERENTIABLE,
    lambda op: [rank] if (rank := _element_shape(op.inputs[0]).rank) is not None else UNKNOWN,
)
_define("TensorListResize", f"{_IN}, size: int32", _OUT, {}, _resize_gradient)
_define("TensorListPushBack", f"{_IN}, {_TENSOR}", _OUT, _DTYPE, _push_gradient, _storing(1))
_define(
    "TensorListPushBackBatch",
    f"input_handles: variant, {_TENSOR}",
    "output_handles: variant",
    _DTYPE,
    NOT_DIFFERENTIABLE,
    lambda op: op.inputs[0].shape.with_rank(1),
)
_define(
    "TensorListPopBack",
    f"{_IN}, {_HINT}",
    f"{_OUT}, {_TENSOR}",
    _DTYPE,
    _pop_gradient,
    lambda op: [SCALAR, _element_shape(op.inputs[0])],
)
_define(
    "TensorListGetItem",
    f"{_IN}, index: int32, {_HINT}",
    "item: element_dtype",
    _DTYPE,
    _get_gradient,
    lambda op: _element_shape(op.inputs[0], op.inputs[2]),
)
_define("TensorListSetItem", f"{_IN}, index: int32, item: element_dtype", _OUT, _DTYPE, _set_gradient, _storing(2))
_define(
    "TensorListGather",
    f"{_IN}, indices: int32, {_HINT}",
    "values: element_dtype",
    _DTYPE,
    _gather_gradient,
    _gather_shape,
)
_define("TensorListStack", f"{_IN}, {_HINT}", _TENSOR, {**_DTYPE, "num_elements": -1}, _stack_gradient, _stack_shape)
_JOINED = f"{_TENSOR}, lengths: int64"
_define("TensorListConcat", _IN, _JOINED, {**_DTYPE, "element_shape": UNKNOWN}, _concat_gradient, _concat_shapes)
_define(
    "TensorListConcatV2", f"{_IN}, {_SHAPE}, leading_dims: int64", _JOINED, _MAKING, _concat_gradient, _concat_shapes
)
_define(
    "TensorListConcatLists",
    "input_a: variant, input_b: variant",
    "output: variant",
    _DTYPE,
    NOT_DIFFERENTIABLE,
    unchanged_shape,
)


def _as_input(shape: Any) -> Operand:
    """An element shape as these ops take it: -1 is an unknown size or, by itself, an unknown rank."""
    if isinstance(shape, TensorLike):
        return shape
    if isinstance(shape, list | tuple) and any(isinstance(size, TensorLike) for size in shape):
        return [-1 if size is None else size for size in shape]
    if shape is None or isinstance(shape, int) or (isinstance(shape, TensorShape) and shape.rank is None):
        return -1
    sizes = [-1 if size is None else size for size in as_shape([None if s == -1 else s for s in shape]).as_list()]
    return sizes or convert_to_tensor([], dtypes.int32)


def empty_tensor_list(
    element_shape: Any, element_dtype: DTypeLike, max_num_elements: Operand | None = None, name: str | None = None
) -> Tensor:
    """A list with no elements."""
    capacity = -1 if max_num_elements is None else max_num_elements
    return make_tensor("EmptyTensorList", _as_input(element_shape), capacity, element_dtype=element_dtype, name=name)


def tensor_list_reserve(
    element_shape: Any, num_elements: Operand, element_dtype: DTypeLike, name: str | None = None
) -> Tensor:
    """A list whose elements are not set, and read as zeros."""
    shape = _as_input(element_shape)
    return make_tensor("TensorListReserve", shape, num_elements, element_dtype=element_dtype, name=name)


def tensor_list_from_tensor(tensor: Operand, element_shape: Any, name: str | None = None) -> Tensor:
    """The list of the rows of `tensor`."""
    return make_tensor("TensorListFromTensor", tensor, _as_input(element_shape), name=name)


def tensor_list_scatter(
    tensor: Operand,
    indices: Operand,
    element_shape: Any = None,
    input_handle: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """A new list, or a changed `input_handle`, with the rows of `tensor` at `indices`."""
    if input_handle is not None:
        return make_tensor("TensorListScatterIntoExistingList", input_handle, tensor, indices, name=name)
    return make_tensor("TensorListScatterV2", tensor, indices, _as_input(element_shape), -1, name=name)


def tensor_list_split(tensor: Operand, element_shape: Any, lengths: Operand, name: str | None = None) -> Tensor:
    """The list of consecutive pieces of `tensor`, with `lengths` rows each."""
    return make_tensor("TensorListSplit", tensor, _as_input(element_shape), lengths, name=name)


def tensor_list_length(input_handle: Tensor, name: str | None = None) -> Tensor:
    """The number of elements."""
    return make_tensor("TensorListLength", input_handle, name=name)


def tensor_list_element_shape(input_handle: Tensor, shape_type: DTypeLike, name: str | None = None) -> Tensor:
    """The element shape that the list was made with."""
    return make_tensor("TensorListElementShape", input_handle, shape_type=shape_type, name=name)


def tensor_list_resize(input_handle: Tensor, size: Operand, name: str | None = None) -> Tensor:
    """The list cut short, or extended with elements that are not set."""
    return make_tensor("TensorListResize", input_handle, size, name=name)


def tensor_list_push_back(input_handle: Tensor, tensor: Operand, name: str | None = None) -> Tensor:
    """The list with one more element."""
    return make_tensor("TensorListPushBack", input_handle, tensor, name=name)


def tensor_list_pop_back(input_handle: Tensor, element_dtype: DTypeLike, name: str | None = None) -> list[Tensor]:
    """The list without its last element, and that element."""
    return apply_op("TensorListPopBack", input_handle, -1, element_dtype=element_dtype, name=name)


def tensor_list_get_item(
    input_handle: Tensor, index: Operand, element_dtype: DTypeLike, element_shape: Any = None, name: str | None = None
) -> Tensor:
    """The element at `index`."""
    shape = _as_input(element_shape)
    return make_tensor("TensorListGetItem", input_handle, index, shape, element_dtype=element_dtype, name=name)


def tensor_list_set_item(
    input_handle: Tensor,
    index: Operand,
    item: Operand,
    resize_if_index_out_of_bounds: bool = False,
    name: str | None = None,
) -> Tensor:
    """The list with `item` at `index`."""
    handle = input_handle
    if resize_if_index_out_of_bounds:
        at = convert_to_tensor(index)
        grown: Callable[[], Tensor] = lambda: tensor_list_resize(input_handle, at + 1)  # noqa: E731
        handle = cond(at >= tensor_list_length(input_handle), grown, lambda: input_handle)
    return make_tensor("TensorListSetItem", handle, index, item, name=name)


def tensor_list_gather(
    input_handle: Tensor, indices: Operand, element_dtype: DTypeLike, element_shape: Any = None, name: str | None = None
) -> Tensor:
    """The elements at `indices`, along a new first axis."""
    shape = _as_input(element_shape)
    return make_tensor("TensorListGather", input_handle, indices, shape, element_dtype=element_dtype, name=name)


def tensor_list_stack(
    input_handle: Tensor,
    element_dtype: DTypeLike,
    num_elements: int = -1,
    element_shape: Any = None,
    name: str | None = None,
) -> Tensor:
    """All elements, along a new first axis."""
    attrs = {"element_dtype": element_dtype, "num_elements": num_elements}
    return make_tensor("TensorListStack", input_handle, _as_input(element_shape), name=name, **attrs)


def tensor_list_concat(
    input_handle: Tensor, element_dtype: DTypeLike, element_shape: Any = None, name: str | None = None
) -> Tensor:
    """All elements, joined along their first axis."""
    inputs = input_handle, _as_input(element_shape), convert_to_tensor([], dtypes.int64)
    return apply_op("TensorListConcatV2", *inputs, element_dtype=element_dtype, name=name)[0]
