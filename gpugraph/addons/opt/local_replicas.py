"""Optimizers whose workers train local copies of the variables, and now and then meet at a global centre.

The model is built under the matching custom getter, which makes the copies.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from gpugraph.addons.opt.wrappers import saver_with
from gpugraph.framework import dtypes
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import add_to_collection, control_dependencies, device, get_collection_ref
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DeviceRequest, Scalar
from gpugraph.inputs.accumulators import ConditionalAccumulator
from gpugraph.inputs.queues.queues import FIFOQueue
from gpugraph.ops.array.core import group, no_op
from gpugraph.ops.array.filling import zeros_like
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.math.arithmetic import add_n
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.nn.activations import l2_loss
from gpugraph.ops.state.assignments import assign_add
from gpugraph.session.session import Session
from gpugraph.training.monitored.coordinator import Coordinator
from gpugraph.training.monitored.session_run_hook import SessionRunHook
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.optimizers.wrapping import OptimizerWrapper
from gpugraph.training.saving.saver import Saver
from gpugraph.training.types import GradsAndVars, NestedVariables, Update, VarList
from gpugraph.variables.collections import global_variables, trainable_variables
from gpugraph.variables.partitioned import PartitionedVariable, parts_of
from gpugraph.variables.sharing import get_variable
from gpugraph.variables.variable import Variable

_LOCAL = [GraphKeys.LOCAL_VARIABLES]


class _CopyingGetter:
    """Makes each trainable variable local to the worker, and gives it a global twin, its centre."""

    _companion_scope = ""  # of a second local variable, if there is to be one

    def __init__(self, worker_device: DeviceRequest) -> None:
        self._worker_device = worker_device
        self._centres: dict[Variable, Variable] = {}
        self._companions: dict[Variable, Variable] = {}

    def __call__(
        self,
        getter: Callable[..., Variable | PartitionedVariable],
        name: str,
        trainable: bool | None,
        collections: Sequence[str] | None,
        *args: Any,
        **kwargs: Any,
    ) -> Variable | PartitionedVariable:
        if trainable is False:
            with device(self._worker_device) if GraphKeys.LOCAL_VARIABLES in (collections or ()) else nullcontext():
                return getter(name, *args, trainable=False, collections=collections, **kwargs)
        with device(self._worker_device):
            local = getter(name, *args, trainable=True, collections=_LOCAL, **kwargs)
        if kwargs.get("reuse") is True:
            return local
        kwargs["regularizer"] = None
        centre = getter(f"global_center_variable/{name}", *args, trainable=False, collections=None, **kwargs)
        self._centres.update(zip(parts_of(local), parts_of(centre), strict=True))
        if self._companion_scope:
            with device(self._worker_device):
                other = getter(f"{self._companion_scope}/{name}", *args, trainable=False, collections=_LOCAL, **kwargs)
            self._companions.update(zip(parts_of(local), parts_of(other), strict=True))
        return local


class ModelAverageCustomGetter(_CopyingGetter):
    """The custom getter for ModelAverageOptimizer."""


class ElasticAverageCustomGetter(_CopyingGetter):
    """The custom getter for ElasticAverageOptimizer."""

    _companion_scope = "local_center_variable"


class AGNCustomGetter(_CopyingGetter):
    """The custom getter for AGNOptimizer."""

    _companion_scope = "grad_variable"


class _StartHook(SessionRunHook):
    def __init__(self, make_op: Callable[[], Operation]) -> None:
        self._make_op = make_op

    def begin(self) -> None:
        self._op = self._make_op()

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        session.run(self._op)


@contextmanager
def _made_local() -> Iterator[None]:
    """The global variables that the block makes, such as slots, become local ones."""
    everything = get_collection_ref(GraphKeys.GLOBAL_VARIABLES)
    count = len(everything)
    yield
    for var in everything[count:]:
        add_to_collection(GraphKeys.LOCAL_VARIABLES, var)
    del everything[count:]


class _Periodic(OptimizerWrapper):
    """Takes local steps, and meets the others after each `period` of them."""

    def __init__(
        self, opt: Optimizer, num_worker: int, getter: _CopyingGetter, period: int, use_locking: bool, name: str
    ) -> None:
        super().__init__(opt, use_locking, name)
        self._num_worker = num_worker
        self._centres = getter._centres
        self._companions = getter._companions
        self._period = period
        self._local_step = get_variable("local_step", initializer=0, trainable=False, collections=_LOCAL)

    def _then(self, step: Update, meet: Callable[[], Operation]) -> Operation:
        with control_dependencies([step]):
            count = self._local_step.assign_add(1)
        return group(cond(equal(count % self._period, 0), meet, no_op))

    def _copied(self, variables: Iterable[Variable]) -> Operation:
        return group(*(var.assign(self._centres[var].read_value()) for var in variables))


def _trained(pairs: GradsAndVars) -> list[Variable]:
    return [var for grad, var in pairs if grad is not None]


def _counted(global_step: TensorLike | None) -> Update:
    return no_op() if global_step is None else assign_add(global_step, 1)


class ElasticAverageOptimizer(_Periodic):
    """Elastic averaging (Zhang, Choromanska and LeCun, 2015): copies and centres move towards each other.

    The loss gets the penalty `rho` for the distance between them. With `synchronous`, the workers start together.
    """

    BETA = 0.9

    def __init__(
        self,
        opt: Optimizer,
        num_worker: int,
        ea_custom_getter: ElasticAverageCustomGetter,
        communication_period: int = 10,
        moving_rate: Scalar | None = None,
        rho: Scalar | None = None,
        use_locking: bool = True,
        synchronous: bool = False,
        name: str = "ElasticAverageOptimizer",
    ) -> None:
        super().__init__(opt, num_worker, ea_custom_getter, communication_period, use_locking, name)
        self._moving_rate = self.BETA / communication_period / num_worker if moving_rate is None else moving_rate
        if rho is None:
            rho = self._moving_rate / vars(opt)["_learning_rate" if "_learning_rate" in vars(opt) else "_lr"]
        self._rho = rho
        self._synchronous = synchronous

    def compute_gradients(
        self,
        loss: Any,
        var_list: NestedVariables | None = None,
        gate_gradients: int = Optimizer.GATE_OP,
        aggregation_method: int | None = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Tensor | None = None,
    ) -> GradsAndVars:
        variables: Any = var_list or trainable_variables()
        penalty = self._rho * add_n([l2_loss(var - self._companions[var]) for var in variables])
        options = gate_gradients, aggregation_method, colocate_gradients_with_ops, grad_loss
        return self._opt.compute_gradients(loss + penalty, variables, *options)

    def apply_gradients(
        self, grads_and_vars: Iterable[Any], global_step: TensorLike | None = None, name: str | None = None
    ) -> Operation:
        pairs = list(grads_and_vars)
        with _made_local():
            step = self._opt.apply_gradients(pairs, name=name)

        def meet() -> Operation:
            moves = []
            for var in _trained(pairs):
                centre = self._centres[var]
                pull = self._moving_rate * (var.read_value() - self._companions[var].assign(centre))
                moves += [var.assign_sub(pull), centre.assign_add(pull)]
            return group(*moves, _counted(global_step))

        return self._then(step, meet)

    def get_init_op(self, task_index: int) -> Operation:
        """An op that starts the worker's copies from the centres."""
        copies = [companion.assign(self._centres[var]) for var, companion in self._companions.items()]
        started = group(self._copied(self._centres), *copies)
        if not self._synchronous:
            return started
        queues = [
            FIFOQueue(self._num_worker, dtypes.bool, [[]], shared_name=f"variable_init_sync_queue{index}")
            for index in range(self._num_worker)
        ]
        own = queues.pop(task_index)
        with control_dependencies([started]), control_dependencies([queue.enqueue(False) for queue in queues]):
            return group(own.dequeue_many(len(queues)))

    def make_session_run_hook(self, is_chief: bool, task_index: int) -> SessionRunHook:
        """A hook that runs `get_init_op`."""
        return _StartHook(partial(self.get_init_op, task_index))

    def swapping_saver(self, var_list: VarList | None = None, name: str = "swapping_saver", **kwargs: Any) -> Saver:
        """A Saver that keeps each centre under the name of its trainable variable."""
        if not self._centres:
            raise RuntimeError("Build the model under the ElasticAverageCustomGetter before its swapping_saver.")
        if var_list is None:
            centres = set(self._centres.values())
            var_list = [*self._centres, *(var for var in global_variables() if var not in centres)]
        return saver_with(self._centres, var_list, name, **kwargs)


