"""The op table's special values on a simulated GPU, which flushes float32 denormals as a real one does."""

import numpy as np
import pytest

import gpugraph as tf
from tests.op_table.case import family_names
from tests.op_table.special import checks

pytestmark = pytest.mark.host_cuda

# The simulator compiles each kernel with g++, so all the families would take longer than CI has.
COMMON = """
    activations arrays assertions control_flow convolution core distributions elementwise images linalg optimizers
    partitioned random reductions sequences signals sparse state strings vision""".split()  # noqa: SIM905
FAMILIES = [pytest.param(name, marks=[] if name in COMMON else [pytest.mark.exhaustive]) for name in family_names()]


@pytest.mark.parametrize("family_name", FAMILIES)
def test_family(family_name, each_tier, simulator):
    config = tf.ConfigProto(device_count={"GPU": 1}, gpu_options={"allow_growth": True})
    with simulator.adversely():
        checks.check(family_name, config, on_gpu=True)


@pytest.mark.gpu
def test_segment_extremes_keep_every_bit_of_a_float64():
    items = np.array([1 + 2**-40, 1, -1e300, -1e301])
    with tf.device("/gpu:0"):
        x = tf.placeholder(tf.float64, [4])
        results = [tf.segment_max(x, [0, 0, 1, 1]), tf.unsorted_segment_min(-x, [0, 0, 1, 1], 2)]
    with tf.Session() as sess:
        np.testing.assert_array_equal(sess.run(results, {x: items}), [items[::2], -items[::2]])
