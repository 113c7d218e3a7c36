"""Inserts the copies between memory spaces: one for each value and space, in as few batches as the order allows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ..ir.editor import ProgramEditor
from ..ir.program import STATEFUL, Direction, Guard, Instruction, Origin, Program, Read, Transfer, While
from ..kernels import kernel_of
from .memory_spaces import HOST, Devices, MemorySpaces, Nested


def insert_transfers(program: Program, host: str, accelerators: Sequence[str]) -> Program:
    """Feeds and fetches are on the host. The program ends with all its accelerators idle and their checks read."""
    used = {instruction.device for _, instruction in program.walk()} if accelerators else set()
    if used.isdisjoint(accelerators):
        return program
    devices = Devices(host, [name for name in accelerators if name in used])
    spaces = MemorySpaces(program, devices, [HOST] * len(program.feeds))
    return _Inserter(Nested(spaces, [HOST] * len(program.fetches)), is_nested=False).program()


class _Inserter:
    def __init__(self, part: Nested, is_nested: bool) -> None:
        self._spaces = part.spaces
        self._is_nested = is_nested
        self._program = part.spaces.program
        self._space_of = part.spaces.of_value
        self._accelerators = part.spaces.devices.accelerators
        self._fetches = list(zip(self._program.fetches, part.fetch_spaces, strict=True))
        self._editor = ProgramEditor(self._program)
        self._wanted = self._find_wanted()
        self._copies: dict[tuple[int, str], int] = {}
        self._ready: dict[tuple[str, str], list[int]] = defaultdict(list)  # by source and target; not copied yet
        self._busy: dict[str, Origin] = {}  # the accelerators that may have work queued, and its last node
        # The instructions so far end in a segment of one accelerator, which is not in the editor yet. Others go in
        # front of it if they can, so as not to cut it.
        self._segment: list[Instruction] = []
        self._segment_outputs: set[int] = set()
        self._segment_writes: set[str] = set()

    def _find_wanted(self) -> dict[int, dict[str, Guard]]:
        """For each value, the other spaces that need it, each with the conditions that all those uses share."""
        wanted: dict[int, dict[str, Guard]] = defaultdict(dict)
        own_guards = {value: each.guard for each in self._spaces.instructions for value in each.outputs}

        def want(value: int, space: str | None, guard: Guard) -> None:
            if space not in (None, self._space_of[value]):
                shared = wanted[value].get(space, guard)
                wanted[value][space] = tuple(condition for condition in shared if condition in guard)

        for instruction, needs in zip(self._spaces.instructions, self._spaces.needs, strict=True):
            for predicate in instruction.predicates:
                want(predicate, HOST, ())
            takes_absent = kernel_of(instruction).takes_absent
            for value, space in zip(instruction.inputs, needs, strict=True):
                want(value, space, own_guards.get(value, ()) if takes_absent else instruction.guard)
        for value, space in self._fetches:
            want(value, space, own_guards.get(value, ()))
        return wanted

    def program(self) -> Program:
        last = Origin("", "Fetch")
        for value in self._program.feeds:
            self._offer(value)
        if self._is_nested:
            self._busy = dict.fromkeys(self._accelerators, last)
        for index, instruction in enumerate(self._spaces.instructions):
            if index in self._spaces.loops:
                condition, body = (_Inserter(part, is_nested=True).program() for part in self._spaces.loops[index])
                instruction = instruction._replace(form=While(condition, body))
            self._add(instruction, self._spaces.needs[index])
            last = instruction.origin
        fetches = [self._in_space(value, space, last) for value, space in self._fetches]
        if not self._is_nested:
            self._synchronize()
        self._end_segment()
        return self._editor.finish(fetches=fetches)

    def _add(self, instruction: Instruction, needs: Sequence[str | None]) -> None:
        form = instruction.form
        origin = instruction.origin
        kernel = kernel_of(instruction)
        is_accelerated = instruction.device in self._accelerators
        guard = self._on_host(instruction.guard, origin)
        pairs = zip(instruction.inputs, needs, strict=True)
        inputs = tuple(self._in_space(value, space, origin) for value, space in pairs)
        may_last = instruction.effects.writes or (kernel.host_only and not kernel.unrolls)
        if may_last and not is_accelerated and not isinstance(form, While):
            self._synchronize()  # nothing that lasts may follow a failed check
        instruction = instruction._replace(inputs=inputs, guard=guard)
        if isinstance(form, Read) and is_accelerated and self._share_variable(instruction, form.variable):
            return
        self._emit(instruction)
        if isinstance(form, While):
            self._busy = dict.fromkeys(self._accelerators, origin)
        for value in instruction.outputs:
            self._offer(value)

    def _share_variable(self, read: Instruction, variable: str) -> bool:
        """Send a variable to other GPUs before the segment, so that they need not wait for it and towers overlap."""
        (value,) = read.outputs
        targets = [space for space in self._wanted.get(value, ()) if space != HOST]
        if not targets or variable in self._segment_writes or not self._segment_outputs.isdisjoint(read.uses):
            return False
        is_inside = bool(self._segment) and self._segment[0].device == read.device
        early = self._editor.value_like(value) if is_inside else value
        self._editor.instructions.append(read._replace(outputs=(early,)))
        for target in targets:
            copy = self._copies[value, target] = self._editor.value_like(value)
            self._editor.instructions.append(_batch(read.device, target, [early], [copy], read.origin))
            self._busy[target] = read.origin
        if is_inside:
            self._emit(read)
        self._offer(value)
        return True

    def _offer(self, value: int) -> None:
        """Add a value that has just been computed to the next batch for each space that will need it."""
        source = self._space_of[value]
        if source != HOST:
            for target in self._wanted.get(value, ()):
                if (value, target) not in self._copies:
                    self._ready[source, target].append(value)

    def _in_space(self, value: int, space: str | None, origin: Origin) -> int:
        """The value's copy in a memory space, made now if there is none yet."""
        source = self._space_of[value]
        if space is None or space == source:
            return value
        if (value, space) not in self._copies:
            if source == HOST:
                self._upload(value, space, origin)
            else:
                self._flush(source, space, origin)
        return self._copies[value, space]

    def _upload(self, value: int, device: str, origin: Origin) -> None:
        guard = self._on_host(self._wanted[value][device], origin)
        copy = self._copies[value, device] = self._editor.value_like(value)
        upload = Transfer(Direction.UPLOAD, is_constant=value in self._program.constants)
        self._emit(Instruction(upload, (value,), (copy,), origin, guard, STATEFUL, device))

    def _on_host(self, guard: Guard, origin: Origin) -> Guard:
        return tuple((self._in_space(predicate, HOST, origin), outcome) for predicate, outcome in guard)

    def _flush(self, source: str, target: str, origin: Origin) -> None:
        """Copy all that has been computed at `source` and will be needed at `target`."""
        values = self._ready.pop((source, target), [])
        copies = list(map(self._editor.value_like, values))
        self._copies.update({(value, target): copy for value, copy in zip(values, copies, strict=True)})
        self._end_segment()
        self._editor.instructions.append(_batch(source, target, values, copies, origin))
        if target == HOST:
            self._busy.pop(source, None)
        else:
            self._busy[target] = origin

    def _synchronize(self) -> None:
        for accelerator, origin in list(self._busy.items()):
            self._flush(accelerator, HOST, origin)

    def _emit(self, instruction: Instruction) -> None:
        if instruction.device not in self._accelerators:
            is_movable = isinstance(instruction.form, Read) or not instruction.effects.stateful
            if not (is_movable and self._segment_outputs.isdisjoint(instruction.uses)):
                self._end_segment()
            self._editor.instructions.append(instruction)
            return
        self._busy[instruction.device] = instruction.origin
        if self._segment and instruction.device != self._segment[0].device:
            self._end_segment()
        self._segment.append(instruction)
        self._segment_outputs.update(instruction.outputs)
        self._segment_writes.update(instruction.effects.writes)

    def _end_segment(self) -> None:
        self._editor.instructions += self._segment
        self._segment.clear()
        self._segment_outputs.clear()
        self._segment_writes.clear()


def _batch(source: str, target: str, values: Sequence[int], copies: Sequence[int], origin: Origin) -> Instruction:
    transfer = Transfer(Direction.DOWNLOAD) if target == HOST else Transfer(Direction.PEER, source)
    device = source if target == HOST else target
    return Instruction(transfer, tuple(values), tuple(copies), origin, effects=STATEFUL, device=device)
