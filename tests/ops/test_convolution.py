import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import gpugraph as tf
from gpugraph.devices.kernels.nn import convolution


def pairs(low, high):
    return st.lists(st.integers(low, high), min_size=2, max_size=2)


def by_definition(x, w, strides, dilations, margins):
    padded = np.pad(x, [(0, 0), *margins, (0, 0)])
    spans = [(taps - 1) * dilation + 1 for taps, dilation in zip(w.shape, dilations, strict=False)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, (1, 2))
    return np.einsum(
        "nhwcij,ijco->nhwo", windows[:, :: strides[0], :: strides[1], :, :: dilations[0], :: dilations[1]], w
    )


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@pytest.mark.parametrize("depth", [2, 8], ids=["gradient spread", "gradient correlated"])
@given(
    pairs(1, 12), pairs(1, 4), pairs(1, 4), pairs(1, 3), pairs(0, 3), pairs(0, 3), st.sampled_from([1, 900, 1 << 20])
)
def test_any_geometry_and_scratch_size(depth, size, taps, strides, dilations, vertical, horizontal, scratch):
    margins = [vertical, horizontal]
    assume(all(size[i] + sum(margins[i]) > (taps[i] - 1) * dilations[i] for i in range(2)))
    random = np.random.default_rng(0)
    x, w = random.normal(size=(3, *size, depth)), random.normal(size=(*taps, depth, 3))
    expected = by_definition(x, w, strides, dilations, margins)
    weights = random.normal(size=expected.shape)
    with tf.Graph().as_default(), tf.Session() as session, pytest.MonkeyPatch.context() as patch:
        patch.setattr(convolution, "SCRATCH_BYTES", scratch)
        inputs = [tf.constant(x), tf.constant(w)]
        y = tf.nn.conv2d(*inputs, strides, [[0, 0], *margins, [0, 0]], dilations=dilations)
        actual, (for_x, for_w) = session.run([y, tf.gradients(y, inputs, weights)])
    np.testing.assert_allclose(actual, expected, atol=1e-10)
    # The result is linear in each input, so both gradients must give the same weighted sum.
    assert [np.sum(for_x * x), np.sum(for_w * w)] == pytest.approx([np.sum(weights * expected)] * 2)


def test_scratch_memory_is_bounded_for_one_large_image(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    image = np.ones((1, 256, 256, 8), np.float32)
    x, w = tf.placeholder(tf.float32, image.shape), tf.ones([9, 9, 8, 8])
    y = tf.nn.conv2d(x, w, 1, "SAME")
    with tf.Session() as session:
        tracemalloc.start()
        try:
            session.run([y, tf.gradients(y, [x, w])], {x: image})
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert peak < 9 * 9 * image.nbytes / 4
