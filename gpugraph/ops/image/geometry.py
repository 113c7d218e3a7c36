"""Cropping, padding, flipping and turning images. An image is `[height, width, channels]`, or a batch of those."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor, is_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import core, joining, padding, shapes, slicing
from gpugraph.ops.array.reordering import reverse
from gpugraph.ops.control_flow import assertions, cond
from gpugraph.ops.math import arithmetic, reductions
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.random.sampling import random_uniform


def _rank(image: Tensor) -> int:
    """3 or 4. As in TF, a tensor of unknown rank is taken for a single image."""
    if image.shape.rank not in (None, 3, 4):
        raise ValueError(f"'image' must have either 3 or 4 dimensions, but has shape {image.shape}.")
    return image.shape.rank or 3


def checked_image(image: Operand) -> Tensor:
    """`image` as a tensor that has, as far as is known, three dimensions or more and no empty one."""
    image = convert_to_tensor(image, name="image")
    if image.shape and (len(image.shape) < 3 or 0 in image.shape.as_list()):
        raise ValueError(f"'image' must be at least three-dimensional, with all sizes > 0, but is {image.shape}.")
    return core.identity(image, "control_dependency")


def image_sizes(images: Tensor) -> list[Length]:
    """Each size as a number where it is known, and as a tensor elsewhere."""
    known = images.shape.with_rank(_rank(images)).as_list()
    measured = joining.unstack(shapes.shape(images), len(known)) if None in known else known
    return [other if size is None else size for size, other in zip(known, measured, strict=True)]


def as_batch(image: Operand, function: Callable[[Tensor], Tensor]) -> Tensor:
    """A function of batches, applied to an image or a batch."""
    image = convert_to_tensor(image, name="image")
    if _rank(image) == 4:
        return function(image)
    batch = shapes.expand_dims(image, 0)
    batch.set_shape([None] * 4)
    return shapes.squeeze(function(batch), [0])


def _require_not_negative(message: str, *amounts: Length) -> None:
    if any(not is_tensor(amount) and amount < 0 for amount in amounts):
        raise ValueError(message)


def _with_size(images: Tensor, *sizes: Length) -> Tensor:
    images.set_shape([None if isinstance(size, TensorLike) else size for size in sizes])
    return images


def crop_to_bounding_box(
    image: Operand, offset_height: Length, offset_width: Length, target_height: Length, target_width: Length
) -> Tensor:
    """The part of the target size whose top left corner is at the offsets."""

    def crop(images: Tensor) -> Tensor:
        batch, height, width, depth = image_sizes(images)
        _require_not_negative("The offsets must be >= 0.", offset_height, offset_width)
        _require_not_negative("The target size must be > 0.", target_height - 1, target_width - 1)
        spare = height - offset_height - target_height, width - offset_width - target_width
        _require_not_negative("height and width must be >= target + offset.", *spare)
        size = [batch, target_height, target_width, depth]
        images = checked_image(images)
        begin = joining.stack([0, offset_height, offset_width, 0])
        return _with_size(slicing.slice_(images, begin, joining.stack(size)), *size)

    with name_scope(None, "crop_to_bounding_box", [image]):
        return as_batch(image, crop)


def pad_to_bounding_box(
    image: Operand, offset_height: Length, offset_width: Length, target_height: Length, target_width: Length
) -> Tensor:
    """Zeros of the target size, with the image's top left corner at the offsets."""

    def pad(images: Tensor) -> Tensor:
        batch, height, width, depth = image_sizes(images)
        below = target_height - offset_height - height
        right = target_width - offset_width - width
        _require_not_negative("The offsets must be >= 0.", offset_height, offset_width)
        _require_not_negative("height and width must be <= target - offset.", below, right)
        images = checked_image(images)
        amounts = shapes.reshape(joining.stack([0, 0, offset_height, below, offset_width, right, 0, 0]), [4, 2])
        return _with_size(padding.pad(images, amounts), batch, target_height, target_width, depth)

    with name_scope(None, "pad_to_bounding_box", [image]):
        return as_batch(image, pad)


def _positive_part(x: Length) -> Length:
    return arithmetic.maximum(x, 0) if is_tensor(x) else max(x, 0)


def resize_image_with_crop_or_pad(image: Operand, target_height: Length, target_width: Length) -> Tensor:
    """The image, cropped or padded with zeros about its centre to the target size."""

    def fit(images: Tensor) -> Tensor:
        images = checked_image(images)
        target = (target_height, target_width)
        gains = [wanted - size for wanted, size in zip(target, image_sizes(images)[1:3], strict=True)]
        kept = [wanted - _positive_part(gain) for wanted, gain in zip(target, gains, strict=True)]
        cropped = crop_to_bounding_box(images, *(_positive_part(-gain // 2) for gain in gains), *kept)
        top, left = (_positive_part(gain // 2) for gain in gains)
        return checked_image(pad_to_bounding_box(cropped, top, left, *target))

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
        *batch, height, width, depth = image_sizes(image)
        top = margin(height)
        left = margin(width)
        size = [*batch, height - 2 * top, width - 2 * left, depth]
        begin = joining.stack([0] * len(batch) + [top, left, 0])
        return _with_size(slicing.slice_(image, begin, joining.stack(size)), *size)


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


def _flipped(image: Operand, axis: int, name: str) -> Tensor:
    with name_scope(None, name, [image]):
        image = checked_image(image)
        return reverse(image, [axis + _rank(image) - 3])


def flip_up_down(image: Operand) -> Tensor:
    """The image upside down."""
    return _flipped(image, 0, "flip_up_down")


def flip_left_right(image: Operand) -> Tensor:
    """The image, mirrored."""
    return _flipped(image, 1, "flip_left_right")


def _randomly_flipped(image: Operand, axis: int, seed: int | None, name: str) -> Tensor:
    with name_scope(None, name, [image]) as scope:
        image = checked_image(image)
        if _rank(image) == 3:
            is_flipped = random_uniform([], 0, 1.0, seed=seed) < 0.5
            return cond.cond(is_flipped, lambda: reverse(image, [axis]), lambda: image, name=scope)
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
    return shapes.transpose(image, [1, 0, 2] if _rank(image) == 3 else [0, 2, 1, 3])


def transpose(image: Operand, name: str | None = None) -> Tensor:
    """The image with its rows and columns exchanged."""
    with name_scope(name, "transpose", [image]):
        return _transposed(checked_image(image))


def rot90(image: Operand, k: Operand = 1, name: str | None = None) -> Tensor:
    """The image, turned anticlockwise by `k` quarters."""
    with name_scope(name, "rot90", [image, k]):
        image = checked_image(image)
        quarters = convert_to_tensor(k, dtypes.int32, "k") % 4
        rows = _rank(image) - 3

        def turned(count: int) -> Tensor:
            mirrored = reverse(image, [[], [rows + 1], [rows, rows + 1], [rows]][count]) if count else image
            return _transposed(mirrored) if count % 2 else mirrored

        def chosen(count: int) -> Tensor:
            if not count:
                return image
            return cond.cond(equal(quarters, count), lambda: turned(count), lambda: chosen(count - 1))

        known = constant_value(quarters)
        return chosen(3) if known is None else turned(int(known))
