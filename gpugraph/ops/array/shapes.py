"""Measuring shapes, and seeing the same elements in another shape."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from gpugraph.devices.kernels.array.shapes import bitcast_sizes, inferred_size, int_scalar, permutation, squeezed
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import ANY, INDICES, NUMBERS, QUANTIZED, array_dtype, int32
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, Attr, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import broadcast_shapes, normalized_axis, scalar_shape, sizes, sizes_of_rank
from gpugraph.framework.sparse_tensor import SparseLike, SparseTensor, SparseTensorValue
from gpugraph.framework.static_values import constant_value, constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape, as_shape, bracketed, unknown_shape, vector_shape
from gpugraph.framework.types import DTypeLike, Gradient, InputGradients, Operand, ShapeLike

INDEX_TYPE = one_of(INDICES, int32)


def static_int(tensor: Tensor, role: str = "axis") -> int | None:
    """The value of an input that holds one integer, if it is known without a run."""
    value = constant_value(tensor)
    return None if value is None else int_scalar(value, role)


def static_elements(tensor: Tensor) -> list[Any] | None:
    """The elements of a vector input, with None for unknown ones; None if even its length is unknown."""
    (length,) = sizes_of_rank(tensor, 1)
    value = constant_value(tensor, partial=True)
    if value is None:
        return None if length is None else [None] * length
    return value.tolist()


def either_keyword(name: str, value: Any, old_name: str, old_value: Any) -> Any:
    """The argument that was given under its present name or its old one."""
    if value is not None and old_value is not None:
        raise ValueError(f"Cannot specify both '{old_name}' and '{name}'")
    return old_value if value is None else value


def _reshape_shape(op: Operation) -> ShapeLike:
    tensor, target = op.inputs
    target.shape.with_rank_at_most(1)
    requested = constant_value_as_shape(target)
    count = tensor.shape.num_elements()
    if count is None or not requested:
        return requested
    wanted = requested.as_list()
    known = math.prod(size for size in wanted if size is not None)
    if None not in wanted and known != count:
        raise ValueError(f"Cannot reshape {count} elements to {bracketed(requested)}, which holds {known}")
    if wanted.count(None) == 1 and known:
        wanted[wanted.index(None)] = inferred_size(count, known)
    return wanted


def _expand_dims_shape(op: Operation) -> ShapeLike:
    known = sizes(op.inputs[0])
    axis = static_int(op.inputs[1], "dim")
    if known is None or axis is None:
        return None
    axis = normalized_axis(axis, len(known) + 1)
    return (*known[:axis], 1, *known[axis:])


def _squeeze_shape(op: Operation) -> ShapeLike:
    known = sizes(op.inputs[0])
    axes = op.attrs["squeeze_dims"]
    return None if known is None or (None in known and not axes) else squeezed(known, axes)


def _transpose_shape(op: Operation) -> ShapeLike:
    x, perm = op.inputs
    axes = static_elements(perm)
    if not x.shape and axes is not None and len(axes) == 1:  # TF lets a scalar pass then
        return None
    if axes is None or None in axes:
        return unknown_shape(x.shape.rank if axes is None else len(axes))
    known = sizes(x) or (None,) * len(axes)
    return [known[axis] for axis in permutation(np.array(axes), len(known))]


def _broadcast_to_shape(op: Operation) -> ShapeLike:
    sizes_of_rank(op.inputs[1], 1)
    source = op.inputs[0].shape
    target = constant_value_as_shape(op.inputs[1])
    if not source or not target:
        return target
    # A size of 1 can grow to any other, so it says nothing of the result.
    kept = [None if size == 1 else size for size in source.with_rank_at_most(len(target)).as_list()]
    return target.merge_with([None] * (len(target) - len(kept)) + kept)


def _broadcast_args_shape(op: Operation) -> ShapeLike:
    lengths = [sizes_of_rank(each, 1)[0] for each in op.inputs]
    return [None if None in lengths else max(lengths)]


def _bitcast_shape(op: Operation) -> ShapeLike:
    known = sizes(op.inputs[0])
    return None if known is None else bitcast_sizes(known, array_dtype(op.attrs["T"]), array_dtype(op.attrs["type"]))


def _reshape_grad(op: Operation, grad: Gradient) -> InputGradients:
    return [reshape(grad, shape(op.inputs[0])), None][: len(op.inputs)]


def _transpose_grad(op: Operation, grad: Gradient) -> InputGradients:
    return [transpose(grad, invert_permutation(op.inputs[1]), conjugate=op.type == "ConjugateTranspose"), None]


def _broadcast_to_grad(op: Operation, grad: Tensor) -> InputGradients:
    own = shape(op.inputs[0], out_type=op.inputs[1].dtype)
    _, axes = apply_op("BroadcastGradientArgs", op.inputs[1], own)
    return [reshape(make_tensor("Sum", grad, axes, keep_dims=True), own), None]


_MEASURE = {"T": ANY, "out_type": INDEX_TYPE}
define(
    "Shape",
    "input: T",
    "output: out_type",
    _MEASURE,
    shape=lambda op: vector_shape(op.inputs[0].shape.rank),
    grad=NOT_DIFFERENTIABLE,
    measure=TensorShape.as_list,
)
define(
    "ShapeN",
    "input: N*T",
    "output: N*out_type",
    _MEASURE,
    shape=lambda op: [[each.shape.rank] for each in op.inputs],
    grad=NOT_DIFFERENTIABLE,
    measure=TensorShape.as_list,
)
define(
    "Size",
    "input: T",
    "output: out_type",
    _MEASURE,
    shape=scalar_shape,
    grad=NOT_DIFFERENTIABLE,
    measure=TensorShape.num_elements,
)
define("Rank", "input: T", "output: int32", {"T": ANY}, shape=scalar_shape, grad=NOT_DIFFERENTIABLE, measure=len)
define(
    "Reshape",
    "tensor: T, shape: Tshape",
    "output: T",
    {"T": ANY, "Tshape": INDEX_TYPE},
    shape=_reshape_shape,
    grad=_reshape_grad,
    sparse_grad=True,
)
define(
    "ExpandDims",
    "input: T, dim: Tdim",
    "output: T",
    {"T": ANY, "Tdim": INDEX_TYPE},
    shape=_expand_dims_shape,
    grad=_reshape_grad,
    sparse_grad=True,
)
define(
    "Squeeze",
    "input: T",
    "output: T",
    {"T": ANY, "squeeze_dims": Attr(list[int], [])},
    shape=_squeeze_shape,
    grad=_reshape_grad,
    sparse_grad=True,
)
for _type in ("Transpose", "ConjugateTranspose"):
    define(
        _type,
        "x: T, perm: Tperm",
        "y: T",
        {"T": ANY, "Tperm": INDEX_TYPE},
        shape=_transpose_shape,
        grad=_transpose_grad,
        sparse_grad=True,
    )
define(
    "InvertPermutation",
    "x: T",
    "y: T",
    {"T": INDEX_TYPE},
    shape=lambda op: sizes_of_rank(op.inputs[0], 1),
    grad=NOT_DIFFERENTIABLE,
)
define(
    "BroadcastTo",
    "input: T, shape: Tidx",
    "output: T",
    {"T": ANY, "Tidx": INDEX_TYPE},
    shape=_broadcast_to_shape,
    grad=_broadcast_to_grad,
)
define(
    "BroadcastArgs", "s0: T, s1: T", "r0: T", {"T": INDEX_TYPE}, shape=_broadcast_args_shape, grad=NOT_DIFFERENTIABLE
)
define(
    "EnsureShape",
    "input: T",
    "output: T",
    {"T": ANY, "shape": TensorShape},
    shape=lambda op: op.inputs[0].shape.merge_with(op.attrs["shape"]),
    grad=lambda op, grad: [grad],
    sparse_grad=True,
)
define("Bitcast", "input: T", "output: type", dict.fromkeys(("T", "type"), NUMBERS | QUANTIZED), shape=_bitcast_shape)


def shape(input: Operand | SparseLike, name: str | None = None, out_type: DTypeLike = int32) -> Tensor:
    """The sizes of a tensor's dimensions, as a vector."""
    with name_scope(name, "Shape", [input]) as scope:
        if isinstance(input, SparseTensor | SparseTensorValue):
            return make_tensor("Cast", input.dense_shape, DstT=out_type)
        static = convert_to_tensor(input)
        if static.shape.is_fully_defined():
            return constant(static.shape.as_list(), out_type, name=scope)
        return make_tensor("Shape", static, out_type=out_type, name=scope)


