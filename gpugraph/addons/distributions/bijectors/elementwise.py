"""Bijectors that act on each number by itself."""

from __future__ import annotations

import math
from collections.abc import Callable

from gpugraph.addons.distributions.axes import maybe_get_static_value
from gpugraph.addons.distributions.base import Stored
from gpugraph.addons.distributions.bijectors.base import Bijector, VolumePreserving
from gpugraph.addons.distributions.checks import as_parameters, as_positive
from gpugraph.addons.distributions.special import softplus_inverse
from gpugraph.framework.conversion import constant, convert_to_tensor, required
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.math.arithmetic import square
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.elementary import asinh, exp, expm1, log, log1p, sigmoid, sinh, sqrt, xlogy
from gpugraph.ops.nn.activations import softplus


class _Elementwise(Bijector):
    def __init__(self, validate_args: bool, name: str, *parents: Tensor) -> None:
        super().__init__(parents, validate_args=validate_args, forward_min_event_ndims=0, name=name)

    def _in_unit_interval(self, value: Tensor) -> Tensor:
        return self._checked(value, lambda each: (each >= 0.0) & (each <= 1.0), "The input must lie between 0 and 1.")

    def _non_negative(self, value: Tensor) -> Tensor:
        return self._checked(value, lambda each: each >= 0.0, "The input must be non-negative.")


class Identity(VolumePreserving):
    """`x` itself."""

    def __init__(self, validate_args: bool = False, name: str = "identity") -> None:
        super().__init__(None, True, validate_args, forward_min_event_ndims=0, name=name)

    def _forward(self, x: Tensor) -> Tensor:
        return x

    _inverse = _forward


class AbsoluteValue(Bijector):
    """`abs(x)`. Its inverse is the pair `(-y, y)`."""

    _is_injective = False

    def __init__(self, validate_args: bool = False, name: str = "absolute_value") -> None:
        super().__init__(None, True, validate_args, forward_min_event_ndims=0, name=name)

    def _forward(self, x: Tensor) -> Tensor:
        return abs(x)

    def _inverse(self, y: Tensor) -> tuple[Tensor, Tensor]:
        y = self._checked(y, lambda y: y >= 0.0, "The input must be non-negative.")
        return -y, y

    def _inverse_log_det_jacobian(self, y: Tensor) -> tuple[Tensor, Tensor]:
        zero = self._checked(constant(0, y.dtype), lambda _: y >= 0.0, "The input must be non-negative.")
        return zero, zero


class PowerTransform(_Elementwise):
    """`(1 + power * x) ** (1 / power)`, which is `exp(x)` for a power of 0."""

    power = Stored[float]("A constant that is not negative.")

    def __init__(self, power: Operand = 0.0, validate_args: bool = False, name: str = "power_transform") -> None:
        known = maybe_get_static_value(power)
        if known is None or known < 0:
            raise ValueError(f"power must be a non-negative constant, not {power!r}.")
        self._power = float(known)
        super().__init__(validate_args, name)

    def _log_forward(self, x: Tensor) -> Tensor:
        if self.power == 0:
            return x
        x = self._checked(x, lambda x: 1.0 + self.power * x >= 0.0, f"The input must be at least {-1 / self.power}.")
        return log1p(x * self.power) / self.power

    def _forward(self, x: Tensor) -> Tensor:
        return exp(self._log_forward(x))

    def _inverse(self, y: Tensor) -> Tensor:
        log_y = log(as_positive(y, "y", self.validate_args))
        return log_y if self.power == 0 else expm1(log_y * self.power) / self.power

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return (1.0 - self.power) * self._log_forward(x)

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return (self.power - 1.0) * log(as_positive(y, "y", self.validate_args))


class Exp(PowerTransform):
    """`exp(x)`."""

    def __init__(self, validate_args: bool = False, name: str = "exp") -> None:
        super().__init__(0.0, validate_args, name)