class ModelAverageOptimizer(_Periodic):
    """Every `interval_steps`, the workers wait for each other and all go on from the mean of their copies."""

    def __init__(
        self,
        opt: Optimizer,
        num_worker: int,
        is_chief: bool,
        ma_custom_getter: ModelAverageCustomGetter,
        interval_steps: int = 100,
        use_locking: bool = True,
        name: str = "ModelAverageOptimizer",
    ) -> None:
        super().__init__(opt, num_worker, ma_custom_getter, interval_steps, use_locking, name)
        self._is_chief = is_chief

    def apply_gradients(
        self, grads_and_vars: Iterable[Any], global_step: TensorLike | None = None, name: str | None = None
    ) -> Operation:
        pairs = list(grads_and_vars)
        if global_step is None:
            raise ValueError("ModelAverageOptimizer needs a global step.")
        variables = _trained(pairs)
        tokens = FIFOQueue(-1, dtypes.bool, [[]], shared_name="sync_queue")
        sums = [
            ConditionalAccumulator(var.dtype, var.shape, f"{self._centres[var].name}/var_accum") for var in variables
        ]

        def meet() -> Operation:
            both = list(zip(variables, sums, strict=True))
            with control_dependencies([each.apply_grad(var.read_value(), global_step) for var, each in both]):
                if self._is_chief:
                    means = [self._centres[var].assign(each.take_grad(self._num_worker)) for var, each in both]
                    with control_dependencies(means), control_dependencies([_counted(global_step)]):
                        met = group(*(tokens.enqueue(False) for _ in range(self._num_worker - 1)), no_op())
                else:
                    met = group(tokens.dequeue())
            with control_dependencies([met]):
                return self._copied(variables)

        return self._then(self._opt.apply_gradients(pairs, name=name), meet)

    def get_init_op(self) -> Operation:
        """An op that starts the worker's copies from the centres."""
        return self._copied(self._centres)

    def make_session_run_hook(self) -> SessionRunHook:
        """A hook that runs `get_init_op`."""
        return _StartHook(self.get_init_op)


