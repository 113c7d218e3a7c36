"""Placeholders, identities and ops that only order other ops."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from gpugraph.framework import nest
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import ANY, DType
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, control_dependencies, device, name_scope
from gpugraph.framework.shape_rules import unchanged_shape
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import UNKNOWN, TensorShape
from gpugraph.framework.types import DTypeLike, Gradient, InputGradients, Operand, OpLike, ShapeLike


def _pass_through(op: Operation, *grads: Gradient | None) -> InputGradients:
    return list(grads)


def _default_shape(op: Operation) -> TensorShape:
    op.inputs[0].shape.assert_is_compatible_with(op.attrs["shape"])
    return op.attrs["shape"]


def _refuse_gradient(op: Operation, grad: Tensor) -> None:
    raise LookupError(f"Gradient explicitly disabled. Reason: {op.attrs['message']}")


def _define_identity(op_type: str, attrs: dict[str, Any] | None = None, **rules: Any) -> None:
    define(
        op_type, "input: T", "output: T", {"T": ANY, **(attrs or {})}, shape=unchanged_shape, kernel="Identity", **rules
    )


_define_identity("Identity", grad=_pass_through, sparse_grad=True)
_define_identity("Snapshot", grad=_pass_through, sparse_grad=True)
_define_identity("StopGradient", grad=NOT_DIFFERENTIABLE)
_define_identity("PreventGradient", {"message": ""}, grad=_refuse_gradient)
define(
    "RefIdentity",
    "input: Ref(T)",
    "output: Ref(T)",
    {"T": ANY},
    shape=unchanged_shape,
    grad=_pass_through,
    sparse_grad=True,
    kernel="Identity",
)
define(
    "IdentityN",
    "input: T",
    "output: T",
    {"T": list[DType]},
    shape=lambda op: [tensor.shape for tensor in op.inputs],
    grad=_pass_through,
    sparse_grad=True,
)
define("NoOp")
define(
    "Placeholder",
    "",
    "output: dtype",
    {"dtype": ANY, "shape": UNKNOWN},
    shape=lambda op: op.attrs["shape"],
    stateful=True,
)
define(
    "PlaceholderWithDefault",
    "input: dtype",
    "output: dtype",
    {"dtype": ANY, "shape": TensorShape},
    shape=_default_shape,
    grad=_pass_through,
    sparse_grad=True,
    kernel="Identity",
    run_dependent=True,
)


def placeholder(dtype: DTypeLike, shape: ShapeLike = None, name: str | None = None) -> Tensor:
    """A tensor whose value must be fed. None in `shape` allows any size there."""
    return make_tensor("Placeholder", dtype=dtype, shape=shape, name=name)


def placeholder_with_default(input: Operand, shape: ShapeLike, name: str | None = None) -> Tensor:
    """A tensor that is `input` unless it is fed."""
    return make_tensor("PlaceholderWithDefault", input, shape=TensorShape(shape), name=name)


@dispatching
def identity(input: Operand, name: str | None = None) -> Tensor:
    """The value that `input` has when this op runs."""
    return make_tensor("Identity", input, name=name)


def identity_n(input: Iterable[Operand], name: str | None = None) -> list[Tensor]:
    """The values of several tensors, from one op."""
    return apply_op("IdentityN", list(input), name=name)


def stop_gradient(input: Operand, name: str | None = None) -> Tensor:
    """`input`, treated as a constant by differentiation."""
    return make_tensor("StopGradient", input, name=name)


def no_op(name: str | None = None) -> Operation:
    """An op that does nothing but wait for its control dependencies."""
    return apply_op("NoOp", name=name)


def group(*inputs: Any, **kwargs: str | None) -> Operation:
    """One op that finishes when all of `inputs`, which may be nested, have. The one keyword is `name`."""
    name = kwargs.pop("name", None)
    if kwargs:
        raise ValueError(f"Unknown keyword arguments for tf.group: {', '.join(kwargs)}")
    members = nest.flatten(inputs)
    with name_scope(name, "group_deps", members) as scope:
        by_device: dict[str, list[OpLike]] = {}
        for member in members:
            if not hasattr(member, "device"):
                raise TypeError(f"tf.group takes ops and tensors, but '{member}' is a {type(member)}")
            by_device.setdefault(member.device, []).append(member)
        if len(by_device) == 1:
            return _waiting_op(members, members[0].device, scope)
        return _waiting_op([_waiting_op(by_device[where], where) for where in sorted(by_device)], "", scope)


def _waiting_op(members: list[OpLike], where: str, name: str | None = None) -> Operation:
    with device(where), control_dependencies(members):
        return no_op(name)


def with_dependencies(dependencies: Iterable[OpLike], output_tensor: Operand, name: str | None = None) -> Any:
    """`output_tensor`, available only after `dependencies` have run."""
    dependencies = list(dependencies)
    with (
        name_scope(name, "control_dependency", [*dependencies, output_tensor]) as scope,
        colocate_with(
            output_tensor if isinstance(output_tensor, TensorLike | IndexedSlices) else convert_to_tensor(output_tensor)
        ),
        control_dependencies(dependencies),
    ):
        if isinstance(output_tensor, IndexedSlices):
            return IndexedSlices(
                identity(output_tensor.values, scope), output_tensor.indices, output_tensor.dense_shape
            )
        tensor = convert_to_tensor(output_tensor)
        return make_tensor("RefIdentity" if tensor.dtype._is_ref_dtype else "Identity", tensor, name=scope)


def gated_tuple(
    tensors: Iterable[Any], name: str | None = None, control_inputs: Iterable[OpLike] | None = None
) -> list[Any]:
    """The same tensors, each available only when all of them and `control_inputs` are."""
    tensors = list(tensors)
    with name_scope(name, "tuple", tensors):
        tensors = [
            each if each is None or isinstance(each, Operation | IndexedSlices) else convert_to_tensor(each)
            for each in tensors
        ]
        graph = get_default_graph()
        gating = {graph._as_operation(each) for each in [*tensors, *(control_inputs or ())] if each is not None}
        if not gating:
            raise ValueError(f"tf.tuple has nothing to wait for in {tensors}")
        gate = group(sorted(gating, key=lambda op: op._id))
        return [
            None
            if each is None
            else group(each, gate)
            if isinstance(each, Operation)
            else with_dependencies([gate], each)
            for each in tensors
        ]
