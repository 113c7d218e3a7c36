"""Reading and writing elements at computed positions."""

from __future__ import annotations

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import convert_to_tensor, required
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import ANY, INDICES, NUMBERS, DType, int32, int64
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, name_scope
from gpugraph.framework.shape_rules import normalized_axis, sizes, sizes_of_rank
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape, unknown_shape
from gpugraph.framework.types import InputGradients, Length, Operand, ShapeLike
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.state import assignments

_GATHER_ATTRS = {"Tparams": ANY, "Tindices": INDICES}


def _batch_dims(op: Operation) -> int:
    count = op.attrs.get("batch_dims", 0)
    return count + len(op.inputs[1].shape) if count < 0 else count


def _static_axis(op: Operation) -> int | None:
    return shapes.static_int(op.inputs[2]) if op.type == "GatherV2" else 0


def _gather_shape(op: Operation) -> ShapeLike:
    params = op.inputs[0].shape.with_rank_at_least(1)
    indices = op.inputs[1].shape
    if not params or not indices:
        return None
    picked = indices[_batch_dims(op) :]
    axis = _static_axis(op)
    if axis is None:
        return unknown_shape(len(params) + len(picked) - 1)
    axis = normalized_axis(axis, len(params))
    return params[:axis] + picked + params[axis + 1 :]


def _gather_nd_shape(op: Operation) -> ShapeLike:
    params = op.inputs[0].shape
    indices = op.inputs[1].shape.with_rank_at_least(1)
    depth = indices[-1].value
    if depth is None or not params:
        return None
    if depth > len(params):
        raise ValueError(f"Indices of shape {indices} address more axes than params of shape {params} has")
    return indices[:-1] + params[depth:]


def checked_target(target: TensorShape, indices: Tensor, updates: Tensor) -> TensorShape:
    """The shape that `updates` are scattered into, if they and `indices` fit it."""
    known = sizes(indices)
    if target.num_elements() == 0 and (indices.shape.num_elements() or updates.shape.num_elements()):
        raise ValueError(f"Indices and updates were given for an empty output, of shape {target}")
    if target and known and len(known) > 1 and known[-1] is not None:
        updates.shape.assert_is_compatible_with(indices.shape[:-1] + target.with_rank_at_least(known[-1])[known[-1] :])
    return target


def _scatter_nd_shape(op: Operation) -> TensorShape:
    sizes_of_rank(op.inputs[2], 1)
    return checked_target(constant_value_as_shape(op.inputs[2]), *op.inputs[:2])


def _gather_grad(op: Operation, grad: Tensor) -> InputGradients:
    params, indices = op.inputs[:2]
    if batch_dims := _batch_dims(op):
        return [_batch_gather_grad(grad, params, indices, shapes.as_index(op.inputs[2]), batch_dims), None, None]
    with colocate_with(params):
        shape = shapes.as_index(shapes.shape(params, out_type=int64))
    count = shapes.expand_dims(shapes.size(indices), 0)
    # TF does not look through a slice for the axis, even of a constant.
    if _static_axis(op) != 0 or (op.type == "GatherV2" and op.inputs[2].op.type == "StridedSlice"):
        return [_inner_gather_grad(grad, shape, indices, shapes.as_index(op.inputs[2])), None, None]
    rows = shapes.reshape(grad, joining.concat([count, shape[1:]], 0))
    return [IndexedSlices(rows, shapes.reshape(indices, count), shape), None, None][: len(op.inputs)]


def _inner_gather_grad(grad: Tensor, shape: Tensor, indices: Tensor, axis: Tensor) -> Tensor:
    # With the gathered axis moved to the front, this is a sum over segments.
    outer = shape[:axis]
    flat_shape = joining.concat([outer, [-1], shape[axis:][1:]], 0)
    rank = shapes.size(flat_shape)
    position = shapes.size(outer)
    batch_axes = filling.range_(0, 0)
    outer_axes = filling.range_(0, position)
    inner_axes = filling.range_(position + 1, rank)
    flat = shapes.reshape(grad, flat_shape)
    rows = shapes.transpose(flat, joining.concat([batch_axes, [position], outer_axes, inner_axes], 0))
    size = shape[axis]
    ids = shapes.reshape(indices, shapes.expand_dims(shapes.size(indices), 0))
    total = make_tensor("UnsortedSegmentSum", rows, ids, size)
    return shapes.transpose(total, joining.concat([batch_axes, outer_axes + 1, [0], inner_axes], 0))


