"""Counted loops that run several iterations at a time, and segments whose steady parts are compiled apart."""

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu.library import current_library
from gpugraph.devices.jit import leaps, rolling, segment, unrolling


@pytest.fixture
def leaped(monkeypatch):
    """The lengths of the leaps that are taken. No loop is unrolled whole, or rolled."""
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    monkeypatch.setattr(unrolling, "_MAX_ALWAYS", 0)
    monkeypatch.setattr(rolling.Roller, "_rollable", None)
    taken, make = [], leaps.Leaper._leap

    def watched(self, length):
        leap = make(self, length)
        taken.extend([length] if leap else [])
        return leap

    monkeypatch.setattr(leaps.Leaper, "_leap", watched)
    return taken


def recurrent_losses(lengths):
    random = np.random.RandomState(0)
    with tf.Graph().as_default():
        tf.set_random_seed(1)
        x, ends = tf.placeholder(tf.float32, [None, None, 3]), tf.placeholder(tf.int32, [None])
        cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.GRUCell(8), 0.8)
        loss = tf.reduce_mean(tf.square(tf.nn.dynamic_rnn(cell, x, ends, dtype=tf.float32)[0] - 1))
        step = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            return [sess.run([loss, step], {x: random.randn(2, n, 3), ends: [n, n // 2]})[0] for n in lengths]


def test_a_recurrent_step_leaps_forward_and_backward(leaped, monkeypatch):
    ours = recurrent_losses([3, 21, 9, 3])
    assert leaped == [16, 4, 16, 4, 4, 4, 4, 4]
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    np.testing.assert_allclose(ours, recurrent_losses([3, 21, 9, 3]), rtol=1e-5)


@pytest.mark.host_cuda
@pytest.mark.gpu
def test_a_gpu_leaps_too(leaped, monkeypatch):
    if not tf.test.is_gpu_available():
        pytest.skip("needs a GPU")
    ours = recurrent_losses([9, 5])
    assert leaped == [4] * 6
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    with tf.device("/cpu:0"):
        np.testing.assert_allclose(ours, recurrent_losses([9, 5]), rtol=1e-5)


@pytest.mark.parametrize(
    ("goes_on", "step"),
    [
        (lambda i, n: i < n, 1),
        (lambda i, n: i <= n - 2, 3),
        (lambda i, n: tf.less(-n, i), -2),
        (lambda i, n: (i >= -n) & (i > -19), -1),
    ],
)
def test_a_counted_loop_ends_where_python_would(leaped, goes_on, step):
    limit = tf.placeholder(tf.int32, [])
    loop = tf.while_loop(lambda i, _: goes_on(i, limit), lambda i, total: (i + step, total * 3 % 1001 + i), [0, 1])
    sess = tf.Session()
    for n in (-3, 0, 4, 12, 13, 14, 33):
        i, total = 0, 1
        while (-n < i) if step == -2 else goes_on(i, n):
            i, total = i + step, total * 3 % 1001 + i
        assert sess.run(loop, {limit: n}) == (i, total)
    assert leaped


def test_a_loop_with_large_products_leaps_until_it_has_met_three_shapes(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    monkeypatch.setattr(unrolling, "_MAX_ALWAYS", 0)
    monkeypatch.setattr(rolling, "_LEAPING_MULTIPLICATIONS", 4)
    if current_library() is None:
        pytest.skip("needs the native runtime")
    asked = []
    monkeypatch.setattr(leaps.Leaper, "_leap", lambda self, length: asked.append(rows))
    with tf.device("/cpu:0"):
        x = tf.placeholder(tf.float32, [None, 2])
        _, y = tf.while_loop(lambda i, _: i < 5, lambda i, h: (i + 1, tf.matmul(h, 2 * tf.eye(2))), [0, x])
    sess = tf.Session()
    for rows in (4, 4, 5, 6, 4):
        assert sess.run(y, {x: np.ones((rows, 2))}).tolist() == [[32, 32]] * rows
    assert asked == [4, 5]


def test_a_loop_that_reads_what_it_has_written_does_not_leap(leaped):
    def body(i, numbers):
        return i + 1, numbers.write(i, numbers.read(i - 1) + numbers.read(i - 2))

    start = (
        tf.TensorArray(tf.int32, 20, clear_after_read=False).write(0, 1).write(1, tf.placeholder_with_default(1, []))
    )
    assert tf.Session().run(tf.while_loop(lambda i, _: i < 20, body, [2, start])[1].read(19)) == 6765
    assert not leaped


def test_a_loop_that_chases_indices_does_not_leap_past_its_data(leaped):
    following = tf.TensorArray(tf.float32, 5, clear_after_read=False).unstack([1.0, 2, 3, 4, 0])
    _, last = tf.while_loop(lambda i, _: i < 23, lambda i, at: (i + 1, tf.to_int32(following.read(at) + 0.5)), [0, 0])
    assert tf.Session().run(last) == 23 % 5
    assert not leaped


def test_a_loop_that_grows_stops_leaping(leaped):
    shapes = [tf.TensorShape([]), tf.TensorShape([None])]
    _, grown = tf.while_loop(
        lambda i, _: i < 40, lambda i, x: (i + 1, tf.concat([x, [i]], 0)), [0, tf.range(0)], shapes
    )
    sess = tf.Session()
    assert [sess.run(grown).tolist() for _ in range(2)] == [list(range(40))] * 2
    assert leaped == [16]


def test_a_failure_within_a_leap_names_its_node(leaped):
    table = tf.placeholder(tf.float32, [None])
    _, total = tf.while_loop(lambda i, _: i < 16, lambda i, s: (i + 1, s + tf.gather(table, i, name="pick")), [0, 0.0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="10") as raised:
        tf.Session().run(total, {table: np.ones(10)})
    assert raised.value.op.name == "while/pick"


def test_the_steady_part_of_a_step_with_a_convolution_is_compiled_though_no_batch_size_repeats(monkeypatch):
    def train():
        with tf.Graph().as_default(), tf.device("/cpu:0"), tf.Session() as sess:
            x, weights = tf.placeholder(tf.float32, [None, 400]), tf.Variable(tf.ones([400, 400]))
            features = tf.nn.conv1d(x[..., None], tf.ones([3, 1, 1]), 1, "SAME")[..., 0]
            step = tf.train.AdamOptimizer().minimize(tf.reduce_mean(tf.square(tf.matmul(features, weights))))
            sess.run(tf.global_variables_initializer())
            for rows in range(1, 60):
                sess.run(step, {x: np.ones((rows, 400))})
            return sess.run(weights)

    compiled, compile_ = [], segment.Segment._compile

    def watched(self, *arguments):
        compiled.append({self._owner.instructions[index].form.op for index in self._span})
        return compile_(self, *arguments)

    monkeypatch.setattr(segment.Segment, "_compile", watched)
    monkeypatch.setenv("GPUGRAPH_COMPILE", "auto")
    ours = train()
    (ops,) = compiled
    assert "ApplyAdam" in ops and "MatMul" not in ops
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    np.testing.assert_allclose(ours, train(), rtol=1e-5)
