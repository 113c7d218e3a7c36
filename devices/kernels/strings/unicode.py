"""Between encoded strings and code points."""

from __future__ import annotations

import codecs
import re
import tomllib
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ..ragged import check_splits
from ..registry import kernel
from ..xp import Array, Namespace

_LAST_CODE = 0x10FFFF
_LAST_CONTROL = 0x1F
_REPLACEMENT = 0xFFFD
_SURROGATES = range(0xD800, 0xE000)
_MARK_FAULTS = "gpugraph.mark_faults"


def _marked(error: UnicodeError) -> tuple[str, int]:
    # Decoded text has no surrogates, so one can stand for the bad bytes and say how many they are.
    assert isinstance(error, UnicodeDecodeError)
    return chr(_SURROGATES[error.end - error.start]), error.end


codecs.register_error(_MARK_FAULTS, _marked)


def _codec(encoding: str) -> str:
    """Python's name for an encoding. That of UTF-16 or UTF-32 ends in a hyphen if a mark gives the byte order."""
    if wide := re.fullmatch(r"utf(16|32)(be|le)?", re.sub(r"[\W_]", "", encoding.lower())):
        return f"utf-{wide[1]}-{wide[2] or ''}"
    try:
        "a".encode(encoding)  # `codecs.lookup` would also take the codecs that are not for text
    except LookupError:
        raise ValueError(f"Unknown input encoding: {encoding!r}") from None
    return encoding


def _text(data: bytes, codec: str) -> tuple[str, int]:
    """The characters, and the length of the byte order mark before them."""
    if not codec.endswith("-"):
        return data.decode(codec, _MARK_FAULTS), 0
    for order in ("le", "be"):
        if data.startswith(mark := "\ufeff".encode(codec + order)):
            return data[len(mark) :].decode(codec + order, _MARK_FAULTS), len(mark)
    return data.decode(f"{codec}be", _MARK_FAULTS), 0


def _is_surrogate(codes: np.ndarray) -> np.ndarray:
    return (codes >= _SURROGATES.start) & (codes < _SURROGATES.stop)


def _kept_before(is_kept: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """What becomes of row splits when only some values are kept."""
    return np.concatenate([[0], is_kept.cumsum()])[splits].astype(splits.dtype)


def _byte_offsets(codes: np.ndarray, splits: np.ndarray, marks: list[int], codec: str) -> np.ndarray:
    codec += "be" if codec.endswith("-") else ""
    distinct, which = np.unique(codes, return_inverse=True)
    widths = [
        code - _SURROGATES.start if code in _SURROGATES else len(chr(code).encode(codec, "replace"))
        for code in distinct.tolist()
    ]
    starts = np.concatenate([[0], np.array(widths, np.int64)[which].cumsum()])
    offsets = starts[:-1] - starts[splits[:-1]].repeat(np.diff(splits))
    return offsets + (offsets > 0) * np.array(marks, np.int64).repeat(np.diff(splits))  # a mark is part of the first


def _decoded(x: np.ndarray, with_offsets: bool, attrs: dict[str, Any]) -> list[np.ndarray]:
    codec = _codec(attrs["input_encoding"])
    texts = [_text(data, codec) for data in x.reshape(-1).tolist()]
    splits = np.cumsum([0, *(len(text) for text, _ in texts)], dtype=attrs.get("Tsplits", np.int64))
    codes = np.frombuffer("".join([text for text, _ in texts]).encode("utf-32-le", "surrogatepass"), "<i4")
    offsets = [_byte_offsets(codes, splits, [mark for _, mark in texts], codec)] if with_offsets else []
    is_bad = _is_surrogate(codes)
    if attrs["errors"] == "strict" and is_bad.any():
        index = np.searchsorted(splits, is_bad.argmax(), "right") - 1
        raise ValueError(f"Invalid formatting on input string {index}: it is not {attrs['input_encoding']}")
    if attrs["replace_control_characters"]:
        is_bad |= codes <= _LAST_CONTROL
    if attrs["errors"] == "ignore":
        return [_kept_before(~is_bad, splits), *(each[~is_bad] for each in (codes, *offsets))]
    return [splits, np.where(is_bad, _replacement(attrs), codes), *offsets]


def _replacement(attrs: dict[str, Any]) -> int:
    if not 0 <= attrs["replacement_char"] <= _LAST_CODE:
        raise ValueError(f"replacement_char must be a code point, not {attrs['replacement_char']}")
    return attrs["replacement_char"]


@kernel("UnicodeDecode", host_only=True)
def unicode_decode(xp: Namespace, x: np.ndarray, **attrs: Any) -> list[np.ndarray]:
    return _decoded(x, False, attrs)


@kernel("UnicodeDecodeWithOffsets", host_only=True)
def unicode_decode_with_offsets(xp: Namespace, x: np.ndarray, **attrs: Any) -> list[np.ndarray]:
    return _decoded(x, True, attrs)


@kernel("UnicodeEncode", host_only=True)
def unicode_encode(xp: Namespace, codes: np.ndarray, splits: np.ndarray, **attrs: Any) -> np.ndarray:
    if codes.ndim != 1:
        raise ValueError(f"The code points must be a vector, but have {codes.ndim} dimensions")
    check_splits(splits, codes.size)
    is_bad = (codes < 0) | (codes > _LAST_CODE)
    if attrs["errors"] == "strict" and is_bad.any():
        raise ValueError(f"Unicode has no character with the code point {codes[is_bad][0]}")
    if attrs["errors"] == "ignore":
        codes, splits = codes[~is_bad], _kept_before(~is_bad, splits)
    else:
        codes = np.where(is_bad, _replacement(attrs), codes)
    codec = attrs["output_encoding"]
    if codec == "UTF-8":
        codes = np.where(_is_surrogate(codes), _REPLACEMENT, codes)
    text = codes.astype("<i4").tobytes().decode("utf-32-le", "surrogatepass")
    return np.array(
        [text[start:end].encode(codec, "surrogatepass") for start, end in pairwise(splits.tolist())], object
    )


@kernel("UnicodeTranscode", host_only=True)
def unicode_transcode(xp: Namespace, x: np.ndarray, **attrs: Any) -> np.ndarray:
    splits, codes = _decoded(x, False, attrs)
    return unicode_encode(xp, codes, splits, **attrs).reshape(x.shape)


@cache
def _script_ranges() -> np.ndarray:
    """A row of first code points, and one of their scripts."""
    table = tomllib.loads(Path(__file__).with_name("scripts.toml").read_text(encoding="utf-8"))
    return np.array(
        [[int(start, 16), int(script)] for start, script in re.findall(r"(\w+):(\d+)", table["ranges"])], np.int32
    ).T


@cache
def _script_table() -> np.ndarray:
    """The script of each code point, and then -1."""
    starts, scripts = _script_ranges()
    return np.append(scripts, -1).astype(np.int16).repeat(np.diff(starts, append=[_LAST_CODE + 1, _LAST_CODE + 2]))


@kernel("UnicodeScript")
def unicode_script(xp: Namespace, codes: Array) -> Array:
    if isinstance(codes, np.ndarray):  # for a GPU the table would be too much to upload
        return xp.asarray(_script_table().take(codes.view(np.uint32), mode="clip"), np.int32)
    starts, scripts = (xp.asarray(np.ascontiguousarray(row)) for row in _script_ranges())
    found = xp.take(scripts, xp.searchsorted(starts[1:], codes.reshape(-1), "right"), axis=0)
    return xp.where((codes < 0) | (codes > _LAST_CODE), -1, found.reshape(codes.shape))
