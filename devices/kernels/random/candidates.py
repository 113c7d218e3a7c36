"""Samplers of classes, which draw the same ones as TensorFlow's for the same seeds."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..registry import KERNELS, kernel
from ..xp import Array, Either, Namespace
from .sampling import RandomState, Stream, uniforms

_BLOCKS_PER_SAMPLE = 512  # how far a run moves the stream on, whatever it reads
_MAX_TRIES = 2**24  # for distinct classes, some of which may be all but impossible
_CERTAINTY = 45  # a fixed number of draws falls short with a chance below exp(-45), which is 3e-20
_MIN_CHANCE = 1 / 16  # of a new class in each draw, for such a number to be worth drawing
_PENALTY = np.finfo(np.float32).min  # of an accidental hit

Sample = tuple[Array, Array, Array]
_Request = tuple[int, int, bool, int, int]  # num_true, num_sampled, unique, seed, seed2


@dataclass(frozen=True)
class _Distribution:
    draw: Callable[[Namespace, Array], Array]  # turns blocks of random words into classes, at least two for each
    probability: Callable[[Namespace, Array], Array]
    possible: int  # the number of classes that it can give
    top_share: Callable[[int], float]  # at least the total probability of so many of the likeliest classes


class _Memory(RandomState):
    counts: np.ndarray | None = None  # that a learning sampler has seen
    fixed: _Distribution | None = None


def _require_true_classes(classes: Array | np.ndarray, num_true: int) -> None:
    if classes.ndim != 2 or classes.shape[1] != num_true:
        raise ValueError(f"true_classes must be a matrix with num_true={num_true} columns, got shape {classes.shape}")


def _drawn(stream: Stream, distribution: _Distribution, count: int) -> Array:
    return distribution.draw(stream.xp, stream.words(2 * count))[:count].astype(np.int64, copy=False)


def _distinct(stream: Stream, distribution: _Distribution, count: int) -> tuple[Array, Array]:
    """The first `count` different classes, and the number of draws that it took.

    Where new classes come easily, it draws a number that is sure to be enough, and so can be traced.
    """
    if count > distribution.possible:
        raise ValueError(
            f"Cannot draw {count} unique classes: the sampler's range is too small, with only {distribution.possible}."
        )
    xp = stream.xp
    chance = 1 - distribution.top_share(count - 1)
    is_sure = chance >= _MIN_CHANCE
    successes = count + _CERTAINTY + math.sqrt(_CERTAINTY * (_CERTAINTY + 2 * count))  # by Chernoff's bound
    draws = math.ceil(successes / chance) if is_sure else 4 * count
    while True:
        drawn = _drawn(stream, distribution, draws)
        is_new = xp.first_occurrences(drawn) == xp.arange(draws)
        found = xp.cumsum(is_new, 0, np.int64)
        if is_sure or found[-1] >= count or 4 * draws > _MAX_TRIES:
            break
        draws *= 4
    xp.require(
        found[-1:] >= count, found[-1:], lambda _, few: f"Found only {few} unique classes of {count} in {draws} draws."
    )
    sampled = xp.zeros(count, np.int64)
    xp.scatter_distinct(sampled, xp.where(is_new & (found <= count), found - 1, -1), drawn)
    return sampled, (found < count).sum() + 1


def _sample(
    xp: Namespace, distribution: _Distribution, true_classes: Array, state: _Memory, request: _Request
) -> Sample:
    num_true, count, unique, seed, seed2 = request
    _require_true_classes(true_classes, num_true)
    stream = Stream(xp, state, seed, seed2, count * _BLOCKS_PER_SAMPLE)
    sampled, tries = _distinct(stream, distribution, count) if unique else (_drawn(stream, distribution, count), None)

    def expected(classes: Array) -> Array:
        chance = distribution.probability(xp, classes)
        if tries is None:
            return (chance * count).astype(np.float32)
        return xp.where(tries == count, chance * count, -xp.expm1(tries * xp.log1p(-chance))).astype(np.float32)

    return sampled, expected(true_classes), expected(sampled)


def _looked_up(xp: Namespace, table: np.ndarray, classes: Array) -> Array:
    size = len(table)
    is_within = (classes >= 0) & (classes < size)
    xp.require(is_within, classes, lambda _, outside: f"true_classes has {outside}, which is not in [0, {size})")
    return xp.take(xp.asarray(table), classes, axis=0)


def _uniform(range_max: int) -> _Distribution:
    return _Distribution(
        lambda xp, words: (words[:, 0::2] | words[:, 1::2].astype(np.uint64) << 32).reshape(-1) % range_max,
        lambda xp, classes: xp.full(classes.shape, 1 / range_max),
        range_max,
        lambda top: top / range_max,
    )


def _log_uniform(range_max: int) -> _Distribution:
    span = math.log1p(range_max)

    def draw(xp: Namespace, words: Array) -> Array:
        return (xp.exp(uniforms(words, np.dtype(np.float64)).reshape(-1) * span).astype(np.int64) - 1) % range_max

    return _Distribution(
        draw,
        lambda xp, classes: xp.log((classes + 2.0) / (classes + 1.0)) / span,
        range_max,
        lambda top: math.log1p(top) / span,
    )


def _counted(counts: np.ndarray) -> _Distribution:
    ends = counts.cumsum()
    return _Distribution(
        lambda xp, words: xp.searchsorted(xp.asarray(ends), words.reshape(-1) % ends[-1], "right"),
        lambda xp, classes: _looked_up(xp, counts, classes) / ends[-1],
        len(counts),
        lambda top: 1.0,
    )


def _weighted(weights: np.ndarray) -> _Distribution:
    """Walker's alias method: a uniform class is kept with its chance, or else gives way to its alias."""
    total = weights.sum(dtype=np.float64)
    if not (weights >= 0).all() or not 0 < total < math.inf:
        raise ValueError("The weights of the classes must be finite, not negative, and not all zero.")
    shares = (weights.astype(np.float64) * len(weights) / total).tolist()
    aliases = np.arange(len(weights))
    small, large = ([index for index, share in enumerate(shares) if (share < 1) == wanted] for wanted in (True, False))
    while small and large:
        taker = small.pop()
        giver = large.pop()
        aliases[taker] = giver
        shares[giver] -= 1 - shares[taker]
        (small if shares[giver] < 1 else large).append(giver)
    chances = np.array(shares, np.float32)
    probabilities = weights / total
    top_shares = np.concatenate([[0], np.sort(probabilities)[::-1].cumsum()])

    def draw(xp: Namespace, words: Array) -> Array:
        classes = (words[:, 1::2] % len(weights)).astype(np.int64)
        is_kept = uniforms(words[:, 0::2], np.dtype(np.float32)) < xp.take(xp.asarray(chances), classes, axis=0)
        return xp.where(is_kept, classes, xp.take(xp.asarray(aliases), classes, axis=0)).reshape(-1)

    return _Distribution(
        draw,
        lambda xp, classes: _looked_up(xp, probabilities, classes),
        int(np.count_nonzero(weights)),
        top_shares.item,
    )


