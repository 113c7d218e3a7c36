"""The backend's ways to make tensors and variables, to ask about them and to update them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from gpugraph.addons.keras.backend.sessions import sparse_value
from gpugraph.addons.keras.backend.settings import floatx
from gpugraph.autodiff import gradients as autodiff
from gpugraph.framework import conversion
from gpugraph.framework.scopes import init_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import as_shape
from gpugraph.framework.types import DTypeLike, Gradient, Operand, Scalar, ShapeLike
from gpugraph.networks.layers.context import NEW_VARIABLES
from gpugraph.ops.array import core, filling
from gpugraph.ops.array.selecting import where
from gpugraph.ops.io.printing import Print
from gpugraph.ops.linalg import diagonals
from gpugraph.ops.math.casts import cast
from gpugraph.ops.random import sampling
from gpugraph.ops.sparse.structure import sparse_placeholder, sparse_tensor_to_dense
from gpugraph.ops.state import assignments
from gpugraph.training.optimizers.moving_averages import assign_moving_average
from gpugraph.variables.variable import Constraint, Variable

_T = TypeVar("_T")
_Shaped = TensorLike | SparseTensor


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


def variable(
    value: Any, dtype: DTypeLike | None = None, name: str | None = None, constraint: Constraint | None = None
) -> Any:
    """A resource variable that `get_session` initializes. One of SciPy's sparse matrices gives a SparseTensor."""
    if hasattr(value, "tocoo"):
        return SparseTensor(*sparse_value(value))
    made = Variable(value, dtype=dtype or floatx(), name=name, constraint=constraint, use_resource=True)
    NEW_VARIABLES.get(made.graph).append(made)
    return made


def constant(
    value: Operand, dtype: DTypeLike | None = None, shape: Iterable[int] | None = None, name: str | None = None
) -> Tensor:
    """A constant, of `floatx` by default."""
    return conversion.constant(value, dtype or floatx(), shape, name or "Const")


def placeholder(
    shape: ShapeLike = None,
    ndim: int | None = None,
    dtype: DTypeLike | None = None,
    sparse: bool = False,
    name: str | None = None,
    ragged: bool = False,
) -> Any:
    """A tensor to feed, of `floatx` by default. Without a shape, `ndim` gives its rank."""
    if sparse and ragged:
        raise ValueError("A placeholder cannot be both sparse and ragged.")
    shape = [None] * ndim if ndim and not shape else shape
    if ragged:
        from gpugraph.ops.ragged import factories

        sizes = as_shape(shape).as_list()
        ragged_rank = max(axis for axis, size in enumerate(sizes) if size is None or axis == 0)
        return factories.placeholder(dtype or floatx(), ragged_rank, sizes[ragged_rank + 1 :], name)
    return (sparse_placeholder if sparse else core.placeholder)(dtype or floatx(), shape, name)


def _held(value: Tensor, name: str | None) -> TensorLike:
    is_known = value.shape.rank is not None and all(value.shape.as_list())
    return variable(value, value.dtype, name) if is_known else value


def zeros(shape: Operand, dtype: DTypeLike | None = None, name: str | None = None) -> TensorLike:
    """A variable of zeros; a tensor, if the shape is known only in a run."""
    with init_scope():
        return _held(filling.zeros(shape, dtype or floatx(), name), name)


def ones(shape: Operand, dtype: DTypeLike | None = None, name: str | None = None) -> TensorLike:
    """A variable of ones; a tensor, if the shape is known only in a run."""
    with init_scope():
        return _held(filling.ones(shape, dtype or floatx(), name), name)


def eye(size: int, dtype: DTypeLike | None = None, name: str | None = None) -> Variable:
    """A variable that holds the identity matrix."""
    return variable(diagonals.eye(size, dtype=dtype or floatx()), dtype, name)


