"""Assertions, checks and printing."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Iterator
from itertools import count
from typing import NoReturn

import numpy as np

from ...ir.errors import Aborted
from ..host.twins import twinned
from ..registry import kernel, shape_text
from ..xp import Array, Namespace

_ESCAPES = {byte: f"\\{byte:03o}" for byte in range(256) if not 32 <= byte < 127}
_ESCAPES |= {10: "\\n", 13: "\\r", 9: "\\t", 34: '\\"', 39: "\\'", 92: "\\\\"}


@twinned
def spaced_integers(numbers: np.ndarray) -> str:
    """A vector of integers or bools in decimal, with spaces between them."""
    return ("%d " * numbers.size % tuple(numbers.tolist()))[:-1]


def _joined(elements: np.ndarray, quoted: bool) -> str:
    """The elements of a vector, with spaces between them."""
    if elements.dtype.kind in "biu":
        return spaced_integers(elements)
    values = tuple(elements.tolist())
    if elements.dtype == object and all(isinstance(each, bytes) for each in values):  # and not a variant or a handle
        texts = (each.decode("latin-1").translate(_ESCAPES) for each in values)
        return " ".join(map('"{}"'.format, texts) if quoted else texts)
    if not issubclass(elements.dtype.type, np.floating):
        return " ".join(map(str, elements))
    # Six digits if they identify the number, or else all that it has.
    short, full = ("%.15g ", "%.17g ") if elements.dtype == np.float64 else ("%.6g ", "%.9g ")
    text = short * len(values) % values
    if elements.dtype != np.float16:
        is_exact = np.fromiter(map(float, text.split()), elements.dtype, len(values)) == elements
        text = "".join([short if each else full for each in is_exact.tolist()]) % values
    return text[:-1]


def first_elements(array: np.ndarray, limit: int) -> str:
    """The first `limit` elements of an array, or all for a negative limit, as Assert and Print show them."""
    limit = array.size if limit < 0 else min(limit, array.size)
    elements = array.flat[:limit]

    def rows(start: int, shape: tuple[int, ...]) -> str:
        if len(shape) <= 1:
            length = math.prod(shape)
            is_cut = array.ndim > 1 and start + length > limit
            return _joined(elements[start : start + length], quoted=False) + "..." * is_cut
        width = math.prod(shape[1:])
        return "".join(f"[{rows(at, shape[1:])}]" for at in range(start, min(start + shape[0] * width, limit), width))

    return (rows(0, array.shape) if limit else "") + "..." * (limit < array.size)


def _edge_elements(array: np.ndarray, edge: int, depth: int = 0) -> str:
    """An array with `edge` elements at each end of each axis, or all for a negative number."""
    if not array.ndim:
        return _joined(array.reshape(1), quoted=True)
    length = len(array)
    is_whole = edge < 0 or length <= 2 * edge
    if is_whole and array.ndim == 1:
        return f"[{_joined(array, quoted=True)}]"
    shown = range(length) if is_whole else [*range(edge), None, *range(length - edge, length)]
    parts = ["..." if index is None else _edge_elements(array[index, ...], edge, depth + 1) for index in shown]
    separator = " " if array.ndim == 1 else "\n" * (array.ndim - 1) + " " * (depth + 1)
    return f"[{separator.join(parts if array.size or not length else ['', '...'])}]"


@kernel("Assert", host_only=True, may_ask_for_gpu=True, only_checks=True, unrolls=True)
def assert_true(xp: Namespace, condition: np.ndarray, *data: np.ndarray, summarize: int) -> None:
    if condition.size != 1 or condition.ndim > 1:
        raise ValueError(f"In[0] should be a scalar: {shape_text(condition.shape)}")
    if not condition:
        on_host = map(np.asarray, data)  # while a loop is unrolled, some may be traced
        raise ValueError("assertion failed: " + " ".join(f"[{first_elements(each, summarize)}]" for each in on_host))


@kernel("Abort", opaque=True)
def abort(xp: Namespace, *, error_msg: str) -> NoReturn:
    raise Aborted(f"An Abort op ran. {error_msg}".strip())


@kernel("Timestamp", opaque=True, host_outputs=True)
def timestamp(xp: Namespace) -> np.ndarray:
    return np.array(time.time())


@kernel("CheckNumerics", view=True)
def check_numerics(xp: Namespace, x: Array, *, message: str) -> Array:
    xp.require(
        xp.isfinite(x), x, lambda _, value: f"{message} : Tensor had {'NaN' if math.isnan(value) else 'Inf'} values"
    )
    return x


@kernel("Print", host_only=True, may_ask_for_gpu=True, view=True, state=lambda xp: count())
def print_data(
    xp: Namespace, x: np.ndarray, *data: np.ndarray, message: str, first_n: int, summarize: int, state: Iterator[int]
) -> np.ndarray:
    if first_n < 0 or next(state) < first_n:
        print(message + "".join(f"[{first_elements(each, summarize)}]" for each in data), file=sys.stderr)
    return x


@kernel("StringFormat", host_only=True)
def string_format(xp: Namespace, *inputs: np.ndarray, template: str, placeholder: str, summarize: int) -> np.ndarray:
    texts = [*(_edge_elements(each, summarize) for each in inputs), ""]
    text = "".join(piece + filling for piece, filling in zip(template.split(placeholder), texts, strict=True))
    return np.array(text.encode(errors="surrogateescape"), object)
