"""Bounding boxes: rows of (top, left, bottom, right), as fractions of an image."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ..host.twins import twinned
from ..random.sampling import RandomState, Stream
from ..registry import kernel, shape_text
from ..xp import Array, Namespace

_Box = Sequence[int]  # in pixels
_Range = Sequence[np.float32]

_COLOURS = (
    *((1, 1, 0, 1), (0, 0, 1, 1), (1, 0, 0, 1), (0, 1, 0, 1), (0.5, 0, 0.5, 1)),
    *((0.5, 0.5, 0, 1), (0.5, 0, 0, 1), (0, 0, 0.5, 1), (0, 1, 1, 1), (1, 0, 1, 1)),
)


def _span(xp: Namespace, start: Array, end: Array, size: int) -> tuple[Array, Array]:
    """Along one axis of each image: which pixels a box covers, and which are at its ends."""
    pixels = xp.arange(size, dtype=np.int64)
    first, last = ((each * (size - 1)).astype(np.int64)[:, None] for each in (start, end))
    covered = (first <= pixels) & (pixels <= last)
    return covered, covered & ((pixels == first) | (pixels == last))


@kernel("DrawBoundingBoxes", "DrawBoundingBoxesV2")
def draw_bounding_boxes(xp: Namespace, images: Array, boxes: Array, colours: Array | None = None) -> Array:
    if images.ndim != 4 or images.shape[3] not in (1, 3, 4) or boxes.ndim != 3 or boxes.shape[::2] != (len(images), 4):
        raise ValueError(
            "Expected images of 1, 3 or 4 channels and boxes of shape [batch, count, 4], "
            f"got {shape_text(images.shape)} and {shape_text(boxes.shape)}"
        )
    _, height, width, depth = images.shape
    if colours is None or not colours.size:
        colours = xp.asarray(np.array([(1,)] if depth == 1 else _COLOURS, np.float32))
    if colours.ndim != 2 or colours.shape[1] < depth:
        raise ValueError(f"colors must be a matrix of at least {depth} columns, got {shape_text(colours.shape)}")
    result = images.copy()
    for index in range(boxes.shape[1]):
        rows, end_rows = _span(xp, boxes[:, index, 0], boxes[:, index, 2], height)
        columns, end_columns = _span(xp, boxes[:, index, 1], boxes[:, index, 3], width)
        outline = (end_rows[:, :, None] & columns[:, None]) | (rows[:, :, None] & end_columns[:, None])
        result = xp.where(outline[..., None], colours[index % len(colours), :depth].astype(images.dtype), result)
    return result


def _covers_enough(crop: _Box, objects: np.ndarray, least: np.float32) -> bool:
    """`objects` has a column for each box."""
    top, left, bottom, right = objects
    rows = np.maximum(np.minimum(bottom, crop[2]) - np.maximum(top, crop[0]), 0)
    columns = np.maximum(np.minimum(right, crop[3]) - np.maximum(left, crop[1]), 0)
    areas = (bottom - top) * (right - left)
    shares = (rows * columns).astype(np.float32) / np.maximum(areas, 1).astype(np.float32)
    return bool(((areas > 0) & (shares >= least)).any())


def _words_of(stream: Stream) -> Iterator[int]:
    """The stream's words in order, made a block at a time, since the first attempts mostly succeed."""
    for offset in itertools.count():
        yield from stream.blocks(stream.xp.asarray(np.array([offset], np.uint64))).tolist()[0]


def _random_crop(words: Iterator[int], height: int, width: int, ratios: _Range, areas: _Range) -> _Box | None:
    """One attempt at a box in pixels; None if none of the drawn aspect ratio fits.

    To give TF's crops it rounds as float32 does, and takes a word only where there is a choice.
    """
    ratio = np.float32((next(words) & 0x7FFFFF) * 2.0**-23) * (ratios[1] - ratios[0]) + ratios[0]
    least, most = areas

    def columns_for(rows: int) -> int:
        return round(float(rows * ratio))

    shortest, tallest = (round(float(np.sqrt(area / ratio))) for area in (least, most))
    if columns_for(tallest) > width:
        tallest = int((width + 0.5 - 1e-7) / float(ratio))
    tallest = min(tallest, height)
    rows = tallest if shortest >= tallest else shortest + next(words) % (tallest - shortest + 1)
    # Rounding may have left the area just out of range.
    rows += bool(rows * columns_for(rows) < least)
    rows -= bool(rows * columns_for(rows) > most)
    columns = columns_for(rows)
    if not (least <= rows * columns <= most and 0 < rows <= height and 0 < columns <= width):
        return None
    top, left = (next(words) % spare if spare else 0 for spare in (height - rows, width - columns))
    return top, left, top + rows, left + columns


