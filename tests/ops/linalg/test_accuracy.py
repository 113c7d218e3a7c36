import numpy as np
import pytest
import scipy.linalg

import gpugraph as tf
from tests.op_table.case import raw


def test_an_ill_conditioned_lower_triangle_is_solved_as_by_substitution():
    matrix, rhs = np.tril(np.random.default_rng(0).uniform(-1, 1, (30, 30))), np.ones((30, 1))
    with tf.Session() as session:
        solution = session.run(tf.matrix_triangular_solve(matrix, rhs))
    np.testing.assert_allclose(solution, scipy.linalg.solve_triangular(matrix, rhs, lower=True), rtol=1e-11)


def test_negative_eigenvalues_have_logarithms_above_the_cut():
    matrix = np.random.default_rng(3).uniform(-1, 1, (32, 32))  # it has two, and the other arguments cancel
    with tf.Session() as session:
        np.testing.assert_allclose(session.run(tf.trace(tf.linalg.logm(matrix + 0j))).imag, 2 * np.pi)


def with_singular_values(random, height, width, values, dtype):
    def basis(size):
        x = random.standard_normal((size, len(values)))
        return np.linalg.qr(x + 1j * random.standard_normal(x.shape) if "complex" in dtype else x)[0]

    return (basis(height) * values @ basis(width).conj().T).astype(dtype)


def assert_near(found, expected, tolerance):
    errors = np.linalg.norm(found - expected, axis=(-2, -1))
    assert (errors <= tolerance * np.linalg.norm(expected, axis=(-2, -1))).all(), errors


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.parametrize("shape", [(30, 12), (12, 12), (12, 30)])
@pytest.mark.parametrize("ranks", [(12, 12), (5, 5), (12, 11, 1, 0), (0,)])
def test_least_squares_have_the_least_norm_at_any_rank(dtype, shape, ranks):
    random = np.random.default_rng(0)
    a = np.stack([with_singular_values(random, *shape, np.linspace(1, 3, rank), dtype) for rank in ranks])
    b = random.standard_normal((len(ranks), shape[0], 2)).astype(dtype)
    with tf.Graph().as_default(), tf.Session() as session:
        x = session.run(tf.matrix_solve_ls(a, b, fast=False))
    assert_near(x, np.linalg.pinv(a, 1e-4) @ b, 50 * np.finfo(dtype).eps)


def test_the_rounding_of_long_columns_is_not_taken_for_rank():
    random = np.random.default_rng(0)
    a = random.standard_normal((8, 2000, 1)) * random.uniform(0.5, 2, (8, 1, 2))
    b = random.uniform(0, 1, (8, 2000, 1))
    with tf.Session() as session:
        x = session.run(tf.matrix_solve_ls(a, b, fast=False))
    assert_near(x, np.linalg.pinv(a, 1e-10) @ b, 1e-12)


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("shape", [(30, 12), (12, 30)])
@pytest.mark.parametrize(("condition", "scale"), [(5e4, 1), (1e7, 1), (1e12, 1), (10, 1e-100), (10, 1e100)])
def test_least_squares_do_not_square_the_condition(fast, shape, condition, scale):
    random = np.random.default_rng(0)
    a = with_singular_values(random, *shape, scale * np.geomspace(1, 1 / condition, 12), "float64")
    x = np.linalg.svd(a)[2][:12].T @ random.standard_normal((12, 1))
    with tf.Graph().as_default(), tf.Session() as session:
        found = session.run(raw(tf, "MatrixSolveLs", a, a @ x, np.float64(0), fast=fast))
    assert_near(found, x, 1e-15 * condition)


@pytest.mark.parametrize("name", ["sqrtm", "logm"])
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_functions_of_matrices_that_are_defective_or_nearly_so(name, dtype):
    random = np.random.default_rng(0)
    turn = np.linalg.qr(random.standard_normal((3, 3)))[0]
    a = np.array([turn @ [[2, 1, 0], [0, 2 + gap, 1], [0, 0, 3]] @ turn.T for gap in (0, 1e-9, 1e-5, 1e-2, 5)], dtype)
    for stack in (a, a + a.swapaxes(1, 2), a * (1 + 1j)):
        with tf.Graph().as_default(), tf.Session() as session:
            found = session.run(getattr(tf.linalg, name)(stack))
        assert_near(found @ found if name == "sqrtm" else scipy.linalg.expm(found), stack, 30 * np.finfo(dtype).eps)


def test_only_the_real_matrices_without_a_real_root_give_nan():
    a = np.array([[[4, 0], [0, -1]], [[0, -2], [2, 0]], [[4, 0], [0, 0]], [[-1, 0], [0, np.inf]]])
    with tf.Session() as session:
        roots = session.run(tf.linalg.sqrtm(a))
    assert np.isnan(roots[[0, 3]]).all()
    np.testing.assert_allclose(roots[1:3], [[[1, -1], [1, 1]], [[2, 0], [0, 0]]])


def test_a_stack_is_factored_alike_by_any_number_of_threads():
    a = np.random.default_rng(0).standard_normal((2, 151, 16, 16))
    results = []
    for threads in (1, 3):
        with (
            tf.Graph().as_default(),
            tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=threads)) as session,
        ):
            x = tf.placeholder(a.dtype)
            results.append(session.run([*tf.qr(x), tf.matrix_solve(x, a[::-1]), tf.svd(x, compute_uv=False)], {x: a}))
            with pytest.raises(tf.errors.InvalidArgumentError, match="not invertible"):
                session.run(tf.matrix_inverse(x), {x: a * (np.arange(151) < 150)[:, None, None]})
    for alone, shared in zip(*results, strict=True):
        np.testing.assert_array_equal(alone, shared, strict=True)


def test_small_systems_with_many_right_sides():
    random = np.random.default_rng(0)
    a, b = (random.standard_normal((2, 4, width), np.float32) for width in (4, 20_000))
    with tf.Session() as session:
        assert_near(session.run(tf.matrix_solve(a, b)), np.linalg.solve(a, b), 1e-7)
        with pytest.raises(tf.errors.InvalidArgumentError, match="not invertible"):
            session.run(tf.matrix_solve(np.ones_like(a), b))
