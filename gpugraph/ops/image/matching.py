"""Connected components of images, and greedy matching of boxes or anything else."""

from __future__ import annotations

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import (
    REALS,
    int32,
    string,
)
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import sizes_of_rank, unchanged_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array import filling, gathering, joining, selecting, shapes
from gpugraph.ops.control_flow import cond
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal

define(
    "ImageConnectedComponents",
    "image: dtype",
    "components: int64",
    {"dtype": REALS | {dtypes.bool, string}},
    shape=unchanged_shape,
    grad=NOT_DIFFERENTIABLE,
)
define(
    "BipartiteMatch",
    "distance_mat: float32, num_valid_rows: float32",
    "row_to_col_match_indices: int32, col_to_row_match_indices: int32",
    {"top_k": -1},
    shape=lambda op: [[size] for size in sizes_of_rank(op.inputs[0], 2)],
    grad=NOT_DIFFERENTIABLE,
)


def connected_components(images: Operand) -> Tensor:
    """For one 2-D image or a batch, the number of each pixel's region, or 0 where the pixel is.

    A region is equal pixels that share sides. They are numbered from 1 through the whole batch, in row-major order.
    """
    with name_scope(None, "connected_components", [images]):
        images = convert_to_tensor(images, name="images")
        if images.shape.rank not in (2, 3):
            raise TypeError(f"images must be known to have 2 or 3 dimensions, but have the shape {images.shape}.")
        is_single = images.shape.rank == 2
        components = make_tensor("ImageConnectedComponents", images[None, :, :] if is_single else images)
        labels, places = apply_op("Unique", shapes.reshape(components, [-1]))
        background = selecting.where(equal(labels, 0))[:, 0]  # one position, or none
        numbers = filling.range_(shapes.shape(labels)[0] - shapes.shape(background)[0]) + 1

        def with_background() -> Tensor:
            at = cast(background[0], int32)
            return joining.concat([numbers[:at], [0], numbers[at:]], 0)

        renumbered = cond.cond(equal(shapes.shape(background)[0], 0), lambda: numbers, with_background)
        result = shapes.reshape(gathering.gather(renumbered, places), shapes.shape(components))
        return result[0, :, :] if is_single else result


def bipartite_match(
    distance_mat: Operand, num_valid_rows: Operand, top_k: int = -1, name: str = "bipartite_match"
) -> tuple[Tensor, Tensor]:
    """Each row's column and each column's row, or -1, when the nearest free pair is matched again and again.

    Only the first `num_valid_rows` take part and only `top_k` pairs are made, unless these are negative.
    """
    columns, rows = apply_op("BipartiteMatch", distance_mat, num_valid_rows, top_k=top_k, name=name)
    return columns, rows
