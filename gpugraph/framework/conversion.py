"""Constants, and turning any value into a Tensor."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, SupportsInt, TypeVar

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.arrays import as_array, with_shape
from gpugraph.framework.composite import CompositeValue
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.graph import get_default_graph, graph_of
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, OP_DEFS, define
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import Dimension, TensorShape
from gpugraph.framework.types import DTypeLike, Operand

_CONST = define(
    "Const",
    outputs="output: dtype",
    attrs={"value": np.ndarray, "dtype": dtypes.ANY},
    shape=lambda op: op.attrs["value"].shape,
    grad=NOT_DIFFERENTIABLE,
)

T = TypeVar("T")

_CONVERTERS: dict[type, Callable[..., Tensor]] = {}


def constant(
    value: Operand,
    dtype: DTypeLike | None = None,
    shape: Iterable[SupportsInt] | None = None,
    name: str | None = "Const",
    verify_shape: bool = False,
) -> Tensor:
    """A tensor with a fixed value. With `shape`, the last element is repeated to fill it."""
    if isinstance(value, TensorLike):
        raise TypeError(f"tf.constant takes a value, not {value!r}. Use tf.convert_to_tensor or tf.identity.")
    wanted = None if dtype is None else as_dtype(dtype).base_dtype
    array = as_array(value, wanted)
    if shape is not None:
        array = with_shape(array, shape, verify_shape)
    array.flags.writeable = False
    attrs = {"value": array, "dtype": wanted or as_dtype(array.dtype)}
    return get_default_graph()._create_op(_CONST, (), attrs, name or "Const").outputs[0]


def register_tensor_conversion_function(
    base_type: type | tuple[type, ...], conversion_func: Callable[..., Tensor], priority: int = 100
) -> None:
    """Let ops take instances of `base_type`, through `conversion_func(value, dtype=, name=, as_ref=)`."""
    for each in base_type if isinstance(base_type, tuple) else (base_type,):
        _CONVERTERS[each] = conversion_func


def convert_to_tensor(
    value: Operand,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    preferred_dtype: DTypeLike | None = None,
    dtype_hint: DTypeLike | None = None,
) -> Tensor:
    """`value` as a Tensor, of `dtype` if given, and of the preferred dtype if it can be."""
    hint = preferred_dtype if dtype_hint is None else dtype_hint
    wanted = None if dtype is None else as_dtype(dtype).base_dtype
    if wanted is None and hint is not None and not isinstance(value, TensorLike):
        try:
            return convert_to_tensor(value, hint, name)
        except (TypeError, ValueError):
            pass
    tensor = converted(value, wanted, name)
    if wanted is not None and tensor.dtype.base_dtype is not wanted:
        raise ValueError(f"{tensor!r} is {tensor.dtype.name}, not the requested dtype {wanted.name}. Use tf.cast.")
    return tensor


def converted(value: Operand, dtype: DType | None, name: str | None) -> Tensor:
    """`value` as a Tensor. `dtype` applies to plain values only; the caller checks the result."""
    if isinstance(value, TensorLike):
        return get_default_graph()._captured(value._as_tensor())
    for base_type, convert in _CONVERTERS.items():
        if isinstance(value, base_type):
            return convert(value, dtype=dtype, name=name, as_ref=False)
    if isinstance(value, list | tuple) and (first := first_tensor(value)) is not None:
        with graph_of([first]).as_default():
            if dtype is not None and dtype is not first.dtype.base_dtype:
                value = _cast_tensors(value, dtype)
            return _packed(value, dtype or first.dtype.base_dtype, name or "packed")
    if isinstance(value, TensorShape | Dimension):
        return constant(value, dtype, name=name or "shape_as_tensor")
    return constant(value, dtype, name=name)


def required(value: T | None, name: str) -> T:
    """An argument that must be given, though TF's signature has None as its default."""
    if value is None:
        raise ValueError(f"None values not supported. Give a value for '{name}'.")
    return value


def is_tensor(x: object) -> bool:
    """Whether `x` is a tensor, a variable or another symbolic value."""
    return isinstance(x, TensorLike | CompositeValue)


def first_tensor(elements: Sequence[Operand]) -> Tensor | None:
    """The first tensor in a nested list, or None."""
    for element in elements:
        if isinstance(element, TensorLike):
            return element._as_graph_element()
        if isinstance(element, list | tuple) and (found := first_tensor(element)) is not None:
            return found
    return None


def _cast_tensors(value: Operand, dtype: DType) -> Any:
    """A nested list with each tensor in it cast to `dtype`."""
    if isinstance(value, list | tuple):
        return [_cast_tensors(element, dtype) for element in value]
    if not isinstance(value, TensorLike) or value.dtype.base_dtype is dtype:
        return value
    tensor = converted(value, None, None)
    attrs = {"SrcT": tensor.dtype.base_dtype, "DstT": dtype, "Truncate": False}
    return get_default_graph()._create_op(OP_DEFS["Cast"], [tensor], attrs, "Cast").outputs[0]


def _packed(elements: Sequence[Operand], dtype: DType, name: str) -> Tensor:
    """A nested list that holds tensors, stacked into one."""
    with name_scope(name) as scope:
        # TF packs the inner lists before it makes this level's constants, and node order decides random seeds.
        parts = list(elements)
        for index, element in enumerate(elements):
            if isinstance(element, list | tuple) and first_tensor(element) is not None:
                parts[index] = _packed(element, dtype, str(index))
            elif isinstance(element, list | tuple):
                get_default_graph().unique_name(str(index))  # TF opens a scope for these too
        tensors = [converted(part, dtype, str(index)) for index, part in enumerate(parts)]
        for tensor in tensors:
            if tensor.dtype.base_dtype is not dtype:
                raise TypeError(
                    f"Cannot convert the list to {dtype}: its element {tensor!r} is {tensor.dtype}. Use tf.cast."
                )
        attrs = {"N": len(tensors), "T": dtype, "axis": 0}
        return get_default_graph()._create_op(OP_DEFS["Pack"], tensors, attrs, scope).outputs[0]
