"""Decides which device each node of a run belongs to."""

from __future__ import annotations

import sys
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..backends.base import Backend
from ..ir.errors import StepFailed
from ..ir.program import Origin, Program, Step
from ..kernels import KERNELS
from ..support.device_spec import DeviceSpec
from ..support.options import Options

# TF accepts the op types that begin so on a GPU. Their work is done on the host.
_ALLOWED_ON_GPU = (
    *("Assert", "Print", "Iterator", "MakeIterator", "OneShotIterator", "FFT", "IFFT", "NonMaxSuppression"),
    *("Queue", "Reader"),  # these follow their handle, wherever they are built
)


def all_steps(program: Program) -> Iterator[tuple[Program, Step]]:
    """The steps of a program and of those nested in it, each with its program."""
    pending = [program]
    while pending:
        program = pending.pop()
        for step in program.steps:
            yield program, step
            if step.op == "While":
                pending += step.attrs.values()


def all_on(program: Program, device: str) -> Program:
    """The program with every step on one device."""
    at, new, steps = Step._fields.index("device"), tuple.__new__, []
    for step in program.steps:
        if step.op == "While":
            step = step._replace(attrs={name: all_on(part, device) for name, part in step.attrs.items()})
        steps.append(new(Step, (*step[:at], device, *step[at + 1 :])))  # a third of the time of `_replace`
    return replace(program, steps=tuple(steps))


class Placer:
    """One Session's decisions. A variable, or a node with state, stays on the device that it first got."""

    def __init__(self, backends: Sequence[Backend], options: Options) -> None:
        self._options = options
        self._names = [backend.name for backend in backends]
        self._cpus = [backend.name for backend in backends if backend.kind == "CPU"]
        self._preferred = [name for name in self._names if name not in self._cpus] + self._cpus
        self._matches: dict[str, list[str]] = {}
        self._logged: set[str] = set()
        self.homes: dict[str, str] = {}
        self.lock = threading.Lock()  # held to assign devices

    def check_requests(self, nodes: Mapping[str, Origin]) -> bool:
        """The quick way, for a Session with one device: whether every node can simply go there."""
        if len(self._names) > 1 or self._options.log_device_placement:
            return False
        return all(map(self._matching, {node.device for node in nodes.values()}))

    def assign(self, program: Program) -> dict[str, str]:
        """The device of each node. Only the nodes that the run needs are looked at."""
        needs = _Needs(program)
        devices: dict[str, str] = {}
        for names in _groups(needs.nodes, needs.updated):
            members = [needs.nodes[name] for name in names if name in needs.nodes]
            device = self._group_device(names, members, needs)
            for node in members:
                devices[node.name] = self._member_device(node, device, needs)
            if not needs.stateful.isdisjoint(names):  # also for a leader that this run does not need
                for name in names:
                    if name in needs.stateful or name not in needs.nodes:
                        self.homes.setdefault(name, devices.get(name, device))
        for name, variables in needs.updated.items():
            devices[name] = self._updater_device(needs.nodes[name], {devices[each] for each in variables}, needs)
        if self._options.log_device_placement:
            self._log(needs.nodes.values(), devices)
        return devices

    def assign_variables(self, holds_strings: Mapping[Origin, bool]) -> dict[str, str]:
        """The devices of variables that get their values outside a run."""
        reads = tuple(Step("Read", (), (value,), {}, node) for value, node in enumerate(holds_strings))
        dtypes = tuple(np.dtype(object if strings else bool) for strings in holds_strings.values())
        return self.assign(Program(dtypes, (), {}, (), reads, (), {}))

    def _matching(self, request: str) -> list[str]:
        """The devices that fit a request, best first. Soft placement gives up the number, and then the type too."""
        if request not in self._matches:
            spec, (job, task) = DeviceSpec.from_string(request), self._options.task
            if spec.job in (None, job) and spec.task in (None, task):
                spec = spec.replace(job=None, task=None)
            attempts = [spec]
            if self._options.allow_soft_placement:
                attempts += [spec.replace(device_index=None), spec.replace(device_index=None, device_type=None)]
            fitting = ([name for name in self._preferred if each.matches(name)] for each in attempts)
            self._matches[request] = next(filter(None, fitting), [])
        return self._matches[request]

    def _candidates(self, node: Origin) -> list[str]:
        if not (candidates := self._matching(node.device)):
            wants_gpu = DeviceSpec.from_string(node.device).device_type == "GPU"
            hint = " `gpugraph devices` says why a GPU is missing." if wants_gpu else ""
            raise self._refusal(node, "Make sure that the device exists." + hint)
        return candidates

    def _group_device(self, names: Sequence[str], members: Sequence[Origin], needs: _Needs) -> str:
        # As in TF, an update goes to its variable whatever it asks for.
        asking = [node for node in members if node.device and node.name not in needs.updated]
        asking.sort(key=lambda node: node.name not in needs.stateful)
        candidates = self._preferred
        for node in asking:
            fitting = self._candidates(node)
            if shared := [name for name in candidates if name in fitting]:
                candidates = shared
            elif not self._options.allow_soft_placement:
                raise self._refusal(node, f"It must sit with {asking[0].name}, which is on {candidates[0]}.")
        if home := next((self.homes[name] for name in names if name in self.homes), None):
            if home not in candidates and not self._options.allow_soft_placement:
                node = next(node for node in asking if home not in self._matching(node.device))
                if node.name not in needs.strings:
                    raise self._refusal(node, f"It must sit with a variable that is on {home}.")
            return home
        return candidates[0]

    def _member_device(self, node: Origin, device: str, needs: _Needs) -> str:
        if node.name in self.homes:
            return self.homes[node.name]
        if device in self._cpus or not (node.name in needs.host_only or node.name in needs.strings):
            return device
        is_excused = self._options.allow_soft_placement or node.type.startswith(_ALLOWED_ON_GPU)
        if node.name in needs.host_only and not is_excused and self._matching(node.device)[-1:] != self._cpus[-1:]:
            raise self._refusal(node, f"No supported kernel for GPU devices is available: {node.type} needs the CPU.")
        return self._cpus[0]

    def _updater_device(self, node: Origin, homes: set[str], needs: _Needs) -> str:
        if not homes.issubset(self._cpus) and (len(homes) > 1 or node.name in needs.host_only):
            reason = f"It cannot update variables that are on {' and '.join(sorted(homes))}."
            raise StepFailed(ValueError(f"Cannot assign a device for operation {node.name}: {reason}"), node)
        return min(homes)

    def _refusal(self, node: Origin, reason: str) -> StepFailed:
        problem = (
            f"Cannot assign a device for operation {node.name}: it was explicitly assigned to {node.device} but "
            f"available devices are [ {', '.join(self._names)} ]. {reason}"
        )
        if not self._options.allow_soft_placement:
            problem += " With allow_soft_placement=True, an op moves to a device that can run it."
        return StepFailed(ValueError(problem), node)

    def _log(self, nodes: Iterable[Origin], devices: Mapping[str, str]) -> None:
        fresh = [node for node in nodes if node.name not in self._logged]
        self._logged.update(node.name for node in fresh)
        fresh.sort(key=lambda node: node.type in ("Const", "Placeholder"))
        sys.stdout.write("".join(f"{node.name}: ({node.type}): {devices[node.name]}\n" for node in fresh))


