"""Training on several ranks: the same start for all, and the same gradients at each step."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial, reduce
from typing import Any

import numpy as np

from gpugraph.distribute._accumulation import accumulate, conditions_behind
from gpugraph.distribute._allreduce import Average, Reduction, over_ranks
from gpugraph.distribute._compression import Compression, Compressor
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Gradient, Operand
from gpugraph.ops.array.core import group, no_op
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.io.collectives import broadcast
from gpugraph.ops.math.comparisons import logical_and
from gpugraph.ops.state.assignments import assign_add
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

    `apply_gradients` is the wrapped optimizer's: it averages nothing. With `backward_passes_per_step`, each rank adds
    up that many runs' gradients in local variables. Only the last of those runs exchanges and applies them, while each
    one counts in `global_step`. `average_aggregated_gradients` divides the sums by the number of passes.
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
        op: str = Average,
        gradient_predivide_factor: float = 1.0,
        average_aggregated_gradients: bool = False,
    ) -> None:
        if not isinstance(optimizer, Optimizer):
            raise ValueError(f"optimizer must be a tf.train.Optimizer, but got {optimizer!r}")
        if not isinstance(backward_passes_per_step, int | np.integer) or backward_passes_per_step < 1:
            raise ValueError(f"backward_passes_per_step must be a positive int, but got {backward_passes_per_step!r}")
        super().__init__(use_locking, name or f"Distributed{type(optimizer).__name__}")
        self._optimizer = optimizer
        self._reduction = Reduction.of(
            op, device_dense, device_sparse, compression, sparse_as_dense, gradient_predivide_factor
        )
        self._passes = int(backward_passes_per_step)
        self._averages_passes = average_aggregated_gradients
        self._last_passes: list[Tensor] = []  # for each call of `compute_gradients`, whether a run ends a step

    def compute_gradients(self, *args: Any, **kwargs: Any) -> GradsAndVars:
        """The wrapped optimizer's (gradient, variable) pairs, with each gradient averaged over the ranks."""
        pairs = self._optimizer.compute_gradients(*args, **kwargs)
        grads, variables = zip(*pairs, strict=True)
        with name_scope(f"{self._name}_Allreduce", values=variables):
            if self._passes == 1 or all(grad is None for grad in grads):
                return list(zip(over_ranks(grads, self._reduction), variables, strict=True))
            sparse = [variable.name for grad, variable in pairs if isinstance(grad, IndexedSlices)]
            if sparse and not self._reduction.sparse_as_dense:
                raise ValueError(
                    f"backward_passes_per_step adds up dense gradients, but that of {sparse[0]} is sparse. "
                    "Pass sparse_as_dense=True."
                )
            accumulated = accumulate(pairs, self._passes, self._combine_passes)
        self._last_passes.append(accumulated.is_last)
        return accumulated.pairs

    def _combine_passes(self, sums: list[Tensor]) -> list[Gradient | None]:
        return over_ranks([each / self._passes for each in sums] if self._averages_passes else sums, self._reduction)

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Operand | None, Variable]],
        global_step: TensorLike | None = None,
        name: str | None = None,
    ) -> Operation:
        """The wrapped optimizer's op. Gradients that are being added up are applied only on a step's last pass."""
        pairs = list(grads_and_vars)
        apply = partial(self._optimizer.apply_gradients, pairs, global_step=global_step, name=name)
        grads = [grad for grad, _ in pairs if grad is not None]
        conditions = conditions_behind(grads, self._last_passes) if self._last_passes else []
        if not conditions:
            return apply()

        def only_count() -> Operation:
            return no_op() if global_step is None else assign_add(global_step, 1).op

        graph = conditions[0].graph
        with graph.as_default():
            train_ops = graph.get_collection_ref(GraphKeys.TRAIN_OP)
            known = len(train_ops)
            step = group(cond(reduce(logical_and, conditions), apply, only_count), *grads, name=name or self._name)
            train_ops[known:] = [step]  # in place of the one inside the branch, which cannot be run
        return step

    def get_slot(self, var: Variable, name: str) -> Variable | None:
        return self._optimizer.get_slot(var, name)

    def get_slot_names(self) -> list[str]:
        return self._optimizer.get_slot_names()

    def variables(self) -> list[Variable]:
        return self._optimizer.variables()
