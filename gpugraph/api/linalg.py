"""`tf.linalg`."""

from gpugraph.api import _namespaces
from gpugraph.ops.linalg import decompositions as _decompositions, diagonals as _diagonals, solvers as _linalg
from gpugraph.ops.linalg.contractions import einsum as einsum, tensordot as tensordot
from gpugraph.ops.linalg.decompositions import qr as qr, svd as svd
from gpugraph.ops.linalg.diagonals import eye as eye, matrix_transpose as matrix_transpose
from gpugraph.ops.linalg.matmul import matmul as matmul, matvec as matvec
from gpugraph.ops.linalg.norms import norm as norm
from gpugraph.ops.linalg.solvers import (
    adjoint as adjoint, cholesky as cholesky, cholesky_solve as cholesky_solve, cross as cross, logdet as logdet,
    slogdet as slogdet, trace as trace,
)
from gpugraph.ops.math.clipping import global_norm as global_norm
from gpugraph.ops.nn.activations import l2_normalize as l2_normalize

band_part = _diagonals.matrix_band_part
det = _linalg.matrix_determinant
diag = _diagonals.matrix_diag
diag_part = _diagonals.matrix_diag_part
eigh = _decompositions.self_adjoint_eig
eigvalsh = _decompositions.self_adjoint_eigvals
inv = _linalg.matrix_inverse
lstsq = _linalg.matrix_solve_ls
set_diag = _diagonals.matrix_set_diag
solve = _linalg.matrix_solve
tensor_diag = _diagonals.diag
tensor_diag_part = _diagonals.diag_part
transpose = matrix_transpose
triangular_solve = _linalg.matrix_triangular_solve

_namespaces.complete(__name__)
