"""The kinds of device that a Session looks for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from ..support.options import Options
from . import discovery
from .base import Backend
from .cpu.backend import CpuBackend

# Opens a new Session's devices of one kind. Raises ValueError for options that do not fit the machine.
Provider = Callable[[Options], Iterable[Backend]]


def _open_cpus(options: Options) -> Iterator[Backend]:
    return map(CpuBackend, range(options.cpu_count))


def _open_gpus(options: Options) -> Iterator[Backend]:
    for index, info in enumerate(discovery.choose_gpus(options)):
        from .cuda.backend import GpuBackend  # it imports CuPy

        yield GpuBackend(index, info, options)


PROVIDERS: list[Provider] = [_open_cpus, _open_gpus]  # a new backend adds itself here
