"""The twin that sums the expansions of the incomplete gamma and beta functions."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .calls import TwinCode, are_floats, dense, twin

CODE = TwinCode("special.c")
_MIN_ELEMENTS = 5000  # NumPy's hundreds of calls take as long as so many


@twin
def converged(
    xp: object, advance: Callable[..., object], state: np.ndarray, with_slope: bool, tolerance: float
) -> np.ndarray:
    """See kernels/uncommon/expansions.py. The C has a function of the name of each `advance`."""
    if not (are_floats(state) and CODE.is_ready_for(max(state.size, _MIN_ELEMENTS))):
        return NotImplemented
    results = np.empty((2, state.shape[1]))
    CODE.call(advance.__name__, results, dense(state, np.float64), state.shape[1], with_slope, np.array(tolerance))
    return results
