"""Lining up the labels, predictions and weights of losses and metrics."""

from __future__ import annotations

from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import no_op
from gpugraph.ops.array.filling import ones_like
from gpugraph.ops.array.joining import concat
from gpugraph.ops.control_flow.assertions import Assert
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.math import arithmetic
from gpugraph.ops.math.comparisons import equal

_MISMATCH = "The weights' shape can not be broadcast to the values'."


def assert_broadcastable(weights: Operand, values: Operand) -> Operation:
    """Check that `weights` is a scalar, or has the rank of `values` and on each axis their size or 1."""
    with name_scope(None, "assert_broadcastable", (weights, values)) as scope:
        weights, weights_shape, weights_rank = _measured(weights, "weights")
        values, values_shape, values_rank = _measured(values, "values")
        mismatch = ValueError(f"{_MISMATCH} values.shape={values.shape}. weights.shape={weights.shape}.")
        if weights.shape.rank == 0:
            return no_op("static_scalar_check_success")
        if None not in (weights.shape.rank, values.shape.rank) and weights.shape.rank != values.shape.rank:
            raise mismatch
        given = constant_value(weights_shape)
        wanted = constant_value(values_shape)
        if given is not None and wanted is not None:
            if ((given != 1) & (given != wanted)).any():
                raise mismatch
            return no_op("static_dims_check_success")
        is_scalar = equal(0, weights_rank, name="is_scalar")
        fits = cond(
            is_scalar,
            lambda: is_scalar,
            lambda: _shapes_fit(weights_shape, weights_rank, values_shape, values_rank),
            name="is_valid_shape",
        )
        shown = "weights.shape=", weights.name, weights_shape, "values.shape=", values.name, values_shape
        return Assert(fits, [_MISMATCH, *shown, "is_scalar=", is_scalar], name=scope)


def _shapes_fit(weights_shape: Tensor, weights_rank: Tensor, values_shape: Tensor, values_rank: Tensor) -> Tensor:
    def sizes_fit() -> Tensor:
        with name_scope("has_invalid_dims") as inner:
            wanted = shapes.expand_dims(values_shape, -1)
            allowed = concat([wanted, ones_like(wanted)], 1)
            given = shapes.expand_dims(weights_shape, -1)
            _, strays, _ = apply_op("DenseToDenseSetOperation", given, allowed, set_operation="a-b")
            return equal(0, shapes.size(strays, name="num_invalid_dims"), name=inner)

    with name_scope("has_valid_nonscalar_shape") as scope:
        is_same_rank = equal(values_rank, weights_rank, name="is_same_rank")
        return cond(is_same_rank, sizes_fit, lambda: is_same_rank, name=scope)


def _measured(value: Operand, name: str) -> tuple[Tensor, Tensor, Tensor]:
    with name_scope(None, name, [value]) as scope:
        tensor = convert_to_tensor(value, name=scope)
        return tensor, shapes.shape(tensor, name="shape"), shapes.rank(tensor, name="rank")


def broadcast_weights(weights: Operand, values: Operand) -> Tensor:
    """`weights` in the shape of `values`."""
    with name_scope(None, "broadcast_weights", (weights, values)) as scope:
        values = convert_to_tensor(values, name="values")
        weights = convert_to_tensor(weights, values.dtype.base_dtype, "weights")
        if weights.shape.is_fully_defined() and values.shape.is_fully_defined() and weights.shape == values.shape:
            return weights
        with control_dependencies([assert_broadcastable(weights, values)]):
            return arithmetic.multiply(weights, ones_like(values), name=scope)


def _is_squeezable(x: Tensor) -> bool:
    return x.shape.rank != 0 and x.shape[-1].is_compatible_with(1)


def _squeezed_if(x: Tensor, excess: Tensor, wanted: int) -> Tensor:
    if not _is_squeezable(x):
        return x
    return cond(equal(wanted, excess), lambda: shapes.squeeze(x, [-1]), lambda: x)


def squeezed_to(x: Tensor, other: Tensor, excess: int = 1) -> Tensor:
    """`x` without its last axis, if that can be 1 and its rank is `excess` more than the rank of `other`."""
    if not _is_squeezable(x):
        return x
    if x.shape.rank is not None and other.shape.rank is not None:
        return shapes.squeeze(x, [-1]) if x.shape.rank - other.shape.rank == excess else x
    return _squeezed_if(x, shapes.rank(x) - shapes.rank(other), excess)


def remove_squeezable_dimensions(
    labels: Operand, predictions: Operand, expected_rank_diff: int = 0, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Drop a last axis of size 1 from whichever has one axis too many."""
    with name_scope(name, "remove_squeezable_dimensions", [labels, predictions]):
        predictions = convert_to_tensor(predictions)
        labels = convert_to_tensor(labels)
        if labels.shape.rank is not None and predictions.shape.rank is not None:
            known_excess = predictions.shape.rank - labels.shape.rank - expected_rank_diff
            if known_excess == 1:
                return labels, shapes.squeeze(predictions, [-1])
            return shapes.squeeze(labels, [-1]) if known_excess == -1 else labels, predictions
        excess = shapes.rank(predictions) - shapes.rank(labels)
        predictions = _squeezed_if(predictions, excess, expected_rank_diff + 1)
        return _squeezed_if(labels, excess, expected_rank_diff - 1), predictions


def weights_for(weights: Operand, values: Tensor) -> Tensor:
    """`weights` with a last axis of size 1 dropped or added, if that gives them the rank of `values`."""
    given = convert_to_tensor(weights)
    if given.shape.rank == 0:
        return given

    def squeezed() -> Tensor:
        return shapes.squeeze(given, [-1]) if given.shape[-1].is_compatible_with(1) else given

    def expanded() -> Tensor:
        return shapes.expand_dims(given, [-1])

    if given.shape.rank is not None and values.shape.rank is not None:
        change = {1: squeezed, -1: expanded}.get(given.shape.rank - values.shape.rank)
        return change() if change else given
    rank = shapes.rank(given)
    excess = rank - shapes.rank(values)

    def changed() -> Tensor:
        return cond(equal(excess, 1), squeezed, lambda: cond(equal(excess, -1), expanded, lambda: given))

    return cond(equal(rank, 0), lambda: given, changed)
