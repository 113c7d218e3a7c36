"""The diagonals and bands of matrices."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import convert_to_tensor, first_tensor
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import BOOL, INDICES, NUMBERS, float32, int32, int64
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import unchanged_shape
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import Dimension, TensorShape
from gpugraph.framework.types import DTypeLike, Length, Operand
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.array.slicing import slice_
from gpugraph.ops.math.reductions import reduce_min

_ELEMENT_TYPES = {"T": NUMBERS | BOOL}


def _diag_part_shape(op: Operation) -> TensorShape:
    shape = op.inputs[0].shape
    if not shape:
        return shape
    if not len(shape) or len(shape) % 2:
        raise ValueError(f"A tensor of rank {len(shape)} has no diagonal: that takes a rank of 2, 4, 6 and so on")
    return shape[: len(shape) // 2].merge_with(shape[len(shape) // 2 :])


def _diagonal_shape(op: Operation) -> TensorShape:
    shape = op.inputs[0].shape.with_rank_at_least(2)
    sides = shape[-2].value, shape[-1].value
    return shape[:-2].concatenate([None if None in sides else min(sides)])  # type: ignore[type-var]


def _set_diag_shape(op: Operation) -> TensorShape:
    diagonal = _diagonal_shape(op).merge_with(op.inputs[1].shape)
    return op.inputs[0].shape.merge_with(diagonal[:-1].concatenate([None, None]))


def _diag_part_grad(op: Operation, grad: Tensor) -> list[Tensor]:
    rows, columns = (op.inputs[0].shape[axis].value for axis in (-2, -1))
    is_square = rows is not None and rows == columns
    return [matrix_diag(grad) if is_square else matrix_set_diag(filling.zeros_like(op.inputs[0]), grad)]


def _set_diag_grad(op: Operation, grad: Tensor) -> list[Tensor]:
    static = op.outputs[0].shape.merge_with(grad.shape)
    if static.is_fully_defined():
        *batch, rows, columns = static.as_list()
        diagonal_shape: Operand = [*batch, min(rows, columns)]
    else:
        shape, rank = shapes.shape(grad), shapes.rank(grad)
        leading = slice_(shape, [0], [rank - 2])
        shorter = reduce_min(slice_(shape, [rank - 2], [2]))
        diagonal_shape = joining.concat([leading, [shorter]], 0)
    return [matrix_set_diag(grad, filling.zeros(diagonal_shape, grad.dtype)), matrix_diag_part(grad)]


define(
    "Diag",
    "diagonal: T",
    "output: T",
    {"T": NUMBERS},
    shape=lambda op: op.inputs[0].shape.with_rank_at_least(1) + op.inputs[0].shape,
    grad=lambda op, grad: [diag_part(grad)],
)
define(
    "DiagPart", "input: T", "diagonal: T", {"T": NUMBERS}, shape=_diag_part_shape, grad=lambda op, grad: [diag(grad)]
)
define(
    "MatrixDiag",
    "diagonal: T",
    "output: T",
    _ELEMENT_TYPES,
    shape=lambda op: op.inputs[0].shape.with_rank_at_least(1) + op.inputs[0].shape[-1:],
    grad=lambda op, grad: [matrix_diag_part(grad)],
)
define(
    "MatrixDiagPart",
    "input: T",
    "diagonal: T",
    _ELEMENT_TYPES,
    shape=_diagonal_shape,
    grad=_diag_part_grad,
)
define(
    "MatrixSetDiag", "input: T, diagonal: T", "output: T", _ELEMENT_TYPES, shape=_set_diag_shape, grad=_set_diag_grad
)
define(
    "MatrixBandPart",
    "input: T, num_lower: Tindex, num_upper: Tindex",
    "band: T",
    {**_ELEMENT_TYPES, "Tindex": one_of(INDICES, int64)},
    shape=unchanged_shape,
    grad=lambda op, grad: [matrix_band_part(grad, op.inputs[1], op.inputs[2]), None, None],
)


def diag(diagonal: Operand, name: str | None = None) -> Tensor:
    """Zeros of twice the rank, with `diagonal` where the two halves of the index agree."""
    return make_tensor("Diag", diagonal, name=name)


def diag_part(input: Operand, name: str | None = None) -> Tensor:
    """The elements where the two halves of the index agree."""
    return make_tensor("DiagPart", input, name=name)


def _require_main_diagonal(k: Operand, *sides: Operand) -> None:
    # TF 1.15 takes these arguments and ignores them.
    if k != 0 or any(side != -1 for side in sides):
        raise NotImplementedError(
            "Only the main diagonal is supported: leave out k, num_rows, num_cols and padding_value."
        )


def matrix_diag(
    diagonal: Operand,
    name: str | None = "diag",
    k: Operand = 0,
    num_rows: Operand = -1,
    num_cols: Operand = -1,
    padding_value: Operand = 0,
) -> Tensor:
    """A square matrix of zeros around each vector along the last axis."""
    _require_main_diagonal(k or padding_value, num_rows, num_cols)
    return make_tensor("MatrixDiag", diagonal, name=name)


@dispatching
def matrix_diag_part(
    input: Operand, name: str | None = "diag_part", k: Operand = 0, padding_value: Operand = 0
) -> Tensor:
    """The main diagonal of each matrix, which never needs padding."""
    _require_main_diagonal(k)
    return make_tensor("MatrixDiagPart", input, name=name)


def matrix_set_diag(input: Operand, diagonal: Operand, name: str | None = "set_diag", k: Operand = 0) -> Tensor:
    """Each matrix with another main diagonal."""
    _require_main_diagonal(k)
    return make_tensor("MatrixSetDiag", input, diagonal, name=name)


def matrix_band_part(input: Operand, num_lower: Operand, num_upper: Operand, name: str | None = None) -> Tensor:
    """Each matrix with zeros beyond so many diagonals below and above the main one; a negative count keeps all."""
    return make_tensor("MatrixBandPart", input, num_lower, num_upper, name=name)


def matrix_transpose(a: Operand, name: str | None = "matrix_transpose", conjugate: bool = False) -> Tensor:
    """`a` with its last two axes swapped."""
    with name_scope(name, "matrix_transpose", [a]):
        a = convert_to_tensor(a, name="a")
        if a.shape.with_rank_at_least(2):
            rank: Any = len(a.shape)
            perm: Any = [*range(rank - 2), rank - 1, rank - 2]
        else:
            rank = shapes.rank(a)
            perm = joining.concat([make_tensor("Range", 0, rank - 2, 1), [rank - 1, rank - 2]], 0)
        return shapes.transpose(a, perm, conjugate=conjugate)


def eye(
    num_rows: Length,
    num_columns: Length | None = None,
    batch_shape: TensorLike | Sequence[Length] | None = None,
    dtype: DTypeLike = float32,
    name: str | None = None,
) -> Tensor:
    """An identity matrix, or one for each element of `batch_shape`."""
    with name_scope(name, "eye", [num_rows, num_columns, batch_shape]):
        sides = [num_rows, num_rows if num_columns is None else num_columns]
        batch = [] if batch_shape is None else batch_shape
        if first_tensor(sides) is None:
            if not all(isinstance(side, numbers.Integral | Dimension) for side in sides):
                raise TypeError("tf.eye takes integers or tensors for num_rows and num_columns.")
            shorter, is_square = min(sides), bool(sides[0] == sides[1])
        else:
            shorter, is_square = make_tensor("Minimum", *sides), num_columns is None
        if not isinstance(batch, TensorLike) and first_tensor([sides, batch]) is None:
            diagonal_shape: Operand = [*batch, shorter]
            shape: Operand | None = None if is_square else [*batch, *sides]
        else:
            batch = convert_to_tensor(batch, int32, "shape")
            diagonal_shape = joining.concat([batch, [shorter]], 0)
            shape = None if is_square else joining.concat([batch, sides], 0)
        ones = filling.ones(diagonal_shape, dtype)
        result = matrix_diag(ones) if shape is None else matrix_set_diag(filling.zeros(shape, dtype), ones)
        if isinstance(batch, Tensor):  # the sides may be of unknown rank, though they must be scalars
            result.set_shape(constant_value_as_shape(batch).concatenate([None, None]))
        return result
