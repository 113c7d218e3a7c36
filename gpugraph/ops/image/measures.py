"""Edges, smoothness and likeness of images. The last three axes are the rows, the columns and the channels."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import (
    float32,
    int32,
)
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array import core, filling, joining, shapes
from gpugraph.ops.array.padding import pad
from gpugraph.ops.control_flow import assertions, cond
from gpugraph.ops.image.colours import convert_image_dtype
from gpugraph.ops.math import arithmetic, elementary, reductions
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal, not_equal
from gpugraph.ops.nn import activations
from gpugraph.ops.nn.convolution import depthwise_conv2d
from gpugraph.ops.nn.pooling import avg_pool

_SOBEL = np.outer([-1, 0, 1], [1, 2, 1])
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)  # Wang, Simoncelli and Bovik, 2003


def _steps(images: Tensor) -> tuple[Tensor, Tensor]:
    batch = (slice(None),) * (len(images.shape) - 3)
    down = images[*batch, 1:, :, :] - images[*batch, :-1, :, :]
    return down, images[*batch, :, 1:, :] - images[*batch, :, :-1, :]


def total_variation(images: Operand, name: str | None = None) -> Tensor:
    """For an image, or each of a batch, the sum of the absolute differences between neighbouring pixels."""
    with name_scope(name, "total_variation", [images]):
        images = convert_to_tensor(images)
        if images.shape.rank not in (3, 4):
            raise ValueError("total_variation takes an image (rank 3) or a batch of them (rank 4).")
        axes = [1, 2, 3] if images.shape.rank == 4 else None
        down, across = (reductions.reduce_sum(arithmetic.abs(each), axes) for each in _steps(images))
        return down + across


def image_gradients(image: Tensor) -> tuple[Tensor, Tensor]:
    """For a batch, the step from each pixel to the one below, and to the one on its right; 0 at the edge."""
    if image.shape.rank != 4:
        raise ValueError(f"image_gradients takes a 4-D batch of images, not the shape {image.shape}.")
    shape = shapes.shape(image)
    lengths = joining.unstack(shape)

    def with_edge(steps: Tensor, axis: int) -> Tensor:
        edge = filling.zeros(joining.stack([*lengths[:axis], 1, *lengths[axis + 1 :]]), image.dtype)
        return shapes.reshape(joining.concat([steps, edge], axis), shape)

    down, across = _steps(image)
    return with_edge(down, 1), with_edge(across, 2)


def sobel_edges(image: Tensor) -> Tensor:
    """For a batch, Sobel's vertical and horizontal slopes, along a new last axis."""
    shape = shapes.shape(image)
    filters = constant(np.stack([_SOBEL, _SOBEL.T], -1)[:, :, None], image.dtype)
    filters = filling.tile(filters, [1, 1, shape[-1], 1], name="sobel_filters")
    padded = pad(image, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
    edges = shapes.reshape(depthwise_conv2d(padded, filters, [1] * 4, "VALID"), joining.concat([shape, [2]], 0))
    edges.set_shape(image.shape.concatenate([2]))
    return edges


def _likeness_checks(a: Tensor, b: Tensor) -> tuple[list[Tensor], list[Operation]]:
    """The two shapes, and the assertions that the images have one size."""
    a.shape.with_rank_at_least(3)[-3:].assert_is_compatible_with(b.shape.with_rank_at_least(3)[-3:])
    shapes.broadcast_static_shape(a.shape[:-3], b.shape[:-3])
    both = shapes.shape_n([a, b])
    has_rank = assertions.Assert(shapes.size(both[0]) >= 3, both, summarize=10)
    is_alike = assertions.Assert(reductions.reduce_all(equal(both[0][-3:], both[1][-3:])), both, summarize=10)
    return both, [has_rank, is_alike]


def _in_floats(a: Tensor, b: Tensor, max_val: Operand) -> list[Tensor]:
    return [convert_image_dtype(each, float32) for each in (cast(max_val, a.dtype), a, b)]


def psnr(a: Operand, b: Operand, max_val: Operand, name: str | None = None) -> Tensor:
    """The peak signal-to-noise ratio of each pair of images, in decibels. `max_val` is the range of their values."""
    with name_scope(name, "PSNR", [a, b]):
        peak, a, b = _in_floats(convert_to_tensor(a), convert_to_tensor(b), max_val)
        error = reductions.reduce_mean(arithmetic.squared_difference(a, b), [-3, -2, -1])
        signal = 20 * elementary.log(peak) / elementary.log(10.0)
        ratio = arithmetic.subtract(signal, 10 / math.log(10) * elementary.log(error), name="psnr")
        with control_dependencies(_likeness_checks(a, b)[1]):
            return core.identity(ratio)


def _gaussian_window(size: Tensor, sigma: Tensor) -> Tensor:
    offsets = cast(filling.range_(size), float32) - cast(size - 1, float32) / 2.0
    exponents = arithmetic.square(offsets) * (-0.5 / arithmetic.square(sigma))
    grid = shapes.reshape(exponents, [1, -1]) + shapes.reshape(exponents, [-1, 1])
    return shapes.reshape(activations.softmax(shapes.reshape(grid, [1, -1])), [size, size, 1, 1])


def _local_means(images: Tensor, window: Tensor) -> Tensor:
    shape = shapes.shape(images)
    batch = shapes.reshape(images, joining.concat([[-1], shape[-3:]], 0))
    means = depthwise_conv2d(batch, window, [1] * 4, "VALID")
    return shapes.reshape(means, joining.concat([shape[:-3], shapes.shape(means)[1:]], 0))


def _similarities(
    x: Tensor, y: Tensor, peak: Tensor, filter_size: int, filter_sigma: float, k1: float, k2: float
) -> tuple[Tensor, Tensor]:
    """For each channel, SSIM, and its factor for contrast and structure alone."""
    size = constant(filter_size, int32)
    sigma = constant(filter_sigma, float32)
    both = shapes.shape_n([x, y])
    checks = [assertions.Assert(reductions.reduce_all(each[-3:-1] >= size), [each, size], summarize=8) for each in both]
    with control_dependencies(checks):
        x = core.identity(x)
    window = filling.tile(_gaussian_window(size, sigma), [1, 1, both[0][-1], 1])
    c1 = (k1 * peak) ** 2
    c2 = (k2 * peak) ** 2
    mean_x = _local_means(x, window)
    mean_y = _local_means(y, window)
    product = mean_x * mean_y * 2.0
    squares = arithmetic.square(mean_x) + arithmetic.square(mean_y)
    luminance = (product + c1) / (squares + c1)
    mean_product = _local_means(x * y, window) * 2.0
    mean_squares = _local_means(arithmetic.square(x) + arithmetic.square(y), window)
    c2 *= 1.0  # a node of TF's
    structure = (mean_product - product + c2) / (mean_squares - squares + c2)
    axes = constant([-3, -2])
    return reductions.reduce_mean(luminance * structure, axes), reductions.reduce_mean(structure, axes)


def _compared(img1: Operand, img2: Operand, max_val: Operand) -> tuple[list[Tensor], list[Tensor]]:
    """The two shapes; and the peak and the two images, checked and as floats."""
    a = convert_to_tensor(img1)
    b = convert_to_tensor(img2)
    both, checks = _likeness_checks(a, b)
    with control_dependencies(checks):
        a = core.identity(a)
    return both, _in_floats(a, b, max_val)


def ssim(
    img1: Operand,
    img2: Operand,
    max_val: Operand,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """The structural similarity of each pair of images, under a Gaussian window, averaged over the channels."""
    _, (peak, x, y) = _compared(img1, img2, max_val)
    return reductions.reduce_mean(_similarities(x, y, peak, filter_size, filter_sigma, k1, k2)[0], [-1])


def _halved(
    pair: list[Tensor], batches: list[Tensor], sizes: list[Tensor], divisor: Tensor
) -> tuple[list[Tensor], list[Tensor]]:
    """Both images at half the size, and those sizes. An odd side first repeats its last pixel."""
    flat = [shapes.reshape(x, joining.concat([[-1], size], 0)) for x, size in zip(pair, sizes, strict=True)]
    odd = sizes[0] % divisor

    def evened() -> list[Tensor]:
        amounts = pad(shapes.expand_dims(odd, -1), [[1, 0], [1, 0]])
        return [pad(x, amounts, "SYMMETRIC") for x in flat]

    even = cond.cond(reductions.reduce_any(not_equal(odd, 0)), evened, lambda: flat)
    pooled = [avg_pool(x, 2, 2, "VALID") for x in even]
    sizes = [shape[1:] for shape in shapes.shape_n(pooled)]
    parts = zip(pooled, batches, sizes, strict=True)
    return [shapes.reshape(x, joining.concat([batch, size], 0)) for x, batch, size in parts], sizes


def ssim_multiscale(
    img1: Operand,
    img2: Operand,
    max_val: Operand,
    power_factors: Sequence[float] = _SCALE_WEIGHTS,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """The product of structural similarities at sizes that halve in turn, each raised to its power."""
    if not len(power_factors):
        raise ValueError("power_factors must have a power for at least one scale.")
    with name_scope(None, "MS-SSIM", [img1, img2]):
        both, (peak, *pair) = _compared(img1, img2, max_val)
        batches = [shape[:-3] for shape in both]
        sizes = [shape[-3:] for shape in both]
        divisor = constant([2, 2, 1])
        factors = []
        for scale in range(len(power_factors)):
            with name_scope(f"Scale{scale}"):
                if scale:
                    pair, sizes = _halved(pair, batches, sizes, divisor)
                whole, structure = _similarities(pair[0], pair[1], peak, filter_size, filter_sigma, k1, k2)
                factors.append(activations.relu(structure))
        factors[-1] = activations.relu(whole)  # the luminance counts at the coarsest scale only
        product = reductions.reduce_prod(arithmetic.pow(joining.stack(factors, -1), power_factors), [-1])
        return reductions.reduce_mean(product, [-1])
