"""Bringing ragged tensors to the same rows, so that a function can be applied to their flat values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gpugraph.framework import nest
from gpugraph.framework.conversion import constant
from gpugraph.framework.dtypes import DType, int32, int64
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.ops.array import core, filling, joining, selecting, shapes
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math import casts, comparisons, reductions
from gpugraph.ops.ragged import partitions
from gpugraph.ops.ragged.tensor import (
    RaggedOperand,
    RaggedOrDense,
    RaggedTensor,
    convert_to_tensor_or_ragged_tensor,
    from_parts,
    is_ragged,
    with_checks,
)


def splits_dtype(*operands: object) -> DType:
    """int32 if that is the dtype of the splits of all the ragged operands, and else int64."""
    dtypes = {each.row_splits.dtype for each in operands if isinstance(each, RaggedTensor)}
    return int32 if dtypes == {int32} else int64


def as_rows(x: RaggedOrDense, dtype: DType) -> RaggedTensor:
    """`x` with a ragged second dimension, and splits of `dtype`."""
    if isinstance(x, RaggedTensor):
        return x.with_row_splits_dtype(dtype)
    return RaggedTensor.from_tensor(x, row_splits_dtype=dtype)


def _assert_same(a: Tensor, b: Tensor) -> Operation:
    # Their lengths come first, and padding makes them comparable: `Equal` would broadcast, or fail in its own words.
    ab, ba = (joining.concat([[partitions.length_of(x, x.dtype)], x, y], 0) for x, y in ((a, b), (b, a)))
    return assertions.Assert(
        reductions.reduce_all(comparisons.equal(ab, ba)),
        ["The operands' rows differ in length. Their ragged splits are:", a, b],
    )


def same_rows(*operands: RaggedOrDense) -> list[RaggedTensor]:
    """The operands with a ragged second dimension, for which they must all have the same splits."""
    first, *others = (as_rows(each, splits_dtype(*operands)) for each in operands)
    checks = [
        _assert_same(first.row_splits, each.row_splits) for each in others if each.row_splits is not first.row_splits
    ]
    return [with_checks(first, checks) if checks else first, *others]


def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """`op` with the flat values in place of each ragged argument, and its result cut into the rows that those share."""
    leaves = nest.flatten((args, kwargs))
    ragged = {at: convert_to_tensor_or_ragged_tensor(leaf) for at, leaf in enumerate(leaves) if is_ragged(leaf)}
    if not ragged:
        return op(*args, **kwargs)
    if len({each.ragged_rank for each in ragged.values()}) > 1:
        raise ValueError("The operands differ in ragged rank, so their flat values do not line up.")

    def mapped(operands: Sequence[Any]) -> Any:
        if isinstance(operands[0], RaggedTensor):
            rows = same_rows(*operands)
            return rows[0].with_values(mapped([each.values for each in rows]))
        flat = dict(zip(ragged, operands, strict=True))
        new_args, new_kwargs = nest.pack_sequence_as(
            (args, kwargs), [flat.get(at, leaf) for at, leaf in enumerate(leaves)]
        )
        return op(*new_args, **new_kwargs)

    return mapped(list(ragged.values()))


class _Level(NamedTuple):
    """A dimension, as it cuts the elements that lie below it into rows."""

    partition: Tensor  # row splits, or the one length of all the rows
    is_ragged: bool

    def rows(self, which: Tensor) -> tuple[Tensor, Tensor]:
        """The start and the length of some rows."""
        if self.is_ragged:
            starts = gather(self.partition, which)
            return starts, gather(self.partition, which + 1) - starts
        return which * self.partition, filling.ones_like(which) * self.partition

    def repeats(self) -> Tensor:
        """Whether its one element stands for a whole row of the other operand."""
        return constant(False) if self.is_ragged else comparisons.equal(self.partition, 1)


def _unfolded(x: RaggedOrDense, rank: int, depth: int, dtype: DType) -> tuple[list[_Level], Tensor]:
    """The first `depth` dimensions of `x` when ones in front bring it to `rank`, and the elements below them."""
    levels = [_Level(constant(1, dtype), False)] * (rank - len(x.shape))
    if isinstance(x, RaggedTensor):
        levels += [
            _Level(x.nrows(dtype), False),
            *(_Level(casts.cast(each, dtype), True) for each in x.nested_row_splits),
        ]
        x, first = x.flat_values, 1
    else:
        first = 0
    sizes = shapes.shape(x, out_type=dtype)
    last = first + depth - len(levels)
    levels += [_Level(sizes[axis], False) for axis in range(first, last)]
    elements = shapes.reshape(x, joining.concat([[reductions.reduce_prod(sizes[:last])], sizes[last:]], 0))
    elements.set_shape(TensorShape([None]).concatenate(x.shape[last:]))
    return levels, elements


def _broadcast(x: RaggedOrDense, y: RaggedOrDense, rank: int, depth: int) -> tuple[list[Tensor], list[Tensor]]:
    """The nested splits of the result, and each operand's flat values for it."""
    dtype = splits_dtype(x, y)
    (x_levels, x_elements), (y_levels, y_elements) = (_unfolded(each, rank, depth, dtype) for each in (x, y))
    # For each element of the result at the present depth, the element of each operand that it comes from.
    sources = [filling.zeros([1], dtype)] * 2
    nested_splits = []
    for levels in zip(x_levels, y_levels, strict=True):
        starts, lengths = zip(*(level.rows(which) for level, which in zip(levels, sources, strict=True)), strict=True)
        repeats = [level.repeats() for level in levels]
        fits = repeats[0] | repeats[1] | reductions.reduce_all(comparisons.equal(*lengths))
        check = assertions.Assert(fits, ["Unable to broadcast: the lengths of the rows differ:", *lengths])
        result_lengths = core.with_dependencies([check], selecting.where_v2(repeats[0], lengths[1], lengths[0]))
        splits = partitions.splits_of_lengths(result_lengths)
        rows = partitions.row_splits_to_segment_ids(splits)
        columns = filling.range_(splits[-1]) - gather(splits, rows)
        sources = [
            gather(start, rows) + columns * casts.cast(~is_repeated, dtype)
            for start, is_repeated in zip(starts, repeats, strict=True)
        ]
        nested_splits.append(splits)
    return nested_splits[1:], [gather(x_elements, sources[0]), gather(y_elements, sources[1])]


