"""Decides when code whose shapes keep changing is traced with symbols for its sizes, and keeps the result."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from itertools import islice
from typing import NamedTuple, cast

import numpy as np

from ..backends.base import Backend, Values
from ..codegen.trace import Launch, SizedLaunch
from ..interpreter.plan import Plan
from ..ir.program import Instruction
from ..kernels import Need, kernel_of
from ..passes.shape_folding import SMALL
from ..support import fallbacks, signals
from ..support.fallbacks import Cause
from ..support.options import CompileMode
from ..support.sizes import COUNT_DTYPES, Binding, Symbols, size_array
from .cache import Compiled, JitState
from .hotness import History
from .size_patterns import Numbers, Pattern

_MIN_SHAPES = 4  # many programs have three: for training, for evaluation, and for an epoch's last batch
_MAX_SHAPES = 32  # that a pattern is fitted to
_MAX_TRACES = 16
_MAX_SHORTFALL = 32
_INT64 = np.dtype(np.int64)


class SizedOperands(NamedTuple):
    """What to trace with: the shape of each input, and each known array, which may hold Sizes."""

    symbols: Symbols
    shapes: list[tuple[int, ...]]
    known: list[np.ndarray]


class SizedForm(NamedTuple):
    """Code for many shapes. Its last inputs are the `parameters`: the Sizes that it computes with."""

    compiled: Compiled
    parameters: Sequence[np.ndarray]

    def at(self, binding: Binding) -> tuple[Launch, list[np.ndarray]]:
        """The launch and the parameters for one set of shapes."""
        launch = cast(SizedLaunch, self.compiled.launch).at(binding)
        return launch, [binding.array(each, _INT64) for each in self.parameters]


class SizedForms:
    """Has the one sized form of some instructions. A new one replaces it if runs often miss it."""

    def __init__(self, plan: Plan, jit: JitState, backend: Backend, instructions: Sequence[Instruction]) -> None:
        convolves = any(Need.CONVOLVER in kernel_of(each).needs for each in instructions)  # by a method for its sizes
        is_default = plan.options.compile_mode is CompileMode.AUTO and not plan.options.exact
        self.is_possible = is_default and not (convolves or backend.is_accelerator)
        self.history = History()  # of the runs that no form has covered
        self._clock = plan.clock
        self._jit = jit
        self._backend = backend
        self._last = instructions[-1]
        self._layout: object = None
        self._missed: dict[Numbers, None] = {}
        self._cached: dict[Hashable, Compiled] = {}
        self._current: tuple[SizedForm, Pattern] | None = None
        self._traces = 0
        self._shortfall = 0  # of the runs whose guards held, against those whose guards failed

    def find(
        self,
        inputs: Values,
        known: Values,
        work: History,
        trace: Callable[[SizedOperands], SizedForm | None],
        policy: signals.Policy | None,
    ) -> tuple[SizedForm, Binding] | None:
        """The form for some `work`, given the arrays whose shapes it depends on and those whose elements it does."""
        if (numbers := self._numbers(inputs, known)) is None:
            return None
        if (found := self._bound(numbers, policy)) is None:
            if pattern := self._pattern_if_hot(numbers, work):
                self._replace(pattern, trace(_operands(pattern, inputs, known)))
            if (found := self._bound(numbers, policy)) is None:
                return None
        form, binding = found
        form.compiled.last_used = self._clock.seconds
        is_valid = binding.guards_hold and form.compiled.launch is not None
        self._shortfall += -1 if is_valid else 1
        if self._shortfall > _MAX_SHORTFALL:
            self.give_up("its sizes decide what it does")
        return found if is_valid else None

    def give_up(self, reason: object, instruction: Instruction | None = None) -> None:
        """Leave each set of shapes to become hot by itself."""
        self.is_possible = False
        fallbacks.report(Cause.FIXED_SIZES, str(reason), (instruction or self._last).origin)

    def _numbers(self, inputs: Values, known: Values) -> Numbers | None:
        others = [each.tobytes() for each in known if each.dtype not in COUNT_DTYPES]
        layout = [each.ndim for each in inputs], [each.shape for each in known], others
        self._layout = self._layout or layout
        if layout != self._layout or any(each.size > SMALL for each in known):
            self.is_possible &= self._current is not None
            return None
        counts = [count for each in known if each.dtype in COUNT_DTYPES for count in each.reshape(-1).tolist()]
        return (*[size for each in inputs for size in each.shape], *counts)

    def _bound(self, numbers: Numbers, policy: signals.Policy | None) -> tuple[SizedForm, Binding] | None:
        if (current := self._current) is None:
            return None
        form, pattern = current
        if not form.compiled.home:  # the cache has dropped it
            self._current = None
            return None
        form.compiled.finish(policy)  # which makes the last Sizes
        binding = pattern.bind(numbers)
        return (form, binding) if binding else None

    def _pattern_if_hot(self, numbers: Numbers, work: History) -> Pattern | None:
        self._missed[numbers] = None
        missed = list(self._missed)
        if len(missed) > _MAX_SHAPES:
            self._missed.pop(missed[0], None)
        self.history.add(work)
        is_due = len(missed) >= _MIN_SHAPES and self._traces < _MAX_TRACES and self._jit.hotness.is_hot(self.history)
        if not (is_due and self._jit.cache.has_room()):
            return None
        self.history.runs = 0  # so that runs which overlap this one do not trace it too
        self._traces += 1
        self.is_possible &= self._backend.compiles_sizes
        return Pattern(missed) if self.is_possible else None

    def _replace(self, pattern: Pattern, form: SizedForm | None) -> None:
        if form:
            self._jit.cache.add(form.compiled, self._cached, None)
            self._current = form, pattern


def _operands(pattern: Pattern, inputs: Values, known: Values) -> SizedOperands:
    rest = iter(cast(list[int], pattern.numbers))
    shapes = [tuple(islice(rest, each.ndim)) for each in inputs]
    arrays = [
        size_array(list(islice(rest, each.size)), each.dtype).reshape(each.shape)
        if each.dtype in COUNT_DTYPES
        else each.copy()
        for each in known
    ]
    return SizedOperands(pattern.symbols, shapes, arrays)
