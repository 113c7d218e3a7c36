"""The ops that apply one step of an optimizer to a variable and its slots."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import INDICES, NUMBERS
from gpugraph.framework.op_def import OP_DEFS
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.tensor import TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand
from gpugraph.ops.state.assignments import RESOURCE_TWINS, define_update, handle_of, variable_shape


def _updated_shape(op: Operation) -> TensorShape:
    inputs = {arg.name: tensor for arg, tensor in zip(op._definition.inputs, op.inputs, strict=True)}
    shape = variable_shape(inputs["var"])
    for name, tensor in inputs.items():
        if name in op._definition.writes:
            shape = shape.merge_with(variable_shape(tensor))
        elif name not in ("grad", "delta"):
            sizes_of_rank(tensor, 1 if name == "indices" else 0)
        elif "indices" in inputs:
            tensor.shape.merge_with(inputs["indices"].shape.concatenate(shape[1:]))
        else:
            shape = shape.merge_with(tensor.shape)
    return shape


def define_rule(
    rule: str, slots: str, inputs: str, has_sparse: bool = True, has_references: bool = True, **attrs: bool
) -> None:
    """Define a rule's ops: for references and for handles, dense and sparse."""
    typed = ", ".join(f"{name}: {'int64' if name == 'global_step' else 'T'}" for name in inputs.split())
    declared = {"T": NUMBERS, "use_locking": False, **attrs}
    forms = [(f"Apply{rule}", typed, declared)]
    if has_sparse:
        typed = typed.replace("delta", "grad").replace("grad: T", "grad: T, indices: Tindices")
        forms.append((f"SparseApply{rule}", typed, declared | {"Tindices": INDICES}))
    for name, typed, declared in forms:
        define_update(
            name if has_references else None, f"Resource{name}", f"var {slots}", typed, declared, _updated_shape
        )


define_rule("GradientDescent", "", "alpha delta", has_sparse=False)
define_rule("Momentum", "accum", "lr grad momentum", use_nesterov=False)
define_rule("Adam", "m v", "beta1_power beta2_power lr beta1 beta2 epsilon grad", has_sparse=False, use_nesterov=False)
define_rule("RMSProp", "ms mom", "lr rho momentum epsilon grad")
define_rule("CenteredRMSProp", "mg ms mom", "lr rho momentum epsilon grad")
define_rule("Adagrad", "accum", "lr grad", update_slots=True)
define_rule("Adadelta", "accum accum_update", "lr rho epsilon grad")
define_rule("Ftrl", "accum linear", "grad lr l1 l2 lr_power")
define_rule("FtrlV2", "accum linear", "grad lr l1 l2 l2_shrinkage lr_power")
define_rule("ProximalGradientDescent", "", "alpha l1 l2 delta")
define_rule("ProximalAdagrad", "accum", "lr l1 l2 grad")


def apply_rule(
    rule: str,
    variables: Sequence[TensorLike],
    scalars: Sequence[Operand],
    grad: Operand,
    indices: Operand | None,
    **attrs: Any,
) -> Operation:
    """Add the op for `rule` that suits: for references or handles, and dense or, with `indices`, sparse.

    `variables` are the variable and its slots; they and `scalars` are in the order of the op's inputs.
    """
    op_type = f"Apply{rule}" if indices is None else f"SparseApply{rule}"
    rest = iter(scalars)
    named = {"grad": grad, "delta": grad, "indices": indices}
    arguments = OP_DEFS[op_type].inputs[len(variables) :]
    inputs = [named[arg.name] if arg.name in named else next(rest) for arg in arguments]
    if handle_of(variables[0]) is None:
        return apply_op(op_type, *variables, *inputs, **attrs).op
    return apply_op(RESOURCE_TWINS[op_type], *map(handle_of, variables), *inputs, **attrs)
