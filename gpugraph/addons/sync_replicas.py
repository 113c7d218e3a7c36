"""`tf.train.SyncReplicasOptimizer`. It needs queues, so it is here."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, cast

from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, control_dependencies, device, name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Gradient
from gpugraph.inputs.accumulators import (
    ConditionalAccumulator,
    ConditionalAccumulatorBase,
    SparseConditionalAccumulator,
)
from gpugraph.inputs.queues.queues import FIFOQueue
from gpugraph.ops.array.core import group, no_op
from gpugraph.ops.array.filling import fill
from gpugraph.ops.state.assignments import assign
from gpugraph.session.session import Session
from gpugraph.training.monitored.coordinator import Coordinator
from gpugraph.training.monitored.queue_runner import QueueRunner
from gpugraph.training.monitored.session_run_hook import SessionRunHook
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.optimizers.moving_averages import ExponentialMovingAverage
from gpugraph.training.optimizers.wrapping import OptimizerWrapper
from gpugraph.training.types import Update
from gpugraph.variables.collections import global_variables, report_uninitialized_variables
from gpugraph.variables.variable import Variable


class SyncReplicasOptimizer(OptimizerWrapper):
    """Averages the gradients of `replicas_to_aggregate` runs of the train op, and has `opt` apply them once.

    A thread of the chief applies them, and then hands out a token for each replica. A run of the train op ends when
    it has a token. `make_session_run_hook` starts all this.
    """

    def __init__(
        self,
        opt: Optimizer,
        replicas_to_aggregate: int,
        total_num_replicas: int | None = None,
        variable_averages: ExponentialMovingAverage | None = None,
        variables_to_average: Iterable[TensorLike] | None = None,
        use_locking: bool = False,
        name: str = "sync_replicas",
    ) -> None:
        super().__init__(opt, use_locking, name)
        self._replicas_to_aggregate = replicas_to_aggregate
        self._total_num_replicas = replicas_to_aggregate if total_num_replicas is None else total_num_replicas
        self._variable_averages = variable_averages
        self._variables_to_average = variables_to_average
        self._chief_queue_runner: QueueRunner | None = None

    def apply_gradients(  # type: ignore[override]
        self, grads_and_vars: Iterable[Any], global_step: TensorLike | None = None, name: str | None = None
    ) -> Tensor:
        """What a replica runs: it hands in its gradients, and waits for a token."""
        pairs = list(grads_and_vars)
        if not pairs or global_step is None:
            raise ValueError("SyncReplicasOptimizer needs at least one variable, and a global step.")
        self._global_step = global_step
        self._accumulators: list[ConditionalAccumulatorBase] = []
        dtype = global_step.dtype.base_dtype
        with colocate_with(no_op()):  # on the replica's own device
            self._local_step = Variable(0, False, [GraphKeys.LOCAL_VARIABLES], dtype=dtype, name="sync_rep_local_step")
        self.local_step_init_op = assign(self._local_step, global_step)
        self.ready_for_local_init_op = report_uninitialized_variables(global_variables())
        handed_in: list[Operation] = []
        with name_scope(None, self._name):
            averaged = [(self._averaged(grad, var, handed_in), var) for grad, var in pairs]
            with device(global_step.device), name_scope(""):
                update = self._opt.apply_gradients(averaged, global_step)
                self._tokens = FIFOQueue(-1, dtype, shapes=(), name="sync_token_q", shared_name="sync_token_q")
                with control_dependencies(handed_in):
                    token = self._tokens.dequeue()
                train_op = assign(self._local_step, token)
                self._chief_queue_runner = QueueRunner(self._tokens, [self._after(update)])
            started: list[Update] = [self.local_step_init_op]
            for accumulator in self._accumulators:
                with device(accumulator.accumulator_ref.device):
                    started.append(accumulator.set_global_step(global_step, name="SetGlobalStep"))
            self.chief_init_op = group(*started)
        return train_op

    def _averaged(self, grad: Gradient | None, var: Variable, handed_in: list[Operation]) -> Gradient | None:
        if grad is None:
            return None
        shared_name = f"{var.name}/grad_accum"
        with device(var.device):
            if isinstance(grad, IndexedSlices):
                sparse = SparseConditionalAccumulator(grad.dtype, shared_name=shared_name)
                self._accumulators.append(sparse)
                handed_in.append(sparse.apply_indexed_slices_grad(grad, self._local_step))
                return sparse.take_indexed_slices_grad(self._replicas_to_aggregate)
            dense = ConditionalAccumulator(grad.dtype, var.shape, shared_name)
            self._accumulators.append(dense)
            handed_in.append(dense.apply_grad(grad, self._local_step))
            return dense.take_grad(self._replicas_to_aggregate)

    def _after(self, update: Operation) -> Operation:
        with control_dependencies([update]):
            step = self._handed_out(max(self._total_num_replicas, self._replicas_to_aggregate))
        if self._variable_averages is None:
            return step
        with control_dependencies([step]):
            return self._variable_averages.apply(self._variables_to_average)

    def _handed_out(self, count: int) -> Operation:
        return self._tokens.enqueue_many((fill([count], self._global_step),))

    def get_chief_queue_runner(self) -> QueueRunner:
        """The QueueRunner that applies the gradients."""
        if self._chief_queue_runner is None:
            raise ValueError("Call apply_gradients or minimize first.")
        return self._chief_queue_runner

    def get_init_tokens_op(self, num_tokens: int = -1) -> Operation:
        """An op that hands out the first tokens, by default `replicas_to_aggregate` of them."""
        self.get_chief_queue_runner()
        needed = self._replicas_to_aggregate - self._total_num_replicas
        if num_tokens == -1:
            num_tokens = self._replicas_to_aggregate
        elif num_tokens < needed:
            raise ValueError(f"num_tokens is {num_tokens}, but the first step cannot end with fewer than {needed}.")
        if num_tokens <= 0:
            return no_op(name="no_init_tokens")
        with device(self._global_step.device), name_scope(""):
            return self._handed_out(num_tokens)

    def make_session_run_hook(self, is_chief: bool, num_tokens: int = -1) -> SessionRunHook:
        """The hook that a replica's monitored session needs."""
        return _StartHook(self, is_chief, num_tokens)


class _StartHook(SessionRunHook):
    def __init__(self, optimizer: SyncReplicasOptimizer, is_chief: bool, num_tokens: int) -> None:
        self._optimizer = optimizer
        self._is_chief = is_chief
        self._num_tokens = num_tokens

    def begin(self) -> None:
        self._runner = self._optimizer.get_chief_queue_runner()
        if self._is_chief:
            self._first_tokens = self._optimizer.get_init_tokens_op(self._num_tokens)

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        missing = session.run(self._optimizer.ready_for_local_init_op)
        if missing.size:
            raise RuntimeError(f"SyncReplicasOptimizer cannot start, since these are not initialized: {missing}")
        if not self._is_chief:
            session.run(self._optimizer.local_step_init_op)
            return
        session.run(self._optimizer.chief_init_op)
        session.run(self._first_tokens)
        threads = self._runner.create_threads(session, cast(Coordinator, _Unjoined(coord)), daemon=True, start=True)
        for closer in threads[-1:]:  # it closes the tokens' queue, without which the other replicas would wait for ever
            coord.register_thread(closer)


class _Unjoined:
    """A Coordinator that does not wait for the threads. The chief's waits for gradients until the Session closes."""

    def __init__(self, coord: Coordinator) -> None:
        self._coord = coord

    def register_thread(self, thread: object) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self._coord, name)
