"""A CPU device."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backend import Backend
from ..host import as_outputs
from . import arrays


class CpuBackend(Backend):
    """Runs kernels with NumPy."""

    kind = "CPU"
    xp = arrays
    array_type = np.ndarray

    def as_outputs(self, result: Any) -> list[Any]:
        return as_outputs(result)
