"""Decides which device each node of a run belongs to."""

from __future__ import annotations

import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..ir.dtypes import is_host_type
from ..ir.errors import OpFailed
from ..ir.program import Effects, Instruction, Origin, Program, Read, While
from ..kernels import kernel_of
from ..support.device_spec import DeviceSpec
from ..support.options import Options


def place(program: Program, placer: Placer) -> Program:
    """Give each instruction the device of its node. The host drives the loops."""
    if placer.has_no_choice(program.nodes):
        return _placed(program, lambda node: placer.host, placer.host)
    with placer.lock:
        devices = placer.assign(program)
    return _placed(program, devices.__getitem__, placer.host)


def _placed(program: Program, device_of: Callable[[str], str], host: str) -> Program:
    instructions = []
    for form, inputs, outputs, origin, guard, effects, *_ in program.instructions:
        device = host if isinstance(form, While) else device_of(origin.name)
        instructions.append(Instruction(form, inputs, outputs, origin, guard, effects, device))
    placed = replace(program, instructions=tuple(instructions))
    return placed.with_programs(lambda nested: _placed(nested, device_of, host))


class Placer:
    """One Session's decisions. A variable, or a node with state, stays on the device that it first got."""

    def __init__(self, cpus: Sequence[str], accelerators: Sequence[str], options: Options) -> None:
        self.host = cpus[0]
        self.accelerators = accelerators  # the devices with memory of their own
        self._options = options
        self._names = [*cpus, *accelerators]
        self._cpus = cpus
        self._preferred = [*accelerators, *cpus]
        self._matches: dict[str, list[str]] = {}
        self._logged: set[str] = set()
        self.homes: dict[str, str] = {}
        self.lock = threading.Lock()  # held to assign devices

    def with_options(self, options: Options) -> Placer:
        """A Placer that shares this one's decisions, and makes new ones by other options."""
        placer = Placer(self._cpus, self.accelerators, options)
        placer.homes = self.homes
        placer.lock = self.lock
        return placer

    def has_no_choice(self, nodes: Mapping[str, Origin]) -> bool:
        """The quick way, for a Session with one device: whether every node can simply go there."""
        if len(self._names) > 1 or self._options.log_device_placement:
            return False
        return all(map(self._matching, {node.device for node in nodes.values()}))

    def assign(self, program: Program) -> dict[str, str]:
        """The device of each node. Only the nodes that the run needs are looked at."""
        needs = _Needs(program)
        devices: dict[str, str] = {}
        for names in _colocation_groups(needs.nodes, needs.updated):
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
        reads = tuple(
            Instruction(Read(node.name), (), (value,), node, effects=Effects(stateful=True, reads=(node.name,)))
            for value, node in enumerate(holds_strings)
        )
        dtypes = tuple(np.dtype(object if strings else bool) for strings in holds_strings.values())
        return self.assign(Program(dtypes, (), {}, (), reads, (), {}))

    def _matching(self, request: str) -> list[str]:
        """The devices that fit a request, best first. Soft placement gives up the number, and then the type too."""
        if request not in self._matches:
            spec = DeviceSpec.from_string(request)
            (job, task) = self._options.task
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
        if (
            node.name in needs.refused_on_gpu
            and not self._options.allow_soft_placement
            and self._cpus[-1] not in self._matching(node.device)[-1:]
        ):
            raise self._refusal(node, f"No supported kernel for GPU devices is available: {node.type} needs the CPU.")
        return self._cpus[0]

    def _updater_device(self, node: Origin, homes: set[str], needs: _Needs) -> str:
        if not homes.issubset(self._cpus) and (len(homes) > 1 or node.name in needs.host_only):
            reason = f"It cannot update variables that are on {' and '.join(sorted(homes))}."
            raise OpFailed(ValueError(f"Cannot assign a device to '{node.name}': {reason}"), node)
        return min(homes)

    def _refusal(self, node: Origin, reason: str) -> OpFailed:
        problem = (
            f"Cannot assign a device to '{node.name}': it is assigned to {node.device}, "
            f"and the session has [ {', '.join(self._names)} ]. {reason}"
        )
        if not self._options.allow_soft_placement:
            problem += " With allow_soft_placement=True, an op moves to a device that can run it."
        return OpFailed(ValueError(problem), node)

    def _log(self, nodes: Iterable[Origin], devices: Mapping[str, str]) -> None:
        fresh = [node for node in nodes if node.name not in self._logged]
        self._logged.update(node.name for node in fresh)
        fresh.sort(key=lambda node: node.type in ("Const", "Placeholder"))
        sys.stdout.write("".join(f"{node.name}: ({node.type}): {devices[node.name]}\n" for node in fresh))


class _Needs:
    """What a program's instructions demand of the nodes that they come from."""

    def __init__(self, program: Program) -> None:
        self.nodes = dict(program.nodes)
        self.host_only: set[str] = set()
        self.refused_on_gpu: set[str] = set()  # those of the host-only nodes that may not even ask for one
        self.strings: set[str] = set()
        self.stateful: set[str] = set()
        self.updated: dict[str, tuple[str, ...]] = {}  # the variables that each node changes
        for owner, instruction in program.walk():
            self.nodes.setdefault(instruction.origin.name, instruction.origin)
            if not isinstance(instruction.form, While):
                self._add(owner, instruction)

    def _add(self, program: Program, instruction: Instruction) -> None:
        name = instruction.origin.name
        kernel = kernel_of(instruction)
        writes = instruction.effects.writes
        if kernel.host_only:
            self.host_only.add(name)
            if not kernel.may_ask_for_gpu:
                self.refused_on_gpu.add(name)
        has_host_types = any(is_host_type(program.dtypes[value]) for value in instruction.inputs + instruction.outputs)
        if has_host_types and not kernel.takes_container:
            self.strings.update((name, *writes))
        if isinstance(instruction.form, Read) or kernel.state:
            self.stateful.add(name)
        if writes:
            self.updated[name] = writes
            self.stateful.update(writes)


def _colocation_groups(nodes: Mapping[str, Origin], updated: Mapping[str, Sequence[str]]) -> Iterable[list[str]]:
    """The names of the nodes that should share a device, and of their leaders: union-find with path halving."""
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
