"""A Session's side of a cluster."""

from __future__ import annotations

import secrets
import sys
import threading
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from gpugraph import lowering
from gpugraph.cluster import variable_programs
from gpugraph.cluster.cancellation import Cancellation, current_cancellation
from gpugraph.cluster.dependencies import Prerequisites
from gpugraph.cluster.execution import Execution, together
from gpugraph.cluster.extraction import variables_in
from gpugraph.cluster.link import Link
from gpugraph.cluster.members import LocalMember, Prepared, RemoteMember
from gpugraph.cluster.partitioning import Part, Schedule, partition
from gpugraph.cluster.placement import Placement
from gpugraph.cluster.roster import Roster, Task, addresses_in
from gpugraph.cluster.settings import Settings
from gpugraph.cluster.transport import DaemonThreads, host_and_port
from gpugraph.cluster.workspace import Workspace, devices_of
from gpugraph.devices import Aborted, Cancelled, Origin, Program, deadline, simplify
from gpugraph.formats import protos
from gpugraph.framework import errors
from gpugraph.framework.error_translation import op_error_class
from gpugraph.framework.graph import Graph
from gpugraph.session.config import options_from
from gpugraph.session.targets import GRPC, TARGETS, Target, declared_in

Result = TypeVar("Result")

_OUTSIDER = protos.ServerDef(job_name="localhost", default_session_config={"device_count": {"GPU": 0}})
_CLIENT = Task("", 0)  # the Session's process, where that is not one of the cluster's tasks
_GRACE_SECONDS = 0.25  # past a run's time limit, for a task's own error to come, which names the op


class Client:
    """Plans a Session's runs, and drives them. It contacts a task only when a run first needs that one."""

    def __init__(self, target: str, graph: Graph, config: protos.ConfigProto | None) -> None:
        options_from(config)  # refuses a bad one now
        self.graph = graph
        self._address = target.removeprefix(GRPC).rstrip("/")
        host_and_port(self._address)
        self._settings = Settings()
        self._name = secrets.token_hex(16)
        self._has_config = config is not None
        self._config = _for_tasks(config or protos.ConfigProto())
        self._server = TARGETS.get(target)
        self._workspace = Workspace(self._server or Target(_OUTSIDER), self._config)
        self.runtime = self._workspace.runtime
        self._roster: Roster | None = None
        self._remotes: dict[str, RemoteMember] = {}  # by address
        self._ending = Cancellation()
        self._logged: set[str] = set()
        self._lock = threading.Lock()
        # The collector may run in one of gRPC's threads, which cannot close a channel.
        self._finalizer = weakref.finalize(self, DaemonThreads().submit, _close_links, self._remotes)
        self._finalizer.atexit = False

    def plan(self, subgraph: lowering.Subgraph) -> Plan:
        """Cut a run into parts, and have each task compile its own."""
        program = simplify(lowering.lower(replace(subgraph, marks_late_reads=True)))
        deferred = {op.name for op in lowering.deferred_enqueues(subgraph)}
        return self.guarded(self._plan, program, subgraph.prerequisites, deferred)

    def is_initialized(self, variable: str) -> bool:
        return bool(self._run_once(variable_programs.testing(self.graph._ops[variable]))[0])

    def visit(self, variables: Sequence[str], function: Callable[[Iterator[np.ndarray]], Result]) -> Result:
        """Call `function` with some variables' values. They come in batches, which each task reads at one moment."""
        batches = variable_programs.batches([self.graph._ops[name] for name in variables])
        return function(array for batch in batches for array in self._run_once(variable_programs.reading(batch)))

    def adopt(self, values: Mapping[Origin, np.ndarray]) -> None:
        """Give some variables values; those of each task all at once."""
        ops = [self.graph._ops[node.name] for node in values]
        self._run_once(variable_programs.assigning(ops), list(values.values()))

    def devices(self) -> list[protos.DeviceAttributes]:
        """Those of the Session's own task come first."""
        found = self.guarded(
            self._on_each_task, devices_of, lambda remote: list(remote.describe(lists_devices=True).devices)
        )
        return [device for devices in found for device in devices]

    def reset(self, containers: Sequence[str]) -> None:
        def reset_remote(remote: RemoteMember) -> None:
            remote.describe()
            remote.link.call(protos.TaskRequest(reset={"containers": containers}))

        self.guarded(self._on_each_task, lambda server: server.reset(containers), reset_remote)

    def abort(self, reason: str) -> None:
        self._ending.cancel(errors.AbortedError(None, None, reason))

    def close(self) -> None:
        self._ending.cancel(errors.CancelledError(None, None, "Session has been closed."))
        self.runtime.close()
        with self._lock:
            self._finalizer.detach()
        _close_links(self._remotes)

    def guarded(self, function: Callable[..., Result], *arguments: object) -> Result:
        """Make a call whose waits, on any task, end with the Session, at the time limit, or when one of them fails."""
        cancellation = Cancellation()
        try:
            self.runtime.resources.check()
            with ExitStack() as stack:
                for outer in (self._ending, current_cancellation()):
                    stack.enter_context(outer.calling(cancellation.cancel))
                if (remaining := deadline.remaining()) is not None:
                    late = errors.DeadlineExceededError(None, None, "Timed out waiting for a task of the cluster.")
                    timer = threading.Timer(remaining + _GRACE_SECONDS, cancellation.cancel, [late])
                    timer.daemon = True
                    timer.start()
                    stack.callback(timer.cancel)
                with cancellation.heeded(deadline.current.end):
                    return function(*arguments)
        except Exception as error:
            cause = cancellation.error or error  # the others only follow from the first
            if isinstance(cause, Aborted | Cancelled | TimeoutError):
                raise op_error_class(cause)(None, None, str(cause)) from None
            raise cause from cause.__cause__

    def _run_once(self, program: Program, feeds: Sequence[np.ndarray] = ()) -> list[np.ndarray]:
        return [array for array in self.guarded(self._plan, program, {}, ()).run(feeds) if array is not None]

    def _plan(self, program: Program, prerequisites: Prerequisites, deferred: Collection[str]) -> Plan:
        roster = self._known_roster()
        client = roster.own if self._server else _CLIENT
        placement = Placement(program, self.graph, roster, client)
        schedule = partition(program, placement, prerequisites, client)
        by_task: dict[Task, list[Part]] = {}
        for part in schedule.parts():
            by_task.setdefault(part.task, []).append(part)

        def prepare(task: Task) -> dict[Part, Prepared]:
            member = self._member(task, client)
            return {part: self._prepare(member, part, deferred) for part in by_task[task]}

        prepared: dict[Part, Prepared] = {}
        for some in together([partial(prepare, task) for task in by_task]):
            prepared |= some
        if self._config.log_device_placement:
            self._log(program, placement, prepared.values())
        links = [self._remote(roster.addresses[task], task).link for task in by_task if task != client]
        return Plan(self, schedule, prepared, client, links)

    def _prepare(self, member: LocalMember | RemoteMember, part: Part, deferred: Collection[str]) -> Prepared:
        variables = {name: declared_in(self.graph, name) for name in variables_in(part.program)}
        return member.prepare(part, variables, [name for name in deferred if name in part.program.nodes])

    def _known_roster(self) -> Roster:
        if self._roster is None:
            server = self._server.server_def if self._server else self._remote(self._address, None).describe().server
            if not self._has_config:
                self._config = _for_tasks(server.default_session_config)
            cluster, own = server.cluster, Task.of(server)
            if self._config.HasField("cluster_def"):
                cluster = self._config.cluster_def
                own = _task_at(self._address, cluster)
            self._roster = Roster(cluster, own, self._config.device_filters)
            self._roster.addresses[own] = self._address
            if not self._server:
                self._remotes[self._address].link.task = own
        return self._roster

    def _remote(self, address: str, task: Task | None) -> RemoteMember:
        with self._lock:
            self._ending()
            if address not in self._remotes:
                # A Session's own ClusterDef gives the servers new names.
                expected = None if self._config.HasField("cluster_def") else task
                link = Link(address, self._settings, self._name, task)
                self._remotes[address] = RemoteMember(link, self.runtime.resources, expected)
            return self._remotes[address]

    def _member(self, task: Task, client: Task) -> LocalMember | RemoteMember:
        if task == client:
            return LocalMember(self._workspace, self._config.log_device_placement)
        remote = self._remote(self._known_roster().addresses[task], task)
        remote.open(self._config)
        return remote

    def _on_each_task(self, here: Callable[[Target], Result], there: Callable[[RemoteMember], Result]) -> list[Result]:
        roster = self._known_roster()
        return together(
            [
                partial(here, self._server)
                if self._server and task == roster.own
                else partial(there, self._remote(roster.addresses[task], task))
                for task in sorted(roster.addresses, key=lambda task: task != roster.own)
            ]
        )

    def _log(self, program: Program, placement: Placement, parts: Iterable[Prepared]) -> None:
        devices = {name: device for part in parts for name, device in part.placement.items()}
        for node in program.nodes.values():
            if node.name not in self._logged:
                self._logged.add(node.name)
                device = devices.get(node.name) or f"{placement.of_node(node)}/device:CPU:0"
                sys.stdout.write(f"{node.name}: ({node.type}): {device}\n")


