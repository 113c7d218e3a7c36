"""Installs the simulator, and is what tests hold of it."""

import contextlib
import os
import sys
from collections.abc import Iterator

from . import libraries
from .cards import Card, make_cards
from .hooks import redirect
from .kernels import KernelApi
from .ledger import Counts, HostCudaError
from .machine import Machine
from .nvml import Nvml
from .runtime import DeviceApi, MemoryApi, StreamApi

DEFAULT_MEMORY = 1 << 30
ADVERSE = "HOST_CUDA_ADVERSE"  # set to 1, it makes the simulators of a process and its children adverse
_installed: "Simulator | None" = None


class Simulator:
    """The simulated machine, as a test sees it."""

    def __init__(self, machine: Machine, kernels: KernelApi) -> None:
        self._machine = machine
        self._kernels = kernels

    @property
    def cards(self) -> list[Card]:
        """All the cards, visible or not, in CUDA's default order."""
        return self._machine.devices.cards

    @property
    def check_with_nvrtc(self) -> bool:
        """Whether each RawKernel and RawModule, CuPy's own aside, must also compile for sm_80 and sm_90. Settable."""
        return self._kernels.check_with_nvrtc

    @check_with_nvrtc.setter
    def check_with_nvrtc(self, check: bool) -> None:
        self._kernels.check_with_nvrtc = check

    def count(self) -> contextlib.AbstractContextManager[Counts]:
        """Counts the work that all threads give to the devices within a `with` block."""
        return self._machine.ledger.count(self._machine.leases.bytes_in_use)

    def check(self) -> None:
        """Runs all queued work, then raises HostCudaError for the failures since the last check, caught or not."""
        self._run_queued_work()
        self._machine.ledger.check()

    @contextlib.contextmanager
    def expect_failure(self, pattern: str) -> Iterator[None]:
        """Asserts that the block causes a failure that matches `pattern`, and forgives it and its exception."""
        with self._machine.ledger.expect_failure(pattern):
            yield
            self._run_queued_work()

    @contextlib.contextmanager
    def eagerly(self) -> Iterator[None]:
        """Runs work as it is issued, so that a fault's traceback shows its launch. This hides missing waits."""
        scheduler = self._machine.scheduler
        self._run_queued_work()
        before, scheduler.eager = scheduler.eager, True
        try:
            yield
        finally:
            scheduler.eager = before

    @contextlib.contextmanager
    def adversely(self, is_adverse: bool = True) -> Iterator[None]:
        """Runs the block's kernels with blocks and threads in reverse order, and float32 denormals flushed."""
        self._run_queued_work()
        before, self._machine.is_adverse = self._machine.is_adverse, is_adverse
        try:
            yield
        finally:
            self._run_queued_work()
            self._machine.is_adverse = before

    @contextlib.contextmanager
    def counting_only(self) -> Iterator[None]:
        """Counts the block's work without doing it. Open and close Sessions inside: their graphs compute nothing."""
        counting = self._machine.counting
        before, counting.is_on = counting.is_on, True
        try:
            yield
        finally:
            counting.is_on = before

    def _run_queued_work(self) -> None:
        scheduler = self._machine.scheduler
        while busy := [stream for stream in scheduler.streams() if stream.pending]:
            with contextlib.suppress(HostCudaError):  # the ledger has it
                scheduler.finish(busy)


def install(
    devices: int = 1,
    memory: int = DEFAULT_MEMORY,
    *,
    peer_access: bool = False,
    check_with_nvrtc: bool = True,
    nccl: bool = False,
    adverse: bool = False,
    count_only: bool = False,
) -> Simulator:
    """Puts CuPy and pynvml on simulated devices of `memory` bytes each, for the rest of the process.

    Without `peer_access`, as on most machines, copies between devices work but kernels cannot reach across.
    With `nccl`, the processes of an MPI job have a stand-in for it; without, it is not installed.
    `adverse` and `count_only` start in the modes of `Simulator.adversely` and `Simulator.counting_only`.
    """
    global _installed
    if "cupy_backends" in sys.modules:
        raise HostCudaError("the simulator must be installed once, before CuPy is imported")
    machine = Machine(make_cards(devices, memory), peer_access)
    machine.is_adverse = adverse or os.environ.get(ADVERSE) == "1"
    machine.counting.is_on = count_only
    kernels = KernelApi(machine, check_with_nvrtc)
    os.environ["CUPY_ACCELERATORS"] = ""  # CUB and cuTENSOR are GPU machine code

    from cupy_backends.cuda.api import driver, runtime

    redirect(driver, [kernels], machine.ledger)
    redirect(runtime, [DeviceApi(machine), MemoryApi(machine), StreamApi(machine)], machine.ledger)

    import cupy

    cupy.cuda.compiler._compile_module_with_cache = kernels.compile_module
    libraries.install(machine, nccl)
    Nvml(machine.devices.cards, machine.ledger).install()
    _installed = Simulator(machine, kernels)
    return _installed


def installed() -> Simulator | None:
    """This process's simulator, if it has one."""
    return _installed
