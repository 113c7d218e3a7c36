"""A fused loop as a program for c/interpreter.c: one step for each operation, after register allocation."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from ...codegen.trace import Scalar
from . import table
from .codegen import Body
from .operations import function_name
from .totals import Total

_ALIGNMENT = 64


def program_of(body: Body, address_of: Callable[[str], int]) -> table.Program:
    """The program for a Body, given the addresses of the interpreter's functions."""
    return _Assembler(body, address_of).program()


class _Assembler:
    """A linear scan. A stored value is computed straight into its operand, unless the old value is still needed."""

    def __init__(self, body: Body, address_of: Callable[[str], int]) -> None:
        self._body = body
        self._address_of = address_of
        self._places: list[table.Place] = []
        self._steps: list[table.Step] = []
        self._register_bytes = 0
        self._free: dict[int, list[int]] = defaultdict(list)  # places, by element size
        self._place_of: dict[int, int] = {}  # by scalar
        self._loads = {scalar.args[0]: at for at, scalar in enumerate(body.scalars) if scalar.op == "load"}
        self._stores = {store.operand: store.scalar for store in body.stores if store.how == "store"}
        self._end = len(body.scalars)
        self._last_use = {arg: at for at, each in enumerate(body.scalars) if each.op != "load" for arg in each.args}
        self._last_use.update({store.scalar: self._end for store in body.stores})

    def program(self) -> table.Program:
        body = self._body
        for operand, dtype in enumerate(body.dtypes):
            self._new_place(dtype, operand in self._loads, operand in self._stores)
        self._place_of.update({at: operand for operand, at in self._loads.items()})
        literals = [at for at, scalar in enumerate(body.scalars) if scalar.op == "literal"]
        for at in literals:
            self._place_of[at] = self._new_place(body.scalars[at].dtype, bits=_bits(body.scalars[at]))
        first_temporary = len(self._places)
        for at, scalar in enumerate(body.scalars):
            if at not in self._place_of and at in self._last_use:
                self._compute(at, scalar, first_temporary)
        self._store()
        reductions = [self._reduction(*store) for store in body.stores if store.how != "store"]
        counts = (len(body.dtypes), len(literals), len(self._places), len(self._steps), len(reductions))
        return table.Program(self._register_bytes, *counts, self._places, self._steps, reductions)

    def _compute(self, at: int, scalar: Scalar, first_temporary: int) -> None:
        arguments = [self._place_of[arg] for arg in scalar.args]
        for place in {self._place_of[arg] for arg in scalar.args if self._last_use[arg] == at}:
            if place >= first_temporary:
                self._free[self._places[place].element_size].append(place)
        targets = (operand for operand, value in self._stores.items() if value == at and self._old_use(operand) <= at)
        target = next(targets, None)
        self._place_of[at] = self._temporary(scalar.dtype) if target is None else target
        name = function_name(scalar.op, scalar.dtype, self._body.scalars[scalar.args[-1]].dtype)
        self._add_step(name, self._place_of[at], arguments)

    def _store(self) -> None:
        """Move the stored values that are not in their operands yet."""
        dtypes = self._body.dtypes
        moves = [operand for operand, value in self._stores.items() if self._place_of[value] != operand]
        for operand in moves:
            if self._old_use(operand) == self._end:
                kept = self._place_of[self._loads[operand]] = self._temporary(dtypes[operand])
                self._move(kept, operand, dtypes[operand])
        for operand in moves:
            self._move(operand, self._place_of[self._stores[operand]], dtypes[operand])

    def _reduction(self, how: str, operand: int, scalar: int) -> table.Reduction:
        direction = "rows" if self._body.column_strides[operand] == 0 else "columns"
        function = self._address_of(f"{Total.of(how, self._body.dtypes[operand]).name}_{direction}")
        return table.Reduction(function, operand, self._place_of[scalar], self._body.overwrites)

    def _old_use(self, operand: int) -> int:
        """When the value that an operand starts with is last needed."""
        return self._last_use.get(self._loads[operand], -1) if operand in self._loads else -1

    def _move(self, target: int, source: int, dtype: np.dtype) -> None:
        self._add_step(function_name("copy", dtype, dtype), target, [source])

    def _add_step(self, name: str, result: int, arguments: list[int]) -> None:
        self._steps.append(table.Step(self._address_of(name), result, (arguments + arguments[-1:] * 2)[:3]))

    def _temporary(self, dtype: np.dtype) -> int:
        free = self._free[dtype.itemsize]
        return free.pop() if free else self._new_place(dtype)

    def _new_place(self, dtype: np.dtype, is_loaded: bool = False, is_stored: bool = False, bits: int = 0) -> int:
        self._places.append(table.Place(self._register_bytes, dtype.itemsize, is_loaded, is_stored, bits))
        size = (table.BLOCK + table.GRAIN) * dtype.itemsize
        self._register_bytes += size + -size % _ALIGNMENT
        return len(self._places) - 1


def _bits(literal: Scalar) -> int:
    """A word whose first bytes are the number."""
    return int(np.frombuffer(np.array(literal.number, literal.dtype).tobytes().ljust(8, b"\0"), np.int64)[0])