def elementwise(function: Callable[[Tensor, Tensor], Tensor], x: RaggedOperand, y: RaggedOperand) -> RaggedTensor:
    """`function` of two operands that broadcast, of which at least one is ragged."""
    is_symbolic = [isinstance(each, RaggedTensor | TensorLike) for each in (x, y)]
    lead = 0 if is_symbolic[0] or (not is_symbolic[1] and is_ragged(x)) else 1  # a plain value takes the other's dtype
    first = convert_to_tensor_or_ragged_tensor((x, y)[lead])
    second = convert_to_tensor_or_ragged_tensor((y, x)[lead], preferred_dtype=first.dtype)
    a, b = (second, first) if lead else (first, second)
    ragged = [each for each in (a, b) if isinstance(each, RaggedTensor)]
    flat = [getattr(each, "flat_values", each) for each in (a, b)]
    if len(ragged) == 1:
        dense_rank = (b if a is ragged[0] else a).shape.rank
        if dense_rank is not None and dense_rank < (ragged[0].flat_values.shape.rank or 1):
            return ragged[0].with_flat_values(function(*flat))
    elif a.nested_row_splits == b.nested_row_splits and a.shape.rank == b.shape.rank:
        return a.with_flat_values(function(*flat))
    if not (a.shape and b.shape):
        raise ValueError("Unable to broadcast ragged tensors unless the ranks of both operands are known.")
    rank = max(len(a.shape), len(b.shape))
    depth = max(rank - len(each.shape) + each.ragged_rank + 1 for each in ragged)
    nested_splits, values = _broadcast(a, b, rank, depth)
    return from_parts(function(*values), nested_splits)
