"""The real NCCL with one rank, which is all that a machine with one GPU can show of it."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

pytestmark = pytest.mark.gpu


def test_one_rank_gets_its_own_arrays_back():
    import cupy

    from gpugraph.devices.backends.cuda import nccl

    if not nccl._library():
        pytest.skip("needs NCCL")
    link = nccl.Nccl(SimpleNamespace(rank=0, size=1, communicator=SimpleNamespace(bcast=lambda value: value)))

    def all_three(array):
        return [*link.allreduce([array, array]), link.allgather(array, [3]), link.broadcast(array, 0)]

    for dtype in nccl._ADDABLE:
        expected = np.arange(6, dtype=dtype).reshape(2, 3).T
        array = cupy.asarray(expected)
        for result in link.start(partial(all_three, array)).results():
            np.testing.assert_array_equal(result.get(), expected, strict=True)
