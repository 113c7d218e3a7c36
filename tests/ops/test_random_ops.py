import numpy as np

import gpugraph as tf


def test_unseeded_ops_differ_between_runs_nodes_and_sessions():
    first, second = tf.random_uniform([4]), tf.random_uniform([4])
    draws = set()
    for _ in range(2):
        with tf.Session() as session:
            draws.update(tuple(values) for _ in range(2) for values in session.run([first, second]))
    assert len(draws) == 8


def test_a_new_session_starts_a_seeded_stream_again():
    noise = tf.random_normal([3], seed=1)
    with tf.Session() as one, tf.Session() as other:
        first = one.run(noise)
        assert (one.run(noise) != first).all()
        assert (other.run(noise) == first).all()


def test_truncated_normals_stay_within_two_deviations():
    with tf.Session() as session:
        values = session.run(tf.truncated_normal([200_000], seed=1))
    assert np.abs(values).max() < 2
    assert abs(values.std() - 0.8796) < 0.005


def test_sampled_boxes_keep_to_their_limits():
    box = tf.image.sample_distorted_bounding_box(
        [100, 200, 3], [[[0.4, 0.4, 0.6, 0.6]]], seed=1, min_object_covered=1.0, area_range=[0.1, 0.3]
    )
    with tf.Session() as session:
        samples = [session.run(box) for _ in range(20)]
    assert len({tuple(each.begin) for each in samples}) > 10
    for (top, left, _), (height, width, _), drawn in samples:
        assert 2000 <= height * width <= 6000
        assert 0.73 <= width / height <= 1.35
        assert 0 <= top <= 40 < 60 <= top + height <= 100
        assert 0 <= left <= 80 < 120 <= left + width <= 200
        np.testing.assert_allclose(drawn[0, 0] * [100, 200, 100, 200], [top, left, top + height, left + width], 1e-6)
