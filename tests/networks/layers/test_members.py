"""The members that layers and cells have from Keras: configs, calls, masks, weights, losses and metrics."""

import copy
import json

import numpy as np
import pytest

import gpugraph as tf
from tests.networks.building import IMAGES, run, unknown


def test_config_is_tensorflows():
    nones = "kernel_initializer kernel_regularizer bias_regularizer activity_regularizer kernel_constraint"
    assert tf.layers.Dense(3, tf.nn.relu).get_config() == {
        **{"name": "dense_1", "trainable": True, "dtype": None, "units": 3, "activation": "relu", "use_bias": True},
        **dict.fromkeys([*nones.split(), "bias_constraint"]),
        "bias_initializer": {"class_name": "Zeros", "config": {"dtype": "float32"}},
    }


@pytest.mark.parametrize(
    "make",
    [
        lambda: tf.layers.Dense(3, tf.tanh, kernel_initializer=tf.truncated_normal_initializer(seed=1)),
        lambda: tf.layers.Conv2D(3, (3, 2), 2, "same", kernel_initializer="ones"),
        lambda: tf.layers.Conv2DTranspose(3, 3, 2, kernel_initializer="ones"),
        lambda: tf.layers.SeparableConv2D(3, 2, depthwise_initializer="ones", pointwise_initializer="ones"),
        lambda: tf.layers.AveragePooling2D(3, 2, "same"),
        lambda: tf.layers.Flatten("channels_first", input_shape=(6, 5, 4)),
        lambda: tf.layers.Dropout(0.2),
        lambda: tf.layers.BatchNormalization(1, epsilon=2.0, virtual_batch_size=2),
    ],
)
def test_a_layer_comes_back_from_its_config_in_json(make):
    layer = make()
    outputs = layer(IMAGES)
    twin = type(layer).from_config(json.loads(json.dumps(layer.get_config())))
    np.testing.assert_array_equal(*run([outputs, twin(IMAGES)]))


def test_a_cell_comes_back_from_its_config():
    cell = tf.nn.rnn_cell.BasicLSTMCell.from_config(tf.nn.rnn_cell.BasicLSTMCell(3).get_config())
    assert cell.state_size == (3, 3)


def test_a_subclass_with_arguments_must_give_its_config():
    class Scale(tf.layers.Layer):
        def __init__(self, factor):
            super().__init__()

    with pytest.raises(NotImplementedError, match="factor"):
        Scale(2).get_config()


def test_calls_are_found_again():
    first, second = tf.layers.Dense(2), tf.layers.Flatten()
    with pytest.raises(AttributeError, match="never been called"):
        _ = first.input
    with pytest.raises(RuntimeError, match="never been called"):
        first.get_output_at(0)
    x, other = unknown(None, 3), unknown(5, 4, 3)
    y = first(x)
    assert (first.input, first.output, first.input_shape, first.output_shape) == (x, y, (None, 3), (None, 2))
    z = second(first(other))
    assert (first.get_input_at(1), second.get_output_at(0)) == (other, z)
    assert (first.get_input_shape_at(1), first.get_output_shape_at(1)) == ((5, 4, 3), (5, 4, 2))
    assert first.outbound_nodes == second.inbound_nodes
    assert (second.inbound_nodes[0].inbound_layers, second.inbound_nodes[0].node_indices) == (first, 1)
    with pytest.raises(AttributeError, match="get_output_shape_at"):
        _ = first.output_shape
    with pytest.raises(ValueError, match="2 inbound nodes"):
        first.get_input_at(2)
    assert not copy.deepcopy(first).inbound_nodes


