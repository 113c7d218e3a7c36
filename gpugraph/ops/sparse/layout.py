"""The rarer ways to shape sparse tensors."""

from __future__ import annotations

from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import constant, convert_to_tensor, required
from gpugraph.framework.dtypes import ANY, float32, int64
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.sparse_tensor import SparseLike, SparseTensor
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.ops.array import core, filling, gathering, joining, partitions, selecting, shapes
from gpugraph.ops.array.slicing import slice_
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math import arithmetic, casts, reductions
from gpugraph.ops.sparse.structure import as_sparse


def _split_shapes(op: Operation) -> list[ShapeLike]:
    shape = op.inputs[3].shape
    count = op.attrs["num_split"]
    return [*[[None, shape.num_elements()]] * count, *[[None]] * count, *[shape] * count]


define(
    "SparseSplit",
    "split_dim: int64, indices: int64, values: T, shape: int64",
    "output_indices: num_split*int64, output_values: num_split*T, output_shape: num_split*int64",
    {"num_split": int, "T": ANY},
    shape=_split_shapes,
)


class _KeywordRequired:
    """The default of a first parameter that is only there to refuse positional arguments."""

    def __repr__(self) -> str:
        return "KeywordRequired()"


_BY_KEYWORD = _KeywordRequired()


def sparse_split(
    keyword_required: object = _BY_KEYWORD,
    sp_input: SparseLike | None = None,
    num_split: int | None = None,
    axis: Operand | None = None,
    name: str | None = None,
    split_dim: Operand | None = None,
) -> list[SparseTensor]:
    """`num_split` parts along an axis, of which the first ones are longer if need be. It takes keywords only."""
    if keyword_required is not _BY_KEYWORD:
        raise ValueError("Keyword arguments are required: write sparse_split(sp_input=..., num_split=..., axis=...).")
    source = required(sp_input, "sp_input")
    count = required(num_split, "num_split")
    axis = required(shapes.either_keyword("axis", axis, "split_dim", split_dim), "axis")
    if count < 1:
        raise ValueError(f"num_split must be at least 1, not {count}.")
    parts = apply_op("SparseSplit", axis, *as_sparse(source)._components(), num_split=count, name=name)
    return [SparseTensor(*parts[index::count]) for index in range(count)]


def sparse_reset_shape(sp_input: SparseLike, new_shape: Operand | None = None) -> SparseTensor:
    """The same elements in a dense shape that is no smaller, or by default in the smallest that holds them."""
    x = as_sparse(sp_input)
    indices, values, old = map(core.identity, x._components())
    if new_shape is None:
        last = reductions.reduce_max(indices, 0)
        zero = constant(0, int64)
        return SparseTensor(indices, values, arithmetic.maximum(zero, arithmetic.add(last, filling.ones_like(old))))
    new = convert_to_tensor(new_shape)
    new.shape.with_rank(1).assert_is_compatible_with(old.shape)
    new = casts.cast(new, int64)
    sizes = constant_value(new)
    if sizes is not None and x.shape.is_fully_defined():
        if (sizes < x.shape.as_list()).any():
            raise ValueError(f"The new shape {sizes.tolist()} is smaller than {x.shape} in some dimension.")
        return SparseTensor(indices, values, sizes)
    new = core.with_dependencies([assertions.assert_equal(shapes.shape(old), shapes.shape(new))], new)
    return SparseTensor(indices, values, core.with_dependencies([assertions.assert_less_equal(old, new)], new))


def sparse_expand_dims(sp_input: SparseLike, axis: Operand | None = None, name: str | None = None) -> SparseTensor:
    """The same elements with a new dimension of size 1, by default the last."""
    x = as_sparse(sp_input)
    with name_scope(name, "expand_dims", x._components()):
        rank = x.dense_shape.shape.num_elements()
        axis = convert_to_tensor(-1 if axis is None else axis, name="axis")
        axis = selecting.where_v2(axis >= 0, axis, axis + (shapes.size(x.dense_shape) if rank is None else rank) + 1)
        column = filling.zeros([shapes.shape(x.indices)[0], 1], int64)
        before = slice_(x.indices, [0, 0], [-1, axis])
        indices = joining.concat([before, column, slice_(x.indices, [0, axis], [-1, -1])], 1)
        outer, inner = slice_(x.dense_shape, [0], [axis]), slice_(x.dense_shape, [axis], [-1])
        shape = joining.concat([outer, constant([1], int64, name="new_shape"), inner], 0)
        return SparseTensor(indices, x.values, shape)


def _size(value: Operand, name: str) -> Tensor:
    return casts.cast(value, int64) if isinstance(value, TensorLike) else convert_to_tensor(value, int64, name)


def sparse_eye(
    num_rows: Operand, num_columns: Operand | None = None, dtype: DTypeLike = float32, name: str | None = None
) -> SparseTensor:
    """A sparse matrix with ones on its diagonal."""
    with name_scope(name, "eye", [num_rows, num_columns]):
        rows = _size(num_rows, "num_rows")
        columns = rows if num_columns is None else _size(num_columns, "num_columns")
        count = arithmetic.minimum(rows, columns)
        diagonal = filling.range_(count, dtype=int64)
        return SparseTensor(joining.stack([diagonal, diagonal], 1), filling.ones(count, dtype), [rows, columns])


def sparse_mask(a: IndexedSlices, mask_indices: Operand, name: str | None = None) -> IndexedSlices:
    """The slices of `a` whose indices are not among `mask_indices`."""
    with name_scope(name, "sparse_mask", [a, mask_indices]) as scope:
        indices, kept = partitions.setdiff1d(a.indices, mask_indices)
        return IndexedSlices(gathering.gather(a.values, kept, name=scope), indices, a.dense_shape)
