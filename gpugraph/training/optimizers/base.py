"""The base of optimizers: computes gradients, keeps slots, and leaves each update to a subclass's hooks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from gpugraph.autodiff.gradients import gradients
from gpugraph.framework import nest, scopes
from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import FLOATS, DType
from gpugraph.framework.graph import Graph, get_default_graph, graph_of
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, init_scope, name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DTypeLike, Gradient, Operand, ShapeLike
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import gated_tuple, group, no_op
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.state import assignments
from gpugraph.training.optimizers import automatic_scaling, replicas, slots
from gpugraph.training.optimizers.loss_scales import times
from gpugraph.training.types import GradsAndVars, Hyperparameter, NestedVariables, Update
from gpugraph.variables.initializers import InitializerLike
from gpugraph.variables.variable import ResourceVariable, Variable


class Optimizer:
    """Builds the ops that train variables.

    A subclass defines `_apply_dense`, and `_apply_sparse` for gradients that are IndexedSlices; for resource variables,
    `_resource_apply_dense` and `_resource_apply_sparse`. It may define `_create_slots`, `_prepare` and `_finish`.
    Updates are atomic whatever `use_locking` says.
    """

    GATE_NONE = 0
    GATE_OP = 1
    GATE_GRAPH = 2

    def __init__(self, use_locking: bool, name: str) -> None:
        if not name:
            raise ValueError("Must specify the optimizer name")
        self._use_locking = use_locking
        self._name = name
        self._slots: dict[str, dict[Operation, Variable]] = {}
        self._non_slot_dict: dict[tuple[str, Graph], Variable] = {}

    def get_name(self) -> str:
        return self._name

    def minimize(
        self,
        loss: Tensor | Callable[[], Tensor],
        global_step: TensorLike | None = None,
        var_list: NestedVariables | None = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: int | None = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Tensor | None = None,
    ) -> Operation:
        """An op that takes one step to lower `loss`: `compute_gradients`, then `apply_gradients`."""
        pairs = self.compute_gradients(
            loss,
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
        )
        if all(grad is None for grad, _ in pairs):
            raise ValueError(
                "No gradients provided: no differentiable ops lead from any of the variables "
                f"{[str(var) for _, var in pairs]} to the loss {loss}."
            )
        return self.apply_gradients(pairs, global_step=global_step, name=name)

    def compute_gradients(
        self,
        loss: Tensor | Callable[[], Tensor],
        var_list: NestedVariables | None = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: int | None = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Tensor | None = None,
    ) -> GradsAndVars:
        """A (gradient, variable) pair for each of `var_list`, by default the trainable variables.

        The gradient is None where `loss`, a tensor or a function that gives one, does not depend on the variable.
        """
        if gate_gradients not in (self.GATE_NONE, self.GATE_OP, self.GATE_GRAPH):
            raise ValueError(
                "gate_gradients must be one of: Optimizer.GATE_NONE, Optimizer.GATE_OP, Optimizer.GATE_GRAPH. "
                f"Not {gate_gradients}"
            )
        loss = loss() if callable(loss) else loss
        self._assert_valid_dtypes([loss] if grad_loss is None else [loss, grad_loss])
        if var_list is None:
            keys = GraphKeys.TRAINABLE_VARIABLES, GraphKeys.TRAINABLE_RESOURCE_VARIABLES
            var_list = [graph_of([loss]).get_collection(key) for key in keys]
        variables = nest.flatten(var_list)
        if not variables:
            raise ValueError("No variables to optimize.")
        scale = automatic_scaling.scale_to_use(graph_of([loss]))
        grads = gradients(
            replicas.share_of(times(loss, scale()) if scale else loss),
            variables,
            grad_ys=grad_loss,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            gate_gradients=gate_gradients == self.GATE_OP,  # for TensorFlow, which would race reads with updates
        )
        if scale:
            reciprocal = 1 / scale()
            grads = [None if grad is None else times(grad, reciprocal) for grad in grads]
        if gate_gradients == self.GATE_GRAPH and any(grad is not None for grad in grads):
            grads = gated_tuple(grads)
        self._assert_valid_dtypes(var for grad, var in zip(grads, variables, strict=True) if grad is not None)
        return list(zip(grads, variables, strict=True))

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Operand | None, Variable]],
        global_step: TensorLike | None = None,
        name: str | None = None,
    ) -> Operation:
        """An op that updates each variable whose gradient is not None, and then adds one to `global_step`."""
        given = list(grads_and_vars)
        if not given:
            raise ValueError("No variables provided.")
        pairs = [(_as_gradient(grad), var) for grad, var in given if grad is not None]
        if not pairs:
            raise ValueError(
                f"No gradients provided: the gradient is None for each of {[str(var) for _, var in given]}."
            )
        for _, var in pairs:
            if not isinstance(var, Variable):
                raise NotImplementedError(f"Trying to update {var!r}, which is not a tf.Variable.")
        graph = pairs[0][1].graph
        with graph.as_default():
            with init_scope():
                self._create_slots([var for _, var in pairs])
            pairs = replicas.summed_in_last_replica(pairs)
            if not pairs:
                return replicas.note_step(no_op())
            if scale := automatic_scaling.scale_in_use(graph):
                adapted, are_finite = scale.update([grad for grad, _ in pairs])
                taken = cond(are_finite, lambda: group(self._take_step(pairs, global_step, None)), no_op)
                step: Update = group(taken, adapted, name=name or self._name)
            else:
                step = self._take_step(pairs, global_step, name)
        step = replicas.note_step(graph._as_operation(step))
        if step not in graph.get_collection_ref(GraphKeys.TRAIN_OP):
            graph.add_to_collection(GraphKeys.TRAIN_OP, step)
        return step

    def get_slot(self, var: Variable, name: str) -> Variable | None:
        """The slot `name` of `var`, or None."""
        return self._slots.get(name, {}).get(var.op)

    def get_slot_names(self) -> list[str]:
        return sorted(self._slots)

    def variables(self) -> list[Variable]:
        """The optimizer's own variables in the default graph, in the order of their names."""
        owned = [*self._non_slot_dict.values(), *(slot for kind in self._slots.values() for slot in kind.values())]
        return sorted((each for each in owned if each.graph is get_default_graph()), key=lambda each: each.name)

    def _tracked_children(self) -> Mapping[str, object]:
        """What a `tf.train.Checkpoint` keeps besides the slots."""
        own = {name: var for (name, graph), var in self._non_slot_dict.items() if graph is get_default_graph()}
        return dict(sorted(own.items()))

    def _take_step(self, pairs: replicas.Pairs, global_step: TensorLike | None, name: str | None) -> Update:
        with name_scope(name, self._name) as scope:
            self._prepare()
            updates = []
            for grad, var in pairs:
                with name_scope(f"update_{var.op.name}"), scopes.colocate_with(var):
                    updates.append(self._constrained_update(grad, var))
            step = self._finish(updates, scope if global_step is None else "update")
            if global_step is None:
                return step
            with control_dependencies([step]):
                return assignments.update("AssignAdd", global_step, 1, name=scope, read=False)

    def _constrained_update(self, grad: Gradient, var: Variable) -> Update:
        is_resource = isinstance(var, ResourceVariable)
        if isinstance(grad, IndexedSlices):
            if var.constraint is not None:
                raise RuntimeError(f"{var.name} has a constraint, which cannot be applied after a sparse update.")
            if is_resource:
                return self._resource_apply_sparse_duplicate_indices(grad.values, var, grad.indices)
            return self._apply_sparse_duplicate_indices(grad, var)
        update = self._resource_apply_dense(grad, var) if is_resource else self._apply_dense(grad, var)
        if var.constraint is None:
            return update
        with control_dependencies([update]):
            return var.assign(var.constraint(var))

    # Hooks

    def _create_slots(self, var_list: list[Variable]) -> None:
        """Make the variables that the updates need."""

    def _prepare(self) -> None:
        """Make the tensors that all the updates share."""

    def _apply_dense(self, grad: Tensor, var: Variable) -> Update:
        """The op that updates `var`."""
        raise NotImplementedError(f"{type(self).__name__} has no _apply_dense.")

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Update:
        """The op that updates `var` from some rows, none of which repeats."""
        raise NotImplementedError(f"{type(self).__name__} has no _apply_sparse.")

    def _resource_apply_dense(self, grad: Tensor, handle: Variable) -> Update:
        raise NotImplementedError(f"{type(self).__name__} has no _resource_apply_dense.")

    def _resource_apply_sparse(self, grad: Tensor, handle: Variable, indices: Tensor) -> Update:
        raise NotImplementedError(f"{type(self).__name__} has no _resource_apply_sparse.")

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Update:
        """As `_apply_sparse`, where rows may repeat."""
        return self._apply_sparse(IndexedSlices(*summed_rows(grad.values, grad.indices), grad.dense_shape), var)

    def _resource_apply_sparse_duplicate_indices(self, grad: Tensor, handle: Variable, indices: Tensor) -> Update:
        values, rows = summed_rows(grad, indices)
        return self._resource_apply_sparse(values, handle, rows)

    def _finish(self, update_ops: list[Update], name_scope: str) -> Update:
        """The op, called `name_scope`, that completes the step."""
        return group(*update_ops, name=name_scope)

    def _valid_dtypes(self) -> set[DType]:
        """The dtypes that a loss and a variable may have."""
        return set(FLOATS)

    # For subclasses to call

    def _assert_valid_dtypes(self, tensors: Iterable[TensorLike]) -> None:
        valid = self._valid_dtypes()
        for tensor in tensors:
            if tensor.dtype.base_dtype not in valid:
                expected = sorted(valid, key=lambda dtype: dtype.name)
                raise ValueError(f"Invalid type {tensor.dtype.base_dtype!r} for {tensor.name}, expected: {expected}.")

    def _slot_dict(self, slot_name: str) -> dict[Operation, Variable]:
        return self._slots.setdefault(slot_name, {})

    def _get_or_make_slot(self, var: Variable, val: Tensor, slot_name: str, op_name: str) -> Variable:
        """The slot `slot_name` of `var`; a new one is called `<var>/<op_name>` and starts as `val`."""
        return self._slot(var, slot_name, lambda: slots.create_slot(var, val, op_name))

    def _get_or_make_slot_with_initializer(
        self,
        var: Variable,
        initializer: InitializerLike | None,
        shape: ShapeLike,
        dtype: DTypeLike,
        slot_name: str,
        op_name: str,
    ) -> Variable:
        return self._slot(
            var, slot_name, lambda: slots.create_slot_with_initializer(var, initializer, shape, dtype, op_name)
        )

    def _zeros_slot(self, var: Variable, slot_name: str, op_name: str) -> Variable:
        return self._slot(var, slot_name, lambda: slots.create_zeros_slot(var, op_name))

    def _slot(self, var: Variable, slot_name: str, create: Callable[[], Variable]) -> Variable:
        kind = self._slot_dict(slot_name)
        if var.op not in kind:
            kind[var.op] = create()
        return kind[var.op]

    def _create_non_slot_variable(self, initial_value: Hyperparameter, name: str, colocate_with: Variable) -> Variable:
        """A variable of the optimizer as a whole, made once for each graph."""
        key = name, colocate_with.graph
        if key not in self._non_slot_dict:
            with scopes.colocate_with(colocate_with):
                use_resource = isinstance(colocate_with, ResourceVariable)
                self._non_slot_dict[key] = Variable(initial_value, False, name=name, use_resource=use_resource)
        return self._non_slot_dict[key]

    def _get_non_slot_variable(self, name: str, graph: Graph | None = None) -> Variable | None:
        return self._non_slot_dict.get((name, graph or get_default_graph()))

    def _call_if_callable(self, param: Hyperparameter) -> Operand:
        return param() if callable(param) else param


def _as_gradient(grad: Operand) -> Gradient:
    if isinstance(grad, IndexedSlices):
        return grad
    try:
        return convert_to_tensor(grad)
    except TypeError:
        raise TypeError(f"The gradient {grad!s} is not None or IndexedSlices, and cannot be made a tensor.") from None


def summed_rows(values: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    """The sum of the values for each distinct index, and those indices."""
    distinct, positions = apply_op("Unique", indices)
    return apply_op("UnsortedSegmentSum", values, positions, shapes.shape(distinct)[0]), distinct
