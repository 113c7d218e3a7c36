"""Changes to a whole variable or a slice of it, in place."""

from __future__ import annotations

from ...ir.errors import OutOfRange
from ..array.slicing import strided_index, write_slice
from ..registry import kernel, shape_text
from ..xp import Array, Namespace


def _check_same_shape(variable: Array, value: Array) -> None:
    if variable.shape != value.shape:
        raise ValueError(
            f"An update of shape {shape_text(value.shape)} does not fit a variable of shape "
            f"{shape_text(variable.shape)}"
        )


@kernel("AssignAdd")
def assign_add(xp: Namespace, ref: Array, value: Array) -> None:
    _check_same_shape(ref, value)
    ref += value


@kernel("AssignSub")
def assign_sub(xp: Namespace, ref: Array, value: Array) -> None:
    _check_same_shape(ref, value)
    ref -= value


@kernel("StridedSliceAssign", host_inputs=(1, 2, 3))
def strided_slice_assign(
    xp: Namespace,
    ref: Array,
    *inputs: Array,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> None:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    write_slice(ref, strided_index(ref.shape, inputs[:3], *masks), inputs[3])


@kernel("CountUpTo", opaque=True)
def count_up_to(xp: Namespace, ref: Array, *, limit: int) -> Array:
    if ref.ndim:
        raise ValueError(f"input is not a scalar: {shape_text(ref.shape)}")
    if int(ref) >= limit:
        raise OutOfRange(f"Reached limit of {limit}")
    before = ref.copy()
    ref += 1
    return before
