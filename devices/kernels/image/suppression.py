"""Choosing among boxes that overlap. Each choice depends on those before, so all of it runs on the host."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..host.twins import twinned
from ..registry import kernel, shape_text
from ..xp import Namespace
from .ranking import ascending_order

# For the indices of some better boxes and of some worse ones, a matrix with a row for each of the first.
Pairwise = Callable[[np.ndarray, np.ndarray], np.ndarray]

_BOXES_AT_ONCE = 64
_PAIRS_AT_ONCE = 1 << 15
_sequential = partial(kernel, host_only=True, may_ask_for_gpu=True)


def _check_boxes(boxes: np.ndarray, scores: np.ndarray, threshold: np.ndarray) -> None:
    if scores.ndim != 1 or boxes.shape != (len(scores), 4):
        raise ValueError(
            f"Expected boxes [n,4] and n scores, got {shape_text(boxes.shape)}, {shape_text(scores.shape)}"
        )
    if np.ndim(threshold) or not 0 <= threshold <= 1:
        raise ValueError("iou_threshold must be in [0, 1]")


def _overlaps_of(boxes: np.ndarray) -> Pairwise:
    """The intersection over the union."""
    corners = boxes.T.copy()
    low = np.minimum(corners[:2], corners[2:])
    high = np.maximum(corners[:2], corners[2:])
    areas = (high - low).prod(axis=0)

    def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        height, width = (
            np.minimum.outer(ends[first], ends[second]) - np.maximum.outer(starts[first], starts[second])
            for starts, ends in zip(low, high, strict=True)
        )
        shared = height.clip(0) * width.clip(0)
        union = np.add.outer(areas[first], areas[second]) - shared
        return shared / np.where(union > 0, union, 1)

    return overlaps


def _count(most: np.ndarray) -> int:
    if most.ndim or most < 0:
        raise ValueError(f"A number of boxes must be a scalar and not negative, got {most.tolist()}")
    return int(most)


def _candidates(scores: np.ndarray, least_score: np.ndarray | float) -> np.ndarray:
    """The boxes whose scores are high enough, from the best down."""
    eligible = np.flatnonzero(scores > least_score)
    return eligible[ascending_order(-scores[eligible])]


def _greedy(left: np.ndarray, most: int, suppresses: Pairwise) -> np.ndarray:
    """Suppression of candidates in their order, a block at a time."""
    chosen: list[int] = []
    reach = _BOXES_AT_ONCE
    while left.size and len(chosen) < most:
        tried = left[:reach]
        free = np.flatnonzero(~suppresses(np.array(chosen, np.intp), tried).any(axis=0))
        left = left[free[_BOXES_AT_ONCE] if len(free) > _BOXES_AT_ONCE else len(tried) :]
        if len(free) < _BOXES_AT_ONCE // 4:  # most are suppressed, so try more at once
            reach = max(min(2 * reach, _PAIRS_AT_ONCE // max(len(chosen), 1)), _BOXES_AT_ONCE)
        if (block := tried[free[:_BOXES_AT_ONCE]]).size:
            masks = np.packbits(suppresses(block, block), axis=1, bitorder="little")
            suppressed = 0  # a bit for each box of the block
            for at, box in enumerate(block.tolist()):
                if not suppressed >> at & 1:
                    chosen.append(box)
                    suppressed |= int.from_bytes(masks[at].tobytes(), "little")
    return np.array(chosen[:most], np.int32)


@twinned
def separate_boxes(
    boxes: np.ndarray, candidates: np.ndarray, most: int, threshold: np.ndarray, allows_equal: bool
) -> np.ndarray:
    """The first candidates whose overlap with each one chosen before is below the threshold, or perhaps equals it."""
    overlaps = _overlaps_of(boxes)
    is_too_much = np.greater if allows_equal else np.greater_equal
    return _greedy(candidates, most, lambda *pair: is_too_much(overlaps(*pair), threshold))


@twinned
def decayed_boxes(
    boxes: np.ndarray,
    scores: np.ndarray,
    candidates: np.ndarray,
    most: int,
    threshold: np.ndarray,
    least_score: np.ndarray,
    rate: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen boxes and their scores, if each multiplies the others' scores by `exp(rate * overlap ** 2)`."""
    overlaps = _overlaps_of(boxes)
    decayed = scores.copy()
    left = np.sort(candidates)
    chosen: list[int] = []
    while left.size and len(chosen) < most:
        # A negative score rises as it decays, but in TF its box comes no sooner for that.
        chosen.append(left[np.minimum(scores[left], decayed[left]).argmax()])
        left = left[left != chosen[-1]]
        (overlap,) = overlaps(np.array(chosen[-1:]), left)
        stays = ~(overlap >= threshold)
        touches = stays & (overlap != 0)
        exponents = rate * overlap[touches] * overlap[touches]
        # The C library's exp, which the twin has too. NumPy's own depends on the CPU.
        decayed[left[touches]] *= np.fromiter(map(math.exp, exponents.tolist()), scores.dtype, len(exponents))
        left = left[stays & (decayed[left] > least_score)]
    return np.array(chosen, np.int32), decayed[chosen]


