"""Array ops that TF's builders seldom or no longer add, but that its stored graphs and generated functions have."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpugraph.devices.kernels.array.blocks import batched_sizes, unbatched_sizes
from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import ANY, INDICES
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import normalized_axis, sizes, sizes_of_rank, unchanged_shape
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand, ShapeLike
from gpugraph.ops.array import shapes


def _define_square_blocks(op_type: str, inverse: str, margins: str, result_sizes: Callable[..., ShapeLike]) -> None:
    def shape(op: Operation) -> ShapeLike:
        size = op.attrs["block_size"]
        if size < 2:
            raise ValueError(f"block_size must be at least 2, not {size}")
        op.inputs[1].shape.assert_is_compatible_with([2, 2])
        amounts = constant_value(op.inputs[1])
        return result_sizes(sizes_of_rank(op.inputs[0], 4), [size] * 2, None if amounts is None else amounts.tolist())

    define(
        op_type,
        f"input: T, {margins}",
        "output: T",
        {"T": ANY, margins.split()[1]: shapes.INDEX_TYPE, "block_size": int},
        shape=shape,
        grad=lambda op, grad: [make_tensor(f"{inverse}ND", grad, [op.attrs["block_size"]] * 2, op.inputs[1]), None],
    )


def _distinct_slices_shapes(op: Operation) -> Sequence[ShapeLike]:
    known, axes = sizes(op.inputs[0]), constant_value(op.inputs[1])
    if known is None or axes is None or axes.size > 1:
        return [None, [None], [None]]
    axis = normalized_axis(axes.item() if axes.size else 0, len(known))
    return [(*known[:axis], None, *known[axis + 1 :]), [known[axis]], [None]]


def _rows_shape(op: Operation) -> TensorShape:
    shape = op.attrs["shape"]
    if not shape.is_fully_defined() or shape[:1] != [len(op.inputs)]:
        raise ValueError(f"The shape {shape} must be fully known, with a row for each of {len(op.inputs)} values")
    for each in op.inputs:
        each.shape.assert_is_compatible_with([1, *shape[1:]])
    return shape


def _define_identity(op_type: str, kind: str = "T") -> None:
    define(
        op_type,
        f"input: {kind}",
        f"output: {kind}",
        {"T": ANY},
        shape=unchanged_shape,
        grad=lambda op, grad: [grad],
        sparse_grad=True,
        kernel="Identity",
    )


_define_square_blocks("SpaceToBatch", "BatchToSpace", "paddings: Tpaddings", batched_sizes)
_define_square_blocks("BatchToSpace", "SpaceToBatch", "crops: Tidx", unbatched_sizes)
_define_identity("GuaranteeConst")
_define_identity("DebugGradientIdentity")
_define_identity("DebugGradientRefIdentity", "Ref(T)")
for _op_type, _counts in (("UniqueV2", ""), ("UniqueWithCountsV2", ", count: out_idx")):
    define(
        _op_type,
        "x: T, axis: Taxis",
        f"y: T, idx: out_idx{_counts}",
        {"T": ANY, "Taxis": one_of(INDICES, dtypes.int64), "out_idx": shapes.INDEX_TYPE},
        shape=_distinct_slices_shapes,
    )
define("TileGrad", "input: T, multiples: int32", "output: T", {"T": dtypes.NUMBERS})
define("ParallelConcat", "values: N*T", "output: T", {"T": ANY, "shape": TensorShape}, shape=_rows_shape)
define(
    "PlaceholderV2",
    "",
    "output: dtype",
    {"dtype": ANY, "shape": TensorShape},
    shape=lambda op: op.attrs["shape"],
    stateful=True,
    kernel="Placeholder",
)


def guarantee_const(input: Operand, name: str | None = None) -> Tensor:
    """`input`, with the caller's promise that it is the same in every run. Nothing here relies on the promise."""
    return make_tensor("GuaranteeConst", input, name=name)


def parallel_stack(values: Sequence[Operand], name: str | None = "parallel_stack") -> Tensor:
    """`stack` along the first axis, for tensors of a fully known shape. It has no gradient."""
    with name_scope(name):
        shape = TensorShape([len(values)]).concatenate(convert_to_tensor(values[0]).shape)
        return make_tensor("ParallelConcat", [shapes.expand_dims(each, 0) for each in values], shape=shape)
