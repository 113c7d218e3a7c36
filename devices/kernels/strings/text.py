"""Kernels on strings, which are object arrays of bytes."""

from __future__ import annotations

import base64
import math
import operator
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, dropwhile
from typing import AnyStr

import numpy as np
from numpy.typing import DTypeLike

from ..array.filling import scalar
from ..array.gathering import require_indices
from ..array.shapes import axis_within, int_vector, size_vector
from ..host.twins import twinned
from ..ragged import ragged_indices
from ..registry import kernel, shape_text
from ..xp import Namespace


def mapped(function: Callable[..., object], *arrays: np.ndarray, dtype: DTypeLike = object) -> np.ndarray:
    """`function` of the elements, as Python values, of arrays that broadcast against each other."""
    spread = np.broadcast_arrays(*arrays)
    results = map(function, *(each.reshape(-1).tolist() for each in spread))
    return np.fromiter(results, dtype, spread[0].size).reshape(spread[0].shape)


def decoded(text: bytes) -> str:
    """UTF-8 as characters; stray bytes survive the way back through `encoded`."""
    return text.decode(errors="surrogateescape")


def encoded(text: str) -> bytes:
    """Characters, or a string attr, as bytes."""
    return text.encode(errors="surrogateescape")


@kernel("AsString", host_only=True)
def as_string(
    xp: Namespace, x: np.ndarray, *, precision: int, scientific: bool, shortest: bool, width: int, fill: str
) -> np.ndarray:
    if x.dtype.kind not in "fc" and (precision >= 0 or scientific or shortest):
        raise ValueError(f"precision, scientific and shortest are not supported for datatype {x.dtype}")
    if scientific and shortest:
        raise ValueError("scientific and shortest exclude each other. Set one at most.")
    if fill not in ("", " ", "+", "-", "0", "#"):
        raise ValueError(f'Fill argument not supported: "{fill}"')
    if x.dtype.kind == "b":
        return mapped(lambda element: b"true" if element else b"false", x)
    notation = "d" if x.dtype.kind in "iu" else "e" if scientific else "g" if shortest else "f"
    layout = f"%{fill}{width if width >= 0 else ''}{f'.{precision}' if precision >= 0 else ''}{notation}".encode()
    if x.dtype.kind == "c":
        return mapped(lambda element: b"(%s,%s)" % (layout % element.real, layout % element.imag), x)
    return mapped(layout.__mod__, x)


def parsed_number(text: bytes, dtype: np.dtype) -> int | float:
    """The number that `text` spells, if `dtype` can hold it."""
    try:
        if b"_" not in text:  # Python alone allows these between digits
            if dtype.kind == "f":
                return float.fromhex(text.decode()) if b"x" in text.lower() else float(text)
            return dtype.type(int(text)).item()
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"This string is not a number of the wanted type: {text.decode(errors='replace')}")


@kernel("StringToNumber", host_only=True)
def string_to_number(xp: Namespace, x: np.ndarray, *, out_type: np.dtype) -> np.ndarray:
    return parsed_numbers(x, out_type)


@twinned
def parsed_numbers(x: np.ndarray, out_type: np.dtype) -> np.ndarray:
    """`parsed_number` of each string."""
    texts = x.reshape(-1).tolist()
    if b"_" not in b"".join(texts):
        with suppress(ValueError, OverflowError):  # a string is in hexadecimal, or is wrong
            return np.fromiter(map(float if out_type.kind == "f" else int, texts), out_type, x.size).reshape(x.shape)
    return mapped(lambda text: parsed_number(text, out_type), x, dtype=out_type)


@kernel("StringJoin", host_only=True)
def string_join(xp: Namespace, *inputs: np.ndarray, separator: str) -> np.ndarray:
    shapes = {each.shape for each in inputs if each.ndim}
    if len(shapes) > 1:
        raise ValueError(f"Input shapes do not match: {' vs. '.join(map(shape_text, sorted(shapes)))}")
    glue = encoded(separator)
    return mapped(lambda *parts: glue.join(parts), *inputs)


