"""The exponential, the logarithm, the square root, the pseudo-inverse and the rank of matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import with_dependencies
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.selecting import where, where_v2
from gpugraph.ops.control_flow.assertions import assert_rank_at_least
from gpugraph.ops.control_flow.loops import while_loop
from gpugraph.ops.linalg import solvers
from gpugraph.ops.linalg.decompositions import svd
from gpugraph.ops.linalg.diagonals import eye, matrix_transpose
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math import arithmetic, elementary
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import less
from gpugraph.ops.math.factories import conjugated
from gpugraph.ops.math.reductions import reduce_max, reduce_sum

# By degree, the largest 1-norm at which a Padé approximant of the exponential is as exact as the dtype. From Higham,
# "The scaling and squaring method for the matrix exponential revisited" (2005).
_SINGLE_LIMITS = {3: 4.258730016922831e-1, 5: 1.880152677804762, 7: 3.925724783138660}
_DOUBLE_LIMITS = {
    3: 1.495585217958292e-2,
    5: 2.539398330063230e-1,
    7: 9.504178996162932e-1,
    9: 2.097847961257068,
    13: 5.371920351148152,
}


def _square_root_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    """Solves the Sylvester equation `S.H @ X + X @ S.H = grad` as one linear system in the elements of `X`."""
    root = conjugated(op.outputs[0])
    shape = shapes.shape(root)
    batch, order = shape[:-2], shape[-1]
    identity = eye(order, dtype=root.dtype)
    from_left = matrix_transpose(root)[..., :, None, :, None] * identity[:, None, :]
    from_right = identity[:, None, :, None] * root[..., None, :, None, :]
    system = shapes.reshape(from_left + from_right, concat([batch, [order * order, order * order]], 0))
    solution = solvers.matrix_solve(system, shapes.reshape(grad, concat([batch, [order * order, 1]], 0)))
    return [shapes.reshape(solution, shape)]


define("MatrixLogarithm", "input: T", "output: T", {"T": dtypes.COMPLEX}, shape=solvers.square_shape)
define(
    "MatrixSquareRoot",
    "input: T",
    "output: T",
    {"T": dtypes.INEXACT},
    shape=solvers.square_shape,
    grad=_square_root_gradient,
)


def matrix_logarithm(input: Operand, name: str | None = None) -> Tensor:
    """The principal logarithm of each complex matrix; NaN for a singular one. It needs the extra `scipy`."""
    return make_tensor("MatrixLogarithm", input, name=name)


def matrix_square_root(input: Operand, name: str | None = None) -> Tensor:
    """The principal square root of each matrix; NaN if a real one has no real root. It needs the extra `scipy`."""
    return make_tensor("MatrixSquareRoot", input, name=name)


def _pade_terms(a: Tensor, degree: int) -> tuple[Tensor, Tensor]:
    """The odd and the even terms of the numerator. The denominator is their difference."""
    b = [constant(float(math.perm(2 * degree - k, degree) // math.factorial(k)), a.dtype) for k in range(degree)]
    powers = {0: eye(shapes.shape(a)[-2], batch_shape=shapes.shape(a)[:-2], dtype=a.dtype), 2: matmul(a, a)}
    highest = 6 if degree == 13 else degree - 1
    for exponent in range(4, highest + 1, 2):
        powers[exponent] = matmul(powers[exponent - 2], powers[2])

    def series(total: Tensor, shift: int, exponents: Sequence[int]) -> Tensor:
        for exponent in exponents:
            total += b[exponent + shift] * powers[exponent]
        return total

    if degree == 13:  # the sixth power is factored out of the high terms
        odd = matmul(a, series(matmul(powers[6], series(powers[6], 7, (4, 2))), 1, (6, 4, 2, 0)))
        return odd, series(matmul(powers[6], series(b[12] * powers[6], 6, (4, 2))), 0, (6, 4, 2, 0))
    lower = range(highest - 2, -1, -2)
    return matmul(a, series(powers[highest], 1, lower)), series(b[highest] * powers[highest], 0, lower)


def _chosen(norms: Tensor, limits: Sequence[float], candidates: Sequence[Tensor]) -> Tensor:
    """For each matrix, the first candidate whose limit its norm is below, or else the last."""
    if not limits:
        return candidates[0]
    is_enough = less(norms, constant(limits[0], norms.dtype))
    return where(is_enough, candidates[0], _chosen(norms, limits[1:], candidates[1:]))


def matrix_exponential(input: Operand, name: str | None = None) -> Tensor:
    """The exponential of each matrix, by scaling and squaring."""
    with name_scope(name, "matrix_exponential", [input]):
        x = convert_to_tensor(input, name="input")
        if x.dtype.base_dtype not in dtypes.INEXACT:
            raise ValueError(f"expm takes floating or complex matrices, not {x.dtype.name}.")
        if solvers.square_sizes(x)[1] == 0:
            return x
        batch = x.shape[:-2]
        batch_sizes = None if batch.is_fully_defined() else shapes.shape(x)[:-2]
        a = shapes.reshape(x, concat([[-1], shapes.shape(x)[-2:]], 0))
        norms = reduce_max(reduce_sum(arithmetic.abs(a), shapes.size(shapes.shape(a)) - 2), -1)

        def real(value: float) -> Tensor:
            return constant(value, norms.dtype)

        by_degree = _DOUBLE_LIMITS if norms.dtype is dtypes.float64 else _SINGLE_LIMITS
        *degrees, top_degree = by_degree
        *limits, top_limit = by_degree.values()
        doublings = elementary.log(norms / real(top_limit)) / elementary.log(real(2.0))
        squarings = arithmetic.maximum(arithmetic.floor(doublings), 0)
        terms = [_pade_terms(a, degree) for degree in degrees]
        scales = arithmetic.pow(constant(2.0, a.dtype), cast(squarings, a.dtype))
        terms.append(_pade_terms(a / scales[..., None, None], top_degree))
        odd, even = (_chosen(norms, limits, candidates) for candidates in zip(*terms, strict=True))
        numerator = odd + even
        result = solvers.matrix_solve(-odd + even, numerator)
        most = reduce_max(squarings)

        def squared(step: Tensor, power: Tensor) -> tuple[Tensor, Tensor]:
            return step + 1, where(less(step, squarings), matmul(power, power), power)

        _, result = while_loop(lambda step, _: less(step, most), squared, [real(0.0), result])
        if x.shape.is_fully_defined():
            return shapes.reshape(result, x.shape)
        leading = batch if batch_sizes is None else batch_sizes
        return shapes.reshape(result, concat([convert_to_tensor(leading, dtypes.int32), shapes.shape(result)[-2:]], 0))


def _real_matrices(a: Operand, validate_args: bool) -> tuple[Tensor, float]:
    """The matrices, and the spacing of their dtype at 1."""
    a = convert_to_tensor(a, name="a", dtype_hint=dtypes.float32)
    if not a.dtype.is_floating:
        raise TypeError(f"'a' must have a floating dtype, not {a.dtype.name}.")
    if not a.shape.with_rank_at_least(2) and validate_args:
        a = with_dependencies([assert_rank_at_least(a, 2, message="'a' has too few axes for a matrix.")], a)
    return a, float(np.finfo(a.dtype.as_numpy_dtype).eps)


def matrix_rank(a: Operand, tol: Operand | None = None, validate_args: bool = False, name: str | None = None) -> Tensor:
    """How many singular values of each matrix exceed `tol`, which by default is the largest one's rounding error."""
    with name_scope(name, "matrix_rank", [a, tol]):
        a, epsilon = _real_matrices(a, validate_args)
        values = svd(a, compute_uv=False)
        if tol is None:
            sides = a.shape[-2:]
            longer = np.max(sides.as_list()) if sides.is_fully_defined() else reduce_max(shapes.shape(a)[-2:])
            tol = epsilon * cast(longer, a.dtype) * reduce_max(values, -1, keepdims=True)
        return reduce_sum(cast(values > tol, dtypes.int32), -1)


def pinv(a: Operand, rcond: Operand | None = None, validate_args: bool = False, name: str | None = None) -> Tensor:
    """The Moore-Penrose inverse of each matrix. Singular values up to `rcond` times the largest count as zero."""
    with name_scope(name, "pinv", [a, rcond]):
        a, epsilon = _real_matrices(a, validate_args)
        if rcond is None:
            rows, columns = (a.shape[axis].value or shapes.shape(a)[axis] for axis in (-2, -1))
            is_known = isinstance(rows, int) and isinstance(columns, int)
            longer = max(rows, columns) if is_known else cast(arithmetic.maximum(rows, columns), a.dtype)
            rcond = 10.0 * longer * epsilon
        rcond = convert_to_tensor(rcond, a.dtype, "rcond")
        values, u, v = svd(a)
        is_kept = values > shapes.expand_dims(rcond * reduce_max(values, -1), -1)
        return matmul(v / shapes.expand_dims(where_v2(is_kept, values, math.inf), -2), u, adjoint_b=True)
