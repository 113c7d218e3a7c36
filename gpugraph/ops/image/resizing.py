"""Resizing images."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import FLOATS, REALS, float32, float64, int32
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Length, Operand, ShapeLike
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import with_dependencies
from gpugraph.ops.image.checks import as_batch, image_sizes, positive_target, size_checks
from gpugraph.ops.image.geometry import pad_to_bounding_box
from gpugraph.ops.math import arithmetic
from gpugraph.ops.math.casts import cast

_SAMPLING = {"align_corners": False, "half_pixel_centers": False}


class ResizeMethod:
    """The ways in which `resize_images` can interpolate."""

    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = range(4)


def resized_shape(op: Operation) -> ShapeLike:
    """The shape rule of an op that takes images and their new size."""
    batch, _, _, depth = sizes_of_rank(op.inputs[0], 4)
    return [batch, *constant_value_as_shape(op.inputs[1]).with_rank(2), depth]


def _alike(op: Operation, op_type: str, *inputs: Operand) -> Tensor:
    return apply_op(op_type, *inputs, **{key: op.attrs[key] for key in _SAMPLING})


def _image_size(images: Tensor) -> Operand:
    size = images.shape[1:3]
    return size.as_list() if size.is_fully_defined() else shapes.shape(images)[1:3]


def _interpolation_grad(op: Operation, grad: Tensor) -> Tensor | None:
    images = op.inputs[0]
    return _alike(op, f"{op.type}Grad", grad, images) if images.dtype.is_floating else None


def _define_interpolation(op_type: str) -> None:
    define(
        op_type,
        "images: T, size: int32",
        "resized_images: float32",
        {"T": REALS, **_SAMPLING},
        shape=resized_shape,
        grad=lambda op, grad: [_interpolation_grad(op, grad), None],
    )
    define(
        f"{op_type}Grad",
        "grads: float32, original_image: T",
        "output: T",
        {"T": FLOATS, **_SAMPLING},
        shape=lambda op: op.inputs[1].shape,
        grad=lambda op, grad: [_alike(op, op_type, grad, _image_size(op.inputs[0])), None],
    )


def _define_nearest(op_type: str, inputs: str, outputs: str, transposed: str) -> None:
    define(
        op_type,
        inputs,
        outputs,
        {"T": REALS, **_SAMPLING},
        shape=resized_shape,
        grad=lambda op, grad: [_alike(op, transposed, grad, _image_size(op.inputs[0])), None],
    )


_define_interpolation("ResizeBilinear")
_define_interpolation("ResizeBicubic")
_define_nearest("ResizeNearestNeighbor", "images: T, size: int32", "resized_images: T", "ResizeNearestNeighborGrad")
_define_nearest("ResizeNearestNeighborGrad", "grads: T, size: int32", "output: T", "ResizeNearestNeighbor")
define(
    "ResizeArea",
    "images: T, size: int32",
    "resized_images: float32",
    {"T": REALS, "align_corners": False},
    shape=resized_shape,
)


def resize_bilinear(
    images: Operand,
    size: Operand,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Tensor:
    """A batch of images at the size `[height, width]`, interpolated linearly, as float32."""
    sampling = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    return make_tensor("ResizeBilinear", images, size, name=name, **sampling)


def resize_bicubic(
    images: Operand,
    size: Operand,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Tensor:
    """A batch of images at the size `[height, width]`, interpolated by cubics, as float32."""
    sampling = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    return make_tensor("ResizeBicubic", images, size, name=name, **sampling)


def resize_nearest_neighbor(
    images: Operand,
    size: Operand,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Tensor:
    """A batch of images at the size `[height, width]`, with pixels repeated or left out."""
    sampling = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    return make_tensor("ResizeNearestNeighbor", images, size, name=name, **sampling)


def resize_area(images: Operand, size: Operand, align_corners: bool = False, name: str | None = None) -> Tensor:
    """A batch of images at the size `[height, width]`, each pixel the mean of the area it covers, as float32."""
    return make_tensor("ResizeArea", images, size, align_corners=align_corners, name=name)


_METHODS: dict[Any, Any] = dict(enumerate((resize_bilinear, resize_nearest_neighbor, resize_bicubic, resize_area)))
_METHODS.update(zip(("bilinear", "nearest", "bicubic", "area"), list(_METHODS.values()), strict=True))


def _size_within(images: Tensor, bounds: Tensor) -> Tensor:
    """The largest size within the bounds that has the images' aspect ratio."""
    current = image_sizes(images)[1:3]
    limits = [bounds[axis] if size is None else size for axis, size in enumerate(_known_size(bounds))]
    scales = [cast(limit, float32) / cast(size, float32) for limit, size in zip(limits, current, strict=True)]
    scale = arithmetic.minimum(*scales)
    return convert_to_tensor(
        [cast(arithmetic.round(scale * cast(each, float32)), int32) for each in current], name="size"
    )


