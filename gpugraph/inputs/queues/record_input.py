"""Endless batches of shuffled TFRecords, without a queue."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import numpy as np

from gpugraph.devices import Namespace, Need, Resources, host_kernel
from gpugraph.formats.records import read_records
from gpugraph.framework import errors
from gpugraph.framework.apply import apply_op
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.inputs.file_patterns import names_matching
from gpugraph.inputs.handles import define_method, holding_signals
from gpugraph.inputs.record_files import Compression, compression_name
from gpugraph.ops.array.joining import split
from gpugraph.ops.array.shapes import reshape


def _epoch(number: int, attrs: dict[str, Any]) -> Iterator[bytes]:
    """Each record once. The files' order depends on the seed and the epoch, and is then rotated."""
    random = np.random.default_rng([attrs["file_random_seed"] % 2**64, number])
    names = names_matching([os.fsencode(attrs["file_pattern"])])
    order = np.roll(random.permutation(len(names)), -int(attrs["file_shuffle_shift_ratio"] * len(names)))
    buffer: list[bytes] = []

    def drawn() -> bytes:
        index = random.integers(len(buffer))
        buffer[index], buffer[-1] = buffer[-1], buffer[index]
        return buffer.pop()

    for index in order:
        for record in read_records(os.fsdecode(names[index]), attrs["compression_type"]):
            buffer.append(record)
            if len(buffer) >= attrs["file_buffer_size"]:
                yield drawn()
    while buffer:
        yield drawn()


class _Source:
    def __init__(self, attrs: dict[str, Any]) -> None:
        self.lock = threading.Lock()
        self._attrs = attrs
        self._epochs = count()
        self._records: Iterator[bytes] = iter(())

    def take(self, size: int) -> list[bytes]:
        batch = list(islice(self._records, size))
        while len(batch) < size:
            self._records = _epoch(next(self._epochs), self._attrs)
            if not (more := list(islice(self._records, size - len(batch)))):
                raise errors.NotFoundError(
                    None, None, f"No file that matches {self._attrs['file_pattern']} has records."
                )
            batch += more
        return batch


@host_kernel("RecordInput", waits=True, needs=(Need.RESOURCES, Need.NODE))
@holding_signals
def _next_batch(xp: Namespace, *, resources: Resources, node: str, **attrs: Any) -> np.ndarray:
    source = resources.find_or_make(_Source, lambda: _Source(attrs), node)
    resources.acquire(source.lock)
    try:
        return np.array(source.take(attrs["batch_size"]), object)
    finally:
        source.lock.release()


_FILES = {"file_pattern": str, "file_random_seed": 301, "file_shuffle_shift_ratio": 0.0, "file_buffer_size": 10000}
define_method(
    "RecordInput", "", "records: string", {**_FILES, "file_parallelism": 16, "batch_size": 32, "compression_type": ""}
)


class RecordInput:
    """Reads the files that match a pattern, epoch after epoch, through a shuffling buffer. `parallelism` is a hint."""

    def __init__(
        self,
        file_pattern: str,
        batch_size: int = 1,
        buffer_size: int = 1,
        parallelism: int = 1,
        shift_ratio: float = 0,
        seed: int = 0,
        name: str | None = None,
        batches: int | None = None,
        compression_type: Compression = None,
    ) -> None:
        self._name = name
        self._batches = batches
        self._size = batch_size * (batches or 1)
        self._attrs: dict[str, Any] = {
            "file_pattern": file_pattern,
            "file_random_seed": seed,
            "file_shuffle_shift_ratio": shift_ratio,
            "file_buffer_size": buffer_size,
            "file_parallelism": parallelism,
            "compression_type": compression_name(compression_type),
        }

    def get_yield_op(self) -> Tensor | list[list[Tensor]]:
        """A vector of `batch_size` records; or with `batches`, that many lists of `batch_size` scalars."""
        records = apply_op("RecordInput", batch_size=self._size, name=self._name, **self._attrs)
        if self._batches is None:
            return records
        with name_scope(self._name):
            scalars = [reshape(each, []) for each in split(records, self._size)]
        return [scalars[first :: self._batches] for first in range(self._batches)]