def shape_n(input: Iterable[Operand], out_type: DTypeLike = int32, name: str | None = None) -> list[Tensor]:
    """The shapes of several tensors of one dtype."""
    return apply_op("ShapeN", list(input), out_type=out_type, name=name)


@dispatching
def size(input: Operand | SparseLike, name: str | None = None, out_type: DTypeLike = int32) -> Tensor:
    """How many elements `input` has."""
    with name_scope(name, "Size", [input]) as scope:
        if isinstance(input, SparseTensor | SparseTensorValue):
            return make_tensor("Prod", make_tensor("Cast", input.dense_shape, DstT=out_type), 0, name=scope)
        tensor = convert_to_tensor(input)
        count = tensor.shape.num_elements()
        if count is not None:
            return constant(count, out_type, name=scope)
        return make_tensor("Size", tensor, out_type=out_type, name=scope)


@dispatching
def rank(input: Operand | SparseLike, name: str | None = None) -> Tensor:
    """The number of a tensor's dimensions."""
    with name_scope(name, "Rank", [input]) as scope:
        if isinstance(input, SparseTensor | SparseTensorValue):
            return make_tensor("Size", input.dense_shape, name=scope)
        tensor = convert_to_tensor(input)
        return (
            constant(len(tensor.shape), int32, name=scope) if tensor.shape else make_tensor("Rank", tensor, name=scope)
        )


