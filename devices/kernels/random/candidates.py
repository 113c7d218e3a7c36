"""Samplers of classes, which draw the same ones as TensorFlow's for the same seeds."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..registry import kernel
from ..xp import Namespace
from .sampling import RandomState, Stream, uniforms

_BLOCKS_PER_SAMPLE = 512  # how far a run moves the stream on, whatever it reads
_MAX_TRIES = 2**24  # for distinct classes, some of which may be all but impossible

Sample = tuple[np.ndarray, np.ndarray, np.ndarray]
_Request = tuple[int, int, bool, int, int]  # num_true, num_sampled, unique, seed, seed2


@dataclass(frozen=True)
class _Distribution:
    """`draw` turns blocks of random words into classes. `possible` is the number that it can give."""

    draw: Callable[[np.ndarray], np.ndarray]
    probability: Callable[[np.ndarray], np.ndarray]
    possible: int


@dataclass
class _Memory:
    stream: RandomState
    counts: np.ndarray | None = None  # that a learning sampler has seen
    fixed: _Distribution | None = None


def _new_memory(xp: Namespace) -> _Memory:
    return _Memory(RandomState(xp))


def _require_true_classes(classes: np.ndarray, num_true: int) -> None:
    if classes.ndim != 2 or classes.shape[1] != num_true:
        raise ValueError(f"true_classes must be a matrix with num_true={num_true} columns, got shape {classes.shape}")


def _distinct(stream: Stream, distribution: _Distribution, count: int) -> tuple[np.ndarray, int]:
    """The first `count` different classes, and the number of draws that it took."""
    if count > distribution.possible:
        raise ValueError(
            f"Cannot draw {count} unique classes: the sampler's range is too small, with only {distribution.possible}."
        )
    words = 8 * count
    while words <= max(2 * _MAX_TRIES, 8 * count):
        drawn = distribution.draw(np.asarray(stream.words(words)))
        firsts = np.sort(np.unique(drawn, return_index=True)[1])[:count]
        if len(firsts) == count:
            return drawn[firsts], int(firsts[-1]) + 1
        words *= 4
    raise ValueError(f"Found only {len(firsts)} unique classes of {count} in {len(drawn)} draws.")


def _sample(
    xp: Namespace, distribution: _Distribution, true_classes: np.ndarray, state: _Memory, request: _Request
) -> Sample:
    num_true, count, unique, seed, seed2 = request
    _require_true_classes(true_classes, num_true)
    stream = Stream(xp, state.stream, seed, seed2, count * _BLOCKS_PER_SAMPLE)
    if unique:
        sampled, tries = _distinct(stream, distribution, count)
    else:
        sampled = distribution.draw(np.asarray(stream.words(2 * count)))[:count]
        tries = count

    def expected(classes: np.ndarray) -> np.ndarray:
        chance = distribution.probability(classes)
        return (chance * count if tries == count else -np.expm1(tries * np.log1p(-chance))).astype(np.float32)

    return sampled.astype(np.int64), expected(true_classes), expected(sampled)


def _within(classes: np.ndarray, range_max: int) -> np.ndarray:
    if (outside := classes[(classes < 0) | (classes >= range_max)]).size:
        raise ValueError(f"true_classes has {outside[0]}, which is not in [0, {range_max})")
    return classes


def _uniform(range_max: int) -> _Distribution:
    return _Distribution(
        lambda words: (words[:, 0::2] | words[:, 1::2].astype(np.uint64) << 32).reshape(-1) % range_max,
        lambda classes: np.full(classes.shape, 1 / range_max),
        range_max,
    )


def _log_uniform(range_max: int) -> _Distribution:
    span = math.log1p(range_max)
    return _Distribution(
        lambda words: (np.exp(uniforms(words, np.dtype(np.float64)).reshape(-1) * span).astype(int) - 1) % range_max,
        lambda classes: np.log((classes + 2.0) / (classes + 1.0)) / span,
        range_max,
    )


def _counted(counts: np.ndarray) -> _Distribution:
    ends = counts.cumsum()
    return _Distribution(
        lambda words: np.searchsorted(ends, words.reshape(-1) % ends[-1], "right"),
        lambda classes: counts[_within(classes, len(counts))] / ends[-1],
        len(counts),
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

    def draw(words: np.ndarray) -> np.ndarray:
        classes = (words[:, 1::2] % len(weights)).astype(np.int64)
        is_kept = uniforms(words[:, 0::2], np.dtype(np.float32)) < chances[classes]
        return np.where(is_kept, classes, aliases[classes]).reshape(-1)

    return _Distribution(
        draw, lambda classes: weights[_within(classes, len(weights))] / total, int(np.count_nonzero(weights))
    )


def _register_stateless(op: str, distribution: Callable[[int], _Distribution]) -> None:
    @kernel(op, host_only=True, state=_new_memory)
    def sample(
        xp: Namespace,
        true_classes: np.ndarray,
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
    state=_new_memory,
    changes_state=True,
)
def learned_unigram(
    xp: Namespace,
    true_classes: np.ndarray,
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
    np.add.at(state.counts, true_classes, 1)
    return sample


@kernel("FixedUnigramCandidateSampler", host_only=True, state=_new_memory)
def fixed_unigram(
    xp: Namespace,
    true_classes: np.ndarray,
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


@kernel("AllCandidateSampler", host_only=True)
def all_classes(xp: Namespace, true_classes: np.ndarray, *, num_true: int, num_sampled: int) -> Sample:
    _require_true_classes(true_classes, num_true)
    return (
        np.arange(num_sampled, dtype=np.int64),
        np.ones_like(true_classes, np.float32),
        np.ones(num_sampled, np.float32),
    )


@kernel("ComputeAccidentalHits", host_only=True)
def accidental_hits(xp: Namespace, true_classes: np.ndarray, candidates: np.ndarray, *, num_true: int) -> Sample:
    _require_true_classes(true_classes, num_true)
    if candidates.ndim != 1:
        raise ValueError(f"sampled_candidates must be a vector, got shape {candidates.shape}")
    order = np.argsort(candidates, kind="stable")
    examples, columns = np.nonzero(np.isin(true_classes, candidates))
    # Of equal candidates, only the last one counts.
    positions = order[np.searchsorted(candidates[order], true_classes[examples, columns], "right") - 1]
    return examples.astype(np.int32), positions.astype(np.int64), np.full(len(examples), np.finfo(np.float32).min)
