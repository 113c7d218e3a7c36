"""Operations on sets, which are the rows along the last axis of a dense or a sparse tensor."""

from __future__ import annotations

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dtypes import int8, int16, int32, int64, string, uint8, uint16
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank
from gpugraph.framework.sparse_tensor import SparseLike, SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, ShapeLike
from gpugraph.ops.sparse.structure import as_sparse, convert_to_tensor_or_sparse_tensor

_MEMBERS = frozenset({int8, int16, int32, int64, uint8, uint16, string})


def _result_shapes(op: Operation) -> list[ShapeLike]:
    dense_count = op.type.count("Dense")
    dense = [each.shape.with_rank_at_least(2) for each in op.inputs[:dense_count]]
    ranks = [each.rank for each in dense] + [sizes_of_rank(each, 1)[0] for each in op.inputs[dense_count + 2 :: 3]]
    rank = merged_size(*ranks)
    if rank is not None and rank < 2:
        raise ValueError(f"A tensor of sets needs at least 2 dimensions, not {rank}")
    if dense_count == 2 and all(dense):
        dense[0][:-1].assert_is_compatible_with(dense[1][:-1])
    return [[None, rank], [None], [rank]]


def _sparse_inputs(name: str) -> str:
    return f"{name}_indices: int64, {name}_values: T, {name}_shape: int64"


for _type, _inputs in {
    "DenseToDenseSetOperation": "set1: T, set2: T",
    "DenseToSparseSetOperation": f"set1: T, {_sparse_inputs('set2')}",
    "SparseToSparseSetOperation": f"{_sparse_inputs('set1')}, {_sparse_inputs('set2')}",
}.items():
    define(
        _type,
        _inputs,
        _sparse_inputs("result"),
        {"set_operation": str, "validate_indices": True, "T": _MEMBERS},
        shape=_result_shapes,
        grad=NOT_DIFFERENTIABLE,
    )
define(
    "SetSize",
    _sparse_inputs("set"),
    "size: int32",
    {"validate_indices": True, "T": _MEMBERS},
    shape=lambda op: None,
    grad=NOT_DIFFERENTIABLE,
)


def _combined(
    a: Operand | SparseLike, b: Operand | SparseLike, operation: str, swapped: str, validate_indices: bool
) -> SparseTensor:
    """The result of `operation`, which is called `swapped` with its operands in the other order."""
    operands = [convert_to_tensor_or_sparse_tensor(a, name="a"), convert_to_tensor_or_sparse_tensor(b, name="b")]
    if isinstance(operands[0], SparseTensor) and isinstance(operands[1], Tensor):
        operands.reverse()
        operation = swapped
    kinds = ["Dense" if isinstance(each, Tensor) else "Sparse" for each in operands]
    inputs = [part for each in operands for part in ([each] if isinstance(each, Tensor) else each._components())]
    op_type = "{}To{}SetOperation".format(*kinds)
    return SparseTensor(*apply_op(op_type, *inputs, set_operation=operation, validate_indices=validate_indices))


def set_union(a: Operand | SparseLike, b: Operand | SparseLike, validate_indices: bool = True) -> SparseTensor:
    """The members of either set of each pair, in ascending order."""
    return _combined(a, b, "union", "union", validate_indices)


def set_intersection(a: Operand | SparseLike, b: Operand | SparseLike, validate_indices: bool = True) -> SparseTensor:
    """The members of both sets of each pair, in ascending order."""
    return _combined(a, b, "intersection", "intersection", validate_indices)


def set_difference(
    a: Operand | SparseLike, b: Operand | SparseLike, aminusb: bool = True, validate_indices: bool = True
) -> SparseTensor:
    """The members of each set of `a` that its partner in `b` lacks, or without `aminusb` the reverse."""
    operation, swapped = ("a-b", "b-a") if aminusb else ("b-a", "a-b")
    return _combined(a, b, operation, swapped, validate_indices)


def set_size(a: SparseLike, validate_indices: bool = True) -> Tensor:
    """The number of distinct members of each set."""
    return make_tensor("SetSize", *as_sparse(a)._components(), validate_indices=validate_indices)
