"""The interpreter draws a large array in pieces, to bound its memory."""

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.kernels.random import sampling
from tests.op_table.checks import tier


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("sampler", [tf.random_uniform, tf.random_normal, tf.truncated_normal])
def test_pieces_give_the_numbers_of_the_whole(sampler, dtype, monkeypatch):
    drawn = sampler([7, 43], dtype=dtype, seed=1)
    results = []
    for piece in (1000, 64):
        monkeypatch.setattr(sampling, "_PIECE", piece)
        with tier("off"), tf.Session() as sess:
            results.append([sess.run(drawn) for _ in range(2)])
    np.testing.assert_equal(*results)
