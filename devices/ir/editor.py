"""Makes a Program, from nothing or from the values of another."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from .program import Instruction, Origin, Program

_EMPTY = Program((), (), {}, (), (), (), {})


class ProgramEditor:
    """Starts with a program's values and none of its instructions."""

    def __init__(self, program: Program = _EMPTY) -> None:
        self.instructions: list[Instruction] = []
        self.constants = dict(program.constants)
        self._program = program
        self._dtypes = list(program.dtypes)
        self._sizes = list(program.sizes)

    def new_value(self, dtype: np.dtype, size: int | None = None) -> int:
        """A value that is still to be defined."""
        self._dtypes.append(dtype)
        self._sizes.append(size)
        return len(self._dtypes) - 1

    def dtype_of(self, value: int) -> np.dtype:
        """The type of a value's elements."""
        return self._dtypes[value]

    def value_like(self, value: int) -> int:
        """A new value of another's type."""
        return self.new_value(self._dtypes[value], self._sizes[value])

    def new_constant(self, array: np.ndarray) -> int:
        """A value that is `array` in every run."""
        value = self.new_value(array.dtype, array.size)
        self.constants[value] = array
        return value

    def finish(
        self,
        feeds: Iterable[int] | None = None,
        fetches: Iterable[int] | None = None,
        nodes: Mapping[str, Origin] | None = None,
    ) -> Program:
        """The new Program. What is not given stays as it was."""
        return Program(
            tuple(self._dtypes),
            tuple(self._sizes),
            self.constants,
            self._program.feeds if feeds is None else tuple(feeds),
            tuple(self.instructions),
            self._program.fetches if fetches is None else tuple(fetches),
            self._program.nodes if nodes is None else nodes,
        )
