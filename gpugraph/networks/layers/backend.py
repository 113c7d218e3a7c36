"""The queries of `tf.keras.backend`, which programs use on tensors without building a Keras model."""

from __future__ import annotations

import math
from typing import TypeVar

from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.sparse.structure import sparse_tensor_to_dense
from gpugraph.variables.variable import Variable

_T = TypeVar("_T")
_Shaped = Tensor | SparseTensor | Variable


def epsilon() -> float:
    """The small number that keeps divisions and logarithms finite."""
    return 1e-7


def floatx() -> str:
    """The name of the dtype that layers have by default."""
    return "float32"


def is_sparse(tensor: object) -> bool:
    """Whether `tensor` is a SparseTensor."""
    return isinstance(tensor, SparseTensor)


def to_dense(tensor: SparseTensor | _T) -> Tensor | _T:
    """A SparseTensor with its zeros filled in; anything else as it is."""
    return sparse_tensor_to_dense(tensor) if isinstance(tensor, SparseTensor) else tensor


def int_shape(x: _Shaped) -> tuple[int | None, ...] | None:
    """The static shape, with None for an unknown size; None if the rank is unknown. An array gives its shape."""
    if isinstance(x.shape, tuple):
        return x.shape
    return None if x.shape.rank is None else tuple(x.shape.as_list())


def ndim(x: _Shaped) -> int | None:
    """The rank, if it is known."""
    return x.shape.rank


def dtype(x: _Shaped) -> str:
    """The name of the dtype, without a variable's `_ref`."""
    return x.dtype.base_dtype.name


def count_params(x: _Shaped) -> int:
    """The number of elements, which the static shape must give."""
    if not x.shape.is_fully_defined():
        raise ValueError(f"count_params needs a shape that is fully known, but got {x.shape}.")
    return math.prod(int(size) for size in x.shape)
