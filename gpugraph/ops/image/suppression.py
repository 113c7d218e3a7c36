"""Choosing among boxes that overlap. Boxes are `[count, 4]`, each its top, left, bottom and right."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import (
    float16,
    float32,
)
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, ShapeLike
from gpugraph.ops.image.detection import box_count

_FLOAT = one_of({float16, float32}, float32)
_BOXES = "boxes: T, scores: T, max_output_size: int32"
_THRESHOLDS = "iou_threshold: T_threshold, score_threshold: T_threshold"
_TYPES = {"T": _FLOAT, "T_threshold": _FLOAT}


class Detections(NamedTuple):
    """The best boxes of each image, padded with zeros, and how many of them count."""

    nmsed_boxes: Tensor
    nmsed_scores: Tensor
    nmsed_classes: Tensor
    valid_detections: Tensor


def _known_count(tensor: Tensor) -> int | None:
    known = constant_value(tensor)
    if known is not None and known < 0:
        raise ValueError(f"A number of boxes cannot be negative, but is {known}")
    return None if known is None else int(known)


def _selected_shapes(op: Operation) -> ShapeLike | Sequence[ShapeLike]:
    boxes, scores, *settings = op.inputs
    if op.type == "NonMaxSuppressionWithOverlaps":
        merged_size(merged_size(*sizes_of_rank(boxes, 2)), sizes_of_rank(scores, 1)[0])
    else:
        box_count(boxes, scores)
    for setting in settings:
        sizes_of_rank(setting, 0)
    selected = [_known_count(settings[0]) if op.attrs.get("pad_to_max_output_size") else None]
    return selected if len(op.outputs) == 1 else [*[selected] * (len(op.outputs) - 1), []]


def _combined_shapes(op: Operation) -> Sequence[ShapeLike]:
    batch, count, sets, corners = sizes_of_rank(op.inputs[0], 4)
    scored_batch, scored_count, classes = sizes_of_rank(op.inputs[1], 3)
    for pair in ((batch, scored_batch), (count, scored_count), (corners, 4), (None if sets == 1 else sets, classes)):
        merged_size(*pair)
    for setting in op.inputs[2:]:
        sizes_of_rank(setting, 0)
    per_class, kept = map(_known_count, op.inputs[2:4])
    if op.attrs["pad_per_class"]:
        kept = None if kept is None or per_class is None or classes is None else min(kept, per_class * classes)
    return [[batch, kept, 4], [batch, kept], [batch, kept], [batch]]


def _define(version: str, inputs: str, attrs: dict[str, Any], more_outputs: str = "") -> None:
    outputs = f"selected_indices: int32{more_outputs}"
    define(f"NonMaxSuppression{version}", inputs, outputs, attrs, shape=_selected_shapes, grad=NOT_DIFFERENTIABLE)


_define("", "boxes: float32, scores: float32, max_output_size: int32", {"iou_threshold": 0.5})
_define("V2", f"{_BOXES}, iou_threshold: T_threshold", _TYPES)
_define("V3", f"{_BOXES}, {_THRESHOLDS}", _TYPES)
_define("V4", f"{_BOXES}, {_THRESHOLDS}", {**_TYPES, "pad_to_max_output_size": False}, ", valid_outputs: int32")
_define(
    "V5",
    f"{_BOXES}, iou_threshold: T, score_threshold: T, soft_nms_sigma: T",
    {"T": _FLOAT, "pad_to_max_output_size": False},
    ", selected_scores: T, valid_outputs: int32",
)
_define(
    "WithOverlaps",
    "overlaps: float32, scores: float32, max_output_size: int32, overlap_threshold: float32, score_threshold: float32",
    {},
)
define(
    "CombinedNonMaxSuppression",
    "boxes: float32, scores: float32, max_output_size_per_class: int32, max_total_size: int32, "
    "iou_threshold: float32, score_threshold: float32",
    "nmsed_boxes: float32, nmsed_scores: float32, nmsed_classes: float32, valid_detections: int32",
    {"pad_per_class": False, "clip_boxes": True},
    shape=_combined_shapes,
)


def _settings(**values: Operand) -> list[Tensor]:
    return [convert_to_tensor(value, name=name, preferred_dtype=float32) for name, value in values.items()]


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
        settings = _settings(iou_threshold=iou_threshold, score_threshold=score_threshold)
        return make_tensor("NonMaxSuppressionV3", boxes, scores, max_output_size, *settings)


def non_max_suppression_padded(
    boxes: Operand,
    scores: Operand,
    max_output_size: Operand,
    iou_threshold: Operand = 0.5,
    score_threshold: Operand = -math.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The indices that `non_max_suppression` gives, padded with zeros if asked, and how many of them count."""
    with name_scope(name, "non_max_suppression_padded", [boxes, scores]):
        settings = _settings(iou_threshold=iou_threshold, score_threshold=score_threshold)
        inputs = boxes, scores, max_output_size, *settings
        indices, count = apply_op("NonMaxSuppressionV4", *inputs, pad_to_max_output_size=pad_to_max_output_size)
        return indices, count


def non_max_suppression_with_scores(
    boxes: Operand,
    scores: Operand,
    max_output_size: Operand,
    iou_threshold: Operand = 0.5,
    score_threshold: Operand = -math.inf,
    soft_nms_sigma: Operand = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The best boxes' indices and scores. With a sigma, a lesser overlap lowers a score (Bodla et al., 2017)."""
    with name_scope(name, "non_max_suppression_with_scores", [boxes, scores]):
        settings = _settings(
            iou_threshold=iou_threshold, score_threshold=score_threshold, soft_nms_sigma=soft_nms_sigma
        )
        indices, lowered, _ = apply_op("NonMaxSuppressionV5", boxes, scores, max_output_size, *settings)
        return indices, lowered


def non_max_suppression_overlaps(
    overlaps: Operand,
    scores: Operand,
    max_output_size: Operand,
    overlap_threshold: Operand = 0.5,
    score_threshold: Operand = -math.inf,
    name: str | None = None,
) -> Tensor:
    """`non_max_suppression` by a square matrix: how much the box of each row overlaps that of each column."""
    with name_scope(name, "non_max_suppression_overlaps", [overlaps, scores]):
        (most,) = _settings(overlap_threshold=overlap_threshold)
        return make_tensor("NonMaxSuppressionWithOverlaps", overlaps, scores, max_output_size, most, score_threshold)


def combined_non_max_suppression(
    boxes: Operand,
    scores: Operand,
    max_output_size_per_class: Operand,
    max_total_size: Operand,
    iou_threshold: Operand = 0.5,
    score_threshold: Operand = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> Detections:
    """Suppression within each class of each image, and then the image's best boxes of any class.

    `scores` is `[batch, count, classes]`, and `boxes` is `[batch, count, 1 or classes, 4]`.
    """
    with name_scope(name, "combined_non_max_suppression", [boxes, scores]):
        settings = _settings(iou_threshold=iou_threshold, score_threshold=score_threshold)
        inputs = boxes, scores, max_output_size_per_class, max_total_size, *settings
        results = apply_op("CombinedNonMaxSuppression", *inputs, pad_per_class=pad_per_class, clip_boxes=clip_boxes)
        return Detections(*results)
