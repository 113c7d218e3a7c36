"""TensorArray: a list of tensors that a loop can fill and read, with gradients.

Every change yields a new `flow` scalar, whose only job is to order the ops. Gradients travel in a second array.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, ClassVar, Self

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.composite import CompositeTensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import scalar_shape, sizes_of_rank
from gpugraph.framework.specs import TypeSpec
from gpugraph.framework.static_values import constant_value, constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import SCALAR, UNKNOWN, TensorShape, as_shape
from gpugraph.framework.types import VJP, DTypeLike, InputGradients, Operand, ShapeLike
from gpugraph.ops.array import core, filling, shapes
from gpugraph.ops.math import casts

# Names the call of `gradients` that is under way, since each call needs gradient arrays of its own.
GRADIENT_SOURCE: ContextVar[str] = ContextVar("GRADIENT_SOURCE")


def _gradients_of(op: Operation, flow: Tensor) -> TensorArray:
    """The array that holds the gradients for the one that `op` uses."""
    dtype = op.attrs.get("dtype") or op.attrs["T"]
    return TensorArray(dtype, handle=op.inputs[0], flow=flow).grad(GRADIENT_SOURCE.get())


def _read_gradient(op: Operation, grad: Tensor) -> InputGradients:
    return [None, None, _gradients_of(op, op.inputs[2]).write(op.inputs[1], grad).flow]


def _write_gradient(op: Operation, flow_grad: Tensor) -> InputGradients:
    return [None, None, _gradients_of(op, flow_grad).read(op.inputs[1]), flow_grad]


def _gather_gradient(op: Operation, grad: Tensor) -> InputGradients:
    return [None, None, _gradients_of(op, op.inputs[2]).scatter(op.inputs[1], grad).flow]


def _scatter_gradient(op: Operation, flow_grad: Tensor) -> InputGradients:
    return [None, None, _gradients_of(op, flow_grad).gather(op.inputs[1]), flow_grad]


def _concat_gradient(op: Operation, grad: Tensor, lengths_grad: None) -> InputGradients:
    return [None, _gradients_of(op, op.inputs[1]).split(grad, op.outputs[1]).flow]


def _split_gradient(op: Operation, flow_grad: Tensor) -> InputGradients:
    return [None, _gradients_of(op, flow_grad).concat(), None, flow_grad]


def _handle_shapes(op: Operation) -> Sequence[ShapeLike]:
    return [[2], SCALAR]


def _new_shapes(op: Operation) -> Sequence[ShapeLike]:
    sizes_of_rank(op.inputs[0], 0)
    return _handle_shapes(op)


def _write_shape(op: Operation) -> TensorShape:
    sizes_of_rank(op.inputs[1], 0)
    return SCALAR


def _declared_shape(handle: Tensor) -> TensorShape | None:
    """The shape of an array's elements, if the op that made it says that they all have one."""
    op = handle.op
    while op.type in ("Identity", "Switch", "Enter", "TensorArrayGradV3"):
        op = op.inputs[0].op
    if op.type == "TensorArrayGradWithShape" and (forward := _declared_shape(op.inputs[0])) is not None:
        return constant_value_as_shape(op.inputs[2]).concatenate(forward)
    if op.type != "TensorArrayV3":
        return None
    shape = op.attrs["element_shape"]
    return shape if op.attrs["identical_element_shapes"] or shape.is_fully_defined() else None


def _read_shape(op: Operation) -> TensorShape | None:
    sizes_of_rank(op.inputs[1], 0)
    return _declared_shape(op.inputs[0])


def _gather_shape(op: Operation) -> TensorShape:
    declared = _declared_shape(op.inputs[0])
    length = TensorShape(sizes_of_rank(op.inputs[1], 1))
    return length.concatenate(op.attrs["element_shape"] if declared is None else declared)


def _define(
    name: str, inputs: str, outputs: str, attrs: Any = None, grad: VJP = NOT_DIFFERENTIABLE, **rules: Any
) -> None:
    define(f"TensorArray{name}V3", inputs, outputs, attrs, grad=grad, stateful=True, **rules)


