"""The function that a SymbolicGradient op calls."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.autodiff.gradients import gradients
from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.graph import GraphLocal
from gpugraph.framework.library import Function
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Gradient
from gpugraph.ops.control_flow.call_gradients import carries_gradient

_BUILT = GraphLocal[dict[tuple[tuple[DType, ...], frozenset[int]], Function]](dict)


def gradient_function(function: Function, wanted: Sequence[DType], variables: frozenset[int]) -> Function:
    """From the inputs of `function` and its results' gradients to its inputs' gradients, of the dtypes `wanted`.

    Unless the library names one, it computes the body again. `variables` are the inputs that are variables' handles.
    """
    graph = function.graph
    if name := graph._library.gradients.get(function.name):
        if name in graph._library.unusable:
            raise LookupError(f"Its gradient function '{name}' {graph._library.unusable[name]}")
        return graph._library.functions[name]
    if len(wanted) != len(function.inputs):
        raise ValueError(f"'{function.name}' has {len(function.inputs)} inputs, not {len(wanted)}")
    built = _BUILT.get(graph)
    key = tuple(wanted), variables
    with graph._lock, graph.as_default():
        if key not in built:
            built[key] = _differentiated(function, wanted, variables)
    return built[key]


def _differentiated(function: Function, wanted: Sequence[DType], variables: frozenset[int]) -> Function:
    # The new ops join the function's own graph. No result of the function needs them, so it stays what it was.
    seeds = [make_tensor("Placeholder", dtype=tensor.dtype, name="seed") for tensor in function.outputs]
    pairs = [(y, seed) for y, seed in zip(function.outputs, seeds, strict=True) if carries_gradient(y)]
    found = gradients([y for y, _ in pairs], function.inputs, [seed for _, seed in pairs])
    results = [
        _dense(gradient, x, dtype, position in variables)
        for position, (gradient, x, dtype) in enumerate(zip(found, function.inputs, wanted, strict=True))
    ]
    return Function(function.name, function.graph, [*function.inputs, *seeds], results)


def _dense(gradient: Gradient | None, x: Tensor, dtype: DType, is_variable: bool) -> Tensor:
    if gradient is not None:
        return convert_to_tensor(gradient)
    if x.dtype is not dtypes.resource:
        return make_tensor("ZerosLike", x)
    return (
        make_tensor("ZerosLike", make_tensor("ReadVariableOp", x, dtype=dtype)) if is_variable else constant(0, dtype)
    )
