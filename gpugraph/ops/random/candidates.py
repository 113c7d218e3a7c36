"""Samplers of classes, for losses that weigh the true classes against a few others instead of all.

Each gives `num_sampled` classes below `range_max`, which differ from each other if `unique`, and how often each true
and each sampled class is expected in such a sample.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from gpugraph.framework.apply import apply_op
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, Attr, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, ShapeLike
from gpugraph.ops.random.sampling import SEED_ATTRS, seed_attrs


class Candidates(NamedTuple):
    """What a sampler gives."""

    sampled_candidates: Tensor
    true_expected_count: Tensor
    sampled_expected_count: Tensor


class AccidentalHits(NamedTuple):
    """What `compute_accidental_hits` gives."""

    indices: Tensor
    ids: Tensor
    weights: Tensor


def _sample_shapes(op: Operation) -> Sequence[ShapeLike]:
    count = op.attrs["num_sampled"]
    if min(count, op.attrs["num_true"], op.attrs.get("range_max", 1)) < 1:
        raise ValueError("num_true, num_sampled and range_max must each be at least 1")
    return [[count], [sizes_of_rank(op.inputs[0], 2)[0], op.attrs["num_true"]], [count]]


def _hit_shapes(op: Operation) -> Sequence[ShapeLike]:
    sizes_of_rank(op.inputs[0], 2)
    sizes_of_rank(op.inputs[1], 1)
    return [[None]] * 3


_RANGE = {"range_max": int}
_UNIGRAMS = {
    "vocab_file": "",
    "distortion": 1.0,
    "num_reserved_ids": 0,
    "num_shards": 1,
    "shard": 0,
    "unigrams": Attr(list[float], []),
}
_OWN_ATTRS: dict[str, dict[str, Any]] = {
    "Uniform": _RANGE,
    "LogUniform": _RANGE,
    "LearnedUnigram": _RANGE,
    "ThreadUnsafeUnigram": _RANGE,
    "FixedUnigram": {**_RANGE, **_UNIGRAMS},
    "All": {},
}
for _kind, _attrs in _OWN_ATTRS.items():
    define(
        f"{_kind}CandidateSampler",
        "true_classes: int64",
        "sampled_candidates: int64, true_expected_count: float, sampled_expected_count: float",
        {"num_true": int, "num_sampled": int, "unique": bool, **_attrs, **SEED_ATTRS},
        shape=_sample_shapes,
        grad=NOT_DIFFERENTIABLE,
        stateful=True,
    )
define(
    "ComputeAccidentalHits",
    "true_classes: int64, sampled_candidates: int64",
    "indices: int32, ids: int64, weights: float",
    {"num_true": int, **SEED_ATTRS},
    shape=_hit_shapes,
    grad=NOT_DIFFERENTIABLE,
)


def _sample(
    kind: str, true_classes: Operand, num_true: int, num_sampled: int, unique: bool, seed: int | None, **attrs: Any
) -> Candidates:
    attrs |= {"num_true": num_true, "num_sampled": num_sampled, "unique": unique, **seed_attrs(seed)}
    return Candidates(*apply_op(f"{kind}CandidateSampler", true_classes, **attrs))


def uniform_candidate_sampler(
    true_classes: Operand,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Sample classes that are all equally likely."""
    return _sample("Uniform", true_classes, num_true, num_sampled, unique, seed, range_max=range_max, name=name)


def log_uniform_candidate_sampler(
    true_classes: Operand,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Sample class k in proportion to log((k + 2) / (k + 1)), which suits words sorted by falling frequency."""
    return _sample("LogUniform", true_classes, num_true, num_sampled, unique, seed, range_max=range_max, name=name)


def learned_unigram_candidate_sampler(
    true_classes: Operand,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Sample each class in proportion to one more than the times it was true in the Session's earlier runs."""
    return _sample("LearnedUnigram", true_classes, num_true, num_sampled, unique, seed, range_max=range_max, name=name)


def fixed_unigram_candidate_sampler(
    true_classes: Operand,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Sequence[float] = (),
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Sample classes in proportion to their weights, raised to the power `distortion`.

    The weights are `unigrams`, or the last column of a CSV file. They begin after `num_reserved_ids` unused classes.
    """
    return _sample(
        "FixedUnigram",
        true_classes,
        num_true,
        num_sampled,
        unique,
        seed,
        range_max=range_max,
        vocab_file=vocab_file,
        distortion=distortion,
        num_reserved_ids=num_reserved_ids,
        num_shards=num_shards,
        shard=shard,
        unigrams=[float(weight) for weight in unigrams],
        name=name,
    )


def all_candidate_sampler(
    true_classes: Operand,
    num_true: int,
    num_sampled: int,
    unique: bool,
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Every class below `num_sampled`, once."""
    return _sample("All", true_classes, num_true, num_sampled, unique, seed, name=name)


def compute_accidental_hits(
    true_classes: Operand, sampled_candidates: Operand, num_true: int, seed: int | None = None, name: str | None = None
) -> AccidentalHits:
    """Where a candidate is a true class: the example, the candidate's position, and a logit that rules it out."""
    attrs = {"num_true": num_true, "name": name, **seed_attrs(seed)}
    return AccidentalHits(*apply_op("ComputeAccidentalHits", true_classes, sampled_candidates, **attrs))
