"""Plans a convolution for c/winograd.c, where that takes clearly less work than a Gemm."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from ...codegen.views import dense_strides, divide_up
from ...kernels.nn.whole_convolution import Computed, Convolution
from ...kernels.nn.windows import WindowDimension
from .gemm import power_of_two_within
from .table import MAX_BLOCK, MAX_WIDTH, SIDE, WindowAxis, Windows, Winograd

_VECTOR = 16  # elements of the widest one, and of a cache line; no fewer channels will do
_ROUND_BYTES = 8 << 20  # of the transformed image, which should stay in the last cache
_WANTED_CHUNKS = 64
_MAX_STRIDE = 2
_FEWEST_ROWS = 4  # that the microkernel multiplies

# Work, in multiplications of a Gemm.
_MIN_WORK = 1 << 23  # a smaller convolution would not repay the build
_TILE_WORK = 11  # to start and store a sum, for each block of its depth
_IMAGE_WORK = 400  # to transform one window of one channel
_PRODUCT_WORK = 250
_FILTER_WORK = 380
_MAX_SHARE = 0.8


class _Axis(NamedTuple):
    """One spatial axis, as a correlation with a stride of 1 between phases. The strides in memory are left open."""

    tiles: int
    image: WindowAxis
    filter: WindowAxis
    product: WindowAxis


@functools.lru_cache(maxsize=256)
def plan_winograd(convolution: Convolution) -> Winograd | None:
    """The plan, if there is one and it is worth its larger rounding errors."""
    if not is_possible(convolution):
        return None
    filter_shape, output_shape = convolution.shapes[1:]
    direct = math.prod(output_shape[:-1]) * math.prod(filter_shape)
    plan = planned(convolution)
    return plan if direct >= _MIN_WORK and _work(plan) <= _MAX_SHARE * direct else None


def is_possible(convolution: Convolution) -> bool:
    """Whether the C can compute it."""
    return (
        convolution.dtype == np.float32
        and convolution.groups == 1
        and len(convolution.spatial) == 2
        and min(convolution.channels, convolution.features) >= _VECTOR
        and all(each.dilation == 1 and each.stride <= _MAX_STRIDE for each in convolution.spatial)
        and 1 < _filter_width(convolution) <= MAX_WIDTH
    )


def planned(convolution: Convolution) -> Winograd:
    """The plan for a convolution that is possible. For the input's gradient, the image is the output's gradient."""
    is_transposed = convolution.computed is Computed.INPUT_GRADIENT
    sums_tiles = convolution.computed is Computed.FILTER_GRADIENT
    filter_width = _filter_width(convolution)
    product_width = SIDE + 1 - filter_width
    y, x = ((_backward if is_transposed else _forward)(each, product_width) for each in convolution.spatial)
    image, filters, product = map(dense_strides, convolution.shapes)
    inputs, outputs = convolution.channels, convolution.features
    channel_strides = filters[2], filters[3]
    phases = [each.stride for each in convolution.spatial]
    if is_transposed:
        image, product = product, image
        inputs, outputs = outputs, inputs
        channel_strides = filters[3], filters[2]
    input_phases, output_phases = ((1, 1), tuple(phases)) if is_transposed else (tuple(phases), (1, 1))

    tiles = convolution.batch * y.tiles * x.tiles
    tile_blocks = divide_up(tiles, MAX_BLOCK)
    channel_blocks = divide_up(inputs, MAX_BLOCK)
    row_stride = _VECTOR * divide_up(inputs, channel_blocks * _VECTOR)
    plane_stride = 2 * divide_up(tiles, 2 * tile_blocks) * row_stride + _VECTOR  # or planes would evict each other
    all_channel_blocks = channel_blocks * math.prod(input_phases)
    block_bytes = all_channel_blocks * SIDE * SIDE * plane_stride * convolution.dtype.itemsize
    rounds = divide_up(tile_blocks, max(_ROUND_BYTES // block_bytes, 1))
    chunks = all_channel_blocks * divide_up(outputs, _VECTOR)
    parts = power_of_two_within(min(tile_blocks // rounds // 2, _WANTED_CHUNKS // chunks)) if sums_tiles else 1
    return Winograd(
        sums_tiles=sums_tiles,
        images=convolution.batch,
        tiles=(y.tiles, x.tiles),
        inputs=inputs,
        outputs=outputs,
        input_phases=input_phases,
        output_phases=output_phases,
        tile_blocks=tile_blocks,
        channel_blocks=channel_blocks,
        rounds=rounds,
        parts=parts,
        row_stride=row_stride,
        plane_stride=plane_stride,
        image=Windows(SIDE, image[0], 1, 0, _laid_out(y.image, x.image, image[1:3])),
        filter=Windows(filter_width, 0, *channel_strides, _laid_out(y.filter, x.filter, filters[:2])),
        product=Windows(product_width, product[0], 0, 1, _laid_out(y.product, x.product, product[1:3])),
    )


def transformed_size(plan: Winograd) -> int:
    """The elements of the scratch memory."""
    blocks = divide_up(plan.tile_blocks, plan.rounds) * plan.channel_blocks * math.prod(plan.input_phases)
    return blocks * SIDE * SIDE * plan.plane_stride


def _laid_out(y: WindowAxis, x: WindowAxis, strides: tuple[int, ...]) -> tuple[WindowAxis, WindowAxis]:
    return y._replace(stride=strides[0]), x._replace(stride=strides[1])


def _lag(axis: WindowDimension) -> int:
    """How many positions before `q` the first one lies that covers any of the elements from `q * stride` on."""
    return (axis.taps - 1 - axis.before) // axis.stride


def _filter_width(convolution: Convolution) -> int:
    """The taps that one phase may have, along either axis."""
    if convolution.computed is Computed.INPUT_GRADIENT:
        return max(_lag(each) + 1 + divide_up(each.before, each.stride) for each in convolution.spatial)
    return max(divide_up(each.taps, each.stride) for each in convolution.spatial)


def _forward(axis: WindowDimension, width: int) -> _Axis:
    """A phase of the filter is the taps with one remainder of the stride. It meets one phase of the input."""
    size, positions, taps, stride, _, before = axis
    return _Axis(
        tiles=divide_up(positions, width),
        image=WindowAxis(size, 0, start=-before, tile_step=width * stride, phase_step=1, step=stride),
        filter=WindowAxis(taps, 0, start=0, tile_step=0, phase_step=1, step=stride),
        product=WindowAxis(positions, 0, start=0, tile_step=width, phase_step=0, step=1),
    )


def _backward(axis: WindowDimension, width: int) -> _Axis:
    """Each phase of the input's gradient comes from the same windows, by a phase of the filter, last tap first."""
    size, positions, taps, stride, _, before = axis
    lag = _lag(axis)
    return _Axis(
        tiles=divide_up(size, width * stride),
        image=WindowAxis(positions, 0, start=-lag, tile_step=width, phase_step=0, step=1),
        filter=WindowAxis(taps, 0, start=before + lag * stride, tile_step=0, phase_step=1, step=-stride),
        product=WindowAxis(size, 0, start=0, tile_step=width * stride, phase_step=1, step=stride),
    )


