"""Records what the blocks of a traced run do. A block of any other run only tests whether `ACTIVE` is empty."""

from __future__ import annotations

import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..codegen.trace import Launch
from ..ir.program import Instruction, Read, Transfer, While
from ..kernels import kernel_of
from .plan import Plan

MAX_ENTRIES = 200_000  # events and their members; a long loop must not fill the memory
FUSED = "Fused"


class Output(NamedTuple):
    """An array that an event gave. `allocated` is 0 for a view of older memory."""

    slot: int
    dtype: np.dtype
    shape: tuple[int, ...]
    allocated: int
    is_on_gpu: bool


@dataclass
class Event:
    """One kernel call, or one launch of a compiled segment. Times are nanoseconds since 1970."""

    name: str
    type: str
    device: str
    start: int
    end: int
    inputs: list[str]  # the events that it takes values from
    members: dict[str, str]  # of a segment: each node's type, by name
    outputs: list[Output] = field(default_factory=list)
    frees: list[tuple[int, Output]] = field(default_factory=list)


class Recording:
    """The events of one thread, in the order in which they ended."""

    def __init__(self, op_by_op: bool) -> None:
        self.op_by_op = op_by_op  # whether compiled segments give way to the interpreter
        self.events: list[Event] = []
        self.entries = 0
        self._epoch = time.time_ns() - time.perf_counter_ns()
        self._producers: dict[tuple[Plan, int], str] = {}
        self._segments: dict[tuple[Plan, range], str] = {}
        self._allocations: dict[int, weakref.ref[Any]] = {}

    def _now(self) -> int:
        return self._epoch + time.perf_counter_ns()

    def _call(
        self, plan: Plan, instructions: Sequence[Instruction], segment: str, function: Callable[..., Any], *inputs: Any
    ) -> Any:
        if self.entries >= MAX_ENTRIES:
            return function(*inputs)
        last = instructions[-1]
        inside = _with_nested(instructions) if segment else instructions
        # A segment on a GPU may hold instructions that were placed on the host, such as a loop's counter.
        backend = max(
            (plan.backends[instruction.device] for instruction in inside), key=lambda each: each.is_accelerator
        )
        start = self._now()
        result = function(*inputs)
        backend.synchronize()
        end = self._now()

        name, kind = (segment, FUSED) if segment else _identity(last)
        made = {value for instruction in instructions for value in instruction.outputs}
        taken = (value for instruction in instructions for value in instruction.inputs if value not in made)
        sources = (self._producers.get((plan, value)) for value in taken)
        members = dict(map(_identity, filter(_is_shown, inside))) if segment else {}
        event = Event(name, kind, backend.name, start, end, list(filter(None, dict.fromkeys(sources))), members)
        self._producers.update({(plan, value): name for value in made})
        lent = {id(_owner(array)) for array in inputs}
        for slot, array in enumerate(result if isinstance(result, tuple | list) else [result]):
            if hasattr(array, "nbytes"):
                is_new = bool(segment) or not (_gives_kept_memory(last) or id(_owner(array)) in lent)
                self._add_output(event, slot, array, is_new)
        self.events.append(event)
        self.entries += 1 + len(members)
        return result

    def _add_output(self, event: Event, slot: int, array: Any, is_new: bool) -> None:
        owner = _owner(array)
        # A NumPy scalar has no buffer of its own to follow.
        is_new = is_new and not isinstance(array, np.generic) and id(owner) not in self._allocations
        is_on_gpu = not isinstance(array, np.ndarray | np.generic)
        output = Output(slot, array.dtype, array.shape, owner.nbytes if is_new else 0, is_on_gpu)
        event.outputs.append(output)
        if output.allocated:
            self._allocations[id(owner)] = weakref.ref(owner, partial(self._freed, id(owner), event, output))

    def _freed(self, key: int, event: Event, output: Output, _: object) -> None:
        self._allocations.pop(key, None)
        event.frees.append((self._now(), output))


def _with_nested(instructions: Sequence[Instruction]) -> list[Instruction]:
    """The instructions, and those inside the loops among them."""
    nested = (each for outer in instructions for program in outer.programs for _, each in program.walk())
    return [*instructions, *nested]


def _identity(instruction: Instruction) -> tuple[str, str]:
    """An instruction's name and type, as its user knows them."""
    form = instruction.form
    origin = instruction.origin
    if kernel_of(instruction).is_internal:
        return f"{origin.name}/_{form.op}".lstrip("/"), form.op
    return origin.name, form.op if isinstance(form, While) else origin.type


def _is_shown(instruction: Instruction) -> bool:
    # TensorBoard times a node from its first entry to its last, so a variable that was listed again at its update
    # would seem to take the whole step.
    return not (isinstance(instruction.form, Read) and instruction.form.for_update)


def _gives_kept_memory(instruction: Instruction) -> bool:
    form = instruction.form
    return isinstance(form, Read | While) or (isinstance(form, Transfer) and form.is_constant)


def _owner(array: Any) -> Any:
    """The array whose memory `array` is, or is a view of."""
    while hasattr(array, "base") and isinstance(array.base, type(array)):
        array = array.base
    return array


ACTIVE: dict[int, Recording] = {}  # by thread


@contextmanager
def recorded(op_by_op: bool) -> Iterator[Recording]:
    """Record the runs that this thread makes in the block."""
    thread = threading.get_ident()
    recording = Recording(op_by_op)
    outer = ACTIVE.get(thread)
    ACTIVE[thread] = recording
    try:
        yield recording
    finally:
        recording._allocations.clear()
        if outer:
            ACTIVE[thread] = outer
        else:
            del ACTIVE[thread]


def watched_kernel(kernel: Callable[..., Any], plan: Plan, instruction: Instruction) -> Callable[..., Any]:
    """An instruction's bound kernel, made to record its call if this thread is traced."""
    recording = ACTIVE.get(threading.get_ident())
    return partial(recording._call, plan, [instruction], "", kernel) if recording and _is_shown(instruction) else kernel


def watched_launch(launch: Launch | None, plan: Plan, span: range) -> Launch | None:
    """A segment's launch, made to record its call if this thread is traced. None asks for the interpreter."""
    recording = ACTIVE.get(threading.get_ident())
    if recording is None or launch is None:
        return launch
    if recording.op_by_op:
        return None
    name = recording._segments.setdefault((plan, span), f"_fused_{len(recording._segments)}")
    return partial(recording._call, plan, plan.program.instructions[span.start : span.stop], name, launch)