def zeros_like(x: Operand, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Zeros in the shape of `x`."""
    return filling.zeros_like(x, dtype, name)


def ones_like(x: Operand, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Ones in the shape of `x`."""
    return filling.ones_like(x, dtype, name)


def arange(start: Scalar, stop: Operand | None = None, step: Operand = 1, dtype: DTypeLike = "int32") -> Tensor:
    """The numbers from `start` up to `stop`, or from 0 up to `start`."""
    if stop is None and not isinstance(start, TensorLike):
        start = max(start, 0)
    numbers = filling.range_(start, stop, step, name="arange")
    return numbers if dtype == "int32" else cast(numbers, dtype)


def _seed(seed: int | None) -> int:
    """Without a seed of its own, an op takes one from NumPy's generator, so that `np.random.seed` fixes it."""
    return int(np.random.randint(10**7)) if seed is None else seed


def random_normal(
    shape: Operand, mean: Operand = 0.0, stddev: Operand = 1.0, dtype: DTypeLike | None = None, seed: int | None = None
) -> Tensor:
    """Normally distributed numbers."""
    return sampling.random_normal(shape, mean, stddev, dtype or floatx(), _seed(seed))


def truncated_normal(
    shape: Operand, mean: Operand = 0.0, stddev: Operand = 1.0, dtype: DTypeLike | None = None, seed: int | None = None
) -> Tensor:
    """Normally distributed numbers, within two standard deviations of the mean."""
    return sampling.truncated_normal(shape, mean, stddev, dtype or floatx(), _seed(seed))


def random_uniform(
    shape: Operand,
    minval: Operand = 0.0,
    maxval: Operand = 1.0,
    dtype: DTypeLike | None = None,
    seed: int | None = None,
) -> Tensor:
    """Uniform numbers from `minval` up to `maxval`."""
    return sampling.random_uniform(shape, minval, maxval, dtype or floatx(), _seed(seed))


def random_binomial(shape: Operand, p: Scalar = 0.0, dtype: DTypeLike | None = None, seed: int | None = None) -> Tensor:
    """Ones with probability `p`, and otherwise zeros."""
    dtype = dtype or floatx()
    is_one = sampling.random_uniform(shape, dtype=dtype, seed=_seed(seed)) <= p
    return where(is_one, filling.ones(shape, dtype), filling.zeros(shape, dtype))


def random_uniform_variable(
    shape: Operand,
    low: float,
    high: float,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    seed: int | None = None,
) -> Variable:
    """A variable that starts with uniform numbers."""
    seed = int(np.random.randint(10**9)) if seed is None else seed
    return variable(random_uniform(shape, low, high, dtype, seed), dtype, name)


def random_normal_variable(
    shape: Operand,
    mean: float,
    scale: float,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    seed: int | None = None,
) -> Variable:
    """A variable that starts with normally distributed numbers."""
    seed = int(np.random.randint(10**9)) if seed is None else seed
    return variable(random_normal(shape, mean, scale, dtype, seed), dtype, name)


def update(x: Variable, new_x: Operand) -> TensorLike:
    """The op that sets a variable."""
    return assignments.assign(x, new_x)


def update_add(x: Variable, increment: Operand) -> TensorLike:
    """The op that adds to a variable."""
    return assignments.assign_add(x, increment)


def update_sub(x: Variable, decrement: Operand) -> TensorLike:
    """The op that subtracts from a variable."""
    return assignments.assign_sub(x, decrement)


def moving_average_update(x: Variable, value: Operand, momentum: Scalar) -> TensorLike:
    """The op that moves an average towards `value`, corrected for its start at zero."""
    return assign_moving_average(x, value, momentum)


def gradients(loss: Tensor, variables: Operand) -> list[Gradient | None]:
    """The gradient of `loss` by each variable, computed where the forward ops are."""
    return autodiff.gradients(loss, variables, colocate_gradients_with_ops=True)


def stop_gradient(variables: Operand | Sequence[Operand]) -> Tensor | list[Tensor]:
    """A tensor, or each of a list, as a constant to `gradients`."""
    if isinstance(variables, list | tuple):
        return [core.stop_gradient(each) for each in variables]
    return core.stop_gradient(variables)


def print_tensor(x: Tensor, message: str = "") -> Tensor:
    """`x`, which is printed after `message` whenever it is computed."""
    return Print(x, [x], message)
