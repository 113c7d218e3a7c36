"""`vectorized_map`. Its function runs in a loop, which the JIT unrolls if it is short."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gpugraph.framework import nest
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import SCALAR, TensorShape
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import gathering, shapes
from gpugraph.ops.control_flow.contexts import WhileContext, inside
from gpugraph.ops.control_flow.loops import while_loop
from gpugraph.ops.control_flow.tensor_array import TensorArray


def stacked_results(function: Callable[[Tensor], Any], count: Length) -> Any:
    """The nested results of `function(index)` for each index below `count`, each stacked. None stays None."""
    results = []

    def body(index: Tensor) -> Tensor:
        loop = index.graph._context.control
        results.append(nest.map_structure(lambda each: _collected(loop, index, each, count), function(index)))
        return index + 1

    while_loop(lambda index: index < count, body, [0])
    return results[0]


def _collected(loop: WhileContext, index: Tensor, value: Operand | Operation | None, count: Length) -> Tensor | None:
    """`value` from every iteration. Its array becomes a loop variable only now, since its dtype was unknown before."""
    if value is None:
        return None
    if isinstance(value, Operation):
        raise TypeError(f"The mapped function must return tensors, not the operation '{value.name}'.")
    value = convert_to_tensor(value)
    with inside(loop.graph, loop.outer):
        array = TensorArray(value.dtype, count, element_shape=value.shape)
    variable = loop.switch(loop.merge(loop.enter(array.flow, SCALAR)))
    loop.close(variable, array._with_components([variable.current]).write(index, value).flow)
    with inside(loop.graph, loop.outer):
        stacked = array._with_components([loop.exit(variable)]).stack()
    stacked.set_shape(TensorShape([constant_value(count)]).concatenate(value.shape))
    return stacked


def vectorized_map(fn: Callable[[Any], Any], elems: Any) -> Any:
    """The results of `fn` for each row of `elems`, stacked. Both may be nested."""
    with name_scope(None, "vectorized_map", nest.flatten(elems)):
        elems = nest.map_structure(convert_to_tensor, elems)
        first = nest.flatten(elems)[0]
        count = first.shape[0].value
        return stacked_results(
            lambda index: fn(nest.map_structure(lambda each: gathering.gather(each, index), elems)),
            shapes.shape(first)[0] if count is None else count,
        )
