"""Inserts the copies between devices: one for each value and device, in as few batches as the order allows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..ir.program import Guard, Origin, Program, Step
from ..kernels import KERNELS
from .memory_spaces import HOST, Residence


def route(residence: Residence, fetch_places: Sequence[str], backends: Mapping[str, Any], is_nested: bool) -> Program:
    """The program with its transfers. Unless it is nested, it ends with all its GPUs idle and their checks read."""
    return _Router(residence, fetch_places, backends, is_nested).program()


class _Router:
    def __init__(
        self, residence: Residence, fetch_places: Sequence[str], backends: Mapping[str, Any], is_nested: bool
    ) -> None:
        self._residence, self._backends, self._is_nested = residence, backends, is_nested
        self._program, self._places, self._gpus = residence.program, residence.places, residence.devices.gpus
        self._fetches = list(zip(self._program.fetches, fetch_places, strict=True))
        self._dtypes, self._sizes = list(self._program.dtypes), list(self._program.sizes)
        self._producers = {value: step for step in residence.steps for value in step.outputs}
        self._wanted = self._find_wanted()
        self._copies: dict[tuple[int, str], int] = {}
        self._ready: dict[tuple[str, str], list[int]] = defaultdict(list)  # by source and target; not copied yet
        self._unsettled: dict[str, Origin] = {}  # the GPUs that may have work queued, and its last node
        # The steps so far end in a segment of one GPU. Others go in front of it if they can, so as not to cut it.
        self._before: list[Step] = []
        self._segment: list[Step] = []
        self._computed: set[int] = set()
        self._written: set[str] = set()

    def _find_wanted(self) -> dict[int, dict[str, Guard]]:
        """For each value, the other places that need it, each with the conditions that all those uses share."""
        wanted: dict[int, dict[str, Guard]] = defaultdict(dict)

        def want(value: int, place: str | None, guard: Guard | None) -> None:
            if place not in (None, self._places[value]):
                if guard is None:
                    guard = self._producers[value].guard if value in self._producers else ()
                shared = wanted[value].get(place, guard)
                wanted[value][place] = tuple(condition for condition in shared if condition in guard)

        for step, needs in zip(self._residence.steps, self._residence.needs, strict=True):
            for predicate, _ in step.guard:
                want(predicate, HOST, ())
            for value, place in zip(step.inputs, needs, strict=True):
                want(value, place, None if step.op in ("Merge", "While") else step.guard)  # theirs may be absent
        for value, place in self._fetches:
            want(value, place, None)
        return wanted

    def program(self) -> Program:
        last = Origin("", "Fetch")
        for value in self._program.feeds:
            self._offer(value)
        if self._is_nested:
            self._unsettled = dict.fromkeys(self._gpus, last)
        for index, (step, needs) in enumerate(zip(self._residence.steps, self._residence.needs, strict=True)):
            if parts := self._residence.nested.get(index):
                step = step._replace(attrs={name: route(*part, self._backends, True) for name, part in parts.items()})
            self._add(step, needs)
            last = step.origin
        fetches = tuple(self._at(value, place, last) for value, place in self._fetches)
        if not self._is_nested:
            self._settle()
        steps, dtypes, sizes = (*self._before, *self._segment), tuple(self._dtypes), tuple(self._sizes)
        return replace(self._program, steps=steps, dtypes=dtypes, sizes=sizes, fetches=fetches)

    def _add(self, step: Step, needs: Sequence[str | None]) -> None:
        is_loop = step.op == "While"
        guard = self._on_host(step.guard, step.origin)
        inputs = tuple(self._at(value, place, step.origin) for value, place in zip(step.inputs, needs, strict=True))
        may_last = step.writes or (KERNELS[step.op].host_only and step.op != "Assert")
        if may_last and step.device not in self._gpus and not is_loop:
            self._settle()  # nothing that lasts may follow a failed check
        step = step._replace(inputs=inputs, guard=guard)
        if step.op == "Read" and step.device in self._gpus and self._share_variable(step):
            return
        self._emit(step)
        if is_loop:
            self._unsettled = dict.fromkeys(self._gpus, step.origin)
        for value in step.outputs:
            self._offer(value)

    def _share_variable(self, read: Step) -> bool:
        """Send a variable to other GPUs before the segment, so that they need not wait for it and towers overlap."""
        (value,) = read.outputs
        targets = [place for place in self._wanted.get(value, ()) if place != HOST]
        if not targets or read.attrs["variable"] in self._written or not self._computed.isdisjoint(read.uses):
            return False
        is_inside = bool(self._segment) and self._segment[0].device == read.device
        early = self._value_like(value) if is_inside else value
        self._before.append(read._replace(outputs=(early,)))
        for target in targets:
            copy = self._copies[value, target] = self._value_like(value)
            self._before.append(self._batch(read.device, target, [early], [copy], read.origin))
            self._unsettled[target] = read.origin
        if is_inside:
            self._emit(read)
        self._offer(value)
        return True

    def _offer(self, value: int) -> None:
        if (source := self._places[value]) != HOST:
            for target in self._wanted.get(value, ()):
                if (value, target) not in self._copies:
                    self._ready[source, target].append(value)

    def _at(self, value: int, place: str | None, origin: Origin) -> int:
        """The value's copy at a place, made now if there is none yet."""
        source = self._places[value]
        if place is None or place == source:
            return value
        if (value, place) not in self._copies:
            if source == HOST:
                guard = self._on_host(self._wanted[value][place], origin)
                copy = self._copies[value, place] = self._value_like(value)
                attrs = {"constant": value in self._program.constants}
                self._emit(Step("Upload", (value,), (copy,), attrs, origin, guard, stateful=True, device=place))
            else:
                self._flush(source, place, origin)
        return self._copies[value, place]

    def _on_host(self, guard: Guard, origin: Origin) -> Guard:
        return tuple((self._at(predicate, HOST, origin), outcome) for predicate, outcome in guard)

    def _flush(self, source: str, target: str, origin: Origin) -> None:
        """Copy all that has been computed at `source` and will be needed at `target`."""
        values = self._ready.pop((source, target), [])
        copies = list(map(self._value_like, values))
        self._copies.update({(value, target): copy for value, copy in zip(values, copies, strict=True)})
        self._end_segment()
        self._before.append(self._batch(source, target, values, copies, origin))
        if target == HOST:
            self._unsettled.pop(source, None)
        else:
            self._unsettled[target] = origin

    def _batch(self, source: str, target: str, values: Sequence[int], copies: Sequence[int], origin: Origin) -> Step:
        if target == HOST:
            return Step("Download", tuple(values), tuple(copies), {}, origin, stateful=True, device=source)
        attrs = {"source": self._backends[source]}
        return Step("PeerCopy", tuple(values), tuple(copies), attrs, origin, stateful=True, device=target)

    def _settle(self) -> None:
        for gpu, origin in list(self._unsettled.items()):
            self._flush(gpu, HOST, origin)

    def _emit(self, step: Step) -> None:
        if step.device in self._gpus:
            self._unsettled[step.device] = step.origin
        if not self._segment or step.device != self._segment[0].device:
            is_movable = step.device not in self._gpus and (step.op == "Read" or not step.stateful)
            if is_movable and self._computed.isdisjoint(step.uses):
                self._before.append(step)
                return
            self._end_segment()
        if step.device in self._gpus:
            self._segment.append(step)
            self._computed.update(step.outputs)
            self._written.update(step.writes)
        else:
            self._before.append(step)

    def _end_segment(self) -> None:
        self._before += self._segment
        self._segment, self._computed, self._written = [], set(), set()

    def _value_like(self, value: int) -> int:
        self._dtypes.append(self._dtypes[value])
        self._sizes.append(self._sizes[value])
        return len(self._dtypes) - 1
