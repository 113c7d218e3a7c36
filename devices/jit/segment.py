"""Segments: instructions that start in the interpreter, and are compiled for the shapes at which they are hot."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Hashable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..backends.base import Block, Values
from ..codegen.recorder import Untraceable
from ..codegen.trace import Launch
from ..codegen.views import Role, View
from ..interpreter import profiling
from ..interpreter.interpreter import Interpreter
from ..ir.errors import INPUT_ERRORS, OpFailed
from ..ir.program import Direction, Transfer
from ..passes.shape_folding import host_inputs
from ..support import deadline, denormals, fallbacks, signals
from ..support.caches import own_bytes
from ..support.fallbacks import Cause
from ..support.options import CompileMode
from .any_size import AnySize
from .cache import ENTRY_BYTES, Compiled
from .hotness import History
from .steadiness import Steadiness
from .tracing import Refused, Tracer

if TYPE_CHECKING:
    from .partitioning import Partitioner

_SPEED_UP = 4  # of compiled code, for the work clock


class Segment:
    """Consecutive instructions of one device, under one guard. It is compiled for each value of `known` inputs."""

    def __init__(self, owner: Partitioner, span: range, device: str, known: Collection[int] = ()) -> None:
        plan = owner.plan
        self._owner = owner
        self._span = span
        self._device = device
        self._interpreter = Interpreter(plan, span)
        self._clock = plan.clock
        self._always = plan.options.compile_mode is CompileMode.ALWAYS
        self._compiled: dict[Hashable, Compiled] = {}
        self._parts: list[Block] | None = None  # what this has become, if a part turned out not to be traceable
        self._has_run = False
        self._has_overflowed = False
        self.protect: Callable[..., object] = operator.call  # makes each call that is not one atomic launch

        instructions = owner.instructions[span.start : span.stop]
        made = [value for each in instructions for value in each.outputs]
        used = {value for each in instructions for value in each.uses if value in each.inputs or value in known}
        used -= {*made, *plan.program.constants}
        on_host = {value for each in instructions for value in host_inputs(each)}
        self._known = sorted(
            value for value in used if value in on_host or value in owner.shape_values or value in known
        )
        reads = (value for value in used.difference(self._known) if value in owner.reads)
        self._reads = sorted(value for value in reads if owner.reads[value].device == device)
        self._inputs = sorted(used.difference(self._known, self._reads))
        self._outputs = [value for value in made if plan.last_use[value] >= span.stop]
        self._dead = [value for value in used if plan.last_use[value] < span.stop]
        self._exposed = self._views_of({name for each in instructions for name in each.effects.writes})
        self._steadiness = Steadiness(owner, span, self._interpreter, self._known)
        self._any_size = AnySize(owner, span, self._inputs, self._known, self._compile, self._steadiness.cut)

    def _views_of(self, written: set[str]) -> list[int]:
        """The positions of the inputs that the segment's own writes could change, which fusion would not know of."""

        def is_exposed(value: int) -> bool:
            reads = filter(None, map(self._owner.reads.get, self._owner.alias_bases.get(value, ())))
            return any(not written.isdisjoint(read.effects.reads) for read in reads)

        return [position for position, value in enumerate(self._inputs) if written and is_exposed(value)]

    def run(self, values: Values) -> None:
        if self._parts is not None:
            self.protect(self._run_parts, values)
            return
        # Before Python 3.12 each comprehension is a call, which a small run would notice.
        inputs = []
        shapes = []
        for value in self._inputs:
            inputs.append(values[value])
            shapes.append(values[value].shape)
        key = tuple(shapes)
        if self._known:
            key += tuple([(values[value].shape, values[value].tobytes()) for value in self._known])
        compiled = self._compiled.get(key)
        is_quick = compiled and compiled.is_atomic and not profiling.ACTIVE
        if not (is_quick and compiled and self._launch(compiled, compiled.launch, inputs, values)):
            self.protect(self._run_slowly, key, inputs, values)

    def _run_parts(self, values: Values) -> None:
        for part in self._parts or ():
            part.run(values)

    def _launch(self, compiled: Compiled, launch: Launch | None, inputs: Values, values: Values) -> bool:
        """False if there is no launch or it has no memory, in which case no variable has changed."""
        if launch is None:
            return False
        try:
            for position in self._exposed:
                inputs[position] = inputs[position].copy()
            if compiled.reservations:
                inputs = inputs + [stream.reserve(blocks) for stream, blocks in compiled.reservations]
            results = launch(inputs)
        except MemoryError as error:  # to try again would cost a capture at every step
            compiled.build = None
            compiled.launch = None
            compiled.is_atomic = False
            self._report(Cause.OUT_OF_MEMORY, str(error))
            return False
        for value, position, shape in compiled.from_results:
            values[value] = results[position] if shape is None else results[position].reshape(shape)
        for value, array in compiled.from_state:
            values[value] = array
        for value, constant in compiled.from_constants:
            values[value] = constant.copy()
        for value in self._dead:
            values[value] = None
        compiled.last_used = self._clock.seconds = self._clock.seconds + compiled.launch_seconds
        if deadline.current.end is not None:
            self._check_deadline()
        return True

    def _check_deadline(self) -> None:
        try:
            deadline.check()
        except TimeoutError as error:
            last = self._owner.instructions[self._span[-1]]
            raise OpFailed(error, last.origin, last.device) from error

    def _report(self, cause: Cause, detail: str = "") -> None:
        fallbacks.report(cause, detail, self._owner.instructions[self._span[-1]].origin)

    def _run_slowly(self, key: Hashable, inputs: Values, values: Values) -> None:
        plan = self._owner.plan
        policy = plan.window.policy(self._span.start - 1 in plan.window.span)
        if (compiled := self._compiled.get(key)) is None:
            history = self._owner.jit.hotness.history((self, key))
            if self._is_hot(history) and self._has_room():
                if (compiled := self._compile_or_run(key, history, values)) is None:
                    return
            elif (compiled := self._any_size.compiled_for(values, history, policy)) is None:
                inputs.clear()  # so that each is freed after its last use
                self._interpret(values, history)
                return
        compiled.finish(policy)
        launch = compiled.launch
        if profiling.ACTIVE:
            launch = profiling.watched_launch(launch, plan, self._span)
        if not self._launch(compiled, launch, inputs, values):
            del launch  # its memory may be what the interpreter needs
            inputs.clear()
            compiled.last_used = self._clock.seconds
            self._interpret(values, compiled.history)

    def _is_hot(self, history: History) -> bool:
        return self._always or self._owner.jit.hotness.is_hot(history)

    def _has_room(self) -> bool:
        has_room = self._owner.jit.cache.has_room()
        if not (has_room or self._has_overflowed):
            self._has_overflowed = True
            self._report(Cause.CACHE_FULL)
        return has_room

    def _interpret(self, values: Values, history: History) -> None:
        if self._any_size.forms.is_possible or not self._steadiness.take_run(values, history):
            self._interpret_whole(values, history)
        self._has_run = True
        history.runs += 1

    def _interpret_whole(self, values: Values, history: History) -> None:
        if history.instructions_per_run:
            self._interpreter.run_uncounted(values)
        elif not history.runs and self._has_run:  # measuring takes time, and many later shapes come only once
            self._interpreter.run(values)
        else:
            history.seconds_per_run = self._interpreter.run_measured(values)
            history.instructions_per_run = len(self._span)
            self._any_size.forms.history.add(replace(history, runs=0))
        self._clock.seconds += history.seconds_per_run

    def _compile_or_run(self, key: Hashable, history: History, values: Values) -> Compiled | None:
        """The new entry; or None if a part cannot be traced, in which case the segment has been run another way."""
        history.runs = 0  # so that runs which overlap this one do not trace it too
        try:
            compiled = self._compile(self._new_tracer(), history, values)
        except Refused as refusal:
            index = refusal.index
            error = refusal.__cause__
        else:
            self._owner.jit.cache.add(compiled, self._compiled, key)
            return compiled
        if isinstance(error, Untraceable):
            self._parts = self._split(index, error)
            del error  # its traceback holds the trace
            for compiled in list(self._compiled.values()):
                compiled.discard()
            self._run_parts(values)
            return None
        self._interpret(values, history)  # raises in the kernel's own words, if the inputs are at fault
        instruction = self._owner.instructions[index]
        bug = RuntimeError(f"gpugraph's JIT failed on an op that is valid ({error!r}). GPUGRAPH_COMPILE=off avoids it.")
        raise OpFailed(bug, instruction.origin, instruction.device) from error

    def _split(self, index: int, error: Untraceable) -> list[Block]:
        self._owner.refuse(index, str(error))
        return list(self._owner.blocks(self._span))

    def _new_tracer(self) -> Tracer:
        return Tracer(self._owner.plan)

    def _trace(self, tracer: Tracer, values: Values) -> None:
        owner = self._owner
        for value in self._known:
            tracer.add_known(value, values[value])
        for value in self._inputs:
            tracer.add_input(value, values[value])
        for value in self._reads:  # a variable read earlier is still its own storage, which fusion must know
            tracer.record(owner.reads[value])
        with np.errstate(all="ignore"):
            for index in self._span:
                try:
                    tracer.follow(owner.instructions[index], index in owner.folded)
                except (Untraceable, *INPUT_ERRORS) as error:
                    raise Refused(index) from error

    def _compile(self, tracer: Tracer, history: History, values: Values) -> Compiled:
        """Raises Refused. The time counts toward no limit."""
        with deadline.suspended():
            return signals.held(denormals.flushed, self._build, tracer, history, values)

    def _build(self, tracer: Tracer, history: History, values: Values) -> Compiled:
        plan = self._owner.plan
        self._trace(tracer, values)
        outputs = [value for value in self._outputs if value in tracer.values]  # the rest are in other branches
        trace, results = tracer.finish(outputs)
        following = self._owner.instructions[self._span.stop : self._span.stop + 1]
        if following and isinstance(form := following[0].form, Transfer) and form.direction is not Direction.UPLOAD:
            leave_at_once = all(plan.last_use[value] == self._span.stop for value in self._outputs)
            trace = replace(trace, outputs_leave_at_once=leave_at_once)

        if not history.instructions_per_run:  # the mode ALWAYS has not measured it
            history.instructions_per_run = len(trace.statements) + len(self._span)
            history.seconds_per_run = plan.backends[self._device].costs.of(history.instructions_per_run)
        self._owner.jit.hotness.note_trace(history)
        kept = [*trace.constants, *(values[value] for value in self._known)]
        kept += [result for result in results if not isinstance(result, View)]
        compiled = Compiled(replace(history), ENTRY_BYTES + own_bytes(kept), reservations=tracer.reservations)
        compiled.launch_seconds = history.seconds_per_run / _SPEED_UP
        try:
            compiled.build = build = plan.backends[self._device].compile(trace, plan.options)
        except MemoryError as error:
            self._report(Cause.OUT_OF_MEMORY, str(error))
        else:
            compiled.nbytes += build.nbytes

        positions = {buffer: position for position, buffer in enumerate(trace.outputs)}
        for value, result in zip(outputs, results, strict=True):
            if not isinstance(result, View):
                compiled.from_constants.append((value, result))
                continue
            buffer = result.buffer
            shape = None if result.shape == result.buffer.shape else result.shape
            if buffer.role is Role.OUTPUT:
                compiled.from_results.append((value, positions[buffer], shape))
            else:
                compiled.from_state.append((value, buffer.array if shape is None else buffer.array.reshape(shape)))
        for storage in tracer.storages:
            storage.dependents.add(compiled)
        return compiled
