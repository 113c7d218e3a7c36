"""Products and linear systems with tridiagonal matrices."""

from __future__ import annotations

from ..host.twins import twinned
from ..registry import kernel, shape_text
from ..xp import Array, Namespace


def _require_fit(diagonals: Array, count: int, rhs: Array) -> None:
    if rhs.ndim < 2 or diagonals.shape != (*rhs.shape[:-2], count, rhs.shape[-2]):
        raise ValueError(
            f"Expected {count} diagonals as long as the columns of {shape_text(rhs.shape)}, "
            f"but got shape {shape_text(diagonals.shape)}"
        )


@kernel("TridiagonalMatMul")
def multiply(xp: Namespace, above: Array, main: Array, below: Array, rhs: Array) -> Array:
    for each in (above, main, below):
        _require_fit(each, 1, rhs)
    result = main[..., 0, :, None] * rhs
    result[..., 1:, :] += below[..., 0, 1:, None] * rhs[..., :-1, :]
    result[..., :-1, :] += above[..., 0, :-1, None] * rhs[..., 1:, :]
    return result


@kernel("TridiagonalSolve")
def solve(xp: Namespace, diagonals: Array, rhs: Array, *, partial_pivoting: bool) -> Array:
    _require_fit(diagonals, 3, rhs)
    if not rhs.size:
        return rhs.copy()
    solution = tridiagonal_solution(xp, diagonals, rhs, partial_pivoting)
    if solution is None:
        advice = "" if partial_pivoting else ", or it needs partial_pivoting"
        raise ValueError(f"The matrix is not invertible{advice}.")
    return solution


@twinned
def tridiagonal_solution(xp: Namespace, diagonals: Array, rhs: Array, partial_pivoting: bool) -> Array | None:
    """Gaussian elimination, a row at a time for the whole batch; None if a pivot is 0.

    Without pivoting, it is the Thomas algorithm.
    """
    order = rhs.shape[-2]
    # Each equation has three coefficients, from the first that is not yet eliminated, and then its right sides.
    equations = xp.moveaxis(xp.concatenate([xp.flip(diagonals, -2).swapaxes(-1, -2), rhs], -1), -2, 0).copy()
    equations[-1, ..., 2] = 0

    def drop_first_coefficient(equation: Array) -> None:
        equation[..., :2] = equation[..., 1:3].copy()
        equation[..., 2] = 0

    drop_first_coefficient(equations[0])
    for row in range(1, order):
        pair = equations[row - 1 : row + 1]
        if partial_pivoting:
            pair[...] = xp.where(abs(pair[0, ..., :1]) < abs(pair[1, ..., :1]), xp.flip(pair, 0), pair)
        pair[1] -= pair[1, ..., :1] / pair[0, ..., :1] * pair[0]
        drop_first_coefficient(pair[1])
    if (equations[..., 0] == 0).any():
        return None
    solution = xp.zeros((order + 2, *equations.shape[1:-1], rhs.shape[-1]), rhs.dtype)
    for row in reversed(range(order)):
        equation = equations[row]
        known = equation[..., 1:2] * solution[row + 1] + equation[..., 2:3] * solution[row + 2]
        solution[row] = (equation[..., 3:] - known) / equation[..., :1]
    return xp.moveaxis(solution[:order], 0, -2).copy()
