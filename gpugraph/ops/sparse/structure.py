"""Making sparse tensors, moving their elements about, and making them dense."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from numbers import Integral
from typing import Any

import numpy as np

from gpugraph.devices.kernels.array.shapes import reshaped_sizes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import ANY, INDICES, NUMBERS, as_dtype, int64, string
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import merged_size, normalized_axis, sizes_of_rank
from gpugraph.framework.sparse_tensor import SparseLike, SparseTensor, SparseTensorValue
from gpugraph.framework.static_values import constant_value, constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, InputGradients, Operand, ShapeLike
from gpugraph.ops.array import core, filling, gathering, joining, selecting, shapes
from gpugraph.ops.math import casts, reductions

_ASSEMBLING = frozenset({"Cast", "ConcatV2", "Fill", "Identity", "Pack", "Range", "StopGradient", "StridedSlice"})
_UNSLICED = _ASSEMBLING - {"StridedSlice"}


def _dense_shape(op: Operation) -> ShapeLike:
    sizes_of_rank(op.inputs[1], 1)
    return constant_value_as_shape(op.inputs[1])


def _reshape_shapes(op: Operation) -> Sequence[ShapeLike]:
    (count, _) = sizes_of_rank(op.inputs[0], 2)
    (rank,) = sizes_of_rank(op.inputs[2], 1)
    return [[count, rank], [rank]]


def _concat_shapes(op: Operation) -> Sequence[ShapeLike]:
    counts, ranks = zip(*(sizes_of_rank(each, 2) for each in op.inputs[: op.attrs["N"]]), strict=True)
    count = None if None in counts else sum(counts)
    rank = reduce(merged_size, ranks)
    return [[count, rank], [count], [rank]]


def _fill_rows_shapes(op: Operation) -> Sequence[ShapeLike]:
    indices, values, shape, _ = op.inputs
    count, rank = sizes_of_rank(indices, 2)
    return [[None, rank], [None], [constant_value_as_shape(shape)[0]], [merged_size(count, *sizes_of_rank(values, 1))]]


def _to_dense_grad(op: Operation, grad: Tensor) -> InputGradients:
    indices, shape, values, _ = op.inputs
    rows = indices if indices.shape.rank == 2 else shapes.reshape(indices, [-1, shapes.size(shape)])
    picked = gathering.gather_nd(grad, rows)
    for_default = reductions.reduce_sum(grad) - (total := reductions.reduce_sum(picked))
    for_values = total if values.shape.rank == 0 else picked
    return [filling.zeros_like(indices), filling.zeros_like(shape), for_values, for_default]


def _reorder_grad(op: Operation, _: Tensor, grad: Tensor) -> InputGradients:
    indices, _, shape = op.inputs
    order = sparse_reorder(SparseTensor(indices, filling.range_(shapes.shape(indices)[0]), shape)).values
    return [None, gathering.gather(grad, shapes.invert_permutation(order)), None]


def _slice_grad(op: Operation, *grads: Tensor) -> InputGradients:
    for_values = make_tensor("SparseSliceGrad", grads[1], op.inputs[0], op.inputs[3], op.outputs[0])
    for_values.set_shape(op.inputs[1].shape)
    return [None, for_values, None, None, None]


def _slice_grad_grad(op: Operation, grad: Tensor) -> InputGradients:
    # Passing numbers from 1 through the op shows where each element came from; 0 is left for those outside the slice.
    count = shapes.size(op.inputs[0])
    sources = make_tensor(op.type, filling.range_(1, count + 1), *op.inputs[1:]) - 1
    return [make_tensor("UnsortedSegmentSum", grad, sources, count), None, None, None]


def _fill_rows_grad(op: Operation, *grads: Tensor) -> InputGradients:
    for_values, for_default = apply_op("SparseFillEmptyRowsGrad", op.outputs[3], grads[1])
    return [None, for_values, None, for_default]


def _fill_rows_grad_grad(op: Operation, for_values: Tensor, for_default: Tensor) -> InputGradients:
    places, grad = op.inputs
    return [None, gathering.tensor_scatter_update(filling.fill(shapes.shape(grad), for_default), places, for_values)]


define(
    "SparseToDense",
    "sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, default_value: T",
    "dense: T",
    {"validate_indices": True, "T": ANY, "Tindices": INDICES},
    shape=_dense_shape,
    grad=_to_dense_grad,
)
define(
    "SparseReorder",
    "input_indices: int64, input_values: T, input_shape: int64",
    "output_indices: int64, output_values: T",
    {"T": ANY},
    shape=lambda op: [sizes_of_rank(op.inputs[0], 2), sizes_of_rank(op.inputs[1], 1)],
    grad=_reorder_grad,
)
define(
    "SparseReshape",
    "input_indices: int64, input_shape: int64, new_shape: int64",
    "output_indices: int64, output_shape: int64",
    shape=_reshape_shapes,
    grad=NOT_DIFFERENTIABLE,
)
define(
    "SparseConcat",
    "indices: N*int64, values: N*T, shapes: N*int64",
    "output_indices: int64, output_values: T, output_shape: int64",
    {"concat_dim": int, "T": ANY},
    shape=_concat_shapes,
    grad=NOT_DIFFERENTIABLE,
)
define(
    "SparseSlice",
    "indices: int64, values: T, shape: int64, start: int64, size: int64",
    "output_indices: int64, output_values: T, output_shape: int64",
    {"T": ANY},
    shape=lambda op: [[None, op.inputs[2].shape.num_elements()], [None], op.inputs[2].shape],
    grad=_slice_grad,
)
define(
    "SparseSliceGrad",
    "backprop_val_grad: T, input_indices: int64, input_start: int64, output_indices: int64",
    "val_grad: T",
    {"T": NUMBERS},
    shape=lambda op: sizes_of_rank(op.inputs[1], 2)[:1],
    grad=_slice_grad_grad,
)
define(
    "SparseFillEmptyRows",
    "indices: int64, values: T, dense_shape: int64, default_value: T",
    "output_indices: int64, output_values: T, empty_row_indicator: bool, reverse_index_map: int64",
    {"T": ANY},
    shape=_fill_rows_shapes,
    grad=_fill_rows_grad,
)
define(
    "SparseFillEmptyRowsGrad",
    "reverse_index_map: int64, grad_values: T",
    "d_values: T, d_default_value: T",
    {"T": NUMBERS},
    shape=lambda op: [sizes_of_rank(op.inputs[0], 1), sizes_of_rank(op.inputs[1], 1)[1:]],
    grad=_fill_rows_grad_grad,
)


def _spelt_out(sizes: Tensor, through: frozenset[str] = _ASSEMBLING) -> np.ndarray | None:
    """A vector's value if it is only put together from constants. TF builds other nodes for one that is computed."""
    value = constant_value(sizes)
    pending = [] if value is None else [sizes.op]
    seen = set(pending)
    while pending:
        op = pending.pop()
        if op.type in through:
            sources = {each.op for each in op.inputs} - seen
            seen |= sources
            pending += sources
        elif op.type not in ("Const", "Shape", "Size", "Rank"):
            return None
    return value


