"""Attr values: checking them against their declarations, and their form in a NodeDef."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Iterable
from typing import Any, get_args

import numpy as np

from gpugraph.formats import protos, tensors
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.op_def import Attr
from gpugraph.framework.tensor_shape import TensorShape, as_shape

ATTR_FIELDS = {str: "s", bool: "b", int: "i", float: "f", DType: "type", TensorShape: "shape", np.ndarray: "tensor"}


def checked_attr(name: str, declaration: Attr, value: Any) -> Any:
    """`value` in the form that operations store; a TypeError or ValueError if the declaration does not allow it."""
    item_kinds = get_args(declaration.kind)
    if item_kinds and (isinstance(value, str | bytes) or not isinstance(value, Iterable)):
        raise TypeError(f"Expected list for attr '{name}', not {value!r}.")
    kind = item_kinds[0] if item_kinds else declaration.kind
    items = [_coerced(name, kind, item) for item in (value if item_kinds else [value])]
    for item in items:
        if declaration.allowed is not None and item not in declaration.allowed:
            if kind is DType:
                raise disallowed_dtype(name, item, declaration.allowed)
            raise ValueError(f"Attr '{name}' is {item!r}, which is not one of {sorted(declaration.allowed)}.")
    return items if item_kinds else items[0]


def disallowed_dtype(parameter: str, dtype: DType, allowed: Iterable[DType]) -> TypeError:
    """The error for a dtype that an op does not take."""
    names = ", ".join(sorted(each.name for each in allowed))
    return TypeError(
        f"Value passed to parameter '{parameter}' has DataType {dtype.name} not in list of allowed values: {names}"
    )


def _coerced(name: str, kind: Any, value: Any) -> Any:
    if kind is DType:
        return as_dtype(value).base_dtype
    if kind is TensorShape:
        return as_shape(value)
    if kind is str and isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if kind is float and isinstance(value, numbers.Real):
        return float(np.float32(float(value)))  # a NodeDef holds no more, and results must survive export
    if kind is int and hasattr(value, "__index__"):
        return operator.index(value)
    if kind is int and isinstance(value, numbers.Real):
        return int(float(value))
    if kind is bool and isinstance(value, np.bool_):
        return bool(value)
    if not isinstance(value, kind):
        raise TypeError(f"Expected {kind.__name__} for argument '{name}' not {value!r}.")
    return value


def wire_value(value: Any) -> Any:
    """An attr's value as protobuf holds it, but for dtypes."""
    if isinstance(value, list):
        return [wire_value(item) for item in value]
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    if isinstance(value, TensorShape):
        return value.as_proto()
    if isinstance(value, np.ndarray):
        if value.size > 1 and not any(value.strides):  # one repeated value is stored once
            return tensors.array_to_proto(value.flat[:1], value.shape)
        return tensors.array_to_proto(value)
    return value


def attr_to_proto(value: Any) -> Any:
    """An attr's value as an AttrValue."""
    if isinstance(value, protos.AttrValue):
        return value
    items = value if isinstance(value, list) else [value]
    if not items:
        return protos.AttrValue(list={})
    field = ATTR_FIELDS[type(items[0])]
    wire = [item.as_datatype_enum if field == "type" else wire_value(item) for item in items]
    return protos.AttrValue(list={field: wire}) if isinstance(value, list) else protos.AttrValue(**{field: wire[0]})


def attr_from_proto(attr: Any) -> Any:
    """The value in an AttrValue. One that names a function stays a message."""
    field = attr.WhichOneof("value")
    if field == "list" and not attr.list.func:
        return [_from_wire(each.name, item) for each, items in attr.list.ListFields() for item in items]
    return _from_wire(field, getattr(attr, field)) if field in ATTR_FIELDS.values() else attr


def _from_wire(field: str, value: Any) -> Any:
    if field == "tensor":
        return tensors.proto_to_array(value)
    return _coerced(field, next(kind for kind in ATTR_FIELDS if ATTR_FIELDS[kind] == field), value)
