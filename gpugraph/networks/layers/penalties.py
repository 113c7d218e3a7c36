"""Keras's regularizers and constraints, which layers know by name."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Ints
from gpugraph.networks.layers.context import SETTINGS
from gpugraph.ops.math import arithmetic
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.clipping import clip_by_value
from gpugraph.ops.math.elementary import sqrt, square
from gpugraph.ops.math.reductions import reduce_sum


class Regularizer:
    """The base of regularizers. A subclass's `__call__` gives the penalty on a tensor."""

    def __call__(self, x: TensorLike) -> Any:
        return 0.0

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """The regularizer that `get_config` described."""
        return cls(**config)


class L1L2(Regularizer):
    """`l1 * sum(abs(x)) + l2 * sum(x ** 2)`."""

    def __init__(self, l1: float = 0.0, l2: float = 0.0) -> None:
        self.l1 = np.asarray(l1, SETTINGS.floatx)
        self.l2 = np.asarray(l2, SETTINGS.floatx)

    def __call__(self, x: TensorLike) -> Tensor:
        if not (self.l1 or self.l2):
            return constant(0.0, SETTINGS.floatx)
        penalty: Any = 0.0
        if self.l1:
            penalty += float(self.l1) * reduce_sum(arithmetic.abs(x))
        if self.l2:
            penalty += float(self.l2) * reduce_sum(square(x))
        return penalty

    def get_config(self) -> dict[str, float]:
        """The two factors."""
        return {"l1": float(self.l1), "l2": float(self.l2)}


def l1(l: float = 0.01) -> L1L2:  # noqa: E741
    """The penalty `l * sum(abs(x))`."""
    return L1L2(l1=l)


def l2(l: float = 0.01) -> L1L2:  # noqa: E741
    """The penalty `l * sum(x ** 2)`."""
    return L1L2(l2=l)


def l1_l2(l1: float = 0.01, l2: float = 0.01) -> L1L2:
    """The sum of both penalties."""
    return L1L2(l1, l2)


class Constraint:
    """The base of constraints. A subclass's `__call__` gives the weights that an optimizer keeps after its update."""

    def __call__(self, w: TensorLike) -> Any:
        return w

    def get_config(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters if hasattr(self, name)}


def _norms(w: TensorLike, axis: Ints) -> Tensor:
    return sqrt(reduce_sum(square(w), axis, keepdims=True))


class MaxNorm(Constraint):
    """Scales down the vectors along `axis` that are longer than `max_value`."""

    def __init__(self, max_value: float = 2, axis: Ints = 0) -> None:
        self.max_value = max_value
        self.axis = axis

    def __call__(self, w: TensorLike) -> Tensor:
        norms = _norms(w, self.axis)
        return w * (clip_by_value(norms, 0, self.max_value) / (SETTINGS.epsilon + norms))


class MinMaxNorm(Constraint):
    """Moves the lengths of the vectors along `axis` into a range, by the share `rate` of the way."""

    def __init__(self, min_value: float = 0.0, max_value: float = 1.0, rate: float = 1.0, axis: Ints = 0) -> None:
        self.min_value = min_value
        self.max_value = max_value
        self.rate = rate
        self.axis = axis

    def __call__(self, w: TensorLike) -> Tensor:
        norms = _norms(w, self.axis)
        wanted = self.rate * clip_by_value(norms, self.min_value, self.max_value) + (1 - self.rate) * norms
        return w * (wanted / (SETTINGS.epsilon + norms))


class UnitNorm(Constraint):
    """Scales the vectors along `axis` to length 1."""

    def __init__(self, axis: Ints = 0) -> None:
        self.axis = axis

    def __call__(self, w: TensorLike) -> Tensor:
        return w / (SETTINGS.epsilon + _norms(w, self.axis))


class NonNeg(Constraint):
    """Zeroes the negative weights."""

    def __call__(self, w: TensorLike) -> Tensor:
        w = convert_to_tensor(w)
        return w * cast(w >= 0.0, w.dtype.base_dtype)
