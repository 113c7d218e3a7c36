"""Warping images along a flow, and the polyharmonic splines that make a flow from a few points."""

from __future__ import annotations

import numpy as np

from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import (
    int32,
)
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Length, Operand
from gpugraph.ops.array import filling, gathering, joining, shapes
from gpugraph.ops.array.padding import pad
from gpugraph.ops.image.checks import check, image_sizes
from gpugraph.ops.linalg import diagonals
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.linalg.solvers import matrix_solve
from gpugraph.ops.math import arithmetic, elementary, reductions
from gpugraph.ops.math.casts import cast

_EPSILON = 1e-10  # keeps the logarithm and the root of a distance of 0 differentiable


def _grid(height: Length, width: Length, dtype: DTypeLike) -> Tensor:
    """The `[y, x]` of each pixel."""
    rows = filling.range_(height)[:, None]
    columns = filling.range_(width)[None]
    return cast(joining.stack([rows + 0 * columns, columns + 0 * rows], 2), dtype)


def _cell(coordinates: Tensor, size: Length, dtype: DTypeLike) -> tuple[Tensor, Tensor]:
    """Along one axis, the first of the two pixels to mix, and the share of the second. Outside, the edge repeats."""
    floor = arithmetic.maximum(constant(0, coordinates.dtype), arithmetic.floor(coordinates))
    first = arithmetic.minimum(floor, cast(size - 2, coordinates.dtype))
    # In this order, as in TF, a point that lies just on a pixel gives the flow no gradient.
    share = arithmetic.minimum(arithmetic.maximum(constant(0, dtype), cast(coordinates - first, dtype)), 1)
    return cast(first, int32), share[..., None]


def dense_image_warp(image: Operand, flow: Operand, name: str = "dense_image_warp") -> Tensor:
    """A batch in which the pixel at `[y, x]` is the image's at `[y, x] - flow`, interpolated linearly."""
    with name_scope(name, "dense_image_warp", [image, flow]):
        image = convert_to_tensor(image, name="image")
        flow = convert_to_tensor(flow, name="flow")
        image.set_shape([None] * 4)
        flow.shape.assert_is_compatible_with([None, None, None, 2])
        batch, height, width, depth = image_sizes(image)
        checks = [each for size in (height, width) for each in check(size >= 2, "A warp needs 2 by 2 pixels or more.")]
        with control_dependencies(checks):
            pixels = shapes.reshape(image, [-1, depth])
        y, x = joining.unstack(_grid(height, width, flow.dtype) - flow, 2, axis=3)
        top, down = _cell(y, height, image.dtype)
        left, across = _cell(x, width, image.dtype)
        corner = (filling.range_(batch)[:, None, None] * height + top) * width + left

        def along_row(first: Tensor) -> Tensor:
            start = gathering.gather(pixels, first)
            return across * (gathering.gather(pixels, first + 1) - start) + start

        upper = along_row(corner)
        result = down * (along_row(corner + width) - upper) + upper
        result.set_shape(image.shape)
        return result


def _basis(points: Tensor, centres: Tensor, order: int) -> Tensor:
    """The radial function of the distance from each point to each centre."""
    lengths = [reductions.reduce_sum(arithmetic.square(each), 2) for each in (points, centres)]
    squares = lengths[0][:, :, None] - 2 * matmul(points, centres, transpose_b=True) + lengths[1][:, None, :]
    floored = arithmetic.maximum(squares, _EPSILON)
    if order % 2:
        return floored ** (order / 2)
    return 0.5 * (squares if order == 2 else floored ** (order / 2)) * elementary.log(floored)


def _with_ones(points: Tensor) -> Tensor:
    return joining.concat([points, filling.ones_like(points[..., :1])], 2)


def interpolate_spline(
    train_points: Operand,
    train_values: Operand,
    query_points: Operand,
    order: int,
    regularization_weight: float = 0.0,
    name: str = "interpolate_spline",
) -> Tensor:
    """The polyharmonic spline through the training values, at the queries. All are `[batch, count, depth]`.

    An order of 2 gives the thin-plate spline. A regularization weight trades the fit for smoothness.
    """
    with name_scope(name, "interpolate_spline", [train_points, train_values, query_points]):
        centres, values, queries = map(convert_to_tensor, (train_points, train_values, query_points))
        depth = sizes_of_rank(centres, 3)[2]
        if depth is None:
            raise ValueError("The last dimension of train_points must be known.")
        radial = _basis(centres, centres, order)
        if regularization_weight > 0:
            radial += regularization_weight * diagonals.eye(shapes.shape(centres)[1], dtype=centres.dtype)
        affine = _with_ones(centres)
        constraints = pad(shapes.transpose(affine, [0, 2, 1]), [[0, 0], [0, 0], [0, depth + 1]])
        system = joining.concat([joining.concat([radial, affine], 2), constraints], 1)
        weights = matrix_solve(system, pad(values, [[0, 0], [0, depth + 1], [0, 0]]))
        return matmul(joining.concat([_basis(queries, centres, order), _with_ones(queries)], 2), weights)


def _border_points(height: Length, width: Length, per_side: int, dtype: DTypeLike) -> Tensor:
    """Points spread evenly along an image's four sides, the corners among them."""
    steps = np.linspace(0, 1, per_side + 1)
    shares = [(y, x) for y in steps for x in steps if {y, x} & {0, 1}]
    return constant(np.array(shares), dtype) * cast(joining.stack([height - 1, width - 1]), dtype)


def sparse_image_warp(
    image: Operand,
    source_control_point_locations: Operand,
    dest_control_point_locations: Operand,
    interpolation_order: int = 2,
    regularization_weight: float = 0.0,
    num_boundary_points: int = 0,
    name: str = "sparse_image_warp",
) -> tuple[Tensor, Tensor]:
    """A batch warped so that `[y, x]` points move from their sources to their destinations, and the flow that does it.

    `num_boundary_points` on each side of the image stay where they are: 1 holds the corners.
    """
    with name_scope(name, "sparse_image_warp", [image, source_control_point_locations, dest_control_point_locations]):
        image = convert_to_tensor(image, name="image")
        image.set_shape([None] * 4)
        targets = convert_to_tensor(dest_control_point_locations)
        moves = targets - source_control_point_locations
        batch, height, width, _ = image_sizes(image)
        if num_boundary_points > 0:
            border = _border_points(height, width, num_boundary_points, targets.dtype)
            border = filling.tile(border[None], [batch, 1, 1])
            targets = joining.concat([targets, border], 1)
            moves = joining.concat([moves, filling.zeros_like(border)], 1)
        pixels = filling.tile(shapes.reshape(_grid(height, width, targets.dtype), [1, -1, 2]), [batch, 1, 1])
        flow = interpolate_spline(targets, moves, pixels, interpolation_order, regularization_weight)
        flow = shapes.reshape(flow, [batch, height, width, 2])
        return dense_image_warp(image, flow), flow
