"""One trace for shapes that keep changing."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu import native
from gpugraph.devices.jit.rolling import Roller
from gpugraph.devices.jit.sized_tracing import SizedIterationTracer
from gpugraph.devices.support.fallbacks import Cause
from tests.op_table.checks import tier

LENGTHS = [9, 30, 12, 17, 5, 23, 16, 2, 1, 0, 41, 64, 300, 7]


def runs(fetches, feeds):
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return [sess.run(fetches, each) for each in feeds]


def check(fetches, feeds, tolerance=1e-5):
    with tier("off"):
        expected = runs(fetches, feeds)
    for found, wanted in zip(runs(fetches, feeds), expected, strict=True):
        for ours, theirs in zip(found, wanted, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)


def rows(x, lengths=LENGTHS):
    return [{x: np.random.RandomState(each).randn(each, *x.shape[1:])} for each in lengths]


def cuts(fallbacks):
    return [each.origin.type for each in fallbacks if each.cause is Cause.FIXED_SIZES]


@pytest.fixture
def traces(monkeypatch):
    seen, build = [], native.build
    monkeypatch.setattr(native, "build", lambda trace, options: seen.append(trace) or build(trace, options))
    return seen


def attention_step(ids, lengths):
    """With positions, a mask, dropout and a sparse update."""
    batch, length = tf.unstack(tf.shape(ids))
    words, places, w = (
        tf.Variable(tf.random_normal(shape, 0, 0.3, seed=1)) for shape in ([50, 24], [99, 24], [24, 24])
    )
    h = tf.nn.dropout(tf.gather(words, ids) + places[:length], rate=0.2, seed=2)
    queries = tf.reshape(tf.matmul(tf.reshape(h, [-1, 24]), w), [batch, length, 2, 12])
    heads = tf.transpose(queries, [0, 2, 1, 3])
    mask = tf.sequence_mask(lengths, length, tf.float32)[:, None, None]
    mixed = tf.matmul(tf.nn.softmax(tf.matmul(heads, heads, transpose_b=True) - 1e4 * (1 - mask)), heads)
    h = tf.contrib.layers.layer_norm(
        h + tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [batch, -1, 24]), begin_norm_axis=2
    )
    logits = tf.matmul(h[:, :-1], words, transpose_b=True)
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=ids[:, 1:], logits=logits))
    with tf.control_dependencies([tf.train.MomentumOptimizer(0.05, 0.5).minimize(loss)]):
        return [tf.identity(loss), tf.identity(logits)]


def test_an_attention_model_trains_on_any_batch_and_length(sized_launches, traces, fallbacks):
    ids, lengths = tf.placeholder(tf.int32, [None, None]), tf.placeholder(tf.int32, [None])
    random = np.random.RandomState(0)
    shapes = [(9, 40), *zip(random.randint(2, 10, 19), random.randint(3, 40, 19), strict=True)]
    feeds = [{ids: random.randint(50, size=each), lengths: random.randint(1, each[1], each[0])} for each in shapes]
    check(attention_step(ids, lengths), feeds, 1e-4)
    assert not cuts(fallbacks)
    assert len(traces) == 1
    assert len(sized_launches) >= 15


def test_a_recurrent_loop_is_rolled_once_for_any_batch_and_memory(sized_launches, fallbacks, monkeypatch):
    traced, build = [], Roller._build
    monkeypatch.setattr(Roller, "_build", lambda self, *rest: traced.append(rest[1]) or build(self, *rest))
    x, memory = (tf.placeholder(tf.float32, [None, None, 6]) for _ in range(2))
    lengths = tf.placeholder(tf.int32, [None])
    with tf.variable_scope("model", initializer=tf.random_normal_initializer(0, 0.3, seed=1)):
        attention = tf.contrib.seq2seq.LuongAttention(6, memory)
        cell = tf.contrib.seq2seq.AttentionWrapper(tf.nn.rnn_cell.LSTMCell(6), attention)
        outputs, _ = tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32)
    random = np.random.RandomState(0)
    feeds = [
        {x: random.randn(batch, steps, 6), memory: random.randn(batch, width, 6), lengths: random.randint(4, 9, batch)}
        for batch, steps, width in [(20, 12, 20), *random.randint([2, 9, 2], 20, (13, 3))]
    ]
    check([outputs, *tf.gradients(tf.square(outputs), [memory, *tf.trainable_variables()])], feeds, 1e-4)
    assert not cuts(fallbacks)
    assert [isinstance(each, SizedIterationTracer) for each in traced] == [False] * 6 + [True] * 2


def test_large_loops_and_products_run_in_fewer_chunks_when_they_are_small(sized_launches):
    x, w = tf.placeholder(tf.float32, [None, 70]), tf.constant(np.eye(70, 90, dtype=np.float32))
    y = tf.round(4 * tf.matmul(x, w))
    sums = [tf.reduce_sum(y, 0), tf.reduce_sum(y), tf.reduce_max(y, 1), tf.matmul(y, y, transpose_a=True)]
    check(sums, rows(x, [4000, 900, 2500, 3001, 2, 3, 17, 255, 257, 4999]), 0)
    assert len(sized_launches) == 7


def test_sizes_beyond_its_range_get_a_new_trace_and_small_ones_none(sized_launches, traces):
    x = tf.placeholder(tf.float32, [None, 3])
    check([tf.reduce_sum(tf.concat([x, x * 2], 0), 0), tf.shape(x) * 2], rows(x))
    assert [trace.inputs[0].shape[0].high for trace in traces if trace.inputs][-1] >= 300
    assert len(sized_launches) == len(LENGTHS) - 3 - 2


def test_a_choice_that_sizes_decide_is_guarded(sized_launches):
    x = tf.placeholder(tf.float32, [None, 3])
    check([x[:10] * 2, x[tf.minimum(tf.shape(x)[0], 20) // 2 :] + 1], rows(x))
    assert 0 < len(sized_launches) < 8


def test_guards_that_seldom_hold_are_reported(sized_launches, fallbacks):
    x = tf.placeholder(tf.float32, [None, 3])
    check([x[:100] * 2], rows(x, [200, *range(2, 50)]))
    assert len(cuts(fallbacks)) == 1
    assert not sized_launches


def test_an_error_has_the_runs_own_numbers(sized_launches):
    x, ids = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.int32, [2, None])
    picked = tf.gather(x * 2, ids)
    with tf.Session() as sess:
        for n in LENGTHS[:5]:
            sess.run(picked, {x: np.ones((n, 3)), ids: np.ones((2, n + 1))})
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"indices\[1,4\] = 11 is not in \[0, 11\)"):
            sess.run(picked, {x: np.ones((11, 3)), ids: np.arange(24).reshape(2, 12) // 16 * 11})
    assert len(sized_launches) == 3


def test_shapes_that_stop_agreeing_are_an_error(sized_launches):
    x, y = (tf.placeholder(tf.float32, [None]) for _ in range(2))
    total = x + y
    with tf.Session() as sess:
        for n in LENGTHS[:5]:
            sess.run(total, {x: np.ones(n), y: np.ones(n)})
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"\[6\] vs. \[7\]"):
            sess.run(total, {x: np.ones(6), y: np.ones(7)})
    assert sized_launches


def test_an_op_that_needs_a_sizes_value_is_cut_out(sized_launches, fallbacks):
    x = tf.placeholder(tf.float32, [None, 3])
    check([tf.tanh(tf.diag_part(tf.matmul(x, x, transpose_b=True))) + 1], rows(x, range(2, 16)))
    assert set(cuts(fallbacks)) == {"DiagPart"}
    assert len(set(sized_launches)) >= 2


def test_overlapping_runs_have_their_own_sizes(sized_launches):
    x = tf.placeholder(tf.float32, [None, 500])
    total = tf.reduce_sum(x * 2 + 0 * tf.random_uniform(tf.shape(x)))
    lengths = np.random.RandomState(0).randint(2, 400, 120)
    with tf.Session() as sess, ThreadPoolExecutor(3) as pool:
        totals = list(pool.map(lambda n: sess.run(total, {x: np.ones((n, 500), np.float32)}), lengths))
    assert totals == list(1000 * lengths)
    assert sized_launches


def test_a_variable_of_a_new_shape_ends_the_trace(sized_launches):
    x, w = tf.placeholder(tf.float32, [None, 1]), tf.Variable([1.0], validate_shape=False)
    y = x * w + 1
    with tf.Session() as sess:
        for width in (2, 5):
            sess.run(tf.assign(w, np.arange(width, dtype=np.float32), validate_shape=False))
            for n in LENGTHS[:7]:
                np.testing.assert_array_equal(sess.run(y, {x: np.ones((n, 1))}), [np.arange(width) + 1] * n)
    assert len(set(sized_launches)) == 2


def test_by_default_many_lengths_take_one_trace(installed, traces, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "auto")
    monkeypatch.setenv("CC", "no-such-compiler")
    x = tf.placeholder(tf.float32, [None, 200])
    check([tf.tanh(tf.matmul(x, x, transpose_a=True) / 300)], rows(x, np.random.RandomState(0).randint(200, 300, 60)))
    assert [each.is_sized for each in traces] == [True]
