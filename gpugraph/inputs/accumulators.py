"""Accumulators, which gather gradients from several runs.

Each has a step of its own, which every `take_grad` advances. It drops a gradient whose `local_step` is earlier.
"""

from __future__ import annotations

from typing import NamedTuple

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.inputs import accumulator_ops  # noqa: F401  (it defines the ops)
from gpugraph.ops.math.casts import cast


class SparseAccumulatorTakeGradient(NamedTuple):
    """Some rows of a gradient, and the shape of the whole."""

    indices: Tensor
    values: Tensor
    shape: Tensor


class ConditionalAccumulatorBase:
    """The methods that dense and sparse accumulators share."""

    def __init__(self, dtype: DTypeLike, shape: ShapeLike, accumulator_ref: Tensor) -> None:
        self._dtype = as_dtype(dtype).base_dtype
        self._shape = TensorShape(shape)
        self._accumulator_ref = accumulator_ref
        self._op_prefix = "ResourceAccumulator" if accumulator_ref.dtype is dtypes.resource else "Accumulator"

    @property
    def accumulator_ref(self) -> Tensor:
        return self._accumulator_ref

    @property
    def name(self) -> str:
        return self._accumulator_ref.op.name.rpartition("/")[2]

    @property
    def dtype(self) -> DType:
        return self._dtype

    def num_accumulated(self, name: str | None = None) -> Tensor:
        """How many gradients it holds."""
        name = name or f"{self.name}_NumAccumulated"
        return make_tensor(f"{self._op_prefix}NumAccumulated", self._accumulator_ref, name=name)

    def set_global_step(self, new_global_step: Operand, name: str | None = None) -> Operation:
        """An op that sets the accumulator's step."""
        return apply_op(f"{self._op_prefix}SetGlobalStep", self._accumulator_ref, _int64(new_global_step), name=name)


class ConditionalAccumulator(ConditionalAccumulatorBase):
    """Gives the mean of dense gradients or, with the `reduction_type` "SUM", their sum."""

    def __init__(
        self,
        dtype: DTypeLike,
        shape: ShapeLike = None,
        shared_name: str | None = None,
        name: str = "conditional_accumulator",
        reduction_type: str = "MEAN",
    ) -> None:
        handle = _handle("ResourceConditionalAccumulator", dtype, shape, shared_name, name, reduction_type)
        super().__init__(dtype, shape, handle)

    def apply_grad(self, grad: Operand, local_step: Operand = 0, name: str | None = None) -> Operation:
        """An op that adds a gradient, unless that is stale."""
        grad = convert_to_tensor(grad, self._dtype)
        grad.shape.assert_is_compatible_with(self._shape)
        return apply_op("ResourceAccumulatorApplyGradient", self._accumulator_ref, _int64(local_step), grad, name=name)

    def take_grad(self, num_required: Operand, name: str | None = None) -> Tensor:
        """Waits for at least `num_required` gradients, and takes all that there are."""
        op_type = "ResourceAccumulatorTakeGradient"
        taken = make_tensor(op_type, self._accumulator_ref, num_required, dtype=self._dtype, name=name)
        taken.set_shape(self._shape)
        return taken


class SparseConditionalAccumulator(ConditionalAccumulatorBase):
    """For gradients of some rows. The mean of a row is over the gradients that have it."""

    def __init__(
        self,
        dtype: DTypeLike,
        shape: ShapeLike = None,
        shared_name: str | None = None,
        name: str = "sparse_conditional_accumulator",
        reduction_type: str = "MEAN",
    ) -> None:
        handle = _handle("SparseConditionalAccumulator", dtype, shape, shared_name, name, reduction_type)
        super().__init__(dtype, shape, handle)

    def apply_indexed_slices_grad(
        self, grad: IndexedSlices, local_step: Operand = 0, name: str | None = None
    ) -> Operation:
        """`apply_grad` for an IndexedSlices."""
        return self.apply_grad(grad.indices, grad.values, grad.dense_shape, local_step, name)

    def apply_grad(
        self,
        grad_indices: Operand,
        grad_values: Operand,
        grad_shape: Operand | None = None,
        local_step: Operand = 0,
        name: str | None = None,
    ) -> Operation:
        """An op that adds a gradient, unless that is stale."""
        step = _int64(local_step)
        indices = cast(grad_indices, dtypes.int64)
        shape = cast([] if grad_shape is None else grad_shape, dtypes.int64)
        inputs = self._accumulator_ref, step, indices, grad_values, shape
        return apply_op("SparseAccumulatorApplyGradient", *inputs, has_known_shape=grad_shape is not None, name=name)

    def take_grad(self, num_required: Operand, name: str | None = None) -> SparseAccumulatorTakeGradient:
        """Waits for at least `num_required` gradients, and takes all that there are."""
        op_type = "SparseAccumulatorTakeGradient"
        parts = apply_op(op_type, self._accumulator_ref, num_required, dtype=self._dtype, name=name)
        return SparseAccumulatorTakeGradient(*parts)

    def take_indexed_slices_grad(self, num_required: Operand, name: str | None = None) -> IndexedSlices:
        """`take_grad`, as an IndexedSlices."""
        indices, values, shape = self.take_grad(num_required, name)
        return IndexedSlices(values, indices, shape)


def _handle(
    op_type: str, dtype: DTypeLike, shape: ShapeLike, shared_name: str | None, name: str, reduction_type: str
) -> Tensor:
    return make_tensor(
        op_type,
        dtype=as_dtype(dtype).base_dtype,
        shape=TensorShape(shape),
        shared_name=shared_name,
        reduction_type=reduction_type,
        name=name,
    )


def _int64(step: Operand) -> Tensor:
    return cast(convert_to_tensor(step), dtypes.int64)
