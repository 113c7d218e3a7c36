"""Shape rules that many ops share, and the pieces that others are written from."""

from __future__ import annotations

from functools import reduce
from itertools import zip_longest

from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import SCALAR, UNKNOWN, Sizes, TensorShape


def sizes(tensor: Tensor) -> Sizes | None:
    """A tensor's static sizes, each an int or None; None if even the rank is unknown."""
    return tensor._shape._sizes


def sizes_of_rank(tensor: Tensor, rank: int) -> Sizes:
    """The static sizes of a tensor that must have `rank` dimensions."""
    known = sizes(tensor)
    if known is not None and len(known) != rank:
        raise ValueError(f"An input has rank {len(known)}, where the op needs rank {rank}")
    return (None,) * rank if known is None else known


def merged_size(a: int | None, b: int | None) -> int | None:
    """The one size that two dimensions must share."""
    if a is not None and b is not None and a != b:
        raise ValueError(f"Dimensions must be equal: got {a} and {b}")
    return b if a is None else a


def normalized_axis(axis: int, rank: int) -> int:
    """An axis counted from the front."""
    if not -rank <= axis < rank:
        raise ValueError(f"Invalid axis {axis} for a tensor of {rank} dimensions")
    return int(axis) % rank


def broadcast_shapes(a: TensorShape, b: TensorShape) -> TensorShape:
    """The shape of an elementwise result."""
    if a._sizes is None or b._sizes is None:
        return UNKNOWN
    if a._sizes == b._sizes or not b._sizes:
        return a
    pairs = zip_longest(reversed(a._sizes), reversed(b._sizes), fillvalue=1)
    return TensorShape([y if x == 1 else x if y == 1 else merged_size(x, y) for x, y in pairs][::-1])


def unchanged_shape(op: Operation) -> TensorShape:
    """The output is shaped as the first input."""
    return op.inputs[0]._shape


def same_shape(op: Operation) -> TensorShape:
    """The inputs and the output all have one shape."""
    return reduce(TensorShape.merge_with, (tensor._shape for tensor in op.inputs))


def broadcast_shape(op: Operation) -> TensorShape:
    """The inputs broadcast against each other."""
    return reduce(broadcast_shapes, (tensor._shape for tensor in op.inputs))


def scalar_shape(op: Operation) -> TensorShape:
    """The output is a scalar."""
    return SCALAR
