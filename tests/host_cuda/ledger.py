"""The record of what the simulated devices were asked to do, and of what went wrong."""

import contextlib
import dataclasses
import re
import threading
from collections.abc import Iterator
from typing import NoReturn


class HostCudaError(RuntimeError):
    """Something that cannot be emulated, or that real hardware would punish."""


def _detail() -> int:
    """A count that `==` ignores."""
    return dataclasses.field(default=0, compare=False)


@dataclasses.dataclass
class Counts:
    """Work given to the devices. Capture counts nothing; a replay counts its copies, but not its kernels and GEMMs."""

    uploads: int = 0
    uploaded_bytes: int = 0
    downloads: int = 0
    downloaded_bytes: int = 0
    pageable_downloads: int = 0  # these block the host, although they are not among the synchronizations
    device_copies: int = 0  # within one device
    peer_copies: int = 0  # from one device to another
    memsets: int = 0
    synchronizations: int = 0  # of a stream, an event or a device, and synchronous copies
    kernel_launches: int = 0
    gemms: int = 0
    convolutions: int = 0  # by cuDNN
    library_calls: int = 0  # solvers and sorts
    graph_launches: int = 0
    graph_nodes: int = _detail()  # in the graphs that were launched
    allocations: int = 0  # cudaMalloc, not requests that a pool serves
    frees: int = 0
    captures: int = _detail()
    graph_gemms: int = _detail()  # those among graph_nodes
    gemm_flops: int = _detail()  # in graphs and outside them, at two for a multiply-add
    gemm_bytes: int = _detail()  # likewise, with each operand counted once
    graph_convolutions: int = _detail()  # these three are as for GEMMs
    convolution_flops: int = _detail()
    convolution_bytes: int = _detail()
    device_copied_bytes: int = _detail()
    peak_bytes: int = _detail()  # the most that CuPy's pools had handed out at once, on all devices together
    kernel_names: list[str] = dataclasses.field(default_factory=list, compare=False)
    compute_types: list[str] = dataclasses.field(default_factory=list, compare=False)  # of GEMMs, captured ones too
    # Of convolutions, likewise: the dtype, cuDNN's type of the sums, and the engine's numerical notes.
    convolution_engines: list[tuple[str, ...]] = dataclasses.field(default_factory=list, compare=False)


class Ledger:
    """Counts work and keeps failures, for all threads together."""

    def __init__(self) -> None:
        self._open_counts: dict[int, Counts] = {}
        self._failures: list[str] = []
        self._lock = threading.RLock()

    @contextlib.contextmanager
    def count(self, bytes_in_use: int) -> Iterator[Counts]:
        counts = Counts(peak_bytes=bytes_in_use)
        self._open_counts[id(counts)] = counts
        try:
            yield counts
        finally:
            del self._open_counts[id(counts)]

    def add(self, **amounts: int | list) -> None:
        with self._lock:
            for counts in list(self._open_counts.values()):
                for name, amount in amounts.items():
                    vars(counts)[name] += amount

    def note_memory(self, bytes_in_use: int) -> None:
        for counts in list(self._open_counts.values()):
            counts.peak_bytes = max(counts.peak_bytes, bytes_in_use)

    def record(self, failure: str) -> None:
        self._failures.append(failure)

    def fail(self, failure: str, error: Exception | None = None) -> NoReturn:
        """Records a failure and raises it, as `error` where CUDA has an error of its own for it."""
        self.record(failure)
        if error is None:
            raise HostCudaError(failure)
        error.add_note(failure)
        raise error

    def check(self) -> None:
        failures, self._failures = self._failures, []
        if failures:
            raise HostCudaError("\n".join(dict.fromkeys(failures)))

    @contextlib.contextmanager
    def expect_failure(self, pattern: str) -> Iterator[None]:
        start = len(self._failures)
        try:
            yield
        except Exception:
            if len(self._failures) == start:
                raise
        seen = self._failures[start:]
        self._failures[start:] = [failure for failure in seen if not re.search(pattern, failure)]
        if self._failures[start:] == seen:
            raise AssertionError(f"no failure matched {pattern!r}; there were {seen}")
