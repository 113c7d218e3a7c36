"""Limiting values and norms, as gradients often are."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import REALS
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, name_scope
from gpugraph.framework.shape_rules import unchanged_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Gradient, Operand
from gpugraph.ops.array import core, filling, joining, selecting, shapes
from gpugraph.ops.math import arithmetic, comparisons, elementary, reductions
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.factories import unbroadcast


def _clip_grad(op: Operation, grad: Tensor) -> list[Tensor]:
    x, low, high = op.inputs
    zeros = filling.zeros_like(grad)
    return [
        selecting.where((x < low) | (x > high), zeros, grad),
        unbroadcast(selecting.where(x < low, grad, zeros), low, x),
        unbroadcast(selecting.where(x > high, grad, zeros), high, x),
    ]


# `clip_by_value` builds a minimum and a maximum instead, but some releases of TF wrote this op into their graphs.
define(
    "ClipByValue",
    "t: T, clip_value_min: T, clip_value_max: T",
    "output: T",
    {"T": REALS},
    shape=unchanged_shape,
    grad=_clip_grad,
)


def _values(t: Operand, name: str) -> Tensor:
    return convert_to_tensor(t.values if isinstance(t, IndexedSlices) else t, name=name)


def _in_place_of(t: Operand | None, values: Tensor) -> Tensor | IndexedSlices:
    return IndexedSlices(values, t.indices, t.dense_shape) if isinstance(t, IndexedSlices) else values


@dispatching
def clip_by_value(t: Operand, clip_value_min: Operand, clip_value_max: Operand, name: str | None = None) -> Any:
    """`t`, with elements beyond the bounds moved to them."""
    with name_scope(name, "clip_by_value", [t, clip_value_min, clip_value_max]) as scope:
        values = _values(t, "t")
        clipped = arithmetic.maximum(arithmetic.minimum(values, clip_value_max), clip_value_min, scope)
        values.shape.assert_is_compatible_with(clipped.shape)
        return _in_place_of(t, clipped)


def clip_by_norm(t: Operand, clip_norm: Operand, axes: Operand | None = None, name: str | None = None) -> Any:
    """`t`, scaled down so that its Euclidean norm along `axes` is at most `clip_norm`."""
    with name_scope(name, "clip_by_norm", [t, clip_norm]) as scope:
        values = _values(t, "t")
        squares = reductions.reduce_sum(values * values, axes, keepdims=True)
        is_positive = squares > 0  # the root has no gradient at zero
        root = elementary.sqrt(selecting.where(is_positive, squares, filling.ones_like(squares)))
        norm = selecting.where(is_positive, root, squares)
        scaled = values * clip_norm
        values.shape.assert_is_compatible_with(scaled.shape)
        return _in_place_of(t, core.identity(scaled / arithmetic.maximum(norm, clip_norm), scope))


def clip_by_average_norm(t: Operand, clip_norm: Operand, name: str | None = None) -> Tensor:
    """`t`, scaled down so that its Euclidean norm over its size is at most `clip_norm`."""
    with name_scope(name, "clip_by_average_norm", [t, clip_norm]) as scope:
        t = convert_to_tensor(t, name="t")
        size = cast(shapes.size(t), t.dtype)
        inverse_norm = elementary.rsqrt(reductions.reduce_sum(t * t, filling.range_(shapes.rank(t))))
        scaled = t * clip_norm
        return core.identity(scaled * arithmetic.minimum(inverse_norm * size, constant(1, t.dtype) / clip_norm), scope)


def _listed(t_list: Sequence[Operand | None]) -> list[Operand | None]:
    if isinstance(t_list, str | Tensor) or not isinstance(t_list, Iterable):
        raise TypeError("t_list should be a sequence")
    return list(t_list)


def _present_values(t_list: Sequence[Operand | None]) -> dict[int, Tensor]:
    return {index: _values(t, f"t_{index}") for index, t in enumerate(t_list) if t is not None}


def global_norm(t_list: Sequence[Operand | None], name: str | None = None) -> Tensor:
    """The Euclidean norm of all the tensors' elements together. None is passed over."""
    t_list = _listed(t_list)
    with name_scope(name, "global_norm", t_list):
        halves = []
        for values in _present_values(t_list).values():
            with colocate_with(values):
                halves.append(make_tensor("L2Loss", values))
        half = reductions.reduce_sum(joining.stack(halves))
        return elementary.sqrt(half * constant(2.0, half.dtype), "global_norm")


def clip_by_global_norm(
    t_list: Sequence[Operand | None], clip_norm: Operand, use_norm: Operand | None = None, name: str | None = None
) -> tuple[list[Gradient | None], Tensor]:
    """The tensors, scaled alike to a global norm of at most `clip_norm` (NaN if theirs is not finite), and theirs."""
    t_list = _listed(t_list)
    norm = global_norm(t_list, name) if use_norm is None else convert_to_tensor(use_norm)
    with name_scope(name, "clip_by_global_norm", [*t_list, clip_norm]) as scope:
        scale = clip_norm * arithmetic.minimum(1.0 / norm, constant(1.0, norm.dtype) / clip_norm)
        scale = selecting.where(comparisons.is_finite(norm), scale, constant(math.nan, norm.dtype))
        clipped: list[Gradient | None] = [None] * len(t_list)
        for index, values in _present_values(t_list).items():
            with colocate_with(values):
                clipped[index] = _in_place_of(t_list[index], core.identity(values * scale, f"{scope}_{index}"))
        return clipped, norm
