"""Kernels that hold rows, transpose tiles, draw numbers or run several loops, against the CPU's interpreter."""

import re

import numpy as np
import pytest

import gpugraph as tf
from tests.host_cuda import installed
from tests.op_table.checks import tier

pytestmark = [pytest.mark.host_cuda, pytest.mark.gpu]


def results(build, arrays, device, mode):
    """What the second run fetches, and on the simulator the kernels that it launches."""
    with tier(mode), tf.Graph().as_default(), tf.device(device), tf.Session() as sess:
        inputs = [tf.placeholder(array.dtype, array.shape) for array in arrays]
        fetches, feeds = build(*inputs), dict(zip(inputs, arrays, strict=True))
        sess.run(tf.global_variables_initializer())
        sess.run(fetches, feeds)
        if not installed():
            return sess.run(fetches, feeds), None
        with installed().count() as counts:
            return sess.run(fetches, feeds), counts.graph_nodes


def check(build, *shapes, kernels, dtype="float32", tolerance=1e-5):
    """The values are the CPU's, from at most some number of kernels."""
    random = np.random.default_rng(0)
    arrays = [random.integers(-9, 9, shape).astype(dtype) for shape in shapes]
    ours, launched = results(build, arrays, "/gpu:0", "always")
    for got, expected in zip(ours, results(build, arrays, "/cpu:0", "off")[0], strict=True):
        np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * abs(expected).max(), strict=True)
    assert launched is None or launched <= kernels


@pytest.mark.parametrize("shape", [(1, 5), (70, 2), (33, 10), (3, 7, 128), (9, 333), (5, 768), (3, 1027), (2, 4096)])
def test_softmax_is_one_kernel(shape):
    check(lambda x: [tf.nn.softmax(x / 4)], shape, kernels=1)


def test_a_row_too_wide_for_registers_takes_several_kernels():
    check(lambda x: [tf.nn.softmax(x / 4)], (2, 4100), kernels=3)


@pytest.mark.parametrize("dtype", ["int8", "int64", "float64"])
def test_totals_of_rows_in_other_types(dtype):
    def build(x):
        is_largest = tf.equal(x, tf.reduce_max(x, 1, keepdims=True))
        has_negative = tf.reduce_any(x < 0, 1, keepdims=True)
        return [tf.cast(is_largest & has_negative, tf.int32)]

    check(build, (5, 200), kernels=1, dtype=dtype, tolerance=0)


@pytest.mark.parametrize(("rows", "width"), [(3, 6), (700, 20), (37, 260)])
def test_layer_normalisation_with_its_gradients_holds_each_row_once(rows, width):
    def build(x, scale, offset, grad):
        y = tf.nn.batch_normalization(x, *tf.nn.moments(x, [1], keep_dims=True), offset, scale, 1e-3)
        return [y, *tf.gradients(y, [x, scale, offset], grad)]

    # The other kernels finish the sums of the columns.
    check(build, (rows, width), (width,), (width,), (rows, width), kernels=3)


def test_a_row_and_its_total_can_be_updated_in_place():
    def build(x):
        rows, totals = tf.Variable(tf.ones([40, 96])), tf.Variable(tf.ones([40, 1]))
        changed = rows + x * totals
        total = tf.reduce_max(changed, 1, keepdims=True)
        return [rows.assign(changed - total), totals.assign_add(total)]

    check(build, (40, 96), kernels=1, tolerance=0)


@pytest.mark.parametrize(("shape", "order"), [((70, 45), (1, 0)), ((2, 33, 3, 16), (0, 3, 2, 1))])
@pytest.mark.parametrize("dtype", ["int8", "float32", "float64"])
def test_a_transposed_operand_goes_through_tiles(monkeypatch, capsys, shape, order, dtype):
    monkeypatch.setenv("GPUGRAPH_DEBUG", "source")
    other = tuple(shape[axis] for axis in order)
    check(lambda x, y: [y - tf.transpose(x, order)], shape, other, kernels=1, dtype=dtype, tolerance=0)
    assert "staged" in capsys.readouterr().err


@pytest.mark.parametrize("start", [0, 1, 4])
@pytest.mark.parametrize("width", [64, 66, 67])
def test_packs_that_are_not_aligned(start, width):
    def build(x, y):
        part = x[:, start : start + 32]
        return [tf.concat([y[:, :start], part * y], 1), tf.reduce_sum(part, 0), tf.reduce_sum(part[:, ::2], 1)]

    check(build, (300, width), (300, 32), kernels=3, tolerance=0)


@pytest.mark.parametrize("shape", [(6, 128), (6, 6), (4, 5)])
def test_dropout_draws_the_cpus_numbers_in_its_loop(shape):
    # The other kernel moves the stream on.
    check(lambda x: [tf.nn.dropout(x, rate=0.5, seed=3)], shape, kernels=2, tolerance=0)


def test_a_backward_pass_draws_its_mask_again():
    def build(x, w):
        y = tf.matmul(tf.nn.dropout(x, rate=0.5, seed=3), w)
        return tf.gradients(tf.transpose(y) * tf.transpose(y), x)

    check(build, (256, 64), (64, 4), kernels=6, tolerance=0)


def test_many_variables_are_updated_in_few_launches():
    def build(x):
        variables = [tf.Variable(tf.ones([40 * size])) for size in range(1, 101)]
        updates = [each.assign_add(each * x).op for each in variables]
        with tf.control_dependencies(updates):
            return [tf.reduce_sum(variables[index].read_value()) for index in (0, 99)]

    check(build, (), kernels=4, tolerance=0)


def test_nvrtc_makes_wide_accesses_and_one_philox_for_four_words():
    from cupy_backends.cuda.libs import nvrtc

    from gpugraph.devices.backends.cuda.codegen import module_source
    from gpugraph.devices.backends.cuda.pipeline import GRAPH_PASSES
    from tests.devices.traces import traced

    def step(xp, x, y):
        def noise():
            return xp.philox_range(x[:1].astype(np.uint64), 256, x[:2].astype(np.uint64)).reshape(-1).astype(np.float32)

        return [x * noise(), y * noise()]

    launch = traced(step, (1024,), (1024,), passes=GRAPH_PASSES).statements[-1]
    assert len(launch.jobs) == 2
    program = nvrtc.createProgram(module_source([launch.source]), "fused.cu", (), ())
    nvrtc.compileProgram(program, ["--gpu-architecture=compute_80"])
    ptx = nvrtc.getPTX(program).decode()
    assert re.search(r"ld\.global\S*\.v4\.[bfu]32", ptx) and re.search(r"st\.global\S*\.v4\.[bfu]32", ptx)
    assert ".local" not in ptx
    assert 18 <= len(re.findall(r"mul\.(wide\.u32|lo\.s64)", ptx)) <= 24
