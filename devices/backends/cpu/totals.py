"""How a loop reduces along a row, for generated code and the loop interpreter alike.

A row's total starts from the identity, and takes in the fold of one block after another. c/scalars.h has the order
within a block.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...codegen.expressions import C_TYPES, REDUCTIONS, expression, identity_of, literal

# How a fold takes the term `b` into the total `a`.
_STEPS = {"sum": "a + b", "prod": "a * b", "max": "b > a ? b : a", "min": "b < a ? b : a"}


class Total(NamedTuple):
    """One of REDUCTIONS, on one dtype."""

    how: str
    dtype: np.dtype

    @classmethod
    def of(cls, how: str, dtype: np.dtype) -> Total:
        """Only floats have a NaN to pass over."""
        return cls(how if dtype.kind == "f" else how.removeprefix("nan"), dtype)

    @property
    def name(self) -> str:
        return f"{self.how}_of_{self.dtype}"

    @property
    def ctype(self) -> str:
        """Long float32 sums lose digits, and adding in double costs little beside the loads."""
        return "double" if self.dtype.kind == "f" and self.how == "sum" else C_TYPES[self.dtype]

    @property
    def identity(self) -> str:
        return literal(identity_of(self.how, self.dtype), self.dtype)

    @property
    def fold(self) -> str:
        """The line that defines the C function `name`, and `name`_inline."""
        # GCC would fill the lanes with +0 by a string instruction, which takes longer than a short row does.
        start = "-0.0" if self.how == "sum" and self.dtype.kind == "f" else self.identity
        keeps_nan = int(self.how in ("max", "min"))
        step = _STEPS[self.how.removeprefix("nan")]
        return f"FOLD({self.name}, {C_TYPES[self.dtype]}, {self.ctype}, {start}, {keeps_nan}, {step})"

    def combined(self, first: str, second: str) -> str:
        """The text that joins two totals."""
        return expression(REDUCTIONS[self.how], self.dtype, self.dtype, [first, second])
