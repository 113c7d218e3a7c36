import numpy as np
import pytest

from gpugraph.devices.kernels.host import HOST_XP
from gpugraph.devices.kernels.host.twins import TWINS
from gpugraph.devices.kernels.random import rejection
from gpugraph.devices.kernels.random.sampling import RandomState, Stream
from tests.devices.backends.cpu.twins.checks import assert_alike


@pytest.fixture
def stream():
    state = RandomState(HOST_XP)
    state.reserve(2**64 - 1000)  # so that the counter wraps round
    return Stream(HOST_XP, state, -3, 2**40 + 1, 0)


def offsets(count):
    return np.arange(count, dtype=np.uint64) * 256


@pytest.mark.parametrize("count", [0, 1, 256, 1003])
def test_uniform_pairs(stream, count):
    assert_alike(rejection.uniform_pairs, stream, offsets(count))


def test_poisson_values(stream, random):
    rates = np.concatenate([[-1e3, -1, 0, 1e-300, 10], 10 ** random.uniform(-2, 5, 20_000)])
    assert_alike(rejection.poisson_values, stream, rates, offsets(rates.size))


def test_a_draw_that_rounding_could_change_is_left_to_numpy(stream):
    on_the_edge = -np.log(rejection.uniform_pairs(stream, offsets(1))[:, 1])
    assert TWINS["poisson_values"](stream, on_the_edge, offsets(1)) is NotImplemented
