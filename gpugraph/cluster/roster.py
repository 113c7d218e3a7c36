"""The tasks that a Session may use, and their addresses."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from gpugraph.devices import DeviceSpec
from gpugraph.formats import protos
from gpugraph.framework import errors


class Task(NamedTuple):
    """One process of a cluster."""

    job: str
    number: int

    @classmethod
    def of(cls, server: protos.ServerDef) -> Task:
        return cls(server.job_name, server.task_index)

    def fits(self, request: DeviceSpec) -> bool:
        return request.job in (None, self.job) and request.task in (None, self.number) and not request.replica

    def __str__(self) -> str:
        return f"/job:{self.job}/replica:0/task:{self.number}"


def addresses_in(cluster: protos.ClusterDef) -> dict[Task, str]:
    """Each task's address, in the order of their names."""
    return dict(sorted((Task(job.name, number), at) for job in cluster.job for number, at in job.tasks.items()))


class Roster:
    """`own` is the task of the Session's target, which no filter hides."""

    def __init__(self, cluster: protos.ClusterDef, own: Task, device_filters: Iterable[str] = ()) -> None:
        self.own = own
        try:
            filters = [DeviceSpec.from_string(each) for each in device_filters]
        except ValueError as error:
            raise errors.InvalidArgumentError(None, None, f"One of device_filters is not a device: {error}") from None
        everything = addresses_in(cluster)
        self.addresses = {
            task: at for task, at in everything.items() if task == own or not filters or any(map(task.fits, filters))
        }
        self.is_filtered = len(self.addresses) < len(everything)
        self._matches: dict[str, list[Task]] = {}

    def matching(self, request: str) -> list[Task]:
        """The tasks that a device's name, whole or partial, allows."""
        if request not in self._matches:
            spec = DeviceSpec.from_string(request)
            self._matches[request] = [task for task in self.addresses if task.fits(spec)]
        return self._matches[request]
