"""Cropping, padding, flipping and turning images. An image is `[height, width, channels]`, or a batch of those."""

from __future__ import annotations

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor, is_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import core, joining, padding, shapes, slicing
from gpugraph.ops.array.reordering import reverse
from gpugraph.ops.control_flow import assertions, cases, cond
from gpugraph.ops.image.checks import (
    as_batch,
    check,
    checked_image,
    image_rank,
    image_sizes,
    positive_target,
    size_checks,
)
from gpugraph.ops.math import arithmetic, reductions
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.random.sampling import random_uniform


def _with_size(images: Tensor, *sizes: Length | None) -> Tensor:
    images.set_shape([None if isinstance(size, TensorLike) else size for size in sizes])
    return images


def crop_to_bounding_box(
    image: Operand, offset_height: Length, offset_width: Length, target_height: Length, target_width: Length
) -> Tensor:
    """The part of the target size whose top left corner is at the offsets."""

    def crop(images: Tensor) -> Tensor:
        checks = size_checks(images)
        batch, height, width, depth = image_sizes(images)
        checks += check(offset_width >= 0, "offset_width must be >= 0.")
        checks += check(offset_height >= 0, "offset_height must be >= 0.")
        checks += positive_target(target_height, target_width)
        checks += check(width >= target_width + offset_width, "The image's width must be >= target + offset.")
        checks += check(height >= target_height + offset_height, "The image's height must be >= target + offset.")
        images = core.with_dependencies(checks, images)
        begin = joining.stack([0, offset_height, offset_width, 0])
        cropped = slicing.slice_(images, begin, joining.stack([-1, target_height, target_width, -1]))
        return _with_size(cropped, batch, target_height, target_width, depth)

    with name_scope(None, "crop_to_bounding_box", [image]):
        return as_batch(image, crop)


def pad_to_bounding_box(
    image: Operand, offset_height: Length, offset_width: Length, target_height: Length, target_width: Length
) -> Tensor:
    """Zeros of the target size, with the image's top left corner at the offsets."""

    def pad(images: Tensor) -> Tensor:
        checks = size_checks(images)
        batch, height, width, depth = image_sizes(images)
        right = target_width - offset_width - width
        below = target_height - offset_height - height
        checks += check(offset_height >= 0, "offset_height must be >= 0.")
        checks += check(offset_width >= 0, "offset_width must be >= 0.")
        checks += check(right >= 0, "The image's width must be <= target - offset.")
        checks += check(below >= 0, "The image's height must be <= target - offset.")
        images = core.with_dependencies(checks, images)
        amounts = shapes.reshape(joining.stack([0, 0, offset_height, below, offset_width, right, 0, 0]), [4, 2])
        return _with_size(padding.pad(images, amounts), batch, target_height, target_width, depth)

    with name_scope(None, "pad_to_bounding_box", [image]):
        return as_batch(image, pad)


def _positive_part(x: Length) -> Length:
    return arithmetic.maximum(x, 0) if is_tensor(x) else max(x, 0)


def _lesser(a: Length, b: Length) -> Length:
    return arithmetic.minimum(a, b) if is_tensor(a) or is_tensor(b) else min(a, b)


def _is_same(a: Length, b: Length) -> Tensor | bool:
    return equal(a, b) if is_tensor(a) or is_tensor(b) else a == b


