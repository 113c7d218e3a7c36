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


def test_a_negative_score_that_rises_as_it_decays_keeps_its_rank():
    boxes = np.float32([[0, 0, 1, 1], [0, 0, 1, 0.9], [5, 5, 6, 6]])
    with tf.Session() as session:
        chosen, scores = session.run(tf.image.non_max_suppression_with_scores(boxes, [1, -2, -1.0], 3, 1.0, -9.0, 0.5))
    assert chosen.tolist() == [0, 2, 1]
    np.testing.assert_allclose(scores, [1, -1, -2 * np.exp(-0.81)], rtol=1e-6)


def test_matching_takes_the_nearest_free_pair_of_a_large_matrix():
    distances = np.random.default_rng(0).integers(50, size=(90, 100)) + np.arange(90.0)[:, None]
    with tf.Session() as session:
        columns, _ = session.run(tf.contrib.image.bipartite_match(distances.astype(np.float32), -1))
    for _ in range(90):
        row, column = np.unravel_index(distances.argmin(), distances.shape)
        assert columns[row] == column
        distances[row] = distances[:, column] = np.inf
