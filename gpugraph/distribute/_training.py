"""Training on several ranks: the same start for all, and the same gradients at each step."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from gpugraph.distribute._allreduce import allreduce_together
from gpugraph.distribute._compression import Compression, Compressor
from gpugraph.distribute._job import size
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, name_scope
from gpugraph.ops.array.core import group
from gpugraph.ops.io.collectives import broadcast
from gpugraph.session.session import Session
from gpugraph.training.monitored.coordinator import Coordinator
from gpugraph.training.monitored.session_run_hook import SessionRunHook
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.types import GradsAndVars
from gpugraph.variables.collections import global_variables
from gpugraph.variables.variable import Variable


def broadcast_variables(variables: Iterable[Variable], root_rank: int) -> Operation:
    """An op that gives the variables, which have been initialized, the values that they have on `root_rank`."""
    updates = []
    for variable in variables:
        with colocate_with(variable):
            updates.append(variable.assign(broadcast(variable, root_rank), read_value=False))
    return group(*updates)


def broadcast_global_variables(root_rank: int) -> Operation:
    """`broadcast_variables` for all the global variables of the default graph."""
    return broadcast_variables(global_variables(), root_rank)


class BroadcastGlobalVariablesHook(SessionRunHook):
    """Broadcasts the global variables from `root_rank` once a Session has initialized or restored them.

    Each value travels from its variable's device, whatever `device` says.
    """

    def __init__(self, root_rank: int, device: str = "") -> None:
        self.root_rank = root_rank
        self.device = device
        self.bcast_op: Operation | None = None

    def begin(self) -> None:
        self.bcast_op = broadcast_global_variables(self.root_rank)

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        session.run(self.bcast_op)


class DistributedOptimizer(Optimizer):
    """Wraps an optimizer so that `compute_gradients`, and so `minimize`, gives the means, or sums, over the ranks.

    `apply_gradients` is the wrapped optimizer's: it averages nothing.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        name: str | None = None,
        use_locking: bool = False,
        device_dense: str = "",
        device_sparse: str = "",
        compression: Compressor = Compression.none,
        sparse_as_dense: bool = False,
        backward_passes_per_step: int = 1,
        op: str = "Average",
    ) -> None:
        if not isinstance(optimizer, Optimizer):
            raise ValueError(f"optimizer must be a tf.train.Optimizer, but got {optimizer!r}")
        if backward_passes_per_step != 1:
            raise NotImplementedError("backward_passes_per_step must be 1; add up gradients in variables of your own.")
        if op not in ("Average", "Sum"):
            raise ValueError(f"op must be 'Average' or 'Sum', but got {op!r}")
        super().__init__(use_locking, name or f"Distributed{type(optimizer).__name__}")
        self._optimizer = optimizer
        self._compression = compression
        self._sparse_as_dense = sparse_as_dense
        self._devices = (device_dense, device_sparse)
        self._averages = op == "Average"

    def compute_gradients(self, *args: Any, **kwargs: Any) -> GradsAndVars:
        """The wrapped optimizer's (gradient, variable) pairs, with each gradient averaged over the ranks."""
        pairs = self._optimizer.compute_gradients(*args, **kwargs)
        if size() == 1:
            return pairs
        grads, variables = zip(*pairs, strict=True)
        with name_scope(f"{self._name}_Allreduce", values=variables):
            if self._sparse_as_dense:
                grads = tuple(convert_to_tensor(each) if isinstance(each, IndexedSlices) else each for each in grads)
            means = allreduce_together(grads, self._averages, *self._devices, self._compression, None)
        return list(zip(means, variables, strict=True))

    def apply_gradients(self, *args: Any, **kwargs: Any) -> Operation:
        return self._optimizer.apply_gradients(*args, **kwargs)

    def get_slot(self, var: Variable, name: str) -> Variable | None:
        return self._optimizer.get_slot(var, name)

    def get_slot_names(self) -> list[str]:
        return self._optimizer.get_slot_names()

    def variables(self) -> list[Variable]:
        return self._optimizer.variables()
