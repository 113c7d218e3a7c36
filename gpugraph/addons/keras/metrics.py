"""Keras's metrics as functions, which give a value for each example."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.addons.keras import losses
from gpugraph.addons.keras.backend.settings import floatx
from gpugraph.addons.keras.types import Serialized
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, Scalar
from gpugraph.networks.layers.identifiers import Family, serialize_keras_object
from gpugraph.ops.array import shapes
from gpugraph.ops.array.sorting import in_top_k
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.reductions import argmax, reduce_mean


def binary_accuracy(y_true: Operand, y_pred: Operand, threshold: Scalar = 0.5) -> Tensor:
    """The share of the predictions along the last axis that lie on their label's side of `threshold`."""
    y_true, y_pred = losses.alike(y_true, y_pred)
    return reduce_mean(cast(equal(y_true, cast(y_pred > threshold, y_pred.dtype)), floatx()), -1)


def categorical_accuracy(y_true: Operand, y_pred: Operand) -> Tensor:
    """1 where both have their largest element in the same place, and else 0."""
    return cast(equal(argmax(y_true, -1), argmax(y_pred, -1)), floatx())


def sparse_categorical_accuracy(y_true: Operand, y_pred: Operand) -> Tensor:
    """`categorical_accuracy` with class numbers for targets. They may have a last axis of size 1."""
    y_true = convert_to_tensor(y_true)
    y_pred = convert_to_tensor(y_pred)
    if y_true.shape.rank is not None and y_true.shape.rank == y_pred.shape.rank:
        y_true = shapes.squeeze(y_true, [-1])
    return cast(equal(y_true, cast(argmax(y_pred, -1), y_true.dtype)), floatx())


def top_k_categorical_accuracy(y_true: Operand, y_pred: Operand, k: int = 5) -> Tensor:
    """1 where the right class is among the `k` with the largest predictions, and else 0."""
    return cast(in_top_k(y_pred, argmax(y_true, -1), k), floatx())


def sparse_top_k_categorical_accuracy(y_true: Operand, y_pred: Operand, k: int = 5) -> Tensor:
    """`top_k_categorical_accuracy` with class numbers for targets."""
    y_pred = convert_to_tensor(y_pred)
    if (y_pred.shape.rank or 0) > 2:
        y_pred = shapes.reshape(y_pred, [-1, shapes.shape(y_pred)[-1]])
    return cast(in_top_k(y_pred, cast(shapes.reshape(y_true, [-1]), dtypes.int32), k), floatx())


_ACCURACIES = (
    binary_accuracy,
    categorical_accuracy,
    sparse_categorical_accuracy,
    top_k_categorical_accuracy,
    sparse_top_k_categorical_accuracy,
)
_METRICS = Family("metric", losses.FUNCTIONS | {each.__name__: each for each in _ACCURACIES})
get = _METRICS.get
deserialize = _METRICS.deserialize


def serialize(metric: Callable[..., Tensor] | None) -> Serialized:
    """The function's name."""
    return serialize_keras_object(metric)
