"""What the op table cannot hold: results that differ from run to run, unknown ranks, and exported shapes."""

import importlib

import numpy as np
import pytest

import gpugraph as tf

IMAGE = np.arange(1, 31, dtype=np.float32).reshape(1, 5, 6, 1)


def run(fetches, feeds=None):
    with tf.Session() as session:
        return session.run(fetches, feeds)


@pytest.mark.parametrize("deterministic", [False, True])
def test_fractional_cells_are_drawn_anew_unless_deterministic(deterministic):
    edges = tf.nn.fractional_max_pool(tf.zeros([1, 200, 2, 1]), [1, 1.5, 1, 1], deterministic=deterministic)[1]
    with tf.Session() as session:
        first, second = session.run(edges), session.run(edges)
    assert set(np.diff(first)) == {1, 2}
    assert np.array_equal(first, second) == deterministic


def test_fractional_pooling_takes_integers():
    images = -np.arange(8).reshape(1, 4, 2, 1)
    assert run(tf.nn.fractional_max_pool(images, [1, 2, 2, 1])[0]).ravel().tolist() == [0, -4]


@pytest.mark.parametrize(("uniform_noise", "deviation"), [(True, 29 / 12**0.5), (False, 7.97)])
def test_a_glimpse_outside_the_image_is_noise_within_its_range(uniform_noise, deviation):
    noise = run(tf.image.extract_glimpse(IMAGE, [200, 200], [[500.0, 0]], False, False, uniform_noise))
    assert 1 <= noise.min() < noise.max() <= 30
    assert (noise.mean(), noise.std()) == pytest.approx((15.5, deviation), abs=0.3)


@pytest.mark.parametrize(("is_training", "size"), [(True, 0), (False, 3)])
def test_the_unused_outputs_of_a_batch_norm_gradient_have_tensorflows_shapes(is_training, size):
    x = tf.ones([2, 1, 1, 3])
    statistics = [] if is_training else [tf.ones([3])] * 2
    y, _, _ = tf.nn.fused_batch_norm(x, tf.ones([3]), tf.ones([3]), *statistics, is_training=is_training)
    unused = tf.gradients(y, x)[0].op.outputs[3:]
    assert [each.shape for each in unused] == [each.shape for each in run(unused)] == [(size,)] * 2


def test_groups_are_found_when_the_shapes_are_known_only_in_the_run():
    x, filters = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    y = tf.nn.conv3d(x, filters, [1] * 5, "VALID")
    images = np.arange(4).reshape(1, 1, 1, 1, 4)
    assert run(y, {x: images, filters: np.ones((1, 1, 1, 2, 2))}).ravel().tolist() == [1, 5]
    with pytest.raises(tf.errors.InvalidArgumentError, match="among 2 groups"):
        run(y, {x: images, filters: np.ones((1, 1, 1, 2, 3))})


def test_a_transposed_convolution_keeps_the_sizes_beside_a_shapeless_one():
    shape = [tf.placeholder(tf.int32), 8, 8, 5]
    y = tf.nn.conv2d_transpose(tf.placeholder(tf.float32, [None, 4, 4, 2]), tf.ones([3, 3, 5, 2]), shape, 2)
    assert y.shape.as_list() == [None, 8, 8, 5]


def test_the_sampled_losses_of_contrib_agree_with_the_plain_one():
    random = np.random.RandomState(0)
    weights, biases, inputs = (tf.constant(random.randn(*shape), tf.float32) for shape in ((6, 2), (6,), (3, 2)))
    labels = tf.constant([[0], [1], [5]], tf.int64)
    common = weights, biases, labels, inputs

    def drawn(classes):
        return tf.constant(classes, tf.int64), tf.fill([3, 1], 0.5), tf.fill([len(classes)], 0.5)

    ratings = run(tf.reduce_logsumexp(tf.matmul(weights, inputs, transpose_b=True), 1) + biases)
    best = sorted([2, 3, 4], key=ratings.__getitem__)[1:]
    expected, sparse, ranked = run(
        [
            tf.nn.sampled_softmax_loss(*common, 2, 6, sampled_values=drawn(best)),
            tf.contrib.nn.sampled_sparse_softmax_loss(*common, 2, 6, drawn(best)),
            tf.contrib.nn.rank_sampled_softmax_loss(*common, 3, 2, 6, 1, drawn([2, 3, 4]), 1.0, True, "mod"),
        ]
    )
    np.testing.assert_allclose([sparse, ranked], [expected] * 2, rtol=1e-5)


def test_the_newer_signatures_pass_their_arguments_on():
    nn_ops, nn_impl, image_ops = (
        importlib.import_module(f"gpugraph.python.ops.{name}") for name in ("nn_ops", "nn_impl", "image_ops")
    )
    x = tf.constant(IMAGE)
    w = tf.ones([2, 2, 1, 1])
    pairs = [
        (nn_ops.conv2d_v2(x, w, 2, "SAME"), tf.nn.conv2d(x, w, 2, "SAME")),
        (nn_ops.conv1d_v2(x[0], w[0], 2, "SAME"), tf.nn.conv1d(x[0], w[0], 2, "SAME")),
        (nn_ops.conv3d_v2(x[None], w[None], 1, "VALID"), tf.nn.conv2d(x, w, 1, "VALID")[None]),
        (nn_ops.convolution_v2(x, w, dilations=2), tf.nn.atrous_conv2d(x, w, 2, "VALID")),
        (nn_ops.conv2d_transpose_v2(x, w, IMAGE.shape, 1), tf.nn.conv2d_transpose(x, w, IMAGE.shape, 1)),
        (nn_ops.pool_v2(x, [2, 2], "MAX", [2, 2]), tf.nn.max_pool(x, 2, 2, "VALID")),
        (nn_ops.dropout_v2(x, 0.25, seed=1), tf.nn.dropout(x, 0.75, seed=1)),
        (nn_ops.fractional_avg_pool_v2(x, [1, 5, 3, 1], seed=1)[0], tf.nn.avg_pool(x, [5, 3], [5, 3], "VALID")),
        (nn_impl.moments_v2(x, [1], keepdims=True)[1], tf.nn.moments(x, [1], keep_dims=True)[1]),
        (nn_impl.normalize(x, axis=2)[0], tf.nn.l2_normalize(x, 2)),
        (image_ops.extract_glimpse_v2(x, [2, 2], [[9.0, 9.0]], noise="zero"), tf.zeros([1, 2, 2, 1])),
    ]
    for newer, older in run(pairs):
        np.testing.assert_allclose(newer, older, rtol=1e-6, strict=True)


@pytest.mark.parametrize("size", [(2, 3), (50, 3), (2, 50)])
def test_bytes_are_resized_as_their_floats_are(size):
    images = np.random.default_rng(0).integers(256, size=(2, 30, 40, 3), dtype=np.uint8)
    found, expected = run([tf.image.resize_bicubic(each, size) for each in (images, images.astype(np.float32))])
    np.testing.assert_allclose(found, expected, atol=1e-4, strict=True)
