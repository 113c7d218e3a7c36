"""Bounded normal numbers and binomial numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..math.special import log_gamma
from ..random.sampling import BLOCKS_PER_ELEMENT, Blocks, RandomState, Stream, element_count, normals, uniforms
from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .keyed_random import GeneratorStream

_SHARED_BATCH = 100  # the size of TF's batches if all parameters are scalars
_MAX_TRIES = 1000  # for each output, on average
_PLAIN_MARGIN = 1.3  # a bound this many deviations beyond the mean keeps enough of plain normal numbers
_LARGE_MEAN = 10
_DOUBLE = np.dtype(np.float64)

# From an even number of blocks for each of some rows, gives candidates and whether each is accepted.
_Proposal = Callable[[Array, Array], tuple[Array, Array]]


def _batches(shape: np.ndarray, *parameters: Array) -> tuple[int, int]:
    """The number of batches, each of which has its own parameters, and the number of outputs in each."""
    count = element_count(shape)
    if not shape.size:
        raise ValueError("`shape` is empty, but its first size has to count the batches")
    if not any(each.ndim for each in parameters):
        return -(-count // _SHARED_BATCH), _SHARED_BATCH
    rows = int(shape[0])
    for each in parameters:
        if each.shape not in ((), (1,), (rows,)):
            raise ValueError(f"Each parameter must have length 1 or {rows}, got shape {shape_text(each.shape)}")
    return rows, math.prod(shape[1:].tolist())


def _first_accepted(stream: Blocks, starts: Array, propose: _Proposal, pairs: int, into: Array, rows: Array) -> None:
    """Fill each of some rows with the first candidates that are accepted in its own stretch of the stream.

    It first tries so many `pairs` of blocks, and then twice as many.
    """
    xp, count = stream.xp, into.shape[1]
    while rows.size:
        if pairs > _MAX_TRIES * (count + 2):
            raise ValueError("Too few draws lie within the bounds of the truncated normal distribution")
        offsets = xp.take(starts, rows, axis=0)[:, None] + xp.arange(2 * pairs, dtype=np.uint64)
        candidates, accepted = propose(stream.blocks(offsets.reshape(-1)), rows)
        kept = accepted.cumsum(axis=1)
        full = kept[:, -1] >= count
        chosen = xp.flatnonzero(accepted & (kept <= count) & full[:, None])  # a random mask is slow as an index
        into[rows[full]] = xp.take(candidates.reshape(-1), chosen, axis=0).reshape(-1, count)
        rows = rows[~full]
        pairs *= 2


@kernel("ParameterizedTruncatedNormal", host_inputs=("shape",), opaque=True, state=RandomState)
def bounded_normal(
    xp: Namespace, shape: np.ndarray, *parameters: Array, dtype: np.dtype, state: RandomState, seed: int, seed2: int
) -> Array:
    """Robert, "Simulation of truncated normal variables" (1995): normal, uniform or exponential candidates."""
    batches, count = _batches(shape, *parameters)
    if not batches * count:
        return xp.zeros(shape.tolist(), dtype)
    working = np.promote_types(dtype, np.float32)
    mean, stddev, least, most = (xp.broadcast_to(each.astype(working), (batches,))[:, None] for each in parameters)
    if not ((stddev > 0) & (least < most) & (xp.isfinite(least) | xp.isfinite(most))).all():
        raise ValueError(
            "Invalid parameters: stddevs must be positive, and minvals below maxvals with one of them finite"
        )
    # Mirror the interval if need be, so that its lower end is finite and it does not lie below the mean.
    is_mirrored = xp.isinf(least) | (most < mean)
    stddev = xp.where(is_mirrored, -stddev, stddev)
    low = (xp.where(is_mirrored, most, least) - mean) / stddev
    high = (xp.where(is_mirrored, least, most) - mean) / stddev
    root = xp.sqrt(low * low + 4)
    rate = (low + root) / 2
    is_wide = ((low < -_PLAIN_MARGIN) & (high >= 0)) | ((high > _PLAIN_MARGIN) & (low <= 0))
    is_narrow = high - low < xp.exp(0.5 + low * (low - root) / 4) / rate

    def normal(words: Array, rows: Array) -> tuple[Array, Array]:
        z = normals(xp, words, working).reshape(len(rows), -1)
        return z, (z >= low[rows]) & (z <= high[rows])

    def uniform(words: Array, rows: Array) -> tuple[Array, Array]:
        values = uniforms(words, working)
        share, chance = (values[block::2].reshape(len(rows), -1) for block in (0, 1))
        z = share * (high - low)[rows] + low[rows]
        return z, chance <= xp.exp((xp.square(xp.maximum(low[rows], 0)) - z * z) / 2)

    def exponential(words: Array, rows: Array) -> tuple[Array, Array]:
        values = uniforms(words, working).reshape(len(rows), -1)
        z = -xp.log(values[:, 0::2]) / rate[rows] + low[rows]
        return z, (values[:, 1::2] <= xp.exp(-xp.square(z - rate[rows]) / 2)) & (z < high[rows])

    stride = 2 * _MAX_TRIES * (count + 3) // 4
    stream = Stream(xp, state, seed, seed2, batches * stride)
    starts = xp.arange(batches, dtype=np.uint64) * stride
    result = xp.zeros((batches, count), working)
    for propose, applies in (normal, is_wide), (uniform, ~is_wide & is_narrow), (exponential, ~is_wide & ~is_narrow):
        per_pair = (32 if propose is normal else 16) // working.itemsize  # candidates from two blocks of 16 bytes
        _first_accepted(stream, starts, propose, (3 * count // 2 + 8) // per_pair, result, xp.flatnonzero(applies))
    return (result * stddev + mean).reshape(-1)[: element_count(shape)].reshape(shape.tolist()).astype(dtype)


def _few_successes(xp: Namespace, n: Array, p: Array, uniform: Callable[[Array], Array]) -> Array:
    """Adds up geometric waiting times until they pass `n`."""
    successes, trials = xp.zeros_like(n), xp.zeros_like(n)
    rows = xp.arange(len(n))
    while rows.size:
        trials[rows] += xp.ceil(xp.log(uniform(rows)[:, 1]) / xp.log1p(-p[rows]))
        rows = rows[trials[rows] <= n[rows]]
        successes[rows] += 1
    return successes


def _many_successes(xp: Namespace, counts: Array, chances: Array, uniform: Callable[[Array], Array]) -> Array:
    """Transformed rejection: Hörmann, "The generation of binomial random variates" (1993)."""
    successes = xp.zeros_like(counts)
    rows = xp.arange(len(counts))
    while rows.size:
        n, p, pairs = counts[rows], chances[rows], uniform(rows)
        u, v = pairs[:, 1] - 0.5, pairs[:, 0]
        stddev = xp.sqrt(n * p * (1 - p))
        b = 1.15 + 2.53 * stddev
        a = -0.0873 + 0.0248 * b + 0.01 * p
        margin = 0.5 - abs(u)
        k = xp.floor((2 * a / margin + b) * u + n * p + 0.5)
        mode = xp.floor((n + 1) * p)
        log_ways = [-log_gamma(xp, abs(each) + 1) - log_gamma(xp, abs(n - each) + 1) for each in (k, mode)]
        log_ratio = log_ways[0] - log_ways[1] + (k - mode) * xp.log(p / (1 - p))
        height = xp.log(v * (2.83 + 5.1 / b) * stddev / (a / margin**2 + b))
        accepted = (k >= 0) & (k <= n) & (height <= log_ratio)
        successes[rows[accepted]] = k[accepted]
        rows = rows[~accepted]
    return successes


@kernel("StatefulRandomBinomial", host_inputs=("algorithm", "shape"), opaque=True)
def binomial(
    xp: Namespace,
    state: Array,
    algorithm: np.ndarray,
    shape: np.ndarray,
    counts: Array,
    probs: Array,
    *,
    dtype: np.dtype,
) -> Array:
    batches, count = _batches(shape, counts, probs)
    stream = GeneratorStream(xp, state, algorithm, batches * 50 * (count + 3))
    size = element_count(shape)
    n, p = (
        xp.broadcast_to(each.astype(_DOUBLE).reshape(-1, 1), (batches, count)).reshape(-1)[:size]
        for each in (counts, probs)
    )
    if xp.isinf(n).any():
        raise ValueError("counts must be finite")
    offsets = xp.arange(size, dtype=np.uint64) * BLOCKS_PER_ELEMENT

    def next_pairs(outputs: Array, rows: Array) -> Array:
        offsets[outputs[rows]] += 1
        return uniforms(stream.blocks(offsets[outputs[rows]] - 1), _DOUBLE)

    rare = xp.minimum(p, 1 - p)  # count the failures where those are rarer
    result = xp.where(xp.isnan(n + p), math.nan, xp.zeros_like(n))
    for method, applies in (_few_successes, n * rare < _LARGE_MEAN), (_many_successes, n * rare >= _LARGE_MEAN):
        outputs = xp.flatnonzero(applies & (n > 0) & (rare > 0))
        result[outputs] = method(xp, n[outputs], rare[outputs], partial(next_pairs, outputs))
    return xp.where(p > 0.5, xp.maximum(n, 0) - result, result).reshape(shape.tolist()).astype(dtype)
