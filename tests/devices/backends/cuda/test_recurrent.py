"""A recurrent model's training step, wholly on one GPU with soft placement off."""

import numpy as np
import pytest

import gpugraph as tf
from tests.op_table.checks import tier

pytestmark = [pytest.mark.host_cuda, pytest.mark.gpu]


def train(device, mode):
    with tier(mode), tf.Graph().as_default(), tf.device(device):
        tf.set_random_seed(1)
        ids, lengths = tf.placeholder(tf.int32, [None, None]), tf.placeholder(tf.int32, [None])
        embedded = tf.nn.embedding_lookup(tf.get_variable("table", [5, 3]), ids)
        cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.LSTMCell(5), output_keep_prob=0.8)
        outputs, _ = tf.nn.dynamic_rnn(cell, embedded, lengths, dtype=tf.float32)
        loss = tf.contrib.seq2seq.sequence_loss(outputs, ids, tf.sequence_mask(lengths, 4, tf.float32))
        step = tf.train.AdamOptimizer(0.1).minimize(loss)
        with tf.Session(config=tf.ConfigProto(allow_soft_placement=False)) as sess:
            sess.run(tf.global_variables_initializer())
            return [sess.run([loss, step], {ids: [[1, 4, 4, 0], [2, 3, 0, 0]], lengths: [3, 2]})[0] for _ in range(3)]


@pytest.mark.parametrize("mode", ["off", "always"])
def test_a_dynamic_rnn_trains_as_on_the_cpu(mode):
    np.testing.assert_allclose(train("/gpu:0", mode), train("/cpu:0", "off"), rtol=1e-4)