def as_sparse(value: Operand | SparseLike) -> SparseTensor:
    """A SparseTensor, or a SparseTensorValue made into one."""
    if isinstance(value, SparseTensor):
        return value
    if isinstance(value, SparseTensorValue):
        return SparseTensor.from_value(value)
    raise TypeError(f"Input must be a SparseTensor, not {type(value).__name__}.")


def convert_to_tensor_or_sparse_tensor(
    value: Operand | SparseLike, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor | SparseTensor:
    """`value` as a SparseTensor if it is sparse, and else as a Tensor."""
    if not isinstance(value, SparseTensor | SparseTensorValue):
        return convert_to_tensor(value, dtype, name)
    sparse = as_sparse(value)
    if dtype is not None and not as_dtype(dtype).is_compatible_with(sparse.dtype):
        raise RuntimeError(f"Sparse dtype: requested = {as_dtype(dtype).name}, actual = {sparse.dtype.name}")
    return sparse


def sparse_placeholder(dtype: DTypeLike, shape: ShapeLike = None, name: str | None = None) -> SparseTensor:
    """A SparseTensor whose value must be fed. Its dense shape need not be, if `shape` gives every size."""
    names = {part: name and f"{name}/{part}" for part in ("shape", "values", "indices")}
    if isinstance(shape, Tensor):
        dense_shape = shape
        rank = shape.shape[0].value
    elif (static := TensorShape(shape)).is_fully_defined():
        dense_shape = constant(static.as_list(), int64, name=names["shape"])
        rank = static.rank
    else:
        dense_shape = core.placeholder(int64, [static.rank], names["shape"])
        rank = static.rank
    values = core.placeholder(dtype, [None], names["values"])
    return SparseTensor(core.placeholder(int64, [None, rank], names["indices"]), values, dense_shape)


def sparse_to_dense(
    sparse_indices: Operand,
    output_shape: Operand,
    sparse_values: Operand,
    default_value: Operand = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """`default_value` everywhere but at the indices, which `validate_indices` requires to be sorted and distinct."""
    inputs = sparse_indices, output_shape, sparse_values, default_value
    return make_tensor("SparseToDense", *inputs, validate_indices=validate_indices, name=name)


def sparse_tensor_to_dense(
    sp_input: SparseLike, default_value: Operand | None = None, validate_indices: bool = True, name: str | None = None
) -> Tensor:
    """A SparseTensor as a dense one, with zeros or `default_value` where it has no elements."""
    x = as_sparse(sp_input)
    default = filling.zeros([], x.dtype) if default_value is None else default_value
    return sparse_to_dense(x.indices, x.dense_shape, x.values, default, validate_indices, name)


def sparse_reorder(sp_input: SparseLike, name: str | None = None) -> SparseTensor:
    """The same elements in row-major order."""
    x = as_sparse(sp_input)
    indices, values = apply_op("SparseReorder", *x._components(), name=name)
    sizes = _spelt_out(x.dense_shape)
    return SparseTensor(indices, values, core.identity(x.dense_shape) if sizes is None else sizes)


def _evident_sizes(shape: Tensor) -> list[int] | None:
    """As much of a vector of sizes as TF sees while it builds the graph. What it does not see is -1."""
    op = shape.op
    if (value := _spelt_out(shape, _UNSLICED)) is not None:
        return value.reshape(-1).tolist()
    if op.type == "Pack":
        return [-1 if (size := _spelt_out(each, _UNSLICED)) is None else size.item() for each in op.inputs]
    if op.type == "ConcatV2":
        parts = [_evident_sizes(each) for each in op.inputs[:-1]]
        return None if None in parts else [size for part in parts for size in part or ()]
    known = constant_value_as_shape(shape)
    is_seen = op.type in ("Shape", "StridedSlice")
    return [size if is_seen and size is not None else -1 for size in known.as_list()] if known else None


def _requested_sizes(shape: Tensor) -> np.ndarray | None:
    """The sizes that a reshape asks for, if at most one is unknown: that one is -1, since it follows from the rest."""
    if (value := _spelt_out(shape, _UNSLICED)) is not None:
        return value
    sizes = _evident_sizes(shape)
    return None if sizes is None or sizes.count(-1) > 1 else np.array(sizes)


def sparse_reshape(sp_input: SparseLike, shape: Operand, name: str | None = None) -> SparseTensor:
    """The same elements in another dense shape, in which one size may be -1."""
    x = as_sparse(sp_input)
    shape = casts.cast(shape, int64)
    with name_scope(name, "SparseReshape", x._components()) as scope:
        indices, dense_shape = apply_op("SparseReshape", x.indices, x.dense_shape, shape, name=scope)
        if _spelt_out(x.dense_shape) is not None and (wanted := _requested_sizes(shape)) is not None:
            dense_shape = constant(reshaped_sizes(tuple(x.shape.as_list()), wanted), int64)
        return SparseTensor(indices, core.identity(x.values), dense_shape)


def sparse_concat(
    axis: int,
    sp_inputs: Sequence[SparseLike],
    name: str | None = None,
    expand_nonconcat_dim: bool = False,
    concat_dim: int | None = None,
    expand_nonconcat_dims: bool | None = None,
) -> SparseTensor:
    """Sparse tensors joined along an axis. With `expand_nonconcat_dim`, the other sizes grow to the largest."""
    axis = shapes.either_keyword("axis", axis, "concat_dim", concat_dim)
    parts = [as_sparse(each) for each in sp_inputs]
    if len(parts) == 1:
        return parts[0]
    dense_shapes = [each.dense_shape for each in parts]
    if expand_nonconcat_dim or expand_nonconcat_dims:
        largest = reductions.reduce_max(joining.concat([shapes.reshape(each, [1, -1]) for each in dense_shapes], 0), 0)
        dense_shapes = [
            joining.concat([largest[:axis], own[axis : axis + 1 or None], [] if axis == -1 else largest[axis + 1 :]], 0)
            for own in dense_shapes
        ]
    indices = [each.indices for each in parts]
    values = [each.values for each in parts]
    all_indices, all_values, shape = apply_op("SparseConcat", indices, values, dense_shapes, concat_dim=axis, name=name)
    known = [sizes for each in dense_shapes if (sizes := _spelt_out(each)) is not None]
    if len(known) == len(parts):
        sizes = known[0].copy()
        sizes[normalized_axis(axis, sizes.size)] = sum(each[axis] for each in known)
        shape = constant(sizes)
    return SparseTensor(all_indices, all_values, shape)


def sparse_retain(sp_input: SparseLike, to_retain: Operand) -> SparseTensor:
    """Only the elements for which the vector `to_retain` holds."""
    x = as_sparse(sp_input)
    mask = convert_to_tensor(to_retain)
    x.values.shape.assert_is_compatible_with(mask.shape)
    kept = shapes.reshape(selecting.where(mask), [-1])
    return SparseTensor(
        gathering.gather(x.indices, kept), gathering.gather(x.values, kept), core.identity(x.dense_shape)
    )


def sparse_transpose(sp_input: SparseLike, perm: Operand | None = None, name: str | None = None) -> SparseTensor:
    """The same elements with the dimensions in the order `perm`, by default reversed."""
    x = as_sparse(sp_input)
    with name_scope(name, "SparseTranspose", x._components()):
        if perm is None:
            rank = shapes.rank(x)
            perm = (rank - 1) - filling.range_(rank)
        indices = shapes.transpose(gathering.gather(shapes.transpose(x.indices), perm))
        order = _spelt_out(convert_to_tensor(perm))
        if order is not None and x.shape.is_fully_defined():
            return sparse_reorder(SparseTensor(indices, x.values, [x.shape[axis].value for axis in order]))
        return sparse_reorder(SparseTensor(indices, x.values, gathering.gather(x.dense_shape, perm)))


def sparse_fill_empty_rows(
    sp_input: SparseLike, default_value: Operand, name: str | None = None
) -> tuple[SparseTensor, Tensor]:
    """The tensor with `default_value` at the start of each empty row, and which rows those were."""
    x = as_sparse(sp_input)
    with name_scope(name, "SparseFillEmptyRows", x._components()):
        default = convert_to_tensor(default_value, x.dtype)
        indices, values, was_empty, _ = apply_op("SparseFillEmptyRows", *x._components(), default)
        return SparseTensor(indices, values, x.dense_shape), was_empty


def _merged(ids: Sequence[SparseTensor], values: Tensor, sizes: Sequence[Operand], is_sorted: bool) -> SparseTensor:
    columns = [shapes.expand_dims(casts.cast(each.values, int64), 1) for each in ids]
    sizes = [casts.cast(size, int64) for size in sizes]
    indices = joining.concat([ids[0].indices[:, :-1], *columns], 1)
    shape = joining.concat([ids[0].dense_shape[:-1], sizes], 0)
    result = SparseTensor(indices, values, shape)
    if is_sorted:
        return result
    ordered = sparse_reorder(result)
    return SparseTensor(ordered.indices, ordered.values, shape)


def sparse_merge(
    sp_ids: SparseLike | Sequence[SparseLike],
    sp_values: SparseLike,
    vocab_size: Operand,
    name: str | None = None,
    already_sorted: bool = False,
) -> SparseTensor:
    """`sp_values` with the ids in place of their last index. Lists of ids and of sizes give an axis for each."""
    is_single = isinstance(sp_ids, SparseTensor | SparseTensorValue)
    ids: Any = [sp_ids] if is_single else sp_ids
    sizes: Any = [vocab_size] if is_single else vocab_size
    if not isinstance(sizes, Sequence) or not all(isinstance(size, Tensor | Integral) for size in sizes):
        raise TypeError(f"vocab_size must be a tensor or an int for each tensor of ids, not {vocab_size!r}.")
    if len(ids) != len(sizes):
        raise ValueError(f"There are {len(ids)} tensors of ids, but {len(sizes)} vocabulary sizes.")
    with name_scope(name, "SparseMerge", [ids, sp_values]):
        return _merged([as_sparse(each) for each in ids], as_sparse(sp_values).values, sizes, already_sorted)


def sparse_to_indicator(sp_input: SparseLike, vocab_size: Operand, name: str | None = None) -> Tensor:
    """A dense tensor whose last axis says which of `vocab_size` ids occur along the sparse one's last axis."""
    x = as_sparse(sp_input)
    with name_scope(name, "SparseToIndicator", x._components()) as scope:
        marks = filling.fill(shapes.expand_dims(shapes.shape(x.indices)[0], 0), True)
        marked = SparseTensor(x.indices, marks, x.dense_shape)
        return sparse_tensor_to_dense(_merged([x], marked.values, [vocab_size], False), False, False, scope)


def sparse_slice(sp_input: SparseLike, start: Operand, size: Operand, name: str | None = None) -> SparseTensor:
    """The elements in a box, with their indices counted from its corner."""
    x = as_sparse(sp_input)
    box = convert_to_tensor(start, int64), convert_to_tensor(size, int64)
    with name_scope(name, "SparseSlice", x._components()) as scope:
        return SparseTensor(*apply_op("SparseSlice", *x._components(), *box, name=scope))


def from_dense(tensor: Operand, name: str | None = None) -> SparseTensor:
    """The elements of `tensor` that are not zero."""
    with name_scope(name, "dense_to_sparse", [tensor]):
        tensor = convert_to_tensor(tensor)
        indices = selecting.where(
            make_tensor("NotEqual", tensor, constant(b"" if tensor.dtype == string else 0, tensor.dtype))
        )
        return SparseTensor(indices, gathering.gather_nd(tensor, indices), shapes.shape(tensor, out_type=int64))