class AGNOptimizer(_Periodic):
    """Accumulated gradient normalization (Hermans, Spanakis and Möckel, 2017).

    A worker steps with `optimizer`, which after each period applies the mean gradient to the centres. It copies those.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        num_worker: int,
        custom_getter: AGNCustomGetter,
        communication_period: int = 10,
        use_locking: bool = True,
        name: str = "AGNOptimizer",
    ) -> None:
        super().__init__(optimizer, num_worker, custom_getter, communication_period, use_locking, name)

    def apply_gradients(
        self, grads_and_vars: Iterable[Any], global_step: TensorLike | None = None, name: str | None = None
    ) -> Operation:
        pairs = [(grad, var) for grad, var in grads_and_vars if grad is not None]
        variables = _trained(pairs)
        with _made_local():
            step = self._opt.apply_gradients(pairs)
        added = [self._companions[var].assign_add(grad) for grad, var in pairs]

        def meet() -> Operation:
            means = [(self._companions[var].read_value() / self._period, self._centres[var]) for var in variables]
            with control_dependencies([self._opt.apply_gradients(means, global_step, name)]):
                return self._started(variables)

        return self._then(group(step, *added), meet)

    def _started(self, variables: Sequence[Variable]) -> Operation:
        return group(self._copied(variables), *(self._companions[var].assign(zeros_like(var)) for var in variables))

    def get_init_op(self, task_index: int) -> Operation:
        """An op that starts the worker's copies from the centres, and its sums from zero."""
        return self._started(list(self._centres))

    def make_session_run_hook(self, is_chief: bool, task_index: int) -> SessionRunHook:
        """A hook that runs `get_init_op`."""
        return _StartHook(partial(self.get_init_op, task_index))
