"""Launches of generated kernels. One launch can run several independent loops that have the same code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib import resources
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ....codegen.later_uses import LaterUses
from ....codegen.printing import Names, format_shape, indented, loop_body, statement_lines
from ....codegen.trace import FusedLoop, Statement, Trace
from ....codegen.views import Buffer, Role, View

THREADS = 256  # in a block, at most

_MAX_ARGUMENT_BYTES = 4096  # CUDA's limit, before 12.1 and before Volta
_MAX_JOBS = 64  # as far as `job_of` searches
_MAX_BLOCKS = (1 << 31) - 1
_NEGLIGIBLE_BYTES = 1 << 20


class Kernel(NamedTuple):
    """The code for a loop. The body sees its job as `a`, and its block's number within that job as `block`."""

    members: str  # of the struct that describes a job: the operands' addresses, and then the numbers
    job_bytes: int
    body: str
    threads: tuple[int, int]

    @property
    def capacity(self) -> int:
        """The jobs whose descriptions fit one launch's argument. It is even, for their alignment."""
        return min((_MAX_ARGUMENT_BYTES - 8) // (self.job_bytes + 4), _MAX_JOBS) // 2 * 2


class Job(NamedTuple):
    """A loop, as a kernel runs it."""

    loop: FusedLoop
    blocks: int
    numbers: np.ndarray

    @property
    def operands(self) -> list[View]:
        """Those that are in memory."""
        return [view for view in self.loop.operands if view.buffer.role is not Role.INDEX]


class KernelLaunch(NamedTuple):
    """One launch, whose blocks are shared among its jobs."""

    kernel: Kernel
    jobs: tuple[Job, ...]

    @property
    def reads(self) -> tuple[View, ...]:
        return tuple(view for job in self.jobs for view in job.loop.reads if view.buffer.role is not Role.INDEX)

    @property
    def writes(self) -> tuple[View, ...]:
        return tuple(view for job in self.jobs for view in job.loop.writes)

    @property
    def blocks(self) -> int:
        return sum(job.blocks for job in self.jobs)

    @property
    def source(self) -> str:
        """The kernel's definition, with @ for its number in a module."""
        if len(self.jobs) == 1:
            jobs = "Job@ job;"
            start = ["const Job@& a = all.job;", "const unsigned block = blockIdx.x;"]
        else:
            jobs = f"unsigned starts[{self.kernel.capacity}]; Job@ jobs[{self.kernel.capacity}];"
            start = [
                "const int job = job_of(blockIdx.x, all.starts);",
                "const Job@& a = all.jobs[job];",
                "const unsigned block = blockIdx.x - all.starts[job];",
            ]
        lines = [
            f"struct Job@ {{ {self.kernel.members} }};",
            f"struct Arguments@ {{ const long long* failure; {jobs} }};",
            f'extern "C" __global__ void __launch_bounds__({THREADS}) fused@(const Arguments@ all) {{',
            *indented(start),
            self.kernel.body,
            "}\n",
        ]
        return "\n".join(lines)

    def argument(self, failure: int, address_of: Callable[[View], int]) -> np.ndarray:
        """The kernel's one argument, given the address of the record of failed checks."""
        parts = [np.array(failure, np.uint64).tobytes()]
        spare = self.kernel.capacity - len(self.jobs) if len(self.jobs) > 1 else 0
        if len(self.jobs) > 1:
            starts = accumulate((job.blocks for job in self.jobs[:-1]), initial=0)
            parts.append(np.array([*starts, *[_MAX_BLOCKS] * spare], np.uint32).tobytes())
        for job in self.jobs:
            parts += [np.array(list(map(address_of, job.operands)), np.uint64).tobytes(), job.numbers.tobytes()]
        packed = b"".join(parts) + bytes(spare * self.kernel.job_bytes)
        return np.frombuffer(packed, np.dtype([("words", np.uint64, (len(packed) // 8,))]))


@statement_lines.register
def _launch_lines(launch: KernelLaunch, names: Names) -> Sequence[str]:
    lines = []
    for loop, blocks, _ in launch.jobs:
        geometry = f"{blocks} blocks of {format_shape(launch.kernel.threads)} threads"
        lines += [f"loop {format_shape(loop.shape)} on {geometry}:", *loop_body(loop, names)]
    return lines if len(launch.jobs) == 1 else ["in one launch:", *indented(lines)]


def module_source(sources: Sequence[str]) -> str:
    """The source that defines these kernels as `fused0`, `fused1` and so on."""
    text = "".join(source.replace("@", str(number)) for number, source in enumerate(sources))
    headers = ["prelude.cu", "halves.cu"] if "float16" in text else ["prelude.cu"]  # the second is slow to compile
    return "".join((resources.files(__package__) / name).read_text() for name in headers) + text


def batch_launches(trace: Trace) -> Trace:
    """Each launch joins a later one of the same kernel where it can, as the updates of a model's variables do."""
    end = len(trace.statements)
    later = LaterUses(end)
    next_launch: dict[Kernel, int] = {}
    next_call = end
    kept: dict[int, Statement] = {}
    for position in reversed(range(end)):
        statement = trace.statements[position]
        reads = {view.buffer for view in statement.reads}
        writes = {view.buffer for view in statement.writes}
        if isinstance(statement, KernelLaunch):
            limit = later.limit(reads, writes)
            target = next_launch.get(statement.kernel, end)
            # To wait keeps alive what it is the last to read. That is harmless only if little is allocated meanwhile.
            is_harmless = _is_negligible(reads - later.next_read.keys()) or (
                target < next_call and _is_negligible(writes)
            )
            if target < limit and is_harmless and (joined := _joined(statement, kept[target])):
                kept[position := target] = joined
            else:
                next_launch[statement.kernel] = position
        else:
            next_call = position
        kept.setdefault(position, statement)
        later.note(position, reads, writes)
    return trace.with_statements(reversed(kept.values()))


def _is_negligible(buffers: set[Buffer]) -> bool:
    return sum(buffer.nbytes for buffer in buffers if buffer.array is None) <= _NEGLIGIBLE_BYTES


def _joined(earlier: KernelLaunch, later: Statement) -> KernelLaunch | None:
    assert isinstance(later, KernelLaunch)
    joined = later._replace(jobs=earlier.jobs + later.jobs)
    return joined if len(joined.jobs) <= joined.kernel.capacity and joined.blocks <= _MAX_BLOCKS else None
