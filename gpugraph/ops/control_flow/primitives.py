"""The ops that branches and loops are made of. They have no kernels: lowering turns them into guards and loops.

Their gradients depend on the branch or loop around them, and so belong to the autodiff package.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import ANY
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import sizes_of_rank, unchanged_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import SCALAR, TensorShape
from gpugraph.framework.types import DTypeLike, Operand

SWITCHES = frozenset({"Switch", "RefSwitch"})
MERGES = frozenset({"Merge", "RefMerge"})
ENTERS = frozenset({"Enter", "RefEnter"})
EXITS = frozenset({"Exit", "RefExit"})
NEXT_ITERATIONS = frozenset({"NextIteration", "RefNextIteration"})


def _switch_shapes(op: Operation) -> list[TensorShape]:
    sizes_of_rank(op.inputs[1], 0)
    return [op.inputs[0].shape] * 2


def _merge_shapes(op: Operation) -> list[TensorShape]:
    return [reduce(TensorShape.most_specific_compatible_shape, (tensor.shape for tensor in op.inputs)), SCALAR]


def _predicate_shape(op: Operation) -> TensorShape:
    return TensorShape(sizes_of_rank(op.inputs[0], 0))


for _prefix, _T in (("", "T"), ("Ref", "Ref(T)")):
    define(
        f"{_prefix}Switch",
        f"data: {_T}, pred: bool",
        f"output_false: {_T}, output_true: {_T}",
        {"T": ANY},
        shape=_switch_shapes,
        run_dependent=True,
    )
    define(
        f"{_prefix}Merge",
        f"inputs: {_T.replace('T', 'N*T')}",
        f"output: {_T}, value_index: int32",
        {"T": ANY},
        shape=_merge_shapes,
        run_dependent=True,
    )
    define(
        f"{_prefix}Enter",
        f"data: {_T}",
        f"output: {_T}",
        {"T": ANY, "frame_name": str, "is_constant": False, "parallel_iterations": 10},
        shape=unchanged_shape,
        run_dependent=True,
    )
    for _type in ("Exit", "NextIteration"):
        define(_prefix + _type, f"data: {_T}", f"output: {_T}", {"T": ANY}, shape=unchanged_shape, run_dependent=True)
define("LoopCond", "input: bool", "output: bool", shape=_predicate_shape)
define("ControlTrigger")

define(
    "StackV2",
    "max_size: int32",
    "handle: resource",
    {"elem_type": ANY, "stack_name": ""},
    shape=lambda op: [2],
    grad=NOT_DIFFERENTIABLE,
    stateful=True,
)
define(
    "StackPushV2",
    "handle: resource, elem: T",
    "output: T",
    {"T": ANY, "swap_memory": False},
    shape=lambda op: op.inputs[1].shape,
    stateful=True,
)
define("StackPopV2", "handle: resource", "elem: elem_type", {"elem_type": ANY}, stateful=True)


def keeping_ref(op_type: str, *data: Tensor) -> str:
    """The variant of `op_type` that passes on references, if all of `data` are references."""
    return f"Ref{op_type}" if all(tensor.dtype._is_ref_dtype for tensor in data) else op_type


def switch(
    data: Operand, pred: Operand, dtype: DTypeLike | None = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """`data` as (if false, if true): only the one that `pred` selects has a value."""
    with name_scope(name, "Switch", [data, pred]) as scope:
        data = convert_to_tensor(data, dtype, name="data")
        pred = convert_to_tensor(pred, name="pred")
        if_false, if_true = apply_op("Switch", data, pred, name=scope)
        return if_false, if_true


def merge(inputs: Sequence[Operand], name: str | None = None) -> tuple[Tensor, Tensor]:
    """The one of `inputs` that has a value, and its index."""
    with name_scope(name, "Merge", inputs) as scope:
        tensors = [convert_to_tensor(each) for each in inputs]
        value, index = apply_op(keeping_ref("Merge", *tensors), tensors, name=scope)
        return value, index
