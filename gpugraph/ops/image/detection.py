"""Cutting boxes out of images. Boxes are `[count, 4]`, each box its top, left, bottom and right."""

from __future__ import annotations

from typing import Any

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.dtypes import FLOATS, REALS
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, Operand, ShapeLike
from gpugraph.ops.array import shapes


def box_count(boxes: Tensor, per_box: Tensor) -> int | None:
    """The number of boxes, which a vector with a value for each must share."""
    count, corners = sizes_of_rank(boxes, 2)
    merged_size(corners, 4)
    return merged_size(count, sizes_of_rank(per_box, 1)[0])


def _crops_shape(op: Operation) -> ShapeLike:
    image, boxes, owners, size = op.inputs
    return [box_count(boxes, owners), *constant_value_as_shape(size).with_rank(2), sizes_of_rank(image, 4)[3]]


def _crops_grad(op: Operation, grad: Tensor) -> InputGradients:
    image, boxes, owners, _ = op.inputs

    for_image = None
    if image.dtype.is_floating:
        shape = image.shape.as_list() if image.shape.is_fully_defined() else shapes.shape(image)
        attrs = {"T": image.dtype, "method": op.attrs["method"]}
        for_image = make_tensor("CropAndResizeGradImage", grad, boxes, owners, shape, **attrs)
    # As in TF, the boxes get the bilinear slope with either method.
    return [for_image, make_tensor("CropAndResizeGradBoxes", grad, image, boxes, owners), None, None]


_BOXES = "boxes: float32, box_ind: int32"
_METHOD = one_of({"bilinear", "nearest"}, "bilinear")
define(
    "CropAndResize",
    f"image: T, {_BOXES}, crop_size: int32",
    "crops: float32",
    {"T": REALS, "method": _METHOD, "extrapolation_value": 0.0},
    shape=_crops_shape,
    grad=_crops_grad,
)
define(
    "CropAndResizeGradImage",
    f"grads: float32, {_BOXES}, image_size: int32",
    "output: T",
    {"T": FLOATS, "method": _METHOD},
    shape=lambda op: constant_value_as_shape(op.inputs[3]).with_rank(4),
)
define(
    "CropAndResizeGradBoxes",
    f"grads: float32, image: T, {_BOXES}",
    "output: float32",
    {"T": REALS, "method": one_of({"bilinear"}, "bilinear")},
    shape=lambda op: op.inputs[2].shape,
)


def crop_and_resize(
    image: Operand,
    boxes: Operand,
    box_ind: Operand | None = None,
    crop_size: Operand | None = None,
    method: str = "bilinear",
    extrapolation_value: float = 0,
    name: str | None = None,
    box_indices: Operand | None = None,
) -> Tensor:
    """Each box, given in fractions of the image `box_ind`, sampled at `crop_size`."""
    owners = shapes.either_keyword("box_indices", box_indices, "box_ind", box_ind)
    attrs: dict[str, Any] = {"method": method, "extrapolation_value": extrapolation_value}
    return make_tensor("CropAndResize", image, boxes, owners, crop_size, name=name, **attrs)
