"""The CPU's GEMMs with what is fused into them, on whole numbers, for which every order of summing is exact."""

import os

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu import native, toolchain
from gpugraph.devices.backends.cpu.gemm import Gemm
from gpugraph.devices.kernels.nn import convolution
from gpugraph.devices.support.options import CompileMode, Options
from tests.devices.traces import traced

pytestmark = pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")

SIZES = [(7, 3, 17), (40, 70, 20), (37, 259, 300), (70, 64, 530), (9, 1100, 33)]
# Tiles differ with the vectors' width. The compiler makes any width from those that the CPU has.
VECTOR_WIDTHS = ["", *(pytest.param(f"-DVECTOR_BYTES={size}", marks=pytest.mark.slow) for size in (16, 32, 64))]


def planned_traces(monkeypatch):
    seen = []
    monkeypatch.setattr(native, "NATIVE_PASSES", (*native.NATIVE_PASSES, lambda trace: seen.append(trace) or trace))
    return seen


@pytest.fixture(params=VECTOR_WIDTHS)
def gemms(request, monkeypatch):
    monkeypatch.setenv("CC", f"{os.environ.get('CC', 'cc')} {request.param}")
    seen = []

    def watch(trace):
        seen.extend(each for each in trace.statements if isinstance(each, Gemm))
        return trace

    monkeypatch.setattr(native, "NATIVE_PASSES", (*native.NATIVE_PASSES, watch))
    return seen


def check(monkeypatch, build, *shapes, dtype="float32"):
    """Both tiers give `build`'s results exactly, twice over, for inputs of these shapes."""
    random = np.random.RandomState(0)
    with tf.Graph().as_default():
        feeds = {tf.placeholder(dtype, shape): random.randint(-3, 4, shape) for shape in shapes}
        fetches, results = build(*feeds), []
        for mode in ("off", "always"):
            monkeypatch.setenv("GPUGRAPH_COMPILE", mode)
            with tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=3)) as sess:
                sess.run(tf.global_variables_initializer(), feeds)
                results.append([sess.run(fetches, feeds) for _ in range(2)])
    np.testing.assert_equal(*results)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_loops_that_follow_a_matmul_run_inside_it(gemms, monkeypatch, dtype):
    def build(a, b, bias, mask):
        masked = tf.matmul(a + 1, b) * mask
        return tf.nn.relu(tf.matmul(a, b) + bias), masked, tf.reduce_sum(masked, 0)

    for m, k, n in SIZES:
        check(monkeypatch, build, (m, k), (k, n), (n,), (m, n), dtype=dtype)
    kinds = {
        (each.is_packed, each.is_unmaterialized, bool(each.epilogue.reductions)) for each in gemms if each.epilogue
    }
    assert kinds == {(True, unmaterialized, sums) for unmaterialized in (False, True) for sums in (False, True)}


def test_an_update_does_not_run_inside_a_matmul_that_reads_the_variable(gemms, monkeypatch):
    def build(start, x):
        w, v = tf.Variable(start), tf.Variable(start)
        return w.assign_sub(tf.matmul(x, w)), v.assign_sub(tf.matmul(x, x, transpose_a=True))

    check(monkeypatch, build, (300, 300), (300, 300))
    assert sorted(each.epilogue is not None for each in gemms) == [False, True]


def test_a_shared_operand_is_packed_again_after_it_changes(gemms, monkeypatch):
    def build(start, x):
        w = tf.Variable(start)
        before = [tf.matmul(x + shift, w) for shift in (1, 2)]
        with tf.control_dependencies(before):
            changed = w.assign_add(tf.ones_like(start))
        return before, [tf.matmul(x + shift, changed) for shift in (3, 4)]

    check(monkeypatch, build, (50, 45), (24, 50))
    assert [each.is_packed for each in gemms] == [True] * 4


@pytest.mark.parametrize("keeps_a_part", [False, True])
def test_a_sum_of_matmuls_is_one_matmul(gemms, monkeypatch, keeps_a_part):
    def build(x, y, start):
        terms = [tf.matmul(x[step], y[step], transpose_a=True) for step in range(6)]
        part = start + tf.add_n(terms[:3])
        return part + terms[3] + (terms[4] + terms[5]), [part] * keeps_a_part

    check(monkeypatch, build, (6, 5, 40), (6, 5, 50), (40, 50))
    assert [each.k for each in gemms] == ([15, 15] if keeps_a_part else [30])


