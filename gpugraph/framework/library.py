"""A graph's library of functions."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TYPE_CHECKING, Any

from gpugraph.formats import protos
from gpugraph.framework.attrs import FunctionName, attr_to_proto
from gpugraph.framework.dtypes import DType
from gpugraph.framework.op_def import OP_DEFS, Arg, OpDef
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import UNKNOWN, TensorShape
from gpugraph.framework.types import Gradient, InputGradients

if TYPE_CHECKING:
    from gpugraph.framework.graph import Graph

# In a Program, a function's node is named "<caller>@<function>@<node>". No name in a graph has this character.
SEPARATOR = "@"
NO_SHAPE_INFERENCE = "_disable_call_shape_inference"  # the attr of a call whose results have unknown shapes

# Inside a function, TF writes `cond` and `while_loop` as these.
IFS = frozenset({"If", "StatelessIf"})
WHILES = frozenset({"While", "StatelessWhile"})


@dataclass(frozen=True, eq=False)
class Function:
    """A subgraph that can be called. Each input is the only output of its node."""

    name: str
    graph: Graph
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    effects: Sequence[Operation] = ()  # they run in every call, needed or not
    output_names: Sequence[str] = ()
    attrs: Mapping[str, Any] = field(default_factory=dict)  # hints, which are only exported
    python_gradient: Callable[..., Any] | None = None  # the VJP of its calls

    def result_name(self, index: int) -> str:
        return self.output_names[index] if self.output_names else f"result_{index}"

    def operations(self) -> list[Operation]:
        """What a call runs, in the order of creation."""
        found: set[Operation] = set()
        pending = [*(tensor.op for tensor in self.outputs), *self.effects]
        while pending:
            op = pending.pop()
            if op not in found:
                found.add(op)
                pending += [*(tensor.op for tensor in op.inputs), *op._control_inputs]
        return sorted(found - {tensor.op for tensor in self.inputs}, key=lambda op: op._id)

    def table_initializers(self) -> list[Operation]:
        """The effects that fill the function's own constant tables. They must come first, and once is enough."""
        return [op for op in self.effects if op._definition.mutates and op.inputs[0].op.type == "HashTableV2"]


@dataclass
class FunctionLibrary:
    """The functions of a graph and of the graphs of those functions. It has no cycle."""

    functions: dict[str, Function] = field(default_factory=dict)
    # The names that are in use but cannot be called, each with the reason.
    unusable: dict[str, str] = field(default_factory=dict)
    # What was imported is exported as it came, whether or not it can be called.
    imported: dict[str, protos.FunctionDef] = field(default_factory=dict)
    gradients: dict[str, str] = field(default_factory=dict)

    def reserve(self, wanted: str, problem: str) -> str:
        """Take a free name like `wanted`. Until it gets a function, calling it fails with `problem`."""
        name = stem = re.sub(r"[^\w<>./-]", "_", wanted)
        suffixes = count(1)
        while name in self.functions or name in self.unusable:
            name = f"{stem}_{next(suffixes)}"
        self.unusable[name] = problem
        return name

    def define(self, function: Function) -> None:
        """Give a reserved name its function."""
        self.functions[function.name] = function
        del self.unusable[function.name]

    def add(self, function: Function) -> str:
        """Add a function under a free name like its own, and return that name."""
        name = self.reserve(function.name, "is being added")
        self.define(replace(function, name=name))
        return name

    def copy(self) -> FunctionLibrary:
        return FunctionLibrary(dict(self.functions), dict(self.unusable), dict(self.imported), dict(self.gradients))

    def to_proto(self) -> protos.FunctionDefLibrary | None:
        """None if it is empty."""
        traced = [function_def(function) for name, function in self.functions.items() if name not in self.imported]
        if not (traced or self.imported):
            return None
        gradients = [protos.GradientDef(function_name=name, gradient_func=of) for name, of in self.gradients.items()]
        return protos.FunctionDefLibrary(function=[*traced, *self.imported.values()], gradient=gradients)


def callee_of(call: Operation, attr: str = "f") -> Function:
    """The function that an attr of a call op names, or else its type."""
    return call.graph._library.functions[call.attrs[attr].name if attr in call.attrs else call.type]


def function_names(attrs: Mapping[str, Any]) -> list[str]:
    """The functions that a node's attrs name."""
    values = (each for value in attrs.values() for each in (value if isinstance(value, list) else [value]))
    return [value.name for value in values if isinstance(value, FunctionName)]


def callees_of(call: Operation) -> list[Function]:
    """All the functions that a call op may run."""
    return [call.graph._library.functions[name] for name in function_names(call.attrs) or [call.type]]


