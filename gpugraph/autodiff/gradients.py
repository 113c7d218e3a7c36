"""`tf.gradients`."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

from gpugraph.autodiff.backprop import Backprop, Options
from gpugraph.autodiff.sums import AggregationMethod, zeros_for
from gpugraph.autodiff.worklist import Worklist, is_differentiable
from gpugraph.devices import collector
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.indexed_slices import IndexedSlices, convert_to_tensor_or_indexed_slices
from gpugraph.framework.operation import user_line
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Gradient, Operand, OpLike
from gpugraph.ops.array.core import identity
from gpugraph.ops.array.filling import fill
from gpugraph.ops.control_flow.tensor_array import GRADIENT_SOURCE
from gpugraph.ops.math.factories import shape_of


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
    if aggregation_method not in (None, 0, 1, 2):
        raise ValueError(f"Invalid aggregation_method specified {aggregation_method}.")
    wants_zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    method = aggregation_method or AggregationMethod.DEFAULT
    stops = [] if stop_gradients is None else _as_list(stop_gradients)
    options = Options(colocate_gradients_with_ops, gate_gradients, method, stops)
    return differentiate(_as_list(ys), _as_list(xs), grad_ys, name, options, wants_zeros)


def differentiate(
    ys: list[Any], xs: list[Any], grad_ys: Any, name: str | None, options: Options, wants_zeros: bool
) -> list[Gradient | None]:
    """As `gradients`, with the options gathered."""
    grad_ys = [None] * len(ys) if grad_ys is None else _as_list(grad_ys)
    if len(grad_ys) != len(ys):
        raise ValueError(f"Passed {len(grad_ys)} grad_ys for {len(ys)} ys")
    callers_scope = get_default_graph().get_name_scope()
    with name_scope(name, "gradients", ys + xs) as scope:
        graph = get_default_graph()
        ys = [convert_to_tensor(y, name="y") for y in ys]
        xs = [source_tensor(x) for x in xs]
        for tensor in ys + xs:
            graph._check_member(tensor)
        grad_ys = [
            None if given is None else convert_to_tensor_or_indexed_slices(given, name=f"grad_y_{index}")
            for index, given in enumerate(grad_ys)
        ]
        backprop = Backprop(graph, Worklist(ys, xs, options.within), options, callers_scope and f"{callers_scope}/")
        for index, (y, given) in enumerate(zip(ys, grad_ys, strict=True)):
            if y.dtype.is_integer or is_differentiable(y):
                with backprop.placed_with(y.op):
                    backprop.seed(y, _seed(y, given, f"grad_ys_{index}"))
        outer_source = GRADIENT_SOURCE.set(scope.rstrip("/"))
        try:
            with collector.paused(), graph._context.changed(built_at=user_line()):
                backprop.sweep()
        finally:
            GRADIENT_SOURCE.reset(outer_source)
        results = [backprop.total(x) for x in xs]
    with graph.as_default():
        return [zeros_for(x) if wants_zeros and each is None else each for x, each in zip(xs, results, strict=True)]


def source_tensor(x: Operand) -> Tensor:
    """The tensor at which all gradients for `x` arrive: for a variable, the one that every read starts from."""
    if isinstance(x, TensorLike):
        return x.handle if hasattr(x, "handle") else x._as_tensor(as_ref=True)
    return convert_to_tensor(x, name="x")


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _seed(y: Tensor, given: Gradient | None, name: str) -> Gradient:
    if given is None:
        if y.dtype.is_complex:
            raise TypeError(f"A `y` of dtype {y.dtype!r} is complex, so it has no default gradient. Pass grad_ys.")
        if y.dtype is dtypes.resource:
            return zeros_for(y) + 1
        return fill(shape_of(y), constant(1, y.dtype, name=name))
    if given.dtype.base_dtype is not y.dtype.base_dtype and y.dtype.is_numpy_compatible:
        raise TypeError(f"Gradient type {given.dtype.name} generated for {y!r} must be {y.dtype.base_dtype.name}")
    # A copy, since the static shapes of gradients are refined in place.
    if isinstance(given, Tensor):
        return identity(given, name=name)
    indices = identity(given.indices, f"{name}_indices")
    values = identity(given.values, f"{name}_values")
    shape = None if given.dense_shape is None else identity(given.dense_shape, f"{name}_shape")
    return IndexedSlices(values, indices, shape)