@kernel("ReduceJoin", host_only=True)
def reduce_join(xp: Namespace, x: np.ndarray, axes: np.ndarray, *, keep_dims: bool, separator: str) -> np.ndarray:
    joined = [axis_within(axis, x.ndim) for axis in int_vector(axes, "reduction_indices")]
    if len(set(joined)) < len(joined):
        raise ValueError(f"Duplicate reduction dimension in {shape_text(joined)}")
    moved = np.moveaxis(x, joined[::-1], range(-len(joined), 0))  # the axis named first varies fastest
    kept = moved.shape[: x.ndim - len(joined)]
    rows = moved.reshape(math.prod(kept), math.prod(moved.shape[len(kept) :])).tolist()
    result = np.fromiter(map(encoded(separator).join, rows), object, len(rows)).reshape(kept)
    return np.expand_dims(result, joined) if keep_dims else result


@kernel("UnsortedSegmentJoin", host_only=True)
def unsorted_segment_join(
    xp: Namespace, x: np.ndarray, ids: np.ndarray, num_segments: np.ndarray, *, separator: str
) -> np.ndarray:
    (count,) = size_vector(scalar(num_segments, "num_segments"), "num_segments")
    if not ids.ndim or x.shape[: ids.ndim] != ids.shape:
        raise ValueError(
            f"segment_ids has shape {shape_text(ids.shape)}, which is not a prefix of the strings' shape, "
            f"{shape_text(x.shape)}"
        )
    require_indices(xp, xp.asarray(ids), count, "segment_ids")
    inner = x.shape[ids.ndim :]
    result = np.full((count, math.prod(inner)), b"", object)
    glue = encoded(separator)

    def joined(*parts: bytes) -> bytes:
        return glue.join(dropwhile(operator.not_, parts))  # TF puts no separator after empty strings that come first

    order = np.argsort(ids, axis=None, kind="stable")
    rows = x.reshape(ids.size, result.shape[1])[order]
    segments, starts = np.unique(ids.reshape(-1)[order], return_index=True)
    for segment, members in zip(segments, np.split(rows, starts[1:]), strict=False):
        result[segment] = [joined(*column) for column in members.T.tolist()]
    return result.reshape(count, *inner)


def _one_string(x: np.ndarray, role: str) -> bytes:
    if x.ndim:
        raise ValueError(f"{role} must be a scalar, but has shape {shape_text(x.shape)}")
    return x.item()


def _lines(lines: np.ndarray) -> list[bytes]:
    if lines.ndim != 1:
        raise ValueError(f"input must be a vector, got shape: {shape_text(lines.shape)}")
    return lines.tolist()


def _as_sparse(tokens: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """The parts of a sparse matrix with the tokens of one line in each row."""
    return ragged_indices(counts), tokens, np.array([len(counts), counts.max(initial=0)], np.int64)


def _tokens(lines: np.ndarray, split: Callable[[bytes], list[bytes]]) -> tuple[np.ndarray, ...]:
    rows = list(map(split, _lines(lines)))
    counts = np.fromiter(map(len, rows), np.int64, len(rows))
    return _as_sparse(np.fromiter(chain.from_iterable(rows), object, counts.sum()), counts)


@kernel("StringSplit", host_only=True)
def string_split(
    xp: Namespace, lines: np.ndarray, delimiter: np.ndarray, *, skip_empty: bool
) -> tuple[np.ndarray, ...]:
    delimiters = _one_string(delimiter, "delimiter")
    if not delimiters:
        return _tokens(lines, re.compile(b".", re.DOTALL).findall)
    # All lines are split in one call, as a text in which a delimiter ends each.
    texts = _lines(lines)
    first = delimiters[:1]
    text = first.join([*texts, b""])
    if len(delimiters) > 1:
        text = text.translate(bytes.maketrans(delimiters, first * len(delimiters)))
    token_ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(first))
    tokens = np.fromiter(text.split(first), object, len(token_ends))
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    line_ends = (lengths + 1).cumsum() - 1
    is_kept = np.diff(token_ends, prepend=-1) > 1 if skip_empty else ~np.isin(token_ends, line_ends[lengths == 0])
    if not is_kept.all():
        tokens, token_ends = tokens[is_kept], token_ends[is_kept]
    return _as_sparse(tokens, np.diff(np.searchsorted(token_ends, line_ends, "right"), prepend=0))


