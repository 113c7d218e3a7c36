"""The CPU's own convolutions, on seeded odd shapes, against im2col in float64."""

import os

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu import convolutions, toolchain, winograd
from gpugraph.devices.codegen.trace import LibraryCall, Trace
from gpugraph.devices.codegen.views import Buffer, Role
from gpugraph.devices.kernels.host import HOST_XP
from gpugraph.devices.kernels.nn.convolution import by_im2col
from gpugraph.devices.kernels.nn.whole_convolution import Computed, Convolution
from gpugraph.devices.kernels.nn.windows import window_dimension
from tests.devices.backends.cpu.test_gemm import VECTOR_WIDTHS, launched, planned_traces
from tests.devices.traces import kinds

pytestmark = pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")

FLOAT = np.dtype(np.float32)


@pytest.fixture(params=VECTOR_WIDTHS)
def any_size(request, monkeypatch):
    """Winograd is used wherever it is possible, and a small image takes several rounds."""
    monkeypatch.setenv("CC", f"{os.environ.get('CC', 'cc')} {request.param}")
    monkeypatch.setattr(convolutions, "plan_winograd", winograd.planned)
    monkeypatch.setattr(winograd, "_ROUND_BYTES", 2 << 20)


def compiled(convolution, operands, threads):
    inputs = [Buffer(convolution.dtype, shape, Role.INPUT) for shape in convolution.operand_shapes]
    result = Buffer(convolution.dtype, convolution.result_shape, Role.OUTPUT)
    reads = tuple(each.whole() for each in inputs)
    call = LibraryCall("convolution", (result.whole(),), reads, None, attrs=convolution)
    return launched(Trace([call], inputs, [result]), operands, threads)[0]


def check(convolution, operands, tolerance):
    """It is within `tolerance` times the largest result, and has the same bits on one thread and on three."""
    with np.errstate(all="ignore"):
        expected = by_im2col(HOST_XP, convolution, *(each.astype(np.float64) for each in operands))
    actual = compiled(convolution, operands, 1)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, err_msg=str(convolution))
    assert actual.tobytes() == compiled(convolution, operands, 3).tobytes()


def random_axis(random, most_taps, most_stride, most_dilation):
    taps, stride, dilation = (int(random.integers(1, most + 1)) for most in (most_taps, most_stride, most_dilation))
    size = (taps - 1) * dilation + int(random.choice([1, 2, 5, 9, 14]))
    padding = ["SAME", "SAME", "VALID", random.integers(0, 4, 2).tolist()][random.integers(4)]
    return window_dimension(size, taps, stride, dilation, padding)


def normal_operands(random, convolution):
    return [random.standard_normal(shape, convolution.dtype) for shape in convolution.operand_shapes]


@pytest.mark.parametrize("computed", Computed)
def test_winograd(any_size, computed):
    random = np.random.default_rng(0)
    widths = set()
    for _ in range(30):
        spatial = tuple(random_axis(random, 6, 2, 1) for _ in range(2))
        channels, features = random.choice([16, 17, 24, 33, 67], 2).tolist()
        convolution = Convolution(computed, FLOAT, int(random.integers(1, 4)), spatial, channels, features)
        if winograd.is_possible(convolution):
            widths.add(winograd.planned(convolution).filter.width)
            check(convolution, normal_operands(random, convolution), 1e-5)
    assert widths == {2, 3, 4, 5}


@pytest.mark.parametrize("computed", Computed)
def test_winograd_in_rounds_and_parts(any_size, computed):
    spatial = (window_dimension(85, 3, 1, 1, "SAME"), window_dimension(91, 3, 1, 1, "SAME"))
    convolution = Convolution(computed, FLOAT, 2, spatial, 17, 19)
    plan = winograd.planned(convolution)
    assert plan.rounds > 1
    assert (plan.parts > 1) == (computed is Computed.FILTER_GRADIENT)
    check(convolution, normal_operands(np.random.default_rng(0), convolution), 1e-5)


@pytest.mark.parametrize("computed", Computed)
@pytest.mark.parametrize(("taps", "stride"), [(3, 1), (5, 2)])
def test_winograd_keeps_special_values_where_they_belong(any_size, computed, taps, stride):
    random = np.random.default_rng(0)
    convolution = Convolution(computed, FLOAT, 2, (window_dimension(14, taps, stride, 1, "SAME"),) * 2, 20, 17)
    for special in (np.nan, np.inf, -np.inf):
        for position in range(2):
            operands = normal_operands(random, convolution)
            operands[position][1, 2, 3, 4] = special
            check(convolution, operands, 1e-5)


@pytest.mark.parametrize("computed", Computed)
@pytest.mark.parametrize("dtype", [FLOAT, np.dtype(np.float64)], ids=str)
def test_depthwise(any_size, computed, dtype):
    random = np.random.default_rng(0)
    cases = [(3, (window_dimension(9, 3, 1, 1, "SAME"), window_dimension(141, 3, 2, 1, "SAME")), 67, 1)]
    for _ in range(15):
        spatial = tuple(random_axis(random, 5, 3, 2) for _ in range(2))
        cases.append((2, spatial, int(random.choice([16, 19, 32, 107])), int(random.choice([1, 1, 3]))))
    for images, spatial, channels, multiplier in cases:
        convolution = Convolution(computed, dtype, images, spatial, channels, channels * multiplier, channels)
        operands = [random.integers(-3, 4, shape).astype(dtype) for shape in convolution.operand_shapes]
        check(convolution, operands, 0)
        for each in operands:
            each.flat[0] = np.inf
        check(convolution, operands, 0)


@pytest.mark.parametrize(
    ("channels", "taps", "switch", "calls"), [(64, 3, "", 3), (64, 3, "false", 0), (8, 3, "", 0), (64, 1, "", 0)]
)
def test_winograd_is_used_where_it_pays_and_is_allowed(monkeypatch, channels, taps, switch, calls):
    monkeypatch.setenv("GPUGRAPH_WINOGRAD", switch)
    traces = planned_traces(monkeypatch)
    random = np.random.default_rng(0)
    x = tf.placeholder(tf.float32, [2, 16, 16, channels])
    filters = tf.placeholder(tf.float32, [taps, taps, channels, 64])
    y = tf.nn.conv2d(x, filters, 1, "SAME")
    fetches = [y, *tf.gradients(y, [x, filters], y)]
    feeds = {each: random.standard_normal(each.shape.as_list()) for each in (x, filters)}
    results = []
    for mode in ("off", "always"):
        monkeypatch.setenv("GPUGRAPH_COMPILE", mode)
        with tf.Session() as sess:
            results.append(sess.run(fetches, feeds))
    for expected, actual in zip(*results, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * np.abs(expected).max())
    assert kinds(traces[0]).count("winograd") == calls
