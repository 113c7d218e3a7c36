"""The ops that call functions of the graph's library. A node whose type is a function's name does so too."""

from __future__ import annotations

from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.dtypes import DType
from gpugraph.framework.library import IFS, WHILES, call_shapes
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, Attr, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.ops.control_flow.call_gradients import call_vjp, case_vjp, for_vjp, if_vjp, while_vjp
from gpugraph.ops.state.assignments import variable_shape

_TYPES = {"Tin": list[DType], "Tout": list[DType]}
_SHAPES = {"output_shapes": Attr(list[TensorShape], [])}


def _define(name: str, inputs: str, outputs: str, attrs: dict[str, Any], **rules: Any) -> None:
    define(name, inputs, outputs, attrs, is_call=True, run_dependent=True, **rules)


def _declared_shapes(op: Operation) -> list[TensorShape]:
    shapes = op.attrs["output_shapes"]
    if shapes and len(shapes) != len(op.outputs):
        raise ValueError(f"output_shapes has {len(shapes)} shapes for {len(op.outputs)} outputs")
    return shapes


def _case_shapes(op: Operation) -> list[TensorShape]:
    sizes_of_rank(op.inputs[0], 0)
    return _declared_shapes(op)


for _type in ("PartitionedCall", "StatefulPartitionedCall"):
    _define(
        _type,
        "args: Tin",
        "output: Tout",
        # The last three attrs tune TF's own executor, and change no result.
        {**_TYPES, "f": FunctionName, "config": "", "config_proto": "", "executor_type": ""},
        shape=call_shapes,
        grad=call_vjp,
        stateful=_type != "PartitionedCall",
    )
_define("RemoteCall", "target: string, args: Tin", "output: Tout", {**_TYPES, "f": FunctionName}, stateful=True)
_define(
    "SymbolicGradient",
    "input: Tin",
    "output: Tout",
    {**_TYPES, "f": FunctionName},
    shape=lambda op: list(map(variable_shape, op.inputs)),
)
for _type in sorted(IFS):
    _define(
        _type,
        "cond: Tcond, input: Tin",
        "output: Tout",
        {"Tcond": dtypes.ANY, **_TYPES, "then_branch": FunctionName, "else_branch": FunctionName, **_SHAPES},
        shape=_declared_shapes,
        grad=if_vjp,
        stateful=_type == "If",
    )
_define(
    "Case",
    "branch_index: int32, input: Tin",
    "output: Tout",
    {**_TYPES, "branches": list[FunctionName], **_SHAPES},
    shape=_case_shapes,
    grad=case_vjp,
    stateful=True,
)
for _type in sorted(WHILES):
    _define(
        _type,
        "input: T",
        "output: T",
        {"T": list[DType], "cond": FunctionName, "body": FunctionName, **_SHAPES, "parallel_iterations": 10},
        shape=lambda op: _declared_shapes(op) or [tensor.shape for tensor in op.inputs],
        grad=while_vjp,
        stateful=_type == "While",
    )
_define(
    "For",
    "start: int32, limit: int32, delta: int32, input: T",
    "output: T",
    {"T": list[DType], "body": FunctionName},
    grad=for_vjp,
)
# What one branch of an If gives in the place of a value that only the other has. Nothing reads it.
define(
    "FakeParam",
    "",
    "output: dtype",
    {"dtype": dtypes.ANY, "shape": TensorShape},
    shape=lambda op: op.attrs["shape"],
    grad=NOT_DIFFERENTIABLE,
)
