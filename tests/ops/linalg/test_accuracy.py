import numpy as np
import scipy.linalg

import gpugraph as tf


def test_an_ill_conditioned_lower_triangle_is_solved_as_by_substitution():
    matrix, rhs = np.tril(np.random.default_rng(0).uniform(-1, 1, (30, 30))), np.ones((30, 1))
    with tf.Session() as session:
        solution = session.run(tf.matrix_triangular_solve(matrix, rhs))
    np.testing.assert_allclose(solution, scipy.linalg.solve_triangular(matrix, rhs, lower=True), rtol=1e-11)


def test_negative_eigenvalues_have_logarithms_above_the_cut():
    matrix = np.random.default_rng(3).uniform(-1, 1, (32, 32))  # it has two, and the other arguments cancel
    with tf.Session() as session:
        np.testing.assert_allclose(session.run(tf.trace(tf.linalg.logm(matrix + 0j))).imag, 2 * np.pi)
