"""Lets `tf.matmul` and the functions of `tf.linalg` take operators in the place of matrices."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from gpugraph.framework.dispatch import override
from gpugraph.ops.linalg import solvers
from gpugraph.ops.linalg.diagonals import matrix_diag_part
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.linalg.operators.base import LinearOperator


def _override(builder: Callable[..., Any], method: Callable[..., Any]) -> None:
    """Call `method` with all the builder's arguments, in order, if any of them is an operator."""
    signature = inspect.signature(builder)

    def replacement(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return method(*bound.args)

    override(builder, lambda argument: isinstance(argument, LinearOperator), replacement)


def _matmul(a: Any, b: Any, transpose_a: bool, transpose_b: bool, adjoint_a: bool, adjoint_b: bool, *rest: Any) -> Any:
    *sparse_hints, name = rest
    if transpose_a or transpose_b or any(sparse_hints):
        raise ValueError("A product with a LinearOperator takes adjoint_a and adjoint_b, and no other options.")
    if isinstance(a, LinearOperator):
        return a.matmul(b, adjoint_a, adjoint_b, name)
    return solvers.adjoint(b.matmul(a, not adjoint_b, not adjoint_a, name))


def _solve(matrix: Any, rhs: Any, adjoint: bool, name: str) -> Any:
    if not isinstance(matrix, LinearOperator):
        raise ValueError("rhs may be a LinearOperator only if matrix is one too.")
    return matrix.solve(rhs, adjoint, name=name)


def _diag_part(operator: LinearOperator, name: str, k: int, padding_value: object) -> Any:
    return operator.diag_part(name) if k == 0 else matrix_diag_part(operator.to_dense(), name, k)


_override(matmul, _matmul)
_override(solvers.matrix_solve, _solve)
_override(matrix_diag_part, _diag_part)
_override(solvers.adjoint, lambda a, name: a.adjoint(name))
_override(solvers.cholesky, lambda a, name: a.cholesky(name))
_override(solvers.matrix_determinant, lambda a, name: a.determinant(name))
_override(solvers.matrix_inverse, lambda a, adjoint, name: a.inverse(name).H if adjoint else a.inverse(name))
_override(solvers.trace, lambda a, name: a.trace(name))
