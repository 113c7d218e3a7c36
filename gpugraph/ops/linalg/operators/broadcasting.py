"""Linear systems whose matrices and right-hand sides have batch axes that broadcast."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import broadcast_shapes
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.joining import concat
from gpugraph.ops.linalg import solvers


def broadcast_matrix_batch_dims(batch_matrices: Sequence[Operand], name: str | None = None) -> list[Tensor]:
    """Batches of matrices, repeated so that all have one batch shape."""
    with name_scope(name, "broadcast_matrix_batch_dims", batch_matrices):
        matrices = [convert_to_tensor(each) for each in batch_matrices]
        batches = [each.shape.with_rank_at_least(2)[:-2] for each in matrices]
        if len(matrices) < 2:
            return matrices
        static = reduce(broadcast_shapes, batches)

        def repeated(x: Tensor, batch: Operand) -> Tensor:
            return shapes.broadcast_to(x, concat([batch, shapes.shape(x)[-2:]], 0))

        if static.is_fully_defined():
            return [x if x.shape[:-2] == static else repeated(x, static.as_list()) for x in matrices]
        batch = reduce(shapes.broadcast_dynamic_shape, (shapes.shape(x)[:-2] for x in matrices))
        return [repeated(x, batch) for x in matrices]


def _is_worth_folding(matrix: Tensor, rhs: Tensor, extra_rank: int) -> bool:
    order, columns, copies = matrix.shape[-1].value, rhs.shape[-1].value, rhs.shape[:extra_rank].num_elements()
    return order is None or columns is None or copies is None or (copies > 1 and order > columns)


def _solved(solve: Callable[..., Tensor], matrix: Operand, rhs: Operand, adjoint: bool) -> Tensor:
    """Leading axes that only `rhs` has become more columns, where that is cheaper than copies of the matrix."""
    matrix = convert_to_tensor(matrix, name="matrix")
    rhs = convert_to_tensor(rhs, matrix.dtype, "rhs")
    rank = rhs.shape.rank
    extra_rank = 0 if rank is None or matrix.shape.rank is None else max(rank - matrix.shape.rank, 0)

    def split_shape(x: Tensor) -> tuple[Tensor, Tensor]:
        return shapes.shape(x)[:extra_rank], shapes.shape(x)[extra_rank:]

    if extra_rank:
        split_shape(rhs)  # TF leaves these unused nodes behind, and the number of nodes decides random seeds
    if not (rank and extra_rank and _is_worth_folding(matrix, rhs, extra_rank)):
        return solve(*broadcast_matrix_batch_dims([matrix, rhs]), adjoint=adjoint)
    if adjoint:
        matrix = solvers.adjoint(matrix)
    extra, shared = split_shape(rhs)
    axes = list(range(rank))
    moved = shapes.transpose(rhs, axes[extra_rank:] + axes[:extra_rank])
    folded = shapes.reshape(moved, concat([shared[:-1], [-1]], 0))
    solution = solve(*broadcast_matrix_batch_dims([matrix, folded]), adjoint=False)
    unfolded = shapes.reshape(solution, concat([shapes.shape(solution)[:-1], [shared[-1]], extra], 0))
    return shapes.transpose(unfolded, axes[-extra_rank:] + axes[:-extra_rank])


def matrix_solve_with_broadcast(
    matrix: Operand, rhs: Operand, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """`matrix_solve`, with broadcasting."""
    with name_scope(name, "MatrixSolveWithBroadcast", [matrix, rhs]):
        return _solved(solvers.matrix_solve, matrix, rhs, adjoint)


def matrix_triangular_solve_with_broadcast(
    matrix: Operand, rhs: Operand, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """`matrix_triangular_solve`, with broadcasting."""
    is_asked = bool(adjoint)

    def solve(matrix: Tensor, rhs: Tensor, adjoint: bool) -> Tensor:
        # A matrix that was transposed beforehand has its elements in the other triangle.
        return solvers.matrix_triangular_solve(matrix, rhs, lower == (adjoint == is_asked), adjoint)

    with name_scope(name, "MatrixTriangularSolve", [matrix, rhs]):
        return _solved(solve, matrix, rhs, bool(adjoint))


def cholesky_solve_with_broadcast(chol: Operand, rhs: Operand, name: str | None = None) -> Tensor:
    """`cholesky_solve`, with broadcasting."""
    with name_scope(name, "CholeskySolveWithBroadcast", [chol, rhs]):
        chol, rhs = broadcast_matrix_batch_dims([chol, rhs])
        return solvers.cholesky_solve(chol, rhs)
