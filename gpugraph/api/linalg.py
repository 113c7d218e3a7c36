"""`tf.linalg`."""

import typing as _typing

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

if _typing.TYPE_CHECKING:
    from gpugraph.ops.linalg.decompositions import lu as lu
    from gpugraph.ops.linalg.matrix_functions import (
        matrix_exponential as expm, matrix_logarithm as logm, matrix_rank as matrix_rank, matrix_square_root as sqrtm,
        pinv as pinv,
    )
    from gpugraph.ops.linalg.norms import normalize as normalize
    from gpugraph.ops.linalg.operators.base import LinearOperator as LinearOperator
    from gpugraph.ops.linalg.operators.blocks import (
        LinearOperatorBlockDiag as LinearOperatorBlockDiag, LinearOperatorKronecker as LinearOperatorKronecker,
    )
    from gpugraph.ops.linalg.operators.convolutional import (
        LinearOperatorCirculant as LinearOperatorCirculant, LinearOperatorCirculant2D as LinearOperatorCirculant2D,
        LinearOperatorCirculant3D as LinearOperatorCirculant3D, LinearOperatorToeplitz as LinearOperatorToeplitz,
    )
    from gpugraph.ops.linalg.operators.dense import (
        LinearOperatorFullMatrix as LinearOperatorFullMatrix,
        LinearOperatorLowerTriangular as LinearOperatorLowerTriangular,
    )
    from gpugraph.ops.linalg.operators.derived import (
        LinearOperatorAdjoint as LinearOperatorAdjoint, LinearOperatorComposition as LinearOperatorComposition,
        LinearOperatorInversion as LinearOperatorInversion,
    )
    from gpugraph.ops.linalg.operators.diagonal import (
        LinearOperatorDiag as LinearOperatorDiag, LinearOperatorHouseholder as LinearOperatorHouseholder,
    )
    from gpugraph.ops.linalg.operators.identity import (
        LinearOperatorIdentity as LinearOperatorIdentity, LinearOperatorScaledIdentity as LinearOperatorScaledIdentity,
        LinearOperatorZeros as LinearOperatorZeros,
    )
    from gpugraph.ops.linalg.operators.low_rank import LinearOperatorLowRankUpdate as LinearOperatorLowRankUpdate
    from gpugraph.ops.linalg.tridiagonal import (
        tridiagonal_matmul as tridiagonal_matmul, tridiagonal_solve as tridiagonal_solve,
    )

_namespaces.complete(__name__)