def _register_stateless(op: str, distribution: Callable[[int], _Distribution]) -> None:
    @kernel(op, host_only=True, compiles=True, state=_Memory)
    def sample(
        xp: Namespace,
        true_classes: Array,
        *,
        state: _Memory,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int,
        seed2: int,
    ) -> Sample:
        return _sample(xp, distribution(range_max), true_classes, state, (num_true, num_sampled, unique, seed, seed2))


_register_stateless("UniformCandidateSampler", _uniform)
_register_stateless("LogUniformCandidateSampler", _log_uniform)


@kernel(
    "LearnedUnigramCandidateSampler",
    "ThreadUnsafeUnigramCandidateSampler",
    host_only=True,
    state=_Memory,
    changes_state=True,
)
def learned_unigram(
    xp: Namespace,
    true_classes: Array,
    *,
    state: _Memory,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int,
    seed2: int,
) -> Sample:
    if state.counts is None:
        state.counts = np.ones(range_max, np.int64)
    sample = _sample(xp, _counted(state.counts), true_classes, state, (num_true, num_sampled, unique, seed, seed2))
    np.add.at(state.counts, np.asarray(true_classes), 1)
    return sample


@kernel("FixedUnigramCandidateSampler", host_only=True, compiles=True, state=_Memory)
def fixed_unigram(
    xp: Namespace,
    true_classes: Array,
    *,
    state: _Memory,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str,
    distortion: float,
    num_reserved_ids: int,
    num_shards: int,
    unigrams: Sequence[float],
    seed: int,
    seed2: int,
) -> Sample:
    if state.fixed is None:
        if num_shards != 1:
            raise NotImplementedError("FixedUnigramCandidateSampler supports only num_shards=1.")
        if bool(vocab_file) == bool(unigrams):
            raise ValueError("The classes' weights come from vocab_file or from unigrams. Give exactly one.")
        if vocab_file:
            with open(vocab_file, "rb") as file:
                unigrams = [float(line.rpartition(b",")[2]) for line in file if line.strip()]
        if num_reserved_ids + len(unigrams) != range_max:
            raise ValueError(f"range_max is {range_max}, but there are {num_reserved_ids + len(unigrams)} classes.")
        state.fixed = _weighted(np.pad(np.array(unigrams, np.float32) ** distortion, (num_reserved_ids, 0)))
    return _sample(xp, state.fixed, true_classes, state, (num_true, num_sampled, unique, seed, seed2))


