"""Keras's metrics as objects, which keep their totals in variables."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from gpugraph.addons.keras import losses, metrics
from gpugraph.addons.keras.backend.sessions import batch_set_value
from gpugraph.addons.keras.backend.settings import floatx
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, init_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.networks.layers.engine import BaseLayer
from gpugraph.ops.array.core import group, identity
from gpugraph.ops.array.filling import ones_like
from gpugraph.ops.math.arithmetic import div_no_nan
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.elementary import sqrt
from gpugraph.ops.math.reductions import reduce_mean, reduce_sum
from gpugraph.variables.variable import Variable


def _collecting_writes(update_state: Callable[..., object]) -> Callable[..., Operation]:
    """Makes `update_state` give one op for all its writes, even those that it drops, and count it in `updates`."""

    @functools.wraps(update_state)
    def collecting(*args: Any, **kwargs: Any) -> Operation:
        metric, graph = update_state.__self__, get_default_graph()  # type: ignore[attr-defined]
        start, context = len(graph.get_operations()), graph._context.control
        given = update_state(*args, **kwargs)
        writes = [op for op in graph.get_operations()[start:] if op._definition.writes]
        if given is None and any(op._control_context is not context for op in writes):
            raise ValueError(f"{metric.name} updates its state inside a cond or a loop, so it must return the result.")
        update = group([op for op in writes if op._control_context is context], [] if given is None else given)
        metric.add_update(update)
        return update

    return collecting


class Metric(BaseLayer):
    """A subclass adds weights, and defines `update_state` and `result`. Its variables join no collection."""

    def __init__(self, name: str | None = None, dtype: DTypeLike | None = None, **kwargs: Any) -> None:
        self._total_dtype = dtype or floatx()
        super().__init__(name=name, dtype=self._total_dtype, **kwargs)
        self.built = True
        vars(self)["update_state"] = _collecting_writes(self.update_state)

    def __call__(self, *args: Any, **kwargs: Any) -> Tensor:
        """The result after an update with these arguments."""
        with control_dependencies([self.update_state(*args, **kwargs)]):
            return identity(self.result())

    def update_state(self, *args: Any, **kwargs: Any) -> Any:
        """The op that adds a batch to the totals."""
        raise NotImplementedError(f"{type(self).__name__} does not define update_state.")

    def result(self) -> Tensor:
        """The metric of all the batches so far."""
        raise NotImplementedError(f"{type(self).__name__} does not define result.")

    def reset_states(self) -> None:
        """Sets every variable to zero, in Keras's Session."""
        batch_set_value((each, np.zeros(each.shape.as_list())) for each in self.variables)

    def add_weight(  # type: ignore[override]
        self,
        name: str,
        shape: ShapeLike = (),
        aggregation: object = None,
        synchronization: object = None,
        initializer: Any = None,
        dtype: DTypeLike | None = None,
    ) -> Variable:
        """A variable for a total."""
        with init_scope():
            return super().add_weight(name, shape, dtype, initializer, trainable=False, collections=[])

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "dtype": self.dtype}

    def _as_metric_ops(self) -> tuple[Tensor, Operation]:
        """The value and the update that an Estimator runs. It initializes the variables as local ones."""
        if not self.updates:
            raise ValueError(f"The metric {self.name} has nothing to measure. Call its update_state first.")
        local = get_default_graph().get_collection_ref(GraphKeys.LOCAL_VARIABLES)
        local += [each for each in self.variables if each not in local]
        return self.result(), group(self.updates)

    def _weighed(self, values: Operand, sample_weight: Operand | None) -> tuple[Tensor, Tensor]:
        """The values and a weight for each. Values with more axes than the weights are averaged over those."""
        values = cast(values, self._total_dtype)
        if sample_weight is None:
            return values, ones_like(values)
        weights = cast(sample_weight, self._total_dtype)
        if weights.shape.rank and values.shape.rank is not None:
            weights = losses.with_rank(weights, values.shape.rank)
            if extra := list(range(weights.shape.rank or 0, values.shape.rank)):
                values = self._over_extra_axes(values, extra)
        return values, weights * ones_like(values)

    _over_extra_axes = staticmethod(reduce_mean)


class Sum(Metric):
    """The weighted sum of the values."""

    _over_extra_axes = staticmethod(reduce_sum)

    def __init__(self, name: str = "sum", dtype: DTypeLike | None = None) -> None:
        super().__init__(name, dtype)
        self.total = self.add_weight("total", initializer="zeros")

    def update_state(self, values: Operand, sample_weight: Operand | None = None) -> Any:
        values, weights = self._weighed(values, sample_weight)
        self.total.assign_add(reduce_sum(values * weights))

    def result(self) -> Tensor:
        return identity(self.total)


class Mean(Metric):
    """The weighted mean of the values, or 0 if there were none."""

    def __init__(self, name: str = "mean", dtype: DTypeLike | None = None) -> None:
        super().__init__(name, dtype)
        self.total = self.add_weight("total", initializer="zeros")
        self.count = self.add_weight("count", initializer="zeros")

    def update_state(self, values: Operand, sample_weight: Operand | None = None) -> Any:
        values, weights = self._weighed(values, sample_weight)
        return group(self.total.assign_add(reduce_sum(values * weights)), self.count.assign_add(reduce_sum(weights)))

    def result(self) -> Tensor:
        return div_no_nan(self.total, self.count)


