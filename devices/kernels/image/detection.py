"""Cutting boxes out of images."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..registry import kernel, shape_text
from ..xp import Array, Namespace


class _Samples(NamedTuple):
    """Where the boxes' output pixels lie along one axis of an image."""

    pixels: tuple[Array, Array]  # the one before and the one after
    fraction: Array
    inside: Array
    progress: Array  # from 0 at a box's start to 1 at its end


def _samples(xp: Namespace, start: Array, end: Array, size: int, count: int, method: str) -> _Samples:
    steps = xp.arange(count, dtype=np.float32)
    if count > 1:
        at = (start * (size - 1))[:, None] + steps * ((end - start) * (size - 1) / (count - 1))[:, None]
    else:
        at = (0.5 * (start + end) * (size - 1))[:, None]
    inside = (at >= 0) & (at <= size - 1)
    at = xp.where(inside, xp.floor(at + 0.5) if method == "nearest" else at, 0)
    pixels = xp.floor(at).astype(np.int64), xp.ceil(at).astype(np.int64)
    fraction = at - (xp.floor(at) + 0)  # a pixel number is never -0
    return _Samples(pixels, fraction, inside, steps / (count - 1) if count > 1 else steps + 0.5)


class _Crops:
    """The four pixels around each output pixel of each box."""

    def __init__(
        self, xp: Namespace, shape: tuple[int, ...], boxes: Array, owners: Array, size: tuple[int, ...], method: str
    ) -> None:
        if len(shape) != 4 or owners.ndim != 1 or boxes.shape != (*owners.shape, 4):
            found = ", ".join(map(shape_text, (shape, boxes.shape, owners.shape)))
            raise ValueError(f"Expected a 4-D image, boxes of shape [n,4] and n box indices, got {found}")
        if len(size) != 2 or min(*size, *shape[1:3]) < 1:
            raise ValueError(f"The crop size {shape_text(size)} and the image's height and width must be positive")
        xp.require(
            (owners >= 0) & (owners < shape[0]), owners, lambda *_: "box_index has values outside [0, batch_size)"
        )
        self.rows = _samples(xp, boxes[:, 0], boxes[:, 2], shape[1], size[0], method)
        self.columns = _samples(xp, boxes[:, 1], boxes[:, 3], shape[2], size[1], method)
        self.inside = self.rows.inside[:, :, None, None] & self.columns.inside[:, None, :, None]
        self.y_fraction = self.rows.fraction[:, :, None, None]
        self.x_fraction = self.columns.fraction[:, None, :, None]
        self._first_rows = owners.astype(np.int64)[:, None] * shape[1]
        self._width = shape[2]

    def corners(self) -> Iterator[tuple[Array, Array, Array]]:
        """From top left to bottom right: the pixels' numbers in the batch, and their row and column weights."""
        y_fraction = self.y_fraction
        x_fraction = self.x_fraction
        for row, row_weight in zip(self.rows.pixels, (1 - y_fraction, y_fraction), strict=True):
            for column, column_weight in zip(self.columns.pixels, (1 - x_fraction, x_fraction), strict=True):
                yield (self._first_rows + row)[:, :, None] * self._width + column[:, None, :], row_weight, column_weight


def _pixels(xp: Namespace, image: Array, numbers: Array) -> Array:
    return xp.take(image.reshape(math.prod(image.shape[:3]), image.shape[3]), numbers, axis=0).astype(np.float32)


def _lerp(start: Array, end: Array, fraction: Array) -> Array:
    return start + (end - start) * fraction


@kernel("CropAndResize", host_inputs=("size",))
def crop_and_resize(
    xp: Namespace,
    image: Array,
    boxes: Array,
    owners: Array,
    size: np.ndarray,
    *,
    method: str,
    extrapolation_value: float,
) -> Array:
    crops = _Crops(xp, image.shape, boxes, owners, tuple(size.ravel().tolist()), method)
    corners = (_pixels(xp, image, numbers) for numbers, _, _ in crops.corners())
    if method == "nearest":
        return xp.where(crops.inside, next(corners), extrapolation_value)
    top, bottom = (_lerp(next(corners), next(corners), crops.x_fraction) for _ in range(2))
    return xp.where(crops.inside, _lerp(top, bottom, crops.y_fraction), extrapolation_value)


@kernel("CropAndResizeGradImage", host_inputs=("shape",))
def crop_and_resize_grad_image(
    xp: Namespace, grad: Array, boxes: Array, owners: Array, shape: np.ndarray, *, method: str, T: np.dtype
) -> Array:
    sizes = tuple(shape.tolist())
    crops = _Crops(xp, sizes, boxes, owners, grad.shape[1:3], method)
    result = xp.zeros((math.prod(sizes[:3]), sizes[3]), np.float32)
    grad = xp.where(crops.inside, grad, 0)
    for numbers, row_weight, column_weight in itertools.islice(crops.corners(), 1 if method == "nearest" else None):
        xp.scatter_add(result, numbers.reshape(-1), (grad * row_weight * column_weight).reshape(numbers.size, sizes[3]))
    return result.reshape(sizes).astype(T)


@kernel("CropAndResizeGradBoxes")
def crop_and_resize_grad_boxes(xp: Namespace, grad: Array, image: Array, boxes: Array, owners: Array) -> Array:
    crops = _Crops(xp, image.shape, boxes, owners, grad.shape[1:3], "bilinear")
    top_left, top_right, bottom_left, bottom_right = (_pixels(xp, image, numbers) for numbers, _, _ in crops.corners())
    downwards = (1 - crops.x_fraction) * (bottom_left - top_left) + crops.x_fraction * (bottom_right - top_right)
    sideways = (1 - crops.y_fraction) * (top_right - top_left) + crops.y_fraction * (bottom_right - bottom_left)
    by_row = xp.where(crops.inside, downwards * grad, 0).sum(axis=(2, 3)) * (image.shape[1] - 1)
    by_column = xp.where(crops.inside, sideways * grad, 0).sum(axis=(1, 3)) * (image.shape[2] - 1)
    axes = (by_row, crops.rows.progress), (by_column, crops.columns.progress)
    starts = [(slope * (1 - progress)).sum(axis=1) for slope, progress in axes]
    return xp.stack(starts + [(slope * progress).sum(axis=1) for slope, progress in axes], axis=1)
