"""Distributions that take any real numbers as parameters, and map those into the range that is needed."""

from __future__ import annotations

from gpugraph.addons.distributions.gamma import Beta, Chi2, Exponential, Gamma, InverseGamma
from gpugraph.addons.distributions.location_scale import Laplace, Normal, StudentT
from gpugraph.addons.distributions.vectors import MultivariateNormalDiag
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.types import Operand
from gpugraph.ops.math.arithmetic import floor
from gpugraph.ops.nn.activations import softplus


class NormalWithSoftplusScale(Normal):
    """`Normal` of `softplus(scale)`."""

    def __init__(
        self,
        loc: Operand,
        scale: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "NormalWithSoftplusScale",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[loc, scale]) as scope:
            scale = softplus(scale, "softplus_scale")
        super().__init__(loc, scale, validate_args, allow_nan_stats, scope)
        self._parameters = parameters


class LaplaceWithSoftplusScale(Laplace):
    """`Laplace` of `softplus(scale)`."""

    def __init__(
        self,
        loc: Operand,
        scale: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "LaplaceWithSoftplusScale",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[loc, scale]) as scope:
            scale = softplus(scale, "softplus_scale")
        super().__init__(loc, scale, validate_args, allow_nan_stats, scope)
        self._parameters = parameters


class StudentTWithAbsDfSoftplusScale(StudentT):
    """`StudentT` of `floor(abs(df))` and `softplus(scale)`."""

    def __init__(
        self,
        df: Operand,
        loc: Operand,
        scale: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "StudentTWithAbsDfSoftplusScale",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[df, loc, scale]) as scope:
            df = floor(abs(convert_to_tensor(df)))
            scale = softplus(scale, "softplus_scale")
        super().__init__(df, loc, scale, validate_args, allow_nan_stats, scope)
        self._parameters = parameters


class BetaWithSoftplusConcentration(Beta):
    """`Beta` of the softplus of each parameter."""

    def __init__(
        self,
        concentration1: Operand,
        concentration0: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "BetaWithSoftplusConcentration",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[concentration1, concentration0]) as scope:
            concentration1 = softplus(concentration1, "softplus_concentration1")
            concentration0 = softplus(concentration0, "softplus_concentration0")
        super().__init__(concentration1, concentration0, validate_args, allow_nan_stats, scope)
        self._parameters = parameters


class GammaWithSoftplusConcentrationRate(Gamma):
    """`Gamma` of the softplus of each parameter."""

    def __init__(
        self,
        concentration: Operand,
        rate: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "GammaWithSoftplusConcentrationRate",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[concentration, rate]) as scope:
            concentration = softplus(concentration, "softplus_concentration")
            rate = softplus(rate, "softplus_rate")
        super().__init__(concentration, rate, validate_args, allow_nan_stats, scope)
        self._parameters = parameters


class InverseGammaWithSoftplusConcentrationRate(InverseGamma):
    """`InverseGamma` of the softplus of each parameter."""

    def __init__(
        self,
        concentration: Operand,
        rate: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "InverseGammaWithSoftplusConcentrationRate",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[concentration, rate]) as scope:
            concentration = softplus(concentration, "softplus_concentration")
            rate = softplus(rate, "softplus_rate")
        super().__init__(concentration, rate, validate_args, allow_nan_stats, scope)
        self._parameters = parameters


class ExponentialWithSoftplusRate(Exponential):
    """`Exponential` of `softplus(rate)`."""

    def __init__(
        self,
        rate: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "ExponentialWithSoftplusRate",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[rate]) as scope:
            rate = softplus(rate, "softplus_rate")
        super().__init__(rate, validate_args, allow_nan_stats, scope)
        self._parameters = parameters


class Chi2WithAbsDf(Chi2):
    """`Chi2` of `floor(abs(df))`."""

    def __init__(
        self, df: Operand, validate_args: bool = False, allow_nan_stats: bool = True, name: str = "Chi2WithAbsDf"
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[df]) as scope:
            df = floor(abs(convert_to_tensor(df)))
        super().__init__(df, validate_args, allow_nan_stats, scope)
        self._parameters = parameters


class MultivariateNormalDiagWithSoftplusScale(MultivariateNormalDiag):
    """`MultivariateNormalDiag` of `softplus(scale_diag)`."""

    def __init__(
        self,
        loc: Operand,
        scale_diag: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiagWithSoftplusScale",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[loc, scale_diag]) as scope:
            scale_diag = softplus(scale_diag, "softplus_scale_diag")
        super().__init__(loc, scale_diag, None, validate_args, allow_nan_stats, scope)
        self._parameters = parameters
