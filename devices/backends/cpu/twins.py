"""The twins of kernels/host/twins.py, which call c/twins.c and c/examples.c once those are ready.

Each is named after the NumPy function that it stands in for, and relies on the checks that have come before that.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...kernels.host.twins import TWINS
from .fixed import FixedCode

CODE = FixedCode("twins.c")
EXAMPLE_CODE = FixedCode("examples.c")
_SECONDS_PER_ELEMENT = 2e-8  # in NumPy, nominal
_SECONDS_PER_FEATURE = 2e-6
_SECONDS_PER_BYTE = 1e-9  # of a file of records
_MIN_EXAMPLES = 8  # with fewer, protobuf is done before the calls have been set up
_LISTS = {"O": 1, "f": 2, "i": 3}  # the field of a Feature, by the kind of dtype
_MAX_INSERTED = 32  # for more of the largest elements, a selection is quicker
_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
_COMBINATIONS = (np.maximum, np.minimum, np.multiply)  # in the order of the C's enum


def _twin(function: Callable[..., Any]) -> None:
    TWINS[function.__name__] = function


def _is_ready(elements: int) -> bool:
    return elements > 0 and CODE.is_ready(_SECONDS_PER_ELEMENT * elements)


def _are_floats(*arrays: np.ndarray) -> bool:
    """Whether some arrays are on the host, and have the same one of the C's two types."""
    dtype = arrays[0].dtype
    return dtype in _FLOATS and all(isinstance(each, np.ndarray) and each.dtype == dtype for each in arrays)


def _dense(array: np.ndarray, dtype: type[np.generic] | None = None) -> np.ndarray:
    return np.require(np.asarray(array, dtype), requirements=("C", "A"))


def _call(name: str, *arguments: np.ndarray | int) -> int:
    """Call a function of c/twins.c, and let other threads run meanwhile."""
    return _call_in(CODE, ctypes.CFUNCTYPE, name, *arguments)


def _call_in(code: FixedCode, prototype: Callable[..., Any], name: str, *arguments: np.ndarray | int) -> int:
    types = [ctypes.c_void_p if isinstance(each, np.ndarray) else ctypes.c_int64 for each in arguments]
    function = prototype(ctypes.c_int64, *types)((name, code.loaded[0]))
    return function(*[each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments])


@_twin
def shuffled_order(words: np.ndarray) -> np.ndarray:
    """See kernels/random/sampling.py."""
    if not _is_ready(words.size):
        return NotImplemented
    order = np.arange(words.size + 1, dtype=np.int64)
    _call("shuffled_order", order, _dense(words, np.uint32), order.size)
    return order


