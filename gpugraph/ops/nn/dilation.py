"""Dilating the window of any op, by moving the elements between its taps into the batch."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import int32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array import blocks, joining, shapes


def _value_or_tensor(tensor: Tensor) -> Any:
    value = constant_value(tensor)
    return tensor if value is None else value


def required_space_to_batch_paddings(
    input_shape: Operand, block_shape: Operand, base_paddings: Operand | None = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """`base_paddings`, widened at the end to make a whole number of blocks, and the crops that undo the widening."""
    with name_scope(name, "required_space_to_batch_paddings", [input_shape, block_shape]):
        input_shape = convert_to_tensor(input_shape, int32, "input_shape")
        block_shape = convert_to_tensor(block_shape, int32, "block_shape")
        block_shape.shape.assert_is_fully_defined()
        (count,) = block_shape.shape.with_rank(1).as_list()
        if not count:
            return constant(np.zeros((0, 2), np.int32)), constant(np.zeros((0, 2), np.int32))
        input_shape.shape.assert_is_compatible_with([count])
        margins = np.zeros((count, 2), np.int32) if base_paddings is None else base_paddings
        margins = convert_to_tensor(margins, int32, "base_paddings")
        margins.shape.assert_is_compatible_with([count, 2])
        tensors = input_shape, block_shape, margins
        values = [constant_value(each) for each in tensors]
        lengths, block, pairs = tensors if any(each is None for each in values) else values
        before = pairs[:, 0]
        after = pairs[:, 1]
        extra = (block - (lengths + before + after) % block) % block
        after = after + extra
        paddings = joining.stack([[before[axis], after[axis]] for axis in range(count)], name="paddings")
        return paddings, joining.stack([[0, extra[axis]] for axis in range(count)], name="crops")


def _same_margins(taps: Any, rates: Any, count: int) -> Tensor:
    """The padding that keeps each size. Both arguments are arrays where they are known, and else tensors."""
    taps = taps[:count]
    total = taps + (taps - 1) * (rates - 1) - 1
    before = total // 2
    after = total - before
    return joining.stack([[before[axis], after[axis]] for axis in range(count)])


def _from_second_axis(rows: Tensor, axes: Sequence[int], fill: int) -> Tensor | np.ndarray:
    """A row for each axis from the second to the last of `axes`: theirs from `rows`, and the others' of `fill`."""
    row_shape = rows.shape.as_list()[1:]
    known = constant_value(rows)
    if known is not None:
        result = np.full([axes[-1], *row_shape], fill, np.int32)
        result[np.subtract(axes, 1)] = known
        return result
    parts: list[Operand] = []
    done = 0
    for skipped, run in itertools.groupby(range(len(axes)), lambda index: axes[index] - index - 1):
        indices = list(run)
        if skipped > done:
            parts.append(np.full([skipped - done, *row_shape], fill, np.int32))
        parts.append(rows[indices[0] : indices[-1] + 1])
        done = skipped
    return joining.concat(parts, 0)


def with_space_to_batch(
    input: Operand,
    dilation_rate: Operand,
    padding: str,
    op: Callable[[Tensor, int, str], Tensor],
    filter_shape: Operand | None = None,
    spatial_dims: Sequence[int] | None = None,
    data_format: str | None = None,
) -> Tensor:
    """`op(input, spatial_rank, padding)`, as if the taps of its window lay `dilation_rate` apart."""
    input = convert_to_tensor(input, name="input")
    rates = convert_to_tensor(dilation_rate, int32, "dilation_rate")
    if rates.shape.rank != 1 or not rates.shape.is_fully_defined():
        raise ValueError(f"dilation_rate must be a vector of known length, but has shape {rates.shape}.")
    rank = int(rates.shape[0])
    is_channels_first = bool(data_format and data_format.startswith("NC"))
    first = 2 if is_channels_first else 1
    axes = list(range(first, first + rank) if spatial_dims is None else map(int, spatial_dims))
    if len(axes) != rank or axes != sorted(set(axes)) or axes[0] < 1:
        raise ValueError(f"spatial_dims must be {rank} positive axes in ascending order, not {axes}.")
    input.shape.with_rank_at_least(axes[-1] + 1)
    known = constant_value(rates)
    if known is not None and (known < 1).any():
        raise ValueError(f"dilation_rate must be positive, not {known.tolist()}.")
    if known is not None and (known == 1).all():
        return op(input, rank, padding)

    if padding != "VALID" and (padding != "SAME" or filter_shape is None):
        raise ValueError(f"padding must be VALID, or SAME with a filter_shape, not {padding!r}.")
    margins = None
    taps = None
    if padding == "SAME" and filter_shape is not None:
        taps = _value_or_tensor(convert_to_tensor(filter_shape, name="filter_shape"))
        if not isinstance(taps, Tensor):
            margins = _same_margins(taps, _value_or_tensor(rates), rank)
    lengths: Any = [input.shape[axis].value for axis in axes]
    if None in lengths:
        shape = shapes.shape(input)
        lengths = joining.stack([shape[axis] for axis in axes])
    if isinstance(taps, Tensor):
        margins = _same_margins(taps, _value_or_tensor(rates), rank)
    paddings, crops = required_space_to_batch_paddings(lengths, rates, margins)

    block = _from_second_axis(rates, axes, 1)
    added, removed = (_from_second_axis(each, axes, 0) for each in (paddings, crops))
    batched = op(blocks.space_to_batch_nd(input, block, added), rank, "VALID")
    result = blocks.batch_to_space_nd(batched, block, removed)
    if is_channels_first and result.shape.rank is not None:
        result.set_shape([None, batched.shape[1], *[None] * (result.shape.rank - 2)])
    return result
