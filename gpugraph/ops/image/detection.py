"""What object detectors do with boxes: `[count, 4]`, each box its top, left, bottom and right."""

from __future__ import annotations

import math
from typing import Any

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import FLOATS, REALS, float16, float32
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, Operand, ShapeLike
from gpugraph.ops.array import shapes


def _box_count(boxes: Tensor, per_box: Tensor) -> int | None:
    count, corners = sizes_of_rank(boxes, 2)
    merged_size(corners, 4)
    return merged_size(count, sizes_of_rank(per_box, 1)[0])


def _crops_shape(op: Operation) -> ShapeLike:
    image, boxes, owners, size = op.inputs
    return [_box_count(boxes, owners), *constant_value_as_shape(size).with_rank(2), sizes_of_rank(image, 4)[3]]


def _crops_grad(op: Operation, grad: Tensor) -> InputGradients:
    image, boxes, owners, _ = op.inputs

    def for_image() -> Tensor:
        attrs = {"T": image.dtype, "method": op.attrs["method"]}
        return make_tensor("CropAndResizeGradImage", grad, boxes, owners, shapes.shape(image), **attrs)

    # As in TF, the boxes get the bilinear slope with either method.
    return [
        for_image if image.dtype.is_floating else None,
        lambda: make_tensor("CropAndResizeGradBoxes", grad, image, boxes, owners),
        None,
        None,
    ]


def _selected_shape(op: Operation) -> list[None]:
    _box_count(*op.inputs[:2])
    for setting in op.inputs[2:]:
        sizes_of_rank(setting, 0)
    return [None]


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
for _version, _least_score in (("V2", ""), ("V3", ", score_threshold: T_threshold")):
    define(
        f"NonMaxSuppression{_version}",
        f"boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold{_least_score}",
        "selected_indices: int32",
        dict.fromkeys(["T", "T_threshold"], one_of({float16, float32}, float32)),
        shape=_selected_shape,
        grad=NOT_DIFFERENTIABLE,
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


def non_max_suppression(
    boxes: Operand,
    scores: Operand,
    max_output_size: Operand,
    iou_threshold: Operand = 0.5,
    score_threshold: Operand = -math.inf,
    name: str | None = None,
) -> Tensor:
    """The indices of the best boxes, leaving out those whose overlap with a better one reaches `iou_threshold`."""
    with name_scope(name, "non_max_suppression", [boxes, scores]):
        overlap = convert_to_tensor(iou_threshold, name="iou_threshold")
        least_score = convert_to_tensor(score_threshold, name="score_threshold")
        return make_tensor("NonMaxSuppressionV3", boxes, scores, max_output_size, overlap, least_score)
