"""`py_function`: a Python function of tensors as an op, with a gradient."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from gpugraph.autodiff.gradients import gradients
from gpugraph.autodiff.rules import register_anonymous
from gpugraph.devices import Resources
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.eager import executing_eagerly
from gpugraph.framework.graph import graph_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Gradient, InputGradients, Operand
from gpugraph.functions.eager_graph import EagerGraph
from gpugraph.ops.control_flow.contexts import loop_of
from gpugraph.ops.io.callbacks import add_callback, listed_dtypes


def py_function(
    func: Callable[..., Any], inp: Sequence[Operand], Tout: DTypeLike | Sequence[DTypeLike], name: str | None = None
) -> Tensor | list[Tensor] | Operation:
    """An op that calls `func` on the values of `inp`, as tensors with `.numpy()`. The ops in `func` run at once.

    Its results are converted to the dtypes `Tout`, and gradients pass through the ops that computed them. Gives a
    tensor for one dtype, a list for a list of them, and the Operation for an empty list.
    """
    if not callable(func):
        raise ValueError(f"py_function needs a function to call, but `func` is {func!r}")
    wanted = listed_dtypes(Tout)
    if executing_eagerly():
        results = _as_results(func(*map(convert_to_tensor, inp)), wanted)
        return results if isinstance(Tout, list | tuple) else results[0]
    graph = graph_of(inp if isinstance(inp, list | tuple) else None)
    body = _Body(func, wanted, graph.seed)
    with graph.as_default(), graph.gradient_override_map({"EagerPyFunc": register_anonymous(graph, body.vjp)}):
        return add_callback("EagerPyFunc", body.run, inp, Tout, name)


def _as_results(result: Any, wanted: Sequence[DType]) -> list[Tensor]:
    if result is None and len(wanted) == 1 and wanted[0].is_floating:
        result = 0.0  # as in TF
    results = [] if result is None else result if isinstance(result, list | tuple) else [result]
    if len(results) != len(wanted):
        raise ValueError(f"The function returned {len(results)} values, but Tout has {len(wanted)} dtypes.")
    return [convert_to_tensor(each, dtype) for each, dtype in zip(results, wanted, strict=True)]


def _values(tensors: Sequence[Tensor]) -> list[np.ndarray]:
    return [vars(tensor)["_value"].copy() for tensor in tensors]


def _has_gradient(tensor: Tensor) -> bool:
    return tensor.dtype.base_dtype in dtypes.INEXACT


class _Tape(NamedTuple):
    graph: EagerGraph
    inputs: list[Tensor]
    results: list[Tensor]


class _Body:
    """The function of one node."""

    def __init__(self, func: Callable[..., Any], wanted: Sequence[DType], seed: int | None) -> None:
        self._func = func
        self._wanted = wanted
        self._seed = seed
        self._keeps_tape = False
        self._latest = threading.local()  # a run has one thread

    def run(self, resources: Resources, *arrays: np.ndarray) -> list[np.ndarray]:
        tape = self._recorded(resources, arrays)
        if self._keeps_tape:
            self._latest.tape = tape
        return _values(tape.results)

    def vjp(self, op: Operation, *grads: Gradient | None) -> InputGradients:
        seeds = [
            grad for grad, tensor in zip(grads, op.outputs, strict=True) if grad is not None and _has_gradient(tensor)
        ]
        wanted = [tensor.dtype for tensor in op.inputs if _has_gradient(tensor)]
        if loop_of(op):  # one tape cannot serve all iterations, so the body runs again
            results = add_callback("EagerPyFunc", self._run_again, [*op.inputs, *seeds], wanted, None)
        else:
            self._keeps_tape = True
            with control_dependencies([op]):
                results = add_callback("EagerPyFunc", self._run_backward, seeds, wanted, None)
        remaining = iter(results if isinstance(results, list) else ())
        return [next(remaining) if _has_gradient(tensor) else None for tensor in op.inputs]

    def _recorded(self, resources: Resources, arrays: Sequence[np.ndarray]) -> _Tape:
        graph = EagerGraph(resources)
        if self._seed is not None:  # each call draws other numbers, and each Session the same
            graph.seed = hash((self._seed, next(resources.find_or_make(count, count))))
        with graph.as_default():
            inputs = [constant(array) for array in arrays]
            return _Tape(graph, inputs, _as_results(self._func(*inputs), self._wanted))

    def _run_backward(self, resources: Resources, *seeds: np.ndarray) -> list[np.ndarray]:
        return _backward(self._latest.tape, seeds)

    def _run_again(self, resources: Resources, *arrays: np.ndarray) -> list[np.ndarray]:
        boundary = len(arrays) - sum(dtype in dtypes.INEXACT for dtype in self._wanted)
        return _backward(self._recorded(resources, arrays[:boundary]), arrays[boundary:])


def _backward(tape: _Tape, seeds: Sequence[np.ndarray]) -> list[np.ndarray]:
    inputs = list(filter(_has_gradient, tape.inputs))
    results = list(filter(_has_gradient, tape.results))
    with tape.graph.as_default():
        found = gradients(results, inputs, list(map(constant, seeds)), unconnected_gradients="zero")
        return _values([convert_to_tensor(each) for each in found if each is not None])