@kernel("StringSplitV2", host_only=True)
def string_split_v2(xp: Namespace, lines: np.ndarray, sep: np.ndarray, *, maxsplit: int) -> tuple[np.ndarray, ...]:
    separator = _one_string(sep, "sep") or None

    def split(line: bytes) -> list[bytes]:
        tokens = line.split(separator, maxsplit)
        # Unlike Python, TF counts white space at the end as the last allowed cut.
        return [*tokens, b""] if not separator and 0 < maxsplit == len(tokens) and line[-1:].isspace() else tokens

    return _tokens(lines, split)


def _part(text: AnyStr, start: int, length: int) -> AnyStr:
    if not -len(text) <= start <= len(text):
        raise ValueError(f"pos {start} out of range for string {text!r}")
    return text[start:] if length < 0 else text[start:][:length]


@kernel("Substr", host_only=True)
def substr(xp: Namespace, x: np.ndarray, starts: np.ndarray, lengths: np.ndarray, *, unit: str) -> np.ndarray:
    if starts.shape != lengths.shape:
        raise ValueError(
            "Substr takes one length for each position, "
            f"but pos has shape {shape_text(starts.shape)} and len {shape_text(lengths.shape)}"
        )
    if unit == "BYTE":
        if not starts.ndim and 0 <= starts <= byte_lengths(x).min(initial=np.iinfo(np.int32).max):
            start, length = int(starts), int(lengths)
            return mapped(operator.itemgetter(slice(start, None if length < 0 else start + length)), x)
        return mapped(_part, x, starts, lengths)
    return mapped(lambda text, *extent: encoded(_part(decoded(text), *extent)), x, starts, lengths)


@kernel("StringLength", host_only=True)
def string_length(xp: Namespace, x: np.ndarray, *, unit: str) -> np.ndarray:
    return byte_lengths(x) if unit == "BYTE" else mapped(len, mapped(decoded, x), dtype=np.int32)


@twinned
def byte_lengths(x: np.ndarray) -> np.ndarray:
    """The length of each string, as int32."""
    return mapped(len, x, dtype=np.int32)


@kernel("StringStrip", host_only=True)
def string_strip(xp: Namespace, x: np.ndarray) -> np.ndarray:
    return mapped(bytes.strip, x)


@kernel("StringLower", host_only=True)
def string_lower(xp: Namespace, x: np.ndarray, *, encoding: str) -> np.ndarray:
    return mapped(lambda text: encoded(decoded(text).lower()) if encoding else text.lower(), x)


@kernel("StringUpper", host_only=True)
def string_upper(xp: Namespace, x: np.ndarray, *, encoding: str) -> np.ndarray:
    return mapped(lambda text: encoded(decoded(text).upper()) if encoding else text.upper(), x)


@kernel("EncodeBase64", host_only=True)
def encode_base64(xp: Namespace, x: np.ndarray, *, pad: bool) -> np.ndarray:
    return mapped(lambda data: base64.urlsafe_b64encode(data).rstrip(b"" if pad else b"="), x)


def _from_base64(text: bytes) -> bytes:
    if not re.fullmatch(rb"[\w-]*={0,2}", text):
        raise ValueError("Invalid character found in base64: it must be web-safe, with - and _")
    if text.endswith(b"=") and len(text) % 4:
        raise ValueError(f"Padded base64 must have a multiple of 4 characters, not {len(text)}")
    return base64.urlsafe_b64decode(text + b"==")


@kernel("DecodeBase64", host_only=True)
def decode_base64(xp: Namespace, x: np.ndarray) -> np.ndarray:
    return mapped(_from_base64, x)
