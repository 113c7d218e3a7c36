"""Ops in the files of TF's first versions, which had one op for a matrix and another for a batch."""

from __future__ import annotations

import dataclasses

from gpugraph.framework.dtypes import FLOATS, INEXACT
from gpugraph.framework.op_def import OP_DEFS, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.ops.linalg import decompositions, solvers  # noqa: F401 (they define the ops that are renamed here)
from gpugraph.ops.math import fourier  # noqa: F401

_HAD_BATCH_FORMS = """
    Cholesky CholeskyGrad MatrixBandPart MatrixDeterminant MatrixDiag MatrixDiagPart MatrixInverse MatrixSetDiag
    MatrixSolve MatrixSolveLs MatrixTriangularSolve SelfAdjointEig SelfAdjointEigV2 Svd
    FFT FFT2D FFT3D IFFT IFFT2D IFFT3D"""


def _stacked_eigen_shape(op: Operation) -> TensorShape:
    """A row of eigenvalues, above the eigenvectors."""
    batch, order = solvers.square_sizes(op.inputs[0])
    return batch.concatenate([None if order is None else order + 1, order])


define("SelfAdjointEig", "input: T", "output: T", {"T": FLOATS}, shape=_stacked_eigen_shape)
define("MatrixExponential", "input: T", "output: T", {"T": INEXACT}, shape=solvers.square_shape)
for _name in _HAD_BATCH_FORMS.split():
    _definition = dataclasses.replace(OP_DEFS.registered[_name], name=f"Batch{_name}", kernel=_name)
    OP_DEFS.registered[_definition.name] = _definition
