"""Runs a schedule: one stage after another, and the members of a stage side by side."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from gpugraph.cluster.cancellation import Cancellation, current_cancellation
from gpugraph.cluster.members import Kept, Prepared, Value, arrays_of
from gpugraph.cluster.partitioning import Loop, Part, Schedule
from gpugraph.cluster.roster import Task
from gpugraph.cluster.transport import DaemonThreads
from gpugraph.devices import deadline
from gpugraph.session import run_metadata

Result = TypeVar("Result")

_threads = DaemonThreads()


def together(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Do some jobs at once, the last in this thread. The first to fail cancels the run, and so the others."""
    if len(jobs) < 2:
        return [job() for job in jobs]
    cancellation = current_cancellation()
    do = partial(_do, cancellation, deadline.current.end)
    futures = [_threads.submit(do, job) for job in jobs[:-1]]
    last = do(jobs[-1])
    return [*(future.result() for future in futures), last]


def _do(cancellation: Cancellation, end: float | None, job: Callable[[], Result]) -> Result:
    try:
        with cancellation.heeded(end):
            return job()
    except BaseException as error:
        cancellation.cancel(error)
        raise


class Execution:
    """One run."""

    def __init__(self, prepared: Mapping[Part, Prepared], client: Task) -> None:
        self._prepared = prepared
        self._client = client
        self._tracing = run_metadata.current.tracing

    def fetch(self, schedule: Schedule, feeds: Sequence[np.ndarray]) -> list[np.ndarray | None]:
        """The fetched arrays, which are the caller's own."""
        arrays = arrays_of(self._run(schedule, feeds))
        taken = {*schedule.feeds, *schedule.constants}
        # A loop may hand on what it was given.
        taken.update(
            value for stage in schedule.stages for each in stage if isinstance(each, Loop) for value in each.outputs
        )
        for position, (value, array) in enumerate(zip(schedule.fetches, arrays, strict=True)):
            if value in taken and array is not None:
                arrays[position] = array.copy()
            taken.add(value)
        return arrays

    def _run(self, schedule: Schedule, feeds: Sequence[Value]) -> list[Value]:
        values: dict[int | None, Value] = {None: None}
        values.update(schedule.constants.items())
        values.update(zip(schedule.feeds, feeds, strict=True))
        for stage in schedule.stages:
            # The part of this process runs in the caller's thread, as it would without a cluster.
            members = sorted(stage, key=lambda each: isinstance(each, Part) and each.task == self._client)
            results = together([partial(self._outputs_of, member, values) for member in members])
            for member, outputs in zip(members, results, strict=True):
                values.update(zip(member.outputs, outputs, strict=True))
        return [values[value] for value in schedule.fetches]

    def _outputs_of(self, member: Part | Loop, values: Mapping[int | None, Value]) -> Sequence[Value]:
        inputs = [values[value] for value in member.inputs]
        if isinstance(member, Part):
            return self._prepared[member].run(inputs, self._tracing)
        if not all(_outcome(values[predicate]) is outcome for predicate, outcome in member.guard):
            return [None] * len(member.outputs)
        carried = len(member.outputs)
        while True:
            holds, *shared = self._run(member.condition, inputs)
            if not _outcome(holds):
                return inputs[:carried]
            inputs[:carried] = self._run(member.body, inputs + shared)
            deadline.poll()


def _outcome(predicate: Value) -> bool | None:
    (array,) = arrays_of([predicate]) if isinstance(predicate, Kept) else [predicate]
    return None if array is None else bool(array)
