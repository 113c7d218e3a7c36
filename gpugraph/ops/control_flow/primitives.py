"""The ops that branches and loops are made of. They have no kernels: lowering turns them into guards and loops.

Their gradients depend on the branch or loop around them, and so belong to the autodiff package.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import ANY
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import sizes_of_rank, unchanged_shape
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import SCALAR, UNKNOWN, TensorShape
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


def _selected_shape(op: Operation) -> TensorShape:
    sizes_of_rank(op.inputs[0], 0)
    first, *others = (tensor.shape for tensor in op.inputs[1:])
    return first if first.is_fully_defined() and all(each._sizes == first._sizes for each in others) else UNKNOWN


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
        shape=lambda op: op.inputs[0].shape if op.attrs["is_constant"] else UNKNOWN,  # later iterations may differ
        run_dependent=True,
    )
    for _type in ("Exit", "NextIteration"):
        define(_prefix + _type, f"data: {_T}", f"output: {_T}", {"T": ANY}, shape=unchanged_shape, run_dependent=True)
define("LoopCond", "input: bool", "output: bool", shape=_predicate_shape)
define("ControlTrigger")
define(
    "RefSelect", "index: int32, inputs: Ref(N*T)", "output: Ref(T)", {"T": ANY}, shape=_selected_shape, stateful=True
)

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


def switch(data: Operand, pred: Operand, dtype: DTypeLike | None = None, name: str | None = None) -> tuple[Any, Any]:
    """`data` as (if false, if true): only the one that `pred` selects has a value."""
    with name_scope(name, "Switch", [data, pred]) as scope:
        if isinstance(data, IndexedSlices):
            parts = zip(*(switch(each, pred) for each in data._components()), strict=True)
            if_false, if_true = map(data._with_components, parts)
            return if_false, if_true
        data = _as_passed(data) if dtype is None else convert_to_tensor(data, dtype, name="data")
        no, yes = apply_op("Switch", data, convert_to_tensor(pred, name="pred"), name=scope)
        return no, yes


def ref_switch(data: TensorLike, pred: Operand, name: str | None = None) -> tuple[Tensor, Tensor]:
    """`switch` for a reference."""
    if_false, if_true = apply_op("RefSwitch", data, pred, name=name)
    return if_false, if_true


def merge(inputs: Sequence[Operand], name: str | None = None) -> tuple[Any, Tensor]:
    """The one of `inputs` that has a value, and its index."""
    if any(each is None for each in inputs):
        raise ValueError(f"A Merge cannot take None among its inputs: {inputs}")
    with name_scope(name, "Merge", inputs) as scope:
        slices = [each for each in inputs if isinstance(each, IndexedSlices)]
        if slices and len(slices) == len(inputs):
            parts = [merge(part) for part in zip(*(each._components() for each in slices), strict=True)]
            return slices[0]._with_components([value for value, _ in parts]), parts[0][1]
        tensors = list(map(_as_passed, inputs))
        value, index = apply_op(keeping_ref("Merge", *tensors), tensors, name=scope)
        return value, index


def ref_select(index: Operand, inputs: Sequence[TensorLike], name: str | None = None) -> Tensor:
    """The value of one of several references. It cannot be assigned through."""
    return make_tensor("RefSelect", index, inputs, name=name)


def enter(
    data: Operand, frame_name: str, is_constant: bool = False, parallel_iterations: int = 10, name: str | None = None
) -> Tensor:
    """`data` in the first iteration of a loop or, with `is_constant`, in all."""
    attrs = {"frame_name": frame_name, "is_constant": is_constant, "parallel_iterations": parallel_iterations}
    return make_tensor("Enter", data, name=name, **attrs)


def loop_cond(input: Operand, name: str | None = None) -> Tensor:
    """Mark a predicate as the condition of a loop."""
    return make_tensor("LoopCond", input, name=name)


def next_iteration(data: Operand, name: str | None = None) -> Tensor:
    """`data` in the next iteration of its loop."""
    return make_tensor("NextIteration", data, name=name)


def exit_(data: Operand, name: str | None = None) -> Tensor:
    """`data` outside its loop."""
    tensor = _as_passed(data)
    return make_tensor(keeping_ref("Exit", tensor), tensor, name=name)


def _as_passed(data: Operand) -> Tensor:
    """A variable is passed as its reference."""
    return data._as_tensor(as_ref=True) if isinstance(data, TensorLike) else convert_to_tensor(data, name="data")