def _batch_gather_grad(grad: Tensor, params: Tensor, indices: Tensor, axis: Tensor, batch_dims: int) -> Tensor:
    # Any params are (batch, outer, size, inner); with `outer` moved aside, this is a sum over segments.
    shape = shapes.shape(params)
    axis = axis % shapes.rank(params)
    parts = shape[:batch_dims], shape[batch_dims:axis], shape[axis + 1 :], shapes.shape(indices)[batch_dims:]
    batch, outer, inner, picked = (make_tensor("Prod", part, 0) for part in parts)
    size = shape[axis]
    swap = [0, 2, 1, 3]
    rows = shapes.reshape(shapes.as_index(indices), [batch, picked]) + filling.range_(batch)[:, None] * size
    grad = shapes.transpose(shapes.reshape(grad, [batch, outer, picked, inner]), swap)
    total = make_tensor("UnsortedSegmentSum", grad, rows, batch * size)
    return shapes.reshape(shapes.transpose(shapes.reshape(total, [batch, size, outer, inner]), swap), shape)


def _gather_nd_grad(op: Operation, grad: Tensor) -> InputGradients:
    params, indices = op.inputs
    shape = shapes.shape(params, out_type=indices.dtype)
    if indices.shape.rank == 2 and indices.shape[1] == 1:
        return [IndexedSlices(grad, shapes.squeeze(indices, 1), shape), None]
    if indices.shape.rank == 1:  # a single index tuple would be read as a vector of rows
        indices, grad = shapes.expand_dims(indices, 0), shapes.expand_dims(grad, 0)
    return [scatter_nd(indices, grad, shape), None]


def _scattered_grad(grad: Tensor, indices: Tensor) -> Tensor:
    return gather(grad, indices) if indices.shape.rank == 1 else gather_nd(grad, indices)


def _tensor_scatter_grad(op: Operation, grad: Tensor) -> InputGradients:
    _, indices, updates = op.inputs
    picked = _scattered_grad(grad, indices)
    grad = make_tensor("Identity", grad)
    if op.type == "TensorScatterUpdate":
        return [tensor_scatter_update(grad, indices, filling.zeros_like(updates)), None, picked]
    return [grad, None, -picked if op.type == "TensorScatterSub" else picked]


define(
    "Gather",
    "params: Tparams, indices: Tindices",
    "output: Tparams",
    {**_GATHER_ATTRS, "validate_indices": True},
    shape=_gather_shape,
    grad=_gather_grad,
)
define(
    "GatherV2",
    "params: Tparams, indices: Tindices, axis: Taxis",
    "output: Tparams",
    {**_GATHER_ATTRS, "Taxis": INDICES, "batch_dims": 0},
    shape=_gather_shape,
    grad=_gather_grad,
)
define(
    "GatherNd",
    "params: Tparams, indices: Tindices",
    "output: Tparams",
    _GATHER_ATTRS,
    shape=_gather_nd_shape,
    grad=_gather_nd_grad,
)
define(
    "ScatterNd",
    "indices: Tindices, updates: T, shape: Tindices",
    "output: T",
    {"T": ANY, "Tindices": INDICES},
    shape=_scatter_nd_shape,
    grad=lambda op, grad: [None, _scattered_grad(grad, op.inputs[0]), None],
)
for _type, _dtypes in {"TensorScatterUpdate": ANY, "TensorScatterAdd": NUMBERS, "TensorScatterSub": NUMBERS}.items():
    define(
        _type,
        "tensor: T, indices: Tindices, updates: T",
        "output: T",
        {"T": _dtypes, "Tindices": INDICES},
        shape=lambda op: checked_target(op.inputs[0].shape, *op.inputs[1:]),
        grad=_tensor_scatter_grad,
    )


@dispatching
def gather(
    params: Operand,
    indices: Operand,
    validate_indices: bool | None = None,
    name: str | None = None,
    axis: Operand | None = None,
    batch_dims: int = 0,
) -> Tensor:
    """The slices `indices` along `axis`, for each entry of the first `batch_dims` axes. Indices are always checked."""
    axis = batch_dims if axis is None else axis
    if axis == 0 and not batch_dims and assignments.handle_of(params) is not None and hasattr(params, "sparse_read"):
        return params.sparse_read(indices, name=name)
    return make_tensor("GatherV2", params, indices, axis, batch_dims=batch_dims, name=name)


@dispatching
def batch_gather(params: Operand, indices: Operand, name: str | None = None) -> Tensor:
    """`gather`, with all but the last axis of `indices` as batch dimensions."""
    with name_scope(name, "BatchGather", [params, indices]):
        indices = convert_to_tensor(indices, name="indices")
        params = convert_to_tensor(params, name="params")
        if not indices.shape:
            raise ValueError("indices has an unknown shape, and batch_gather needs its rank.")
        return gather(params, indices) if len(indices.shape) == 1 else _gathered_from_flat(params, indices)


