"""One Session's share of one task, whether that is in the Session's own process or in another."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import numpy as np

from gpugraph.cluster.extraction import instructions_in
from gpugraph.cluster.roster import Task
from gpugraph.devices import Aborted, OpFailed, Program
from gpugraph.devices.kernels import KERNELS
from gpugraph.formats import protos
from gpugraph.framework.op_def import OP_DEFS
from gpugraph.session.deferral import run_deferring
from gpugraph.session.device_lib import attributes_of
from gpugraph.session.run_metadata import Tracing, filled
from gpugraph.session.targets import LOCAL_TASK, Declaration, Target

Arrays = Sequence[np.ndarray | None]  # None for a value whose branch was not taken


class Workspace:
    """The Session's view of the task's variables, its own queues and iterators there, and the state of its nodes."""

    def __init__(self, target: Target, config: protos.ConfigProto) -> None:
        self._task = Task.of(target.server_def)
        self._declarations: dict[str, Declaration] = {}
        # The Session logs the placement itself, for all tasks.
        own = protos.ConfigProto(
            allow_soft_placement=config.allow_soft_placement, isolate_session_state=config.isolate_session_state
        )
        self.runtime = target.attach(self, own, self._declarations.__getitem__)

    def compile(self, program: Program, variables: Mapping[str, Declaration], deferred: Collection[str]) -> Compiled:
        """Make a part ready to run. It waits for the enqueues `deferred` only at its end."""
        self.runtime.resources.check()
        self._declarations.update(variables)
        for instruction in instructions_in(program):
            if instruction.form.op not in KERNELS:
                OP_DEFS.get(instruction.form.op)  # imports its family, as building the node would have done
        return Compiled(self, program, deferred, self._task)

    def _abort(self, reason: str) -> None:
        self.runtime.resources.end(Aborted, reason)


class Compiled:
    """A part that is ready to run."""

    def __init__(self, workspace: Workspace, program: Program, deferred: Collection[str], task: Task) -> None:
        self._resources = workspace.runtime.resources
        self._task = task
        self._dtypes = [program.dtypes[feed] for feed in program.feeds]
        self.executable = workspace.runtime.compile(program)
        self._run: Callable[[Sequence[np.ndarray]], list[np.ndarray]] = self.executable.run
        if origins := {name: program.nodes[name] for name in deferred}:
            self._run = partial(run_deferring, origins, self._run)

    def placement(self) -> dict[str, str]:
        """The device of each node that has an instruction."""
        walk = self.executable.program.walk()
        return {each.origin.name: on_task(each.device, self._task) for _, each in walk if each.origin.name}

    def run(self, inputs: Arrays, tracing: Tracing | None) -> Arrays:
        """The part's outputs. Raises OpFailed."""
        self._resources.check()
        if len(inputs) != len(self._dtypes):
            raise ValueError(f"The part takes {len(self._dtypes)} inputs, not {len(inputs)}.")
        feeds = list(map(_as_feed, inputs, self._dtypes))
        try:
            return self._traced(feeds, tracing) if tracing else self._run(feeds)
        except OpFailed as failure:
            failure.device = on_task(failure.device, self._task)
            raise

    def _traced(self, feeds: Sequence[np.ndarray], tracing: Tracing) -> Arrays:
        metadata = protos.RunMetadata()
        with filled(metadata, protos.RunOptions(trace_level=tracing.level)):
            outputs = self._run(feeds)
        for stats in metadata.step_stats.dev_stats:
            stats.device = on_task(stats.device, self._task)
        tracing.traces.append(metadata.step_stats)
        return outputs


def _as_feed(array: np.ndarray | None, dtype: np.dtype) -> np.ndarray:
    if array is None:  # only instructions that will be skipped take it, but it may be copied to a GPU first
        return np.full((), b"", object) if dtype.hasobject else np.zeros((), dtype)
    if array.dtype != dtype:
        raise ValueError(f"The part takes an input of {dtype}, not of {array.dtype}.")
    return array


def on_task(device: str, task: Task) -> str:
    """The name, in the cluster, of a device of a task's Runtime."""
    return device and str(task) + device.removeprefix(LOCAL_TASK)


def devices_of(target: Target) -> list[protos.DeviceAttributes]:
    """A task's devices."""
    devices = attributes_of(target.runtime)
    for device in devices:
        device.name = on_task(device.name, Task.of(target.server_def))
    return devices
