"""The Cartesian product of the features in each row of some columns."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from ..registry import kernel, shape_text
from ..strings.hashes import chained, fingerprint64
from ..strings.text import mapped
from ..xp import Namespace
from .positions import check_parts

_MAX_CROSSES = 1 << 31
_WEAK_HASH_KEY = 0xDECAFCAFFE
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7800)

_Column = tuple[np.ndarray, np.ndarray]  # the number of features in each row, and the features


def _sparse_column(indices: np.ndarray, values: np.ndarray, shape: np.ndarray) -> _Column:
    if shape.shape != (2,):
        raise ValueError(f"Only matrices can be crossed, but a sparse input has shape {shape_text(shape.flat)}")
    check_parts(indices, 2, values)
    rows = indices[:, 0]
    if ((rows < 0) | (rows >= shape[0])).any():
        raise ValueError(f"A sparse input has an index outside its {shape[0]} rows")
    return np.bincount(rows, minlength=shape[0]), values[np.argsort(rows, kind="stable")]


def _dense_column(x: np.ndarray) -> _Column:
    if x.ndim != 2:
        raise ValueError(f"Only matrices can be crossed, but a dense input has shape {shape_text(x.shape)}")
    return np.full(len(x), x.shape[1]), x.reshape(-1)


def _as_hashes(features: np.ndarray) -> np.ndarray:
    return fingerprint64(features) if features.dtype == object else features.astype(np.uint64)


def _as_text(features: np.ndarray) -> np.ndarray:
    return features if features.dtype == object else mapped(b"%d".__mod__, features)


def _weakly_chained(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    lowered = (first.view(np.int64) >> 4).view(np.uint64)  # TF shifts it as a signed number
    return first ^ (second + _GOLDEN_RATIO + (first << np.uint64(10)) + lowered)


@kernel("SparseCross", "SparseFeatureCrossV2", host_only=True)
def sparse_cross(
    xp: Namespace, *inputs: np.ndarray, N: int, hashed_output: bool, num_buckets: int, hash_key: int
) -> tuple[np.ndarray, ...]:
    return _crosses(inputs, N, hashed_output, num_buckets, hash_key, chained)


@kernel("SparseFeatureCross", host_only=True)
def sparse_feature_cross(
    xp: Namespace, *inputs: np.ndarray, N: int, hashed_output: bool, num_buckets: int
) -> tuple[np.ndarray, ...]:
    return _crosses(inputs, N, hashed_output, num_buckets, _WEAK_HASH_KEY, _weakly_chained)


def _crosses(
    inputs: tuple[np.ndarray, ...],
    N: int,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    chain: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> tuple[np.ndarray, ...]:
    columns = [*map(_sparse_column, inputs[:N], inputs[N:], inputs[2 * N :]), *map(_dense_column, inputs[3 * N :])]
    batch_sizes = sorted({len(counts) for counts, _ in columns})
    if len(batch_sizes) != 1:
        raise ValueError(f"The inputs must all have the same number of rows, but have {batch_sizes}")
    totals = np.prod([counts for counts, _ in columns], 0, float)
    if totals.sum() > _MAX_CROSSES:
        raise ValueError(f"There would be {totals.sum():.3g} crosses, and the limit is {_MAX_CROSSES}")
    totals = totals.astype(np.int64)
    rows = np.arange(len(totals)).repeat(totals)
    places = np.arange(len(rows)) - (totals.cumsum() - totals)[rows]
    # A cross's place in its row is a mixed-radix number, whose last digit picks the feature of the last column.
    picked = []
    remaining = places
    for counts, features in reversed(columns):
        remaining, digits = np.divmod(remaining, counts[rows])
        picked.append((_as_hashes if hashed_output else _as_text)(features)[(counts.cumsum() - counts)[rows] + digits])
    if hashed_output:
        hashes = reduce(chain, reversed(picked), np.full(len(rows), hash_key % 2**64, np.uint64))
        values = (hashes % (num_buckets or np.iinfo(np.int64).max)).astype(np.int64)
    else:
        values = mapped(lambda *parts: b"_X_".join(parts), *reversed(picked))
    return np.stack([rows, places], 1, dtype=np.int64), values, np.array([len(totals), totals.max(initial=0)], np.int64)
