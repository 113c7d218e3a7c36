import numpy as np
import pytest

import gpugraph as tf
from gpugraph.framework.apply import make_op

A = np.array([[[2, 1], [1, 3]], [[5, -1], [-1, 4]]], np.float32)
ARGUMENTS = {
    **dict.fromkeys(["Cholesky", "MatrixDeterminant", "MatrixDiag", "MatrixDiagPart", "MatrixInverse"], (A,)),
    **dict.fromkeys(["SelfAdjointEig", "SelfAdjointEigV2", "Svd"], (A,)),
    **dict.fromkeys(["CholeskyGrad", "MatrixSolve", "MatrixTriangularSolve"], (A, A[::-1])),
    **dict.fromkeys(["FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D"], (A * (1 + 2j),)),
    "MatrixBandPart": (A, 0, 1),
    "MatrixSetDiag": (A, A[0]),
    "MatrixSolveLs": (A, A[::-1], 0.5),
}


def run(fetches):
    with tf.Session() as session:
        return session.run(fetches)


@pytest.mark.parametrize("op_type", ARGUMENTS)
def test_a_batch_op_of_an_early_file_is_todays_op(op_type):
    op = make_op(op_type, *ARGUMENTS[op_type])
    graph_def = tf.get_default_graph().as_graph_def()
    graph_def.versions.producer = 9
    graph_def.node[-1].op = f"Batch{op_type}"
    for name in ("Tindex", "Tcomplex"):  # these came later
        graph_def.node[-1].attr.pop(name, None)
    (early,) = tf.import_graph_def(graph_def, return_elements=[op.name])
    np.testing.assert_equal(run(list(early.outputs)), run(list(op.outputs)))


def test_the_first_eigen_op_stacks_the_values_on_the_vectors():
    (stacked,) = make_op("SelfAdjointEig", A).outputs
    assert stacked.shape == [2, 3, 2]
    values, vectors = np.split(run(stacked), [1], -2)
    np.testing.assert_allclose(A @ vectors, vectors * values, atol=1e-5)


def test_the_exponential_op_turns_by_an_angle():
    angles = np.array([0, 0.3, 40])[:, None, None]
    quarter_turn = np.array([[0, -1], [1, 0]])
    (turns,) = make_op("MatrixExponential", angles * quarter_turn).outputs
    np.testing.assert_allclose(run(turns), np.cos(angles) * np.eye(2) + np.sin(angles) * quarter_turn, atol=1e-12)
