"""Segments: runs of steps that start in the plain tier, and are compiled for the shapes at which they are hot."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import deadline, profiling
from ..backend import Block
from ..cpu import denormals
from ..errors import FailedPrecondition, StepFailed
from ..interpreter import Interpreter
from ..kernels import KERNELS
from ..options import CompileMode
from ..ownership import borrowed_from
from ..plan import Plan, Values
from ..program import Step
from ..shape_arithmetic import shape_steps
from . import hotness
from .expressions import C_TYPES
from .instructions import Build, Launch
from .tracing import Tracer
from .views import Role, View

_MAX_WATCHED = 1024  # shapes that a segment counts the runs of
_MAX_COMPILED = 64  # shapes that it keeps code for; beyond that, the oldest goes
_MAX_STEPS = 4096  # in one segment, which bounds the pause to trace it


class Specializer:
    """Cuts the steps of one Plan into segments, and knows what they all need to."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.steps = plan, plan.program.steps
        self.folded = shape_steps(plan.program)
        self.shape_values = {value for index in self.folded for value in self.steps[index].outputs}
        self.reads = {step.outputs[0]: step for step in self.steps if step.op == "Read"}
        self._refused: set[tuple[Any, ...]] = set()

    @cached_property
    def lenders(self) -> dict[int, frozenset[int]]:
        return borrowed_from(self.plan.program)

    def refuse(self, index: int) -> None:
        """Keep a step that could not be traced, and others like it, out of the segments made from now on."""
        self._refused.add(self._kind(self.steps[index]))

    def blocks(self, span: range) -> Iterator[Block]:
        """Segments where steps can be traced, and the plain tier between them."""
        start, tracing, computed = span.start, False, set[int]()
        for index in span:
            step = self.steps[index]
            traceable = self.is_traceable(step)
            # Tracing needs the value of a shape or an axis, so one that is computed from data starts a new segment.
            needs_value = any(step.inputs[at] in computed for at in KERNELS[step.op].host_positions(len(step.inputs)))
            if index > start and (traceable != tracing or needs_value or index - start == _MAX_STEPS):
                yield self._block(range(start, index), tracing)
                start, computed = index, set()
            tracing = traceable
            if traceable and index not in self.folded:
                computed.update(step.outputs)
        yield self._block(range(start, span.stop), tracing)

    def _block(self, span: range, traceable: bool) -> Block:
        computes = traceable and any(i not in self.folded and not KERNELS[self.steps[i].op].view for i in span)
        return Segment(self, span, self.steps[span.start].device) if computes else Interpreter(self.plan, span)

    def _kind(self, step: Step) -> tuple[Any, ...]:
        return step.op, *(self.plan.program.dtypes[value] for value in step.inputs + step.outputs)

    def is_traceable(self, step: Step) -> bool:
        """Whether there is hope of tracing a step."""
        kernel, kind = KERNELS[step.op], self._kind(step)
        if kernel.opaque or kernel.host_only or kernel.keeps:
            return False
        return all(dtype in C_TYPES for dtype in kind[1:]) and kind not in self._refused


@dataclass(slots=True)
class _Compiled:
    """A segment at one set of shapes. Each output value is a launch's result, a variable, or a constant."""

    build: Build
    generation: int
    from_results: list[tuple[int, int, tuple[int, ...] | None]]  # value, position, and a shape if it needs another
    from_state: list[tuple[int, Any]]
    from_constants: list[tuple[int, np.ndarray]]
    launch: Launch | None = None


class _StepRefused(Exception):
    def __init__(self, index: int) -> None:
        self.index = index


