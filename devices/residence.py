"""Decides where each step runs and each value lies, once the nodes have their devices."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .kernels import KERNELS
from .program import Program, Step
from .shape_arithmetic import shape_steps

HOST = "host"  # where the values of every CPU device lie; a GPU's lie at its name
_SMALL = 64  # elements
_FORWARDING = ("Identity", "IdentityN", "Merge")


@dataclass(frozen=True)
class Devices:
    """A Session's devices, and the one that each node has."""

    of_node: Mapping[str, str]
    host: str
    gpus: Sequence[str]


class Residence:
    """The steps with their devices, and the place of each value and of each use of it."""

    def __init__(self, program: Program, devices: Devices, feeds: Sequence[str], host_fetches: Sequence[int]) -> None:
        self.program, self.devices = program, devices
        self.places = dict.fromkeys(program.constants, HOST) | dict(zip(program.feeds, feeds, strict=True))
        self.shape_steps = shape_steps(program)
        self.steps: list[Step] = []
        self.needs: list[Sequence[str | None]] = []  # for each step, where each input must be; None is anywhere
        self._steering = self._steering_values(host_fetches)
        for index, step in enumerate(program.steps):
            self._add(step, index in self.shape_steps)

    def _add(self, step: Step, is_shape_step: bool) -> None:
        kernel, device = KERNELS[step.op], self._device(step, is_shape_step)
        place = device if device in self.devices.gpus and not is_shape_step else HOST
        on_host = kernel.host_positions(len(step.inputs))
        needs = [HOST if at in on_host else None if kernel.shape_only else place for at in range(len(step.inputs))]
        if is_shape_step and device in self.devices.gpus:
            step = step._replace(attrs={**step.attrs, "on_host": True})
        self.steps.append(step._replace(device=device))
        self.needs.append(needs)
        self.places.update(dict.fromkeys(step.outputs, HOST if kernel.host_outputs else place))

    def _device(self, step: Step, is_shape_step: bool) -> str:
        kernel, device = KERNELS[step.op], self.devices.of_node[step.origin.name]
        if any(self.program.dtypes[value].hasobject for value in step.inputs + step.outputs):
            return self.devices.host if device in self.devices.gpus else device
        if is_shape_step:  # it must not cut a GPU's segment in two
            return self.steps[-1].device if self.steps and self.steps[-1].device in self.devices.gpus else device
        if device not in self.devices.gpus:
            return device
        if kernel.opaque and kernel.host_outputs:  # a question about the Session, not about values
            return self.devices.host
        if step.inputs and all(self.places[value] == HOST for value in step.inputs):
            is_steering = self._is_bookkeeping(step) and not self._steering.isdisjoint(step.outputs)
            if is_steering or (step.op in _FORWARDING and not step.writes):
                return self.devices.host
        return device

    def _steering_values(self, host_fetches: Sequence[int]) -> set[int]:
        """Predicates, sizes and counters, and the small values behind them. To fetch one from a GPU costs a wait."""
        steering = set(host_fetches)
        for step in reversed(self.program.steps):
            steering.update(_host_uses(step))
            if self._is_bookkeeping(step) and not steering.isdisjoint(step.outputs):
                steering.update(step.inputs)
        return steering

    def _is_bookkeeping(self, step: Step) -> bool:
        sizes, dtypes = self.program.sizes, self.program.dtypes
        return not (step.stateful or KERNELS[step.op].shape_only) and all(
            dtypes[value].kind in "ib" if (size := sizes[value]) is None else size <= _SMALL for value in step.outputs
        )


def _host_uses(step: Step) -> Iterator[int]:
    yield from (predicate for predicate, _ in step.guard)
    yield from (step.inputs[position] for position in KERNELS[step.op].host_positions(len(step.inputs)))
