"""Traces `x[i]` and its gradient where `i` is not known, as in a rolled loop. Their kernels need it on the host."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, cast

import numpy as np

from ..codegen.recorder import Untraceable
from ..ir.program import Apply, Instruction
from ..kernels import kernel_of
from ..kernels.xp import Array, Namespace


def _masks(instruction: Instruction) -> Mapping[str, int]:
    return cast(Mapping[str, int], cast(Apply, instruction.form).attrs)


def _plain_entries(masks: Mapping[str, int]) -> int:
    """A bit for each entry of a slice that is an index, `:`, `...` or a new axis."""
    whole = masks["begin_mask"] & masks["end_mask"]
    return masks["shrink_axis_mask"] | whole | masks["ellipsis_mask"] | masks["new_axis_mask"]


def index_inputs(instruction: Instruction) -> tuple[int, ...]:
    """The begin and the end of a slice that picks indices, and has no range between them. Otherwise, nothing."""
    if instruction.form.op not in ("StridedSlice", "StridedSliceGrad"):
        return ()
    masks = _masks(instruction)
    picked, ellipsis, new = masks["shrink_axis_mask"], masks["ellipsis_mask"], masks["new_axis_mask"]
    is_ambiguous = picked & (ellipsis | new) or ellipsis & new
    has_no_gap = (_plain_entries(masks) + 1).bit_count() == 1
    return instruction.inputs[1:3] if picked and has_no_gap and not is_ambiguous else ()


def traced_slice(xp: Namespace, instruction: Instruction, *inputs: Any) -> Array:
    """The result of an instruction that has `index_inputs`."""
    first, begin, end, strides, *gradient = inputs
    masks = _masks(instruction)
    strides = np.asarray(strides)
    if not begin.shape == end.shape == strides.shape == (_plain_entries(masks).bit_length(),) or (strides != 1).any():
        raise Untraceable("a slice whose range is not known")
    shape = np.asarray(first).tolist() if gradient else first.shape
    axes = _axes(masks, len(strides), len(shape))
    picks = {axis: _wrapped(xp, xp.asarray(begin)[entry], shape[axis]) for entry, axis in axes}

    # With one element left along each of those axes, the kernel itself can do the rest.
    function = kernel_of(instruction).bind(xp, masks)
    bounds = np.zeros_like(strides), np.ones_like(strides), strides
    result: Array
    if gradient:
        thin_shape = np.array([1 if axis in picks else size for axis, size in enumerate(shape)])
        result = function(thin_shape, *bounds, xp.asarray(gradient[0]))
        for axis, index in picks.items():
            positions = xp.arange(shape[axis], dtype=index.dtype).reshape([-1] + [1] * (len(shape) - axis - 1))
            result = xp.where(positions == index, result, xp.zeros((), result.dtype))
    else:
        result = xp.asarray(first)
        for axis, index in picks.items():
            result = xp.take(result, index[None], axis)
        result = function(result, *bounds)
    return result


def _axes(masks: Mapping[str, int], entry_count: int, rank: int) -> Iterator[tuple[int, int]]:
    """Each entry of the slice that is an index, with its axis."""
    entries = [entry for entry in range(entry_count) if not masks["new_axis_mask"] >> entry & 1]
    if len(entries) - masks["ellipsis_mask"].bit_count() > rank:
        raise ValueError("The slice has more indices than the tensor has axes")
    for position, entry in enumerate(entries):
        if masks["shrink_axis_mask"] >> entry & 1:
            follows_ellipsis = masks["ellipsis_mask"] % (1 << entry)
            yield entry, position + (rank - len(entries) if follows_ellipsis else 0)


def _wrapped(xp: Namespace, index: Array, size: int) -> Array:
    """An index that may count from the end, checked and counted from the start."""
    if not size:
        raise ValueError("An axis of size 0 has no index")
    xp.require(
        (index >= -size) & (index < size),
        index,
        lambda _, value: f"slice index {value} of a dimension of size {size} out of bounds.",
    )
    return xp.where(index < 0, index + size, index)