class Plan:
    """A schedule whose parts are ready on their tasks."""

    def __init__(
        self, client: Client, schedule: Schedule, prepared: Mapping[Part, Prepared], here: Task, links: Sequence[Link]
    ) -> None:
        self._client = client
        self._schedule = schedule
        self._prepared = prepared
        self._here = here
        self._links = links
        self.takes_cuda_arrays = [False] * len(schedule.feeds)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self._prepared.values())

    def run(self, feeds: Sequence[np.ndarray]) -> list[np.ndarray | None]:
        """From the feeds to the fetches. Raises OpFailed, or an OpError for a task that is lost."""
        return self._client.guarded(self._run_watching, feeds)

    def _run_watching(self, feeds: Sequence[np.ndarray]) -> list[np.ndarray | None]:
        """A replica that waits for a token on one server must learn that another has lost its gradients."""
        cancellation = current_cancellation()
        try:
            for link in self._links:
                link.watchers.add(cancellation)
            return Execution(self._prepared, self._here).fetch(self._schedule, feeds)
        finally:
            for link in self._links:
                link.watchers.discard(cancellation)


def _for_tasks(config: protos.ConfigProto) -> protos.ConfigProto:
    """A copy. As in TF, a Session that brings its own ClusterDef has its own variables too."""
    copy = protos.ConfigProto()
    copy.CopyFrom(config)
    if config.HasField("cluster_def") and not config.experimental.share_session_state_in_clusterspec_propagation:
        copy.isolate_session_state = True
    return copy


def _task_at(address: str, cluster: protos.ClusterDef) -> Task:
    for task, at in addresses_in(cluster).items():
        if at == address:
            return task
    raise errors.InvalidArgumentError(None, None, f"The config's cluster_def has no task at the target, {address}.")


def _close_links(remotes: dict[str, RemoteMember]) -> None:
    together([remote.link.close for remote in remotes.values()])
    remotes.clear()
