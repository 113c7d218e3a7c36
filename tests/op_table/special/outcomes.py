"""Results as flat vectors, how they are compared, and their files. This file also runs under Python 3.7."""

import json
import lzma
import zlib
from pathlib import Path

import numpy as np

RECORDS = Path(__file__).resolve().parents[2] / "golden" / "special"
_VECTORS = ("numbers", "unoptimized")
_TINY = 1e-30  # below this, an absolute tolerance would hide what became of a zero or a denormal


def numbers(array):
    """The elements as a float64 vector. A complex number gives two, and a string its checksum."""
    flat = array.ravel()
    if array.dtype.kind == "O":
        return np.array([zlib.crc32(item) for item in flat], float)
    return flat.astype(complex).view(float) if array.dtype.kind == "c" else flat.astype(float)


def signature(results):
    """The labels, dtypes and shapes of some results."""
    return [[label, array.dtype.char, list(array.shape)] for label, array in results.items()]


def joined(results):
    return np.concatenate([np.zeros(0), *map(numbers, results.values())])


def flushed(vector, dtype):
    """The numbers of an array of `dtype`, with its denormals as zeros of their signs."""
    with np.errstate(all="ignore"):
        return np.where(abs(vector) < np.finfo(dtype).tiny, vector * 0, vector)


def rounded(vector):
    """The bits of a vector, with one NaN and 41 bits of each mantissa, which compress better and are enough."""
    return np.where(np.isnan(vector), np.nan, vector).astype("<f8").view("<u8") & np.uint64(2**64 - 2**11)


def differs(actual, expected, tolerance, scale=1):
    """Where two vectors differ: in kind, in the sign of a zero, or by more than the tolerance."""
    with np.errstate(all="ignore"):
        is_tiny = (abs(actual) < _TINY) & (abs(expected) < _TINY)
        allowed = tolerance * (abs(expected) + np.where(is_tiny, 0, scale))
        is_close = np.isfinite(expected) & (abs(actual - expected) <= allowed)
        is_same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        return ~(is_close | is_same) | (is_tiny & (np.signbit(actual) != np.signbit(expected)))


def kinds(actual, expected, dtype):
    """For each element, the way in which the two would differ."""
    tiny = np.finfo(dtype).tiny if dtype.kind in "fc" else 0
    ways = {
        "sign of zero": (actual == 0) & (expected == 0),
        "denormal": (abs(actual) < tiny) & (abs(expected) < tiny),
        "NaN or infinity": ~np.isfinite(actual) & ~np.isfinite(expected),
    }
    return np.select(list(ways.values()), list(ways), "value")


def write(family_name, rows):
    """Store `rows[name][dtype]`, whose "outcomes" are as record.py describes them.

    The file is xz: a line of JSON, and then all the vectors as little-endian doubles.
    """
    vectors, signatures = [np.zeros(0)], {}
    for outcome in _results(rows):
        vectors += [outcome[key] for key in _VECTORS if key in outcome]
        outcome.update({key: len(outcome[key]) for key in _VECTORS if key in outcome})
        outcome["signature"] = signatures.setdefault(json.dumps(outcome["signature"]), len(signatures))
    words = rounded(np.concatenate(vectors))
    header = json.dumps([rows, [json.loads(each) for each in signatures]]).encode()
    (RECORDS / f"{family_name}.xz").write_bytes(lzma.compress(header + b"\n" + words.tobytes()))


def read(family_name):
    """What `write` was given."""
    header, _, data = lzma.decompress((RECORDS / f"{family_name}.xz").read_bytes()).partition(b"\n")
    (rows, signatures), vector, start = json.loads(header), np.frombuffer(data, "<f8"), 0
    for outcome in _results(rows):
        outcome["signature"] = signatures[outcome["signature"]]
        for key in filter(outcome.__contains__, _VECTORS):
            outcome[key], start = vector[start : start + outcome[key]], start + outcome[key]
    return rows


def _results(rows):
    outcomes = (each for row in rows.values() for record in row.values() for each in record["outcomes"].values())
    return [each for each in outcomes if "numbers" in each]
