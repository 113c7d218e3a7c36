"""Rows of an embedding table by id. The table may be cut into parts, and its gradient is sparse."""

from __future__ import annotations

from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import int32
from gpugraph.framework.scopes import colocate_with, name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.networks.types import EmbeddingTable
from gpugraph.ops.array import core, filling, joining, partitions, selecting, shapes
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.math import arithmetic, casts, clipping, reductions, segments
from gpugraph.ops.math.elementary import sqrt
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
        raise ValueError("combiner must be one of 'mean', 'sqrtn' or 'sum'")
    if not isinstance(sp_ids, SparseTensor) or not isinstance(sp_weights, SparseTensor | None):
        raise TypeError("sp_ids must be SparseTensor, and sp_weights either None or SparseTensor")
    with name_scope(name, "embedding_lookup_sparse", [params, sp_ids]) as scope:
        examples = casts.cast(sp_ids.indices[:, 0], int32)
        ids, which = partitions.unique(sp_ids.values)
        rows = embedding_lookup(params, ids, partition_strategy, max_norm=max_norm)
        if sp_weights is None:
            return _COMBINERS[combiner](rows, which, examples, name=scope)
        weights = casts.cast(sp_weights.values, rows.dtype)
        rows = gather(rows, which)
        ones = filling.fill(shapes.expand_dims(shapes.rank(rows) - 1, 0), 1)
        weights = shapes.reshape(weights, joining.concat([shapes.shape(weights), ones], 0))
        sums = segments.segment_sum(rows * weights, examples, name=scope if combiner == "sum" else None)
        if combiner == "sum":
            return sums
        if combiner == "mean":
            return arithmetic.div(sums, segments.segment_sum(weights, examples), scope)
        return arithmetic.div(sums, sqrt(segments.segment_sum(arithmetic.pow(weights, 2), examples)), scope)