@pytest.mark.parametrize(("depth", "stride", "dilation"), [(1, 1, 1), (5, 2, 1), (40, 1, 2)])
def test_convolutions_read_their_patches_in_place(gemms, monkeypatch, depth, stride, dilation):
    def build(x, filters):
        y = tf.nn.conv2d(x, filters, [1, stride, stride, 1], "SAME", dilations=[1, dilation, dilation, 1])
        return y, tf.gradients(y, [x, filters], tf.sign(y))

    check(monkeypatch, build, (3, 13, 11, depth), (3, 4, depth, 18))
    assert len(gemms[0].rows) == 3


def test_batches_of_permuted_matrices(gemms, monkeypatch):
    def build(x, y):
        heads = tf.transpose(x, [0, 2, 1, 3])
        return tf.matmul(heads, y) * 2, tf.matmul(tf.transpose(x + 1, [0, 2, 3, 1]), heads * 3)

    check(monkeypatch, build, (3, 37, 4, 10), (3, 4, 10, 21))
    assert any(len(each.rows) == 3 for each in gemms)


@pytest.mark.parametrize(("depth", "filters", "stride"), [(8, 8, 1), (8, 1, 1), (1, 8, 1), (3, 8, 2)])
def test_a_compiled_convolution_never_lays_out_all_its_patches(depth, filters, stride, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    monkeypatch.setattr(convolution, "SCRATCH_BYTES", 1 << 18)
    traces = planned_traces(monkeypatch)
    image = np.ones((2, 64, 64, depth), np.float32)
    x, w = tf.placeholder(tf.float32, image.shape), tf.ones([9, 9, depth, filters])
    y = tf.nn.conv2d(x, w, stride, "SAME")
    with tf.Session() as session:
        session.run([y, tf.gradients(y, [x, w])], {x: image})
    assert max(trace.arena.size for trace in traces) < 9 * 9 * image.nbytes / stride**2 / 2


def launched(trace, inputs, threads):
    return native.build(trace, Options(threads=threads, compile_mode=CompileMode.ALWAYS)).finish()(inputs)


def test_odd_shapes_give_the_same_bits_on_any_number_of_threads(gemms):
    random = np.random.default_rng(0)
    sizes = [2, 5, 8, 13, 20, 24, 37, 49, 100, 290]
    shapes = [random.choice(sizes, 3).tolist() for _ in range(40)]
    for m, k, n in [*shapes, (23, 9001, 19), (70, 4100, 45), (3100, 70, 41), (530, 600, 270)]:
        flips = random.integers(2, size=2)
        a, b = (random.standard_normal(shape, np.float32) for shape in [(m, k), (k, n)])
        inputs = [np.ascontiguousarray(x.T if flip else x) for x, flip in zip((a, b), flips, strict=True)]

        def step(xp, *operands, flips=flips):
            product = xp.matmul(*(x.T if flip else x for x, flip in zip(operands, flips, strict=True)))
            return [product, (product * product).sum(0)]

        trace = traced(step, *(each.shape for each in inputs))
        product, sums = launched(trace, inputs, 1)
        expected = a.astype(float) @ b
        np.testing.assert_allclose(product.reshape(m, n), expected, rtol=0, atol=1e-5 * k**0.5)
        np.testing.assert_allclose(sums.reshape(n), (expected**2).sum(0), rtol=1e-4)
        for threads in (2, 7):
            np.testing.assert_equal(launched(trace, inputs, threads), [product, sums])
    assert any(each.parts > 1 for each in gemms)
    assert any(0 < each.summed_rows < each.result.shape[1] for each in gemms)


@pytest.mark.parametrize(("shape", "order"), [((192, 128), (1, 0)), ((3, 64, 2, 64), (0, 3, 2, 1))])
def test_a_transposition_goes_by_tiles(monkeypatch, shape, order):
    traces = planned_traces(monkeypatch)
    check(monkeypatch, lambda x: tf.transpose(x, order) + tf.reshape(x, [shape[axis] for axis in order]), shape)
    assert traces[-1].statements[0].loop.shape[-2:] == (64, 8)
