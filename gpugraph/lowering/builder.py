"""Collects a Program's values and instructions, and keeps track of the versions of its variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from gpugraph.devices import Effects, Guard, Instruction, Origin, Program, ProgramEditor, Read
from gpugraph.framework.dtypes import array_dtype
from gpugraph.framework.tensor import Tensor

# A set of writes, as a bit mask: the write numbered n, counting from 1 in program order, is bit n - 1.
Writes = int
EVERY_WRITE: Writes = -1


class ProgramBuilder:
    """Version n of the variables is what the first n writes leave."""

    def __init__(self) -> None:
        self._editor = ProgramEditor()
        self._by_version: list[list[Instruction]] = [[]]  # the instructions from each write up to the next
        self._writes: dict[str, Writes] = {}
        self._reads: dict[tuple[str, int, Guard], int] = {}

    def value_for(self, tensor: Tensor) -> int:
        """A new value like `tensor`."""
        return self._editor.new_value(array_dtype(tensor.dtype), tensor.shape.num_elements())

    def dtype_of(self, value: int) -> np.dtype:
        """The type of a value's elements."""
        return self._editor.dtype_of(value)

    def value_of(self, dtype: np.dtype, size: int | None = None) -> int:
        """A new value, by default of unknown size."""
        return self._editor.new_value(dtype, size)

    def constant(self, array: np.ndarray) -> int:
        """A new value that is `array` in every run."""
        return self._editor.new_constant(array)

    def known(self, value: int) -> np.ndarray | None:
        """The array, if `value` is a constant."""
        return self._editor.constants.get(value)

    def add(self, instruction: Instruction) -> Writes:
        """Append an instruction. Returns the set of writes that it is: empty, or one."""
        if not instruction.effects.writes:
            self._by_version[-1].append(instruction)
            return 0
        write = 1 << (len(self._by_version) - 1)
        self._by_version.append([instruction])
        for name in instruction.effects.writes:
            self._writes[name] = self._writes.get(name, 0) | write
        return write

    def read(self, variable: Origin, dtype: np.dtype, size: int | None, after: Writes, guard: Guard) -> int:
        """The value of a variable as the last of the writes `after` left it."""
        writes = self._writes.get(variable.name, 0)
        version = (writes & after).bit_length()  # the number of the last write to it that the reader depends on
        later = writes >> version << version
        if later:  # the read goes back in time, to where the guard's predicates may not exist yet
            guard = ()
        for known in ((variable.name, version, ()), (variable.name, version, guard)):
            if known in self._reads:
                return self._reads[known]
        value = self._reads[variable.name, version, guard] = self._editor.new_value(dtype, size)
        # It goes just before the first of the later writes, which is their lowest bit, or else at the end.
        place = (later & -later).bit_length() - 1 if later else -1
        self._by_version[place].append(_read(Read(variable.name), value, variable, guard))
        return value

    def storage(self, variable: Origin, dtype: np.dtype, guard: Guard) -> int:
        """A variable's own array, for the next instruction to update."""
        value = self._editor.new_value(dtype)
        self.add(_read(Read(variable.name, for_update=True), value, variable, guard))
        return value

    def finish(self, feeds: Sequence[int], fetches: Sequence[int], nodes: Mapping[str, Origin]) -> Program:
        """The Program."""
        self._editor.instructions += chain.from_iterable(self._by_version)
        return self._editor.finish(feeds, fetches, nodes)


def _read(form: Read, value: int, origin: Origin, guard: Guard) -> Instruction:
    return Instruction(form, (), (value,), origin, guard, Effects(stateful=True, reads=(form.variable,)))
