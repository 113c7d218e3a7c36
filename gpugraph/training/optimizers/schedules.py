"""Learning rates as functions of the step."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor, is_tensor
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, Scalar
from gpugraph.ops.control_flow.cases import case
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.math import arithmetic, comparisons, elementary
from gpugraph.ops.math.casts import cast
from gpugraph.ops.random.sampling import random_normal


@contextmanager
def _schedule(
    name: str | None, default_name: str, learning_rate: Operand, global_step: Operand, *settings: Operand
) -> Iterator[tuple[str, list[Tensor]]]:
    """Open a schedule's scope. Yields that, and a list: the rate, then the settings and the step in its dtype."""
    if global_step is None:
        raise ValueError(f"global_step is required for {default_name}.")
    with name_scope(name, default_name, [learning_rate, global_step]) as scope:
        rate = convert_to_tensor(learning_rate, name="initial_learning_rate")
        yield scope, [rate, *(cast(each, rate.dtype.base_dtype) for each in (*settings, global_step))]


def _periods(step: Tensor, period: Tensor, staircase: bool) -> Tensor:
    return arithmetic.floor(step / period) if staircase else step / period


def _half_cosine(fraction: Tensor) -> Tensor:
    """Falls from 1 to 0 as `fraction` goes from 0 to 1."""
    return 0.5 * (1.0 + elementary.cos(constant(math.pi, fraction.dtype) * fraction))