def test_a_mask_passes_through_the_layers_that_support_it():
    class Masking(tf.layers.Layer):
        def call(self, x):
            return tf.identity(x)

        def compute_mask(self, inputs, mask=None):
            return inputs[:, 0] > 0

    class Count(tf.layers.Layer):
        def call(self, x, mask=None):
            return tf.count_nonzero(mask)

    dense, count = tf.layers.Dense(2), Count()
    assert run(count(dense(Masking()(np.float32([[1], [-1], [2]]))))) == 2
    assert dense.input_mask is dense.output_mask is count.get_input_mask_at(0) is not None
    assert count.output_mask is None
    with pytest.raises(TypeError, match="does not support masking"):
        count.compute_mask(dense.output, dense.output_mask)


def test_weights_are_read_and_loaded():
    layer = tf.layers.Dense(1, kernel_initializer="ones")
    y = layer(tf.ones([1, 2]))
    assert [each.tolist() for each in layer.get_weights()] == [[[1], [1]], [0]]
    with tf.Session():
        layer.set_weights([[[2], [3]], [4]])
        with pytest.raises(ValueError, match="not compatible"):
            layer.set_weights([[[7], [7]], [7, 7]])
        assert y.eval() == 9


def test_losses_and_updates_by_input():
    x, other = unknown(4, 3), unknown(4, 3)
    dense = tf.layers.Dense(2, kernel_regularizer=tf.reduce_sum, activity_regularizer=tf.reduce_sum)
    norm = tf.layers.BatchNormalization()
    norm(dense(x), training=True)
    norm(dense(other), training=True)
    assert [dense.get_losses_for(each) for each in (None, x, [other])] == [[loss] for loss in dense.losses]
    assert [norm.get_updates_for(each) for each in (None, x, other)] == [[], norm.updates[:2], norm.updates[2:]]


def test_a_metric_is_a_running_mean():
    layer, x = tf.layers.Layer(), unknown(None)
    with pytest.raises(ValueError, match="aggregation"):
        layer.add_metric(x, name="size")
    layer.add_metric(x, "mean", "size")
    (mean,) = layer.metrics
    with tf.Session() as sess:
        mean.reset_states()
        for batch in ([1, 2], [6]):
            sess.run(mean.updates, {x: batch})
        assert mean.result().eval() == 3


def test_output_signature_submodules_and_name_scope():
    class Block(tf.layers.Layer):
        @tf.layers.Layer.with_name_scope
        def one(self):
            return tf.constant(1)

    block = Block(name="block")
    block.steps = {"a": [tf.layers.Dense(2)]}
    assert block.submodules == (block.steps["a"][0],)
    assert block.one().name == "block/Const:0"
    assert block.submodules[0].compute_output_signature(tf.TensorSpec([None, 3])) == tf.TensorSpec([None, 2])


def test_keras_style_names_variables_by_name_scope():
    with tf.layers.experimental.keras_style_scope():
        layers = [tf.layers.Dense(2, name="q") for _ in range(2)]
        with pytest.raises(ValueError, match="neither a scope nor reuse"):
            tf.layers.Dense(2, _reuse=True)
    with tf.variable_scope("s"):
        names = [layer(unknown(1, 3)).op.name for layer in (*layers, layers[0])]
    assert names == ["s/q/BiasAdd", "s/q_1/BiasAdd", "s/q_2/BiasAdd"]
    assert [layer.kernel.name for layer in layers] == ["s/q/kernel:0", "s/q_1/kernel:0"]


def test_input_spec_config():
    spec = tf.layers.InputSpec.from_config(tf.layers.InputSpec(tf.float32, [1, None], axes={"1": 2}).get_config())
    assert repr(spec) == "InputSpec(dtype=float32, shape=[1, None], ndim=2, axes={1: 2})"


def test_the_fused_variance_can_lose_bessels_correction():
    layers = [tf.layers.BatchNormalization(momentum=0.0, fused=fused) for fused in (True, False)]
    layers[0]._bessels_correction_test_only = False
    for layer in layers:
        layer(IMAGES, training=True)
    np.testing.assert_allclose(*run([layer.updates[1].outputs[0] for layer in layers]), rtol=1e-5)
