"""The ops that start a pipeline from files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from gpugraph.formats.errors import DamagedFileError
from gpugraph.formats.fixed_records import read_fixed_records
from gpugraph.formats.lines import MAX_LINE_BYTES, read_line_runs, read_lines
from gpugraph.formats.lmdb import read_lmdb
from gpugraph.formats.records import read_record_runs
from gpugraph.inputs.datasets.chunks import (
    CHUNK_BYTES,
    MAX_CHUNK_LENGTH,
    Element,
    Stream,
    pieces,
)
from gpugraph.inputs.datasets.context import Context, Node
from gpugraph.inputs.datasets.definitions import (
    ELEMENT_ATTRS,
    Opener,
    dataset_op,
)
from gpugraph.inputs.file_patterns import names_matching
from gpugraph.inputs.parsing.decoding import CSV_DTYPES, CsvFormat
from gpugraph.inputs.record_files import compression_name

Record = TypeVar("Record")

_FILES = "filenames: string, compression_type: string, buffer_size: int64"
_VECTORS = ("filenames", "select_cols")


def _file_by_file(names: list[bytes], compression: bytes, read: Callable[[str, str, Context], Stream]) -> Opener:
    """A file that is missing or damaged gives one error, after the elements before the damage."""
    kind = compression_name(compression.decode())

    def outcomes(name: bytes, context: Context) -> Stream:
        try:
            yield from read(os.fsdecode(name), kind, context)
        except (OSError, ValueError) as error:
            yield error

    def stream(context: Context) -> Stream:
        state = context.state
        for index in range(state.get("file", 0), len(names)):
            state["file"] = index
            yield from context.resumed(outcomes(names[index], context))
            state["given"] = 0

    return stream


def _runs(records: Iterable[Record], size_of: Callable[[Record], int]) -> Iterator[list[Record]]:
    """Lists that make a chunk each. What was read before an error comes before that error."""
    run: list[Record] = []
    size = 0
    try:
        for record in records:
            run.append(record)
            size += size_of(record)
            if size >= CHUNK_BYTES // 2 or len(run) == MAX_CHUNK_LENGTH:
                yield run
                run = []
                size = 0
    except (OSError, DamagedFileError):
        if run:
            yield run
        raise
    if run:
        yield run


def _strings(runs: Iterable[list[bytes]]) -> Stream:
    return (piece for run in runs for piece in pieces((np.array(run, object),)))


@dataset_op("TextLineDataset", _FILES, {}, _VECTORS)
def _lines(node: Node, names: list[bytes], compression: bytes, buffer_size: int) -> Opener:
    def read(path: str, kind: str, context: Context) -> Stream:
        context.text_files[path, kind] = None
        return _strings(read_line_runs(path, kind))

    return _file_by_file(names, compression, read)


@dataset_op("TFRecordDataset", _FILES, {}, _VECTORS)
def _records(node: Node, names: list[bytes], compression: bytes, buffer_size: int) -> Opener:
    return _file_by_file(names, compression, lambda path, kind, context: _strings(read_record_runs(path, kind)))


@dataset_op("LMDBDataset", "filenames: string", None, _VECTORS, was_experimental=True)
def _lmdb(node: Node, names: list[bytes]) -> Opener:
    def read(path: str, kind: str, context: Context) -> Stream:
        for run in _runs(read_lmdb(path), lambda pair: len(pair[1])):
            yield tuple(np.array(column, object) for column in zip(*run, strict=True))

    return _file_by_file(names, b"", read)


@dataset_op("MatchingFilesDataset", "patterns: string", {}, ("patterns",), was_experimental=True)
def _matching(node: Node, patterns: list[bytes]) -> Opener:
    return _file_by_file(
        patterns, b"", lambda pattern, kind, context: _strings([names_matching([os.fsencode(pattern)])])
    )


_FIXED = "filenames: string, header_bytes: int64, record_bytes: int64, footer_bytes: int64, buffer_size: int64"


@dataset_op("FixedLengthRecordDataset", _FIXED, {}, _VECTORS)
@dataset_op("FixedLengthRecordDatasetV2", f"{_FIXED}, compression_type: string", {}, _VECTORS)
def _fixed(
    node: Node, names: list[bytes], header: int, size: int, footer: int, _: int, compression: bytes = b""
) -> Opener:
    def read(path: str, kind: str, context: Context) -> Stream:
        # With the wrong length every record is garbage, so say so before the first where that is possible.
        if not kind and size > 0 and os.path.isfile(path) and (body := os.path.getsize(path) - header - footer) % size:
            raise ValueError(f"{path} has {body} bytes of records, which is not a multiple of their length, {size}.")
        return _strings(_runs(read_fixed_records(path, size, header, footer, 0, kind, exact=True), len))

    return _file_by_file(names, compression, read)


def _csv_records(path: str, compression: str, use_quotes: bool) -> Iterator[tuple[int, bytes]]:
    """Each record, with the number of its first line. A quoted field may hold line breaks."""
    lines = enumerate(read_lines(path, compression), 1)
    for number, line in lines:
        parts = [line]
        size = len(line)
        is_open = use_quotes and line.count(b'"') % 2
        while is_open:
            following = next(lines, None)
            if following is None or (size := size + len(following[1]) + 1) > MAX_LINE_BYTES:
                raise DamagedFileError(path, f"line {number} has a quote that is never closed")
            parts.append(following[1])
            is_open = not following[1].count(b'"') % 2
        yield number, b"\n".join(parts)


@dataset_op(
    "CSVDataset",
    f"{_FILES}, header: bool, field_delim: string, use_quote_delim: bool, na_value: string, select_cols: int64, "
    "record_defaults: output_types",
    {**ELEMENT_ATTRS, "output_types": CSV_DTYPES},
    _VECTORS,
    was_experimental=True,
)
def _csv(node: Node, names: list[bytes], compression: bytes, _: int, header: bool, *settings: Any) -> Opener:
    layout = CsvFormat(*settings[:-1])
    defaults = settings[-1]
    if len(layout.selected) not in (0, len(defaults)):
        raise ValueError("select_cols and record_defaults do not match: give one default for each selected column")

    def read(path: str, kind: str, context: Context) -> Stream:
        records = islice(_csv_records(path, kind, layout.use_quotes), header, None)
        for run in _runs(records, lambda numbered: len(numbered[1])):
            yield from _parsed_csv(run, layout, defaults, path)

    return _file_by_file(names, compression, read)


def _parsed_csv(run: list[tuple[int, bytes]], layout: CsvFormat, defaults: Element, path: str) -> Stream:
    try:
        # In a file of one column, an empty line is an empty field.
        blank = b'""' if layout.use_quotes and len(defaults) == 1 else b""
        yield tuple(layout.columns([record or blank for _, record in run], defaults))
    except ValueError as error:
        if len(run) == 1:
            yield ValueError(f"{path}, line {run[0][0]}: {error}")
        else:
            for half in (run[: len(run) // 2], run[len(run) // 2 :]):
                yield from _parsed_csv(half, layout, defaults, path)
