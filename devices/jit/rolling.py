"""Rolled loops: one iteration is traced, and the backend repeats its launch while the condition holds.

Python comes in only between *rolls* of many iterations, to move blocks of elements from and to the loop's stacks and
TensorArrays, and to let signals and time limits act.
"""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from ..backends.base import Values
from ..codegen.expressions import C_TYPES
from ..codegen.recorder import Untraceable
from ..codegen.trace import Repeat, Repeated
from ..codegen.views import Buffer
from ..interpreter import profiling
from ..interpreter.plan import Plan
from ..ir.errors import INPUT_ERRORS, OpFailed
from ..ir.program import Instruction, While
from ..kernels.random.sampling import RandomState
from ..support import deadline, denormals, fallbacks, signals
from ..support.caches import own_bytes
from ..support.fallbacks import Cause
from ..support.options import CompileMode
from .accesses import Lookahead
from .cache import ENTRY_BYTES, Compiled, JitState
from .hotness import History
from .invariants import invariant_instructions
from .iterations import Iteration, IterationTracer, Obstacle, RollableLoop
from .sized_forms import SizedForm, SizedForms, SizedOperands
from .trip_counts import counted_loop

_MIN_ITERATIONS = 4  # in a roll, which costs as much as a few that Python drives
_MAX_ROLL_BYTES = 4 << 20  # of its blocks
_MAX_ROLL_SECONDS = 0.05  # nominal, in the interpreter. So long may a signal wait
_MAX_ARITHMETIC_SECONDS = 1e-3  # nominal. In a longer iteration, Python's share does not matter
_DRIVING_INSTRUCTIONS = 8  # that take as long as Python does to drive an iteration
_SPEED_UP = 10  # of what is not arithmetic, for the work clock
# Leaps pack each weight once for many iterations, and merge the products for its gradient. But they take twenty times
# as long to trace, for each set of shapes.
_LEAPING_MULTIPLICATIONS = 100_000
_MAX_LEAPING_SHAPES = 2


@dataclass(eq=False, slots=True)
class _Rolled(Compiled):
    """A loop at one set of shapes."""

    iteration: Iteration | None = None
    limit: int = 0  # of the iterations in a roll