def _centring_offsets(gain: Length) -> tuple[Length, Length]:
    """Where to start the crop and the padding along an axis that is to grow by `gain`."""
    return _positive_part(-gain // 2), _positive_part(gain // 2)


def resize_image_with_crop_or_pad(image: Operand, target_height: Length, target_width: Length) -> Tensor:
    """The image, cropped or padded with zeros about its centre to the target size."""

    def fit(images: Tensor) -> Tensor:
        checks = size_checks(images) + positive_target(target_height, target_width)
        images = core.with_dependencies(checks, images)
        rows, columns = (
            core.with_dependencies(checks, each) if is_tensor(each) else each for each in (target_height, target_width)
        )
        _, height, width, _ = image_sizes(images)
        crop_left, pad_left = _centring_offsets(columns - width)
        crop_top, pad_top = _centring_offsets(rows - height)
        cropped = crop_to_bounding_box(images, crop_top, crop_left, _lesser(rows, height), _lesser(columns, width))
        padded = pad_to_bounding_box(cropped, pad_top, pad_left, rows, columns)
        _, height, width, _ = image_sizes(padded)
        checks = check(_is_same(height, rows), "The result lacks the target height.")
        checks += check(_is_same(width, columns), "The result lacks the target width.")
        return core.with_dependencies(checks, padded)

    with name_scope(None, "resize_image_with_crop_or_pad", [image]):
        return as_batch(image, fit)


def central_crop(image: Operand, central_fraction: float) -> Tensor:
    """The middle of the image: this share of its height and of its width."""
    if not 0 < central_fraction <= 1:
        raise ValueError("central_fraction must be within (0, 1]")

    def margin(size: Length) -> Length:
        if not isinstance(size, Tensor):
            return int((size - size * central_fraction) / 2)
        length = cast(size, dtypes.float64)
        return cast((length - length * central_fraction) / 2, dtypes.int32)

    with name_scope(None, "central_crop", [image]):
        image = convert_to_tensor(image, name="image")
        if central_fraction == 1:
            return image
        checked_image(image)
        *batch, height, width, depth = image.shape.with_rank(image_rank(image)).as_list()
        axes = enumerate([height, width], len(batch))
        lengths = [shapes.shape(image)[axis] if size is None else size for axis, size in axes]
        margins = [margin(length) for length in lengths]
        size = [length - cut * 2 for length, cut in zip(lengths, margins, strict=True)]
        begin = joining.stack([*[0] * len(batch), *margins, 0])
        cropped = slicing.slice_(image, begin, joining.stack([*[-1] * len(batch), *size, -1]))
        return _with_size(cropped, *batch, *size, depth)


def random_crop(value: Operand, size: Operand, seed: int | None = None, name: str | None = None) -> Tensor:
    """A part of `value` of the shape `size`, at a random place."""
    with name_scope(name, "random_crop", [value, size]) as scope:
        value = convert_to_tensor(value, name="value")
        size = convert_to_tensor(size, dtypes.int32, "size")
        shape = shapes.shape(value)
        fits = assertions.Assert(reductions.reduce_all(shape >= size), ["Need value.shape >= size, got ", shape, size])
        shape = core.with_dependencies([fits], shape)
        places = shape - size + 1
        draws = random_uniform(shapes.shape(shape), maxval=dtypes.int32.max, dtype=dtypes.int32, seed=seed)
        return slicing.slice_(value, draws % places, size, name=scope)


def _of_image_rank(image: Tensor) -> Tensor:
    return _with_size(image, *[None] * image_rank(image))


def _flipped(image: Operand, axis: int, name: str) -> Tensor:
    with name_scope(None, name, [image]):
        image = checked_image(image)
        return _of_image_rank(reverse(image, [axis + image_rank(image) - 3]))


def flip_up_down(image: Operand) -> Tensor:
    """The image upside down."""
    return _flipped(image, 0, "flip_up_down")


def flip_left_right(image: Operand) -> Tensor:
    """The image, mirrored."""
    return _flipped(image, 1, "flip_left_right")


def _randomly_flipped(image: Operand, axis: int, seed: int | None, name: str) -> Tensor:
    with name_scope(None, name, [image]) as scope:
        image = checked_image(image)
        if image_rank(image) == 3:
            is_flipped = random_uniform([], 0, 1.0, seed=seed) < 0.5
            return _of_image_rank(cond.cond(is_flipped, lambda: reverse(image, [axis]), lambda: image, name=scope))
        batch = shapes.shape(image)[0]
        chances = shapes.reshape(random_uniform([batch], 0, 1.0, seed=seed), [batch, 1, 1, 1])
        flips = cast(arithmetic.round(chances), image.dtype)
        return flips * reverse(image, [axis + 1]) + (1 - flips) * image


def random_flip_up_down(image: Operand, seed: int | None = None) -> Tensor:
    """Each image, upside down with a chance of one half."""
    return _randomly_flipped(image, 0, seed, "random_flip_up_down")


def random_flip_left_right(image: Operand, seed: int | None = None) -> Tensor:
    """Each image, mirrored with a chance of one half."""
    return _randomly_flipped(image, 1, seed, "random_flip_left_right")


def _transposed(image: Tensor) -> Tensor:
    return shapes.transpose(image, [1, 0, 2] if image_rank(image) == 3 else [0, 2, 1, 3])


def transpose(image: Operand, name: str | None = None) -> Tensor:
    """The image with its rows and columns exchanged."""
    with name_scope(name, "transpose", [image]):
        return _transposed(checked_image(image))


def rot90(image: Operand, k: Operand = 1, name: str | None = None) -> Tensor:
    """The image, turned anticlockwise by `k` quarters."""
    with name_scope(name, "rot90", [image, k]) as scope:
        image = checked_image(image)
        k = convert_to_tensor(k, dtypes.int32, "k")
        k.shape.assert_has_rank(0)
        quarters = arithmetic.floormod(k, 4)
        rows = image_rank(image) - 3
        turns = (
            lambda: _transposed(reverse(image, [rows + 1])),
            lambda: reverse(image, [rows, rows + 1]),
            lambda: reverse(_transposed(image), [rows + 1]),
        )
        branches = [(equal(quarters, count), turn) for count, turn in enumerate(turns, 1)]
        return _of_image_rank(cases.case(branches, lambda: image, exclusive=True, name=scope))
