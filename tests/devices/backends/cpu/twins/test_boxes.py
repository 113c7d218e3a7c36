import numpy as np
import pytest

from gpugraph.devices.kernels.image import suppression
from tests.devices.backends.cpu.twins.checks import assert_alike, with_specials


@pytest.fixture(params=["plain", "special", "strided"])
def boxes(request, random):
    """On a coarse grid, so that overlaps tie with thresholds. Some are flipped, and some have no area."""
    corners = random.randint(12, size=(300, 2))
    boxes = np.hstack([corners, corners + random.randint(-3, 5, size=(300, 2))]).astype(np.float32)
    if request.param == "strided":
        return np.asfortranarray(boxes)[::-1]
    return with_specials(random, boxes) if request.param == "special" else boxes


@pytest.mark.parametrize("allows_equal", [False, True])
def test_suppression(boxes, allows_equal, random):
    for most in (0, 1, 40, 1000):
        for threshold in np.float32([0, 0.25, 1]):
            candidates = random.permutation(len(boxes))[:280]
            assert_alike(suppression.separate_boxes, boxes, candidates, most, threshold, allows_equal)


@pytest.mark.parametrize("least", np.float32([-np.inf, 0.5]))
def test_soft_suppression(boxes, least, random):
    scores = with_specials(random, random.randn(len(boxes)).round(1).astype(np.float32))
    candidates = suppression._candidates(scores, least)
    for most, threshold, rate in ((0, 1, -1), (30, 0.25, -1), (1000, 1, -0.7), (1000, 0.5, -3000)):
        settings = np.float32([threshold, least, rate])
        assert_alike(suppression.decayed_boxes, boxes, scores, candidates, most, *settings)


def test_long_work_goes_on_over_several_calls():
    count = 7000
    boxes = np.arange(count, dtype=np.float32)[:, None] + np.float32([0, 0, 1, 1])
    order = np.arange(count)
    half, scores = np.float32(0.5), np.ones(count, np.float32)
    assert np.array_equal(suppression.separate_boxes(boxes, order, count, half, False), order)
    assert np.array_equal(suppression.decayed_boxes(boxes, scores, order, count, half, half, -half)[0], order)