def _known_size(size: Tensor) -> list[int | None]:
    return constant_value_as_shape(size).with_rank(2).as_list()


def resized(
    images: Operand,
    size: Operand,
    resize_batch: Callable[[Tensor, Tensor], Tensor],
    preserve_aspect_ratio: bool,
    name: str | None,
    skips_same_size: bool,
) -> Tensor:
    """`resize_batch(batch, size)` for an image or a batch, once both are checked."""

    def resize(batch: Tensor) -> Tensor:
        try:
            wanted = convert_to_tensor(size, int32, "size")
        except TypeError:
            raise ValueError(f"'size' must hold int32 values, not {size!r}") from None
        if not wanted.shape.is_compatible_with([2]):
            raise ValueError("`size` takes two numbers: [height, width]")
        if preserve_aspect_ratio:
            wanted = _size_within(batch, wanted)
        if skips_same_size and batch.shape[1:3] == _known_size(wanted):
            return batch
        return resize_batch(batch, wanted)

    with name_scope(name, "resize", [images, size]):
        images = convert_to_tensor(images, name="images")
        if not images.shape:
            raise ValueError("'images' contains no shape.")
        return as_batch(images, resize)


def resize_images(
    images: Operand,
    size: Operand,
    method: int | str = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """An image or a batch at the size `[height, width]`. One that is known to have that size is returned as it is."""
    if method not in _METHODS:
        raise ValueError(f"Resize method is not implemented: {method!r}")
    resize = partial(_METHODS[method], align_corners=align_corners)
    return resized(images, size, resize, preserve_aspect_ratio, name, skips_same_size=True)


def fitted(
    image: Operand, target_height: Length, target_width: Length, resize: Callable[[Tensor, list[Tensor]], Tensor]
) -> Tensor:
    """The image, resized by `resize` to fit the target with its aspect ratio kept, and centred among zeros."""

    def fit(images: Tensor) -> Tensor:
        images = with_dependencies(size_checks(images) + positive_target(target_height, target_width), images)
        lengths = (*image_sizes(images)[1:3], target_height, target_width)
        height, width, full_height, full_width = (cast(each, float64) for each in lengths)
        ratio = arithmetic.maximum(width / full_width, height / full_height)
        exact = [height / ratio, width / ratio]
        size = [cast(arithmetic.floor(each), int32) for each in exact]
        margins = [(full_height - exact[0]) / 2, (full_width - exact[1]) / 2]
        floors = [arithmetic.floor(each) for each in margins]
        top, left = (arithmetic.maximum(0, cast(each, int32)) for each in floors)
        padded = pad_to_bounding_box(resize(images, size), top, left, target_height, target_width)
        image_sizes(padded)  # unused, as in TF, where it counts towards later seeds
        return padded

    with name_scope(None, "resize_image_with_pad", [image]):
        return as_batch(image, fit)


def resize_image_with_pad(
    image: Operand,
    target_height: Length,
    target_width: Length,
    method: int | str = ResizeMethod.BILINEAR,
    align_corners: bool = False,
) -> Tensor:
    """The image at its largest within the target size with its aspect ratio kept, centred among zeros."""
    return fitted(
        image, target_height, target_width, partial(resize_images, method=method, align_corners=align_corners)
    )
