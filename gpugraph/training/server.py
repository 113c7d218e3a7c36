"""Clusters as programs describe them, and the Server that is one of their tasks."""

from __future__ import annotations

import itertools
import logging
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from gpugraph.devices import DeviceSpec
from gpugraph.formats import protos
from gpugraph.framework import errors
from gpugraph.framework.operation import Operation
from gpugraph.session.targets import TARGETS, Target

if TYPE_CHECKING:
    from gpugraph.cluster.listener import Listener

# For each job, its tasks' addresses: in order, or by task number.
Jobs = Mapping[str, Sequence[str] | Mapping[int, str]]
_TABLES = ("MutableHashTable", "MutableHashTableOfTensors", "MutableDenseHashTable")
_PS_OPS = ("Variable", "VariableV2", "VarHandleOp", *_TABLES, *(f"{each}V2" for each in _TABLES))
_local_numbers = itertools.count()


class ClusterSpec:
    """Jobs and the addresses of their tasks. Made from a ClusterDef, or a dict whose values are lists or dicts."""

    def __init__(self, cluster: ClusterSpec | protos.ClusterDef | Jobs) -> None:
        if isinstance(cluster, ClusterSpec):
            cluster = cluster.as_dict()
        elif isinstance(cluster, protos.ClusterDef):
            cluster = {job.name: dict(job.tasks) for job in cluster.job}
        elif not isinstance(cluster, Mapping):
            raise TypeError("A ClusterSpec is made from a ClusterDef, or from a dict of each job's addresses.")
        self._jobs: dict[str, dict[int, str]] = {}
        for job, tasks in cluster.items():
            if not isinstance(tasks, list | tuple | Mapping):
                raise TypeError(f"The job {job!r} needs its addresses as a list, or as a dict by task index.")
            self._jobs[job] = dict(sorted(tasks.items()) if isinstance(tasks, Mapping) else enumerate(tasks))
        self.as_cluster_def()  # refuses names and addresses that are not strings

    @property
    def jobs(self) -> list[str]:
        """The names of the jobs."""
        return list(self._jobs)

    def as_dict(self) -> dict[str, list[str] | dict[int, str]]:
        """Each job's addresses: a list, or a dict by task number if the numbers have gaps."""
        return {
            job: list(tasks.values()) if tasks and max(tasks) + 1 == len(tasks) else dict(tasks)
            for job, tasks in self._jobs.items()
        }

    def as_cluster_def(self) -> protos.ClusterDef:
        """The cluster as a ClusterDef."""
        return protos.ClusterDef(job=[{"name": job, "tasks": self._jobs[job]} for job in sorted(self._jobs)])

    def num_tasks(self, job_name: str) -> int:
        """How many tasks a job has."""
        return len(self._tasks(job_name))

    def task_indices(self, job_name: str) -> list[int]:
        """The numbers of a job's tasks."""
        return list(self._tasks(job_name))

    def task_address(self, job_name: str, task_index: int) -> str:
        """One task's address."""
        if task_index not in self._tasks(job_name):
            raise ValueError(f"The job {job_name!r} has no task {task_index!r}")
        return self._jobs[job_name][task_index]

    def job_tasks(self, job_name: str) -> list[str | None]:
        """A job's addresses by task number, with None in the gaps."""
        tasks = self._tasks(job_name)
        return [tasks.get(index) for index in range(max(tasks, default=-1) + 1)]

    def _tasks(self, job_name: str) -> dict[int, str]:
        if job_name not in self._jobs:
            raise ValueError(f"No such job in cluster: {job_name!r}")
        return self._jobs[job_name]

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ClusterSpec) and self._jobs == other._jobs

    def __repr__(self) -> str:
        return f"ClusterSpec({dict(sorted(self.as_dict().items()))!r})"


