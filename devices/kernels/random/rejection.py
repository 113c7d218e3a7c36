"""Gamma and Poisson numbers. Each output reads its own stretch of the stream until a draw is accepted."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..host.blocks import joined_blocks
from ..host.twins import twinned
from ..math.special import log_factorial
from ..registry import kernel
from ..xp import Namespace
from .sampling import BLOCKS_PER_ELEMENT, RandomState, Stream, element_count, polar, uniforms

_DOUBLE = np.dtype(np.float64)
_LARGE_RATE = 10

# From the stream, and a parameter and an offset in the stream for each of some outputs, gives their values.
_Sampler = Callable[[Stream, np.ndarray, np.ndarray], np.ndarray]


@twinned
def uniform_pairs(stream: Stream, offsets: np.ndarray) -> np.ndarray:
    """The two uniform numbers of each of some blocks. TF uses them last first."""
    return np.asarray(uniforms(stream.blocks(stream.xp.asarray(offsets)), _DOUBLE))


def _polar(stream: Stream, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    radius, angle = polar(stream.xp, stream.xp.asarray(uniform_pairs(stream, offsets)))
    return np.asarray(radius), np.asarray(angle)


def _normal_pairs(stream: Stream, offsets: np.ndarray) -> np.ndarray:
    radius, angle = _polar(stream, offsets)
    return (np.array([np.sin(angle), np.cos(angle)]) * radius).T


def _sampled(sample: _Sampler, stream: Stream, parameters: np.ndarray, count: int) -> np.ndarray:
    """`count` values for each of a vector of parameters in turn."""

    def sample_block(part: slice) -> np.ndarray:
        outputs = np.arange(part.start, part.stop)
        return sample(stream, parameters[outputs // count], _offsets(outputs))

    return joined_blocks(sample_block, parameters.size * count)


def _offsets(outputs: np.ndarray) -> np.ndarray:
    return outputs.astype(np.uint64) * BLOCKS_PER_ELEMENT


def _arranged(values: np.ndarray, shape: np.ndarray, parameters: np.ndarray, dtype: np.dtype) -> np.ndarray:
    by_parameter = values.astype(dtype, copy=False).reshape(parameters.size, element_count(shape))
    return by_parameter.T.reshape((*shape.tolist(), *parameters.shape))


class _Reader:
    """One kind of number for each output, from the blocks at offsets that it shares with other readers."""

    def __init__(self, stream: Stream, offsets: np.ndarray, draw: Callable[[Stream, np.ndarray], np.ndarray]) -> None:
        self._stream = stream
        self._offsets = offsets
        self._draw = draw
        self._spare = np.full(len(offsets), math.nan)  # the first of a block's two numbers, until it is used

    def __call__(self, outputs: np.ndarray) -> np.ndarray:
        values = self._spare[outputs]
        self._spare[outputs] = math.nan
        missing = np.flatnonzero(np.isnan(values))
        empty = outputs[missing]
        if empty.size:
            self._spare[empty], values[missing] = self._draw(self._stream, self._offsets[empty]).T
            self._offsets[empty] += 1
        return values


class _GammaTry:
    """A candidate of Marsaglia and Tsang's method, from a normal number. A shape below 1 is raised by 1."""

    def __init__(self, alpha: np.ndarray, x: np.ndarray) -> None:
        d = alpha + np.where(alpha < 1, 2 / 3, -1 / 3)
        root = 1 + 1 / 3 / np.sqrt(d) * x
        v = root * root * root
        self.value = d * v
        self.log_chance = x * x / 2 + d * (1 - v + np.log(v))  # NaN for a negative candidate


def _scale_back(values: np.ndarray, alpha: np.ndarray, uniform: Callable[[np.ndarray], np.ndarray]) -> None:
    small = np.flatnonzero(alpha < 1)
    values[small] *= uniform(small) ** (1 / alpha[small])


