import ctypes
import mmap

import numpy as np
import pytest

import gpugraph as tf

pytestmark = pytest.mark.host_cuda

RACES = r"""
extern "C" __global__ void last_writer(int* out) { out[0] = blockIdx.x, out[1] = threadIdx.x; }

extern "C" __global__ void read_neighbour(int* out, int synchronize) {
  __shared__ int values[64];
  values[threadIdx.x] = 0;
  __syncthreads();
  values[threadIdx.x] = 1;
  if (synchronize) __syncthreads();
  out[threadIdx.x] = values[threadIdx.x / 2];
}
"""
FUNCTIONS = ["x + x", "x * 2", "x > 0", "ceil(x)", "sqrt(x)", "log(x)", "fmax(x, -x)", "double(x)", "sin(x)"]


def test_adverse_order_changes_the_last_writer(cp, simulator):
    out, kernel = cp.empty(2, np.int32), cp.RawModule(code=RACES).get_function("last_writer")
    for is_adverse, expected in ((False, [2, 39]), (True, [0, 0])):
        with simulator.adversely(is_adverse):
            kernel((3,), (40,), (out,))
        assert out.tolist() == expected


@pytest.mark.parametrize(("is_adverse", "synchronize"), [(False, 0), (False, 1), (True, 0), (True, 1)])
def test_only_the_adverse_order_exposes_a_missing_barrier(cp, simulator, is_adverse, synchronize):
    out, kernel = cp.empty(64, np.int32), cp.RawModule(code=RACES).get_function("read_neighbour")
    with simulator.adversely(is_adverse):
        kernel((1,), (64,), (out, np.int32(synchronize)))
    assert out.get().all() == (synchronize or not is_adverse)


@pytest.mark.parametrize("is_adverse", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_adverse_kernels_flush_float32_denormals_only(cp, simulator, dtype, is_adverse):
    body = "".join(f"y[{number}] = {function};" for number, function in enumerate(FUNCTIONS))
    kernel = cp.ElementwiseKernel("T x", "raw float64 y", body, "on_a_denormal")
    x, y = np.finfo(dtype).smallest_normal / 4, cp.empty(len(FUNCTIONS))
    with simulator.adversely(is_adverse):
        kernel(cp.asarray(np.array([x])), y)
    seen = dtype(0) if is_adverse and dtype is np.float32 else x
    with np.errstate(divide="ignore"):
        expected = [eval(function, {**vars(np), "x": seen}) for function in FUNCTIONS]
    np.testing.assert_allclose(y.get(), expected, rtol=1e-6)
    assert x * 2 > 0  # the host's own mode is back


def test_the_command_line_and_the_environment_choose_the_adverse_mode(run_on_host_cuda):
    program = "import cupy, numpy; print((cupy.asarray(numpy.float32([1e-40])) * 2).get()[0] == 0)"
    assert run_on_host_cuda("-c", program, HOST_CUDA_ADVERSE="").stdout == "False\n"
    assert run_on_host_cuda("--adverse", "-c", program, HOST_CUDA_ADVERSE="").stdout == "True\n"
    assert run_on_host_cuda("-c", program, HOST_CUDA_ADVERSE="1").stdout == "True\n"


@pytest.fixture
def large_card(cp, simulator):
    simulator.cards[0].memory, pool = 64 << 30, cp.cuda.MemoryPool()
    with cp.cuda.using_allocator(pool.malloc):
        yield
    pool.free_all_blocks()


def test_counting_touches_no_memory(cp, simulator, large_card):
    side = 1 << 15
    with simulator.counting_only():
        with simulator.count() as before:
            pass
        with simulator.count() as counts:
            x = cp.ones((side, side), np.float32)
            y = x @ x.copy()
            assert y[0, 0].item() == 0
    assert (counts.gemms, counts.gemm_flops, counts.gemm_bytes) == (1, 2 * side**3, 3 * x.nbytes)
    assert counts.peak_bytes - before.peak_bytes == 3 * x.nbytes
    for array in (x, y):
        resident = np.ones(array.nbytes // mmap.PAGESIZE, np.uint8)
        address, size = ctypes.c_void_p(array.data.ptr), ctypes.c_size_t(array.nbytes)
        assert ctypes.CDLL(None).mincore(address, size, ctypes.c_void_p(resident.ctypes.data)) == 0
        assert not resident.any()


def test_counting_gives_the_counts_of_a_real_step(simulator, each_tier):
    def warm_step():
        with tf.Graph().as_default(), tf.device("/gpu:0"), tf.Session() as sess:
            x, w = tf.placeholder(tf.float32, [4, 3]), tf.Variable(np.ones((3, 2), np.float32))
            loss = tf.reduce_sum(tf.matmul(x, w))
            step = [loss, tf.train.GradientDescentOptimizer(0.0).minimize(loss)]
            sess.run(w.initializer)
            for _ in range(2):
                with simulator.count() as counts:
                    value, _ = sess.run(step, {x: np.ones((4, 3))})
        return value, counts, counts.graph_nodes, counts.gemm_flops

    with simulator.counting_only():
        skipped = warm_step()
    real = warm_step()
    assert (skipped[0], real[0]) == (0, 24)
    assert skipped[1:] == real[1:]
    assert real[3] == 2 * (2 * 4 * 3 * 2)


def test_counting_from_the_start_passes_gpugraphs_own_checks(run_on_host_cuda):
    program = """if True:
        import gpugraph as tf
        from tests.host_cuda import installed
        x = tf.placeholder(tf.float32)
        with tf.device("/gpu:0"), tf.Session() as sess:
            y = x + 1
            sess.run(y, {x: 1})
            with installed().count() as counts:
                print(sess.run(y, {x: 1}), counts.graph_launches)
    """
    done = run_on_host_cuda("--count-only", "-c", program, GPUGRAPH_COMPILE="always")
    assert done.stdout == "0.0 1\n", done.stderr
