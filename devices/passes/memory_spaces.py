"""Decides where each step runs and each value lies, once the nodes have their devices."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..ir.program import Program, Step
from ..kernels import KERNELS
from .shape_folding import SMALL, is_count, shape_steps

HOST = "host"  # where the values of every CPU device lie; a GPU's lie at its name
_FORWARDING = ("Identity", "IdentityN", "Merge")
_NEW_CONTAINERS = ("StackV2", "TensorArrayV3")


@dataclass(frozen=True)
class Devices:
    """A Session's devices, and what has been decided for one run."""

    of_node: Mapping[str, str]
    host: str
    gpus: Sequence[str]  # only those that the run uses, so that it never waits for the others
    scratch_bytes: int  # that a kernel on a GPU may use for a part of its work
    # Stacks and TensorArrays go by the node that makes them: the device of their elements, and the one that they hold.
    of_container: dict[str, str] = field(default_factory=dict)
    held: dict[str, str] = field(default_factory=dict)


class Residence:
    """A program's steps with their devices, and the place of each value and of each use of it."""

    def __init__(
        self,
        program: Program,
        devices: Devices,
        feed_places: Sequence[str],
        steering: set[int] | None = None,
        containers: Mapping[int, str] | None = None,
    ) -> None:
        self.program, self.devices = program, devices
        self.places = dict.fromkeys(program.constants, HOST) | dict(zip(program.feeds, feed_places, strict=True))
        self.steps: list[Step] = []
        self.needs: list[Sequence[str | None]] = []  # for each step, where each input must be; None is anywhere
        # For each loop, by its position: its programs, each with the places of its fetches.
        self.nested: dict[int, dict[str, tuple[Residence, list[str]]]] = {}
        self._steering = _steering_values(program, ()) if steering is None else steering
        self._containers = dict(containers or {})  # the node that made each handle
        folded = shape_steps(program)
        for index, step in enumerate(program.steps):
            if step.op == "While":
                self._add_loop(step)
            else:
                self._add(step, index in folded)

    def _add(self, step: Step, is_shape_step: bool) -> None:
        kernel, device = KERNELS[step.op], self._device(step, is_shape_step)
        place = device if device in self.devices.gpus and not is_shape_step else HOST
        on_host = kernel.host_positions(len(step.inputs))
        is_anywhere = kernel.shape_only and (kernel.opaque or device in self.devices.gpus)
        needs = [HOST if at in on_host else None if is_anywhere else place for at in range(len(step.inputs))]
        if is_shape_step and device in self.devices.gpus:
            step = step._replace(attrs={**step.attrs, "on_host": True})
        elif place != HOST and "scratch_bytes" in kernel.attr_names:
            step = step._replace(attrs={**step.attrs, "scratch_bytes": self.devices.scratch_bytes})
        self.steps.append(step._replace(device=device))
        self.needs.append(needs)
        self.places.update(dict.fromkeys(step.outputs, HOST if kernel.host_outputs else place))
        if step.outputs and self.program.dtypes[step.outputs[0]].hasobject and (maker := self._maker(step)):
            self._containers[step.outputs[0]] = maker

    def _maker(self, step: Step) -> str | None:
        """The node that made the container which is a step's first result, if it is one."""
        if step.op in _NEW_CONTAINERS:
            return step.origin.name
        makers = [self._containers[value] for value in step.inputs if value in self._containers]
        if step.op == "StackPushV2" and makers[1:]:  # a loop within a loop saves its own stacks
            return self.devices.held.setdefault(*makers)
        if step.op == "StackPopV2" and makers:
            return self.devices.held.get(makers[0])
        return makers[0] if makers and KERNELS[step.op].view else None

    def _device(self, step: Step, is_shape_step: bool) -> str:
        kernel, device = KERNELS[step.op], self.devices.of_node[step.origin.name]
        on_cpu = self.devices.host if device in self.devices.gpus else device
        if kernel.opaque and kernel.host_outputs and not kernel.keeps:  # a question about state, not about values
            return on_cpu
        if "handle" in kernel.host_inputs:
            return self._container_device(step, device, on_cpu)
        if any(self.program.dtypes[value].hasobject for value in step.inputs + step.outputs):
            return on_cpu
        if is_shape_step:  # it must not cut a GPU's segment in two, or fetch an array to look at its shape
            nearby = [*(each.device for each in self.steps[-1:]), *(self.places[value] for value in step.inputs)]
            return next((each for each in nearby if each in self.devices.gpus), device)
        if step.inputs and all(self.places[value] == HOST for value in step.inputs):
            is_steering = _is_bookkeeping(self.program, step) and not self._steering.isdisjoint(step.outputs)
            if is_steering or step.op in _FORWARDING:
                return on_cpu
        return device

    def _container_device(self, step: Step, device: str, on_cpu: str) -> str:
        """All of a container's elements lie where its first use wants them. Sizes and counters stay on the host."""
        on_host = KERNELS[step.op].host_positions(len(step.inputs))
        stored = [value for at, value in enumerate(step.inputs) if at not in on_host]
        for element in (*stored, *step.outputs)[:1]:
            dtype = self.program.dtypes[element]
            if dtype.hasobject or (dtype.kind in "ib" and self.places.get(element) == HOST):
                device = on_cpu
        return self.devices.of_container.setdefault(self._containers.get(step.inputs[0], step.origin.name), device)

    def _add_loop(self, step: Step) -> None:
        condition, body, carried = step.attrs["condition"], step.attrs["body"], len(step.outputs)
        counters = [at for at in range(carried) if is_count(body, body.feeds[at])]
        steering = (
            _steering_values(condition, condition.fetches[:1]),
            _steering_values(body, [body.fetches[at] for at in counters]),
        )
        places = [
            HOST if is_count(body, inner) and (at < carried or test in steering[0] or inner in steering[1]) else place
            for at, (place, test, inner) in enumerate(
                zip(map(self.places.__getitem__, step.inputs), condition.feeds, body.feeds, strict=False)
            )
        ]

        def part(program: Program, feed_places: Sequence[str], steering: set[int]) -> Residence:
            pairs = zip(step.inputs, program.feeds, strict=False)
            containers = {feed: self._containers[value] for value, feed in pairs if value in self._containers}
            return Residence(program, self.devices, feed_places, steering, containers)

        while True:  # a carried value stays on the host only if the body leaves it there
            test = part(condition, places, steering[0])
            shared = [test.places[value] for value in condition.fetches[1:]]
            turn = part(body, places + shared, steering[1])
            moved = {at: turn.places[value] for at, value in enumerate(body.fetches) if places[at] == HOST}
            if set(moved.values()) <= {HOST}:
                break
            places = [moved.get(at, place) for at, place in enumerate(places)]

        users = test._users(condition.fetches), turn._users(body.fetches)
        for at in range(carried, len(places)):  # what does not change is copied once, before the loop
            if len(wanted := users[0][condition.feeds[at]] | users[1][body.feeds[at]]) == 1:
                places[at] = test.places[condition.feeds[at]] = turn.places[body.feeds[at]] = wanted.pop()
        self.nested[len(self.steps)] = {"condition": (test, [HOST, *shared]), "body": (turn, places[:carried])}
        self.steps.append(step._replace(device=self.devices.host))
        self.needs.append(places)
        self.places.update(zip(step.outputs, places, strict=False))
        for initial, final in zip(step.inputs, step.outputs, strict=False):
            if initial in self._containers:
                self._containers[final] = self._containers[initial]

    def _users(self, fetches: Sequence[int]) -> dict[int, set[str]]:
        """The places at which each feed is needed."""
        users: dict[int, set[str]] = {feed: set() for feed in self.program.feeds}
        uses: list[tuple[int, str | None]] = [(value, self.places[value]) for value in fetches]
        for step, needs in zip(self.steps, self.needs, strict=True):
            uses += [*zip(step.inputs, needs, strict=True), *((predicate, HOST) for predicate, _ in step.guard)]
        for value, place in uses:
            if place and value in users:
                users[value].add(place)
        return users


def _is_bookkeeping(program: Program, step: Step) -> bool:
    return not (step.stateful or KERNELS[step.op].shape_only) and all(
        program.dtypes[value].kind in "ib" if (size := program.sizes[value]) is None else size <= SMALL
        for value in step.outputs
    )


def _steering_values(program: Program, host_fetches: Sequence[int]) -> set[int]:
    """Predicates, sizes and counters, and the small values behind them. To get one from a GPU costs a wait."""
    steering = set(host_fetches)
    for step in reversed(program.steps):
        steering.update(_host_uses(program, step))
        if _is_bookkeeping(program, step) and not steering.isdisjoint(step.outputs):
            steering.update(step.inputs)
    return steering


def _host_uses(program: Program, step: Step) -> Iterator[int]:
    yield from (predicate for predicate, _ in step.guard)
    yield from (step.inputs[position] for position in KERNELS[step.op].host_positions(len(step.inputs)))
    if step.op == "While":
        yield from (value for value in step.inputs if is_count(program, value))
