"""Rows of an embedding table by id. The table may be cut into parts, and its gradient is sparse."""

from __future__ import annotations

from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import float32, int32
from gpugraph.framework.scopes import colocate_with, name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import unknown_shape
from gpugraph.framework.types import Operand
from gpugraph.networks.types import EmbeddingTable
from gpugraph.ops.array import core, filling, joining, partitions, selecting, shapes, slicing
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.math import arithmetic, casts, clipping, comparisons, reductions, segments
from gpugraph.ops.math.elementary import sqrt
from gpugraph.ops.sparse.structure import sparse_fill_empty_rows, sparse_reshape, sparse_retain
from gpugraph.variables.partitioned import parts_of

_COMBINERS = {
    "sum": segments.sparse_segment_sum,
    "mean": segments.sparse_segment_mean,
    "sqrtn": segments.sparse_segment_sqrt_n,
}


def embedding_lookup(
    params: EmbeddingTable,
    ids: Operand,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: Operand | None = None,
) -> Tensor:
    """The rows of `params` at `ids`, each scaled down to `max_norm` if it is longer.

    A list of `params` is one table in parts: "mod" assigns the ids round-robin, and "div" in contiguous ranges.
    """
    parts = parts_of(params)
    if params is None or not parts:
        raise ValueError("Need at least one param")
    with name_scope(name, "embedding_lookup", [*parts, ids]) as scope:
        if not any(hasattr(part, "handle") for part in parts):  # a resource variable gathers without being read whole
            parts = [convert_to_tensor(part, name=f"params_{index}") for index, part in enumerate(parts)]
        ids = convert_to_tensor(ids, name="ids")
        if len(parts) > 1:
            return _lookup_in_parts(parts, ids, partition_strategy, max_norm, scope)
        with colocate_with(parts[0]):
            rows = _clipped(gather(parts[0], ids, name=scope), ids, max_norm)
        return core.identity(rows)


def _clipped(rows: Tensor, ids: Tensor, max_norm: Operand | None) -> Tensor:
    if max_norm is None:
        return rows
    if ids.shape.rank is None or rows.shape.rank is None:
        return clipping.clip_by_norm(rows, max_norm, filling.range_(shapes.rank(ids), shapes.rank(rows)))
    return clipping.clip_by_norm(rows, max_norm, list(range(ids.shape.rank, rows.shape.rank)))


