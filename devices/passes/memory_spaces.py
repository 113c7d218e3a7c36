"""Decides which memory space each value lies in, and moves the instructions that are better off on the host."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..ir.dtypes import is_host_type
from ..ir.program import Instruction, Program, While
from ..kernels import ContainerUse, kernel_of
from .shape_folding import SMALL, host_inputs, is_count, shape_arithmetic

HOST = "host"  # the memory space of every CPU device; an accelerator's goes by its name


@dataclass(frozen=True)
class Devices:
    """The devices of one run, and what has been decided for all its programs."""

    host: str
    accelerators: Sequence[str]  # only those that the run uses, so that it never waits for the others
    # Stacks and TensorArrays go by the node that makes them: the device of their elements, and the one that they hold.
    of_container: dict[str, str] = field(default_factory=dict)
    held: dict[str, str] = field(default_factory=dict)


class Nested(NamedTuple):
    """A loop's condition or body, and the memory spaces in which it must leave its results."""

    spaces: MemorySpaces
    fetch_spaces: list[str]


class MemorySpaces:
    """A program's instructions with their final devices, and the memory space of each value and of each use of it."""

    def __init__(
        self,
        program: Program,
        devices: Devices,
        feed_spaces: Sequence[str],
        control_values: set[int] | None = None,
        containers: Mapping[int, str] | None = None,
    ) -> None:
        self.program = program
        self.devices = devices
        self.of_value = dict.fromkeys(program.constants, HOST) | dict(zip(program.feeds, feed_spaces, strict=True))
        self.instructions: list[Instruction] = []
        self.needs: list[Sequence[str | None]] = []  # for each instruction, where each input must be; None is anywhere
        self.loops: dict[int, tuple[Nested, Nested]] = {}  # the condition and the body, by the loop's index
        self._control_values = _control_values(program, ()) if control_values is None else control_values
        self._containers = dict(containers or {})  # the node that made each handle
        folded = shape_arithmetic(program)
        for index, instruction in enumerate(program.instructions):
            if isinstance(instruction.form, While):
                self._add_loop(instruction, instruction.form)
            else:
                self._add(instruction, index in folded)

    def _add(self, instruction: Instruction, is_shape_arithmetic: bool) -> None:
        kernel = kernel_of(instruction)
        device = self._device(instruction, is_shape_arithmetic)
        is_accelerated = device in self.devices.accelerators
        space = device if is_accelerated and not is_shape_arithmetic else HOST
        input_space = None if kernel.shape_only and (kernel.opaque or is_accelerated) else space
        positions = range(len(instruction.inputs))
        on_host = kernel.host_positions(len(positions))
        self.instructions.append(instruction._replace(device=device, on_host=is_accelerated and is_shape_arithmetic))
        self.needs.append([HOST if position in on_host else input_space for position in positions])
        self.of_value.update(dict.fromkeys(instruction.outputs, HOST if kernel.host_outputs else space))
        for first in instruction.outputs[:1]:
            if self.program.dtypes[first].hasobject and (maker := self._maker(instruction)):
                self._containers[first] = maker

    def _maker(self, instruction: Instruction) -> str | None:
        """The node that made the container which is an instruction's first result, if it is one."""
        kernel = kernel_of(instruction)
        if kernel.container is ContainerUse.MAKE:
            return instruction.origin.name
        makers = [self._containers[value] for value in instruction.inputs if value in self._containers]
        if kernel.container is ContainerUse.STORE and len(makers) > 1:  # a loop within a loop saves its own stacks
            return self.devices.held.setdefault(makers[0], makers[1])
        if kernel.container is ContainerUse.LOAD and makers:
            return self.devices.held.get(makers[0])
        return makers[0] if makers and kernel.view else None

    def _device(self, instruction: Instruction, is_shape_arithmetic: bool) -> str:
        kernel = kernel_of(instruction)
        device = instruction.device
        cpu = self.devices.host if device in self.devices.accelerators else device
        if kernel.is_collective:  # only its handle lies on the host
            return device
        if kernel.opaque and kernel.host_outputs and not kernel.keeps:  # a question about state, not about values
            return cpu
        if kernel.takes_container:
            return self._container_device(instruction, cpu)
        dtypes = [self.program.dtypes[value] for value in instruction.inputs + instruction.outputs]
        if any(map(is_host_type, dtypes)) and not (is_shape_arithmetic and kernel.only_checks):
            return cpu
        input_spaces = [self.of_value[value] for value in instruction.inputs]
        if is_shape_arithmetic:  # it must not cut a GPU's segment in two, or fetch an array to look at its shape
            nearby = [previous.device for previous in self.instructions[-1:]] + input_spaces
            return next((each for each in nearby if each in self.devices.accelerators), device)
        if set(input_spaces) == {HOST}:
            controls = not self._control_values.isdisjoint(instruction.outputs)
            if kernel.forwards or (controls and _is_bookkeeping(self.program, instruction)):
                return cpu
        return device

    def _container_device(self, instruction: Instruction, cpu: str) -> str:
        """All of a container's elements lie where its first use wants them. Sizes and counters stay on the host."""
        device = instruction.device
        on_host = kernel_of(instruction).host_positions(len(instruction.inputs))
        stored = [value for position, value in enumerate(instruction.inputs) if position not in on_host]
        for element in (*stored, *instruction.outputs)[:1]:
            dtype = self.program.dtypes[element]
            if is_host_type(dtype) or (dtype.kind in "ib" and self.of_value.get(element) == HOST):
                device = cpu
        maker = self._containers.get(instruction.inputs[0], instruction.origin.name)
        return self.devices.of_container.setdefault(maker, device)

    def _add_loop(self, instruction: Instruction, loop: While) -> None:
        carried = len(instruction.outputs)
        spaces, condition, body = self._loop_fixed_point(instruction, loop)
        condition_users = condition._feed_users()
        body_users = body._feed_users()
        for position in range(carried, len(spaces)):  # an invariant is copied once, before the loop
            in_condition = loop.condition.feeds[position]
            in_body = loop.body.feeds[position]
            wanted = condition_users[in_condition] | body_users[in_body]
            if len(wanted) == 1:
                spaces[position] = condition.of_value[in_condition] = body.of_value[in_body] = wanted.pop()
        shared = [condition.of_value[value] for value in loop.condition.fetches[1:]]
        self.loops[len(self.instructions)] = Nested(condition, [HOST, *shared]), Nested(body, spaces[:carried])
        self.instructions.append(instruction)
        self.needs.append(spaces)
        self.of_value.update(zip(instruction.outputs, spaces, strict=False))
        for initial, final in zip(instruction.inputs, instruction.outputs, strict=False):
            if initial in self._containers:
                self._containers[final] = self._containers[initial]

    def _loop_fixed_point(self, instruction: Instruction, loop: While) -> tuple[list[str], MemorySpaces, MemorySpaces]:
        """The spaces of a loop's inputs, condition and body.

        Counters start on the host, and a carried value stays there only if the body leaves it there.
        """
        condition = loop.condition
        body = loop.body
        carried = len(instruction.outputs)
        counters = [result for feed, result in zip(body.feeds, body.fetches, strict=False) if is_count(body, feed)]
        condition_controls = _control_values(condition, condition.fetches[:1])
        body_controls = _control_values(body, counters)
        spaces = [self.of_value[value] for value in instruction.inputs]
        for position, (in_condition, in_body) in enumerate(zip(condition.feeds, body.feeds, strict=False)):
            controls = position < carried or in_condition in condition_controls or in_body in body_controls
            if controls and is_count(body, in_body):
                spaces[position] = HOST

        def analysed(program: Program, feed_spaces: Sequence[str], control_values: set[int]) -> MemorySpaces:
            pairs = zip(instruction.inputs, program.feeds, strict=False)
            containers = {feed: self._containers[value] for value, feed in pairs if value in self._containers}
            return MemorySpaces(program, self.devices, feed_spaces, control_values, containers)

        while True:
            in_test = analysed(condition, spaces, condition_controls)
            shared = [in_test.of_value[value] for value in condition.fetches[1:]]
            in_iteration = analysed(body, spaces + shared, body_controls)
            results = [in_iteration.of_value[value] for value in body.fetches]
            leaving = [position for position in range(carried) if spaces[position] == HOST != results[position]]
            if not leaving:
                return spaces, in_test, in_iteration
            for position in leaving:
                spaces[position] = results[position]

    def _feed_users(self) -> dict[int, set[str]]:
        """The memory spaces in which each feed is needed."""
        users: dict[int, set[str]] = {feed: set() for feed in self.program.feeds}
        uses: list[tuple[int, str | None]] = [(value, self.of_value[value]) for value in self.program.fetches]
        for instruction, needs in zip(self.instructions, self.needs, strict=True):
            uses += zip(instruction.inputs, needs, strict=True)
            uses += [(predicate, HOST) for predicate in instruction.predicates]
        for value, space in uses:
            if space and value in users:
                users[value].add(space)
        return users


def _is_bookkeeping(program: Program, instruction: Instruction) -> bool:
    def is_small(value: int) -> bool:
        size = program.sizes[value]
        return program.dtypes[value].kind in "ib" if size is None else size <= SMALL

    if instruction.effects.stateful or kernel_of(instruction).shape_only:
        return False
    return all(map(is_small, instruction.outputs))


def _control_values(program: Program, host_fetches: Sequence[int]) -> set[int]:
    """Predicates, sizes and counters, and the small values behind them. To get one from a GPU costs a wait."""
    found = set(host_fetches)
    for instruction in reversed(program.instructions):
        found.update(_host_uses(program, instruction))
        if _is_bookkeeping(program, instruction) and not found.isdisjoint(instruction.outputs):
            found.update(instruction.inputs)
    return found


def _host_uses(program: Program, instruction: Instruction) -> Iterator[int]:
    yield from instruction.predicates
    yield from host_inputs(instruction)
    if isinstance(instruction.form, While):
        yield from (value for value in instruction.inputs if is_count(program, value))
