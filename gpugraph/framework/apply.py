"""Adds an op to the graph from its definition: converts the inputs, infers the dtype attrs and checks the rest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from gpugraph.framework import defaults
from gpugraph.framework.attrs import checked_attr, disallowed_dtype
from gpugraph.framework.conversion import convert_to_tensor, converted, required
from gpugraph.framework.dtypes import DType
from gpugraph.framework.graph import graph_of
from gpugraph.framework.locations import located
from gpugraph.framework.op_def import OP_DEFS, Arg, OpDef
from gpugraph.framework.operation import Operation, user_line
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand

# Most ops are given no attrs, so that theirs follow from the dtypes of their inputs. Such ops share one mapping, and
# only the first of them is checked. The key is the definition, and then the number of each dtype.
_INFERRED_ATTRS: dict[tuple[object, ...], Mapping[str, Any]] = {}


def apply_op(op_type: str, /, *inputs: Operand | None, name: str | None = None, **attrs: Any) -> Any:
    """Add an op and return its output; a list if it has several, and the Operation if it has none.

    Each input is one argument of the definition, so a list input is passed as a list. An attr of None is left out,
    and an input of None is a ValueError.
    """
    op = _added(op_type, inputs, name, attrs)
    if op._definition.has_one_output:
        return op.outputs[0]
    return list(op.outputs) if op._definition.outputs else op


def make_tensor(op_type: str, /, *inputs: Operand | None, name: str | None = None, **attrs: Any) -> Tensor:
    """As `apply_op`, for an op type that has exactly one output."""
    (output,) = _added(op_type, inputs, name, attrs).outputs
    return output


def make_op(op_type: str, /, *inputs: Operand | None, name: str | None = None, **given: Any) -> Operation:
    """As `apply_op`, but always return the Operation."""
    return _added(op_type, inputs, name, given)


def _added(op_type: str, inputs: Sequence[Any], name: str | None, given: dict[str, Any]) -> Operation:
    definition = OP_DEFS[op_type]
    attrs = given and {
        key: checked_attr(key, definition.attrs[key], value) for key, value in given.items() if value is not None
    }
    input_dtypes = [each.dtype.as_datatype_enum if type(each) is Tensor else None for each in inputs]
    inferred = None if attrs else _INFERRED_ATTRS.get((definition, *input_dtypes))
    graph = graph_of(_flattened(definition, inputs) if definition.has_list_input else inputs)
    # This is `name_scope`, without the calls that it would add to every node.
    context = graph._context
    default_graphs = defaults.graphs.items
    outer_scope = context.name_scope
    scope = context.name_scope = graph._scope_named(name or op_type)
    default_graphs.append(graph)
    try:
        if inferred is None:
            inputs, inferred = _inputs_and_attrs(definition, inputs, attrs, scope)
        return graph._create_op(definition, inputs, inferred, scope + "/")
    finally:
        context.name_scope = outer_scope
        default_graphs.pop()


def _inputs_and_attrs(
    definition: OpDef, inputs: Sequence[Operand | None], attrs: dict[str, Any], name: str
) -> tuple[list[Tensor], Mapping[str, Any]]:
    """The inputs of the node `name` as tensors, and all its attrs."""
    is_shared = not attrs and not definition.has_list_input
    arguments = list(zip(definition.inputs, inputs, strict=True))
    tensors: list[Tensor] = []
    try:
        for arg, value in arguments:
            if arg.is_list:
                tensors += _list_input(definition, arg, value, attrs)
            else:
                tensors.append(_single_input(definition, arg, value, attrs, arg.name))
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(located(str(error), user_line(), name, definition.name)) from None
    complete = _with_defaults(definition, attrs)
    if not is_shared:
        return tensors, complete
    key = (definition, *[tensor.dtype.as_datatype_enum for tensor in tensors])
    return tensors, _INFERRED_ATTRS.setdefault(key, MappingProxyType(complete))


def _with_defaults(definition: OpDef, attrs: Mapping[str, Any]) -> dict[str, Any]:
    complete = {**definition.defaults, **attrs}
    if not definition.attrs.keys() <= complete.keys():
        missing = ", ".join(sorted(definition.attrs.keys() - complete.keys()))
        raise TypeError(f"No argument for attr {missing} of op '{definition.name}'.")
    return complete


def _flattened(definition: OpDef, inputs: Sequence[Operand | None]) -> Iterator[Operand | None]:
    for arg, value in zip(definition.inputs, inputs, strict=False):
        yield from value if arg.is_list and isinstance(value, list | tuple) else [value]


def _single_input(definition: OpDef, arg: Arg, value: Operand | None, attrs: dict[str, Any], name: str) -> Tensor:
    wanted: DType | None = arg.dtype or attrs.get(arg.type_attr)
    if isinstance(value, TensorLike):
        tensor = value._as_tensor(as_ref=arg.is_ref)
    else:
        try:
            value = required(value, arg.name)
            if wanted is None and arg.type_attr in definition.defaults:
                tensor = convert_to_tensor(value, name=name, preferred_dtype=definition.defaults[arg.type_attr])
            else:
                tensor = converted(value, wanted, name)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"The input '{arg.name}' cannot be made a tensor: {error}") from None
    dtype = tensor.dtype.base_dtype
    if arg.is_ref and tensor.dtype is dtype:
        raise TypeError(
            f"'{definition.name}' takes '{arg.name}' by reference, so it needs a mutable tensor (a tf.Variable)"
        )
    if wanted is None:
        _set_type_attr(definition, arg, dtype, attrs)
    elif dtype is not wanted:
        source = next(other for other in definition.inputs if other.type_attr == arg.type_attr)
        expected = f"type {wanted.name} of argument '{source.name}'"
        raise TypeError(
            f"'{definition.name}' needs another dtype for '{arg.name}': {dtype.name} does not match "
            f"{f'the required {wanted.name}' if arg.dtype or source is arg else expected}."
        )
    return tensor


def _set_type_attr(definition: OpDef, arg: Arg, dtype: DType, attrs: dict[str, Any]) -> None:
    allowed = definition.attrs[arg.type_attr].allowed
    if allowed is not None and dtype not in allowed:
        raise disallowed_dtype(arg.name, dtype, allowed)
    attrs[arg.type_attr] = dtype


def _list_input(definition: OpDef, arg: Arg, values: Operand | None, attrs: dict[str, Any]) -> list[Tensor]:
    if not isinstance(values, list | tuple):
        raise TypeError(f"The input '{arg.name}' of '{definition.name}' takes a list of tensors, not {values!r}.")
    if not arg.length_attr:
        tensors = [converted(value, None, f"{arg.name}_{index}") for index, value in enumerate(values)]
        attrs.setdefault(arg.type_attr, [tensor.dtype.base_dtype for tensor in tensors])
        return tensors
    if attrs.setdefault(arg.length_attr, len(values)) != len(values):
        raise ValueError(f"List argument '{arg.name}' must have length {attrs[arg.length_attr]}, not {len(values)}.")
    first = next((value for value in values if isinstance(value, TensorLike)), None)
    if first is not None and arg.type_attr and arg.type_attr not in attrs:
        # Plain values take the dtype of the tensors among them. Converting `first` here would read a variable twice.
        _set_type_attr(definition, arg, first.dtype.base_dtype, attrs)
    if not values and arg.type_attr and arg.type_attr not in attrs:
        raise ValueError(f"List argument '{arg.name}' to '{definition.name}' Op is empty.")
    return [_single_input(definition, arg, value, attrs, f"{arg.name}_{index}") for index, value in enumerate(values)]
