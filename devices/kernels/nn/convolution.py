"""Convolutions in two or three dimensions: by the backend's own call, or by im2col and GEMM, a few images at a time."""

from __future__ import annotations

import itertools
import math
import operator
import sys
from collections.abc import Callable, Container, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..array.joining import along
from ..math.elementwise import as_dtype, sum_dtype, widened
from ..registry import Function, Need, kernel, shape_text
from ..xp import Array, Namespace
from .whole_convolution import Computed, Convolution, Convolver
from .windows import Window, WindowDimension, window_dimension

SCRATCH_BYTES = 4 << 20  # for the patches that are laid out as a matrix at one time
_MIN_COLUMNS = 8  # a narrower matmul leaves most of a vector idle
_NEEDS = (Need.SCRATCH_BYTES, Need.MULTIPLIES_VIEWS, Need.HALF_MATMULS, Need.CONVOLVER)


class Geometry(NamedTuple):
    """The attrs of a convolution."""

    strides: Sequence[int]
    dilations: Sequence[int]
    padding: str
    explicit_paddings: Sequence[int]
    data_format: str
    scratch_bytes: int
    multiplies_views: bool
    half_matmuls: Container[str] = ()

    def factor(self, x: Array) -> Array:
        """`x` in a dtype that the backend multiplies."""
        return x if x.dtype.name in self.half_matmuls else widened(x)

    def scratch_for(self, columns: int) -> int:
        """The bytes of patches to multiply at a time. A matmul that needs no copy of them takes all at once."""
        return sys.maxsize if self.multiplies_views and columns > 1 else self.scratch_bytes

    @property
    def order(self) -> tuple[int, ...]:
        """The axes, with the channels moved to the end."""
        axes = tuple(range(len(self.data_format)))
        return (0, *axes[2:], 1) if self.data_format[1] == "C" else axes

    @property
    def channel_axis(self) -> int:
        return self.order[-1]

    def channels_last(self, x: Array) -> Array:
        if x.ndim != len(self.order):
            raise ValueError(f"input must be {len(self.order)}-dimensional, got shape {shape_text(x.shape)}")
        return self.factor(x).transpose(self.order)

    def restored(self, xp: Namespace, x: Array, dtype: np.dtype) -> Array:
        """A result that was computed with its channels last, in the op's format."""
        return as_dtype(xp.moveaxis(x, -1, self.channel_axis), dtype)

    def dimensions(self, input_shape: Sequence[int], filter_shape: Sequence[int]) -> list[WindowDimension]:
        """The window's dimensions over an input of this shape, once its channels are last."""
        shapes = f"{shape_text(input_shape)} and {shape_text(filter_shape)}"
        if not len(input_shape) == len(filter_shape) == len(self.order):
            raise ValueError(f"input and filter must be {len(self.order)}-dimensional, got shapes {shapes}")
        _, *spatial, channel = self.order
        depth = input_shape[channel]
        filter_depth = filter_shape[-2]
        if depth != filter_depth:
            raise ValueError(f"The input and the filter must have the same depth, got shapes {shapes}")
        dimensions = [
            window_dimension(input_shape[axis], taps, self.strides[axis], self.dilations[axis], self._padding(axis))
            for axis, taps in zip(spatial, filter_shape, strict=False)
        ]
        return [_whole(input_shape[0]), *dimensions, _whole(depth)]

    def groups(self, input_shape: Sequence[int], filter_shape: Sequence[int]) -> int:
        """Into how many groups the channels fall. Shapes that fit no grouping give 1, and `dimensions` refuses them."""
        if not len(input_shape) == len(filter_shape) == len(self.order):
            return 1
        depth = input_shape[self.channel_axis]
        *_, filter_depth, count = filter_shape
        if not (depth and filter_depth) or depth % filter_depth:
            return 1
        groups = depth // filter_depth
        if count % groups:
            raise ValueError(f"The filter's {count} output channels cannot be shared among {groups} groups")
        return groups

    def _padding(self, axis: int) -> str | Sequence[int]:
        return self.explicit_paddings[2 * axis : 2 * axis + 2] if self.padding == "EXPLICIT" else self.padding


def _whole(size: int) -> WindowDimension:
    return WindowDimension(size, size)


