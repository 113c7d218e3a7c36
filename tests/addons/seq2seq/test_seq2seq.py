"""Decoders, attention and sequence losses: TensorFlow's records, and what those leave out."""

import pytest

import gpugraph as tf
from tests.networks import records
from tests.networks.building import unknown

cells = tf.contrib.rnn
seq2seq = tf.contrib.seq2seq


@pytest.mark.parametrize("name", records.sequence_cases_of("seq2seq"))
def test_case_is_as_in_tensorflow(name, monkeypatch):
    records.check_sequence_case(name, monkeypatch)


def test_an_attention_state_is_cloned_with_its_shapes():
    cell = seq2seq.AttentionWrapper(cells.GRUCell(2), seq2seq.LuongAttention(2, unknown(3, 4, 5)))
    state, given = cell.zero_state(3, tf.float32), unknown(None, 2)
    clone = state.clone(cell_state=given)
    assert (clone.cell_state, clone.attention, given.shape) == (given, state.attention, [3, 2])
    with pytest.raises(ValueError):
        state.clone(cell_state=unknown(3, 7))


def test_sequence_loss_needs_logits_of_rank_3():
    with pytest.raises(ValueError, match="rank 3"):
        seq2seq.sequence_loss(unknown(2, 2), unknown(2, 2), unknown(2, 2))