def _homes(parts: list[Tensor], ids: Tensor, strategy: str) -> tuple[Tensor, Tensor]:
    """Each id's part, and its row there."""
    if strategy == "mod":
        return ids % len(parts), ids // len(parts)
    if strategy != "div":
        raise ValueError(f"Unrecognized partition strategy: {strategy}")
    counts = [part.shape[0].value for part in parts]
    if None in counts:
        total = reductions.reduce_sum(casts.cast(joining.stack([shapes.shape(part)[0] for part in parts]), ids.dtype))
    else:
        total = constant(sum(int(part.shape[0]) for part in parts), ids.dtype)
    rows = total // len(parts)
    longer = total % len(parts)  # the first `longer` parts have one more row
    part = arithmetic.maximum(ids // (rows + 1), (ids - longer) // rows)
    return part, selecting.where(part < longer, ids % (rows + 1), (ids - longer) % rows)


def _lookup_in_parts(parts: list[Tensor], ids: Tensor, strategy: str, max_norm: Operand | None, name: str) -> Tensor:
    flat = shapes.reshape(ids, [-1])
    positions = filling.range_(shapes.size(flat))
    homes, rows = _homes(parts, flat, strategy)
    homes = casts.cast(homes, int32)
    wanted, places = (partitions.dynamic_partition(each, homes, len(parts)) for each in (rows, positions))
    found = []
    row_shape = parts[0].shape[1:]
    for part, indices in zip(parts, wanted, strict=True):
        row_shape = row_shape.merge_with(part.shape[1:])
        with colocate_with(part):
            found.append(gather(part, indices))
    stitched = apply_op("ParallelDynamicStitch", places, found, name=name)
    tail = row_shape.as_list() if row_shape.is_fully_defined() else shapes.shape(parts[0])[1:]
    result = shapes.reshape(stitched, joining.concat([shapes.shape(ids), tail], 0))
    result.set_shape(ids.shape.concatenate(row_shape))
    return _clipped(result, ids, max_norm)


def embedding_lookup_sparse(
    params: EmbeddingTable,
    sp_ids: SparseTensor,
    sp_weights: SparseTensor | None,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: str | None = None,
    max_norm: Operand | None = None,
) -> Tensor:
    """One embedding for each row of the sparse `sp_ids`: the "sum", "mean" (the default) or "sqrtn" of its ids'.

    `sp_weights` weighs them, unless it is None. "sqrtn" divides the sum by the norm of the weights.
    """
    combiner = combiner or "mean"
    if combiner not in _COMBINERS:
        raise ValueError("Unknown combiner: use 'sum', 'mean' or 'sqrtn'")
    if not isinstance(sp_ids, SparseTensor) or not isinstance(sp_weights, SparseTensor | None):
        raise TypeError("sp_ids must be SparseTensor, and sp_weights either None or SparseTensor")
    if sp_weights is not None:
        for ours, theirs in zip(sp_ids._components(), sp_weights._components(), strict=True):
            ours.shape.assert_is_compatible_with(theirs.shape)
    with name_scope(name, "embedding_lookup_sparse", [params, sp_ids]) as scope:
        examples = casts.cast(sp_ids.indices[:, 0], int32)
        ids, which = partitions.unique(sp_ids.values)
        rows = embedding_lookup(params, ids, partition_strategy, max_norm=max_norm)
        if rows.dtype.is_floating and rows.dtype.size < 4:
            rows = casts.cast(rows, float32)
        if sp_weights is None:
            return _COMBINERS[combiner](rows, which, examples, name=scope)
        weights = casts.cast(sp_weights.values, rows.dtype)
        rows = gather(rows, which)
        ones = filling.fill(shapes.expand_dims(shapes.rank(rows) - 1, 0), 1)
        weights = shapes.reshape(weights, joining.concat([shapes.shape(weights), ones], 0))
        if rows.shape:
            weights.set_shape(sp_weights.values.shape.concatenate([1] * (len(rows.shape) - 1)))
        sums = segments.segment_sum(rows * weights, examples, name=scope if combiner == "sum" else None)
        if combiner == "sum":
            return sums
        if combiner == "mean":
            return arithmetic.div(sums, segments.segment_sum(weights, examples), scope)
        return arithmetic.div(sums, sqrt(segments.segment_sum(arithmetic.pow(weights, 2), examples)), scope)


def _pruned(ids: SparseTensor, weights: SparseTensor | None, combiner: str) -> tuple[SparseTensor, SparseTensor | None]:
    """Without the negative ids, nor the weights that would spoil a mean."""
    is_valid = comparisons.greater_equal(ids.values, 0)
    if weights is None:
        return sparse_retain(ids, is_valid), None
    is_valid = comparisons.logical_and(is_valid, filling.ones_like(weights.values, bool))
    ids, weights = sparse_retain(ids, is_valid), sparse_retain(weights, is_valid)
    if combiner == "sum":
        return ids, weights
    is_valid = comparisons.greater(weights.values, 0)
    return sparse_retain(ids, is_valid), sparse_retain(weights, is_valid)


def safe_embedding_lookup_sparse(
    embedding_weights: EmbeddingTable,
    sparse_ids: SparseTensor,
    sparse_weights: SparseTensor | None = None,
    combiner: str = "mean",
    default_id: int | None = None,
    name: str | None = None,
    partition_strategy: str = "div",
    max_norm: Operand | None = None,
) -> Tensor:
    """`embedding_lookup_sparse` along the last axis, leaving out negative ids and, but for "sum", weights up to 0.

    A row with nothing left gets the embedding of `default_id`, or else zeros.
    """
    parts = parts_of(embedding_weights)
    if embedding_weights is None or not parts:
        raise ValueError("embedding_weights needs at least one tensor.")
    dtype = None if sparse_weights is None else sparse_weights.dtype
    # A resource variable gathers without being read whole.
    parts = [x if hasattr(x, "handle") and dtype in (None, x.dtype) else convert_to_tensor(x, dtype) for x in parts]
    with name_scope(name, "embedding_lookup", [*parts, sparse_ids, sparse_weights]) as scope:
        shape = sparse_ids.dense_shape
        static_rank = shape.shape.with_rank(1)[0].value
        rank = shapes.size(shape) if static_rank is None else static_rank
        row_count = reductions.reduce_prod(slicing.slice_(shape, [0], [rank - 1]))
        ids = sparse_reshape(sparse_ids, [row_count, gather(shape, rank - 1)])
        weights = None if sparse_weights is None else SparseTensor(ids.indices, sparse_weights.values, ids.dense_shape)
        ids, weights = _pruned(ids, weights, combiner)
        ids, is_empty = sparse_fill_empty_rows(ids, default_id or 0)
        if weights is not None:
            weights, _ = sparse_fill_empty_rows(weights, 1.0)
        lookup_name = None if default_id is None else scope
        rows = embedding_lookup_sparse(parts, ids, weights, partition_strategy, lookup_name, combiner, max_norm)
        if default_id is None:
            is_empty = filling.tile(shapes.reshape(is_empty, [-1, 1]), joining.stack([1, shapes.shape(rows)[1]]))
            rows = selecting.where(is_empty, filling.zeros_like(rows), rows, scope)
        batch_shape = slicing.slice_(casts.cast(shape, int32), [0], [rank - 1])
        result = shapes.reshape(rows, joining.concat([batch_shape, slicing.slice_(shapes.shape(rows), [1], [-1])], 0))
        result.set_shape(unknown_shape(static_rank and static_rank - 1).concatenate(rows.shape[1:]))
        return result