@_twin
def edit_distances(first: np.ndarray, first_edges: np.ndarray, second: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """See kernels/sparse/edit_distance.py."""
    if not _is_ready(first.size * 200):  # NumPy takes several calls for each
        return NotImplemented
    distances = np.empty(edges.size - 1, np.int64)
    sequences = [_dense(each, np.int64) for each in (first, first_edges, second, edges)]
    _call("edit_distances", distances, distances.size, *sequences, np.empty(np.diff(edges).max() + 1, np.int64))
    return distances


@_twin
def interpolated_rgb(ycc: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """See gpugraph/formats/jpeg.py."""
    if not _is_ready(ycc.size):
        return NotImplemented
    height, width, _ = ycc.shape
    rgb = np.empty(ycc.shape, np.uint8)
    _call("interpolated_rgb", rgb, _dense(ycc), height, width, rows, columns, np.empty((3, width + 2), np.int16))
    return rgb


@_twin
def bilinear(xp: object, images: np.ndarray, *samples: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """See kernels/image/resizing.py."""
    if not (isinstance(images, np.ndarray) and images.dtype in (np.float32, np.uint8) and _is_ready(images.size)):
        return NotImplemented
    if not (images[0, 0].flags.c_contiguous and images.flags.aligned):
        images = images.copy()
    taps = [
        each for pixels, weights in samples for each in (_dense(pixels, np.int64), weights[:, 1].astype(np.float32))
    ]
    result = np.empty((len(images), len(taps[0]), len(taps[2]), images.shape[3]), np.float32)
    scratch = np.empty((2, *result.shape[2:]), np.float32)
    _call("bilinear", result, *result.shape, images, images.dtype.kind == "f", *images.strides[:2], *taps, scratch)
    return result


@_twin
def combine_rows(ufunc: np.ufunc, target: np.ndarray, rows: np.ndarray, updates: np.ndarray) -> object:
    """See kernels/host/arrays.py."""
    if ufunc not in _COMBINATIONS or np.ndim(updates) != target.ndim:
        return NotImplemented
    fits = _are_floats(target, updates) and updates.shape == (rows.size, *target.shape[1:]) and target.flags.carray
    if not (fits and _is_ready(updates.size) and 0 <= rows.min() <= rows.max() < len(target)):
        return NotImplemented
    sizes = rows.size, math.prod(target.shape[1:]), _COMBINATIONS.index(ufunc)
    is_done = _call(f"combine_rows_{target.dtype}", target, _dense(rows, np.int64), _dense(updates), *sizes)
    return None if is_done else NotImplemented


@_twin
def top_columns(matrix: np.ndarray, k: int) -> np.ndarray:
    """See kernels/array/sorting.py."""
    if not (k <= _MAX_INSERTED and _are_floats(matrix) and _is_ready(matrix.size)):
        return NotImplemented
    best = np.empty((len(matrix), k), np.int64)
    _call(f"top_columns_{matrix.dtype}", best, _dense(matrix), *matrix.shape, k)
    return best


@_twin
def substituted(
    xp: object, triangle: np.ndarray, rhs: np.ndarray, lower: bool, has_unit_diagonal: bool = False
) -> np.ndarray:
    """See kernels/linalg/elimination.py."""
    if not (_are_floats(triangle, rhs) and rhs.size and _is_ready(triangle.size + rhs.size)):
        return NotImplemented
    result = rhs.copy()
    sizes = math.prod(rhs.shape[:-2]), *rhs.shape[-2:]
    _call(f"substitute_{rhs.dtype}", result, _dense(triangle), *sizes, lower, has_unit_diagonal)
    return result


@_twin
def factored(xp: object, matrix: np.ndarray) -> tuple[np.ndarray, ...]:
    """See kernels/linalg/elimination.py."""
    if not (_are_floats(matrix) and _is_ready(matrix.size * matrix.shape[-1])):
        return NotImplemented
    lu = matrix.copy()
    order = np.broadcast_to(np.arange(lu.shape[-1], dtype=np.int64), lu.shape[:-1]).copy()
    sign = np.ones(lu.shape[:-2], lu.dtype)
    _call(f"factor_{lu.dtype}", lu, order, sign, sign.size, lu.shape[-1])
    return lu, order, sign


@_twin
def example_values(texts: np.ndarray, wanted: Sequence[tuple[str, np.dtype]], names: object) -> object:
    """See gpugraph/inputs/parsing/columns.py."""
    if texts.size < _MIN_EXAMPLES or not EXAMPLE_CODE.is_ready(_SECONDS_PER_FEATURE * texts.size * len(wanted)):
        return NotImplemented
    call = partial(_call_in, EXAMPLE_CODE, ctypes.PYFUNCTYPE)
    texts = np.ascontiguousarray(texts)
    keys = [key.encode(errors="surrogateescape") for key, _ in wanted]
    kinds = [_LISTS[dtype.kind] for _, dtype in wanted]
    described = np.frombuffer(b"".join(keys), np.uint8), np.cumsum([0, *map(len, keys)]), np.array(kinds, np.int64)
    spans = np.zeros((len(keys), texts.size, 2), np.intp)
    counts = np.full((len(keys), texts.size), -1, np.int64)
    if not call("find_features", spans, counts, texts, texts.size, *described, len(keys)):
        return NotImplemented
    values = []
    for (_, dtype), kind, places, found in zip(wanted, kinds, spans, counts, strict=True):
        lengths = np.maximum(found, 0).tolist()
        flat = np.empty(sum(lengths), dtype)
        call("copy_values", flat, places, texts.size, kind)
        values.append((lengths, (found < 0).nonzero()[0].tolist(), flat))
    return values


@_twin
def intact_records(data: bytes, start: int) -> object:
    """See gpugraph/formats/records.py. The C has it only for CPUs with an instruction for the checksum."""
    if not (EXAMPLE_CODE.is_ready(_SECONDS_PER_BYTE * len(data)) and hasattr(EXAMPLE_CODE.loaded[0], "intact_records")):
        return NotImplemented
    records: list[bytes] = []
    rest = np.frombuffer(data, np.uint8)[start:]
    return records, _call_in(EXAMPLE_CODE, ctypes.PYFUNCTYPE, "intact_records", id(records), rest, rest.size)
