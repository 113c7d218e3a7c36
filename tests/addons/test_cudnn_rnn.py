"""The cuDNN layers against the compatible cells, whose results are recorded from TensorFlow, through checkpoints."""

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.addons.cudnn_rnn import models

cudnn = tf.contrib.cudnn_rnn
INPUTS = np.sin(np.arange(24, dtype=np.float32)).reshape(4, 3, 2)
LENGTHS = [4, 1, 3]
CELLS = {
    "CudnnLSTM": cudnn.CudnnCompatibleLSTMCell,
    "CudnnGRU": cudnn.CudnnCompatibleGRUCell,
    "CudnnRNNTanh": tf.nn.rnn_cell.BasicRNNCell,
    "CudnnRNNRelu": lambda units: tf.nn.rnn_cell.BasicRNNCell(units, tf.nn.relu),
}


def from_cells(kind, direction, path):
    with tf.Graph().as_default(), tf.Session() as sess, tf.variable_scope("net"):
        forward, backward = ([CELLS[kind](3) for _ in range(2)] for _ in range(2))
        options = {"sequence_length": LENGTHS, "dtype": tf.float32, "time_major": True}
        if direction == "bidirectional":
            outputs = tf.contrib.rnn.stack_bidirectional_dynamic_rnn(forward, backward, INPUTS, **options)[0]
        else:
            outputs = tf.nn.dynamic_rnn(tf.nn.rnn_cell.MultiRNNCell(forward), INPUTS, **options)[0]
        tf.train.Saver().restore(sess, path)
        return sess.run(outputs), tf.train.Saver().save(sess, f"{path}-cells")


@pytest.mark.parametrize(
    ("kind", "direction"),
    [
        ("CudnnLSTM", "bidirectional"),
        ("CudnnGRU", "unidirectional"),
        ("CudnnRNNTanh", "bidirectional"),
        ("CudnnRNNRelu", "unidirectional"),
    ],
)
def test_a_trained_layer_and_its_cells_load_each_others_checkpoints(kind, direction, tmp_path):
    tf.set_random_seed(1)
    layer = getattr(cudnn, kind)(
        2, 3, direction=direction, bias_initializer=tf.random_uniform_initializer(), name="net"
    )
    outputs, _ = layer(INPUTS, sequence_lengths=LENGTHS)
    step = tf.train.AdamOptimizer(0.01).minimize(tf.reduce_sum(outputs))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        untrained, _ = sess.run([outputs, step])
        trained = sess.run(outputs)
        assert trained.sum() < untrained.sum()
        path = tf.train.Saver().save(sess, str(tmp_path / "model"))
        of_cells, cells_path = from_cells(kind, direction, path)
        np.testing.assert_allclose(of_cells, trained, atol=1e-5)
        sess.run(tf.global_variables_initializer())
        tf.train.Saver([layer.saveable]).restore(sess, cells_path)
        np.testing.assert_allclose(sess.run(outputs), trained, atol=1e-5)
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.train.import_meta_graph(f"{path}.meta").restore(sess, path)
        np.testing.assert_allclose(sess.run(outputs.name), trained, atol=1e-5)


def test_dropout_acts_between_layers_in_training_and_on_the_gradient():
    # With these weights, each of the two layers of one unit passes its input on.
    model = models.CudnnRNNRelu(2, 1, 1, dropout=0.25, seed=3)
    x, h, params = tf.ones([1, 2000, 1]), tf.zeros([2, 2000, 1]), [1.0, 0, 1, 0, 0, 0, 0, 0]
    dropped, kept = (model(x, h, params, is_training=flag)[0] for flag in (True, False))
    with tf.Session() as sess:
        first, slope, plain = sess.run([dropped, tf.gradients(dropped, x)[0], kept])
        assert (sess.run(dropped) != first).any()
    np.testing.assert_allclose(np.unique(first), [0, 4 / 3])
    assert abs((first == 0).mean() - 0.25) < 0.04
    np.testing.assert_array_equal(slope, first)
    np.testing.assert_array_equal(plain, 1)
    with pytest.raises(ValueError, match="training=False"):
        tf.gradients(kept, x)


def test_batch_major_sequences_give_the_same_results():
    layer = cudnn.CudnnLSTM(2, 5)
    outputs, (h, _) = layer(INPUTS)
    turned, (turned_h, _) = layer(INPUTS.swapaxes(0, 1), time_major=False)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for first, second in sess.run([(outputs, turned), (h, turned_h)]):
            np.testing.assert_allclose(first, second.swapaxes(0, 1), atol=1e-6)


def test_a_layer_that_reuses_parameters_does_not_save_them_twice():
    for _ in range(2):
        with tf.variable_scope("model", reuse=tf.AUTO_REUSE):
            cudnn.CudnnGRU(1, 3, name="gru")(INPUTS)
    assert len(tf.get_collection(tf.GraphKeys.SAVEABLE_OBJECTS)) == len(tf.trainable_variables()) == 1


def test_a_projected_lstm_converts_both_ways():
    size = 4 * 3 * (2 + 1 + 2) + 3
    params = np.concatenate([np.arange(size - 24), np.ones(24)]).astype(np.float32)
    converter = cudnn.CudnnParamsFormatConverterLSTM(1, 3, 2, num_proj=1)
    kernels, biases, projections = converter.opaque_to_tf_canonical(params)
    with tf.Session() as sess:
        assert sess.run(models.CudnnLSTM(1, 3, 2, num_proj=1).params_size()) == size
        assert sess.run(projections[0]).tolist() == [[36], [37], [38]]
        np.testing.assert_array_equal(sess.run(converter.tf_canonical_to_opaque(kernels + biases, projections)), params)


@pytest.mark.parametrize(
    ("message", "params", "lengths"), [("vector of 21 elements", 20, LENGTHS), ("length 5 is not in", 21, [5, 1, 1])]
)
def test_wrong_parameters_or_lengths_are_named(message, params, lengths):
    outputs, _ = models.CudnnRNNTanh(1, 3, 2)(INPUTS, tf.zeros([1, 3, 3]), tf.zeros([params]), lengths)
    with tf.Session() as sess, pytest.raises(tf.errors.InvalidArgumentError, match=message):
        sess.run(outputs)


def test_skipping_the_input_weights_is_refused():
    with pytest.raises(NotImplementedError, match="linear_input"):
        cudnn.CudnnLSTM(1, 3, input_mode="skip_input")


def test_a_meta_graph_that_lists_a_saveable_as_tensorflow_does_is_imported():
    cudnn.CudnnGRU(1, 3, name="gru")(INPUTS)
    meta_graph = tf.train.export_meta_graph()
    meta_graph.collection_def[tf.GraphKeys.SAVEABLE_OBJECTS].node_list.value.append("gru/opaque_kernel_saveable")
    with tf.Graph().as_default():
        tf.train.import_meta_graph(meta_graph)
        assert [each.name for each in tf.trainable_variables()] == ["gru/opaque_kernel:0"]
        assert not tf.get_collection(tf.GraphKeys.SAVEABLE_OBJECTS)
