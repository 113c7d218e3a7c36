"""Checks fed strings and hashes them into buckets, by c/strings.c once that is ready."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from ...kernels.registry import backend_kernel
from ...kernels.strings import buckets
from ...kernels.xp import Namespace
from .fixed import FixedCode

CODE = FixedCode("strings.c")
_SECONDS_PER_CALL = 2e-5  # in NumPy, nominal
_SECONDS_PER_STRING = 2e-7
_SECONDS_PER_CHECK = 2e-8
_MIN_CHECKED = 256  # strings; Python goes through fewer before the call has been set up
_ALL_OF_TYPE = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int64, ctypes.py_object)
_BUCKETS = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_uint64, ctypes.c_void_p)


def is_known_to_hold_bytes(array: np.ndarray) -> bool:
    """Whether an array is a string tensor as it stands. It is also false where that cannot be told quickly."""
    is_plain = array.dtype == object and array.flags.c_contiguous and array.size >= _MIN_CHECKED
    if not (is_plain and CODE.is_ready(_SECONDS_PER_CHECK * array.size)):
        return False
    return bool(_ALL_OF_TYPE(("all_of_type", CODE.loaded[0]))(array.ctypes.data, array.size, bytes))


def _register(op: str, common: Callable[..., np.ndarray], name: str) -> None:
    @backend_kernel("CPU", op)
    @wraps(common)
    def hashed(xp: Namespace, x: np.ndarray, **attrs: Any) -> np.ndarray:
        key: Sequence[int] = attrs.get("key", (0, 0))
        is_valid = attrs["num_buckets"] > 0 and len(key) == 2  # or else the common kernel says what is wrong
        if not (is_valid and CODE.is_ready(_SECONDS_PER_CALL + _SECONDS_PER_STRING * x.size)):
            return common(xp, x, **attrs)
        strings = np.ascontiguousarray(x, object)
        result = np.empty(x.shape, np.int64)
        function = _BUCKETS((name, CODE.loaded[0]))
        function(result.ctypes.data, strings.ctypes.data, x.size, attrs["num_buckets"], (ctypes.c_uint64 * 2)(*key))
        return result


_register("StringToHashBucketFast", buckets.fast_buckets, "farm_buckets")
_register("StringToHashBucket", buckets.buckets, "murmur_buckets")
_register("StringToHashBucketStrong", buckets.strong_buckets, "sip_buckets")
