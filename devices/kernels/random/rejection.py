"""Gamma and Poisson numbers. Each output reads its own stretch of the stream until a draw is accepted."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..math.special import log_gamma
from ..registry import kernel
from ..xp import Array, Namespace
from .sampling import BLOCKS_PER_ELEMENT, RandomState, Stream, element_count, normals, uniforms

_DOUBLE = np.dtype(np.float64)
_LARGE_RATE = 10


class _Reader:
    """One kind of number for each output. A block gives two, which TF uses last first."""

    def __init__(self, stream: Stream, offsets: np.ndarray, convert: Callable[[Array, np.dtype], Array]) -> None:
        self._stream = stream
        self._offsets = offsets
        self._convert = convert
        self._pairs = np.zeros((len(offsets), 2))
        self._left = np.zeros(len(offsets), int)

    def __call__(self, outputs: np.ndarray) -> np.ndarray:
        empty = outputs[self._left[outputs] == 0]
        self._pairs[empty] = self._convert(self._stream.blocks(self._stream.xp.asarray(self._offsets[empty])), _DOUBLE)
        self._offsets[empty] += 1
        self._left[empty] = 2
        self._left[outputs] -= 1
        return self._pairs[outputs, self._left[outputs]]


def _sampled(
    sample: Callable[..., np.ndarray],
    xp: Namespace,
    shape: np.ndarray,
    parameters: np.ndarray,
    state: RandomState,
    *seeds: int,
) -> np.ndarray:
    """`sample` takes a parameter for each output, and the readers of uniform and normal numbers."""
    count = element_count(shape)
    each = np.repeat(parameters.astype(_DOUBLE).reshape(-1), count)
    stream = Stream(xp, state, seeds[0], seeds[1], each.size * BLOCKS_PER_ELEMENT)
    offsets = np.arange(each.size, dtype=np.uint64) * BLOCKS_PER_ELEMENT
    values = sample(each, _Reader(stream, offsets, uniforms), _Reader(stream, offsets, partial(normals, xp)))
    return values.reshape(parameters.size, count).T.reshape((*shape.tolist(), *parameters.shape))


def _gamma(alpha: np.ndarray, uniform: _Reader, normal: _Reader) -> np.ndarray:
    """Marsaglia and Tsang's method. A shape below 1 is raised by 1, and the result scaled back."""
    result = np.where(alpha == math.inf, math.inf, math.nan)
    is_exponential = abs(alpha - 1) < np.finfo(_DOUBLE).eps
    result[is_exponential] = -np.log(1 - uniform(np.flatnonzero(is_exponential)))
    d = alpha + (alpha < 1) - 1 / 3
    waiting = (alpha >= 0) & np.isfinite(alpha) & ~is_exponential
    while (outputs := np.flatnonzero(waiting)).size:
        x = normal(outputs)
        v = (1 + x / (3 * np.sqrt(d[outputs]))) ** 3
        outputs = outputs[v > 0]
        x = x[v > 0]
        v = v[v > 0]
        accepted = np.log(uniform(outputs)) < x * x / 2 + d[outputs] * (1 - v + np.log(v))
        result[outputs[accepted]] = (d[outputs] * v)[accepted]
        waiting[outputs[accepted]] = False
    small = np.flatnonzero((alpha >= 0) & (alpha < 1) & ~is_exponential)
    result[small] *= uniform(small) ** (1 / alpha[small])
    return result


def _poisson(xp: Namespace, rate: np.ndarray, uniform: _Reader, _: _Reader) -> np.ndarray:
    """Knuth's product of uniform numbers for small rates, and Hörmann's transformed rejection for large ones."""
    if not np.isfinite(rate).all():
        raise ValueError("The rates of a Poisson distribution must be finite")
    result = np.zeros(rate.size)
    product = np.ones(rate.size)
    outputs = np.flatnonzero(rate < _LARGE_RATE)
    while outputs.size:
        product[outputs] *= uniform(outputs)
        outputs = outputs[product[outputs] > np.exp(-rate[outputs])]
        result[outputs] += 1
    outputs = np.flatnonzero(rate >= _LARGE_RATE)
    while outputs.size:
        mean = rate[outputs]
        u = uniform(outputs) - 0.5
        v = uniform(outputs)
        b = 0.931 + 2.53 * np.sqrt(mean)
        margin = 0.5 - abs(u)
        a = -0.059 + 0.02483 * b
        k = np.floor((2 * a / margin + b) * u + mean + 0.43)
        is_safe = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
        height = np.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / margin**2 + b))
        log_factorial = np.asarray(log_gamma(xp, xp.asarray(abs(k) + 1)))
        is_under = (k >= 0) & (height <= k * np.log(mean) - mean - log_factorial)
        accepted = is_safe | (is_under & ((margin >= 0.013) | (v <= margin)))
        result[outputs[accepted]] = k[accepted]
        outputs = outputs[~accepted]
    return result


@kernel("RandomGamma", host_only=True, opaque=True, state=RandomState)
def random_gamma(
    xp: Namespace, shape: np.ndarray, alpha: np.ndarray, *, state: RandomState, seed: int, seed2: int
) -> np.ndarray:
    return _sampled(_gamma, xp, shape, alpha, state, seed, seed2).astype(alpha.dtype)


@kernel("RandomPoissonV2", host_only=True, opaque=True, state=RandomState)
def random_poisson(
    xp: Namespace, shape: np.ndarray, rate: np.ndarray, *, dtype: np.dtype, state: RandomState, seed: int, seed2: int
) -> np.ndarray:
    return _sampled(partial(_poisson, xp), xp, shape, rate, state, seed, seed2).astype(dtype)
