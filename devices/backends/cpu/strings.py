"""The CPU's kernels that hash strings into buckets, by c/strings.c once that is ready."""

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
_SIGNATURE = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_uint64, ctypes.c_void_p)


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
        function = _SIGNATURE((name, CODE.loaded[0]))
        function(result.ctypes.data, strings.ctypes.data, x.size, attrs["num_buckets"], (ctypes.c_uint64 * 2)(*key))
        return result


_register("StringToHashBucketFast", buckets.fast_buckets, "farm_buckets")
_register("StringToHashBucket", buckets.buckets, "murmur_buckets")
_register("StringToHashBucketStrong", buckets.strong_buckets, "sip_buckets")
