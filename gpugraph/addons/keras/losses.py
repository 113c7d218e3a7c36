"""Keras's losses: functions that give one for each example, and classes that also weigh and reduce them."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

from gpugraph.addons.keras.backend import entropies
from gpugraph.addons.keras.backend.arithmetic import clip
from gpugraph.addons.keras.backend.settings import epsilon
from gpugraph.addons.keras.types import Config, Serialized
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, Scalar
from gpugraph.networks.layers.identifiers import Family, Objects, serialize_keras_object
from gpugraph.ops.array import shapes
from gpugraph.ops.control_flow.cond import smart_cond
from gpugraph.ops.math import arithmetic
from gpugraph.ops.math.arithmetic import maximum
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal, logical_or
from gpugraph.ops.math.elementary import log, square
from gpugraph.ops.math.reductions import reduce_all, reduce_max, reduce_mean, reduce_sum
from gpugraph.ops.nn.activations import l2_normalize, softplus

_REDUCTIONS = ("auto", "none", "sum", "sum_over_batch_size")


def alike(y_true: Operand, y_pred: Operand) -> tuple[Tensor, Tensor]:
    """Both as tensors of the predictions' dtype."""
    y_pred = convert_to_tensor(y_pred)
    return cast(y_true, y_pred.dtype), y_pred


def mean_squared_error(y_true: Operand, y_pred: Operand) -> Tensor:
    """The mean of the squared differences, along the last axis."""
    y_true, y_pred = alike(y_true, y_pred)
    return reduce_mean(arithmetic.squared_difference(y_pred, y_true), -1)


def mean_absolute_error(y_true: Operand, y_pred: Operand) -> Tensor:
    """The mean of the absolute differences, along the last axis."""
    y_true, y_pred = alike(y_true, y_pred)
    return reduce_mean(abs(y_pred - y_true), -1)


def mean_absolute_percentage_error(y_true: Operand, y_pred: Operand) -> Tensor:
    """The mean of the absolute differences, in percent of the targets."""
    y_true, y_pred = alike(y_true, y_pred)
    return 100.0 * reduce_mean(abs((y_true - y_pred) / clip(abs(y_true), epsilon(), None)), -1)


def mean_squared_logarithmic_error(y_true: Operand, y_pred: Operand) -> Tensor:
    """The mean squared error of `log(1 + y)`."""
    return mean_squared_error(*(log(clip(each, epsilon(), None) + 1.0) for each in alike(y_true, y_pred)))


def _margins(y_true: Operand, y_pred: Operand) -> Tensor:
    """How far each prediction falls short of a margin of 1. Labels that are all 0 or 1 count as -1 or 1."""
    labels, y_pred = alike(y_true, y_pred)
    is_binary = reduce_all(logical_or(equal(labels, 0), equal(labels, 1)))
    return maximum(1.0 - smart_cond(is_binary, lambda: 2.0 * labels - 1.0, lambda: labels) * y_pred, 0.0)


def hinge(y_true: Operand, y_pred: Operand) -> Tensor:
    """The mean of `max(1 - y_true * y_pred, 0)`."""
    return reduce_mean(_margins(y_true, y_pred), -1)


def squared_hinge(y_true: Operand, y_pred: Operand) -> Tensor:
    """The mean of `max(1 - y_true * y_pred, 0) ** 2`."""
    return reduce_mean(square(_margins(y_true, y_pred)), -1)


def categorical_hinge(y_true: Operand, y_pred: Operand) -> Tensor:
    """How far the right class's score falls short of leading the best other's by 1."""
    y_true, y_pred = alike(y_true, y_pred)
    right = reduce_sum(y_true * y_pred, -1)
    best_other = reduce_max((1.0 - y_true) * y_pred, -1)
    return maximum(0.0, best_other - right + 1.0)


def huber_loss(y_true: Operand, y_pred: Operand, delta: Scalar = 1.0) -> Tensor:
    """For each element, half the squared error up to `delta`, which goes on in a straight line."""
    y_true, y_pred = alike(y_true, y_pred)
    error = abs(y_pred - y_true)
    inner = arithmetic.minimum(error, delta)
    return 0.5 * square(inner) + delta * (error - inner)


def logcosh(y_true: Operand, y_pred: Operand) -> Tensor:
    """The mean of `log(cosh(y_pred - y_true))`."""
    y_true, y_pred = alike(y_true, y_pred)
    error = y_pred - y_true
    return reduce_mean(error + softplus(-2.0 * error) - math.log(2.0), -1)


