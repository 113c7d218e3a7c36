"""A convolution as a backend is offered it: one call, which it may take in place of im2col."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from ..registry import shape_text
from ..xp import Array, Shape
from .windows import WindowDimension


class Computed(enum.Enum):
    """Which of a convolution's three arrays a call computes. It reads the other two, in this order."""

    INPUT_GRADIENT = 0
    FILTER_GRADIENT = 1
    OUTPUT = 2


class Convolution(NamedTuple):
    """A valid cross-correlation over two or three axes. None of its arrays is empty, and all have `dtype`.

    The input and the output have their channels last. The filter is [taps..., channels / groups, features], and
    each group makes consecutive features from consecutive channels. A depthwise one has a group for each channel.
    """

    computed: Computed
    dtype: np.dtype
    batch: int
    spatial: tuple[WindowDimension, ...]
    channels: int
    features: int
    groups: int = 1

    @property
    def shapes(self) -> tuple[Shape, Shape, Shape]:
        """Of the input, the filter and the output."""
        return (
            (self.batch, *(each.size for each in self.spatial), self.channels),
            (*(each.taps for each in self.spatial), self.channels // self.groups, self.features),
            (self.batch, *(each.positions for each in self.spatial), self.features),
        )

    @property
    def result_shape(self) -> Shape:
        return self.shapes[self.computed.value]

    @property
    def operand_shapes(self) -> list[Shape]:
        return [shape for index, shape in enumerate(self.shapes) if index != self.computed.value]

    @property
    def is_pointwise(self) -> bool:
        """Whether it only multiplies each position's channels by one matrix."""
        return self.groups == 1 and all(
            each.taps == each.stride == 1 and each.positions == each.size for each in self.spatial
        )

    @property
    def paddings(self) -> list[tuple[int, int]]:
        """Before and after each spatial axis. They are equal wherever that gives the same positions."""
        paddings = []
        for each in self.spatial:
            least = max(each.extent - each.before - each.size, 0)
            may_be_even = least <= each.before and each.size + 2 * each.before < each.extent + each.stride
            paddings.append((each.before, each.before if may_be_even else least))
        return paddings

    def __str__(self) -> str:
        images, filters, _ = map(shape_text, self.shapes)
        strides = shape_text(each.stride for each in self.spatial)
        dilations = shape_text(each.dilation for each in self.spatial)
        paddings = shape_text(amount for pair in self.paddings for amount in pair)
        computed = self.computed.name.lower().replace("_", " ")
        return (
            f"{computed} of {self.dtype}{images} by {filters}, strides {strides} dilations {dilations} pads {paddings}"
        )


# From the two operands, in any layout, to a new and dense result; or to None, which leaves the work to im2col.
Convolver: TypeAlias = Callable[[Convolution, Array, Array], Array | None]