class Roller:
    """Takes the rolls of one loop."""

    def __init__(self, plan: Plan, loop: Instruction, jit: JitState) -> None:
        self._plan = plan
        self._loop = loop
        self._jit = jit
        self._devices = {each.device for program in loop.programs for each in program.instructions}
        self._backend = plan.backends[min(self._devices, default=loop.device)]
        self._counted = counted_loop(plan, loop)
        self._compiled: dict[Hashable, Compiled] = {}
        instructions = [each for program in loop.programs for each in program.instructions]
        self._sized = SizedForms(plan, jit, self._backend, [*instructions, loop])
        self._asked_at = 0.0  # by the work clock
        self._is_too_large = False  # these two go by the latest trace
        self._has_large_products = False
        self._shapes_seen: set[Hashable] = set()

    @cached_property
    def _rollable(self) -> RollableLoop | None:
        is_on_host = len(self._devices) == 1 and not self._backend.is_accelerator
        if not (is_on_host and self._backend.has_jit) or self._plan.options.exact:
            return None
        return self._analysed(hoists=False)

    def _analysed(self, hoists: bool) -> RollableLoop | None:
        try:
            return RollableLoop(self._plan, self._loop, self._jit, hoists)
        except Untraceable as error:
            return self._after(error, has_hoisted=hoists)

    def _after(self, error: Untraceable, has_hoisted: bool) -> RollableLoop | None:
        """Another way to roll a loop that could not be traced, if there is one."""
        assert isinstance(self._loop.form, While)
        invariants = [] if has_hoisted else invariant_instructions(self._loop.form)
        if isinstance(error, Obstacle) and any(error.instruction is each for each in invariants):
            return self._analysed(hoists=True)
        self._report(str(error))
        return None

    def _report(self, reason: str) -> None:
        fallbacks.report(Cause.PYTHON_LOOP, reason, self._loop.origin)

    def yields_to_leaps(self, values: Values) -> bool:
        """Whether leaps would serve better, for a loop that starts with these inputs."""
        if self._rollable is None or self._is_too_large:
            return True
        if len(self._shapes_seen) <= _MAX_LEAPING_SHAPES:
            carried = values[: len(self._loop.outputs)]
            self._shapes_seen.add(tuple(each.shape for each in carried if each is not None))
        return self._has_large_products and len(self._shapes_seen) <= _MAX_LEAPING_SHAPES

    def __call__(self, values: Values, waited: int) -> bool:
        """Move the carried values, which come first in `values`, on by some iterations. The condition holds for them.

        False leaves the next iteration to the loop itself, which has `waited` for so many since the last roll.
        """
        if (loop := self._rollable) is None or set(map(type, values)) != {np.ndarray}:
            return False
        if loop.prelude is None:
            return self._take(loop, values, waited)
        try:
            inputs = values + loop.prelude(values)
        except OpFailed:  # the loop itself raises it, after whatever comes before in the body
            return False
        has_rolled = self._take(loop, inputs, waited)
        values[:] = inputs[: len(values)]
        return has_rolled

    def _take(self, loop: RollableLoop, values: Values, waited: int) -> bool:
        """As a call, with the results of any prelude after the loop's own inputs."""
        seconds = self._plan.clock.seconds - self._asked_at
        self._asked_at = self._plan.clock.seconds
        trips = self._counted.trips(values) if self._counted else None
        if trips is not None and trips < _MIN_ITERATIONS:
            return False
        if not (first := Lookahead(loop.accesses, values, 1)).count:
            return False
        operands = values + [block[0, ...] for block in first.blocks]
        since = waited - waited // 2  # the iterations that have taken those seconds
        # To count all that is sure to come makes the loop hot before its body's segments.
        runs = since if trips is None else 0 if waited else trips
        each_takes = max(seconds / since if since else 0.0, self._driving_seconds(loop))
        work = History(runs, each_takes, loop.traced_instruction_count + _DRIVING_INSTRUCTIONS)
        if (found := self._code_for(loop, operands, work)) is None or self._overwrites_any(values):
            return False
        rolled, repeat = found
        ahead = Lookahead(loop.accesses, values, min(rolled.limit, trips or rolled.limit))
        return ahead.count > 0 and self._roll(loop, rolled, repeat, values, ahead, loop.known(operands))

    def _code_for(self, loop: RollableLoop, operands: Values, work: History) -> tuple[_Rolled, Repeat] | None:
        """If there is none yet, `work` counts towards making some."""
        window = self._plan.window
        policy = window.policy(window.encloses(self._loop))
        key = tuple([each.shape for each in operands] + [operands[at].tobytes() for at in loop.known(operands)])
        if (rolled := cast(_Rolled | None, self._compiled.get(key))) is None:
            if self._sized.is_possible and (found := self._sized_code(loop, operands, work, policy)):
                return found
            history = self._jit.hotness.history((self, key))
            history.add(work)
            if (rolled := self._compile_if_hot(loop, key, history, operands)) is None:
                return None
        rolled.finish(policy)
        rolled.last_used = self._plan.clock.seconds
        if rolled.launch is None:
            return None
        if (repeat := getattr(rolled.launch, "repeat", None)) is None:
            self._rollable = None
            self._report("there is no native runtime")
            return None
        return rolled, repeat

    def _sized_code(
        self, loop: RollableLoop, operands: Values, work: History, policy: signals.Policy | None
    ) -> tuple[_Rolled, Repeat] | None:
        known = [operands[at] for at in loop.known(operands)]
        found = self._sized.find(operands, known, work, partial(self._trace_sized, loop, operands), policy)
        if found is None:
            return None
        form, binding = found
        launch, parameters = form.at(binding)
        repeat: Repeat = launch.repeat  # type: ignore[attr-defined]
        return cast(_Rolled, form.compiled), lambda inputs, *rest: repeat(inputs + parameters, *rest)

    def _trace_sized(self, loop: RollableLoop, operands: Values, sized: SizedOperands) -> SizedForm | None:
        from .sized_tracing import SizedIterationTracer

        stand_ins = [
            Buffer(each.dtype, shape).whole() if each.dtype in C_TYPES else each
            for each, shape in zip(operands, sized.shapes, strict=True)
        ]
        for at, array in zip(loop.known(operands), sized.known, strict=True):
            stand_ins[at] = array
        tracer = SizedIterationTracer(loop, sized.symbols)
        rolled = _Rolled(replace(self._sized.history), ENTRY_BYTES)
        try:
            self._compile(loop, tracer, rolled, stand_ins)
        except (Untraceable, *INPUT_ERRORS) as error:
            self._sized.give_up(error)
            return None
        return SizedForm(rolled, tracer.parameters)

    def _overwrites_any(self, values: Values) -> bool:
        """Whether an input is the memory of a variable that the loop writes, which fusion would not know of."""
        written = [self._plan.state.variable(name).array for name in self._loop.effects.writes]
        return any(np.may_share_memory(each, array) for array in written for each in values)

    def _roll(
        self, loop: RollableLoop, rolled: _Rolled, repeat: Repeat, values: Values, ahead: Lookahead, known: list[int]
    ) -> bool:
        iteration = rolled.iteration
        assert iteration is not None
        operands = values + ahead.blocks
        if any((operands[at] != operands[at][0]).any() for at in known if at >= len(values)):
            return False
        carried = [iteration.inputs.index(position) for position in iteration.carried]
        moving = [at for at, position in enumerate(iteration.inputs) if position >= len(values)]
        launch = profiling.watched_launch(
            lambda inputs: [repeat(inputs, carried, moving, ahead.count)],
            loop.body.plan,
            range(len(loop.body.instructions)),
        )
        if launch is None:
            return False
        with RandomState.lock if loop.is_random else nullcontext():  # the launch itself advances the streams
            repeated: Repeated = launch([operands[position] for position in iteration.inputs])[0]

        ahead.commit(iteration.records, repeated.done, repeated.blocks)
        for position, array in zip(iteration.carried, repeated.carried, strict=True):
            values[position] = array
        self._plan.clock.seconds += repeated.done * rolled.launch_seconds
        self._plan.clock.nested_instructions += repeated.done * loop.instruction_count
        if isinstance(repeated.failure, MemoryError):  # it has not started
            rolled.launch = None
            fallbacks.report(Cause.OUT_OF_MEMORY, str(repeated.failure), self._loop.origin)
        elif repeated.failure and not loop.can_redo:
            raise repeated.failure
        return repeated.done > 0

    def _driving_seconds(self, loop: RollableLoop) -> float:
        """The nominal time of an iteration in Python, without its arithmetic."""
        return self._backend.costs.of(loop.instruction_count + _DRIVING_INSTRUCTIONS)

    def _compile_if_hot(self, loop: RollableLoop, key: Hashable, history: History, operands: Values) -> _Rolled | None:
        is_hot = self._plan.options.compile_mode is CompileMode.ALWAYS or self._jit.hotness.is_hot(history)
        if not (is_hot and self._jit.cache.has_room()):
            return None
        rolled = _Rolled(replace(history), ENTRY_BYTES)
        history.runs = 0  # should its code be discarded, the shapes must become hot anew
        try:
            self._compile(loop, IterationTracer(loop), rolled, operands)
        except Untraceable as error:
            self._rollable = self._after(error, has_hoisted=loop.prelude is not None)
            return None
        except INPUT_ERRORS as error:  # the loop itself raises it, unless it is in a branch that is not taken
            self._report(str(error))
        self._jit.cache.add(rolled, self._compiled, key)
        return rolled

    def _compile(self, loop: RollableLoop, tracer: IterationTracer, rolled: _Rolled, operands: Values) -> None:
        self._jit.hotness.note_trace(rolled.history)
        try:
            with deadline.suspended():
                signals.held(denormals.flushed, self._build, loop, tracer, rolled, operands)
        finally:
            for storage in tracer.storages:
                storage.dependents.add(rolled)

    def _build(self, loop: RollableLoop, tracer: IterationTracer, rolled: _Rolled, operands: Values) -> None:
        trace, iteration = tracer.trace(operands)
        costs = self._backend.costs
        driving = self._driving_seconds(loop)
        arithmetic, in_branches = (costs.of(0, *each) - costs.of(0) for each in (iteration.work, iteration.branch_work))
        limit = min(int(_MAX_ROLL_SECONDS / (driving + arithmetic)), _MAX_ROLL_BYTES // max(iteration.row_bytes, 1))
        self._is_too_large = arithmetic > _MAX_ARITHMETIC_SECONDS or in_branches > driving or limit < _MIN_ITERATIONS
        self._has_large_products = iteration.work.multiplications >= _LEAPING_MULTIPLICATIONS
        if self._is_too_large:
            self._report("its arrays are large")
            if loop.prelude:  # which would run for nothing, each time that the loop asks
                self._rollable = None
            return
        rolled.iteration = iteration
        rolled.limit = limit
        rolled.launch_seconds = driving / _SPEED_UP + arithmetic
        rolled.build = self._backend.compile(trace, self._plan.options)
        rolled.nbytes += rolled.build.nbytes + own_bytes(trace.constants)
