"""Shampoo and GGT, which precondition gradients with matrices."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, Scalar
from gpugraph.ops.array.core import group
from gpugraph.ops.array.filling import zeros, zeros_like
from gpugraph.ops.array.joining import concat, split
from gpugraph.ops.array.selecting import where
from gpugraph.ops.array.shapes import reshape, shape, transpose
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.control_flow.loops import while_loop
from gpugraph.ops.linalg.contractions import tensordot
from gpugraph.ops.linalg.decompositions import svd
from gpugraph.ops.linalg.diagonals import eye
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.linalg.norms import norm
from gpugraph.ops.math import arithmetic
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.elementary import sqrt
from gpugraph.ops.math.reductions import reduce_max, reduce_min, reduce_sum
from gpugraph.ops.state.scatter import scatter_update
from gpugraph.training.optimizers.rules import RuleOptimizer
from gpugraph.training.types import Hyperparameter, Update
from gpugraph.variables.variable import Variable

# A number, or a function of the step, counted from 1, that gives it.
Scheduled: TypeAlias = "Scalar | Callable[[Tensor], Scalar]"

_ROOT_ITERATIONS = 100
_ROOT_TOLERANCE = 1e-6


def _dense(grad: Tensor, var: Variable, indices: Tensor | None) -> Tensor:
    return grad if indices is None else convert_to_tensor(IndexedSlices(grad, indices, shape(var)))


def _at(step: Tensor, setting: Scheduled) -> Scalar:
    return setting(step) if callable(setting) else setting


def _accumulated(slot: Variable, decay: Scalar, addition: Tensor) -> Tensor:
    """The slot's new value, `decay * slot + addition`. A decay of zero needs no slot."""
    if isinstance(decay, int | float) and decay == 0:
        return addition
    return convert_to_tensor(slot.assign(decay * slot + addition))