def exponential_decay(
    learning_rate: Operand,
    global_step: Operand,
    decay_steps: Operand,
    decay_rate: Operand,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * decay_rate ** (global_step / decay_steps)`. With `staircase`, the quotient is rounded down."""
    with _schedule(name, "ExponentialDecay", learning_rate, global_step, decay_steps, decay_rate) as (scope, values):
        rate, period, factor, step = values
        return arithmetic.multiply(rate, arithmetic.pow(factor, _periods(step, period, staircase)), name=scope)


def natural_exp_decay(
    learning_rate: Operand,
    global_step: Operand,
    decay_steps: Operand,
    decay_rate: Operand,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * exp(-decay_rate * global_step / decay_steps)`."""
    factor = elementary.exp(arithmetic.negative(decay_rate))
    return exponential_decay(learning_rate, global_step, decay_steps, factor, staircase, name)


def inverse_time_decay(
    learning_rate: Operand,
    global_step: Operand,
    decay_steps: Operand,
    decay_rate: Operand,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate / (1 + decay_rate * global_step / decay_steps)`."""
    with _schedule(name, "InverseTimeDecay", learning_rate, global_step, decay_steps, decay_rate) as (scope, values):
        rate, period, factor, step = values
        periods = _periods(step, period, staircase)
        divisor = arithmetic.add(cast(constant(1), period.dtype), arithmetic.multiply(factor, periods))
        return arithmetic.div(rate, divisor, name=scope)


def polynomial_decay(
    learning_rate: Operand,
    global_step: Operand,
    decay_steps: Operand,
    end_learning_rate: Operand = 0.0001,
    power: Operand = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Tensor:
    """Falls to `end_learning_rate` over `decay_steps`. With `cycle`, the span grows whenever the step passes it."""
    with _schedule(name, "PolynomialDecay", learning_rate, global_step, end_learning_rate, power) as (scope, values):
        rate, end, exponent, step = values
        period = cast(decay_steps, step.dtype)
        if cycle:
            span = period if is_tensor(decay_steps) else decay_steps
            spans = cond(
                comparisons.equal(step, 0), lambda: constant(1, step.dtype), lambda: arithmetic.ceil(step / span)
            )
            period = arithmetic.multiply(period, spans)
        else:
            step = arithmetic.minimum(step, period if is_tensor(decay_steps) else decay_steps)
        done = step / period
        return arithmetic.add(arithmetic.multiply(rate - end, arithmetic.pow(1 - done, exponent)), end, name=scope)


def cosine_decay(
    learning_rate: Operand,
    global_step: Operand,
    decay_steps: Operand,
    alpha: Scalar = 0.0,
    name: str | None = None,
) -> Tensor:
    """Falls along half a cosine wave to `alpha * learning_rate` over `decay_steps`, and stays there."""
    with _schedule(name, "CosineDecay", learning_rate, global_step, decay_steps) as (_, values):
        rate, period, step = values
        wave = _half_cosine(arithmetic.minimum(step, period) / period)
        return arithmetic.multiply(rate, (1 - alpha) * wave + alpha)


def cosine_decay_restarts(
    learning_rate: Operand,
    global_step: Operand,
    first_decay_steps: Operand,
    t_mul: Operand = 2.0,
    m_mul: Operand = 1.0,
    alpha: Operand = 0.0,
    name: str | None = None,
) -> Tensor:
    """Cosine decays one after another, each `t_mul` times as long and `m_mul` times as high as the last."""
    with _schedule(name, "SGDRDecay", learning_rate, global_step, first_decay_steps, alpha, t_mul, m_mul) as (
        scope,
        values,
    ):
        rate, first, floor, stretch, scale, step = values
        done = step / first

        def even() -> tuple[Tensor, Tensor]:
            restarts = arithmetic.floor(done)
            return restarts, done - restarts

        def geometric() -> tuple[Tensor, Tensor]:
            restarts = arithmetic.floor(elementary.log(1.0 - done * (1.0 - stretch)) / elementary.log(stretch))
            return restarts, (done - (1.0 - stretch**restarts) / (1.0 - stretch)) / stretch**restarts

        # The lengths form a geometric series, whose formula is 0 / 0 when they are all alike.
        restarts, fraction = cond(comparisons.equal(stretch, 1.0), even, geometric)
        height = 0.5 * scale**restarts
        wave = height * (1.0 + elementary.cos(constant(math.pi, fraction.dtype) * fraction))
        return arithmetic.multiply(rate, (1 - floor) * wave + floor, name=scope)


def linear_cosine_decay(
    learning_rate: Operand,
    global_step: Operand,
    decay_steps: Operand,
    num_periods: Operand = 0.5,
    alpha: Operand = 0.0,
    beta: Operand = 0.001,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * ((alpha + linear decay) * cosine wave + beta)` (Bello and others, 2017)."""
    settings = decay_steps, num_periods, alpha, beta
    with _schedule(name, "LinearCosineDecay", learning_rate, global_step, *settings) as (scope, values):
        rate, period, *shape, step = values
        step = arithmetic.minimum(step, period)
        return arithmetic.multiply(rate, _waved((period - step) / period, step / period, *shape), name=scope)


def noisy_linear_cosine_decay(
    learning_rate: Operand,
    global_step: Operand,
    decay_steps: Operand,
    initial_variance: Operand = 1.0,
    variance_decay: Operand = 0.55,
    num_periods: Operand = 0.5,
    alpha: Operand = 0.0,
    beta: Operand = 0.001,
    name: str | None = None,
) -> Tensor:
    """`linear_cosine_decay`, with noise of variance `initial_variance / (1 + step) ** variance_decay` on the line."""
    settings = decay_steps, initial_variance, variance_decay, num_periods, alpha, beta
    with _schedule(name, "NoisyLinearCosineDecay", learning_rate, global_step, *settings) as (scope, values):
        rate, period, variance, exponent, *shape, step = values
        step = arithmetic.minimum(step, period)
        line = (period - step) / period
        stddev = elementary.sqrt(variance / arithmetic.pow(1.0 + step, exponent))
        line += random_normal(line.shape.as_list(), stddev=stddev, dtype=line.dtype)
        return arithmetic.multiply(rate, _waved(line, step / period, *shape), name=scope)


def _waved(line: Tensor, done: Tensor, num_periods: Tensor, alpha: Tensor, beta: Tensor) -> Tensor:
    wave = _half_cosine(2.0 * num_periods * done)
    return (alpha + line) * wave + beta


def piecewise_constant(
    x: Operand, boundaries: Sequence[Operand], values: Sequence[Operand], name: str | None = None
) -> Tensor:
    """`values[0]` while `x <= boundaries[0]`, then `values[1]` while `x <= boundaries[1]`, and so on."""
    if len(boundaries) != len(values) - 1:
        raise ValueError("piecewise_constant needs one more value than boundaries: one for each interval.")
    limits = list(map(convert_to_tensor, boundaries))
    levels = list(map(convert_to_tensor, values))
    dtype = convert_to_tensor(x).dtype.base_dtype
    for limit in limits:
        if limit.dtype.base_dtype not in (dtype, dtypes.int32 if dtype is dtypes.int64 else dtype):
            raise ValueError(f"A boundary is {limit.dtype}, but x is {dtype}. They need the same dtype.")
    for a, b in pairwise(levels):
        if a.dtype.base_dtype is not b.dtype.base_dtype:
            raise ValueError(f"`values` mixes {a.dtype} and {b.dtype}. They need the same dtype.")
    if not limits:
        return levels[0]
    limits = [cast(limit, dtype) for limit in limits]
    with name_scope(name, "PiecewiseConstant", [x]):
        step = convert_to_tensor(x)
        ranges = [
            step <= limits[0],
            step > limits[-1],
            *((step > low) & (step <= high) for low, high in pairwise(limits)),
        ]
        first, *middle, last = (partial(_same, level) for level in levels)
        earlier = step.graph.version
        level = case(list(zip(ranges, [first, last, *middle], strict=True)), first, exclusive=True)
    known = [constant_value(limit) for limit in limits]
    if not any(each is None for each in known) and all(low <= high for low, high in pairwise(known)):
        _skip_assertion(step.graph.get_operations()[earlier:])
    return level


def _skip_assertion(case_ops: Sequence[Operation]) -> None:
    """Sorted boundaries cannot overlap, and to wait for the check of that would cut the compiled step in two."""
    checks = [op for op in case_ops if op.name.endswith("/AssertGuard/Merge")]
    for op in case_ops:
        op._control_inputs = type(op._control_inputs)(each for each in op._control_inputs if each not in checks)


def _same(level: Tensor) -> Tensor:
    return level
