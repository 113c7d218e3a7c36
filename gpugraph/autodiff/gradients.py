"""`tf.gradients`."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

from gpugraph.autodiff.backprop import Backprop, is_differentiable
from gpugraph.autodiff.sums import filled_like, shape_of
from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Gradient, Operand, OpLike
from gpugraph.ops.array.core import identity
from gpugraph.ops.control_flow.tensor_array import GRADIENT_SOURCE


class AggregationMethod:
    """Ways to add up gradients. They differ only in TF's use of memory; here all of them mean one sum."""

    ADD_N = 0
    DEFAULT = ADD_N
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


class UnconnectedGradients(enum.Enum):
    """What `gradients` gives for an input that the outputs do not depend on."""

    NONE = "none"
    ZERO = "zero"


def gradients(
    ys: Operand,
    xs: Operand,
    grad_ys: Operand | Sequence[Operand | None] | None = None,
    name: str | None = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
    stop_gradients: OpLike | Sequence[OpLike] | None = None,
    unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
) -> list[Gradient | None]:
    """The derivative of the sum of `ys` for each of `xs`: a Tensor, an IndexedSlices, or None if there is no path.

    `grad_ys` weights the elements of `ys`, and `stop_gradients` are tensors to treat as constants.
    """
    ys = _as_list(ys)
    xs = _as_list(xs)
    grad_ys = [None] * len(ys) if grad_ys is None else _as_list(grad_ys)
    if len(grad_ys) != len(ys):
        raise ValueError(f"Passed {len(grad_ys)} grad_ys for {len(ys)} ys")
    if aggregation_method not in (None, 0, 1, 2):
        raise ValueError(f"Invalid aggregation_method specified {aggregation_method}.")
    wants_zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    with name_scope(name, "gradients", ys + xs) as scope:
        graph = get_default_graph()
        ys = [convert_to_tensor(y, name="y") for y in ys]
        xs = [source_tensor(x) for x in xs]
        for tensor in ys + xs:
            graph._check_member(tensor)
        stops = {graph._as_operation(each) for each in ([] if stop_gradients is None else _as_list(stop_gradients))}
        backprop = Backprop(graph, ys, xs, stops, colocate_gradients_with_ops, gate_gradients)
        seeds = [
            (y, _seed(backprop, y, given, f"grad_ys_{index}"))
            for index, (y, given) in enumerate(zip(ys, grad_ys, strict=True))
            if is_differentiable(y)
        ]
        outer_source = GRADIENT_SOURCE.set(scope.rstrip("/"))
        try:
            backprop.sweep(seeds)
        finally:
            GRADIENT_SOURCE.reset(outer_source)
        results = [backprop.total(x) for x in xs]
        return [
            filled_like(x, 0) if wants_zeros and each is None else each for x, each in zip(xs, results, strict=True)
        ]


def source_tensor(x: Operand) -> Tensor:
    """The tensor at which all gradients for `x` arrive: for a variable, the one that every read starts from."""
    if isinstance(x, TensorLike):
        return x.handle if hasattr(x, "handle") else x._as_tensor(as_ref=True)
    return convert_to_tensor(x, name="x")


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _seed(backprop: Backprop, y: Tensor, given: Operand | None, name: str) -> Gradient:
    with y.graph._context.changed(control=backprop.mirror(y.op._control_context)):
        if given is None:
            if y.dtype.is_complex:
                raise TypeError(f"Gradients of complex tensors must set grad_ys (y.dtype = {y.dtype!r})")
            if y.dtype is dtypes.resource:
                return filled_like(y, 1)
            return make_tensor("Fill", shape_of(y), constant(1, y.dtype, name=name))
        given = given if isinstance(given, IndexedSlices) else convert_to_tensor(given)
        if given.dtype.base_dtype is not y.dtype.base_dtype and y.dtype.is_numpy_compatible:
            raise TypeError(f"Gradient type {given.dtype.name} generated for {y!r} must be {y.dtype.base_dtype.name}")
        # A copy, since the static shapes of gradients are refined in place.
        return given if isinstance(given, IndexedSlices) else identity(given, name=name)
