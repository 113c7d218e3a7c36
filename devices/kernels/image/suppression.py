"""Choosing among boxes that overlap. Each choice depends on those before, so all of it runs on the host."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..registry import kernel, shape_text
from ..xp import Namespace

# For the indices of some better boxes and of some worse ones, a matrix with a row for each of the first.
Pairwise = Callable[[np.ndarray, np.ndarray], np.ndarray]

_BOXES_AT_ONCE = 128
_sequential = partial(kernel, host_only=True, may_ask_for_gpu=True)


def _overlaps_of(boxes: np.ndarray, scores: np.ndarray, threshold: np.ndarray | float) -> Pairwise:
    """After checking the arguments: the intersection over the union."""
    if scores.ndim != 1 or boxes.shape != (len(scores), 4):
        raise ValueError(
            f"Expected boxes [n,4] and n scores, got {shape_text(boxes.shape)}, {shape_text(scores.shape)}"
        )
    if np.ndim(threshold) or not 0 <= threshold <= 1:
        raise ValueError("iou_threshold must be in [0, 1]")
    low = np.minimum(boxes[:, :2], boxes[:, 2:])
    high = np.maximum(boxes[:, :2], boxes[:, 2:])
    areas = (high - low).prod(axis=1)

    def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        height, width = (
            (np.minimum.outer(high[first, at], high[second, at]) - np.maximum.outer(low[first, at], low[second, at]))
            for at in (0, 1)
        )
        shared = height.clip(0) * width.clip(0)
        union = np.add.outer(areas[first], areas[second]) - shared
        return shared / np.where(union > 0, union, 1)

    return overlaps


def _count(most: np.ndarray) -> int:
    if most.ndim or most < 0:
        raise ValueError(f"A number of boxes must be a scalar and not negative, got {most.tolist()}")
    return int(most)


def _greedy(scores: np.ndarray, most: int, least_score: np.ndarray | float, suppresses: Pairwise) -> np.ndarray:
    """Suppression in order of score, a block of boxes at a time."""
    order = np.argsort(-scores, kind="stable")
    left = order[scores[order] > least_score]
    chosen: list[int] = []
    while left.size and len(chosen) < most:
        block = left[:_BOXES_AT_ONCE]
        left = left[_BOXES_AT_ONCE:]
        block = block[~suppresses(np.array(chosen, np.intp), block).any(axis=0)]
        is_free = np.ones(len(block), bool)
        for at, suppressed in enumerate(suppresses(block, block)):
            if is_free[at]:
                chosen.append(block[at])
                is_free &= ~suppressed
    return np.array(chosen[:most], np.int32)


def _padded(values: np.ndarray, length: int) -> np.ndarray:
    return np.pad(values, (0, length - len(values)))


@_sequential("NonMaxSuppressionV2", "NonMaxSuppressionV3")
def suppress(
    xp: Namespace,
    boxes: np.ndarray,
    scores: np.ndarray,
    most: np.ndarray,
    threshold: np.ndarray,
    least_score: np.ndarray | float = -math.inf,
) -> np.ndarray:
    overlaps = _overlaps_of(boxes, scores, threshold)
    return _greedy(scores, _count(most), least_score, lambda *pair: overlaps(*pair) >= threshold)


@_sequential("NonMaxSuppression")
def suppress_v1(
    xp: Namespace, boxes: np.ndarray, scores: np.ndarray, most: np.ndarray, *, iou_threshold: float
) -> np.ndarray:
    return suppress(xp, boxes, scores, most, np.array(iou_threshold, np.float32))


@_sequential("NonMaxSuppressionV4")
def suppress_and_pad(xp: Namespace, *inputs: np.ndarray, pad_to_max_output_size: bool) -> tuple[np.ndarray, np.ndarray]:
    chosen = suppress(xp, *inputs)
    return _padded(chosen, int(inputs[2])) if pad_to_max_output_size else chosen, np.array(len(chosen), np.int32)


@_sequential("NonMaxSuppressionV5")
def suppress_softly(
    xp: Namespace,
    boxes: np.ndarray,
    scores: np.ndarray,
    most: np.ndarray,
    threshold: np.ndarray,
    least_score: np.ndarray,
    sigma: np.ndarray,
    *,
    pad_to_max_output_size: bool,
) -> tuple[np.ndarray, ...]:
    """Soft-NMS: each chosen box lowers the others' scores by a Gaussian of its overlap with them."""
    if sigma.ndim or not sigma >= 0:
        raise ValueError(f"soft_nms_sigma must be a scalar and not negative, got {sigma.tolist()}")
    overlaps = _overlaps_of(boxes, scores, threshold)
    count = _count(most)
    scores = scores.copy()
    left = np.flatnonzero(scores > least_score)
    order: list[int] = []
    while left.size and len(order) < count:
        order.append(left[scores[left].argmax()])
        left = left[left != order[-1]]
        (overlap,) = overlaps(np.array(order[-1:]), left)
        if sigma:
            scores[left] *= np.exp(-0.5 / sigma * overlap * overlap)
        left = left[~(overlap >= threshold) & (scores[left] > least_score)]
    chosen = np.array(order, np.int32)
    length = count if pad_to_max_output_size else len(chosen)
    return _padded(chosen, length), _padded(scores[chosen], length), np.array(len(chosen), np.int32)


