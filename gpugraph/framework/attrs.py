"""Attr values: checking them against their declarations, and their form in a NodeDef."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpugraph.formats import protos, tensors
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.op_def import REQUIRED, Arg, Attr, OpDef
from gpugraph.framework.tensor_shape import TensorShape, as_shape


class FunctionName(NamedTuple):
    """The value of an attr that names a function of the graph's library."""

    name: str


ATTR_FIELDS: dict[type, str] = {
    int: "i",
    float: "f",
    bool: "b",
    str: "s",
    DType: "type",
    TensorShape: "shape",
    np.ndarray: "tensor",
    FunctionName: "func",
}
_KIND_NAMES: dict[type, str] = {
    int: "int",
    float: "float",
    bool: "bool",
    str: "string",
    DType: "type",
    TensorShape: "shape",
    np.ndarray: "tensor",
    FunctionName: "func",
}


def checked_attr(name: str, declaration: Attr, value: Any) -> Any:
    """`value` in the form that operations store; a TypeError or ValueError if the declaration does not allow it."""
    if declaration.is_list and (isinstance(value, str | bytes) or not isinstance(value, Iterable)):
        raise TypeError(f"Expected list for attr '{name}', not {value!r}.")
    kind = declaration.element_kind
    elements = [_coerced(name, kind, each) for each in (value if declaration.is_list else [value])]
    for element in elements:
        if declaration.allowed is not None and element not in declaration.allowed:
            if kind is DType:
                raise disallowed_dtype(name, element, declaration.allowed)
            raise ValueError(
                f"Attr '{name}' is {element!r}, which is not one of {sorted(declaration.allowed, key=str)}."
            )
    return elements if declaration.is_list else elements[0]


def disallowed_dtype(parameter: str, dtype: DType, allowed: Iterable[DType | str | int]) -> TypeError:
    """The error for a dtype that an op does not take."""
    names = ", ".join(sorted(as_dtype(each).name for each in allowed))
    return TypeError(f"The dtype {dtype.name} of '{parameter}' is not in list of allowed dtypes: {names}")


def _coerced(name: str, kind: type, value: Any) -> Any:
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
    if kind is FunctionName and isinstance(value, str):
        return FunctionName(value)
    if kind is FunctionName and hasattr(value, "_as_function_name"):  # a Defun
        return value._as_function_name()
    if kind is bool and isinstance(value, np.bool_):
        return bool(value)
    if not isinstance(value, kind):
        raise TypeError(f"Expected {kind.__name__} for argument '{name}' not {value!r}.")
    return value


def wire_value(value: Any) -> Any:
    """An attr's value as protobuf holds it, but for dtypes."""
    if isinstance(value, list):
        return [wire_value(element) for element in value]
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    if isinstance(value, TensorShape):
        return value.as_proto()
    if isinstance(value, FunctionName):
        return protos.NameAttrList(name=value.name)
    if isinstance(value, np.ndarray):
        if value.size > 1 and not any(value.strides):  # one repeated value is stored once
            return tensors.array_to_proto(value.flat[:1], value.shape)
        return tensors.array_to_proto(value)
    return value


def attr_to_proto(value: Any) -> protos.AttrValue:
    """An attr's value as an AttrValue."""
    if isinstance(value, protos.AttrValue):
        return value
    elements = value if isinstance(value, list) else [value]
    if not elements:
        return protos.AttrValue(list={})
    field = ATTR_FIELDS[type(elements[0])]
    wire = [element.as_datatype_enum if field == "type" else wire_value(element) for element in elements]
    return protos.AttrValue(list={field: wire}) if isinstance(value, list) else protos.AttrValue(**{field: wire[0]})


def op_def_proto(definition: OpDef) -> protos.OpDef:
    """An op type as an OpDef message."""

    def argument(arg: Arg) -> protos.OpDef.ArgDef:
        message = protos.OpDef.ArgDef(name=arg.name, number_attr=arg.length_attr, is_ref=arg.is_ref)
        if arg.dtype:
            message.type = arg.dtype.as_datatype_enum
        elif arg.is_list and not arg.length_attr:
            message.type_list_attr = arg.type_attr
        else:
            message.type_attr = arg.type_attr
        return message

    proto = protos.OpDef(
        name=definition.name,
        input_arg=map(argument, definition.inputs),
        output_arg=map(argument, definition.outputs),
        is_stateful=definition.stateful,
    )
    for name, attr in definition.attrs.items():
        kind = _KIND_NAMES[attr.element_kind]
        proto.attr.add(
            name=name,
            type=f"list({kind})" if attr.is_list else kind,
            default_value=None if attr.default is REQUIRED else attr_to_proto(attr.default),
            allowed_values=attr_to_proto(sorted(attr.allowed, key=str)) if attr.allowed else None,
        )
    return proto


def attr_from_proto(attr: protos.AttrValue) -> Any:
    """The value in an AttrValue."""
    field = attr.WhichOneof("value")
    if field == "list":
        return [_from_wire(each.name, value) for each, values in attr.list.ListFields() for value in values]
    return _from_wire(field, getattr(attr, field)) if field and field in ATTR_FIELDS.values() else attr


def node_attrs(
    definition: OpDef, input_dtypes: Sequence[DType], given: Mapping[str, protos.AttrValue]
) -> dict[str, Any]:
    """A node's complete, checked attrs: those given, those that follow from its inputs, and the defaults."""
    attrs = {name: attr_from_proto(value) for name, value in given.items()}
    if unknown := [name for name in attrs if name not in definition.attrs and not name.startswith("_")]:
        raise ValueError(f"A {definition.name} op has no attr {', '.join(map(repr, sorted(unknown)))}.")
    rest = list(input_dtypes)
    for position, arg in enumerate(definition.inputs):
        available = rest[: max(len(rest) - len(definition.inputs) + position + 1, 0)]
        if arg.length_attr:
            attrs.setdefault(arg.length_attr, len(available))
        if arg.type_attr and rest:
            attrs.setdefault(arg.type_attr, available if arg.is_list and not arg.length_attr else rest[0])
        if not arg.type_attr or arg.type_attr in attrs:
            del rest[: len(arg.dtypes(attrs))]
    attrs = {**definition.defaults, **attrs}
    if missing := definition.attrs.keys() - attrs.keys():
        raise ValueError(f"A {definition.name} op needs the attr {', '.join(map(repr, sorted(missing)))}.")
    for name, declaration in definition.attrs.items():
        attrs[name] = checked_attr(name, declaration, attrs[name])
    expected = [dtype for arg in definition.inputs for dtype in arg.dtypes(attrs)]
    if expected != list(input_dtypes):
        raise ValueError(f"This {definition.name} op takes inputs of {expected}, not of {list(input_dtypes)}.")
    return attrs


def _from_wire(field: str, value: Any) -> Any:
    if field == "tensor":
        return tensors.proto_to_array(value)
    if field == "func":
        return FunctionName(value.name)
    return _coerced(field, next(kind for kind in ATTR_FIELDS if ATTR_FIELDS[kind] == field), value)