class Segment:
    """Consecutive steps of one device, under one guard. It is compiled for each value of the inputs in `known`."""

    def __init__(self, owner: Specializer, span: range, device: str, known: Collection[int] = ()) -> None:
        self._owner, self._span, self._device, plan = owner, span, device, owner.plan
        self._plain: Block = Interpreter(plan, span)
        self._state, self._always = plan.state, plan.options.compile_mode is CompileMode.ALWAYS
        self._watched: dict[Any, tuple[int, float, int]] = {}  # runs, their seconds, and the last one's steps
        self._compiled: dict[Any, _Compiled] = {}
        self._parts: list[Block] | None = None  # what this has become, if a step turned out not to be traceable

        steps = owner.steps[span.start : span.stop]
        made = [value for step in steps for value in step.outputs]
        used = {value for step in steps for value in step.uses if value in step.inputs or value in known}
        used -= {*made, *plan.program.constants}
        on_host = {step.inputs[at] for step in steps for at in KERNELS[step.op].host_positions(len(step.inputs))}
        self._known = sorted(
            value for value in used if value in on_host or value in owner.shape_values or value in known
        )
        reads = (value for value in used.difference(self._known) if value in owner.reads)
        self._reads = sorted(value for value in reads if owner.reads[value].device == device)
        self._inputs = sorted(used.difference(self._known, self._reads))
        self._outputs = [value for value in made if plan.last_use[value] >= span.stop]
        self._finished = [value for value in used if plan.last_use[value] < span.stop]
        self._exposed = self._views_of_written_variables(steps)

    def _views_of_written_variables(self, steps: tuple[Step, ...]) -> list[int]:
        """The positions of the inputs that the segment's own writes could change, which fusion would not know of."""
        owner, written = self._owner, {name for step in steps for name in step.writes}
        return [
            position
            for position, value in enumerate(self._inputs if written else ())
            if any(
                read in owner.reads and owner.reads[read].attrs["variable"] in written
                for read in owner.lenders.get(value, ())
            )
        ]

    def run(self, values: Values) -> None:
        if self._parts is not None:
            for part in self._parts:
                part.run(values)
            return
        inputs = [values[value] for value in self._inputs]
        key = tuple([array.shape for array in inputs])
        if self._known:
            key += tuple([(values[value].shape, values[value].tobytes()) for value in self._known])
        compiled = self._compiled.get(key)
        if compiled is None or compiled.generation != self._state.generation:
            self._run_uncompiled(key, values)
            return
        launch = compiled.launch = compiled.launch or compiled.build()
        if profiling.ACTIVE:
            launch = profiling.watched_launch(launch, self._owner.plan, self._span)
        if launch is None:
            self._plain.run(values)
            return
        for position in self._exposed:
            inputs[position] = inputs[position].copy()
        try:
            results = launch(inputs)
        except MemoryError:  # before anything ran; the plain tier may fit, or else can name the op
            self._plain.run(values)
            return
        for value, position, shape in compiled.from_results:
            values[value] = results[position] if shape is None else results[position].reshape(shape)
        for value, array in compiled.from_state:
            values[value] = array
        for value, array in compiled.from_constants:
            values[value] = array.copy()
        for value in self._finished:
            values[value] = None
        if deadline.current.end is not None:
            self._check_deadline()

    def _check_deadline(self) -> None:
        try:
            deadline.check()
        except TimeoutError as error:
            last = self._owner.steps[self._span[-1]]
            raise StepFailed(error, last.origin, last.device) from error

    def _is_hot(self, key: Any, runs: int, seconds: float, steps: int) -> bool:
        return self._always or hotness.is_hot(runs, seconds, steps)

    def _run_uncompiled(self, key: Any, values: Values) -> None:
        runs, seconds, steps = self._watched.pop(key, (0, 0.0, 0))
        if not self._is_hot(key, runs, seconds, steps):
            (before,), start = self._owner.plan.nested_steps, time.perf_counter()
            self._plain.run(values)
            steps = len(self._span) + self._owner.plan.nested_steps[0] - before
            _remember(self._watched, key, (runs + 1, seconds + time.perf_counter() - start, steps), _MAX_WATCHED)
            return
        try:
            with hotness.pausing():
                _remember(self._compiled, key, denormals.flushed(self._compile, values), _MAX_COMPILED)
        except _StepRefused as refusal:
            if isinstance(refusal.__cause__, ValueError | FailedPrecondition):
                self._plain.run(values)  # raises too, in the kernel's own words, if the inputs are at fault
                self._split(refusal.index)
                return
            self._split(refusal.index)
        self.run(values)

    def _split(self, index: int) -> None:
        self._owner.refuse(index)
        self._parts = list(self._owner.blocks(self._span))

    def _new_tracer(self) -> Tracer:
        return Tracer(self._owner.plan)

    def _compile(self, values: Values) -> _Compiled:
        owner, plan = self._owner, self._owner.plan
        tracer = self._new_tracer()
        tracer.values.update({value: values[value].copy() for value in self._known})
        for value in self._inputs:
            tracer.add_input(value, values[value])
        for value in self._reads:  # a variable read earlier is still its own storage, which fusion must know
            tracer.record(owner.reads[value])
        for index in self._span:
            step = owner.steps[index]
            try:
                with np.errstate(all="ignore"):
                    tracer.follow(step, index in owner.folded)
            except Exception as error:
                raise _StepRefused(index) from error
        outputs = [value for value in self._outputs if value in tracer.values]  # the rest are in other branches
        trace, results = tracer.finish(outputs)
        following = owner.steps[self._span.stop : self._span.stop + 1]
        if following and following[0].op in ("Download", "PeerCopy"):
            trace = replace(
                trace, outputs_leave_at_once=all(plan.last_use[v] == self._span.stop for v in self._outputs)
            )
        backend = plan.backends[self._device]
        compiled = _Compiled(backend.compile(trace, plan.options), self._state.generation, [], [], [])
        positions = {buffer: position for position, buffer in enumerate(trace.outputs)}
        for value, result in zip(outputs, results, strict=True):
            if not isinstance(result, View):
                compiled.from_constants.append((value, result))
                continue
            buffer, shape = result.buffer, None if result.shape == result.buffer.shape else result.shape
            if buffer.role is Role.OUTPUT:
                compiled.from_results.append((value, positions[buffer], shape))
            else:
                compiled.from_state.append((value, buffer.array if shape is None else buffer.array.reshape(shape)))
        return compiled


def _remember(cache: dict[Any, Any], key: Any, item: Any, limit: int) -> None:
    cache[key] = item
    if len(cache) > limit:
        cache.pop(list(cache)[0], None)  # noqa: RUF015 (another thread may change the dict under an iterator)
