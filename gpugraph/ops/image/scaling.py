"""Resizing as TensorFlow 2 does it: with pixels' centres at halves, more filters, and antialiasing."""

from __future__ import annotations

from functools import partial
from typing import Any

from gpugraph.devices.kernels.image.scaling import FILTERS
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.dtypes import (
    REALS,
    float32,
)
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, Length, Operand, ShapeLike
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.image import resizing
from gpugraph.ops.math.casts import cast

_FILTER_ATTRS = {"kernel_type": "lanczos3", "antialias": True}
_PLACEMENT = "scale: float32, translation: float32"
_PLAIN = {"bilinear": resizing.resize_bilinear, "bicubic": resizing.resize_bicubic}
_FILTER_OF = {"bilinear": "triangle", "bicubic": "keyscubic"}


class ResizeMethod:
    """The ways in which `resize_images_v2` can interpolate."""

    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"
    AREA = "area"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    GAUSSIAN = "gaussian"
    MITCHELLCUBIC = "mitchellcubic"


def _scaled_shape(op: Operation) -> ShapeLike:
    if op.attrs["kernel_type"].lower() not in FILTERS:
        raise ValueError(f"kernel_type must be one of {', '.join(FILTERS)}, not {op.attrs['kernel_type']!r}")
    return op.inputs[1].shape if op.type == "ScaleAndTranslateGrad" else resizing.resized_shape(op)


def _scaled_grad(op: Operation, grad: Tensor) -> InputGradients:
    images, _, *placement = op.inputs
    attrs = {name: op.attrs[name] for name in _FILTER_ATTRS}
    return [make_tensor("ScaleAndTranslateGrad", grad, images, *placement, **attrs), None, None, None]


define(
    "ScaleAndTranslate",
    f"images: T, size: int32, {_PLACEMENT}",
    "resized_images: float32",
    {"T": REALS, **_FILTER_ATTRS},
    shape=_scaled_shape,
    grad=_scaled_grad,
)
define(
    "ScaleAndTranslateGrad",
    f"grads: T, original_image: T, {_PLACEMENT}",
    "output: T",
    {"T": {float32}, **_FILTER_ATTRS},
    shape=_scaled_shape,
)


def resize_images_v2(
    images: Operand,
    size: Operand,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """An image or a batch at the size `[height, width]`."""

    def resize(batch: Tensor, wanted: Tensor) -> Tensor:
        if method == ResizeMethod.NEAREST_NEIGHBOR:
            return resizing.resize_nearest_neighbor(batch, wanted, half_pixel_centers=True)
        if method == ResizeMethod.AREA:
            return resizing.resize_area(batch, wanted)
        if method in _PLAIN and not antialias:
            return _PLAIN[method](batch, wanted, half_pixel_centers=True)
        scale = cast(wanted, float32) / cast(shapes.shape(batch)[1:3], float32)
        attrs: dict[str, Any] = {"kernel_type": _FILTER_OF.get(method, method), "antialias": antialias}
        return make_tensor("ScaleAndTranslate", batch, wanted, scale, filling.zeros([2]), **attrs)

    if method not in [value for key, value in vars(ResizeMethod).items() if key.isupper()]:
        raise ValueError(f"Resize method is not implemented: {method!r}")
    return resizing.resized(images, size, resize, preserve_aspect_ratio, name, skips_same_size=False)


def resize_image_with_pad_v2(
    image: Operand,
    target_height: Length,
    target_width: Length,
    method: str = ResizeMethod.BILINEAR,
    antialias: bool = False,
) -> Tensor:
    """`resize_image_with_pad` by way of `resize_images_v2`."""
    resize = partial(resize_images_v2, method=method, antialias=antialias)
    return resizing.fitted(image, target_height, target_width, resize)
