"""The layers that make one tensor of a list."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from gpugraph.addons.keras.backend import arrays
from gpugraph.addons.keras.backend.arithmetic import batch_dot
from gpugraph.addons.keras.layers.base import as_shapes
from gpugraph.addons.keras.types import Shapes
from gpugraph.framework import dtypes
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Ints
from gpugraph.networks.layers.engine import BaseLayer
from gpugraph.networks.types import Nested
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.math import arithmetic
from gpugraph.ops.math.reductions import reduce_all
from gpugraph.ops.nn.activations import l2_normalize


class _Merge(BaseLayer):
    """Combines tensors element by element. One of a lower rank gains axes after the batch's."""

    _combine: ClassVar[Callable[[Tensor, Tensor], Tensor]]
    _takes_two: ClassVar[bool] = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def build(self, input_shape: Shapes) -> None:
        given = as_shapes(input_shape)
        count = len(given) if isinstance(given, list | tuple) else 1
        if count < 2 or (self._takes_two and count > 2):
            wanted = "exactly" if self._takes_two else "at least"
            raise ValueError(f"Layer {self.name} takes a list of {wanted} 2 tensors, but was given {count}.")
        if all(shape.rank is not None for shape in given):
            self.compute_output_shape(given)
        self.built = True

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        rank = max(x.shape.rank or 0 for x in inputs)
        aligned = []
        for x in inputs:
            for _ in range(rank - (x.shape.rank or rank)):
                x = shapes.expand_dims(x, 1)
            aligned.append(x)
        return functools.reduce(type(self)._combine, aligned)

    def compute_output_shape(self, input_shape: Shapes) -> TensorShape:
        given = [shape.as_list() for shape in as_shapes(input_shape)]
        rank = max(map(len, given))
        merged = []
        for sizes in zip(*(each[:1] + [1] * (rank - len(each)) + each[1:] for each in given), strict=True):
            known = set(sizes) - {1, None}
            if len(known) > 1:
                raise ValueError(f"Layer {self.name} cannot broadcast the shapes {given} together.")
            merged.append(known.pop() if known else None if None in sizes else 1)
        return TensorShape(merged)

    def compute_mask(self, inputs: Nested, mask: Any = None) -> Tensor | None:
        masks = [shapes.expand_dims(each, 0) for each in mask or () if each is not None]
        return reduce_all(arrays.concatenate(masks, 0), 0) if masks else None


class Add(_Merge):
    """The sum of a list of tensors."""

    _combine = operator.add


class Subtract(_Merge):
    """The first of two tensors minus the second."""

    _combine = operator.sub
    _takes_two = True


class Multiply(_Merge):
    """The product of a list of tensors."""

    _combine = operator.mul


class Average(_Merge):
    """The mean of a list of tensors."""

    _combine = operator.add

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        return super().call(inputs) / len(inputs)


class Maximum(_Merge):
    """The largest of a list of tensors, element by element."""

    _combine = arithmetic.maximum


class Minimum(_Merge):
    """The smallest of a list of tensors, element by element."""

    _combine = arithmetic.minimum


class Concatenate(_Merge):
    """Joins a list of tensors along `axis`."""

    def __init__(self, axis: int = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axis = axis

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        return arrays.concatenate(inputs, self.axis)

    def compute_output_shape(self, input_shape: Shapes) -> TensorShape:
        given = [shape.as_list() for shape in as_shapes(input_shape)]
        axis = self.axis % len(given[0])
        others = [TensorShape([*each[:axis], None, *each[axis + 1 :]]) for each in given]
        if not all(first.is_compatible_with(second) for first in others for second in others):
            raise ValueError(f"Layer {self.name} needs shapes that differ only along axis {self.axis}, unlike {given}.")
        sizes = functools.reduce(TensorShape.merge_with, others).as_list()
        lengths = [each[axis] for each in given]
        sizes[axis] = None if None in lengths else sum(lengths)
        return TensorShape(sizes)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Tensor | None:
        if all(each is None for each in mask or ()):
            return None
        masks = []
        for x, each in zip(inputs, mask, strict=True):
            if each is None:
                each = filling.ones_like(x, dtypes.bool)
            masks.append(shapes.expand_dims(each, -1) if len(each.shape) < len(x.shape) else each)
        return reduce_all(arrays.concatenate(masks, self.axis), -1)


class Dot(_Merge):
    """Each example's product of two tensors over `axes`. With `normalize`, that is a cosine."""

    _takes_two = True

    def __init__(self, axes: Ints, normalize: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._axes = (axes, axes) if isinstance(axes, int) else tuple(axes)
        if len(self._axes) != 2:
            raise ValueError(f"`axes` must be one axis, or one for each of the two inputs, not {axes}.")
        self.axes = axes
        self.normalize = normalize

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        if self.normalize:
            inputs = [l2_normalize(x, axis) for x, axis in zip(inputs, self._axes, strict=True)]
        return batch_dot(inputs[0], inputs[1], self._axes)

    def compute_output_shape(self, input_shape: Shapes) -> TensorShape:
        first, second = (shape.as_list() for shape in as_shapes(input_shape))
        sizes = {first.pop(self._axes[0]), second.pop(self._axes[1])} - {None}
        if len(sizes) > 1:
            raise ValueError(f"Layer {self.name} cannot multiply along axes of the sizes {sorted(sizes)}.")
        return TensorShape([first[0], *(first[1:] + second[1:] or [1])])

    def compute_mask(self, inputs: Nested, mask: Nested | None = None) -> None:
        return None


def _applying(kind: type[_Merge]) -> Callable[..., Tensor]:
    def function(inputs: Sequence[Tensor], **kwargs: Any) -> Tensor:
        return kind(**kwargs)(inputs)

    function.__name__ = function.__qualname__ = kind.__name__.lower()
    function.__doc__ = f"Apply a new `{kind.__name__}` layer to `inputs`."
    return function


add = _applying(Add)
subtract = _applying(Subtract)
multiply = _applying(Multiply)
average = _applying(Average)
maximum = _applying(Maximum)
minimum = _applying(Minimum)


def concatenate(inputs: Sequence[Tensor], axis: int = -1, **kwargs: Any) -> Tensor:
    """Apply a new `Concatenate` layer to `inputs`."""
    return Concatenate(axis, **kwargs)(inputs)


def dot(inputs: Sequence[Tensor], axes: Ints, normalize: bool = False, **kwargs: Any) -> Tensor:
    """Apply a new `Dot` layer to `inputs`."""
    return Dot(axes, normalize, **kwargs)(inputs)
