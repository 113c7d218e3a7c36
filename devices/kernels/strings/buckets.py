"""Kernels that hash strings and tensors."""

from __future__ import annotations

import math

import numpy as np

from ..array.filling import scalar
from ..registry import kernel
from ..xp import Namespace
from .hashes import fingerprint64, murmur64, siphash


def _buckets(hashes: np.ndarray, count: int) -> np.ndarray:
    if count < 1:
        raise ValueError(f"num_buckets must be at least 1, not {count}")
    return np.asarray(hashes % count, np.int64)


@kernel("StringToHashBucketFast", host_only=True)
def fast_buckets(xp: Namespace, x: np.ndarray, *, num_buckets: int) -> np.ndarray:
    return _buckets(fingerprint64(x), num_buckets)


@kernel("StringToHashBucket", host_only=True)
def buckets(xp: Namespace, x: np.ndarray, *, num_buckets: int) -> np.ndarray:
    return _buckets(murmur64(x), num_buckets)


@kernel("StringToHashBucketStrong", host_only=True)
def strong_buckets(xp: Namespace, x: np.ndarray, *, num_buckets: int, key: tuple[int, ...]) -> np.ndarray:
    if len(key) != 2:
        raise ValueError(f"The key must be two integers, not {list(key)}")
    return _buckets(siphash(x, key), num_buckets)


@kernel("Fingerprint", host_only=True)
def fingerprint(xp: Namespace, x: np.ndarray, method: np.ndarray) -> np.ndarray:
    if method.ndim or scalar(method, "method").item() != b"farmhash64":
        raise ValueError(f"The only method of fingerprinting is 'farmhash64', not {method.tolist()!r}")
    if not x.ndim:
        raise ValueError("The data to fingerprint needs at least one dimension, along which it is a batch")
    rows = x.reshape(len(x), math.prod(x.shape[1:]))
    if rows.dtype == object and rows.shape[1] == 1:
        hashes = fingerprint64(rows)
    else:
        numbers = fingerprint64(rows) if rows.dtype == object else rows
        hashes = fingerprint64(np.array([row.tobytes() for row in numbers], object))
    return hashes.astype("<u8").view(np.uint8).reshape(len(x), 8)
