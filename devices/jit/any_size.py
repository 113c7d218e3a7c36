"""Compiles a segment whose shapes keep changing once for all of them, with symbols for the sizes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from ..backends.base import Values
from ..codegen.trace import SizedLaunch
from ..kernels import Need, kernel_of
from ..passes.shape_folding import SMALL
from ..support import fallbacks, signals
from ..support.fallbacks import Cause
from ..support.sizes import COUNT_DTYPES, Binding, NotConstant
from .cache import Compiled
from .hotness import History
from .size_patterns import Numbers, Pattern
from .tracing import Refused, Tracer

if TYPE_CHECKING:
    from .partitioning import Partitioner

Compile = Callable[[Tracer, History, Values], Compiled]

_MIN_SHAPES = 4  # many programs have three: for training, for evaluation, and for an epoch's last batch
_MAX_SHAPES = 32  # that a pattern is fitted to
_MAX_TRACES = 16
_MAX_SHORTFALL = 32
_MAX_CUTS = 32  # in a Program
# Nominal. What code for one set of shapes would still save: the binding, and a share of the interpreter's time.
_BINDING_SECONDS = 5e-5
_SAVED_SHARE = 0.02
_INT64 = np.dtype(np.int64)


class _Template(NamedTuple):
    """The sized form of a segment, with what turns it into a form for one set of shapes."""

    form: Compiled
    pattern: Pattern
    fed: Sequence[int]
    parameters: Sequence[np.ndarray]


class AnySize:
    """The sized form of one segment. Where a kernel needs a size's value, `cut` gets the parts around it."""

    def __init__(
        self,
        owner: Partitioner,
        span: range,
        inputs: Sequence[int],
        known: Sequence[int],
        compile_: Compile,
        cut: Callable[[Sequence[range]], None],
    ) -> None:
        self.history = History()  # of the runs that no sized form has covered
        self._owner = owner
        self._span = span
        self._inputs = inputs
        self._known = known
        self._counts = [value for value in known if owner.plan.program.dtypes[value] in COUNT_DTYPES]
        self._compile = compile_
        self._cut = cut
        self._layout: object = None  # the ranks of the inputs, and the shapes of the known values
        self._missed: dict[Numbers, None] = {}
        self._cached: dict[Hashable, Compiled] = {}  # the template's form, until the cache removes that
        self._template: _Template | None = None
        self._traces = 0
        self._shortfall = 0  # of the runs whose guards held, against those whose guards failed

    @cached_property
    def is_possible(self) -> bool:
        """Whether the segment has a sized form, or may still get one."""
        plan = self._owner.plan
        instructions = self._owner.instructions[self._span.start : self._span.stop]
        convolves = any(Need.CONVOLVER in kernel_of(each).needs for each in instructions)  # by a method for its sizes
        return not (convolves or plan.options.exact or plan.backends[instructions[0].device].is_accelerator)

    def compiled_for(self, values: Values, history: History, policy: signals.Policy | None) -> Compiled | None:
        """A form for one run at these shapes, whose `history` it counts the run in."""
        if not self.is_possible or (numbers := self._numbers(values)) is None:
            return None
        if not (found := self._bound(numbers, policy)):
            self._note_miss(numbers, values)
            if not (found := self._bound(numbers, policy)):
                return None
        template, binding = found
        form = template.form
        self._shortfall += -1 if binding.guards_hold and form.launch else 1
        if self._shortfall > _MAX_SHORTFALL:
            self._give_up(self._span[-1], "its sizes decide what it does")
        if not (binding.guards_hold and form.launch):
            return None
        form.last_used = self._owner.plan.clock.seconds
        history.runs += 1
        history.instructions_per_run = len(self._span)
        history.seconds_per_run = _BINDING_SECONDS + _SAVED_SHARE * form.history.seconds_per_run
        return self._instance(template, binding, values)

    def _numbers(self, values: Values) -> Numbers | None:
        layout = [values[each].ndim for each in self._inputs], [values[each].shape for each in self._known]
        self._layout = self._layout or layout
        if layout != self._layout or any(values[each].size > SMALL for each in self._known):
            self.is_possible = self._template is not None
            return None
        shapes = [size for each in self._inputs for size in values[each].shape]
        return (*shapes, *[count for each in self._counts for count in values[each].reshape(-1).tolist()])

    def _bound(self, numbers: Numbers, policy: signals.Policy | None) -> tuple[_Template, Binding] | None:
        if (template := self._template) is None:
            return None
        if not template.form.home:
            self._template = None
            return None
        template.form.finish(policy)  # which makes the last Sizes
        binding = template.pattern.bind(numbers)
        return (template, binding) if binding else None

    def _note_miss(self, numbers: Numbers, values: Values) -> None:
        self._missed[numbers] = None
        missed = list(self._missed)
        if len(missed) > _MAX_SHAPES:
            self._missed.pop(missed[0], None)
        self.history.runs += 1
        jit = self._owner.jit
        if len(missed) < _MIN_SHAPES or self._traces >= _MAX_TRACES:
            return
        if jit.hotness.is_hot(self.history) and jit.cache.has_room():
            self.history.runs = 0  # so that runs which overlap this one do not trace it too
            self._traces += 1
            self._trace(Pattern(missed), values)

    def _trace(self, pattern: Pattern, values: Values) -> None:
        from .sized_tracing import SizedTracer

        plan = self._owner.plan
        if not plan.backends[self._owner.instructions[self._span.start].device].compiles_sizes:
            self.is_possible = False
            return
        rest = iter(pattern.numbers)
        numbers = {value: list(islice(rest, values[value].ndim)) for value in self._inputs}
        numbers |= {value: list(islice(rest, values[value].size)) for value in self._counts}
        tracer = SizedTracer(plan, pattern.symbols, numbers)
        try:
            form = self._compile(tracer, self.history, values)
        except Refused as refusal:
            self._give_up(refusal.index, refusal.__cause__)
            self._cut_around(refusal.index)
            return
        except NotConstant as error:  # after the last instruction
            self._give_up(self._span[-1], error)
            return
        self._owner.jit.cache.add(form, self._cached, None)
        self._template = _Template(form, pattern, tracer.fed, tracer.parameters)

    def _give_up(self, index: int, reason: object) -> None:
        self.is_possible = False
        fallbacks.report(Cause.FIXED_SIZES, str(reason), self._owner.instructions[index].origin)

    def _cut_around(self, index: int) -> None:
        span = self._span
        if len(span) > 1 and self._owner.size_cuts < _MAX_CUTS:
            self._owner.size_cuts += 1
            edges = sorted({span.start, index, index + 1, span.stop})
            self._cut([range(start, stop) for start, stop in pairwise(edges)])

    def _instance(self, template: _Template, binding: Binding, values: Values) -> Compiled:
        form = template.form
        dtypes = self._owner.plan.program.dtypes
        launch = cast(SizedLaunch, form.launch).at(binding)
        last_inputs = [values[each] for each in template.fed]
        last_inputs += [binding.array(each, _INT64) for each in template.parameters]
        return Compiled(
            form.history,
            nbytes=0,
            launch_seconds=form.launch_seconds,
            launch=lambda inputs: launch(inputs + last_inputs),
            from_results=[(value, at, shape and binding.of(shape)) for value, at, shape in form.from_results],
            from_state=form.from_state,
            from_constants=[
                (value, array if array.dtype == dtypes[value] else binding.array(array, dtypes[value]))
                for value, array in form.from_constants
            ],
            reservations=[(stream, binding.of([blocks])[0]) for stream, blocks in form.reservations],
        )
