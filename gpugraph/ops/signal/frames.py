"""Cutting signals into overlapping frames, and adding frames up again."""

from __future__ import annotations

import math

from gpugraph.devices.kernels.signal.speech import frame_count
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import int32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import normalized_axis
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import unknown_shape
from gpugraph.framework.types import Length, Operand, ShapeLike
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.array.joining import concat, split
from gpugraph.ops.array.padding import pad
from gpugraph.ops.array.slicing import strided_slice
from gpugraph.ops.control_flow.loops import while_loop
from gpugraph.ops.math import arithmetic
from gpugraph.ops.math.comparisons import greater
from gpugraph.ops.math.reductions import reduce_sum


def scalar(value: Operand, name: str) -> Tensor:
    """An argument that must be a scalar."""
    tensor = convert_to_tensor(value, name=name)
    if tensor.shape.rank not in (0, None):
        raise ValueError(f"{name} must have rank 0, but has shape {tensor.shape}.")
    return tensor


def steps_to_cover(length: Tensor, step: Tensor) -> Tensor:
    """`length / step`, rounded up."""
    return -(-length // step)


def _no_padding(axis_count: Tensor) -> Tensor:
    return filling.zeros([axis_count, 2], int32)


def _gcd(a: Tensor, b: Tensor) -> Tensor:
    with name_scope("gcd"):
        known = [constant_value(a), constant_value(b)]
        if all(each is not None for each in known):
            return constant(math.gcd(*map(int, known)))
        return while_loop(
            lambda _, y: greater(y, filling.zeros_like(y)),
            lambda x, y: [y, arithmetic.floormod(x, y)],
            [a, b],
            back_prop=False,
        )[0]


def _framed_shape(signal: Tensor, frame_length: Tensor, frame_step: Tensor, pad_end: bool, axis: Tensor) -> ShapeLike:
    length, step, place = (shapes.static_int(each) for each in (frame_length, frame_step, axis))
    if (length is not None and length < 0) or (step is not None and step < 1):
        raise ValueError(f"frame_length must not be negative, and frame_step must be positive: {length}, {step}")
    if signal.shape.with_rank_at_least(1).rank is None:
        return None
    sizes = signal.shape.as_list()
    if place is None:
        return unknown_shape(len(sizes) + 1)
    place = normalized_axis(place, len(sizes))
    count = None
    if sizes[place] is not None and step is not None and (pad_end or length is not None):
        count = frame_count(sizes[place], 1 if pad_end or length is None else length, step)
    return [*sizes[:place], count, length, *sizes[place + 1 :]]


def frame(
    signal: Operand,
    frame_length: Operand,
    frame_step: Operand,
    pad_end: bool = False,
    pad_value: Operand = 0,
    axis: Operand = -1,
    name: str | None = None,
) -> Tensor:
    """`signal` with `axis` replaced by frames and their samples. `pad_end` keeps the frames that overhang the end."""
    with name_scope(name, "frame", [signal, frame_length, frame_step, pad_value]):
        signal = convert_to_tensor(signal, name="signal")
        frame_length, frame_step = scalar(frame_length, "frame_length"), scalar(frame_step, "frame_step")
        axis = scalar(axis, "axis")
        static_shape = _framed_shape(signal, frame_length, frame_step, pad_end, axis)
        rank = shapes.rank(signal)
        axis = filling.range_(rank)[axis]
        shape = shapes.shape(signal)
        outer, length, inner = split(shape, [axis, 1, rank - 1 - axis])
        length = shapes.reshape(length, [])
        outer_rank, inner_rank = shapes.size(outer), shapes.size(inner)
        if pad_end:
            pad_value = convert_to_tensor(pad_value, signal.dtype)
            pad_value.shape.assert_has_rank(0)
            count = steps_to_cover(length, frame_step)
            overhang = arithmetic.maximum(0, frame_length + frame_step * (count - 1) - length)
            paddings = concat([_no_padding(outer_rank), [[0, overhang]], _no_padding(inner_rank)], 0)
            signal = pad(signal, paddings, constant_values=pad_value)
            shape = shapes.shape(signal)
            length = shape[axis]
        else:
            count = arithmetic.maximum(0, 1 + (length - frame_length) // frame_step)

        # Frames are gathered in blocks, which are as long as they can be if every frame is to start with one.
        block = _gcd(frame_length, frame_step)
        blocks_per_frame, blocks_per_step, block_count = frame_length // block, frame_step // block, length // block
        ends = concat([outer, [block_count * block], inner], 0)
        blocked_shape = concat([outer, [block_count, block], inner], 0)
        blocks = shapes.reshape(
            strided_slice(signal, filling.zeros_like(shape), ends, filling.ones_like(shape)), blocked_shape
        )
        starts = shapes.reshape(filling.range_(count) * blocks_per_step, [count, 1])
        offsets = shapes.reshape(filling.range_(blocks_per_frame), [1, blocks_per_frame])
        picked = gather(blocks, starts + offsets, axis=axis)
        frames = shapes.reshape(picked, concat([outer, [count, frame_length], inner], 0))
        frames.set_shape(static_shape)
        return frames


def overlap_and_add(signal: Operand, frame_step: Operand, name: str | None = None) -> Tensor:
    """The sum of frames `[..., frames, frame_length]`, each of which starts `frame_step` after the one before."""
    with name_scope(name, "overlap_and_add", [signal, frame_step]):
        signal = convert_to_tensor(signal, name="signal")
        signal.shape.with_rank_at_least(2)
        step = scalar(frame_step, "frame_step")
        if not step.dtype.is_integer:
            raise ValueError(f"frame_step must be an integer, not {step.dtype.name}.")
        shape = shapes.shape(signal)
        outer = shape[:-2]
        outer_rank = shapes.size(outer)

        def reshaped(x: Tensor, *sizes: Length) -> Tensor:
            return shapes.reshape(x, concat([outer, sizes], 0))

        frame_length, count = shape[-1], shape[-2]
        length = frame_length + step * (count - 1)
        known_step = shapes.static_int(step)
        if known_step is not None and known_step == signal.shape[-1].value:
            return shapes.reshape(signal, concat([outer, [length]], 0), "fast_path")

        # Frames are cut into segments of one step, and the k-th segments of all frames are lined up as row k, with
        # zeros after them. Read as rows that are one segment shorter, row k starts k segments late, where it belongs.
        segments = steps_to_cover(frame_length, step)
        added: Operand = [[0, segments], [0, segments * step - frame_length]]
        x = reshaped(pad(signal, concat([_no_padding(outer_rank), added], 0)), count + segments, segments, step)
        x = shapes.transpose(x, concat([filling.range_(outer_rank), outer_rank + [1, 0, 2]], 0))  # noqa: RUF005
        x = reshaped(x, (count + segments) * segments, step)[..., : (count + segments - 1) * segments, :]
        x = reduce_sum(reshaped(x, segments, count + segments - 1, step), -3)
        return reshaped(x, (count + segments - 1) * step)[..., :length]
