import numpy as np
import pytest

from gpugraph.devices.kernels.image.ranking import ascending_order


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_the_order_is_that_of_a_stable_sort(dtype):
    random = np.random.default_rng(0)
    specials = [np.nan, -np.nan, np.inf, -np.inf, 0, -0.0]
    values = random.choice([*specials, *random.normal(size=30)], 500).astype(dtype)
    assert np.array_equal(ascending_order(values), np.argsort(values, kind="stable"))
