"""`while_loop`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from gpugraph.framework import nest
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.composite import CompositeTensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.eager import executing_eagerly
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape, as_shape
from gpugraph.framework.types import Operand, ShapeLike, Symbolic
from gpugraph.ops.control_flow.composites import rebuilt, symbolic, tensors_in
from gpugraph.ops.control_flow.contexts import LoopVariable, WhileContext


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: Operand | None = None,
    return_same_structure: bool = False,
) -> Any:
    """Repeat `loop_vars = body(*loop_vars)` while `cond(*loop_vars)` holds, and give the last values.

    Each variable must keep its static shape, or stay within its entry in `shape_invariants`. Iterations run one after
    another: `parallel_iterations` and `swap_memory` are only recorded in the graph.
    """
    with name_scope(name, "while", loop_vars):
        if not loop_vars:
            raise ValueError("No loop variables provided")
        if not (callable(cond) and callable(body)):
            raise TypeError("cond and body must be callable.")
        if parallel_iterations < 1:
            raise TypeError("parallel_iterations cannot be below 1.")
        if shape_invariants is not None:
            nest.assert_same_structure(loop_vars, shape_invariants, check_types=False)
        limit = None
        if maximum_iterations is not None:
            limit = convert_to_tensor(maximum_iterations, name="maximum_iterations")
            if limit.shape.rank != 0:
                raise ValueError(f"maximum_iterations is one number, but has shape {limit.shape}")
            cond, body, loop_vars = _counted(cond, body, loop_vars, limit)
            shape_invariants = None if shape_invariants is None else ((limit.shape,), shape_invariants)
        if executing_eagerly():
            results = _run_at_once(cond, body, loop_vars)
        else:
            graph = get_default_graph()
            outer = graph._context.control
            loop = WhileContext(
                graph, graph.unique_name("while_context"), outer, parallel_iterations, back_prop, swap_memory, limit
            )
            if outer is None:
                graph.add_to_collection(GraphKeys.WHILE_CONTEXT, loop)
            results = _build(loop, cond, body, loop_vars, shape_invariants)
        if limit is not None:
            return results[1]
        if return_same_structure:
            return results
        results = results if nest.is_sequence(results) else [results]
        return results[0] if len(nest.flatten(results)) == 1 else results


def _counted(cond: Any, body: Any, loop_vars: Any, limit: Tensor) -> tuple[Any, Any, Any]:
    """The parts of a loop that also stops at `limit` iterations, and has their count as its first variable."""
    is_single = len(loop_vars) == 1

    def counted_cond(count: Tensor, values: Any) -> Tensor:
        return make_tensor("LogicalAnd", count < limit, cond(values) if is_single else cond(*values))

    def counted_body(count: Tensor, values: Any) -> Any:
        return count + 1, body(values) if is_single else body(*values)

    count = constant(0, limit.dtype, name="iteration_counter")
    return counted_cond, counted_body, (count, loop_vars[0] if is_single else loop_vars)


def _run_at_once(cond: Any, body: Any, loop_vars: Any) -> Any:
    values = nest.map_structure(symbolic, loop_vars)
    while convert_to_tensor(cond(*values)):
        values = nest.pack_sequence_as(loop_vars, [symbolic(each) for each in nest.flatten(body(*values))])
    return values


def _build(loop: WhileContext, cond: Any, body: Any, loop_vars: Any, shape_invariants: Any) -> Any:
    initial = [symbolic(value) for value in nest.flatten(loop_vars)]
    invariants = [None] * len(initial) if shape_invariants is None else nest.flatten(shape_invariants)
    shapes = [shape for pair in zip(initial, invariants, strict=True) for shape in _kept_shapes(*pair)]
    tensors = [tensor for value in initial for tensor in tensors_in(value)]
    if loop.outer is not None:
        tensors = [loop.outer.capture(tensor) for tensor in tensors]
    with loop.graph._context.changed(control=loop):
        entered = [loop.enter(tensor, shape) for tensor, shape in zip(tensors, shapes, strict=True)]
        merged = [loop.merge(tensor) for tensor in entered]
        loop.pivot = loop.condition_pivot = merged[0]
        loop.repeat_while(convert_to_tensor(cond(*_packed(loop_vars, initial, merged))))
        variables = [loop.switch(tensor) for tensor in merged]
        current = [make_tensor("Identity", variable.current) for variable in variables]
        loop.pivot = current[0]
        result = body(*_packed(loop_vars, initial, current))
        following = [symbolic(value) for value in nest.flatten(result)]
        next_tensors = [tensor for value in following for tensor in tensors_in(value)]
        if len(next_tensors) != len(variables):
            raise ValueError(
                f"The loop's body takes {loop_vars!r} and returns {result!r}, but these need the same nested structure"
            )
        if len(loop_vars) > 1 and loop.maximum_iterations is None:
            nest.assert_same_structure(loop_vars, result, check_types=False)
        for variable, tensor in zip(variables, next_tensors, strict=True):
            _check_following(variable, tensor)
            loop.close(variable, tensor)
        return _packed(result, following, [loop.exit(variable) for variable in variables])


def _packed(structure: Any, templates: list[Symbolic], tensors: Iterable[Tensor]) -> Any:
    remaining = iter(tensors)
    return nest.pack_sequence_as(structure, [rebuilt(template, remaining) for template in templates])


def _kept_shapes(value: Symbolic, invariant: ShapeLike) -> list[TensorShape]:
    """The static shape that each tensor in a loop variable has throughout."""
    if isinstance(value, CompositeTensor):
        return value._loop_shapes(invariant)
    if invariant is None:
        return [value.shape]
    invariant = as_shape(getattr(invariant, "shape", invariant))
    if not _is_within(value.shape, invariant):
        raise ValueError(
            f"The loop variable {value.name} starts with shape {value.shape}, "
            f"which is not compatible with its shape invariant, {invariant}."
        )
    return [invariant]


def _is_within(shape: TensorShape, invariant: TensorShape) -> bool:
    return invariant.most_specific_compatible_shape(shape)._sizes == invariant._sizes


def _check_following(variable: LoopVariable, following: Tensor) -> None:
    name = variable.initial.name
    merged = variable.merge.outputs[0]
    if following.dtype.base_dtype is not merged.dtype:
        raise ValueError(
            f"The loop variable '{name}' starts as {merged.dtype.name}, "
            f"but the body returns {following.dtype.name} for it."
        )
    if not _is_within(following.shape, merged.shape):
        raise ValueError(
            f"The loop variable '{name}' starts with shape {merged.shape}, but the body returns shape "
            f"{following.shape} for it. To let it vary, leave those sizes None in tf.while_loop's `shape_invariants`."
        )
