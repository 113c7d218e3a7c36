"""Values of `ps_strategy` for `replica_device_setter`, which pick the task of each variable."""

from __future__ import annotations

import hashlib
from collections.abc import Callable

from gpugraph.framework.operation import Operation


class GreedyLoadBalancingStrategy:
    """Picks the task with the least load so far. `load_fn` gives an op's."""

    def __init__(self, num_tasks: int, load_fn: Callable[[Operation], float]) -> None:
        self._loads = [0.0] * num_tasks
        self._load_fn = load_fn

    def __call__(self, op: Operation) -> int:
        task = self._loads.index(min(self._loads))
        self._loads[task] += self._load_fn(op)
        return task


class RandomStrategy:
    """Picks a task by a hash of the op's name, so that all workers agree."""

    def __init__(self, num_ps_tasks: int, seed: int = 0) -> None:
        self._count = num_ps_tasks
        self._seed = seed

    def __call__(self, op: Operation) -> int:
        return int(hashlib.sha1(f"{op.name}_{self._seed}".encode()).hexdigest(), 16) % self._count


def byte_size_load_fn(op: Operation) -> int:
    """The size of a variable, or of another op's one output."""
    if len(op.outputs) != 1:
        raise ValueError(f"Cannot measure the load of {op.name}: that takes an op with exactly one output.")
    shape, dtype = op.outputs[0].shape, op.outputs[0].dtype
    if op._definition.is_variable:
        shape, dtype = op.attrs["shape"], op.attrs["dtype"]
    shape.assert_is_fully_defined()
    return (shape.num_elements() or 0) * dtype.size
