"""The ops that call functions of the graph's library. A node whose type is a function's name does so too."""

from gpugraph.framework import dtypes
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.dtypes import DType
from gpugraph.framework.library import call_shapes, callee_of, check_signature
from gpugraph.framework.op_def import Attr, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor_shape import TensorShape

# Inside a function, TF writes `cond` and `while_loop` as these.
IFS = frozenset({"If", "StatelessIf"})
WHILES = frozenset({"While", "StatelessWhile"})
BRANCH_ATTRS = ("else_branch", "then_branch")  # by the predicate's value

# The last three attrs tune TF's own executor, and change no result.
_ATTRS = {
    "Tin": list[DType],
    "Tout": list[DType],
    "f": FunctionName,
    "config": "",
    "config_proto": "",
    "executor_type": "",
}

for _type in ("PartitionedCall", "StatefulPartitionedCall"):
    define(
        _type, "args: Tin", "output: Tout", _ATTRS, shape=call_shapes, stateful=_type != "PartitionedCall", is_call=True
    )


def _if_shapes(op: Operation) -> list[TensorShape]:
    for attr in BRANCH_ATTRS:
        check_signature(callee_of(op, attr), op.inputs[1:], op.attrs["Tout"])
    return op.attrs["output_shapes"]


def _while_shapes(op: Operation) -> list[TensorShape]:
    check_signature(callee_of(op, "cond"), op.inputs, [dtypes.bool])
    check_signature(callee_of(op, "body"), op.inputs, op.attrs["T"])
    return op.attrs["output_shapes"]


_SHAPES = {"output_shapes": Attr(list[TensorShape], [])}
for _type in sorted(IFS):
    define(
        _type,
        "cond: Tcond, input: Tin",
        "output: Tout",
        {"Tcond": frozenset({dtypes.bool}), "Tin": list[DType], "Tout": list[DType], **_SHAPES}
        | dict.fromkeys(BRANCH_ATTRS, FunctionName),
        shape=_if_shapes,
        stateful=_type == "If",
        is_call=True,
    )
for _type in sorted(WHILES):
    define(
        _type,
        "input: T",
        "output: T",
        {"T": list[DType], "cond": FunctionName, "body": FunctionName, "parallel_iterations": 10, **_SHAPES},
        shape=_while_shapes,
        stateful=_type == "While",
        is_call=True,
    )