def _smoothed(labels: Tensor, share: Scalar, count: Callable[[], Scalar]) -> Tensor:
    if isinstance(share, int | float) and not share:
        return labels
    weight = cast(share, labels.dtype)
    return labels * (1.0 - weight) + weight / count()


def categorical_crossentropy(
    y_true: Operand, y_pred: Operand, from_logits: bool = False, label_smoothing: Scalar = 0
) -> Tensor:
    """The cross-entropy of distributions along the last axis."""
    labels, y_pred = alike(y_true, y_pred)
    smoothed = _smoothed(labels, label_smoothing, lambda: cast(shapes.shape(labels)[-1], labels.dtype))
    return entropies.categorical_crossentropy(smoothed, y_pred, from_logits)


def sparse_categorical_crossentropy(
    y_true: Operand, y_pred: Operand, from_logits: bool = False, axis: int = -1
) -> Tensor:
    """`categorical_crossentropy` with class numbers for targets."""
    return entropies.sparse_categorical_crossentropy(y_true, y_pred, from_logits, axis)


def binary_crossentropy(
    y_true: Operand, y_pred: Operand, from_logits: bool = False, label_smoothing: Scalar = 0
) -> Tensor:
    """The mean cross-entropy of the elements along the last axis, each a probability of its own."""
    y_true, y_pred = alike(y_true, y_pred)
    smoothed = _smoothed(y_true, label_smoothing, lambda: 2.0)
    return reduce_mean(entropies.binary_crossentropy(smoothed, y_pred, from_logits), -1)


def kullback_leibler_divergence(y_true: Operand, y_pred: Operand) -> Tensor:
    """The sum of `y_true * log(y_true / y_pred)`."""
    y_true, y_pred = (clip(each, epsilon(), 1.0) for each in alike(y_true, y_pred))
    return reduce_sum(y_true * log(y_true / y_pred), -1)


def poisson(y_true: Operand, y_pred: Operand) -> Tensor:
    """The mean of `y_pred - y_true * log(y_pred)`."""
    y_true, y_pred = alike(y_true, y_pred)
    return reduce_mean(y_pred - y_true * log(y_pred + epsilon()), -1)


def cosine_similarity(y_true: Operand, y_pred: Operand, axis: int = -1) -> Tensor:
    """The cosine of the angle between the vectors along `axis`."""
    return reduce_sum(l2_normalize(y_true, axis) * l2_normalize(y_pred, axis), axis)


class Loss:
    """The base of losses that weigh and reduce what their `call` gives.

    `reduction` is "none", "sum", or "sum_over_batch_size", which divides by the number of losses and is the default.
    """

    def __init__(self, reduction: str = "auto", name: str | None = None) -> None:
        if reduction not in _REDUCTIONS:
            raise ValueError(f"The reduction must be one of {', '.join(_REDUCTIONS)}, not {reduction!r}.")
        self.reduction = reduction
        self.name = name

    def call(self, y_true: Operand, y_pred: Operand) -> Tensor:
        """The losses, before they are weighed."""
        raise NotImplementedError(f"{type(self).__name__} does not define call.")

    def __call__(self, y_true: Operand, y_pred: Operand, sample_weight: Operand | None = None) -> Tensor:
        with name_scope(self.name or type(self).__name__, values=[y_pred, y_true]):
            losses = convert_to_tensor(self.call(y_true, y_pred))
            if sample_weight is not None:
                weights = cast(sample_weight, losses.dtype)
                if weights.shape.rank and losses.shape.rank is not None:
                    weights = with_rank(weights, losses.shape.rank)
                losses *= weights
            if self.reduction == "none":
                return losses
            total = reduce_sum(losses)
            if self.reduction == "sum":
                return total
            return arithmetic.div_no_nan(total, cast(shapes.size(losses), losses.dtype))

    def get_config(self) -> dict[str, Any]:
        """The arguments from which `from_config` makes an equal loss."""
        return {"reduction": self.reduction, "name": self.name}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """The loss that `get_config` described."""
        return cls(**config)


def with_rank(x: Tensor, rank: int) -> Tensor:
    """`x` with a last axis of size 1 added or dropped, if that gives it `rank`."""
    if x.shape.rank == rank - 1:
        return shapes.expand_dims(x, -1)
    return shapes.squeeze(x, [-1]) if x.shape.rank == rank + 1 and x.shape[-1].is_compatible_with(1) else x