def check_signature(function: Function, arguments: Sequence[Tensor], results: Sequence[DType] | None) -> None:
    """Raise ValueError unless a function takes these arguments and gives these dtypes, or for None any one result."""
    if results is None and len(function.outputs) != 1:
        raise ValueError(f"The condition '{function.name}' gives {len(function.outputs)} tensors, not a single scalar")
    for kind, given, declared in (
        ("takes", [tensor.dtype for tensor in arguments], function.inputs),
        ("gives", [function.outputs[0].dtype] if results is None else results, function.outputs),
    ):
        actual = [dtype.base_dtype.name for dtype in given]
        expected = [tensor.dtype.base_dtype.name for tensor in declared]
        if actual != expected:
            raise ValueError(f"The function '{function.name}' {kind} {expected}, not {actual}")


def check_call(call: Operation) -> None:
    """Raise ValueError unless a call op fits its functions. That of a SymbolicGradient is made only to be run."""
    results = [tensor.dtype for tensor in call.outputs]
    if call.type in WHILES:
        check_signature(callee_of(call, "cond"), call.inputs, None)
        check_signature(callee_of(call, "body"), call.inputs, results)
    elif call.type == "For":
        check_signature(callee_of(call, "body"), [call.inputs[0], *call.inputs[3:]], results)
    elif call.type == "Case" and not call.attrs["branches"]:
        raise ValueError("A Case needs at least one branch")
    elif call.type != "SymbolicGradient":
        chooses = call.type in (*IFS, "Case", "RemoteCall")  # with its first input
        for function in callees_of(call):
            check_signature(function, call.inputs[chooses:], results)


def call_shapes(call: Operation) -> TensorShape | list[TensorShape]:
    """The shape rule of a plain call."""
    shapes = [UNKNOWN if call.attrs.get(NO_SHAPE_INFERENCE) else tensor.shape for tensor in callee_of(call).outputs]
    return shapes[0] if call._definition.has_one_output else shapes


def call_definition(name: str, inputs: Iterable[Arg], outputs: Iterable[Arg]) -> OpDef:
    """The op type that a function is."""
    traits: dict[str, Any] = {"stateful": True, "run_dependent": True, "is_call": True}
    return OpDef(name, tuple(inputs), tuple(outputs), {}, shape=call_shapes, grad=_call_vjp, **traits)


def _call_vjp(call: Operation, *grads: Gradient | None) -> InputGradients:
    vjp = OP_DEFS["PartitionedCall"].grad
    assert vjp is not None
    return vjp(call, *grads)


def has_effect(op: Operation) -> bool:
    """Whether a function runs one of its operations even if no result needs it."""
    definition = op._definition
    if definition.is_variable or "seed2" in op.attrs:
        return False
    return bool(definition.stateful or definition.writes or definition.by_name)


def operation_named(graph: Graph, name: str) -> Operation | None:
    """The operation behind the name of a Program's node, which may be in one of the graph's functions."""
    if SEPARATOR not in name:
        return graph._ops.get(name)
    _, function_name, node = name.rsplit(SEPARATOR, 2)
    function = graph._library.functions.get(function_name)
    return function.graph._ops.get(node) if function else None


def function_def(function: Function) -> protos.FunctionDef:
    """A function as a FunctionDef."""
    operations = function.operations()
    proto = protos.FunctionDef(attr={name: attr_to_proto(value) for name, value in function.attrs.items()})
    signature = proto.signature
    signature.name = function.name
    signature.is_stateful = any(op._definition.stateful for op in operations)
    sources = {tensor: tensor.op.name for tensor in function.inputs}
    for tensor in function.inputs:
        dtype = tensor.dtype
        signature.input_arg.add(name=tensor.op.name, type=dtype.base_dtype.as_datatype_enum, is_ref=dtype._is_ref_dtype)
    for op in operations:
        names = [
            f"{op.name}:{arg.name}:{index}"
            for arg in op._definition.outputs
            for index in range(len(arg.dtypes(op.attrs)))
        ]
        sources.update(zip(op.outputs, names, strict=True))
    initializers = {op.inputs[0]: op for op in function.table_initializers()}
    for op in operations:
        node = op.node_def
        node.attr.pop("_class", None)  # the leader may lie outside
        node.input[: len(op.inputs)] = [sources[tensor] for tensor in op.inputs]
        node.input.extend(f"^{initializers[each].name}" for each in op.inputs if initializers.get(each, op) is not op)
        proto.node_def.append(node)
    for index, tensor in enumerate(function.outputs):
        name = function.result_name(index)
        signature.output_arg.add(name=name, type=tensor.dtype.base_dtype.as_datatype_enum)
        proto.ret[name] = sources[tensor]
    for op in function.effects:
        signature.control_output.append(op.name)
        proto.control_ret[op.name] = op.name
    return proto