def _work(plan: Winograd) -> float:
    tiles = plan.images * math.prod(plan.tiles)
    input_phases = math.prod(plan.input_phases)
    output_phases = math.prod(plan.output_phases)
    outputs = _VECTOR * divide_up(plan.outputs, _VECTOR)
    points = math.prod(_points(plan, axis) for axis in range(2))
    images = tiles * plan.inputs * input_phases
    if plan.sums_tiles:
        multiplications = (tiles + _TILE_WORK * plan.tile_blocks) * plan.inputs
        products = tiles * plan.channel_blocks * input_phases
        filters = plan.rounds * plan.parts * plan.inputs * input_phases
    else:
        multiplications = (plan.inputs + _TILE_WORK * plan.channel_blocks) * max(tiles, _FEWEST_ROWS)
        products = tiles * output_phases
        filters = plan.tile_blocks * plan.inputs * input_phases * output_phases
    per_output = points * multiplications + _PRODUCT_WORK * products + _FILTER_WORK * filters
    return _IMAGE_WORK * images + outputs * per_output


def _points(plan: Winograd, axis: int) -> int:
    """Along an axis, in all its phases. One that lacks its first or its last tap has a point less."""
    filters = plan.filter.axes[axis]
    phases = plan.input_phases[axis] * plan.output_phases[axis]
    ends = [filters.start + phase + at * filters.step for phase in range(phases) for at in (0, plan.filter.width - 1)]
    return SIDE * phases - sum(not 0 <= tap < filters.size for tap in ends)
