"""Penalties on the size of weights, as in `tf.contrib.layers`."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Sequence

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import add_to_collection, get_collection, name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.ops.math import arithmetic, reductions

Regularizer = Callable[[TensorLike], Tensor | None]


def l1_regularizer(scale: float | Tensor, scope: str | None = None) -> Regularizer:
    """A function that gives `scale` times the sum of the weights' absolute values; None if `scale` is 0."""
    return _scaled(lambda weights: reductions.reduce_sum(abs(weights)), scale, scope, "l1_regularizer")


def l2_regularizer(scale: float | Tensor, scope: str | None = None) -> Regularizer:
    """A function that gives `scale` times half the sum of the weights' squares; None if `scale` is 0."""
    return _scaled(lambda weights: make_tensor("L2Loss", weights), scale, scope, "l2_regularizer")


def l1_l2_regularizer(
    scale_l1: float | Tensor = 1.0, scale_l2: float | Tensor = 1.0, scope: str | None = None
) -> Regularizer | None:
    """The sum of an L1 and an L2 regularizer."""
    scope = scope or "l1_l2_regularizer"
    if _is_zero(scale_l1):
        return l2_regularizer(scale_l2, scope)
    if _is_zero(scale_l2):
        return l1_regularizer(scale_l1, scope)
    return sum_regularizer([l1_regularizer(scale_l1), l2_regularizer(scale_l2)], scope)


def sum_regularizer(regularizer_list: Iterable[Regularizer | None], scope: str | None = None) -> Regularizer | None:
    """The sum of some regularizers; None if there are none."""
    regularizers = [each for each in regularizer_list if each is not None]

    def total(weights: TensorLike) -> Tensor | None:
        with name_scope(scope, "sum_regularizer", [weights]) as name:
            penalties = [penalty for each in regularizers if (penalty := each(weights)) is not None]
            return arithmetic.add_n(penalties, name=name) if penalties else None

    return total if regularizers else None


def apply_regularization(regularizer: Regularizer, weights_list: Sequence[TensorLike] | None = None) -> Tensor:
    """The total penalty on some weights, by default the collection WEIGHTS. It joins the regularization losses."""
    weights_list = weights_list or get_collection(GraphKeys.WEIGHTS)
    if not weights_list:
        raise ValueError("No weights to regularize.")
    with name_scope("get_regularization_penalty", values=weights_list) as name:
        penalties = [constant(0.0) if each is None else each for each in list(map(regularizer, weights_list))]
        for penalty in penalties:
            if penalty.shape.rank != 0:
                raise ValueError(f"The regularizer gave a penalty of shape {penalty.shape}, where a scalar is needed.")
        total = arithmetic.add_n(penalties, name=name)
        add_to_collection(GraphKeys.REGULARIZATION_LOSSES, total)
        return total


def _is_zero(scale: float | Tensor) -> bool:
    if isinstance(scale, numbers.Integral):
        raise ValueError(f"scale cannot be an integer: {scale}")
    if isinstance(scale, numbers.Real) and scale < 0:
        raise ValueError(f"A regularizer's scale cannot be negative, but is {scale}")
    return isinstance(scale, numbers.Real) and scale == 0


def _scaled(
    size: Callable[[TensorLike], Tensor], scale: float | Tensor, scope: str | None, default_name: str
) -> Regularizer:
    def penalty(weights: TensorLike, name: str | None = None) -> Tensor:
        with name_scope(scope, default_name, [weights]) as name:
            factor = convert_to_tensor(scale, weights.dtype.base_dtype, name="scale")
            return make_tensor("Mul", factor, size(weights), name=name)

    return (lambda _: None) if _is_zero(scale) else penalty