@twinned
def sampled_crop(
    stream: Stream,
    whole: _Box,
    ratios: _Range,
    areas: _Range,
    boxes: np.ndarray,
    least: np.float32,
    attempts: int,
) -> _Box:
    """The first random crop that covers enough of a box, or else the whole image. That is the box if there is none."""
    scale = np.array(whole[2:], np.float32)[[0, 1, 0, 1], None]
    objects = (boxes.T * scale).astype(np.int64, "C") if boxes.size else np.array([whole]).T
    words = _words_of(stream)
    crops = (_random_crop(words, whole[2], whole[3], ratios, areas) for _ in range(attempts))
    return next((each for each in crops if each and _covers_enough(each, objects, least)), whole)


@kernel("SampleDistortedBoundingBoxV2", host_only=True, may_ask_for_gpu=True, state=RandomState)
def sample_distorted_bounding_box(
    xp: Namespace,
    image_size: np.ndarray,
    boxes: np.ndarray,
    min_object_covered: np.ndarray,
    *,
    aspect_ratio_range: Sequence[float],
    area_range: Sequence[float],
    max_attempts: int,
    use_image_if_no_bounding_boxes: bool,
    state: RandomState,
    seed: int,
    seed2: int,
) -> tuple[np.ndarray, ...]:
    if image_size.shape != (3,) or min(image_size.tolist()[:2]) < 1:
        raise ValueError(f"image_size must be a positive height and width, and the channels, got {image_size.tolist()}")
    if boxes.shape[-1:] != (4,) or (boxes.size and not 0 <= boxes.min() <= boxes.max() <= 1):
        raise ValueError("bounding boxes must have 4 coordinates each, all in [0.0, 1.0]")
    if not (boxes.size or use_image_if_no_bounding_boxes):
        raise ValueError(
            "There are no bounding boxes to crop around. "
            "Set use_image_if_no_bounding_boxes to take the whole image as one."
        )
    height, width, _ = image_size.tolist()
    whole = (0, 0, height, width)
    scale = np.array([height, width] * 2, np.float32)
    ratios = list(map(np.float32, aspect_ratio_range))
    areas = [np.float32(share) * width * height for share in area_range]
    least = np.float32(min_object_covered.item())
    stream = Stream(xp, state, seed, seed2, max_attempts)
    crop = sampled_crop(stream, whole, ratios, areas, boxes.reshape(-1, 4), least, max_attempts)
    top, left, bottom, right = crop
    begin = np.array([top, left, 0], image_size.dtype)
    extent = np.array([bottom - top, right - left, -1]).astype(image_size.dtype)
    return begin, extent, (np.array([[crop]]) / scale).astype(np.float32)


@kernel("SampleDistortedBoundingBox", host_only=True, may_ask_for_gpu=True, state=RandomState)
def sample_distorted_bounding_box_v1(
    xp: Namespace,
    image_size: np.ndarray,
    boxes: np.ndarray,
    *,
    min_object_covered: float,
    aspect_ratio_range: Sequence[float],
    area_range: Sequence[float],
    max_attempts: int,
    use_image_if_no_bounding_boxes: bool,
    state: RandomState,
    seed: int,
    seed2: int,
) -> tuple[np.ndarray, ...]:
    return sample_distorted_bounding_box(
        xp,
        image_size,
        boxes,
        np.array(min_object_covered, np.float32),
        aspect_ratio_range=aspect_ratio_range,
        area_range=area_range,
        max_attempts=max_attempts,
        use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
        state=state,
        seed=seed,
        seed2=seed2,
    )


@kernel("RandomCrop", host_inputs=("size",), state=RandomState)
def random_crop(xp: Namespace, image: Array, size: np.ndarray, *, state: RandomState, seed: int, seed2: int) -> Array:
    if image.ndim != 3 or size.shape != (2,) or (size < 0).any() or (size > image.shape[:2]).any():
        raise ValueError(f"A crop of {size.tolist()} does not fit a 3-D image, of shape {shape_text(image.shape)}")
    draws = Stream(xp, state, seed, seed2, 1).words(2)[0].astype(np.int64)
    words = iter((draws[:1], draws[1:2]))
    for axis in (1, 0):
        spare = image.shape[axis] - int(size[axis])
        start = next(words) % (spare + 1) if spare else 0
        image = xp.take(image, xp.arange(int(size[axis])) + start, axis=axis)
    return image
