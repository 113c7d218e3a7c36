"""Ops that TF 1.15 runs but never builds: they come from `raw_ops`, or in the files of later versions."""

from __future__ import annotations

from gpugraph.devices.kernels.linalg.bands import Band
from gpugraph.devices.kernels.linalg.einsum import subscripts
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant
from gpugraph.framework.dtypes import BOOL, NUMBERS
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, ShapeLike
from gpugraph.ops.array.filling import zeros_like
from gpugraph.ops.array.shapes import static_int
from gpugraph.ops.linalg.matmul import matrix_sizes

_ELEMENT_TYPES = {"T": NUMBERS | BOOL}


def _static_band(k: Tensor) -> Band | None:
    k.shape.with_rank_at_most(1)
    known = constant_value(k)
    return None if known is None else Band.of(known)


def _from_band_shape(op: Operation) -> ShapeLike:
    packed, k, num_rows, num_cols, padding = op.inputs
    sizes_of_rank(padding, 0)
    band = _static_band(k)
    if not packed.shape.with_rank_at_least(1) or band is None:
        return None
    for count in band.counts:
        merged_size(packed.shape.with_rank_at_least(2)[-2].value, count)
    longest, rows, columns = packed.shape[-1].value, static_int(num_rows, "num_rows"), static_int(num_cols, "num_cols")
    sides = (None, None) if longest is None or rows is None or columns is None else band.sides(longest, rows, columns)
    return packed.shape[: -1 - len(band.counts)].concatenate(sides)


def _packed_shape(matrices: Tensor, k: Tensor) -> ShapeLike:
    batch, rows, columns = matrix_sizes(matrices)
    band = _static_band(k)
    if band is None:
        return None
    return batch.concatenate([*band.counts, None if rows is None or columns is None else band.longest(rows, columns)])


def _band_of_shape(op: Operation) -> ShapeLike:
    sizes_of_rank(op.inputs[2], 0)
    return _packed_shape(*op.inputs[:2])


def _with_band_shape(op: Operation) -> ShapeLike:
    matrices, packed, k = op.inputs
    packed.shape.with_rank_at_least(1).merge_with(_packed_shape(matrices, k))
    return matrices.shape


def _band_of(matrices: Tensor, k: Tensor) -> Tensor:
    return make_tensor("MatrixDiagPartV2", matrices, k, constant(0, matrices.dtype))


def _with_band_gradients(op: Operation, grad: Tensor) -> InputGradients:
    _, packed, k = op.inputs
    return [make_tensor("MatrixSetDiagV2", grad, zeros_like(packed), k), _band_of(grad, k), None]


def _einsum_shape(op: Operation) -> ShapeLike:
    if any(each.shape.rank is None for each in op.inputs):
        output = op.attrs["equation"].partition("->")[2]
        return None if "..." in output else [None] * len(output)
    found = subscripts(op.attrs["equation"], [each.shape.as_list() for each in op.inputs])
    return [found.sizes[label] for label in found.output]


define(
    "MatrixDiagV2",
    "diagonal: T, k: int32, num_rows: int32, num_cols: int32, padding_value: T",
    "output: T",
    _ELEMENT_TYPES,
    shape=_from_band_shape,
    grad=lambda op, grad: [_band_of(grad, op.inputs[1]), None, None, None, None],
)
define(
    "MatrixDiagPartV2",
    "input: T, k: int32, padding_value: T",
    "diagonal: T",
    _ELEMENT_TYPES,
    shape=_band_of_shape,
    grad=lambda op, grad: [make_tensor("MatrixSetDiagV2", zeros_like(op.inputs[0]), grad, op.inputs[1]), None, None],
)
define(
    "MatrixSetDiagV2",
    "input: T, diagonal: T, k: int32",
    "output: T",
    _ELEMENT_TYPES,
    shape=_with_band_shape,
    grad=_with_band_gradients,
)
define("Einsum", "inputs: N*T", "output: T", {"equation": str, "T": NUMBERS}, shape=_einsum_shape)
