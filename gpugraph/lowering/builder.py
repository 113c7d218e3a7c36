"""Collects a Program's values and steps, and keeps track of the versions of its variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from gpugraph.devices import Guard, Origin, Program, Step
from gpugraph.framework.dtypes import array_dtype
from gpugraph.framework.tensor import Tensor


class ProgramBuilder:
    """Writes are numbered from 1 in order. A set of writes is a bit mask, and a version is the number of a write."""

    def __init__(self) -> None:
        self._dtypes: list[np.dtype] = []
        self._sizes: list[int | None] = []
        self._constants: dict[int, np.ndarray] = {}
        self._eras: list[list[Step]] = [[]]  # the steps from each write up to the next
        self._writes: dict[str, int] = {}
        self._reads: dict[tuple[str, int, Guard], int] = {}

    def value(self, dtype: np.dtype, size: int | None = None) -> int:
        """A new value."""
        self._dtypes.append(dtype)
        self._sizes.append(size)
        return len(self._dtypes) - 1

    def value_for(self, tensor: Tensor) -> int:
        """A new value like `tensor`."""
        return self.value(array_dtype(tensor.dtype), tensor.shape.num_elements())

    def constant(self, array: np.ndarray) -> int:
        """A new value that is `array` in every run."""
        value = self.value(array.dtype, array.size)
        self._constants[value] = array
        return value

    def known(self, value: int) -> np.ndarray | None:
        """The array, if `value` is a constant."""
        return self._constants.get(value)

    def add(self, step: Step) -> int:
        """Append a step. Returns the set of writes that it is: empty, or one."""
        if not step.writes:
            self._eras[-1].append(step)
            return 0
        write = 1 << len(self._eras) - 1
        self._eras.append([step])
        for name in step.writes:
            self._writes[name] = self._writes.get(name, 0) | write
        return write

    def read(self, variable: Origin, dtype: np.dtype, after: int, guard: Guard) -> int:
        """The value of a variable as the last of the writes `after` left it; -1 is all of them so far."""
        writes = self._writes.get(variable.name, 0)
        version = (writes & after).bit_length()
        later = writes >> version << version
        if later:  # the read goes back in time, to where the guard's predicates may not exist yet
            guard = ()
        for known in ((variable.name, version, ()), (variable.name, version, guard)):
            if known in self._reads:
                return self._reads[known]
        value = self._reads[variable.name, version, guard] = self.value(dtype)
        era = self._eras[(later & -later).bit_length() - 1]
        era.append(Step("Read", (), (value,), {"variable": variable.name}, variable, guard, stateful=True))
        return value

    def storage(self, variable: Origin, dtype: np.dtype, guard: Guard) -> int:
        """A variable's own array, for the next step to update."""
        value, attrs = self.value(dtype), {"variable": variable.name, "for_update": True}
        self.add(Step("Read", (), (value,), attrs, variable, guard, stateful=True))
        return value

    def finish(self, feeds: Sequence[int], fetches: Sequence[int], nodes: Mapping[str, Origin]) -> Program:
        """The Program."""
        steps = tuple(chain.from_iterable(self._eras))
        return Program(
            tuple(self._dtypes), tuple(self._sizes), self._constants, tuple(feeds), steps, tuple(fetches), nodes
        )
