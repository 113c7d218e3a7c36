"""Runs a segment whose shapes keep changing through one compiled form for all of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING

from ..backends.base import Values
from ..support import signals
from ..support.sizes import COUNT_DTYPES, Binding, NotConstant
from .cache import Compiled
from .hotness import History
from .sized_forms import SizedForm, SizedForms, SizedOperands
from .tracing import Refused, Tracer

if TYPE_CHECKING:
    from .partitioning import Partitioner

_MAX_CUTS = 32  # in a Program
# Nominal. What code for one set of shapes would still save: the binding, and a share of the interpreter's time.
_BINDING_SECONDS = 5e-5
_SAVED_SHARE = 0.02


class AnySize:
    """The sized form of one segment. Where a kernel needs a size's value, `cut` gets the parts around it."""

    def __init__(
        self,
        owner: Partitioner,
        span: range,
        inputs: Sequence[int],
        known: Sequence[int],
        compile_: Callable[[Tracer, History, Values], Compiled],
        cut: Callable[[Sequence[range]], None],
    ) -> None:
        dtypes = owner.plan.program.dtypes
        self._owner = owner
        self._span = span
        self._counts = [value for value in known if dtypes[value] in COUNT_DTYPES]
        self._fed = [value for value in known if dtypes[value] not in COUNT_DTYPES]  # such as a size cast to float
        self._inputs = [*inputs, *self._fed]
        self._compile = compile_
        self._cut = cut

    @cached_property
    def forms(self) -> SizedForms:
        owner = self._owner
        instructions = owner.instructions[self._span.start : self._span.stop]
        return SizedForms(owner.plan, owner.jit, owner.plan.backends[instructions[0].device], instructions)

    def compiled_for(self, values: Values, history: History, policy: signals.Policy | None) -> Compiled | None:
        """A form for one run at these shapes, whose `history` it counts the run in."""
        if not self.forms.is_possible:
            return None
        inputs = [values[each] for each in self._inputs]
        counts = [values[each] for each in self._counts]
        if (found := self.forms.find(inputs, counts, History(runs=1), partial(self._trace, values), policy)) is None:
            return None
        form, binding = found
        history.runs += 1
        history.instructions_per_run = len(self._span)
        history.seconds_per_run = _BINDING_SECONDS + _SAVED_SHARE * form.compiled.history.seconds_per_run
        return self._instance(form, binding, [values[each] for each in self._fed])

    def _trace(self, values: Values, operands: SizedOperands) -> SizedForm | None:
        from .sized_tracing import SizedSegmentTracer

        shapes = dict(zip(self._inputs, operands.shapes, strict=True))
        counts = dict(zip(self._counts, operands.known, strict=True))
        tracer = SizedSegmentTracer(self._owner.plan, operands.symbols, shapes, counts)
        try:
            return SizedForm(self._compile(tracer, self.forms.history, values), tracer.parameters)
        except Refused as refusal:
            self.forms.give_up(refusal.__cause__, self._owner.instructions[refusal.index])
            self._cut_around(refusal.index)
        except NotConstant as error:  # after the last instruction
            self.forms.give_up(error)
        return None

    def _cut_around(self, index: int) -> None:
        span = self._span
        if len(span) > 1 and self._owner.size_cuts < _MAX_CUTS:
            self._owner.size_cuts += 1
            edges = sorted({span.start, index, index + 1, span.stop})
            self._cut([range(start, stop) for start, stop in pairwise(edges)])

    def _instance(self, form: SizedForm, binding: Binding, fed: Values) -> Compiled:
        sized = form.compiled
        dtypes = self._owner.plan.program.dtypes
        launch, parameters = form.at(binding)
        return Compiled(
            sized.history,
            nbytes=0,
            launch_seconds=sized.launch_seconds,
            launch=lambda inputs: launch(inputs + fed + parameters),
            from_results=[(value, at, shape and binding.of(shape)) for value, at, shape in sized.from_results],
            from_state=sized.from_state,
            from_constants=[
                (value, array if array.dtype == dtypes[value] else binding.array(array, dtypes[value]))
                for value, array in sized.from_constants
            ],
            reservations=[(stream, binding.of([blocks])[0]) for stream, blocks in sized.reservations],
        )