class Server:
    """One task of a cluster. Its Sessions share their variables, and the queues that have a `shared_name`.

    It listens on the task's address, for holders of the cluster's key. A cluster's only task, if its port is 0, serves
    this process alone and opens no socket.
    """

    def __init__(
        self,
        server_or_cluster_def: protos.ServerDef | ClusterSpec | protos.ClusterDef | Jobs,
        job_name: str | None = None,
        task_index: int | None = None,
        protocol: str | None = None,
        config: protos.ConfigProto | None = None,
        start: bool = True,
    ) -> None:
        given = server_or_cluster_def
        if isinstance(given, protos.ServerDef):
            job_name = given.job_name if job_name is None else job_name
            task_index = given.task_index if task_index is None else task_index
            if config is None and given.HasField("default_session_config"):
                config = given.default_session_config
            protocol = protocol or given.protocol
            given = given.cluster
        cluster = ClusterSpec(given)
        if protocol not in (None, "", "grpc"):
            raise errors.NotFoundError(None, None, f"There is no server for the protocol {protocol!r}. Use 'grpc'.")
        job, index = _own_task(cluster, job_name, task_index)
        self.server_def = protos.ServerDef(
            cluster=cluster.as_cluster_def(),
            job_name=job,
            task_index=index,
            protocol="grpc",
            default_session_config=config,
        )
        state = Target(protos.ServerDef.FromString(self.server_def.SerializeToString()))
        is_alone = sum(map(cluster.num_tasks, cluster.jobs)) == 1
        self._listener = _listener_for(state, cluster.task_address(job, index), is_alone)
        self.target = self._listener.target if self._listener else f"inprocess://{next(_local_numbers)}"
        TARGETS[self.target] = state
        if start:
            self.start()

    def start(self) -> None:
        """Begin to answer other processes, unless it has begun."""
        if self._listener:
            self._listener.start()

    def join(self) -> None:
        """Serve until the process is interrupted."""
        self.start()
        never = threading.Event()
        while not never.wait(1):  # Windows sees Ctrl-C only between waits
            pass

    @staticmethod
    def create_local_server(config: protos.ConfigProto | None = None, start: bool = True) -> Server:
        """A Server that is a cluster by itself, as the job `localhost`."""
        return Server({"localhost": ["localhost:0"]}, config=config, start=start)


def _own_task(cluster: ClusterSpec, job: str | None, index: int | None) -> tuple[str, int]:
    """A Server's job and task number. Either may be left out where there is no choice."""
    if job is None and len(cluster.jobs) == 1:
        (job,) = cluster.jobs
    if job is None or job not in cluster.jobs:
        raise ValueError(f"A Server needs the name of one of the jobs of {cluster}, but has job_name={job!r}.")
    if index is None and cluster.num_tasks(job) == 1:
        (index,) = cluster.task_indices(job)
    if index is None:
        raise ValueError(f"A Server of the job {job!r} needs a task_index, one of {cluster.task_indices(job)}.")
    if index not in cluster.task_indices(job):
        problem = f"The job {job!r} has no task_index={index!r}, but only {cluster.task_indices(job)}."
        raise errors.InvalidArgumentError(None, None, problem)
    return job, index


def _listener_for(state: Target, address: str, is_alone: bool) -> Listener | None:
    if is_alone and address.endswith(":0"):
        return None
    try:
        from gpugraph.cluster.listener import Listener
    except ImportError as error:
        if not is_alone:
            raise
        logging.getLogger("tensorflow").warning("The Server serves only this process, and not %s. %s", address, error)
        return None
    return Listener(state, address)


def replica_device_setter(
    ps_tasks: int = 0,
    ps_device: str = "/job:ps",
    worker_device: str = "/job:worker",
    merge_devices: bool = True,
    cluster: ClusterSpec | protos.ClusterDef | Jobs | None = None,
    ps_ops: Iterable[str] | None = None,
    ps_strategy: Callable[[Operation], int] | None = None,
) -> Callable[[Operation], str] | None:
    """A function for `tf.device` that puts variables round-robin on the parameter servers, and the rest on the worker.

    It is None if there are no parameter servers. `ps_strategy` chooses the task for each op of the types `ps_ops`.
    """
    ps = DeviceSpec.from_string(ps_device or "")
    if cluster is not None:
        ps_tasks = len(ClusterSpec(cluster).as_dict().get(ps.job or "", ()))
    if not ps_tasks:
        return None
    if not (ps_strategy is None or callable(ps_strategy)):
        raise TypeError("ps_strategy must be callable")
    round_robin = itertools.cycle(range(ps_tasks))
    choose_task = ps_strategy or (lambda op: next(round_robin))
    ps_types = _PS_OPS if ps_ops is None else tuple(ps_ops)

    def device_of(op: Operation) -> str:
        if op.device and not merge_devices:
            return op.device
        asked = DeviceSpec.from_string(op.device)
        if not ps_device or op.type not in ps_types:
            default = DeviceSpec.from_string(worker_device or "")
        else:
            default = ps.replace(task=choose_task(op)) if ps.job and asked.job in (None, ps.job) else ps
        return default.make_merged_spec(asked).to_string()

    return device_of