def _offer(
    xp: Namespace,
    convolver: Convolver,
    geometry: Geometry,
    computed: Computed,
    is_depthwise: bool,
    inputs: Sequence[Array],
) -> Array | None:
    """The backend's result, as a view in the op's format. None if it declines, or if the shapes are empty or wrong."""
    shapes = [tuple(x.reshape(-1).tolist()) if at == computed.value else x.shape for at, x in enumerate(inputs)]
    images, filters = shapes[:2]
    if any(len(shape) != len(geometry.order) or min(shape) < 1 for shape in shapes):
        return None
    channels = images[geometry.channel_axis]
    if is_depthwise:
        if filters[-2] != channels:
            return None
        filters = (*filters[:-2], 1, channels * filters[-1])
    groups = geometry.groups(images, filters)
    batch, *spatial, _ = geometry.dimensions(images, (*filters[:-2], filters[-2] * groups, filters[-1]))
    operands = {at: x for at, x in enumerate(inputs) if at != computed.value}
    first, second = (x.reshape(filters) if at == 1 else x.transpose(geometry.order) for at, x in operands.items())
    convolution = Convolution(computed, first.dtype, batch.size, tuple(spatial), channels, filters[-1], groups)
    if [first.shape, second.shape] != convolution.operand_shapes or 0 in convolution.result_shape:
        return None
    if (result := convolver(convolution, first, second)) is None:
        return None
    if computed is Computed.FILTER_GRADIENT:
        return result.reshape(shapes[1])
    return xp.moveaxis(result, -1, geometry.channel_axis)


def _convolution_kernel(computed: Computed, *ops: str, is_depthwise: bool = False) -> Callable[[Function], Function]:
    """Register a function that takes a Geometry in place of the attrs, for the work that the backend declines."""
    sizes = () if computed is Computed.OUTPUT else (computed.value,)  # they stand where the array itself would

    def register(function: Function) -> Function:
        @kernel(*ops, host_inputs=sizes, needs=_NEEDS)
        def with_geometry(
            xp: Namespace,
            *inputs: Array,
            strides: Sequence[int],
            dilations: Sequence[int],
            padding: str,
            data_format: str,
            explicit_paddings: Sequence[int] = (),
            scratch_bytes: int = 0,
            multiplies_views: bool = False,
            half_matmuls: Container[str] = (),
            convolver: Convolver | None = None,
        ) -> Array:
            scratch_bytes = scratch_bytes or SCRATCH_BYTES
            geometry = Geometry(
                strides,
                dilations,
                padding,
                explicit_paddings,
                data_format,
                scratch_bytes,
                multiplies_views,
                half_matmuls,
            )
            taken = _offer(xp, convolver, geometry, computed, is_depthwise, inputs) if convolver else None
            return function(xp, geometry, *inputs) if taken is None else taken

        return function

    return register


