import numpy as np
import pytest

from gpugraph.devices.kernels.host import HOST_XP
from gpugraph.devices.kernels.nn_extras import fractional_pooling as pooling
from gpugraph.devices.support import denormals
from tests.devices.backends.cpu.twins.checks import assert_alike, with_specials


@pytest.mark.parametrize("scale", [1, 1e-38])
@pytest.mark.parametrize("overlapping", [False, True])
@pytest.mark.parametrize("depth", [1, 3, 37])
def test_pools_and_their_gradients(depth, overlapping, scale, random):
    def values(shape):
        return with_specials(random, (scale * random.randn(*shape).round(1)).astype(np.float32))

    x = values((2, 9, 11, depth))[:, ::-1]
    cells = pooling.Cells(x.shape, np.array([0, 1, 3, 8, 9]), np.array([1, 5, 6, 20]), overlapping)
    grad = values(cells.pooled_shape)
    for function, *arrays in (
        (pooling.cell_maxima, x),
        (pooling.cell_means, x),
        (pooling.cell_maxima_gradient, x, grad),
        (pooling.cell_means_gradient, grad),
    ):
        denormals.flushed(assert_alike, function, HOST_XP, cells, *arrays)