class _FunctionMean(Mean):
    """A subclass names its function, and its own parameters with their defaults."""

    _function: ClassVar[Callable[..., Tensor]]
    __signature__: ClassVar[inspect.Signature]

    def __init_subclass__(cls, function: Callable[..., Tensor] | None = None, **options: Any) -> None:
        if function is not None:  # a program's own subclass gives none
            cls._function = function
            first = {"k": options.pop("k")} if "k" in options else {}
            defaults = first | {"name": function.__name__.lstrip("_"), "dtype": None} | options
            kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
            cls.__signature__ = inspect.Signature([inspect.Parameter(n, kind, default=d) for n, d in defaults.items()])

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        bound = self.__signature__.bind(*args, **kwargs)
        bound.apply_defaults()
        options = dict(bound.arguments)
        super().__init__(options.pop("name"), options.pop("dtype"))
        self._options = options

    def update_state(self, y_true: Operand, y_pred: Operand, sample_weight: Operand | None = None) -> Any:  # type: ignore[override]
        y_true, y_pred = _aligned(cast(y_true, self._total_dtype), cast(y_pred, self._total_dtype))
        return super().update_state(type(self)._function(y_true, y_pred, **self._options), sample_weight)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | self._options


def _aligned(y_true: Tensor, y_pred: Tensor) -> tuple[Tensor, Tensor]:
    """The two, without a last axis of size 1 that only one of them has."""
    if y_true.shape.rank is None or y_pred.shape.rank is None:
        return y_true, y_pred
    rank = min(y_true.shape.rank, y_pred.shape.rank)
    y_true, y_pred = (losses.with_rank(x, rank) if x.shape[-1:] == [1] else x for x in (y_true, y_pred))
    return y_true, y_pred


def _accuracy(y_true: Tensor, y_pred: Tensor) -> Tensor:
    y_true.shape.assert_is_compatible_with(y_pred.shape)
    return cast(equal(y_true, y_pred), floatx())


def _root_mean_squared_error(y_true: Tensor, y_pred: Tensor) -> Tensor:
    return (y_pred - y_true) ** 2


class Accuracy(_FunctionMean, function=_accuracy):
    """How often a prediction equals its label."""


class BinaryAccuracy(_FunctionMean, function=metrics.binary_accuracy, threshold=0.5):
    """The mean of `binary_accuracy`."""


class CategoricalAccuracy(_FunctionMean, function=metrics.categorical_accuracy):
    """The mean of `categorical_accuracy`."""


class SparseCategoricalAccuracy(_FunctionMean, function=metrics.sparse_categorical_accuracy):
    """The mean of `sparse_categorical_accuracy`."""


class TopKCategoricalAccuracy(_FunctionMean, function=metrics.top_k_categorical_accuracy, k=5):
    """The mean of `top_k_categorical_accuracy`."""


class SparseTopKCategoricalAccuracy(_FunctionMean, function=metrics.sparse_top_k_categorical_accuracy, k=5):
    """The mean of `sparse_top_k_categorical_accuracy`."""


class BinaryCrossentropy(_FunctionMean, function=losses.binary_crossentropy, from_logits=False, label_smoothing=0):
    """The mean of `binary_crossentropy`."""


class CategoricalCrossentropy(
    _FunctionMean, function=losses.categorical_crossentropy, from_logits=False, label_smoothing=0
):
    """The mean of `categorical_crossentropy`."""


class SparseCategoricalCrossentropy(
    _FunctionMean, function=losses.sparse_categorical_crossentropy, from_logits=False, axis=-1
):
    """The mean of `sparse_categorical_crossentropy`."""


class Hinge(_FunctionMean, function=losses.hinge):
    """The mean of `hinge`."""


class SquaredHinge(_FunctionMean, function=losses.squared_hinge):
    """The mean of `squared_hinge`."""


class CategoricalHinge(_FunctionMean, function=losses.categorical_hinge):
    """The mean of `categorical_hinge`."""


class KLDivergence(_FunctionMean, function=losses.kullback_leibler_divergence):
    """The mean of `kullback_leibler_divergence`."""


class LogCoshError(_FunctionMean, function=losses.logcosh):
    """The mean of `logcosh`."""


class Poisson(_FunctionMean, function=losses.poisson):
    """The mean of `poisson`."""


class MeanAbsoluteError(_FunctionMean, function=losses.mean_absolute_error):
    """The mean of `mean_absolute_error`."""


class MeanAbsolutePercentageError(_FunctionMean, function=losses.mean_absolute_percentage_error):
    """The mean of `mean_absolute_percentage_error`."""


class MeanSquaredError(_FunctionMean, function=losses.mean_squared_error):
    """The mean of `mean_squared_error`."""


class MeanSquaredLogarithmicError(_FunctionMean, function=losses.mean_squared_logarithmic_error):
    """The mean of `mean_squared_logarithmic_error`."""


class RootMeanSquaredError(_FunctionMean, function=_root_mean_squared_error):
    """The root of the mean of the squared errors."""

    def result(self) -> Tensor:
        return sqrt(super().result())
