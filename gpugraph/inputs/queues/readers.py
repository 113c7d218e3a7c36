"""Readers: each takes file names from a queue, and gives the files' records with keys that say where they are."""

from __future__ import annotations

from typing import Any, NamedTuple

from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import resource
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.inputs.queues.queues import QueueBase
from gpugraph.inputs.record_files import Compression, compression_name


class ReaderReadV2(NamedTuple):
    """One record."""

    key: Tensor
    value: Tensor


class ReaderReadUpToV2(NamedTuple):
    """Several records."""

    keys: Tensor
    values: Tensor


class ReaderBase:
    """What all readers can do. Threads may share one; each record then goes to one of them."""

    def __init__(self, reader_ref: Tensor, supports_serialize: bool = False) -> None:
        self.reader_ref = reader_ref
        self.supports_serialize = supports_serialize

    def read(self, queue: QueueBase | Tensor, name: str | None = None) -> ReaderReadV2:
        """The next record. At the end of a file, the next name is taken from `queue`."""
        return ReaderReadV2(*self._op("ReaderRead", self._handle_of(queue), name=name))

    def read_up_to(self, queue: QueueBase | Tensor, num_records: Operand, name: str | None = None) -> ReaderReadUpToV2:
        """The next `num_records` records, or fewer at the end of a file."""
        outputs = self._op("ReaderReadUpTo", self._handle_of(queue), num_records, name=name)
        return ReaderReadUpToV2(*outputs)

    def num_records_produced(self, name: str | None = None) -> Tensor:
        """How many records have been read."""
        return self._op("ReaderNumRecordsProduced", name=name)

    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        """How many files have been read to their end."""
        return self._op("ReaderNumWorkUnitsCompleted", name=name)

    def serialize_state(self, name: str | None = None) -> Tensor:
        """The reader's state as a string, if it `supports_serialize`."""
        return self._op("ReaderSerializeState", name=name)

    def restore_state(self, state: Operand, name: str | None = None) -> Operation:
        """An op that returns the reader to a serialized state."""
        return self._op("ReaderRestoreState", state, name=name)

    def reset(self, name: str | None = None) -> Operation:
        """An op that leaves the current file and clears the counts."""
        return self._op("ReaderReset", name=name)

    def _op(self, op_type: str, *inputs: Operand, name: str | None) -> Any:
        """An op on this reader, in the version that fits its handle."""
        return apply_op(op_type + "V2" * (self.reader_ref.dtype is resource), self.reader_ref, *inputs, name=name)

    def _handle_of(self, queue: QueueBase | Tensor) -> Tensor:
        handle = queue if isinstance(queue, Tensor) else queue.queue_ref
        needs_strings = handle.dtype is resource and self.reader_ref.dtype is not resource
        return apply_op("FakeQueue", handle) if needs_strings else handle


class TextLineReader(ReaderBase):
    """Reads lines, without their ends, after each file's first `skip_header_lines`. A key is "file:line"."""

    def __init__(self, skip_header_lines: int | None = None, name: str | None = None) -> None:
        if skip_header_lines is not None and skip_header_lines < 0:
            raise ValueError(f"skip_header_lines must be >= 0 not {skip_header_lines}")
        super().__init__(apply_op("TextLineReaderV2", skip_header_lines=skip_header_lines, name=name))


class TFRecordReader(ReaderBase):
    """Reads TFRecord files, compressed as `options` says. A key is "file:offset"."""

    def __init__(self, name: str | None = None, options: Compression = None) -> None:
        super().__init__(apply_op("TFRecordReaderV2", compression_type=compression_name(options), name=name))


class FixedLengthRecordReader(ReaderBase):
    """Reads records of one size, which start `hop_bytes` apart. `encoding` is "GZIP" or "ZLIB" for compressed files."""

    def __init__(
        self,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        hop_bytes: int | None = None,
        name: str | None = None,
        encoding: str | None = None,
    ) -> None:
        layout = {"header_bytes": header_bytes, "footer_bytes": footer_bytes, "hop_bytes": hop_bytes}
        reader = apply_op(
            "FixedLengthRecordReaderV2", record_bytes=record_bytes, encoding=encoding, name=name, **layout
        )
        super().__init__(reader)


class WholeFileReader(ReaderBase):
    """Reads each file as one record, whose key is the file's name."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(apply_op("WholeFileReaderV2", name=name), supports_serialize=True)


class IdentityReader(ReaderBase):
    """Gives each string in the queue as both key and value."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(apply_op("IdentityReaderV2", name=name), supports_serialize=True)


class LMDBReader(ReaderBase):
    """Reads the keys and values of LMDB databases. As in TF, `options` means nothing to it."""

    def __init__(self, name: str | None = None, options: object = None) -> None:
        super().__init__(apply_op("LMDBReader", name=name))
