"""Generated kernels and the cuBLAS binding, at the sizes and layouts that the op table's small rows do not reach."""

import ctypes
import os
import re
from pathlib import Path

import numpy as np
import pytest

import gpugraph as tf
from tests.devices.namespaces import lacking

pytestmark = [pytest.mark.host_cuda, pytest.mark.gpu]

RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _compiled(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")


def test_a_gpu_has_every_member_of_xp():
    with tf.Session() as sess:
        backend = sess._runtime.accelerators[0]
        assert lacking(backend.xp, backend.array_type) == []


def test_the_debug_switch_shows_the_source_even_when_it_is_loaded(monkeypatch, capsys):
    monkeypatch.setenv("GPUGRAPH_DEBUG", "source")
    for _ in range(2):
        computed(tf.tanh, np.ones(3, np.float32))
        assert "tanhf(v0)" in capsys.readouterr().err.rpartition("== CUDA source")[2]


def computed(function, *arrays):
    inputs = [tf.placeholder(array.dtype, array.shape) for array in arrays]
    with tf.Session() as sess:
        results = sess.run(function(*inputs), dict(zip(inputs, arrays, strict=True)))
        assert (sess._runtime.accelerators[0].arena.nbytes > 0) == (os.environ["GPUGRAPH_COMPILE"] == "always")
        return results


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        *(((size,), (0,)) for size in (2, 31, 257, 70_001)),
        *(
            ((rows, width), (axis,))
            for rows, width in ((1, 5), (300, 7), (9001, 3), (3, 20_001), (70, 333))
            for axis in (0, 1)
        ),
        ((7, 600, 5), (1,)),
        ((41, 3, 500), (0, 2)),
        ((5, 4, 3, 6), (1, 3)),
    ],
)
def test_reductions(shape, axes):
    whole = RANDOM.integers(-9, 9, shape).astype("float32")  # sums of these are exact in any order
    results = computed(lambda x: [x + 1, tf.reduce_sum(x + 1, axes), tf.reduce_max(x + 1, axes)], whole)
    np.testing.assert_equal(results, [whole + 1, (whole + 1).sum(axes), (whole + 1).max(axes)])


def test_a_long_sum_keeps_its_digits_and_a_maximum_passes_over_nan():
    x = np.full(1 << 21, 0.1, "float32")
    assert computed(lambda x: tf.reduce_sum(abs(x)), x) == pytest.approx(x.sum(dtype="float64"), rel=1e-6)
    x[12345] = np.nan
    assert computed(lambda x: tf.reduce_max(abs(x)), x) == x[0]


@pytest.mark.parametrize("is_narrow", [True, False])
def test_strided_operands(monkeypatch, is_narrow):
    from gpugraph.devices.backends.cuda.codegen import writer

    if not is_narrow:
        monkeypatch.setattr(writer, "_NARROW", 0)
    a, b = RANDOM.integers(99, size=(13, 7, 11, 6)), RANDOM.integers(99, size=(11, 1))
    ours = computed(lambda a, b: [y := tf.transpose(a, [3, 0, 2, 1])[::2, ::-1] - b, tf.reduce_min(y, [0, 2])], a, b)
    np.testing.assert_equal(ours, [y := a.transpose(3, 0, 2, 1)[::2, ::-1] - b, y.min((0, 2))])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("batch", [(), (3,)])
@pytest.mark.parametrize("sizes", [(4, 5, 6), (1, 5, 6), (4, 1, 6), (4, 5, 1), (1, 1, 1)])
def test_products_in_every_layout(dtype, batch, sizes):
    m, k, n = sizes
    a, b = (RANDOM.integers(9, size=(*batch, *shape)).astype(dtype) for shape in ((m, k), (k, n)))

    def products(a, a_t, b, b_t):
        return [tf.matmul(x, y, x is a_t, y is b_t) for x in (a, a_t) for y in (b, b_t)]

    np.testing.assert_equal(computed(products, a, a.mT.copy(), b, b.mT.copy()), [a @ b] * 4)


def test_cublas_is_given_no_negative_batch_stride(monkeypatch):
    from gpugraph.devices.backends.cuda.cublas import Cublas

    def watched(self, out, a, b, tf32, matmul=Cublas.matmul):
        strides.extend(a.strides + b.strides)
        matmul(self, out, a, b, tf32)

    monkeypatch.setattr(Cublas, "matmul", watched)
    strides, (a, b) = [], RANDOM.integers(9, size=(2, 3, 4, 4)).astype("float32")
    np.testing.assert_equal(computed(lambda a, b: [a[::-1] @ b, a @ b[::-1]], a, b), [a[::-1] @ b, a @ b[::-1]])
    assert min(strides) >= 0


def test_the_binding_matches_the_real_headers():
    from cuda import pathfinder

    from gpugraph.devices.backends.cuda import cublas

    headers = [("cublas", "cublas_api.h"), ("cudart", "library_types.h")]
    text = "".join((Path(pathfinder.find_nvidia_header_directory(lib)) / name).read_text() for lib, name in headers)
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    assert {name: int(re.search(rf"\b{name}\s*=\s*(-?\d+)", text)[1]) for name in cublas.CONSTANTS} == cublas.CONSTANTS
    enums = ("cublasOperation_t", "cudaDataType", "cublasComputeType_t", "cublasGemmAlgo_t", "cublasMath_t")
    types = {
        **dict.fromkeys(("int", *enums), ctypes.c_int),
        **dict.fromkeys(("void*", "const void*", "cublasHandle_t", "cudaStream_t"), ctypes.c_void_p),
        "cublasHandle_t*": ctypes.POINTER(ctypes.c_void_p),
        "long long int": ctypes.c_longlong,
        "size_t": ctypes.c_size_t,
    }
    for name, parameters in cublas.SIGNATURES.items():
        declared = re.search(rf"cublasStatus_t\s+CUBLASWINAPI\s+{name}\(([^)]*)\)", text)[1].split(",")
        assert [types[each.strip().rsplit(" ", 1)[0]] for each in declared] == parameters, name
