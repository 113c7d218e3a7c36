import ctypes
from ctypes import c_longlong, c_size_t, c_void_p

import numpy as np
import pytest

pytestmark = pytest.mark.host_cuda

FLOAT, COMPUTE_32F, COMPUTE_64F, COMPUTE_TF32 = 0, 68, 70, 77
A, B = np.random.default_rng(0).random((2, 2, 3, 3), dtype=np.float32)


class Cublas:
    """Multiplies A by B through the C symbols."""

    def __init__(self, cp, stream):
        from cuda import pathfinder

        self.library = ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cublas").abs_path)
        self.handle, self.stream = c_void_p(), stream
        self.a, self.b, self.c = cp.asarray(A), cp.asarray(B), cp.asarray(np.ones_like(A))
        self.workspace = cp.empty(1024, np.uint8)
        assert self.library.cublasCreate_v2(ctypes.byref(self.handle)) == 0
        self.set_stream()
        assert self.library.cublasSetWorkspace_v2(self.handle, c_void_p(self.workspace.data.ptr), c_size_t(1024)) == 0

    def set_stream(self):
        assert self.library.cublasSetStream_v2(self.handle, c_void_p(self.stream.ptr)) == 0

    def gemm(self, *, alpha=1, beta=0, transpose_a=0, leading=3, compute=COMPUTE_32F, batch=None):
        stride, count = ([c_longlong(9)], [batch]) if batch else ([], [])
        a, b, c = ((c_void_p(x.data.ptr), FLOAT, leading, *stride) for x in (self.a, self.b, self.c))
        alpha, beta = (ctypes.byref(ctypes.c_float(value)) for value in (alpha, beta))
        function = self.library.cublasGemmStridedBatchedEx if batch else self.library.cublasGemmEx
        return function(self.handle, 0, transpose_a, 3, 3, 3, alpha, *b, *a, beta, *c, *count, compute, -1)


@pytest.fixture
def cublas(cp):
    with cp.cuda.Stream(non_blocking=True) as stream:
        cublas = Cublas(cp, stream)
        yield cublas
        assert cublas.library.cublasDestroy_v2(cublas.handle) == 0


def test_gemm(cublas, simulator):
    with simulator.count() as counts:
        assert cublas.gemm(alpha=2, beta=3, transpose_a=1) == 0
    np.testing.assert_allclose(cublas.c.get(), [2 * A[0].T @ B[0] + 3, np.ones((3, 3))], rtol=1e-6)
    assert (counts.gemms, counts.compute_types) == (1, ["CUBLAS_COMPUTE_32F"])


def test_a_batch_can_be_captured(cublas):
    cublas.stream.begin_capture()
    assert cublas.gemm(batch=2) == 0
    graph = cublas.stream.end_capture()
    assert (cublas.c.get() == 1).all()
    cublas.a.set(2 * A)
    graph.launch()
    np.testing.assert_allclose(cublas.c.get(), 2 * A @ B, rtol=1e-6)


def test_setting_the_stream_discards_the_workspace(cublas, simulator):
    cublas.set_stream()
    cublas.stream.begin_capture()
    with simulator.expect_failure("without a workspace"):
        assert cublas.gemm() != 0
    cublas.stream.end_capture()


@pytest.mark.parametrize(("mode", "compute"), [(0, COMPUTE_TF32), (3, COMPUTE_32F)])
def test_tf32_loses_precision(cublas, simulator, mode, compute):
    assert cublas.library.cublasSetMathMode(cublas.handle, mode) == 0
    with simulator.count() as counts:
        cublas.gemm(compute=compute, batch=2)
    assert counts.compute_types == ["CUBLAS_COMPUTE_32F_FAST_TF32"]
    assert 1e-5 < abs(cublas.c.get() - A @ B).max() < 3e-3


@pytest.mark.parametrize(
    ("arguments", "status", "failure"),
    [
        ({"leading": 2}, 7, "lda is 2, but must be at least 3"),
        ({"compute": COMPUTE_64F}, 15, "NOT_SUPPORTED"),
        ({"compute": FLOAT}, 15, "NOT_SUPPORTED"),
        ({"batch": 1 << 28}, 13, "out of bounds"),
    ],
)
def test_bad_calls_return_a_status(cublas, simulator, arguments, status, failure):
    with simulator.expect_failure(failure):
        returned = cublas.gemm(**arguments)
    assert returned == status