def _parts(dimensions: Sequence[WindowDimension], itemsize: int, scratch_bytes: int) -> Iterator[tuple[slice, slice]]:
    """The output's images and rows, in parts whose patches fit the scratch memory."""
    batch, rows, *_, depth = dimensions
    taps = math.prod(each.taps for each in dimensions) * depth.size
    row_bytes = math.prod(each.positions for each in dimensions[2:-1]) * taps * itemsize
    if row_bytes and rows.positions:
        rows_that_fit = max(scratch_bytes // row_bytes, 1)
        yield from itertools.product(
            _even_parts(batch.size, rows_that_fit // rows.positions), _even_parts(rows.positions, rows_that_fit)
        )


def _im2col(
    xp: Namespace, x: Array, dimensions: Sequence[WindowDimension], scratch_bytes: int
) -> Iterator[tuple[tuple[slice, slice], Array]]:
    """Parts of the output, each with a matrix: a row for each position, and a column for each filter row."""
    window = Window(xp, dimensions)
    depth = dimensions[-1]
    taps = math.prod(window.taps) * depth.size
    if not math.prod(window.positions):
        return
    patches = window.patches(window.padded(x))
    # Of the axes (batch, positions..., depth, 1, taps..., 1), the depth goes last, as it is in a filter.
    position_axes = tuple(range(x.ndim - 1))
    tap_axes = (*range(x.ndim, 2 * x.ndim), x.ndim - 1)
    # With a single tap, the input is the matrix already.
    for part in _parts(dimensions, x.itemsize, scratch_bytes if taps > depth.size else sys.maxsize):
        # Copying is quickest in long runs, and an image of few channels has them along its rows.
        if depth.size * dimensions[-2].taps < dimensions[-2].positions // 2:
            yield part, xp.ascontiguousarray(patches[part].transpose(tap_axes + position_axes)).reshape(taps, -1).T
        else:
            yield part, xp.ascontiguousarray(patches[part].transpose(position_axes + tap_axes)).reshape(-1, taps)


def _even_parts(size: int, most: int) -> list[slice]:
    count = -(-size // max(most, 1))
    return [slice(size * index // count, size * (index + 1) // count) for index in range(count)]


def _correlate(
    xp: Namespace, x: Array, filters: Array, dimensions: Sequence[WindowDimension], out: Array, geometry: Geometry
) -> None:
    """Write the convolution of `x`, which has its channels last, into `out`."""
    matrix = filters.reshape(math.prod(filters.shape[:-1]), filters.shape[-1])
    if not matrix.size:
        out[...] = 0
        return
    for part, patches in _im2col(xp, x, dimensions, geometry.scratch_for(matrix.shape[1])):
        out[part] = xp.matmul(patches, matrix).reshape(out[part].shape)


def _output_gradient(
    xp: Namespace, geometry: Geometry, grad: Array, dimensions: Sequence[WindowDimension], depth: int
) -> Array:
    grad = geometry.channels_last(grad)
    Window(xp, [*dimensions[:-1], _whole(depth)]).check_positions(grad.shape)
    return grad


def _convolve(xp: Namespace, geometry: Geometry, x: Array, filters: Array) -> Array:
    dimensions = geometry.dimensions(x.shape, filters.shape)
    images = geometry.channels_last(x)
    result = xp.empty((*(each.positions for each in dimensions[:-1]), filters.shape[-1]), images.dtype)
    _correlate(xp, images, geometry.factor(filters), dimensions, result, geometry)
    return geometry.restored(xp, result, x.dtype)


def _phases(forward: WindowDimension) -> Iterator[tuple[slice, slice, WindowDimension]]:
    """The transpose of a WindowDimension, as plain convolutions: one for the elements at each remainder of the stride.

    Each gives those elements, the taps that ever cover them (last first), and their WindowDimension over the gradient.
    """
    size, positions, taps, stride, dilation, before = forward
    common = math.gcd(stride, dilation)
    for first in range(min(stride, size)):
        used = [tap for tap in range(taps) if not (first + before - tap * dilation) % stride]
        if used:
            count = len(range(first, size, stride))
            lag = (used[-1] * dilation - first - before) // stride
            backward = WindowDimension(positions, count, len(used), 1, dilation // common, lag)
            yield slice(first, None, stride), slice(used[-1], None, -(stride // common)), backward


def _col2im(
    xp: Namespace, grad: Array, filters: Array, dimensions: Sequence[WindowDimension], scratch_bytes: int
) -> Array:
    """The input's gradient, by computing that of each patch and adding it to the elements that the patch covers."""
    window = Window(xp, dimensions)
    spatial = dimensions[1:-1]
    result = xp.zeros(window.extents, sum_dtype(grad.dtype))
    # The axes become (batch, positions..., taps..., depth).
    patches = xp.moveaxis(window.patches(result)[..., 0], grad.ndim - 1, -1)[(slice(None),) * (grad.ndim - 1) + (0,)]
    matrix = filters.reshape(-1, filters.shape[-1]).T
    for part in _parts(dimensions, grad.itemsize, scratch_bytes):
        targets = patches[part]
        shares = xp.matmul(grad[part].reshape(-1, len(matrix)), matrix).reshape(targets.shape)
        # No element is covered twice once each axis keeps to one tap or to one position, whichever there are fewer of.
        held = [min(at, at + len(spatial), key=targets.shape.__getitem__) for at in range(1, len(spatial) + 1)]
        for picks in np.ndindex(*(targets.shape[axis] for axis in held)):
            chosen = dict(zip(held, picks, strict=True))
            index = tuple(chosen.get(axis, slice(None)) for axis in range(targets.ndim))
            targets[index] += widened(shares[index])
    return window.unpadded(result)


def _suits_correlation(dimensions: Sequence[WindowDimension]) -> bool:
    """Whether transposed convolutions would have wide matmuls, and spend little of them on padding."""
    *spatial, depth = dimensions[1:]
    covered = math.prod(each.positions * each.stride for each in spatial)
    return depth.size >= _MIN_COLUMNS and 2 * covered >= math.prod(each.size for each in spatial)


def _input_gradient(xp: Namespace, geometry: Geometry, sizes: np.ndarray, filters: Array, grad: Array) -> Array:
    dimensions = geometry.dimensions(sizes.reshape(-1).tolist(), filters.shape)
    grad = _output_gradient(xp, geometry, grad, dimensions, filters.shape[-1])
    if grad.size and filters.size and not _suits_correlation(dimensions):
        spread = _col2im(xp, grad, geometry.factor(filters), dimensions, geometry.scratch_bytes)
        return geometry.restored(xp, spread, filters.dtype)
    has_gaps = any(each.stride > 1 for each in dimensions)
    result = (xp.zeros if has_gaps else xp.empty)(tuple(each.size for each in dimensions), grad.dtype)
    for phase in itertools.product(*map(_phases, dimensions[1:-1])):
        elements, taps, backward = zip(*phase, strict=True)
        flipped = geometry.factor(filters)[taps].swapaxes(-1, -2)  # a matmul reads a single tap where it lies
        flipped_dimensions = [dimensions[0], *backward, _whole(grad.shape[-1])]
        _correlate(xp, grad, flipped, flipped_dimensions, result[:, *elements], geometry)
    return geometry.restored(xp, result, filters.dtype)


def _filter_gradient(xp: Namespace, geometry: Geometry, x: Array, sizes: np.ndarray, grad: Array) -> Array:
    shape = tuple(sizes.reshape(-1).tolist())
    dimensions = geometry.dimensions(x.shape, shape)
    grad = _output_gradient(xp, geometry, grad, dimensions, shape[-1])
    result = xp.zeros(shape, sum_dtype(grad.dtype))
    for part, patches in _im2col(xp, geometry.channels_last(x), dimensions, geometry.scratch_for(shape[-1])):
        result += widened(xp.matmul(patches.T, grad[part].reshape(len(patches), shape[-1]))).reshape(shape)
    return as_dtype(result, x.dtype)


def _tap_filters(filters: Array) -> Iterator[Array]:
    """A depthwise filter's (depth, multiplier) matrix for each tap."""
    return (widened(filters[tap]) for tap in np.ndindex(filters.shape[:2]))


def _depthwise_gradient(
    xp: Namespace, geometry: Geometry, grad: Array, dimensions: Sequence[WindowDimension], filter_shape: Sequence[int]
) -> Array:
    grad = _output_gradient(xp, geometry, grad, dimensions, math.prod(filter_shape[2:]))
    return widened(grad).reshape((*grad.shape[:3], *filter_shape[2:]))


@_convolution_kernel(Computed.OUTPUT, "DepthwiseConv2dNative", is_depthwise=True)
def depthwise_convolve(xp: Namespace, geometry: Geometry, x: Array, filters: Array) -> Array:
    window = Window(xp, geometry.dimensions(x.shape, filters.shape))
    padded = window.padded(geometry.channels_last(x))
    taps = zip(window.tap_indices(), _tap_filters(filters), strict=True)
    result = reduce(operator.iadd, (padded[index][..., None] * weights for index, weights in taps))
    return geometry.restored(xp, result.reshape((*result.shape[:3], math.prod(filters.shape[2:]))), x.dtype)


@_convolution_kernel(Computed.INPUT_GRADIENT, "DepthwiseConv2dNativeBackpropInput", is_depthwise=True)
def depthwise_input_gradient(
    xp: Namespace, geometry: Geometry, sizes: np.ndarray, filters: Array, grad: Array
) -> Array:
    dimensions = geometry.dimensions(sizes.reshape(-1).tolist(), filters.shape)
    grad = _depthwise_gradient(xp, geometry, grad, dimensions, filters.shape)
    shares = ((grad * weights).sum(axis=-1) for weights in _tap_filters(filters))
    return geometry.restored(xp, Window(xp, dimensions).spread(shares), filters.dtype)


@_convolution_kernel(Computed.FILTER_GRADIENT, "DepthwiseConv2dNativeBackpropFilter", is_depthwise=True)
def depthwise_filter_gradient(xp: Namespace, geometry: Geometry, x: Array, sizes: np.ndarray, grad: Array) -> Array:
    shape = tuple(sizes.reshape(-1).tolist())
    window = Window(xp, geometry.dimensions(x.shape, shape))
    grad = _depthwise_gradient(xp, geometry, grad, window.dimensions, shape)
    padded = window.padded(geometry.channels_last(x))
    taps = [(padded[index][..., None] * grad).sum(axis=(0, 1, 2)) for index in window.tap_indices()]
    return as_dtype(xp.stack(taps).reshape(shape), x.dtype)


def _by_group(x: Array, axis: int, groups: int) -> list[Array]:
    if x.ndim <= axis or x.shape[axis] % groups:
        raise ValueError(f"The channels of the shape {shape_text(x.shape)} cannot be shared among {groups} groups")
    size = x.shape[axis] // groups
    return [x[along(axis, slice(index * size, (index + 1) * size))] for index in range(groups)]


def _of_one_group(sizes: np.ndarray, axis: int, groups: int) -> np.ndarray:
    return np.where(np.arange(sizes.size) == axis, sizes.reshape(-1) // groups, sizes.reshape(-1))


def _depthwise_shape(filter_shape: Sequence[int], groups: int) -> tuple[int, ...] | None:
    """If each group has a single channel, the shape of the same filter for the depthwise kernels."""
    if len(filter_shape) == 4 and filter_shape[2] == 1 and all(filter_shape):
        return (*filter_shape[:2], groups, filter_shape[3] // groups)
    return None


@_convolution_kernel(Computed.OUTPUT, "Conv2D", "Conv3D")
def convolve(xp: Namespace, geometry: Geometry, x: Array, filters: Array) -> Array:
    groups = geometry.groups(x.shape, filters.shape)
    if groups == 1:
        return _convolve(xp, geometry, x, filters)
    if depthwise := _depthwise_shape(filters.shape, groups):
        return depthwise_convolve(xp, geometry, x, filters.reshape(depthwise))
    axis = geometry.channel_axis
    pairs = zip(_by_group(x, axis, groups), _by_group(filters, filters.ndim - 1, groups), strict=True)
    return xp.concatenate([_convolve(xp, geometry, *pair) for pair in pairs], axis)


@_convolution_kernel(Computed.INPUT_GRADIENT, "Conv2DBackpropInput", "Conv3DBackpropInputV2")
def input_gradient(xp: Namespace, geometry: Geometry, sizes: np.ndarray, filters: Array, grad: Array) -> Array:
    groups = geometry.groups(sizes.reshape(-1).tolist(), filters.shape)
    if groups == 1:
        return _input_gradient(xp, geometry, sizes, filters, grad)
    if depthwise := _depthwise_shape(filters.shape, groups):
        return depthwise_input_gradient(xp, geometry, sizes, filters.reshape(depthwise), grad)
    axis = geometry.channel_axis
    sizes = _of_one_group(sizes, axis, groups)
    pairs = zip(_by_group(filters, filters.ndim - 1, groups), _by_group(grad, axis, groups), strict=True)
    return xp.concatenate([_input_gradient(xp, geometry, sizes, *pair) for pair in pairs], axis)


@_convolution_kernel(Computed.FILTER_GRADIENT, "Conv2DBackpropFilter", "Conv3DBackpropFilterV2")
def filter_gradient(xp: Namespace, geometry: Geometry, x: Array, sizes: np.ndarray, grad: Array) -> Array:
    shape = sizes.reshape(-1).tolist()
    groups = geometry.groups(x.shape, shape)
    if groups == 1:
        return _filter_gradient(xp, geometry, x, sizes, grad)
    if depthwise := _depthwise_shape(shape, groups):
        return depthwise_filter_gradient(xp, geometry, x, np.array(depthwise), grad).reshape(shape)
    sizes = _of_one_group(sizes, len(shape) - 1, groups)
    pairs = zip(*(_by_group(each, geometry.channel_axis, groups) for each in (x, grad)), strict=True)
    return xp.concatenate([_filter_gradient(xp, geometry, part, sizes, share) for part, share in pairs], -1)


def by_im2col(xp: Namespace, convolution: Convolution, first: Array, second: Array, scratch_bytes: int = 0) -> Array:
    """What a Convolver must give."""
    spatial = convolution.spatial
    geometry = Geometry(
        strides=(1, *(each.stride for each in spatial), 1),
        dilations=(1, *(each.dilation for each in spatial), 1),
        padding="EXPLICIT",
        explicit_paddings=(0, 0, *itertools.chain(*convolution.paddings), 0, 0),
        data_format="NHWC" if len(spatial) == 2 else "NDHWC",
        scratch_bytes=scratch_bytes or SCRATCH_BYTES,
        multiplies_views=False,
    )
    sizes = np.array(convolution.result_shape)
    match convolution.computed:
        case Computed.OUTPUT:
            return convolve(xp, geometry, first, second)
        case Computed.INPUT_GRADIENT:
            return input_gradient(xp, geometry, sizes, first, second)
        case Computed.FILTER_GRADIENT:
            return filter_gradient(xp, geometry, first, sizes, second)
