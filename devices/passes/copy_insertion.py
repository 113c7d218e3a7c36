"""Copy insertion: keeps in-place updates, and the caller's arrays, from showing through where they should not."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import chain

from ..ir.editor import ProgramEditor
from ..ir.program import Apply, Instruction, Origin, Program, Read, While
from ..kernels import kernel_of

_NOTHING: frozenset[int] = frozenset()
_COPY = Apply("Copy")


def alias_bases(program: Program) -> dict[int, frozenset[int]]:
    """Alias analysis. For each value that may share memory with feeds or with the outputs of reads: those."""
    bases = {feed: frozenset([feed]) for feed in program.feeds}
    for instruction in program.instructions:
        if isinstance(instruction.form, Read):
            bases[instruction.outputs[0]] = frozenset(instruction.outputs)
        elif shared := [bases[value] for value in _viewed(instruction) if value in bases]:
            merged = shared[0] if len(shared) == 1 else _NOTHING.union(*shared)
            bases.update(dict.fromkeys(instruction.outputs, merged))
    return bases


def _viewed(instruction: Instruction) -> Sequence[int]:
    """The inputs that an instruction's results may share memory with."""
    if isinstance(instruction.form, While):
        return _kept(instruction)
    return instruction.inputs if kernel_of(instruction).view else ()


def _kept(instruction: Instruction) -> Sequence[int]:
    """The inputs that an instruction may hold on to."""
    if not isinstance(instruction.form, While):
        return instruction.inputs if kernel_of(instruction).keeps else ()
    positions = set(range(len(instruction.outputs)))
    for part in instruction.programs:
        bases = alias_bases(part)
        held = chain(part.fetches, *map(_kept, part.instructions))
        escaping = _NOTHING.union(*(bases.get(value, ()) for value in held))
        positions.update(position for position, feed in enumerate(part.feeds) if feed in escaping)
    return [value for position, value in enumerate(instruction.inputs) if position in positions]


def copy_reads(program: Program, is_repeated: bool = False) -> Program:
    """Copy what a Read gave if it is still live at the variable's next write.

    Any variable may be written after a program that `is_repeated`, as in a loop, and while a kernel waits.
    """
    if not any(isinstance(each.form, (Read, While)) for each in program.instructions):
        return program
    end = len(program.instructions)
    bases = alias_bases(program)
    last_use = _last_uses(program, bases)
    waiting = [each for each in program.instructions if kernel_of(each).keeps and kernel_of(each).may_block]
    exposed = {read for each in waiting for value in each.inputs for read in bases.get(value, ())}
    writes: dict[str, list[int]] = defaultdict(list)
    for index, instruction in enumerate(program.instructions):
        for variable in instruction.effects.writes:
            writes[variable].append(index)

    def is_overwritten(index: int, variable: str, value: int) -> bool:
        following = bisect_right(writes[variable], index)
        if following < len(writes[variable]):
            return last_use.get(value, -1) >= writes[variable][following]
        return (is_repeated or value in exposed) and last_use.get(value) == end

    editor = ProgramEditor(program)
    for index, instruction in enumerate(program.instructions):
        form = instruction.form
        if (
            isinstance(form, Read)
            and not form.for_update
            and is_overwritten(index, form.variable, *instruction.outputs)
        ):
            storage = editor.value_like(instruction.outputs[0])
            editor.instructions.append(instruction._replace(outputs=(storage,)))
            instruction = _copy(storage, instruction.outputs[0], instruction, instruction.device)
        editor.instructions.append(instruction)
    return editor.finish().with_programs(partial(copy_reads, is_repeated=True))


def _last_uses(program: Program, bases: dict[int, frozenset[int]]) -> dict[int, int]:
    """Liveness: the index of the last instruction that needs the memory of each alias base."""
    last_use: dict[int, int] = {}
    for index, instruction in enumerate(program.instructions):
        for value in instruction.predicates if kernel_of(instruction).shape_only else instruction.uses:
            last_use.update(dict.fromkeys(bases.get(value, ()), index))
    for value in chain(program.fetches, *map(_kept, program.instructions)):
        last_use.update(dict.fromkeys(bases.get(value, ()), len(program.instructions)))
    return last_use


def copy_fetches(program: Program, host: str) -> Program:
    """Copy the fetched values that are not new arrays, so that each is the caller's own. `host` is the CPU's name."""
    editor = ProgramEditor(program)
    editor.instructions += program.instructions
    producers = {value: instruction for instruction in program.instructions for value in instruction.outputs}
    fetches: list[int] = []
    taken: set[int] = set()
    for value in program.fetches:
        producer = producers.get(value)
        if producer is None or kernel_of(producer).view or value in taken:
            source = value
            value = editor.value_like(source)
            editor.instructions.append(_copy(source, value, producer, host))
        taken.add(value)
        fetches.append(value)
    return editor.finish(fetches=fetches)


def _copy(source: int, target: int, producer: Instruction | None, device: str) -> Instruction:
    if producer is None:
        return Instruction(_COPY, (source,), (target,), Origin("", "Fetch"), device=device)
    return Instruction(_COPY, (source,), (target,), producer.origin, producer.guard, device=device)
