"""The ops on ragged tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import ANY, INDICES, bfloat16, float32, float64, int32, int64
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape, unknown_shape
from gpugraph.framework.types import InputGradients, ShapeLike
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.math.segments import unsorted_segment_sum

SPLITS_DTYPE = one_of(INDICES, int64)


def _range_shapes(op: Operation) -> list[ShapeLike]:
    count = None
    bounds = [each.shape.with_rank_at_most(1) for each in op.inputs]
    for shape in bounds:
        count = merged_size(count, shape[0].value if shape.rank == 1 else None)
    count = 1 if all(shape.rank == 0 for shape in bounds) else count
    return [[None if count is None else count + 1], [None]]


def _flat_values_shape(nested_splits: Sequence[Tensor], values: Tensor) -> TensorShape:
    for splits in nested_splits:
        sizes_of_rank(splits, 1)
    return values.shape.with_rank_at_least(1)


def _gather_shapes(op: Operation) -> list[ShapeLike]:
    *nested_splits, values, indices = op.inputs
    rank = op.attrs["OUTPUT_RAGGED_RANK"]
    indices.shape.assert_has_rank(rank - len(nested_splits) + 1)
    return [*[[None]] * rank, TensorShape([None]).concatenate(_flat_values_shape(nested_splits, values)[1:])]


def _sparse_shapes(op: Operation) -> list[ShapeLike]:
    shape = _flat_values_shape(op.inputs[:-1], op.inputs[-1])
    rank = len(shape) + op.attrs["RAGGED_RANK"] if shape else None
    return [[shape.num_elements(), rank], [shape.num_elements()], [rank]]


def _dense_shape(op: Operation) -> ShapeLike:
    shape, values = op.inputs[:2]
    levels = sum(kind != "FIRST_DIM_SIZE" for kind in op.attrs["row_partition_types"])
    own = unknown_shape(levels + 1).concatenate(values.shape.with_rank_at_least(1)[1:])
    return own if shape.shape.rank == 0 else own.merge_with(constant_value_as_shape(shape))


def _moved_back(grad: Tensor, sources: Sequence[Tensor], move: Callable[..., Tensor]) -> list[Tensor]:
    """The gradients of a function that only copies elements. Giving it their numbers shows where each one went."""
    numbers = []
    bounds: list[Tensor | int] = [0]
    for source in sources:
        bounds.append(bounds[-1] + shapes.size(source))
        numbers.append(shapes.reshape(filling.range_(bounds[-2], bounds[-1]), shapes.shape(source)))
    sums = unsorted_segment_sum(grad, move(*numbers), bounds[-1])
    return [
        shapes.reshape(sums[bounds[index] : bounds[index + 1]], shapes.shape(source))
        for index, source in enumerate(sources)
    ]


def _gather_grad(op: Operation, *grads: Tensor) -> InputGradients:
    *nested_splits, values, indices = op.inputs
    count = shapes.shape(values)[0]
    rank = op.attrs["OUTPUT_RAGGED_RANK"]
    sources = apply_op(op.type, nested_splits, filling.range_(count), indices, OUTPUT_RAGGED_RANK=rank)[-1]
    return [*[None] * len(nested_splits), IndexedSlices(grads[-1], sources, shapes.shape(values)), None]


def _sparse_grad(op: Operation, *grads: Tensor) -> InputGradients:
    return [*[None] * op.attrs["RAGGED_RANK"], shapes.reshape(grads[1], shapes.shape(op.inputs[-1]))]


def _dense_grad(op: Operation, grad: Tensor) -> InputGradients:
    shape, values, default, *partitions = op.inputs

    def padded(*numbers: Tensor) -> Tensor:
        return apply_op(op.type, shape, *numbers, partitions, row_partition_types=op.attrs["row_partition_types"])

    return [None, *_moved_back(grad, [values, default], padded), *[None] * len(partitions)]


define(
    "RaggedRange",
    "starts: T, limits: T, deltas: T",
    "rt_nested_splits: Tsplits, rt_dense_values: T",
    {"T": one_of(INDICES | {bfloat16, float32, float64}, int32), "Tsplits": SPLITS_DTYPE},
    shape=_range_shapes,
    grad=NOT_DIFFERENTIABLE,
)
define(
    "RaggedGather",
    "params_nested_splits: PARAMS_RAGGED_RANK*Tsplits, params_dense_values: Tvalues, indices: Tindices",
    "output_nested_splits: OUTPUT_RAGGED_RANK*Tsplits, output_dense_values: Tvalues",
    {"Tvalues": ANY, "Tindices": INDICES, "Tsplits": SPLITS_DTYPE},
    shape=_gather_shapes,
    grad=_gather_grad,
)
define(
    "RaggedTensorToSparse",
    "rt_nested_splits: RAGGED_RANK*Tsplits, rt_dense_values: T",
    "sparse_indices: int64, sparse_values: T, sparse_dense_shape: int64",
    {"T": ANY, "Tsplits": SPLITS_DTYPE},
    shape=_sparse_shapes,
    grad=_sparse_grad,
)
define(
    "RaggedTensorToTensor",
    "shape: Tshape, values: T, default_value: T, row_partition_tensors: num_row_partition_tensors*Tindex",
    "result: T",
    {"T": ANY, "Tindex": INDICES, "Tshape": INDICES, "row_partition_types": list[str]},
    shape=_dense_shape,
    grad=_dense_grad,
)
