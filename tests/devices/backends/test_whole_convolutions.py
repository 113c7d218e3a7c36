"""A backend that takes whole convolutions, in the interpreter and in traces."""

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu.backend import CpuBackend
from gpugraph.devices.backends.cpu.replay import NumpyReplay
from gpugraph.devices.codegen.trace import Build
from gpugraph.devices.kernels.host import HOST_XP
from gpugraph.devices.kernels.nn.convolution import by_im2col
from gpugraph.devices.kernels.nn.whole_convolution import Computed
from tests.devices.convolutions import CASES, with_gradients
from tests.devices.traces import kinds


def take_convolutions(monkeypatch, accepts=lambda convolution: True):
    """Make the CPU such a backend. Gives the lists of the convolutions that it takes, and of its traces."""
    taken, traces = [], []

    def compiles_whole(self, convolution):
        taken.extend([convolution] * accepts(convolution))
        return accepts(convolution)

    def convolve(self, convolution, first, second):
        return by_im2col(HOST_XP, convolution, first, second) if compiles_whole(self, convolution) else None

    def compile_trace(self, trace, options):
        traces.append(trace)
        return Build(NumpyReplay(trace, 1), 0)

    monkeypatch.setattr(CpuBackend, "compiles_whole", compiles_whole)
    monkeypatch.setattr(CpuBackend, "convolve", convolve)
    monkeypatch.setattr(CpuBackend, "compile", compile_trace)
    return taken, traces


def run(fetches, feeds):
    with tf.Session(config=tf.ConfigProto(device_count={"GPU": 0})) as sess:
        return sess.run(fetches, feeds)


@pytest.mark.parametrize("mode", ["off", "always"])
@pytest.mark.parametrize("case", CASES)
def test_it_is_offered_all_three_and_may_decline(case, mode, monkeypatch):
    fetches, feeds = with_gradients(case)
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    expected = run(fetches, feeds)
    monkeypatch.setenv("GPUGRAPH_COMPILE", mode)
    for accepted in [set(Computed), {Computed.INPUT_GRADIENT}]:
        taken, _ = take_convolutions(monkeypatch, lambda each, accepted=accepted: each.computed in accepted)
        for actual, wanted in zip(run(fetches, feeds), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-5)
        assert {each.computed for each in taken} == accepted


def test_nothing_is_copied_between_convolutions_with_channels_first(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    _, traces = take_convolutions(monkeypatch)
    x = tf.placeholder(tf.float32, [2, 3, 5, 5])
    filters = tf.placeholder(tf.float32, [3, 3, 3, 3])
    y = x
    for _ in range(3):
        y = tf.nn.conv2d(y, filters, 1, "SAME", data_format="NCHW")
    run(tf.reduce_sum(y), {x: np.ones(x.shape), filters: np.ones(filters.shape)})
    assert kinds(traces[0])[:5] == ["copy", "convolution", "convolution", "convolution", "sum"]


def test_a_gradient_of_the_wrong_shape_is_not_offered(monkeypatch):
    taken, _ = take_convolutions(monkeypatch)
    grad = tf.placeholder(tf.float32)
    result = tf.nn.conv2d_backprop_input([1, 5, 5, 2], tf.ones([3, 3, 2, 4]), grad, [1, 1, 1, 1], "VALID")
    with pytest.raises(tf.errors.InvalidArgumentError, match="out_backprop"):
        run(result, {grad: np.ones([1, 4, 4, 4])})
    assert not taken
