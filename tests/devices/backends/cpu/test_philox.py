"""The compiled Philox has NumPy's bits, in its vectors and in the blocks that are left over."""

import numpy as np
import pytest

from gpugraph.devices.backends.cpu import toolchain
from gpugraph.devices.kernels.host import arrays
from tests.devices.backends.cpu.test_gemm import launched
from tests.devices.traces import traced

pytestmark = pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")


@pytest.mark.parametrize("count", [3, 8, 4117])
def test_listed_blocks_and_ranges(count):
    random = np.random.default_rng(count)
    seeds, listed = (random.integers(2**64, size=size, dtype=np.uint64) for size in (2, count))
    ranged = np.arange(count, dtype=np.uint64) + (2**32 - 2)  # which carries into the second word
    trace = traced(lambda xp: [xp.philox(xp.asarray(listed), seeds), xp.philox_range(ranged[:1], count, seeds)])
    np.testing.assert_equal(launched(trace, [], 2), [arrays.philox(listed, seeds), arrays.philox(ranged, seeds)])
