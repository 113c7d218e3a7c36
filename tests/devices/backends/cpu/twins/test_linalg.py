import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.kernels.host import HOST_XP
from gpugraph.devices.kernels.linalg import elimination
from tests.devices.backends.cpu.twins.checks import assert_alike, with_specials
from tests.op_table.checks import tier


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_elimination(dtype, random):
    matrices = random.randn(20, 11, 11).astype(dtype)
    matrices[10:] = with_specials(random, matrices[10:])
    matrices[0, :, 2] = 0
    for each in (matrices, matrices[1].T):
        assert_alike(elimination.factored, HOST_XP, each)
        for width, lower, has_unit_diagonal in ((1, True, False), (19, False, False), (2, True, True)):
            rhs = random.randn(*each.shape[:-1], width).astype(dtype)
            assert_alike(elimination.substituted, HOST_XP, each, rhs, lower, has_unit_diagonal)


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("adjoint", [True, False])
def test_a_large_triangle_is_solved_in_blocks_without_the_other_one(lower, adjoint, random):
    triangle = (np.tril if lower else np.triu)(random.randn(2, 151, 151) + 40 * np.eye(151))
    rhs = random.randn(2, 151, 3)
    with tier("off"), tf.Session() as sess:
        x = sess.run(tf.matrix_triangular_solve(np.where(triangle, triangle, np.nan), rhs, lower, adjoint))
    np.testing.assert_allclose((triangle.swapaxes(1, 2) if adjoint else triangle) @ x, rhs, atol=1e-12)
