"""The op types of readers, which turn a queue of file names into records."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from gpugraph.devices import Attr, Namespace, Need, Resources, host_kernel, signals
from gpugraph.devices.kernels.resources import resolved
from gpugraph.formats import protos
from gpugraph.formats.errors import DamagedFileError
from gpugraph.formats.fixed_records import read_fixed_records
from gpugraph.formats.lines import read_lines
from gpugraph.formats.lmdb import read_lmdb
from gpugraph.formats.messages import parse_binary
from gpugraph.formats.records import read_records
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.framework.types import ShapeLike, ShapeRule
from gpugraph.inputs.handles import define_handle, define_method, holding_signals
from gpugraph.inputs.queues.queue_ops import Queue

Records = Iterator[tuple[bytes, bytes]]  # keys and values

_FRAMING_BYTES = 16  # a TFRecord's length and its two checksums


def _lines(work: bytes, *, skip_header_lines: int) -> Records:
    numbered = itertools.islice(enumerate(read_lines(os.fsdecode(work)), 1), skip_header_lines, None)
    return ((b"%s:%d" % (work, number), line) for number, line in numbered)


def _tf_records(work: bytes, *, compression_type: str) -> Records:
    offset = 0
    for record in read_records(os.fsdecode(work), compression_type):
        yield b"%s:%d" % (work, offset), record
        offset += len(record) + _FRAMING_BYTES


def _fixed_records(
    work: bytes, *, record_bytes: int, header_bytes: int, footer_bytes: int, hop_bytes: int, encoding: str
) -> Records:
    records = read_fixed_records(os.fsdecode(work), record_bytes, header_bytes, footer_bytes, hop_bytes, encoding)
    return ((b"%s:%d" % (work, index), record) for index, record in enumerate(records))


def _whole_file(work: bytes) -> Records:
    yield work, Path(os.fsdecode(work)).read_bytes()


def _identity(work: bytes) -> Records:
    yield work, work


class Reader:
    """A reader in a Session: the unit of work, such as a file, that it is in, and its counts."""

    def __init__(self, records_of: Callable[..., Records], name: str, **attrs: Attr) -> None:
        self._records_of = partial(records_of, **attrs)
        self._is_one_record_a_unit = records_of in (_whole_file, _identity)
        self.lock = threading.Lock()
        self.reset()

    def reset(self) -> None:
        """Leave the current unit, and count from zero."""
        self.produced = self.completed = 0
        self._work = b""
        self._records: Records | None = None
        self._position = 0  # the records that the unit has given
        self._failure: Exception | None = None

    def read(self, queue: Queue, limit: int, resources: Resources) -> list[tuple[bytes, bytes]]:
        """The next records, at least one and at most `limit`, all of one unit."""
        records: list[tuple[bytes, bytes]] = []
        while not records:
            if self._failure is not None:
                failure = self._failure
                self._failure = None
                raise failure
            if self._records is None:
                self._work = _next_work(queue, resources)
                self._records = self._records_of(self._work)
                self._position = 0
            try:
                signals.let_through(None, records.extend, itertools.islice(self._records, limit))
            except Exception as error:
                self._failure = error  # the records before the damage come first
            except BaseException:  # a signal's handler ends a generator for good
                self._records = itertools.islice(self._records_of(self._work), self._position, None)
                raise
            self._position += len(records)
            if len(records) < limit or self._is_one_record_a_unit:
                self._records = None
                self.completed += 1
        self.produced += len(records)
        return records

    def serialized(self) -> bytes:
        """The state, as a ReaderBaseState."""
        self._check_serializable()
        counts = {"work_started": self.completed, "work_finished": self.completed}
        state = protos.ReaderBaseState(num_records_produced=self.produced, current_work=self._work, **counts)
        return state.SerializeToString()

    def restore(self, serialized: bytes) -> None:
        """Take the state that `serialized` gave."""
        self._check_serializable()
        try:
            state = parse_binary("The reader's state", serialized, protos.ReaderBaseState)
        except DamagedFileError as error:
            raise ValueError(str(error)) from None
        self.produced = state.num_records_produced
        self.completed = state.work_finished
        self._work = state.current_work

    def _check_serializable(self) -> None:
        if not self._is_one_record_a_unit:
            raise NotImplementedError("Only a WholeFileReader or an IdentityReader can serialize its state")


def _next_work(queue: Queue, resources: Resources) -> bytes:
    queue.check_dtypes((np.dtype(object),))
    (work,) = queue.single(queue.state.take(1, resources)[0])
    if work.size != 1:
        raise ValueError(f"A reader's queue must hold one string in each element, not shape {list(work.shape)}")
    return work.item()


def _read(reader: Reader, resources: Resources, queue: np.ndarray) -> list[np.ndarray]:
    return [np.array(each, object) for each in reader.read(resolved(queue, Queue), 1, resources)[0]]


def _read_up_to(reader: Reader, resources: Resources, queue: np.ndarray, limit: np.ndarray) -> list[np.ndarray]:
    if limit.ndim or limit < 1:
        raise ValueError(f"num_records must be a positive scalar, but is {limit}")
    records = reader.read(resolved(queue, Queue), int(limit), resources)
    return [np.array(column, object) for column in zip(*records, strict=True)]


def _takes_a_scalar(op: Operation) -> list[ShapeLike]:
    op.inputs[1].shape.assert_has_rank(0)
    return []


def _define(
    op_type: str, inputs: str, outputs: str, function: Callable[..., object], shape: ShapeRule | None = None
) -> None:
    """Define an op that is `function(reader, resources, *other inputs)`. Threads that share a reader take turns."""

    @host_kernel(op_type, waits=True, may_ask_for_gpu=True, needs=(Need.RESOURCES,))
    @holding_signals
    def run(xp: Namespace, handle: np.ndarray, *values: np.ndarray, resources: Resources) -> object:
        reader = resolved(handle, Reader)
        resources.acquire(reader.lock)
        try:
            return function(reader, resources, *values)
        finally:
            reader.lock.release()

    queue = "queue_handle" if inputs.startswith("queue_handle") else ""
    define_method(op_type, f"reader_handle: resource, {inputs}", outputs, None, shape, dequeues=queue)


_LAYOUT: dict[str, object] = {"header_bytes": 0, "record_bytes": int, "footer_bytes": 0, "hop_bytes": 0, "encoding": ""}
_READERS: dict[str, tuple[dict[str, object], Callable[..., Records]]] = {
    "TextLineReaderV2": ({"skip_header_lines": 0}, _lines),
    "TFRecordReaderV2": ({"compression_type": ""}, _tf_records),
    "FixedLengthRecordReaderV2": (_LAYOUT, _fixed_records),
    "WholeFileReaderV2": ({}, _whole_file),
    "IdentityReaderV2": ({}, _identity),
}
for _type, (_attrs, _records_of) in _READERS.items():
    define_handle(_type, "reader_handle", _attrs, partial(Reader, _records_of))
define_handle(
    "LMDBReader", "reader_handle", {}, partial(Reader, lambda work: read_lmdb(os.fsdecode(work))), family="reader"
)

_define("ReaderReadV2", "queue_handle: resource", "key: string, value: string", _read, lambda op: [[], []])
_define(
    "ReaderReadUpToV2",
    "queue_handle: resource, num_records: int64",
    "keys: string, values: string",
    _read_up_to,
    lambda op: [[None], [None]],
)
_define("ReaderResetV2", "", "", lambda reader, _: reader.reset())
_define("ReaderSerializeStateV2", "", "state: string", lambda reader, _: reader.serialized(), scalar_shape)
_define(
    "ReaderRestoreStateV2", "state: string", "", lambda reader, _, state: reader.restore(state.item()), _takes_a_scalar
)
define_method("ReaderNumRecordsProducedV2", "reader_handle: resource", "records_produced: int64", None, scalar_shape)
define_method("ReaderNumWorkUnitsCompletedV2", "reader_handle: resource", "units_completed: int64", None, scalar_shape)


# These two take no lock, so that they answer while a read is waiting.
@host_kernel("ReaderNumRecordsProducedV2", may_ask_for_gpu=True)
def _records_produced(xp: Namespace, handle: np.ndarray) -> np.ndarray:
    return np.array(resolved(handle, Reader).produced, np.int64)


@host_kernel("ReaderNumWorkUnitsCompletedV2", may_ask_for_gpu=True)
def _units_completed(xp: Namespace, handle: np.ndarray) -> np.ndarray:
    return np.array(resolved(handle, Reader).completed, np.int64)