_T = {"T": dtypes.ANY}
_DTYPE = {"dtype": dtypes.ANY}
_define(
    "",
    "size: int32",
    "handle: resource, flow: float",
    {
        **_DTYPE,
        "element_shape": UNKNOWN,
        "dynamic_size": False,
        "clear_after_read": True,
        "identical_element_shapes": False,
        "tensor_array_name": "",
    },
    shape=_new_shapes,
)
_define(
    "Grad",
    "handle: resource, flow_in: float",
    "grad_handle: resource, flow_out: float",
    {"source": str},
    grad=lambda op, handle_grad, flow_grad: [None, flow_grad],
    shape=_handle_shapes,
)
_define(
    "Write",
    "handle: resource, index: int32, value: T, flow_in: float",
    "flow_out: float",
    _T,
    _write_gradient,
    shape=_write_shape,
)
_define(
    "Scatter",
    "handle: resource, indices: int32, value: T, flow_in: float",
    "flow_out: float",
    _T,
    _scatter_gradient,
    shape=scalar_shape,
)
_define(
    "Split",
    "handle: resource, value: T, lengths: int64, flow_in: float",
    "flow_out: float",
    _T,
    _split_gradient,
    shape=scalar_shape,
)
_define(
    "Read",
    "handle: resource, index: int32, flow_in: float",
    "value: dtype",
    _DTYPE,
    _read_gradient,
    shape=_read_shape,
)
_define(
    "Gather",
    "handle: resource, indices: int32, flow_in: float",
    "value: dtype",
    {**_DTYPE, "element_shape": UNKNOWN},
    _gather_gradient,
    shape=_gather_shape,
)
_define(
    "Concat",
    "handle: resource, flow_in: float",
    "value: dtype, lengths: int64",
    {**_DTYPE, "element_shape_except0": UNKNOWN},
    _concat_gradient,
    shape=lambda op: [UNKNOWN, [None]],
)
define(
    "TensorArrayGradWithShape",
    "handle: resource, flow_in: float, shape_to_prepend: int32",
    "grad_handle: resource, flow_out: float",
    {"source": str},
    shape=_handle_shapes,
    grad=NOT_DIFFERENTIABLE,
    stateful=True,
)
_define("Size", "handle: resource, flow_in: float", "size: int32", shape=scalar_shape)
_define("Close", "handle: resource", "")


