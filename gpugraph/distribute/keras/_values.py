"""Collectives that run at once, in Keras's Session."""

from __future__ import annotations

import numpy as np
from keras import backend

from gpugraph import distribute
from gpugraph.framework.types import Operand


def allreduce(value: Operand, name: str | None = None, average: bool = True, *, op: str | None = None) -> np.ndarray:
    """The mean of a value over the ranks; with `average=False` or `op=Sum` the sum."""
    return backend.get_session().run(distribute.allreduce(value, average, name=name, op=op))


def allgather(value: Operand, name: str | None = None) -> np.ndarray:
    """Every rank's array, joined along the first axis."""
    return backend.get_session().run(distribute.allgather(value, name))


def broadcast(value: Operand, root_rank: int, name: str | None = None) -> np.ndarray:
    """The value that the rank `root_rank` gives."""
    return backend.get_session().run(distribute.broadcast(value, root_rank, name))


def broadcast_global_variables(root_rank: int) -> None:
    """Give all global variables the values that they have on `root_rank`."""
    backend.get_session().run(distribute.broadcast_global_variables(root_rank))
