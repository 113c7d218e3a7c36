"""Cells, RNNs, embeddings and decoders: TensorFlow's records, and what those leave out."""

import json

import numpy as np
import pytest

import gpugraph as tf
from tests.networks import sequence_cases

RECORDED = json.loads(sequence_cases.RECORD.read_text())
COMPILED = ["dynamic lstm", "sampled softmax"]
cells, seq2seq = tf.contrib.rnn, tf.contrib.seq2seq


@pytest.mark.parametrize(
    ("name", "tier"), [*((name, "off") for name in sequence_cases.CASES), *((name, "always") for name in COMPILED)]
)
def test_case_is_as_in_tensorflow(name, tier, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", tier)
    seen, recorded = sequence_cases.observe(tf, name), dict(RECORDED[name])
    np.testing.assert_allclose(seen.pop("values"), recorded.pop("values"), rtol=1e-4, atol=1e-5)
    assert seen == recorded


@pytest.fixture
def session():
    with tf.Session() as session:
        yield session


def batch(*shape):
    return tf.placeholder(tf.float32, shape)


def test_a_fetched_state_can_be_fed_back(session):
    x, values = batch(2, None, 3), np.sin(np.arange(24)).reshape(2, 4, 3)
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
    tf.nn.dynamic_rnn(cells.GRUCell(2), batch(1, 2, 3), dtype=tf.float32)
    with pytest.raises(ValueError, match="rnn/gru_cell/gates/kernel already exists"):
        tf.nn.dynamic_rnn(cells.GRUCell(2), batch(1, 2, 3), dtype=tf.float32)


def test_an_attention_state_is_cloned_with_its_shapes():
    cell = seq2seq.AttentionWrapper(cells.GRUCell(2), seq2seq.LuongAttention(2, batch(3, 4, 5)))
    state, given = cell.zero_state(3, tf.float32), batch(None, 2)
    clone = state.clone(cell_state=given)
    assert (clone.cell_state, clone.attention, given.shape) == (given, state.attention, [3, 2])
    with pytest.raises(ValueError):
        state.clone(cell_state=batch(3, 7))


def test_unigram_weights_may_come_from_a_file(session, tmp_path):
    (tmp_path / "words.csv").write_text('the,9\n"a,b",0\nend,2.5\n')
    samples = [
        tf.nn.fixed_unigram_candidate_sampler([[0]], 1, 20, False, 3, seed=1, **source)
        for source in ({"vocab_file": str(tmp_path / "words.csv")}, {"unigrams": [9, 0, 2.5]})
    ]
    from_file, from_list = session.run(samples)
    assert set(from_file.sampled_candidates) == {0, 2}
    np.testing.assert_equal(from_file, from_list)


@pytest.mark.parametrize(
    ("true_class", "unigrams", "message"),
    [(0, [1, 0, 0], "too small for 2 unique"), (0, [1, -1, 1], "not negative"), (3, [1, 1, 1], r"not in \[0, 3\)")],
)
def test_an_impossible_sample_is_refused(session, true_class, unigrams, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        session.run(tf.nn.fixed_unigram_candidate_sampler([[true_class]], 1, 2, True, 3, unigrams=unigrams))


def run_dynamic(inputs, **options):
    return tf.nn.dynamic_rnn(cells.GRUCell(2), inputs, **{"dtype": tf.float32, **options})


MISTAKES = {
    "not an RNNCell": (TypeError, lambda: tf.nn.static_rnn(cells.GRUCell(2).call, [batch(1, 2)])),
    "must be a sequence": (TypeError, lambda: tf.nn.static_rnn(cells.GRUCell(2), batch(1, 2, 3))),
    "must give a dtype": (ValueError, lambda: run_dynamic(batch(1, 2, 3), dtype=None)),
    "depth of inputs": (ValueError, lambda: run_dynamic(batch(1, 2, None))),
    "rank at least 3": (ValueError, lambda: run_dynamic(batch(1, 2))),
    "must be a vector": (ValueError, lambda: run_dynamic(batch(1, 2, 3), sequence_length=2)),
    "Batch_size is not the same": (ValueError, lambda: run_dynamic((batch(1, 2, 3), batch(2, 2, 3)))),
    "Time steps is not the same": (ValueError, lambda: run_dynamic((batch(1, 2, 3), batch(1, 4, 3)))),
    "at least one cell": (ValueError, lambda: cells.MultiRNNCell([])),
    "tuple of length 1": (ValueError, lambda: cells.MultiRNNCell([cells.GRUCell(2)])(batch(1, 2), batch(1, 2))),
    "between 0 and 1": (ValueError, lambda: cells.DropoutWrapper(cells.GRUCell(2), 1.5)),
    "dtype must be provided": (ValueError, lambda: cells.DropoutWrapper(cells.GRUCell(2), variational_recurrent=True)),
    "partition strategy": (ValueError, lambda: tf.nn.embedding_lookup([batch(2, 2)] * 2, [0], "hash")),
    "combiner": (ValueError, lambda: tf.nn.embedding_lookup_sparse(batch(2, 2), None, None, combiner="max")),
    "rank 3": (ValueError, lambda: seq2seq.sequence_loss(batch(2, 2), batch(2, 2), batch(2, 2))),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    error, build = MISTAKES[message]
    with pytest.raises(error, match=message):
        build()
