"""The quick ways of choosing the best items, against their definitions."""

import numpy as np
import pytest

import gpugraph as tf


@pytest.mark.parametrize("k", [2, 5, 40])
@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize("levels", [1, 3, 200])
def test_top_k_puts_the_first_of_equal_items_first(levels, dtype, k):
    x = np.random.default_rng(0).integers(levels, size=(2, 3, 64)).astype(dtype)
    expected = np.argsort(-x.astype(int), kind="stable")[..., :k]
    with tf.Session() as session:
        values, indices = session.run(tf.nn.top_k(x, k))
    np.testing.assert_array_equal(indices, expected)
    np.testing.assert_array_equal(values, np.take_along_axis(x, expected, -1))


@pytest.mark.parametrize("most", [0, 30, 400])
def test_suppression_keeps_each_box_that_overlaps_no_better_kept_one(most):
    random = np.random.default_rng(0)
    corners, scores = random.integers(30, size=(400, 2)), random.permutation(400)
    cells = [{(y + row, x + column) for row in range(4) for column in range(4)} for y, x in corners]
    kept = []
    for index in np.argsort(-scores):
        if all(len(cells[index] & cells[other]) < 0.3 * len(cells[index] | cells[other]) for other in kept):
            kept.append(index)
    boxes = np.hstack([corners, corners + 4]).astype(np.float32)
    with tf.Session() as session:
        chosen = session.run(tf.image.non_max_suppression(boxes, scores.astype(np.float32), most, 0.3))
    assert chosen.tolist() == kept[:most]
