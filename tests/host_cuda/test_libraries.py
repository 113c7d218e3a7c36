import numpy as np
import pytest

pytestmark = pytest.mark.host_cuda


def random(shape, dtype):
    real, imaginary = np.random.default_rng(len(shape)).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def assert_close(actual, expected):
    tolerance = 200 * np.finfo(expected.dtype).eps if expected.dtype != np.float16 else 1e-2
    np.testing.assert_allclose(actual.get(), expected, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("shapes", [((3, 4), (4, 5)), ((2, 3, 4), (2, 4, 5)), ((2, 1, 3, 4), (3, 4, 5))])
def test_matmul(cp, simulator, dtype, shapes):
    a, b = (random(shape, dtype) for shape in shapes)
    with simulator.count() as counts:
        assert_close(cp.asarray(a) @ cp.asarray(b), a @ b)
    assert counts.gemms == 1


def test_dot_of_transposes(cp):
    a = random((3, 4), "float32")
    assert_close(cp.asarray(a).T.dot(cp.asarray(a)), a.T @ a)
    assert_close(cp.asarray(a).dot(cp.asarray(a).T), a @ a.T)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("batch", [(), (2,)])
class TestLinalg:
    def test_square_matrices(self, cp, dtype, batch):
        a, b = random((*batch, 4, 4), dtype), random((*batch, 4, 2), dtype)
        assert_close(cp.linalg.inv(cp.asarray(a)), np.linalg.inv(a))
        assert_close(cp.linalg.solve(cp.asarray(a), cp.asarray(b)), np.linalg.solve(a, b))
        assert_close(cp.linalg.det(cp.asarray(a)), np.linalg.det(a))

    def test_hermitian_matrices_by_their_lower_triangle(self, cp, dtype, batch):
        a = random((*batch, 4, 6), dtype)
        a = a @ a.mT.conj()
        lower = cp.asarray(np.tril(a))
        assert_close(cp.linalg.cholesky(lower), np.linalg.cholesky(a))
        values, vectors = cp.linalg.eigh(lower)
        assert_close(values, np.linalg.eigvalsh(a))
        assert_close(cp.asarray(a) @ vectors, vectors.get() * values.get()[..., None, :])

    @pytest.mark.parametrize("shape", [(5, 3), (3, 5)])
    @pytest.mark.parametrize("full", [False, True])
    def test_qr_and_svd(self, cp, dtype, batch, shape, full):
        a, mode = random(batch + shape, dtype), "complete" if full else "reduced"
        for actual, expected in zip(cp.linalg.qr(cp.asarray(a), mode), np.linalg.qr(a, mode), strict=True):
            assert_close(actual, expected)
        u, s, vh = cp.linalg.svd(cp.asarray(a), full)
        assert [part.shape for part in (u, s, vh)] == [part.shape for part in np.linalg.svd(a, full)]
        assert_close(cp.asarray(u.get()[..., :3] * s.get()[..., None, :] @ vh.get()[..., :3, :]), a)
        assert_close(cp.linalg.svd(cp.asarray(a), compute_uv=False), np.linalg.svdvals(a))

    def test_triangular_solve(self, cp, dtype, batch):
        from cupyx.scipy.linalg import solve_triangular

        a, b = random((*batch, 4, 4), dtype) + 4 * np.eye(4, dtype=dtype), random((*batch, 4, 2), dtype)
        assert_close(solve_triangular(cp.asarray(a), cp.asarray(b), lower=True), np.linalg.solve(np.tril(a), b))
        assert_close(solve_triangular(cp.asarray(a), cp.asarray(b), "T"), np.linalg.solve(np.triu(a).mT, b))


@pytest.mark.parametrize("name", ["inv", "cholesky"])
def test_a_singular_matrix_raises_only_on_request(cp, name):
    import cupyx

    function, singular = getattr(cp.linalg, name), cp.ones((2, 2), np.float32)
    assert not np.isfinite(function(singular).get()).all()
    with cupyx.errstate(linalg="raise"), pytest.raises(np.linalg.LinAlgError):
        function(singular)


@pytest.mark.parametrize(
    "use",
    [
        lambda cp: cp.random.rand(2),
        lambda cp: cp.random.default_rng(0).random(2),
        lambda cp: cp.cuda.cublas.sasum(),
    ],
    ids=["cuRAND", "Generator", "other cuBLAS"],
)
def test_a_library_without_a_stand_in_fails(cp, simulator, use):
    with simulator.expect_failure("is not emulated"):
        use(cp)
