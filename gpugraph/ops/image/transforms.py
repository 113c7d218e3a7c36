"""Projective transforms. One is a 3 by 3 matrix, less its last entry of 1, from output `[x, y]` to input."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import (
    float16,
    float32,
    float64,
    int32,
    int64,
    uint8,
)
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import sizes_of_rank, unchanged_shape
from gpugraph.framework.static_values import constant_value, constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, Numeric, Operand, ShapeLike
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.linalg.solvers import matrix_inverse
from gpugraph.ops.math import elementary
from gpugraph.ops.math.casts import cast

_ATTRS = {"dtype": {uint8, int32, int64, float16, float32, float64}, "interpolation": one_of({"NEAREST", "BILINEAR"})}
_ALL = slice(None)
# By an image's rank: the index that makes a batch of it.
_TO_BATCH = {2: (None, _ALL, _ALL, None), 3: (None, _ALL, _ALL, _ALL)}


def _transformed_shape(op: Operation) -> ShapeLike:
    batch, _, _, depth = sizes_of_rank(op.inputs[0], 4)
    size = constant_value(op.inputs[2])
    return [batch, *([None, None] if size is None else constant_value_as_shape(op.inputs[2]).with_rank(2)), depth]


def _transform_grad(op: Operation, grad: Tensor) -> InputGradients:
    """As in TF, the gradient is sampled by the inverse transform, which is exact only for a shift."""
    images, transforms = op.inputs[:2]
    inverse = matrices_to_flat_transforms(matrix_inverse(flat_transforms_to_matrices(transforms)))
    size = shapes.shape(images)[1:3]
    result = make_tensor("ImageProjectiveTransformV2", grad, inverse, size, interpolation=op.attrs["interpolation"])
    return [result] + [None] * (len(op.inputs) - 1)


_INPUTS = "images: dtype, transforms: float32"
_OUTPUT = "transformed_images: dtype"
define("ImageProjectiveTransform", _INPUTS, _OUTPUT, _ATTRS, shape=unchanged_shape, grad=_transform_grad)
define(
    "ImageProjectiveTransformV2",
    f"{_INPUTS}, output_shape: int32",
    _OUTPUT,
    _ATTRS,
    shape=_transformed_shape,
    grad=_transform_grad,
)


def _on_batch(images: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    if images.shape.rank == 4:
        return function(images)
    if images.shape.rank not in _TO_BATCH:
        raise TypeError(f"Images must be known to have 2, 3 or 4 dimensions, but have the shape {images.shape}.")
    index = _TO_BATCH[len(images.shape)]
    return function(images[index])[tuple(0 if each is None else each for each in index)]


def _listed(values: Tensor, rank: int, role: str) -> Tensor:
    """One value of this rank or a list of them, as a list."""
    if values.shape.rank not in (rank, rank + 1):
        raise TypeError(f"{role} must be known to have {rank} or {rank + 1} dimensions, not the shape {values.shape}.")
    return values[None] if values.shape.rank == rank else values


def transform(
    images: Operand,
    transforms: Operand,
    interpolation: str = "NEAREST",
    output_shape: Operand | None = None,
    name: str | None = None,
) -> Tensor:
    """Images of 2, 3 or 4 dimensions under one transform, or one each. Zeros surround them."""

    def transformed(batch: Tensor) -> Tensor:
        size = shapes.shape(batch)[1:3] if output_shape is None else output_shape
        size = convert_to_tensor(size, int32, "output_shape")
        size.shape.assert_is_compatible_with([2])
        rows = _listed(flat, 1, "transforms")
        return make_tensor("ImageProjectiveTransformV2", batch, rows, size, interpolation=interpolation.upper())

    with name_scope(name, "transform", [images, transforms]):
        images = convert_to_tensor(images, name="images")
        flat = convert_to_tensor(transforms, float32, "transforms")
        return _on_batch(images, transformed)


def angles_to_projective_transforms(
    angles: Operand, image_height: Numeric, image_width: Numeric, name: str | None = None
) -> Tensor:
    """The transforms that turn images anticlockwise about their centres, by angles in radians."""
    with name_scope(name, "angles_to_projective_transforms", [angles]):
        turns = _listed(convert_to_tensor(angles, float32, "angles"), 0, "angles")
        cos, sin = elementary.cos, elementary.sin
        x_shift = ((image_width - 1) - (cos(turns) * (image_width - 1) - sin(turns) * (image_height - 1))) / 2.0
        y_shift = ((image_height - 1) - (sin(turns) * (image_width - 1) + cos(turns) * (image_height - 1))) / 2.0
        count = shapes.shape(turns)[0]
        first_row = [cos(turns)[:, None], -sin(turns)[:, None], x_shift[:, None]]
        second_row = [sin(turns)[:, None], cos(turns)[:, None], y_shift[:, None]]
        return joining.concat([*first_row, *second_row, filling.zeros([count, 2])], 1)


def translations_to_projective_transforms(translations: Operand, name: str | None = None) -> Tensor:
    """The transforms that move images by `[dx, dy]`."""
    with name_scope(name, "translations_to_projective_transforms", [translations]):
        shifts = _listed(convert_to_tensor(translations, float32, "translations"), 1, "translations")
        count = shapes.shape(shifts)[0]
        first_row = [filling.ones([count, 1]), filling.zeros([count, 1]), -shifts[:, 0, None]]
        second_row = [filling.zeros([count, 1]), filling.ones([count, 1]), -shifts[:, 1, None]]
        return joining.concat([*first_row, *second_row, filling.zeros([count, 2])], 1)


def rotate(images: Operand, angles: Operand, interpolation: str = "NEAREST", name: str | None = None) -> Tensor:
    """Images turned anticlockwise about their centres, by one angle in radians or one each."""

    def rotated(batch: Tensor) -> Tensor:
        height, width = (cast(shapes.shape(batch)[axis], float32)[None] for axis in (1, 2))
        return transform(batch, angles_to_projective_transforms(angles, height, width), interpolation)

    with name_scope(name, "rotate", [images, angles]):
        return _on_batch(convert_to_tensor(images), rotated)


def translate(
    images: Operand, translations: Operand, interpolation: str = "NEAREST", name: str | None = None
) -> Tensor:
    """Images moved by one `[dx, dy]`, or one each."""
    with name_scope(name, "translate", [images, translations]):
        return transform(images, translations_to_projective_transforms(translations), interpolation)


def flat_transforms_to_matrices(transforms: Operand) -> Tensor:
    """Transforms as `[count, 3, 3]`."""
    with name_scope(None, "flat_transforms_to_matrices", [transforms]):
        transforms = convert_to_tensor(transforms, name="transforms")
        if transforms.shape.rank not in (1, 2):
            raise ValueError(f"transforms must be known to have 1 or 2 dimensions, not the shape {transforms.shape}.")
        rows = shapes.reshape(transforms, constant([-1, 8]))
        whole = joining.concat([rows, filling.ones([shapes.shape(rows)[0], 1])], 1)
        return shapes.reshape(whole, constant([-1, 3, 3]))


def matrices_to_flat_transforms(transform_matrices: Operand) -> Tensor:
    """The inverse of `flat_transforms_to_matrices`, for matrices of any scale."""
    with name_scope(None, "matrices_to_flat_transforms", [transform_matrices]):
        matrices = convert_to_tensor(transform_matrices, name="transform_matrices")
        if matrices.shape.rank not in (2, 3):
            raise ValueError(f"The matrices must be known to have 2 or 3 dimensions, not the shape {matrices.shape}.")
        rows = shapes.reshape(matrices, constant([-1, 9]))
        return (rows / rows[:, 8:9])[:, :8]


def compose_transforms(*transforms: Operand) -> Tensor:
    """The transforms that do to an image what these do in turn."""
    if not transforms:
        raise ValueError("compose_transforms needs at least one transform.")
    with name_scope(None, "compose_transforms", transforms):
        product = flat_transforms_to_matrices(transforms[0])
        for each in transforms[1:]:
            product = matmul(product, flat_transforms_to_matrices(each))
        return matrices_to_flat_transforms(product)
