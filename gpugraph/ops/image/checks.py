"""The checks and sizes that the image functions share. What is not known while the graph is built is asserted."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import core, joining, shapes
from gpugraph.ops.control_flow import assertions


def check(condition: Tensor | np.ndarray | bool, message: str) -> list[Operation]:
    """An assertion of a tensor. For a plain truth value there is none, but a ValueError if it is false."""
    if isinstance(condition, Tensor):
        return [assertions.Assert(condition, [message])]
    if not condition:
        raise ValueError(message)
    return []


def positive_target(height: Length, width: Length) -> list[Operation]:
    """The checks of a size that is asked for."""
    return check(width > 0, "target_width must be > 0.") + check(height > 0, "target_height must be > 0.")


def rank_check(image: Tensor) -> Operation:
    """An assertion that there are three dimensions or more."""
    return assertions.assert_greater_equal(shapes.rank(image), 3, message="An image has at least 3 dimensions.")


def size_checks(image: Tensor) -> list[Operation]:
    """The checks that there are three dimensions or more, and no empty one."""
    if image.shape and (len(image.shape) < 3 or 0 in image.shape.as_list()):
        raise ValueError(
            f"An image needs height, width and channel axes, none of them empty, but the shape is {image.shape}."
        )
    if image.shape.is_fully_defined():
        return []
    return [assertions.assert_positive(shapes.shape(image), ["All sizes of 'image' must be > 0."]), rank_check(image)]


def checked_image(image: Operand) -> Tensor:
    """`image` as a tensor, after its `size_checks`."""
    image = convert_to_tensor(image, name="image")
    return core.with_dependencies(size_checks(image), image)


def image_rank(image: Tensor) -> int:
    """3 or 4. As in TF, a tensor of unknown rank is taken for a single image."""
    if image.shape.rank not in (None, 3, 4):
        raise ValueError(f"Expected an image (rank 3) or a batch of them (rank 4), but the shape is {image.shape}.")
    return image.shape.rank or 3


def image_sizes(images: Tensor) -> list[Length]:
    """Each size as a number where it is known, and as a tensor elsewhere."""
    known = images.shape.with_rank(image_rank(images)).as_list()
    measured = joining.unstack(shapes.shape(images), len(known)) if None in known else known
    return [other if size is None else size for size, other in zip(known, measured, strict=True)]


def as_batch(image: Operand, function: Callable[[Tensor], Tensor]) -> Tensor:
    """A function of batches, applied to an image or a batch."""
    image = convert_to_tensor(image, name="image")
    if image_rank(image) == 4:
        return function(image)
    batch = shapes.expand_dims(image, 0)
    batch.set_shape([None] * 4)
    return shapes.squeeze(function(batch), [0])