@_sequential("NonMaxSuppressionWithOverlaps")
def suppress_by_matrix(
    xp: Namespace,
    overlaps: np.ndarray,
    scores: np.ndarray,
    most: np.ndarray,
    threshold: np.ndarray,
    least_score: np.ndarray,
) -> np.ndarray:
    if scores.ndim != 1 or overlaps.shape != scores.shape * 2:
        shapes = f"{shape_text(overlaps.shape)} and {shape_text(scores.shape)}"
        raise ValueError(f"Expected overlaps [n,n] and n scores, got {shapes}")
    return _greedy(scores, _count(most), least_score, lambda *pair: overlaps.T[np.ix_(*pair)] >= threshold)


@_sequential("CombinedNonMaxSuppression")
def suppress_by_class(
    xp: Namespace,
    boxes: np.ndarray,
    scores: np.ndarray,
    most_per_class: np.ndarray,
    most: np.ndarray,
    threshold: np.ndarray,
    least_score: np.ndarray,
    *,
    pad_per_class: bool,
    clip_boxes: bool,
) -> tuple[np.ndarray, ...]:
    if scores.ndim != 3 or boxes.shape not in ((*scores.shape[:2], 1, 4), (*scores.shape, 4)):
        shapes = f"{shape_text(boxes.shape)} and {shape_text(scores.shape)}"
        raise ValueError(f"Expected boxes [batch,n,1 or classes,4] and scores [batch,n,classes], got {shapes}")
    per_class = _count(most_per_class)
    if not (per_class and _count(most)):
        raise ValueError("max_output_size_per_class and max_total_size must be positive")
    batch, _, classes = scores.shape
    length = min(int(most), per_class * classes) if pad_per_class else int(most)
    boxes = np.broadcast_to(boxes, (*scores.shape, 4))

    def chosen_in(image: int, kind: int) -> np.ndarray:
        overlaps = _overlaps_of(boxes[image, :, kind], scores[image, :, kind], threshold)
        # Unlike in the other ops, an overlap that equals the threshold is allowed.
        return _greedy(scores[image, :, kind], per_class, least_score, lambda *pair: overlaps(*pair) > threshold)

    kept_boxes = np.zeros((batch, length, 4), np.float32)
    kept_scores = np.zeros((batch, length), np.float32)
    kept_classes = np.zeros_like(kept_scores)
    counts = np.zeros(batch, np.int32)
    for image in range(batch if classes else 0):
        by_class = [chosen_in(image, kind) for kind in range(classes)]
        rows = np.concatenate(by_class)
        kinds = np.repeat(np.arange(classes), [len(each) for each in by_class])
        best = np.argsort(-scores[image, rows, kinds], kind="stable")[:length]
        counts[image] = len(best)
        kept_boxes[image, : len(best)] = boxes[image, rows[best], kinds[best]]
        kept_scores[image, : len(best)] = scores[image, rows[best], kinds[best]]
        kept_classes[image, : len(best)] = kinds[best]
    return kept_boxes.clip(0, 1) if clip_boxes else kept_boxes, kept_scores, kept_classes, counts
