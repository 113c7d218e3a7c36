"""Cells and RNNs: TensorFlow's records, and what those leave out."""

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.networks.rnn.helpers import joined_shape
from tests.networks import records
from tests.networks.building import unknown

cells = tf.contrib.rnn


@pytest.mark.parametrize("name", records.sequence_cases_of("rnn"))
def test_case_is_as_in_tensorflow(name, monkeypatch):
    records.check_sequence_case(name, monkeypatch)


def test_dynamic_lstm_is_as_in_tensorflow_under_the_jit(monkeypatch):
    records.check_sequence_case("dynamic lstm", monkeypatch, jit="always")


@pytest.fixture
def session():
    with tf.Session() as session:
        yield session


def test_a_fetched_state_can_be_fed_back(session):
    x, values = unknown(2, None, 3), np.sin(np.arange(24)).reshape(2, 4, 3)
    cell = cells.MultiRNNCell([cells.LSTMCell(2), cells.GRUCell(3)])
    first = cell.zero_state(2, tf.float32)
    _, last = tf.nn.dynamic_rnn(cell, x, initial_state=first)
    session.run(tf.global_variables_initializer())
    halfway = session.run(last, {x: values[:, :2]})
    resumed, whole = session.run(last, {x: values[:, 2:], first: halfway}), session.run(last, {x: values})
    assert isinstance(resumed[0], cells.LSTMStateTuple)
    assert not np.allclose(halfway[1], whole[1])
    np.testing.assert_allclose(np.hstack([*resumed[0], resumed[1]]), np.hstack([*whole[0], whole[1]]), rtol=1e-5)


def test_a_training_step_moves_only_the_rows_that_a_loop_looked_up(session):
    cell = cells.EmbeddingWrapper(cells.GRUCell(2), 6, 2)
    outputs, _ = tf.nn.dynamic_rnn(cell, tf.constant([[[1], [4], [5]]]), [2], dtype=tf.float32)
    step, table = tf.train.AdagradOptimizer(1.0).minimize(tf.reduce_sum(outputs)), tf.trainable_variables()[0]
    session.run(tf.global_variables_initializer())
    before = session.run(table)
    session.run(step)
    assert np.flatnonzero((session.run(table) != before).any(axis=1)).tolist() == [1, 4]


def test_there_must_be_a_length_for_each_sequence(session):
    lengths = tf.placeholder(tf.int32, [None])
    outputs, _ = tf.nn.dynamic_rnn(cells.GRUCell(2), tf.ones([3, 2, 1]), lengths, dtype=tf.float32)
    session.run(tf.global_variables_initializer())
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Expected shape for Tensor rnn/sequence_length"):
        session.run(outputs, {lengths: [1, 2]})


def test_a_second_cell_needs_a_scope_of_its_own():
    tf.nn.dynamic_rnn(cells.GRUCell(2), unknown(1, 2, 3), dtype=tf.float32)
    with pytest.raises(ValueError, match="rnn/gru_cell/gates/kernel already exists"):
        tf.nn.dynamic_rnn(cells.GRUCell(2), unknown(1, 2, 3), dtype=tf.float32)


def run_dynamic(inputs, **options):
    return tf.nn.dynamic_rnn(cells.GRUCell(2), inputs, **{"dtype": tf.float32, **options})


MISTAKES = {
    "not an RNNCell": (TypeError, lambda: tf.nn.static_rnn(cells.GRUCell(2).call, [unknown(1, 2)])),
    "must be a sequence": (TypeError, lambda: tf.nn.static_rnn(cells.GRUCell(2), unknown(1, 2, 3))),
    "must give a dtype": (ValueError, lambda: run_dynamic(unknown(1, 2, 3), dtype=None)),
    "depth of inputs": (ValueError, lambda: run_dynamic(unknown(1, 2, None))),
    "rank at least 3": (ValueError, lambda: run_dynamic(unknown(1, 2))),
    "for each example, as a vector": (ValueError, lambda: run_dynamic(unknown(1, 2, 3), sequence_length=2)),
    "inputs differ in batch size": (ValueError, lambda: run_dynamic((unknown(1, 2, 3), unknown(2, 2, 3)))),
    "differ in their number of time steps": (ValueError, lambda: run_dynamic((unknown(1, 2, 3), unknown(1, 4, 3)))),
    "at least one cell": (ValueError, lambda: cells.MultiRNNCell([])),
    "tuple of length 1": (ValueError, lambda: cells.MultiRNNCell([cells.GRUCell(2)])(unknown(1, 2), unknown(1, 2))),
    "between 0 and 1": (ValueError, lambda: cells.DropoutWrapper(cells.GRUCell(2), 1.5)),
    "dtype must be provided": (ValueError, lambda: cells.DropoutWrapper(cells.GRUCell(2), variational_recurrent=True)),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    error, build = MISTAKES[message]
    with pytest.raises(error, match=message):
        build()


def test_a_cell_does_not_train_what_a_getter_froze():
    def frozen(getter, *args, **kwargs):
        return getter(*args, **{**kwargs, "trainable": False})

    with tf.variable_scope("net", custom_getter=frozen):
        cell = cells.BasicRNNCell(3)
        cell(unknown(1, 2), unknown(1, 3))
    assert (len(cell.trainable_variables), len(cell.non_trainable_variables)) == (0, 2)


def test_a_first_state_is_not_made_for_contradicting_inputs():
    with pytest.raises(ValueError, match="batch_size is 5"):
        cells.GRUCell(2).get_initial_state(unknown(3, 4), batch_size=5)
    with pytest.raises(ValueError, match="dtype is float64"):
        cells.GRUCell(2).get_initial_state(unknown(3, 4), dtype=tf.float64)


def test_wrappers_are_made_again_from_their_configs():
    inner = cells.LSTMCell(3, use_peepholes=True, num_proj=2, activation="relu", name="inner")
    config = cells.DropoutWrapper(cells.DeviceWrapper(cells.ResidualWrapper(inner), "/cpu:0"), 0.5, seed=2).get_config()
    clone = cells.DropoutWrapper.from_config(config)
    assert clone.get_config() == config
    assert (config["input_keep_prob"], config["seed"], clone.state_size) == (0.5, 2, (3, 2))
    with pytest.raises(ValueError, match="custom_objects"):
        cells.DropoutWrapper.from_config({**config, "cell": {"class_name": "Mine", "config": {}}})


def test_a_static_shape_is_joined_from_sizes_that_may_be_unknown():
    assert joined_shape([None, 3], 2, static=True) == [None, 3, 2]
    assert joined_shape(tf.placeholder(tf.int32, []), tf.TensorShape([2, 4]), static=True) == [None, 2, 4]