class _FunctionLoss(Loss):
    """A subclass names its function, and the defaults of the function's options."""

    _function: ClassVar[Callable[..., Tensor]]
    __signature__: ClassVar[inspect.Signature]

    def __init_subclass__(cls, function: Callable[..., Tensor] | None = None, **options: Any) -> None:
        if function is not None:  # a program's own subclass gives none
            cls._function = function
            defaults = options | {"reduction": "auto", "name": function.__name__}
            kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
            cls.__signature__ = inspect.Signature([inspect.Parameter(n, kind, default=d) for n, d in defaults.items()])

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        bound = self.__signature__.bind(*args, **kwargs)
        bound.apply_defaults()
        self._options = dict(bound.arguments)
        super().__init__(self._options.pop("reduction"), self._options.pop("name"))

    def call(self, y_true: Operand, y_pred: Operand) -> Tensor:
        y_true = convert_to_tensor(y_true)
        y_pred = convert_to_tensor(y_pred)
        if y_true.shape.rank is not None and y_pred.shape.rank == y_true.shape.rank + 1 and y_pred.shape[-1] == 1:
            y_pred = shapes.squeeze(y_pred, [-1])
        return type(self)._function(y_true, y_pred, **self._options)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | self._options


class MeanSquaredError(_FunctionLoss, function=mean_squared_error):
    """`mean_squared_error`, weighed and reduced."""


class MeanAbsoluteError(_FunctionLoss, function=mean_absolute_error):
    """`mean_absolute_error`, weighed and reduced."""


class MeanAbsolutePercentageError(_FunctionLoss, function=mean_absolute_percentage_error):
    """`mean_absolute_percentage_error`, weighed and reduced."""


class MeanSquaredLogarithmicError(_FunctionLoss, function=mean_squared_logarithmic_error):
    """`mean_squared_logarithmic_error`, weighed and reduced."""


class BinaryCrossentropy(_FunctionLoss, function=binary_crossentropy, from_logits=False, label_smoothing=0):
    """`binary_crossentropy`, weighed and reduced."""


class CategoricalCrossentropy(_FunctionLoss, function=categorical_crossentropy, from_logits=False, label_smoothing=0):
    """`categorical_crossentropy`, weighed and reduced."""


class SparseCategoricalCrossentropy(_FunctionLoss, function=sparse_categorical_crossentropy, from_logits=False):
    """`sparse_categorical_crossentropy`, weighed and reduced."""


class Hinge(_FunctionLoss, function=hinge):
    """`hinge`, weighed and reduced."""


class SquaredHinge(_FunctionLoss, function=squared_hinge):
    """`squared_hinge`, weighed and reduced."""


class CategoricalHinge(_FunctionLoss, function=categorical_hinge):
    """`categorical_hinge`, weighed and reduced."""


class Poisson(_FunctionLoss, function=poisson):
    """`poisson`, weighed and reduced."""


class LogCosh(_FunctionLoss, function=logcosh):
    """`logcosh`, weighed and reduced."""


class KLDivergence(_FunctionLoss, function=kullback_leibler_divergence):
    """`kullback_leibler_divergence`, weighed and reduced."""


class Huber(_FunctionLoss, function=huber_loss, delta=1.0):
    """`huber_loss`, weighed and reduced."""


class CosineSimilarity(_FunctionLoss, function=cosine_similarity, axis=-1):
    """`cosine_similarity`, weighed and reduced."""


FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    **{kind._function.__name__: kind._function for kind in _FunctionLoss.__subclasses__()},
    **dict.fromkeys(("mse", "MSE"), mean_squared_error),
    **dict.fromkeys(("mae", "MAE"), mean_absolute_error),
    **dict.fromkeys(("mape", "MAPE"), mean_absolute_percentage_error),
    **dict.fromkeys(("msle", "MSLE"), mean_squared_logarithmic_error),
    **dict.fromkeys(("kld", "KLD"), kullback_leibler_divergence),
    **dict.fromkeys(("cosine", "cosine_proximity"), cosine_similarity),
}
_LOSSES = Family("loss", FUNCTIONS | {kind.__name__: kind for kind in _FunctionLoss.__subclasses__()})
get = _LOSSES.get


def deserialize(name: str | Config, custom_objects: Objects | None = None) -> Callable[..., Tensor]:
    """The loss that a name or a config describes."""
    return _LOSSES.deserialize(name, custom_objects)


def serialize(loss: Callable[..., Tensor] | None) -> Serialized:
    """A function's name, or a Loss's class name and config."""
    return serialize_keras_object(loss)
