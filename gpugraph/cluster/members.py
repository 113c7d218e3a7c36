"""The tasks as a Session uses them: each can prepare a part, and then run it on values that may lie anywhere."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from gpugraph.cluster.link import Link
from gpugraph.cluster.partitioning import Part
from gpugraph.cluster.roster import Task
from gpugraph.cluster.settings import PROTOCOL
from gpugraph.cluster.workspace import Compiled, Workspace
from gpugraph.devices import Resources, deadline, serialization
from gpugraph.formats import protos
from gpugraph.formats.tensors import shape_to_proto
from gpugraph.framework import errors
from gpugraph.session.run_metadata import Tracing
from gpugraph.session.targets import Declaration

_numbers = count(1)


class _Claim:
    """Stands for a part, or for the results of one of its runs. The task frees that when this is dropped."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.number = next(_numbers)
        self.is_held = True

    def __del__(self) -> None:
        if self.is_held:
            self.link.released.append(self.number)


class Kept(NamedTuple):
    """A result that is still on its task. `array` is a copy, if one was sent too."""

    claim: _Claim
    position: int
    array: np.ndarray | None


Value: TypeAlias = np.ndarray | Kept | None  # None if its branch was not taken


def arrays_of(values: Sequence[Value]) -> list[np.ndarray | None]:
    """The values themselves. Each task that has some of them is asked once."""
    arrays = [value.array if isinstance(value, Kept) else value for value in values]
    missing: dict[Link, dict[int, protos.TaskValue]] = defaultdict(dict)
    for index, value in enumerate(values):
        if isinstance(value, Kept) and value.array is None:
            missing[value.claim.link][index] = protos.TaskValue(run=value.claim.number, position=value.position)
    for link, wanted in missing.items():
        _, taken = link.call(protos.TaskRequest(take={"values": wanted.values()}))
        for index, array in zip(wanted, taken, strict=True):
            arrays[index] = array
    return arrays


class Prepared(Protocol):
    """A part that its task has compiled."""

    placement: Mapping[str, str]  # each node's device, if the Session logs them

    @property
    def nbytes(self) -> int:
        """About the memory that it keeps."""

    def run(self, inputs: Sequence[Value], tracing: Tracing | None) -> Sequence[Value]: ...


class LocalMember:
    """The task in the Session's own process. Nothing for it is serialized."""

    def __init__(self, workspace: Workspace, logs_placement: bool) -> None:
        self._workspace = workspace
        self._logs_placement = logs_placement

    def prepare(self, part: Part, variables: Mapping[str, Declaration], deferred: Collection[str]) -> Prepared:
        return _LocalPart(self._workspace.compile(part.program, variables, deferred), self._logs_placement)


class _LocalPart:
    def __init__(self, compiled: Compiled, logs_placement: bool) -> None:
        self._compiled = compiled
        self.placement: Mapping[str, str] = compiled.placement() if logs_placement else {}

    @property
    def nbytes(self) -> int:
        return self._compiled.executable.nbytes

    def run(self, inputs: Sequence[Value], tracing: Tracing | None) -> Sequence[Value]:
        return self._compiled.run(arrays_of(inputs), tracing)


class RemoteMember:
    """A task in another process. With `expected`, it is an error if some other task answers at the address."""

    def __init__(self, link: Link, resources: Resources, expected: Task | None) -> None:
        self.link = link
        self._resources = resources
        self._expected = expected
        self._is_open = False
        self._opening = threading.Lock()

    def describe(self, lists_devices: bool = False) -> protos.TaskReply:
        """What the task says of itself, once it is up."""
        request = protos.TaskRequest(describe={"protocol": PROTOCOL, "lists_devices": lists_devices})
        reply, _ = self.link.call(request, is_first=True)
        if self._expected not in (None, found := Task.of(reply.server)):
            problem = f"{found} answers in the place of {self.link}. Do all tasks have the same ClusterSpec?"
            raise errors.FailedPreconditionError(None, None, problem)
        return reply

    def open(self, config: protos.ConfigProto) -> None:
        """Make the Session known to the task. That happens only once, so that a restart cannot go unnoticed."""
        self._resources.acquire(self._opening)
        try:
            if not self._is_open:
                self.describe()
                self.link.call(protos.TaskRequest(open={"config": config}))
                self._is_open = True
        finally:
            self._opening.release()

    def prepare(self, part: Part, variables: Mapping[str, Declaration], deferred: Collection[str]) -> Prepared:
        claim = _Claim(self.link)
        request = protos.TaskRequest.Prepare(part=claim.number, deferred=deferred, sends=part.sends, keeps=part.keeps)
        for name, (container, dtype, shape) in variables.items():
            request.variables.add(
                name=name, container=container, dtype=dtype.as_datatype_enum, shape=shape_to_proto(shape._sizes)
            )
        content = np.frombuffer(serialization.to_bytes(part.program), np.uint8)
        reply, _ = self.link.call(protos.TaskRequest(prepare=request), [content])
        return _RemotePart(claim, content.nbytes, dict(reply.placement))


class _RemotePart:
    def __init__(self, claim: _Claim, nbytes: int, placement: Mapping[str, str]) -> None:
        self._claim = claim
        self.nbytes = nbytes
        self.placement = placement

    def run(self, inputs: Sequence[Value], tracing: Tracing | None) -> Sequence[Value]:
        link = self._claim.link
        claim = _Claim(link)
        request = protos.TaskRequest(run={"part": self._claim.number, "run": claim.number})
        if (remaining := deadline.remaining()) is not None:
            request.run.timeout_seconds = max(remaining, 1e-9)  # 0 stands for no limit
        if tracing:
            request.run.trace_level = tracing.level
        sent = [array for value in inputs if (array := _added(request.run, value, link)) is not None]
        reply, arrays = link.call(request, sent)
        if tracing:
            tracing.traces.append(reply.trace)
        received = iter(arrays)
        outputs: list[Value] = []
        claim.is_held = False
        for position, value in enumerate(reply.values):
            array = next(received) if value.is_sent else None
            outputs.append(Kept(claim, position, array) if value.run else array)
            claim.is_held |= bool(value.run)
        return outputs


def _added(request: protos.TaskRequest.Run, value: Value, link: Link) -> np.ndarray | None:
    """Name an input in a request, and give the array to send for it. A task fetches a kept value from its holder."""
    if not isinstance(value, Kept):
        request.inputs.add(is_sent=value is not None)
        return value
    holder = value.claim.link
    request.inputs.add(run=value.claim.number, position=value.position, holder="" if holder is link else holder.address)
    return None
