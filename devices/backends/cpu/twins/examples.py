"""Twins that read records and the Examples in them."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from .calls import TwinCode, twin

CODE = TwinCode("examples.c")
_SECONDS_PER_PARSE = 0.01  # nominal, for the first: protobuf takes longer to import than the C to load
_SECONDS_PER_BYTE = 1e-9  # of a file of records
_DTYPES = (np.dtype(object), np.dtype(np.float32), np.dtype(np.int64))  # in the order of a Feature's fields
_KINDS = {dtype.kind: field for field, dtype in enumerate(_DTYPES, 1)}
_SUMMARY_FIELDS = 3


@functools.lru_cache(maxsize=64)
def _described(wanted: tuple[tuple[str, np.dtype], ...]) -> tuple[bytes, bytes, list[int]]:
    """The keys' joined text, their `Key`s for the C, and their kinds."""
    keys = [key.encode(errors="surrogateescape") for key, _ in wanted]
    kinds = [_KINDS[dtype.kind] for _, dtype in wanted]
    lengths = np.array(list(map(len, keys)), np.int64)
    return b"".join(keys), np.stack([lengths.cumsum() - lengths, lengths, kinds], 1).tobytes(), kinds


@twin
def example_values(texts: np.ndarray, wanted: Sequence[tuple[str, np.dtype]], names: object) -> object:
    """See gpugraph/inputs/parsing/columns.py."""
    if not (texts.size and wanted and CODE.is_ready(_SECONDS_PER_PARSE)):
        return NotImplemented
    texts = np.ascontiguousarray(texts)
    letters, keys, kinds = _described(tuple(wanted))
    spans = np.empty((len(kinds), texts.size, 2), np.intp)
    counts = np.empty((len(kinds), texts.size), np.int64)
    summaries = np.empty((len(kinds), _SUMMARY_FIELDS), np.int64)
    if not CODE.call_with_gil("find_features", spans, counts, summaries, texts, texts.size, letters, keys, len(kinds)):
        return NotImplemented
    totals, common_counts, _ = summaries.T.tolist()
    flats = [np.empty(total, _DTYPES[kind - 1]) for total, kind in zip(totals, kinds, strict=True)]
    CODE.call_with_gil("copy_values", id(flats), spans, texts.size, keys, len(kinds))
    return list(zip(counts, common_counts, flats, strict=True))


@twin
def feature_indices(counts: np.ndarray, total: int) -> object:
    """See gpugraph/inputs/parsing/columns.py."""
    if not CODE.is_ready_for(total):
        return NotImplemented
    indices = np.empty((total, 2), np.int64)
    return indices, CODE.call_with_gil("feature_indices", indices, counts, len(counts))


@twin
def intact_records(data: bytes, start: int) -> object:
    """See gpugraph/formats/records.py. The C has it only for CPUs with an instruction for the checksum."""
    if not (CODE.is_ready(_SECONDS_PER_BYTE * len(data)) and hasattr(CODE.loaded[0], "intact_records")):
        return NotImplemented
    records: list[bytes] = []
    rest = np.frombuffer(data, np.uint8)[start:]
    return records, CODE.call_with_gil("intact_records", id(records), rest, rest.size)
