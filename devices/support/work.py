"""A clock that counts work. Whatever affects results goes by it, so that they never depend on a machine's load."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

_CALL_SECONDS = 8e-6  # before the first instruction and after the last


class Costs(NamedTuple):
    """The interpreter's rough times on one kind of device, in nominal seconds."""

    instruction: float
    element: float  # read or written
    multiplication: float  # in a matmul

    def of(self, instructions: int, elements: int = 0, multiplications: int = 0) -> float:
        """The time to run some consecutive instructions."""
        arithmetic = elements * self.element + multiplications * self.multiplication
        return _CALL_SECONDS + instructions * self.instruction + arithmetic


@dataclass(slots=True)
class WorkClock:
    """What the runs of one Program have done, loops included."""

    seconds: float = 0.0  # nominal
    nested_instructions: int = 0  # that the loops have run, which tells what unrolling them would cost