class _Needs:
    """What a program's steps demand of the nodes that they come from."""

    def __init__(self, program: Program) -> None:
        self.nodes = dict(program.nodes)
        self.host_only: set[str] = set()
        self.strings: set[str] = set()
        self.stateful: set[str] = set()
        self.updated: dict[str, tuple[str, ...]] = {}  # the variables that each node changes
        for owner, step in all_steps(program):
            name, kernel = step.origin.name, KERNELS[step.op]
            self.nodes.setdefault(name, step.origin)
            if step.op == "While":
                continue
            if kernel.host_only:
                self.host_only.add(name)
            if "handle" not in kernel.host_inputs and any(
                owner.dtypes[v].hasobject for v in step.inputs + step.outputs
            ):
                self.strings.update((name, *step.writes))
            if step.op == "Read" or kernel.state:
                self.stateful.add(name)
            if step.writes:
                self.updated[name] = step.writes
                self.stateful.update(step.writes)


def _groups(nodes: Mapping[str, Origin], updated: Mapping[str, Sequence[str]]) -> Iterable[list[str]]:
    """The names of the nodes that should share a device, and of their leaders."""
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while (parent := parents.setdefault(name, name)) != name:
            parents[name] = parents[parent]
            name = parent
        return name

    for name, node in nodes.items():
        root(name)
        for other in (*node.colocated_with, *updated.get(name, ())):
            parents[root(name)] = root(other)
    groups = defaultdict(list)
    for name in parents:
        groups[root(name)].append(name)
    return groups.values()
