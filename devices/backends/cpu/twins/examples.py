"""Twins that read records and the Examples in them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .calls import TwinCode, twin

CODE = TwinCode("examples.c")
_SECONDS_PER_FEATURE = 2e-6  # in Python, nominal
_SECONDS_PER_BYTE = 1e-9  # of a file of records
_MIN_EXAMPLES = 8  # with fewer, protobuf is done before the calls have been set up
_LISTS = {"O": 1, "f": 2, "i": 3}  # the field of a Feature, by the kind of dtype


@twin
def example_values(texts: np.ndarray, wanted: Sequence[tuple[str, np.dtype]], names: object) -> object:
    """See gpugraph/inputs/parsing/columns.py."""
    if texts.size < _MIN_EXAMPLES or not CODE.is_ready(_SECONDS_PER_FEATURE * texts.size * len(wanted)):
        return NotImplemented
    texts = np.ascontiguousarray(texts)
    keys = [key.encode(errors="surrogateescape") for key, _ in wanted]
    kinds = [_LISTS[dtype.kind] for _, dtype in wanted]
    described = np.frombuffer(b"".join(keys), np.uint8), np.cumsum([0, *map(len, keys)]), np.array(kinds, np.int64)
    spans = np.zeros((len(keys), texts.size, 2), np.intp)
    counts = np.full((len(keys), texts.size), -1, np.int64)
    if not CODE.call_with_gil("find_features", spans, counts, texts, texts.size, *described, len(keys)):
        return NotImplemented
    values = []
    for (_, dtype), kind, places, found in zip(wanted, kinds, spans, counts, strict=True):
        lengths = np.maximum(found, 0).tolist()
        flat = np.empty(sum(lengths), dtype)
        CODE.call_with_gil("copy_values", flat, places, texts.size, kind)
        values.append((lengths, (found < 0).nonzero()[0].tolist(), flat))
    return values


@twin
def intact_records(data: bytes, start: int) -> object:
    """See gpugraph/formats/records.py. The C has it only for CPUs with an instruction for the checksum."""
    if not (CODE.is_ready(_SECONDS_PER_BYTE * len(data)) and hasattr(CODE.loaded[0], "intact_records")):
        return NotImplemented
    records: list[bytes] = []
    rest = np.frombuffer(data, np.uint8)[start:]
    return records, CODE.call_with_gil("intact_records", id(records), rest, rest.size)
