"""Bijectors made of other bijectors, or of plain functions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partialmethod
from typing import Any

from gpugraph.addons.distributions.base import Stored
from gpugraph.addons.distributions.bijectors.base import Bijector
from gpugraph.framework.conversion import constant
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape


class Chain(Bijector):
    """The composition of `bijectors`: `forward` applies the last one first."""

    bijectors = Stored[Sequence[Bijector]]("The parts.")

    def __init__(
        self, bijectors: Sequence[Bijector] | None = None, validate_args: bool = False, name: str | None = None
    ) -> None:
        self._bijectors = parts = bijectors or ()
        if not all(part._is_injective for part in parts):
            raise NotImplementedError("A Chain takes only injective bijectors.")
        given = {part.dtype for part in parts if part.dtype is not None}
        if len(given) > 1:
            raise ValueError(f"The bijectors have incompatible dtypes: {sorted(each.name for each in given)}.")
        least = growth = 0
        for part in reversed(parts):
            least = max(least, part.forward_min_event_ndims - growth)
            growth += part.inverse_min_event_ndims - part.forward_min_event_ndims
        super().__init__(
            [parent for part in parts for parent in part.graph_parents],
            all(part.is_constant_jacobian for part in parts),
            validate_args,
            next(iter(given), None),
            least,
            least + growth,
            name or ("_of_".join(["chain", *(part.name for part in parts)]) if parts else "identity"),
        )

    def _in_order(self, method: str) -> Sequence[Bijector]:
        return self.bijectors[::-1] if method.startswith("forward") else self.bijectors

    def _through(self, method: str, value: Any, **conditions: Mapping[str, Any]) -> Any:
        for part in self._in_order(method):
            value = getattr(part, method)(value, **conditions.get(part.name, {}))
        return value

    def _total_log_det(self, direction: str, value: Tensor, **conditions: Mapping[str, Any]) -> Tensor:
        rank = getattr(self, f"{direction}_min_event_ndims")
        total = constant(0, value.dtype.base_dtype)
        for part in self._in_order(direction):
            own = conditions.get(part.name, {})
            total += getattr(part, f"{direction}_log_det_jacobian")(value, rank, **own)
            value = getattr(part, direction)(value, **own)
            growth = part.inverse_min_event_ndims - part.forward_min_event_ndims
            rank += growth if direction == "forward" else -growth
        return total

    _forward = partialmethod(_through, "forward")
    _inverse = partialmethod(_through, "inverse")
    _forward_log_det_jacobian = partialmethod(_total_log_det, "forward")
    _inverse_log_det_jacobian = partialmethod(_total_log_det, "inverse")

    def _forward_event_shape(self, shape: TensorShape) -> TensorShape:
        return self._through("forward_event_shape", shape)

    def _inverse_event_shape(self, shape: TensorShape) -> TensorShape:
        return self._through("inverse_event_shape", shape)

    def _forward_event_shape_tensor(self, shape: Tensor) -> Tensor:
        return self._through("forward_event_shape_tensor", shape)

    def _inverse_event_shape_tensor(self, shape: Tensor) -> Tensor:
        return self._through("inverse_event_shape_tensor", shape)


class Invert(Bijector):
    """`bijector` with its two directions swapped."""

    bijector = Stored[Bijector]("The original.")

    def __init__(self, bijector: Bijector, validate_args: bool = False, name: str | None = None) -> None:
        if not bijector._is_injective:
            raise NotImplementedError("Only an injective bijector can be inverted.")
        self._bijector = bijector
        super().__init__(
            bijector.graph_parents,
            bijector.is_constant_jacobian,
            validate_args,
            bijector.dtype,
            bijector.inverse_min_event_ndims,
            bijector.forward_min_event_ndims,
            name or f"invert_{bijector.name}",
        )

    def _forward(self, x: Tensor, **conditions: Any) -> Tensor:
        return self.bijector._mapped("inverse", x, "inverse", **conditions)

    def _inverse(self, y: Tensor, **conditions: Any) -> Tensor:
        return self.bijector._mapped("forward", y, "forward", **conditions)

    def _forward_log_det_jacobian(self, x: Tensor, **conditions: Any) -> Tensor:
        return self.bijector._inverse_log_det_jacobian(x, **conditions)

    def _inverse_log_det_jacobian(self, y: Tensor, **conditions: Any) -> Tensor:
        return self.bijector._forward_log_det_jacobian(y, **conditions)

    def _forward_event_shape(self, shape: TensorShape) -> TensorShape:
        return self.bijector.inverse_event_shape(shape)

    def _inverse_event_shape(self, shape: TensorShape) -> TensorShape:
        return self.bijector.forward_event_shape(shape)

    def _forward_event_shape_tensor(self, shape: Tensor) -> Tensor:
        return self.bijector.inverse_event_shape_tensor(shape)

    def _inverse_event_shape_tensor(self, shape: Tensor) -> Tensor:
        return self.bijector.forward_event_shape_tensor(shape)


class Inline(Bijector):
    """A bijector whose formulas are given as functions."""

    def __init__(
        self,
        forward_fn: Callable[..., Tensor] | None = None,
        inverse_fn: Callable[..., Tensor] | None = None,
        inverse_log_det_jacobian_fn: Callable[..., Tensor] | None = None,
        forward_log_det_jacobian_fn: Callable[..., Tensor] | None = None,
        forward_event_shape_fn: Callable[[TensorShape], TensorShape] | None = None,
        forward_event_shape_tensor_fn: Callable[[Tensor], Tensor] | None = None,
        inverse_event_shape_fn: Callable[[TensorShape], TensorShape] | None = None,
        inverse_event_shape_tensor_fn: Callable[[Tensor], Tensor] | None = None,
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        forward_min_event_ndims: int | None = None,
        inverse_min_event_ndims: int | None = None,
        name: str = "inline",
    ) -> None:
        formulas = {key: value for key, value in locals().items() if key.endswith("_fn") and value is not None}
        super().__init__(
            None, is_constant_jacobian, validate_args, None, forward_min_event_ndims, inverse_min_event_ndims, name
        )
        for key, formula in formulas.items():
            setattr(self, "_" + key.removesuffix("_fn"), formula)
