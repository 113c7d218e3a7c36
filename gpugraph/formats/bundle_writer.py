"""Writes V2 checkpoints so that the prefix reads as the old state or the new, whole, at every moment."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterable, Sequence
from typing import BinaryIO

import numpy as np

from gpugraph.formats import protos
from gpugraph.formats.atomic import StagedFile, prepare_directory, start_writeback, sync_directory
from gpugraph.formats.bundle import (
    HEADER_KEY,
    VERSION,
    BundleReader,
    chunks,
    index_path,
    lengths_crc,
    read_header,
    shard_path,
)
from gpugraph.formats.checkpoints import shard_files
from gpugraph.formats.crc import Bytes, extend_crc, mask_crc
from gpugraph.formats.errors import DamagedFileError, StrPath
from gpugraph.formats.slices import (
    WHOLE_AXIS,
    Box,
    Piece,
    check_disjoint,
    extents_to_proto,
    proto_to_extents,
    slice_key,
)
from gpugraph.formats.table import Table, encode_table
from gpugraph.formats.tensors import array_shape, data_type, numpy_dtype, shape_to_proto, string_elements
from gpugraph.formats.varint import encode_varint

_WRITEBACK_BYTES = 16 << 20  # the disk takes one such part of a tensor while the next is summed and copied


def write_bundle(prefix: StrPath, tensors: Iterable[Piece | tuple[str, np.ndarray | np.generic]]) -> None:
    """Saves (name, array) pairs and slices under `prefix`, creating its directories. One tensor is held at a time.

    Given tensors in the order of their names, the files are the ones TensorFlow's Saver writes, byte for byte.
    Two writers may share a directory, but not a prefix.
    """
    write_shards(prefix, [tensors])


def write_shards(prefix: StrPath, shards: Sequence[Iterable[Piece | tuple[str, np.ndarray | np.generic]]]) -> None:
    """As `write_bundle`, with a data file for each group of tensors."""
    directory = prepare_directory(index_path(prefix))
    try:
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(StagedFile(directory)) for _ in shards]
            entries: dict[bytes, protos.BundleEntryProto] = {}
            for shard_id, (data, tensors) in enumerate(zip(files, shards, strict=True)):
                for tensor in tensors:
                    _add_piece(data.file, entries, Piece(*tensor), shard_id)
                    del tensor  # or it would stay in memory beside the next one
            _check_slices(entries)
            for data in files:
                data.sync()
            _publish(prefix, directory, files, {key: entry.SerializeToString() for key, entry in entries.items()})
    finally:
        with contextlib.suppress(OSError):  # the next save tries again
            _remove_unused_shards(prefix)


def merge_bundles(sources: Iterable[StrPath], prefix: StrPath) -> None:
    """Saves several bundles as the shards of one, under `prefix`. The sources stay."""
    write_shards(prefix, [BundleReader(source).pieces() for source in sources] or [iter(())])


def _add_piece(file: BinaryIO, entries: dict[bytes, protos.BundleEntryProto], piece: Piece, shard_id: int) -> None:
    array = np.asarray(piece.array)
    key = piece.name.encode()
    if not key or key.startswith(b"\0"):
        raise ValueError(f"Cannot save a tensor under the name {piece.name!r}")
    entry = protos.BundleEntryProto(dtype=data_type(array.dtype), shape=shape_to_proto(array.shape), offset=file.tell())
    if piece.extents is not None:
        if piece.full_shape is None or Box.of(piece.extents, piece.full_shape).shape != array.shape:
            raise ValueError(f"{piece.name!r}: shape {array.shape} is not slice {piece.extents} of {piece.full_shape}")
        if any(extent != WHOLE_AXIS for extent in piece.extents):
            declared = protos.BundleEntryProto(dtype=entry.dtype, shape=shape_to_proto(piece.full_shape))
            whole = entries.setdefault(key, declared)
            if whole is not declared and not (
                whole.slices and (whole.dtype, whole.shape) == (entry.dtype, declared.shape)
            ):
                raise ValueError(f"Two different tensors are named {piece.name!r}")
            whole.slices.append(extents_to_proto(piece.extents))
            key = slice_key(piece.name, piece.extents)
    if key in entries:
        raise ValueError(f"Two tensors are named {piece.name!r}")
    entry.crc32c = mask_crc(_write_array(file, array, numpy_dtype(entry.dtype)))
    entry.shard_id = shard_id
    entry.size = file.tell() - entry.offset
    entries[key] = entry


def _write_array(file: BinaryIO, array: np.ndarray, dtype: np.dtype) -> int:
    """Writes the content of a tensor and returns its checksum."""
    parts: Iterable[Bytes]
    if dtype.hasobject:
        strings = string_elements(array)
        lengths = list(map(len, strings))
        file.write(b"".join(map(encode_varint, lengths)))
        crc = lengths_crc(lengths)
        parts = [mask_crc(crc).to_bytes(4, "little"), *strings]
    else:
        # The copy of each chunk keeps the checksum true to the file while another thread trains the array in place.
        crc = 0
        parts = (chunk.tobytes() for chunk in chunks(np.ascontiguousarray(array, dtype)))
    unsent = 0
    for part in parts:
        crc = extend_crc(crc, part)
        unsent += file.write(part)
        if unsent >= _WRITEBACK_BYTES:
            start_writeback(file, unsent)
            unsent = 0
    return crc


def _check_slices(entries: dict[bytes, protos.BundleEntryProto]) -> None:
    for key, entry in entries.items():
        if entry.slices:
            try:
                check_disjoint([Box.of(proto_to_extents(part), array_shape(entry.shape)) for part in entry.slices])
            except ValueError as error:
                raise ValueError(f"Cannot save {key.decode()!r}: {error}") from None


def _publish(prefix: StrPath, directory: str, files: Sequence[StagedFile], entries: dict[bytes, bytes]) -> None:
    """Makes `files` the checkpoint's data. Everything that takes disk space is done before the first index changes.

    An index and its data cannot be replaced in one step. So while the usual data files are replaced, a bridge index
    stands in: it declares one more shard, and so finds the new data under other names.
    """
    count = len(files)
    with StagedFile(directory) as index:
        _write_index(index, entries, count)
        if _published_shard_count(prefix) == count:
            with StagedFile(directory) as bridge_index:
                _write_index(bridge_index, entries, count + 1)
                for shard, data in enumerate(files):
                    _link_or_copy(data.path, shard_path(prefix, shard, count + 1), directory)
                bridge_index.publish(index_path(prefix))
        for shard, data in enumerate(files):
            data.publish(shard_path(prefix, shard, count))
        index.publish(index_path(prefix))


def _write_index(staged: StagedFile, entries: dict[bytes, bytes], shard_count: int) -> None:
    header = protos.BundleHeaderProto(num_shards=shard_count, version={"producer": VERSION})
    staged.file.write(encode_table({HEADER_KEY: header.SerializeToString(), **entries}))
    staged.sync()


def _link_or_copy(source: str, path: str, directory: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)
    try:
        os.link(source, path)
    except OSError:  # FAT, exFAT and many network and cloud drives have no hard links
        with StagedFile(directory) as copy, open(source, "rb") as original:
            shutil.copyfileobj(original, copy.file)
            copy.sync()
            copy.publish(path)
    else:
        sync_directory(directory)


def _published_shard_count(prefix: StrPath) -> int | None:
    path = index_path(prefix)
    try:
        with open(path, "rb") as file:
            return read_header(Table(file, path), path).num_shards
    except (FileNotFoundError, DamagedFileError):
        return None


def _remove_unused_shards(prefix: StrPath) -> None:
    """Removes the bridge, and the shards of an overwritten checkpoint, unless the index still points to them."""
    if shard_count := _published_shard_count(prefix):
        for path in shard_files(prefix):
            if not path.endswith(f"-of-{shard_count:05}"):
                os.remove(path)
