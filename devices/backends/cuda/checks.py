"""Value checks that do not wait: the device records the first failure, and the host reads it when it next waits."""

from __future__ import annotations

import itertools
from functools import cached_property
from typing import NamedTuple

import cupy
import numpy as np

from ...ir.errors import OpFailed
from ...ir.program import Instruction
from ...kernels.xp import Describe


class Check(NamedTuple):
    """What turns a recorded failure into its error."""

    instruction: Instruction
    shape: tuple[int, ...]
    dtype: np.dtype
    describe: Describe


class Checks:
    """The checks of one Session on one GPU. Kernels that write to variables do nothing once one has failed."""

    def __init__(self) -> None:
        self.pending: dict[int, Check] = {}  # launched since the host last looked, by number
        self.numbers = itertools.count(1)

    @cached_property
    def record(self) -> cupy.ndarray:
        """library_calls.cu's Failure."""
        return cupy.zeros(4, np.int64)

    def raise_failure(self, record: np.ndarray) -> None:
        """Raise the failure in a downloaded copy of the record, if there is one."""
        if not record[0]:
            self.pending.clear()
            return
        instruction, shape, dtype, describe = self.pending[int(record[0])]
        self.forget()
        position = tuple(map(int, np.unravel_index(record[1], shape)))
        raise OpFailed(
            ValueError(describe(position, record[2:].view(dtype)[0].item())), instruction.origin, instruction.device
        )

    def forget(self) -> None:
        """Start afresh, whatever the pending checks find."""
        if self.pending:
            self.pending.clear()
            self.record.data.memset_async(0, self.record.nbytes)

    def close(self) -> None:
        """Let go of the device memory."""
        self.pending.clear()
        vars(self).pop("record", None)
