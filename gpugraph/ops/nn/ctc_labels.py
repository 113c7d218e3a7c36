"""Padded [batch, length] labels for connectionist temporal classification."""

from __future__ import annotations

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import bool as bool_
from gpugraph.framework.dtypes import int32, int64
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.array.gathering import gather_nd, scatter_nd
from gpugraph.ops.array.selecting import sequence_mask, where
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal, logical_and, not_equal
from gpugraph.ops.math.reductions import reduce_max, reduce_min, reduce_sum
from gpugraph.ops.math.scans import cumsum


def _packed(labels: Tensor, kept: Tensor, width: Tensor) -> Tensor:
    """Each row's kept labels moved to its front, and then zeros."""
    sources = where(kept)
    columns = gather_nd(cumsum(cast(kept, int64), 1, exclusive=True), sources)
    shape = cast(joining.stack([shapes.shape(labels)[0], width]), int64)
    return scatter_nd(joining.stack([sources[:, 0], columns], 1), gather_nd(labels, sources), shape)


def collapse_repeated(labels: Operand, seq_length: Operand, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Each run of equal labels as one. Gives the labels, padded with zeros to the longest, and their lengths."""
    with name_scope(name, "collapse_repeated_labels", [labels, seq_length]):
        labels = convert_to_tensor(labels, name="labels")
        lengths = convert_to_tensor(seq_length, name="seq_length")
        is_new = joining.concat([filling.ones_like(labels[:, :1], bool_), not_equal(labels[:, 1:], labels[:, :-1])], 1)
        kept = logical_and(is_new, sequence_mask(lengths, shapes.shape(labels)[1]))
        counts = reduce_sum(cast(kept, int32), 1)
        collapsed = _packed(labels, kept, reduce_max(counts))
        collapsed.set_shape([labels.shape[0], None])
        return collapsed, cast(counts, lengths.dtype)


def ctc_unique_labels(labels: Operand, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Each row's distinct labels in order of appearance, padded with zeros, and each label's index among them."""
    with name_scope(name, "ctc_unique_labels", [labels]):
        labels = convert_to_tensor(labels, name="labels")
        width = shapes.shape(labels)[1]
        positions = filling.range_(width)
        differs = cast(not_equal(labels[:, :, None], labels[:, None, :]), int32)
        firsts = reduce_min(positions + differs * width, 2)
        is_first = equal(firsts, positions)
        indices = reduce_sum(cast(logical_and(is_first[:, None, :], positions < firsts[:, :, None]), int32), 2)
        distinct = cast(_packed(labels, is_first, width), int64)
        distinct.set_shape(labels.shape)
        return distinct, indices


def dense_labels_to_sparse(dense: Operand, length: Operand) -> SparseTensor:
    """The first `length` labels of each row, as `ctc_loss` takes them."""
    labels = convert_to_tensor(dense, name="dense")
    shape = shapes.shape(labels, out_type=int64)
    indices = where(sequence_mask(length, shape[1]))
    values = cast(gather_nd(labels, indices), int32)
    return SparseTensor(indices, values, joining.stack([shape[0], cast(reduce_max(length), int64)]))