class Sigmoid(_Elementwise):
    """`1 / (1 + exp(-x))`."""

    def __init__(self, validate_args: bool = False, name: str = "sigmoid") -> None:
        super().__init__(validate_args, name)

    def _forward(self, x: Tensor) -> Tensor:
        return sigmoid(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return log(y) - log1p(-y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return -softplus(-x) - softplus(x)

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return -log(y) - log1p(-y)


class Softplus(_Elementwise):
    """`c * log(1 + exp(x / c))`, where `c` is `hinge_softness` or 1."""

    hinge_softness = Stored[Tensor | None]("The width of the bend.")

    def __init__(
        self, hinge_softness: Operand | None = None, validate_args: bool = False, name: str = "softplus"
    ) -> None:
        super().__init__(validate_args, name)
        self._hinge_softness = None
        if hinge_softness is not None:
            with name_scope(name, values=[hinge_softness]):
                softness = convert_to_tensor(hinge_softness, name="hinge_softness")
                self._hinge_softness = self._checked(softness, lambda c: abs(c) > 0, "hinge_softness must be non-zero.")

    def _scaled(self, function: Callable[[Tensor], Tensor], value: Tensor) -> Tensor:
        if self.hinge_softness is None:
            return function(value)
        return cast(self.hinge_softness, value.dtype) * function(self._in_widths(value))

    def _in_widths(self, value: Tensor) -> Tensor:
        return value if self.hinge_softness is None else value / cast(self.hinge_softness, value.dtype)

    def _forward(self, x: Tensor) -> Tensor:
        return self._scaled(softplus, x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._scaled(softplus_inverse, y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return -softplus(-self._in_widths(x))

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return -log(-expm1(-self._in_widths(y)))


class Softsign(_Elementwise):
    """`x / (1 + abs(x))`."""

    def __init__(self, validate_args: bool = False, name: str = "softsign") -> None:
        super().__init__(validate_args, name)

    def _in_range(self, y: Tensor) -> Tensor:
        return self._checked(y, lambda y: abs(y) < 1.0, "The input must lie between -1 and 1.")

    def _forward(self, x: Tensor) -> Tensor:
        return x / (1.0 + abs(x))

    def _inverse(self, y: Tensor) -> Tensor:
        return y / (1.0 - abs(self._in_range(y)))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return -2.0 * log1p(abs(x))

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return -2.0 * log1p(-abs(self._in_range(y)))


class Square(_Elementwise):
    """`x ** 2`, for `x` that is not negative."""

    def __init__(self, validate_args: bool = False, name: str = "square") -> None:
        super().__init__(validate_args, name)

    def _forward(self, x: Tensor) -> Tensor:
        return square(self._non_negative(x))

    def _inverse(self, y: Tensor) -> Tensor:
        return sqrt(self._non_negative(y))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return math.log(2) + log(self._non_negative(x))


class SinhArcsinh(_Elementwise):
    """`sinh((asinh(x) + skewness) * tailweight)`."""

    skewness = Stored[Tensor]("Positive values tilt a distribution to the right.")
    tailweight = Stored[Tensor]("Values above 1 make its tails heavier.")

    def __init__(
        self,
        skewness: Operand | None = None,
        tailweight: Operand | None = None,
        validate_args: bool = False,
        name: str = "SinhArcsinh",
    ) -> None:
        with name_scope(name, values=[skewness, tailweight]):
            self._skewness = convert_to_tensor(0.0 if skewness is None else skewness, name="skewness")
            self._tailweight = as_positive(
                1.0 if tailweight is None else tailweight, "tailweight", validate_args, self.skewness.dtype
            )
        super().__init__(validate_args, name, self.skewness, self.tailweight)

    def _forward(self, x: Tensor) -> Tensor:
        return sinh((asinh(x) + self.skewness) * self.tailweight)

    def _inverse(self, y: Tensor) -> Tensor:
        return sinh(asinh(y) / self.tailweight - self.skewness)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        angle = asinh(x)
        return _log_cosh((angle + self.skewness) * self.tailweight) - _log_cosh(angle) + log(self.tailweight)


def _log_cosh(x: Tensor) -> Tensor:
    return x + softplus(-2.0 * x) - math.log(2)


class Gumbel(_Elementwise):
    """The CDF of a Gumbel distribution."""

    loc = Stored[Tensor]("The distribution's mode.")
    scale = Stored[Tensor]("Its width.")

    def __init__(
        self, loc: Operand = 0.0, scale: Operand = 1.0, validate_args: bool = False, name: str = "gumbel"
    ) -> None:
        with name_scope(name, values=[loc, scale]):
            self._loc, self._scale = as_parameters(validate_args, "scale", loc=loc, scale=scale)
        super().__init__(validate_args, name, self.loc, self.scale)

    def _forward(self, x: Tensor) -> Tensor:
        return exp(-exp((self.loc - x) / self.scale))

    def _inverse(self, y: Tensor) -> Tensor:
        return self.loc - self.scale * log(-log(self._in_unit_interval(y)))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        z = (x - self.loc) / self.scale
        return -z - exp(-z) - log(self.scale)


class Weibull(_Elementwise):
    """The CDF of a Weibull distribution."""

    scale = Stored[Tensor]("The distribution's width.")
    concentration = Stored[Tensor]("Its shape parameter.")

    def __init__(
        self, scale: Operand = 1.0, concentration: Operand = 1.0, validate_args: bool = False, name: str = "weibull"
    ) -> None:
        with name_scope(name, values=[scale, concentration]):
            self._scale, self._concentration = as_parameters(
                validate_args, "scale concentration", scale=scale, concentration=concentration
            )
        super().__init__(validate_args, name, self.scale, self.concentration)

    def _forward(self, x: Tensor) -> Tensor:
        return -expm1(-((self._non_negative(x) / self.scale) ** self.concentration))

    def _inverse(self, y: Tensor) -> Tensor:
        return self.scale * (-log1p(-self._in_unit_interval(y))) ** (1.0 / self.concentration)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        z = self._non_negative(x) / self.scale
        return xlogy(self.concentration - 1.0, z) - z**self.concentration + log(self.concentration / self.scale)


class Kumaraswamy(_Elementwise):
    """The quantile function of a Kumaraswamy distribution."""

    concentration1 = Stored[Tensor]("The pull towards 1.")
    concentration0 = Stored[Tensor]("The pull towards 0.")

    def __init__(
        self,
        concentration1: Operand | None = None,
        concentration0: Operand | None = None,
        validate_args: bool = False,
        name: str = "kumaraswamy",
    ) -> None:
        with name_scope(name, values=[concentration1, concentration0]):
            self._concentration1 = as_positive(
                required(concentration1, "concentration1"), "concentration1", validate_args
            )
            self._concentration0 = as_positive(
                required(concentration0, "concentration0"), "concentration0", validate_args
            )
        super().__init__(validate_args, name, self.concentration1, self.concentration0)

    def _forward(self, x: Tensor) -> Tensor:
        return (-expm1(log1p(-self._in_unit_interval(x)) / self.concentration0)) ** (1.0 / self.concentration1)

    def _inverse(self, y: Tensor) -> Tensor:
        return -expm1(self.concentration0 * log1p(-(self._in_unit_interval(y) ** self.concentration1)))

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        a, b, y = self.concentration1, self.concentration0, self._in_unit_interval(y)
        return log(a) + log(b) + (a - 1.0) * log(y) + (b - 1.0) * log1p(-(y**a))
