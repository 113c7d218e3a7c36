"""Edges, smoothness and likeness of images. The last three axes are the rows, the columns and the channels."""

from __future__ import annotations

import math

import numpy as np

from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import float32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.array.padding import pad
from gpugraph.ops.image.colours import convert_image_dtype
from gpugraph.ops.math import arithmetic, elementary, reductions
from gpugraph.ops.math.casts import cast
from gpugraph.ops.nn.convolution import depthwise_conv2d

_IMAGE_AXES = [-3, -2, -1]
_SOBEL = np.outer([-1, 0, 1], [1, 2, 1])


def _steps(images: Tensor) -> tuple[Tensor, Tensor]:
    return images[..., 1:, :, :] - images[..., :-1, :, :], images[..., 1:, :] - images[..., :-1, :]


def _filtered(images: Tensor, filters: np.ndarray) -> Tensor:
    """Each channel under each of `filters`, which are stacked along their last axis."""
    per_channel = filling.tile(constant(filters[:, :, None, :], images.dtype), [1, 1, shapes.shape(images)[-1], 1])
    return depthwise_conv2d(images, per_channel, [1, 1, 1, 1], "VALID")


def total_variation(images: Operand, name: str | None = None) -> Tensor:
    """For an image, or each of a batch, the sum of the absolute differences between neighbouring pixels."""
    with name_scope(name, "total_variation", [images]):
        images = convert_to_tensor(images)
        if images.shape.rank not in (3, 4):
            raise ValueError("'images' must be either 3 or 4-dimensional.")
        down, across = (reductions.reduce_sum(arithmetic.abs(each), _IMAGE_AXES) for each in _steps(images))
        return down + across


def image_gradients(image: Tensor) -> tuple[Tensor, Tensor]:
    """For a batch, the step from each pixel to the one below, and to the one on its right; 0 at the edge."""
    image.shape.assert_has_rank(4)
    down, across = _steps(image)
    return pad(down, [[0, 0], [0, 1], [0, 0], [0, 0]]), pad(across, [[0, 0], [0, 0], [0, 1], [0, 0]])


def sobel_edges(image: Tensor) -> Tensor:
    """For a batch, Sobel's vertical and horizontal slopes, along a new last axis."""
    padded = pad(image, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
    edges = _filtered(padded, np.stack([_SOBEL, _SOBEL.T], -1))
    edges = shapes.reshape(edges, joining.concat([shapes.shape(image), [2]], 0))
    edges.set_shape(image.shape.concatenate([2]))
    return edges


def _in_floats(a: Operand, b: Operand, max_val: Operand) -> list[Tensor]:
    a = convert_to_tensor(a)
    b = convert_to_tensor(b)
    a.shape.with_rank_at_least(3)[-3:].assert_is_compatible_with(b.shape.with_rank_at_least(3)[-3:])
    return [convert_image_dtype(each, float32) for each in (a, b, cast(max_val, a.dtype))]


def psnr(a: Operand, b: Operand, max_val: Operand, name: str | None = None) -> Tensor:
    """The peak signal-to-noise ratio of each pair of images, in decibels. `max_val` is the range of their values."""
    with name_scope(name, "PSNR", [a, b]):
        a, b, peak = _in_floats(a, b, max_val)
        error = reductions.reduce_mean(arithmetic.squared_difference(a, b), _IMAGE_AXES)
        return (2 * elementary.log(peak) - elementary.log(error)) * (10 / math.log(10))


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
    x, y, peak = _in_floats(img1, img2, max_val)
    bell = np.exp(-0.5 * ((np.arange(filter_size) - (filter_size - 1) / 2) / filter_sigma) ** 2)
    window = np.outer(bell, bell)[..., None] / bell.sum() ** 2

    def local_mean(images: Tensor) -> Tensor:
        shape = shapes.shape(images)
        means = _filtered(shapes.reshape(images, joining.concat([[-1], shape[-3:]], 0)), window)
        means = shapes.reshape(means, joining.concat([shape[:-3], shapes.shape(means)[1:]], 0))
        means.set_shape(images.shape[:-3].concatenate([None] * 3))
        return means

    mean_x = local_mean(x)
    mean_y = local_mean(y)
    product = 2 * mean_x * mean_y
    squares = mean_x * mean_x + mean_y * mean_y
    c1 = (k1 * peak) ** 2
    c2 = (k2 * peak) ** 2
    structure = (2 * local_mean(x * y) - product + c2) / (local_mean(x * x + y * y) - squares + c2)
    return reductions.reduce_mean((product + c1) / (squares + c1) * structure, _IMAGE_AXES)