def _inverse_root(matrix: Tensor, identity: Tensor, order: int) -> Tensor:
    """`matrix ** (-1 / order)`, by the coupled Newton iteration (Guo and Higham, 2006)."""

    def improved(count: Tensor, root: Tensor, residual: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        factor = ((order + 1) * identity - residual) / order
        for _ in range(order):
            residual = matmul(factor, residual)
        return count + 1, matmul(root, factor), residual

    def is_rough(count: Tensor, root: Tensor, residual: Tensor) -> Tensor:
        return (count < _ROOT_ITERATIONS) & (reduce_max(abs(residual - identity)) > _ROOT_TOLERANCE)

    scale = (1 + order) / (2 * norm(matrix))
    return while_loop(is_rough, improved, [constant(0), identity * scale ** (1 / order), matrix * scale])[1]


class ShampooOptimizer(RuleOptimizer):
    """Shampoo (Gupta, Koren and Singer, 2018): a matrix for each axis, or a diagonal past `max_matrix_size`.

    The matrices take in a gradient every `precond_update_interval` steps. Their inverse roots are found every
    `svd_interval` steps.
    """

    def __init__(
        self,
        global_step: Operand = 0,
        max_matrix_size: int = 768,
        gbar_decay: Scheduled = 0.0,
        gbar_weight: Scheduled = 1.0,
        mat_gbar_decay: Scheduled = 1.0,
        mat_gbar_weight: Scheduled = 1.0,
        learning_rate: Scheduled = 1.0,
        svd_interval: Scheduled = 1,
        precond_update_interval: Scheduled = 1,
        epsilon: float = 1e-4,
        alpha: float = 0.5,
        use_iterative_root: bool = False,
        use_locking: bool = False,
        name: str = "Shampoo",
    ) -> None:
        super().__init__(use_locking, name)
        self._global_step = cast(global_step, dtypes.float32)
        self._max_matrix_size = max_matrix_size
        self._gbar_decay = gbar_decay
        self._gbar_weight = gbar_weight
        self._mat_gbar_decay = mat_gbar_decay
        self._mat_gbar_weight = mat_gbar_weight
        self._learning_rate = learning_rate
        self._svd_interval = svd_interval
        self._precond_update_interval = precond_update_interval
        self._epsilon = epsilon
        self._alpha = alpha
        self._use_iterative_root = use_iterative_root
        self._keeps_roots = not (isinstance(svd_interval, int) and svd_interval == 1)

    def _create_slots(self, var_list: list[Variable]) -> None:
        for var in var_list:
            dtype = var.dtype.base_dtype
            with colocate_with(var):
                self._zeros_slot(var, "gbar", self._name)
                for axis, size in enumerate(var.shape.as_list()):
                    is_full = size <= self._max_matrix_size
                    if is_full and self._keeps_roots:
                        self._get_or_make_slot(var, eye(size, dtype=dtype), f"H_{axis}", self._name)
                    start = zeros([size, size] if is_full else [size], dtype)
                    self._get_or_make_slot(var, start, f"Gbar_{axis}", self._name)

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        grad = _dense(grad, var, indices)
        grad.set_shape(var.shape)
        step = self._global_step + 1
        [average] = self._slots_of(var, "gbar")
        direction = _accumulated(average, _at(step, self._gbar_decay), _at(step, self._gbar_weight) * grad)
        sizes = var.shape.as_list()
        for axis, size in enumerate(sizes):  # each turn moves the first axis to the end
            if size <= self._max_matrix_size:
                direction = tensordot(direction, self._matrix(grad, var, axis, step), [[0], [0]])
            else:
                direction = transpose(direction, [*range(1, len(sizes)), 0]) * self._diagonal(grad, var, axis, step)
        return var.assign_sub(_at(step, self._learning_rate) * direction, self._use_locking, read_value=False)

    def _diagonal(self, grad: Tensor, var: Variable, axis: int, step: Tensor) -> Tensor:
        sizes = var.shape.as_list()
        [slot] = self._slots_of(var, f"Gbar_{axis}")
        squares = reduce_sum(grad * grad, [each for each in range(len(sizes)) if each != axis]) / sizes[axis]
        sums = _accumulated(slot, _at(step, self._mat_gbar_decay), _at(step, self._mat_gbar_weight) * squares)
        return where(sums > 0, sums ** (-self._alpha / len(sizes)), zeros_like(sums))

    def _matrix(self, grad: Tensor, var: Variable, axis: int, step: Tensor) -> Tensor:
        sizes = var.shape.as_list()
        others = [each for each in range(len(sizes)) if each != axis]
        [slot] = self._slots_of(var, f"Gbar_{axis}")
        interval = _at(step, self._precond_update_interval)

        def added() -> Tensor:
            outer = _at(step, self._mat_gbar_weight) * interval * tensordot(grad, grad, [others, others])
            return _accumulated(slot, _at(step, self._mat_gbar_decay), outer)

        def root() -> Tensor:
            return self._power(sums, sizes[axis], -self._alpha / len(sizes))

        sums = cond(step % interval < 1, added, slot.value) / sizes[axis]
        if not self._keeps_roots:
            return root()
        [kept] = self._slots_of(var, f"H_{axis}")
        return cond(
            step % _at(step, self._svd_interval) < 1, lambda: convert_to_tensor(kept.assign(root())), kept.value
        )

    def _power(self, matrix: Tensor, size: int, exponent: float) -> Tensor:
        identity = eye(size, dtype=matrix.dtype)
        damped = matrix + self._epsilon * identity
        if self._use_iterative_root:
            order = round(-1 / exponent)
            if abs(order * exponent + 1) > 1e-6:
                raise ValueError(f"use_iterative_root needs the rank over alpha to be whole, not {-1 / exponent}.")
            return _inverse_root(damped, identity, order)
        values, left, right = svd(damped)
        return matmul(right * arithmetic.maximum(values, self._epsilon) ** exponent, left, transpose_b=True)


class GGTOptimizer(RuleOptimizer):
    """GGT (Agarwal and others, 2019): full-matrix Adagrad over all the variables, from the last `window` gradients."""

    def __init__(
        self,
        learning_rate: Hyperparameter = 0.001,
        beta1: Hyperparameter = 0.9,
        use_locking: bool = False,
        name: str = "GGT",
        window: int = 10,
        eps: float = 1e-4,
        svd_eps: float = 1e-6,
        sigma_eps: float = 1e-2,
    ) -> None:
        super().__init__(use_locking, name)
        self._lr = learning_rate
        self._beta1 = beta1
        self._window = window
        self._eps = eps
        self._svd_eps = svd_eps
        self._sigma_eps = sigma_eps

    def _create_slots(self, var_list: list[Variable]) -> None:
        self._trained = var_list
        self._sizes = [var.shape.num_elements() or 0 for var in var_list]
        total = sum(self._sizes)
        first = var_list[0]
        shapes = {"global_step": [], "grad_buffer": [self._window, total], "moment1": [total], "flat_grad": [total]}
        self._state = [
            self._create_non_slot_variable(zeros(sizes, first.dtype.base_dtype), name, first)
            for name, sizes in shapes.items()
        ]

    def _update(self, grad: Tensor, var: Variable, indices: Tensor | None) -> Operation:
        """Only the flat gradient: `_finish` moves all the variables at once."""
        return reshape(_dense(grad, var, indices), [-1]).op

    def _finish(self, update_ops: list[Update], name_scope: str) -> Operation:
        count, history, moment, flat = self._state
        dtype = flat.dtype.base_dtype
        rate, beta1 = (cast(each, dtype) for each in self._tensors(lr=self._lr, beta1=self._beta1))
        grad = flat.assign(concat([flat.graph._as_operation(op).outputs[0] for op in update_ops], 0))
        steps = convert_to_tensor(count.assign_add(1))
        average = convert_to_tensor(moment.assign(beta1 * moment + (1 - beta1) * grad))
        recent = scatter_update(history, cast(steps - 1, dtypes.int32) % self._window, average)
        direction = self._preconditioned(average[:, None], recent / sqrt(arithmetic.minimum(steps, self._window)))
        moves = [
            var.assign_sub(rate * reshape(part, var.shape), self._use_locking)
            for var, part in zip(self._trained, split(direction, self._sizes), strict=True)
        ]
        return group(*moves, name=name_scope)

    def _preconditioned(self, column: Tensor, rows: Tensor) -> Tensor:
        """`(rows' rows) ** -0.5` times a column, by way of the small matrix `rows rows'`."""
        gram = matmul(rows, rows, transpose_b=True) + eye(self._window, dtype=rows.dtype) * self._svd_eps
        values, vectors, _ = svd(gram)
        coordinates = matmul(vectors, matmul(rows, column), transpose_a=True)

        def in_span(divisors: Tensor) -> Tensor:
            return matmul(rows, matmul(vectors, coordinates / divisors[:, None]), transpose_a=True)

        smallest = reduce_min(sqrt(values))
        within = in_span((sqrt(values) + self._sigma_eps) ** 3)
        return where(smallest > self._eps, within + (column - in_span(values)) / smallest, within)