def _gathered_from_flat(params: Tensor, indices: Tensor) -> Tensor:
    """A batched gather as a plain one, from `params` with its batch axes merged into the gathered one."""
    rank = len(indices.shape)
    indices_shape, params_shape = shapes.shape(indices), shapes.shape(params)
    positions = indices
    stride = filling.ones((), indices.dtype)
    extents = make_tensor("Cast", params_shape, DstT=indices.dtype)
    for axis in reversed(range(rank - 1)):
        count = extents[axis]
        stride *= extents[axis + 1]
        starts = make_tensor("Range", filling.zeros((), indices.dtype), count, filling.ones((), indices.dtype)) * stride
        positions += shapes.reshape(starts, joining.stack([count if each == axis else 1 for each in range(rank)]))
    positions = shapes.reshape(positions, [-1])
    inner = params_shape[rank:]
    table = shapes.reshape(params, joining.concat([[make_tensor("Prod", params_shape[:rank], [0])], inner], 0))
    result = shapes.reshape(gather(table, positions), joining.concat([indices_shape, inner], 0))
    batch = indices.shape[:-1].merge_with(params.shape[: rank - 1])
    result.set_shape(batch.concatenate(indices.shape[-1:]).concatenate(params.shape[rank:]))
    return result


@dispatching
def gather_nd(params: Operand, indices: Operand, name: str | None = None, batch_dims: Length = 0) -> Tensor:
    """The slices that the tuples along the last axis of `indices` name, after `batch_dims` shared axes."""
    if isinstance(batch_dims, Tensor):
        batch_dims = required(shapes.static_int(batch_dims, "batch_dims"), "batch_dims")
    if not batch_dims and assignments.handle_of(params) is not None and hasattr(params, "gather_nd"):
        return params.gather_nd(indices, name=name)
    if not batch_dims:
        return make_tensor("GatherNd", params, indices, name=name)
    with name_scope(name, "BatchGatherND", [params, indices]):
        indices = convert_to_tensor(indices, name="indices")
        params = convert_to_tensor(params, name="params")
        for role, rank in (("indices", indices.shape.rank), ("params", params.shape.rank)):
            if batch_dims < 0 or (rank is not None and batch_dims >= rank):
                raise ValueError(f"batch_dims = {batch_dims} must be less than the rank of {role}, and not negative.")
        params_shape, indices_shape = shapes.shape(params), shapes.shape(indices)
        batch_shape = params_shape[:batch_dims]
        batch_size = make_tensor("Prod", batch_shape, [0])
        inner_rank = shapes.rank(indices) - batch_dims - 1
        inner_shape = indices_shape[batch_dims:-1]
        # Each index tuple is prefixed with the position of its example.
        examples = _every_position(joining.unstack(batch_shape, batch_dims), indices.dtype)
        extents = shapes.shape(examples)
        spaced = joining.concat([extents[:1], filling.ones(inner_rank, int32), extents[1:]], 0)
        prefixes = filling.tile(shapes.reshape(examples, spaced), joining.concat([[1], inner_shape, [1]], 0))
        flat = shapes.reshape(indices, joining.concat([[batch_size], indices_shape[batch_dims:]], 0))
        picked = gather_nd(params, joining.concat([prefixes, flat], -1))
        return shapes.reshape(picked, joining.concat([batch_shape, shapes.shape(picked)[1:]], 0))


def _every_position(extents: list[Tensor], dtype: DType) -> Tensor:
    """A row of coordinates for each element of a tensor with these sizes."""
    ranges = [make_tensor("Cast", make_tensor("Range", 0, extent, 1), DstT=dtype) for extent in extents]
    return shapes.transpose(
        joining.stack([shapes.reshape(each, [-1]) for each in filling.meshgrid(*ranges, indexing="ij")])
    )


def scatter_nd(indices: Operand, updates: Operand, shape: Operand, name: str | None = None) -> Tensor:
    """Zeros of `shape` with `updates` added at `indices`."""
    return make_tensor("ScatterNd", indices, updates, shape, name=name)


def tensor_scatter_update(tensor: Operand, indices: Operand, updates: Operand, name: str | None = None) -> Tensor:
    """A copy of `tensor` with `updates` at `indices`."""
    return make_tensor("TensorScatterUpdate", tensor, indices, updates, name=name)


def tensor_scatter_add(tensor: Operand, indices: Operand, updates: Operand, name: str | None = None) -> Tensor:
    """A copy of `tensor` with `updates` added at `indices`."""
    return make_tensor("TensorScatterAdd", tensor, indices, updates, name=name)


def tensor_scatter_sub(tensor: Operand, indices: Operand, updates: Operand, name: str | None = None) -> Tensor:
    """A copy of `tensor` with `updates` subtracted at `indices`."""
    return make_tensor("TensorScatterSub", tensor, indices, updates, name=name)