def reshape(tensor: Operand, shape: Operand, name: str | None = None) -> Tensor:
    """The same elements in another shape, in which one size may be -1 for whatever remains."""
    return make_tensor("Reshape", tensor, shape, name=name)


@dispatching
def expand_dims(
    input: Operand, axis: Operand | None = None, name: str | None = None, dim: Operand | None = None
) -> Tensor:
    """`input` with a new dimension of size 1 at `axis`."""
    axis = either_keyword("axis", axis, "dim", dim)
    if axis is None:
        raise ValueError("expand_dims needs `axis`, the position of the new axis")
    return make_tensor("ExpandDims", input, axis, name=name)


@dispatching
def squeeze(
    input: Operand, axis: Operand | None = None, name: str | None = None, squeeze_dims: Operand | None = None
) -> Tensor:
    """`input` without the dimensions `axis`, or else without all those of size 1."""
    axis = either_keyword("axis", axis, "squeeze_dims", squeeze_dims)
    return make_tensor("Squeeze", input, squeeze_dims=[axis] if np.isscalar(axis) else axis, name=name)


def transpose(
    a: Operand, perm: Operand | None = None, name: str | None = "transpose", conjugate: bool = False
) -> Tensor:
    """`a` with its dimensions in the order `perm`, by default reversed."""
    with name_scope(name, "transpose", [a]) as scope:
        if perm is not None and not conjugate:
            return make_tensor("Transpose", a, perm, name=scope)
        a = convert_to_tensor(a, name="a")
        if perm is None and a.shape:
            perm = np.arange(len(a.shape), dtype=np.int32)[::-1]
        elif perm is None:
            count = make_tensor("Rank", a)
            perm = (count - 1) - make_tensor("Range", 0, count, 1)
        return make_tensor(
            "ConjugateTranspose" if conjugate and a.dtype.is_complex else "Transpose", a, perm, name=scope
        )


def invert_permutation(x: Operand, name: str | None = None) -> Tensor:
    """The permutation that undoes `x`."""
    return make_tensor("InvertPermutation", x, name=name)


def broadcast_to(input: Operand, shape: Operand, name: str | None = None) -> Tensor:
    """`input` repeated along its missing and size-1 dimensions until it has `shape`."""
    return make_tensor("BroadcastTo", input, shape, name=name)


def broadcast_dynamic_shape(shape_x: Operand, shape_y: Operand) -> Tensor:
    """The shape that two shapes, given as vectors, broadcast to."""
    return make_tensor("BroadcastArgs", shape_x, shape_y)


def broadcast_static_shape(shape_x: TensorShape, shape_y: TensorShape) -> TensorShape:
    """The shape that two static shapes broadcast to."""
    return broadcast_shapes(as_shape(shape_x), as_shape(shape_y))


def ensure_shape(x: Operand, shape: ShapeLike, name: str | None = None) -> Tensor:
    """`x`, with `shape` added to its static shape and checked at run time."""
    return make_tensor("EnsureShape", x, shape=as_shape(shape), name=name)


def bitcast(input: Operand, type: DTypeLike, name: str | None = None) -> Tensor:
    """The bytes of `input` as another dtype. A last dimension holds the narrow elements of each wide one."""
    return make_tensor("Bitcast", input, type=type, name=name)


def as_index(tensor: Tensor, dtype: DTypeLike = int32) -> Tensor:
    """An integer tensor in the index type `dtype`."""
    return tensor if tensor.dtype.base_dtype == dtype else make_tensor("Cast", tensor, DstT=dtype)


def all_axes(tensor: Tensor | SparseTensor) -> Tensor:
    """The vector of a tensor's axes."""
    if tensor.shape:
        return constant(np.arange(len(tensor.shape), dtype=np.int32))
    return make_tensor("Range", 0, rank(tensor), 1, name="range")


def reduced_shape(shape: TensorShape, axes: Tensor, keep_dims: bool) -> TensorShape:
    """The static shape that is left when `axes` are reduced."""
    known = constant_value(axes)
    if not shape or known is None:
        return unknown_shape(shape.rank if keep_dims else None)
    gone = {normalized_axis(axis, len(shape)) for axis in known.flat}
    return TensorShape(
        [1 if axis in gone else size for axis, size in enumerate(shape) if keep_dims or axis not in gone]
    )
