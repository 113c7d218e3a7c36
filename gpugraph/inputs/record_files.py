"""Writing and reading TFRecord files from Python."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator
from typing import ClassVar, Self, TypeAlias

from gpugraph.formats.errors import StrPath
from gpugraph.formats.records import RecordWriter, read_records
from gpugraph.framework.error_translation import translated_file_errors

_COMPRESSIONS = ("", "ZLIB", "GZIP")

Compression: TypeAlias = "TFRecordOptions | int | str | None"


class TFRecordCompressionType:
    """The kinds of compression, as numbers."""

    NONE, ZLIB, GZIP = range(len(_COMPRESSIONS))


class TFRecordOptions:
    """How a TFRecord file is compressed. Past the type and the level, the settings never change what is read back."""

    compression_type_map: ClassVar[dict[int, str]] = dict(enumerate(_COMPRESSIONS))

    def __init__(
        self,
        compression_type: Compression = None,
        flush_mode: int | None = None,
        input_buffer_size: int | None = None,
        output_buffer_size: int | None = None,
        window_bits: int | None = None,
        compression_level: int | None = None,
        compression_method: int | None = None,
        mem_level: int | None = None,
        compression_strategy: int | None = None,
    ) -> None:
        compression_name(compression_type)
        if window_bits is not None:
            raise ValueError("window_bits is not supported: `compression_type` alone chooses the file's format.")
        self.compression_type = compression_type
        self.compression_level = compression_level

    @classmethod
    def get_compression_type_string(cls, options: Compression) -> str:
        """ "", "ZLIB" or "GZIP", for some options or a compression type."""
        return compression_name(options)


def compression_name(options: Compression) -> str:
    """The name of the compression that TFRecordOptions, a TFRecordCompressionType, a name or None stands for."""
    kind = options.compression_type if isinstance(options, TFRecordOptions) else options
    if isinstance(kind, int) and kind in range(len(_COMPRESSIONS)):
        return _COMPRESSIONS[kind]
    if kind is None or (isinstance(kind, str) and kind in _COMPRESSIONS):
        return kind or ""
    raise ValueError(f"Not a valid compression_type: {kind!r}. Use '', 'GZIP' or 'ZLIB'.")


class TFRecordWriter:
    """Writes records to a new file. Also a context manager."""

    def __init__(self, path: StrPath | bytes, options: Compression = None) -> None:
        level = getattr(options, "compression_level", None)
        with translated_file_errors():
            self._writer = RecordWriter(
                os.fsdecode(path), compression_name(options), zlib.Z_DEFAULT_COMPRESSION if level is None else level
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def write(self, record: bytes | str) -> None:
        """Append a record, such as `example.SerializeToString()`."""
        if not isinstance(record, bytes | str):
            raise TypeError(
                f"A record must be bytes, not {type(record).__name__}. For a message, use SerializeToString()."
            )
        with translated_file_errors():
            self._writer.write(record.encode() if isinstance(record, str) else record)

    def flush(self) -> None:
        """Make the records so far visible to readers."""
        with translated_file_errors():
            self._writer.flush()

    def close(self) -> None:
        """Complete the file."""
        with translated_file_errors():
            self._writer.close()


def tf_record_iterator(path: StrPath | bytes, options: Compression = None) -> Iterator[bytes]:
    """Yields a file's records. Damage is a DataLossError that gives the file and the offset."""
    with translated_file_errors():
        yield from read_records(os.fsdecode(path), compression_name(options))