def _padded(values: np.ndarray, length: int) -> np.ndarray:
    return np.concatenate([values, np.zeros(length - len(values), values.dtype)])


@_sequential("NonMaxSuppressionV2", "NonMaxSuppressionV3")
def suppress(
    xp: Namespace,
    boxes: np.ndarray,
    scores: np.ndarray,
    most: np.ndarray,
    threshold: np.ndarray,
    least_score: np.ndarray | float = -math.inf,
) -> np.ndarray:
    _check_boxes(boxes, scores, threshold)
    return separate_boxes(boxes, _candidates(scores, least_score), _count(most), threshold, False)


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
    if least_score.ndim:
        raise ValueError(f"score_threshold must be a scalar, got shape {shape_text(least_score.shape)}")
    _check_boxes(boxes, scores, threshold)
    count = _count(most)
    candidates = _candidates(scores, least_score)
    if sigma:
        chosen, kept_scores = decayed_boxes(boxes, scores, candidates, count, threshold, least_score, -0.5 / sigma)
    else:
        chosen = separate_boxes(boxes, candidates, count, threshold, False)
        kept_scores = scores[chosen]
    length = count if pad_to_max_output_size else len(chosen)
    return _padded(chosen, length), _padded(kept_scores, length), np.array(len(chosen), np.int32)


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
    return _greedy(_candidates(scores, least_score), _count(most), lambda *pair: overlaps.T[np.ix_(*pair)] >= threshold)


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
        own_boxes, own_scores = boxes[image, :, kind], scores[image, :, kind]
        _check_boxes(own_boxes, own_scores, threshold)
        # Unlike in the other ops, an overlap that equals the threshold is allowed.
        return separate_boxes(own_boxes, _candidates(own_scores, least_score), per_class, threshold, True)

    kept_boxes = np.zeros((batch, length, 4), np.float32)
    kept_scores = np.zeros((batch, length), np.float32)
    kept_classes = np.zeros_like(kept_scores)
    counts = np.zeros(batch, np.int32)
    for image in range(batch if classes else 0):
        by_class = [chosen_in(image, kind) for kind in range(classes)]
        rows = np.concatenate(by_class)
        kinds = np.repeat(np.arange(classes), [len(each) for each in by_class])
        best = ascending_order(-scores[image, rows, kinds])[:length]
        counts[image] = len(best)
        kept_boxes[image, : len(best)] = boxes[image, rows[best], kinds[best]]
        kept_scores[image, : len(best)] = scores[image, rows[best], kinds[best]]
        kept_classes[image, : len(best)] = kinds[best]
    return kept_boxes.clip(0, 1) if clip_boxes else kept_boxes, kept_scores, kept_classes, counts
