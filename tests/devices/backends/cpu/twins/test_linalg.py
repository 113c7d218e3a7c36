import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.kernels.host import HOST_XP
from gpugraph.devices.kernels.linalg import elimination, least_squares, tridiagonal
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


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("lower", [True, False])
def test_substitution_reads_views_of_several_panels(dtype, lower, random):
    matrices = (random.randn(2, 3, 40, 45) + 9 * np.eye(40, 45)).astype(dtype)
    for triangle in (matrices[..., :40], matrices[0, :, 3:, 3:40].swapaxes(1, 2), matrices[::-1, 0, ::2, :40:2]):
        for width in (1, 5, 32, 65):
            rhs = random.randn(*triangle.shape[:-1], width).astype(dtype)
            assert_alike(elimination.substituted, HOST_XP, triangle, rhs, lower)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("pivoting", [True, False])
def test_tridiagonal_systems(dtype, pivoting, random):
    for order, width in ((1, 2), (2, 1), (3, 19), (12, 1), (12, 9)):
        diagonals, rhs = (random.randn(30, *shape).astype(dtype) for shape in ((3, order), (order, width)))
        assert_alike(tridiagonal.tridiagonal_solution, HOST_XP, diagonals, rhs, pivoting)
        for pair in zip(with_specials(random, diagonals), with_specials(random, rhs), strict=True):
            assert_alike(tridiagonal.tridiagonal_solution, HOST_XP, *pair, pivoting)
        diagonals[-1] = 0
        assert tridiagonal.tridiagonal_solution(HOST_XP, diagonals, rhs, pivoting) is None


@pytest.mark.parametrize(("height", "width", "sides"), [(1, 1, 1), (50, 1, 1), (41, 37, 1), (19, 40, 3)])
def test_orthogonalization(height, width, sides, random):
    systems = random.randn(5, height, width + sides)
    systems[1, :, :width] = random.randn(height, 2) @ random.randn(2, width)
    systems[2, :, :width] = 0
    systems[3] = random.randint(-1, 2, systems[3].shape) * np.eye(height, width + sides)  # with ties
    for each in (systems, systems[:1], systems[1:3]):
        assert_alike(least_squares.orthogonalized, each, width, 1e-12)


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("adjoint", [True, False])
def test_a_large_triangle_is_solved_in_blocks_without_the_other_one(lower, adjoint, random):
    triangle = (np.tril if lower else np.triu)(random.randn(2, 151, 151) + 40 * np.eye(151))
    rhs = random.randn(2, 151, 3)
    with tier("off"), tf.Session() as sess:
        x = sess.run(tf.matrix_triangular_solve(np.where(triangle, triangle, np.nan), rhs, lower, adjoint))
    np.testing.assert_allclose((triangle.swapaxes(1, 2) if adjoint else triangle) @ x, rhs, atol=1e-12)