@kernel("AllCandidateSampler", host_only=True, compiles=True)
def all_classes(xp: Namespace, true_classes: Array, *, num_true: int, num_sampled: int) -> Sample:
    _require_true_classes(true_classes, num_true)
    return (
        xp.arange(num_sampled, dtype=np.int64),
        xp.ones(true_classes.shape, np.float32),
        xp.ones(num_sampled, np.float32),
    )


def _require_hit_inputs(true_classes: Either, candidates: Either, num_true: int) -> None:
    _require_true_classes(true_classes, num_true)
    if candidates.ndim != 1:
        raise ValueError(f"sampled_candidates must be a vector, got shape {candidates.shape}")


@kernel("ComputeAccidentalHits", host_only=True)
def accidental_hits(
    xp: Namespace, true_classes: np.ndarray, candidates: np.ndarray, *, num_true: int
) -> tuple[np.ndarray, ...]:
    _require_hit_inputs(true_classes, candidates, num_true)
    order = np.argsort(candidates, kind="stable")
    examples, columns = np.nonzero(np.isin(true_classes, candidates))
    # Of equal candidates, only the last one counts.
    positions = order[np.searchsorted(candidates[order], true_classes[examples, columns], "right") - 1]
    return examples.astype(np.int32), positions.astype(np.int64), np.full(len(examples), _PENALTY)


@kernel("DenseAccidentalHits", host_inputs=("shape",))
def dense_hits(
    xp: Namespace, true_classes: Array, candidates: Array, shape: np.ndarray, default: Array, *, num_true: int
) -> Array:
    """The hits, after a SparseToDense. See passes/accidental_hits.py."""
    _require_hit_inputs(true_classes, candidates, num_true)
    is_last = (xp.first_occurrences(candidates[::-1]) == xp.arange(len(candidates)))[::-1]
    is_hit = (true_classes[:, :, None] == candidates).any(axis=1) & is_last
    penalty = xp.asarray(np.array(_PENALTY).astype(default.dtype))
    if shape.tolist() == list(is_hit.shape) and not default.ndim:
        return xp.where(is_hit, penalty, default)
    return KERNELS["SparseToDense"].function(xp, xp.argwhere(is_hit), shape, penalty, default, validate_indices=False)
