"""Twins of non-max suppression. See kernels/image/suppression.py."""

from __future__ import annotations

import numpy as np

from .calls import TwinCode, twin

CODE = TwinCode("boxes.c")

_CANDIDATE = np.dtype([("score", np.float32), ("index", np.int32), ("decays", np.int32)])
_BOX_FIELDS = 5
_TYPICAL_PAIRS = 16  # for each candidate


def _suits(boxes: np.ndarray, candidates: np.ndarray) -> bool:
    fits = boxes.dtype == np.float32 and boxes.flags.aligned and len(boxes) < 2**31
    return fits and CODE.is_ready_for(len(candidates) * _TYPICAL_PAIRS)


def _chosen(function: str, boxes: np.ndarray, total: int, most: int, *arguments: np.ndarray | int) -> np.ndarray:
    progress = np.array([total, 0], np.int64)
    chosen = np.empty(most, np.int32)
    kept = np.empty((_BOX_FIELDS, most), np.float32)
    steps = np.array(boxes.strides, np.int64) // boxes.itemsize
    while CODE.call(function, progress, chosen, kept, most, boxes, steps, *arguments):
        pass  # signals are handled here
    return chosen[: progress[1]].copy()


@twin
def separate_boxes(
    boxes: np.ndarray, candidates: np.ndarray, most: int, threshold: np.ndarray, allows_equal: bool
) -> np.ndarray:
    """Each candidate in turn, against all the chosen boxes."""
    if not _suits(boxes, candidates):
        return NotImplemented
    total = len(candidates)
    arguments = candidates.astype(np.int64), total, np.array(threshold, np.float32), allows_equal
    return _chosen("separate_boxes", boxes, total, min(most, total), *arguments)


@twin
def decayed_boxes(
    boxes: np.ndarray, scores: np.ndarray, candidates: np.ndarray, most: int, *settings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """With a heap of the candidates, whose order makes them one already."""
    if not _suits(boxes, candidates):
        return NotImplemented
    heap = np.zeros(len(candidates), _CANDIDATE)
    heap["score"] = scores[candidates]
    heap["index"] = candidates
    most = min(most, len(heap))
    decayed = np.empty((2, most), np.float32)
    chosen = _chosen("decayed_boxes", boxes, len(heap), most, heap, decayed, np.array(settings, np.float32))
    return chosen, decayed[0, : len(chosen)].copy()
