"""Reading files through queues: several readers at once, prefetching, and the threads that fill the queues."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from gpugraph.framework import dtypes as types
from gpugraph.framework.dtypes import DType
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.inputs.queues.producers import string_input_producer, summarize_fullness
from gpugraph.inputs.queues.queues import FIFOQueue, PaddingFIFOQueue, QueueBase, RandomShuffleQueue
from gpugraph.inputs.queues.readers import ReaderBase
from gpugraph.ops.math.arithmetic import add_n
from gpugraph.platform.files import glob
from gpugraph.session.session import Session
from gpugraph.training.monitored.coordinator import Coordinator
from gpugraph.training.monitored.queue_runner import QueueRunner, add_queue_runner

# A file's name, a pattern, or a list of them.
Sources: TypeAlias = "str | Sequence[Sources]"
_running = threading.Lock()


class NestedQueueRunnerError(Exception):
    """`QueueRunners` was entered inside another."""


@contextmanager
def QueueRunners(session: Session) -> Iterator[list[threading.Thread]]:
    """Run the queue runners of the session's graph for the block."""
    if not _running.acquire(blocking=False):
        raise NestedQueueRunnerError("QueueRunners cannot be nested.")
    coordinator = Coordinator()
    threads: list[threading.Thread] = []
    try:
        for runner in session.graph.get_collection(GraphKeys.QUEUE_RUNNERS):
            threads += runner.create_threads(session, coord=coordinator, daemon=True, start=True)
        yield threads
    finally:
        _running.release()
        coordinator.request_stop()
        coordinator.join(threads, stop_grace_period_secs=120, ignore_live_threads=True)


class ParallelReader(ReaderBase):
    """Several readers of one class, whose threads put their records into `common_queue`."""

    def __init__(
        self,
        reader_class: Callable[..., ReaderBase],
        common_queue: QueueBase,
        num_readers: int = 4,
        reader_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if list(common_queue.dtypes) != [types.string, types.string]:
            raise TypeError(f"common_queue must hold a key and a value, both strings, not {common_queue.dtypes}.")
        self._readers = [reader_class(**(reader_kwargs or {})) for _ in range(num_readers)]
        self.common_queue = common_queue

    @property
    def num_readers(self) -> int:
        return len(self._readers)

    def read(self, queue: QueueBase | Tensor, name: str | None = None) -> Any:
        """The next key and record from any of the files that `queue` names."""
        self._start(queue)
        return self.common_queue.dequeue(name=name)

    def read_up_to(self, queue: QueueBase | Tensor, num_records: Operand, name: str | None = None) -> Any:
        """The next `num_records` keys and records, or fewer at the end."""
        self._start(queue)
        return self.common_queue.dequeue_up_to(num_records, name)

    def num_records_produced(self, name: str | None = None) -> Tensor:
        return add_n([reader.num_records_produced() for reader in self._readers], name=name)

    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        return add_n([reader.num_work_units_completed() for reader in self._readers], name=name)

    def _start(self, queue: QueueBase | Tensor) -> None:
        enqueues = [self.common_queue.enqueue(reader.read(queue)) for reader in self._readers]
        add_queue_runner(QueueRunner(self.common_queue, enqueues))


def get_data_files(data_sources: Sources) -> list[str]:
    """The files that some names or patterns stand for."""
    if isinstance(data_sources, str):
        found = glob(data_sources) if set(data_sources) & set("*?[") else [data_sources]
    else:
        found = [file for source in data_sources for file in get_data_files(source)]
    if not found:
        raise ValueError(f"No data files found in {data_sources}")
    return found


def parallel_read(
    data_sources: Sources,
    reader_class: Callable[..., ReaderBase],
    num_epochs: int | None = None,
    num_readers: int = 4,
    reader_kwargs: Mapping[str, Any] | None = None,
    shuffle: bool = True,
    dtypes: Sequence[DType] | None = None,
    capacity: int = 256,
    min_after_dequeue: int = 128,
    seed: int | None = None,
    scope: str | None = None,
) -> Any:
    """The next key and record of some files, through a `ParallelReader`. `shuffle` mixes files and records."""
    files = get_data_files(data_sources)
    held = dtypes or [types.string, types.string]
    with name_scope(scope, "parallel_read"):
        names = string_input_producer(files, num_epochs, shuffle, seed, name="filenames")
        queue: QueueBase
        if shuffle:
            queue = RandomShuffleQueue(capacity, min_after_dequeue, held, seed=seed, name="common_queue")
        else:
            queue = FIFOQueue(capacity, held, name="common_queue")
        summarize_fullness(f"fraction_of_{capacity}_full", queue.size(), capacity)
        return ParallelReader(reader_class, queue, num_readers, reader_kwargs).read(names)


def single_pass_read(
    data_sources: Sources,
    reader_class: Callable[..., ReaderBase],
    reader_kwargs: Mapping[str, Any] | None = None,
    scope: str | None = None,
) -> Any:
    """The next key and record of some files, which are read once and in order."""
    files = get_data_files(data_sources)
    with name_scope(scope, "single_pass_read"):
        names = string_input_producer(files, num_epochs=1, shuffle=False, capacity=1, name="filenames")
        return reader_class(**(reader_kwargs or {})).read(names)


def prefetch_queue(
    tensors: Sequence[Tensor] | Mapping[str, Tensor],
    capacity: int = 8,
    num_threads: int = 1,
    dynamic_pad: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> QueueBase:
    """A queue that threads keep filled with values of `tensors`. With `dynamic_pad`, their shapes may vary."""
    names = sorted(tensors) if isinstance(tensors, Mapping) else None
    listed = [tensors[key] for key in sorted(tensors)] if isinstance(tensors, Mapping) else tensors
    with name_scope(name, "prefetch_queue", listed):
        kind = PaddingFIFOQueue if dynamic_pad else FIFOQueue
        queue = kind(capacity, [each.dtype for each in listed], [each.shape for each in listed], names, shared_name)
        add_queue_runner(QueueRunner(queue, [queue.enqueue(tensors)] * num_threads))
        summarize_fullness(f"fraction_of_{capacity}_full", queue.size(), capacity)
        return queue