def _first_gamma(stream: Stream, alpha: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The first try alone, which needs no readers as all outputs are in step. It gives NaN for the few that fail."""
    result = np.where(alpha == math.inf, math.inf, math.nan)
    is_exponential = abs(alpha - 1) < np.finfo(_DOUBLE).eps
    if (outputs := np.flatnonzero(is_exponential)).size:
        result[outputs] = -np.log(1 - uniform_pairs(stream, offsets[outputs])[:, 1])
    outputs = np.flatnonzero((alpha >= 0) & (alpha < math.inf) & ~is_exponential)
    alpha, offsets = alpha[outputs], offsets[outputs]
    radius, angle = _polar(stream, offsets)
    candidate = _GammaTry(alpha, np.cos(angle) * radius)
    spare, uniform = uniform_pairs(stream, offsets + 1).T
    values = np.where(np.log(uniform) < candidate.log_chance, candidate.value, math.nan)
    _scale_back(values, alpha, spare.take)
    result[outputs] = values
    return result


def _retried_gamma(stream: Stream, alpha: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """All the tries, for finite shapes other than 1."""
    uniform, normal = _Reader(stream, offsets, uniform_pairs), _Reader(stream, offsets, _normal_pairs)
    result = np.full(alpha.size, math.nan)
    while (outputs := np.flatnonzero(np.isnan(result))).size:
        candidate = _GammaTry(alpha[outputs], normal(outputs))
        tested = np.flatnonzero(candidate.value > 0)
        accepted = tested[np.log(uniform(outputs[tested])) < candidate.log_chance[tested]]
        result[outputs[accepted]] = candidate.value[accepted]
    _scale_back(result, alpha, uniform)
    return result


def _few_events(stream: Stream, rate: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Knuth's product of uniform numbers, two at a time."""
    result = np.empty(rate.size)
    outputs, limit, product = np.arange(rate.size), np.exp(-rate), np.ones(rate.size)
    events = 0
    while outputs.size:
        second, first = uniform_pairs(stream, offsets[outputs] + events // 2).T
        product *= first
        result[outputs] = events + (product > limit)
        product *= second
        pending = np.flatnonzero(product > limit)
        outputs, limit, product = outputs[pending], limit[pending], product[pending]
        events += 2
    return result


def _many_events(stream: Stream, rate: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Transformed rejection: Hörmann, "The transformed rejection method for generating Poisson random variables"."""
    xp = stream.xp
    result = np.empty(rate.size)
    outputs = np.arange(rate.size)
    tries = 0
    while outputs.size:
        mean = rate[outputs]
        v, u = uniform_pairs(stream, offsets[outputs] + tries).T
        u = u - 0.5
        margin = 0.5 - abs(u)
        b = 0.931 + 2.53 * np.sqrt(mean)
        a = -0.059 + 0.02483 * b
        result[outputs] = k = np.floor((2 * a / margin + b) * u + mean + 0.43)
        unsure = np.flatnonzero((margin < 0.07) | (v > 0.9277 - 3.6224 / (b - 2)))
        outputs, mean, v, margin, a, b, k = (each[unsure] for each in (outputs, mean, v, margin, a, b, k))
        height = np.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / margin**2 + b))
        log_chance = k * np.log(mean) - mean - np.asarray(log_factorial(xp, xp.asarray(np.maximum(k, 0))))
        outputs = outputs[np.flatnonzero(~((k >= 0) & (height <= log_chance) & ((margin >= 0.013) | (v <= margin))))]
        tries += 1
    return result


@twinned
def poisson_values(stream: Stream, rate: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """A Poisson number for each finite rate."""
    result = np.empty(rate.size)
    for sample, applies in (_few_events, rate < _LARGE_RATE), (_many_events, rate >= _LARGE_RATE):
        outputs = np.flatnonzero(applies)
        result[outputs] = sample(stream, rate[outputs], offsets[outputs])
    return result


@kernel("RandomGamma", host_only=True, opaque=True, state=RandomState)
def random_gamma(
    xp: Namespace, shape: np.ndarray, alpha: np.ndarray, *, state: RandomState, seed: int, seed2: int
) -> np.ndarray:
    count, alphas = element_count(shape), alpha.astype(_DOUBLE).reshape(-1)
    stream = Stream(xp, state, seed, seed2, alphas.size * count * BLOCKS_PER_ELEMENT)
    values = _sampled(_first_gamma, stream, alphas, count)
    failed = np.flatnonzero(np.isnan(values))
    failed = failed[alphas[failed // count] >= 0]
    values[failed] = _retried_gamma(stream, alphas[failed // count], _offsets(failed))
    return _arranged(values, shape, alpha, alpha.dtype)


@kernel("RandomPoissonV2", host_only=True, opaque=True, state=RandomState)
def random_poisson(
    xp: Namespace, shape: np.ndarray, rate: np.ndarray, *, dtype: np.dtype, state: RandomState, seed: int, seed2: int
) -> np.ndarray:
    count, rates = element_count(shape), rate.astype(_DOUBLE).reshape(-1)
    stream = Stream(xp, state, seed, seed2, rates.size * count * BLOCKS_PER_ELEMENT)
    if count and not np.isfinite(rates).all():
        raise ValueError("The rates of a Poisson distribution must be finite")
    return _arranged(_sampled(poisson_values, stream, rates, count), shape, rate, dtype)