class TensorArray(CompositeTensor):
    """Tensors by index, each written once. A method that writes returns the array to use from then on.

    With `infer_shape` all elements have one shape, and with `clear_after_read` each can be read only once.
    The elements lie on the device of their first use, whatever `colocate_with_first_write_call` is.
    """

    def __init__(
        self,
        dtype: DTypeLike,
        size: Operand | None = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Tensor | None = None,
        flow: Tensor | None = None,
        infer_shape: bool = True,
        element_shape: ShapeLike = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        self.dtype = dtypes.as_dtype(dtype).base_dtype
        self.dynamic_size = bool(dynamic_size)
        self._infer_shape = infer_shape
        self._size = size
        self._element_shape = [as_shape(element_shape)]  # one cell, shared with the arrays that derive from this one
        if handle is not None:
            if flow is None or any(each is not None for each in (size, dynamic_size, clear_after_read, element_shape)):
                raise ValueError("A TensorArray made from a handle takes a flow, and no size, shape or options.")
            self.handle = handle
            self.flow = flow
            return
        if size is None:
            raise ValueError("A new TensorArray needs a `size`")
        with name_scope(name, "TensorArray", [size]) as scope:
            self.handle, self.flow = apply_op(
                "TensorArrayV3",
                size,
                dtype=dtype,
                element_shape=self.element_shape,
                identical_element_shapes=infer_shape,
                dynamic_size=dynamic_size,
                clear_after_read=clear_after_read,
                tensor_array_name=tensor_array_name,
                name=scope,
            )

    @property
    def element_shape(self) -> TensorShape:
        """What is known of the shape of every element."""
        return self._element_shape[0]

    def identity(self) -> TensorArray:
        """This array, after the open control dependencies."""
        return self._with_components([core.identity(self.flow)])

    def grad(self, source: str, flow: Tensor | None = None, name: str | None = None) -> TensorArray:
        """The array that holds this one's gradients for `source`."""
        flow = self.flow if flow is None else flow
        with name_scope(name, "TensorArrayGrad", [self.handle]):
            handle = apply_op("TensorArrayGradV3", self.handle, flow, source=source)[0]
            with handle.graph.control_dependencies([handle]):
                gradients = self._with_components([core.identity(flow, name="gradient_flow")])
        gradients.handle = handle
        return gradients

    def read(self, index: Operand, name: str | None = None) -> Tensor:
        """The element at `index`."""
        value = make_tensor("TensorArrayReadV3", self.handle, index, self.flow, dtype=self.dtype, name=name)
        value.set_shape(self.element_shape)
        return value

    def write(self, index: Operand, value: Operand, name: str | None = None) -> TensorArray:
        """Set the element at `index`."""
        with name_scope(name, "TensorArrayWrite", [self.handle, index, value]):
            value = self._converted(value)
            self._learn_shape(value.shape)
            return self._with_components(
                [make_tensor("TensorArrayWriteV3", self.handle, index, value, self.flow, name=name)]
            )

    def stack(self, name: str | None = None) -> Tensor:
        """All elements, along a new first axis."""
        with name_scope(name, "TensorArrayStack", [self.handle]):
            value = self.gather(filling.range_(0, self.size()), name=name)
            if self.element_shape and not self.dynamic_size and self._size is not None:
                value.set_shape(TensorShape([constant_value(self._size)]).concatenate(self.element_shape))
            return value

    def gather(self, indices: Operand, name: str | None = None) -> Tensor:
        """The elements at `indices`, along a new first axis."""
        attrs = {"dtype": self.dtype, "element_shape": self.element_shape}
        value = make_tensor("TensorArrayGatherV3", self.handle, indices, self.flow, name=name, **attrs)
        value.set_shape(TensorShape([None]).concatenate(self.element_shape))
        return value

    def concat(self, name: str | None = None) -> Tensor:
        """All elements, joined along their first axis."""
        rest = self.element_shape[1:]
        attrs = {"dtype": self.dtype, "element_shape_except0": rest}
        value = apply_op("TensorArrayConcatV3", self.handle, self.flow, name=name, **attrs)[0]
        value.set_shape(TensorShape([None]).concatenate(rest))
        return value

    def unstack(self, value: Operand, name: str | None = None) -> TensorArray:
        """Set the elements to the rows of `value`."""
        with name_scope(name, "TensorArrayUnstack", [self.handle, value]):
            return self.scatter(filling.range_(0, shapes.shape(value)[0]), value, name=name)

    def scatter(self, indices: Operand, value: Operand, name: str | None = None) -> TensorArray:
        """Set the elements at `indices` to the rows of `value`."""
        with name_scope(name, "TensorArrayScatter", [self.handle, value, indices]):
            value = self._converted(value)
            self._learn_shape(value.shape.with_rank_at_least(1)[1:])
            return self._with_components(
                [make_tensor("TensorArrayScatterV3", self.handle, indices, value, self.flow, name=name)]
            )

    def split(self, value: Operand, lengths: Operand, name: str | None = None) -> TensorArray:
        """Set the elements to consecutive pieces of `value`, with `lengths` rows each."""
        with name_scope(name, "TensorArraySplit", [self.handle, value, lengths]):
            value = self._converted(value)
            known = constant_value(lengths)
            known = None if known is None else np.asarray(known)
            lengths = casts.cast(lengths, dtypes.int64)
            if known is not None and len(set(known.flat)) == 1:
                self._learn_shape(TensorShape([known.flat[0]]).concatenate(value.shape[1:]))
            return self._with_components(
                [make_tensor("TensorArraySplitV3", self.handle, value, lengths, self.flow, name=name)]
            )

    def size(self, name: str | None = None) -> Tensor:
        """The number of elements."""
        if not self.dynamic_size and self._size is not None:
            return convert_to_tensor(self._size, dtypes.int32)
        return make_tensor("TensorArraySizeV3", self.handle, self.flow, name=name)

    def close(self, name: str | None = None) -> Operation:
        """An op that frees the elements before the run ends."""
        return apply_op("TensorArrayCloseV3", self.handle, name=name)

    def _converted(self, value: Operand) -> Tensor:
        tensor = convert_to_tensor(value, preferred_dtype=self.dtype, name="value")
        if tensor.dtype.base_dtype is not self.dtype:
            raise ValueError(f"TensorArray dtype is {self.dtype.name}, but the value to write is {tensor!r}.")
        return tensor

    def _learn_shape(self, shape: TensorShape) -> None:
        if not shape.is_compatible_with(self.element_shape):
            raise ValueError(f"Inconsistent shapes: saw {shape} but expected {self.element_shape}")
        if self._infer_shape:
            self._element_shape[0] = self.element_shape.merge_with(shape)

    def _components(self) -> list[Tensor]:
        return [self.flow]  # the handle is the same in every branch and iteration

    def _with_components(self, components: Sequence[Tensor]) -> Self:
        derived = copy.copy(self)
        (derived.flow,) = components
        derived._size = None
        return derived


class TensorArraySpec(TypeSpec):
    """The dtype, the elements' static shape and the options of a TensorArray."""

    value_type: ClassVar[type] = TensorArray

    def __init__(
        self,
        element_shape: ShapeLike = None,
        dtype: DTypeLike = dtypes.float32,
        dynamic_size: bool = False,
        infer_shape: bool = True,
    ) -> None:
        self._element_shape = as_shape(element_shape)
        self._dtype = dtypes.as_dtype(dtype)
        self._dynamic_size = dynamic_size
        self._infer_shape = infer_shape

    @classmethod
    def from_value(cls, value: TensorArray) -> Self:
        """The spec of an array."""
        if not isinstance(value, TensorArray):
            raise TypeError(f"Expected a TensorArray, not {value!r}.")
        return cls(value.element_shape, value.dtype, value.dynamic_size, value._infer_shape)

    def is_compatible_with(self, other: object) -> bool:
        """Whether some array could be described by both. `infer_shape` plays no part."""
        other = self.from_value(other) if isinstance(other, TensorArray) else other
        return (
            isinstance(other, TensorArraySpec)
            and (self._dtype, self._dynamic_size) == (other._dtype, other._dynamic_size)
            and self._element_shape.is_compatible_with(other._element_shape)
        )

    def most_specific_compatible_type(self, other: TypeSpec) -> Self:
        """The narrowest spec that describes the arrays of both."""
        if not (isinstance(other, TensorArraySpec) and self.is_compatible_with(other)):
            raise ValueError(f"No spec describes both {self} and {other}.")
        shape = self._element_shape.most_specific_compatible_shape(other._element_shape)
        return type(self)(shape, self._dtype, self._dynamic_size, self._infer_shape and other._infer_shape)

    def _serialize(self) -> tuple[Any, ...]:
        return self._element_shape, self._dtype, self._dynamic_size, self._infer_shape
