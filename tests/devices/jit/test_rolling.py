"""Loops whose one traced iteration is repeated by the native runtime."""

import signal

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu import native
from gpugraph.devices.backends.cpu.library import INTERPRETER, current_library
from gpugraph.devices.jit import hotness, rolling, unrolling
from tests.devices.jit.random_loops import RandomLoop

RANDOM = np.random.RandomState(0)
ROWS = RANDOM.randn(40, 3).astype("float32")
WEIGHTS = RANDOM.randn(3, 3).astype("float32")


@pytest.fixture
def rolled(monkeypatch):
    """The iterations of each roll. A loop is rolled at once, and nothing else is compiled."""
    if (library := current_library()) is None:
        pytest.skip("needs the native runtime")
    library.load([INTERPRETER])
    monkeypatch.setenv("GPUGRAPH_COMPILE", "auto")
    monkeypatch.setattr(hotness.Hotness, "is_hot", lambda self, history: True)
    monkeypatch.setattr(unrolling.Segment, "_is_hot", lambda self, history: False)
    monkeypatch.setattr(native, "not_generated", lambda loops: [])  # interpreted loops give the same bits
    counts, repeat = [], native.NativeLaunch.repeat

    def watched(self, *arguments):
        repeated = repeat(self, *arguments)
        counts.append(repeated.done)
        return repeated

    monkeypatch.setattr(native.NativeLaunch, "repeat", watched)
    with tf.device("/cpu:0"):
        yield counts


def fed(array):
    """A value that is not folded, and whose first size the graph does not know."""
    array = np.asarray(array)
    array = array.astype(np.int32) if array.dtype == np.int64 else array
    return tf.placeholder_with_default(array, (None, *array.shape[1:])[: array.ndim])


def results(build, runs=2):
    with tf.Graph().as_default(), tf.device("/cpu:0"), tf.Session() as sess:
        fetches = build()
        defaults = [op for op in sess.graph.get_operations() if op.type == "PlaceholderWithDefault"]
        feeds = {op.outputs[0]: sess.run(op.inputs[0]) for op in defaults}
        sess.run(tf.global_variables_initializer())
        return tf.nest.flatten([sess.run(fetches, feeds) for _ in range(runs)])


def with_gradients(function):
    def build():
        x, w = fed(ROWS), fed(WEIGHTS)
        y = function(x, w)
        return y, tf.gradients(tf.reduce_sum(y * y), [x, w], unconnected_gradients="zero")

    return build


def counting(body, start, stop=40):
    return tf.while_loop(lambda i, _: i < stop, lambda i, x: (i + 1, body(i, x)), [0, start])[1]


def nested_branches(x, w):
    def cell(h, row):
        def mix():
            return tf.cond(row[1] > 0, lambda: tf.tanh(tf.matmul(h[None], w)[0] + row), lambda: h * row)

        return tf.cond(row[0] > 1, lambda: row, mix)

    return tf.scan(cell, x)


def newton():
    target = fed(np.float32([2, 1e12]))
    return tf.while_loop(
        lambda x: tf.reduce_any(tf.abs(x * x / target - 1) > 1e-5), lambda x: (x + target / x) / 2, [target]
    )


def swapping():
    return tf.while_loop(lambda a, b, c: a < 10**6, lambda a, b, c: (b, a + b, b), [fed(0), 1, 7])


def shared_with_the_condition():
    squares = []

    def goes_on(x):
        squares.append(x * x)
        return squares[0] < 1e6

    return tf.while_loop(goes_on, lambda x: x + 0.01 * squares[0], [fed(np.float32(2))])


def sampling():
    def body(i, total, draws):
        draw = tf.random_uniform([], seed=1)
        return i + 1, total + draw, draws.write(i, draw)

    start = [0, 0.0, tf.TensorArray(tf.float32, 0, dynamic_size=True)]
    return tf.while_loop(lambda i, total, _: total < 10, body, start)[2].stack()


def updating():
    v = tf.Variable(np.ones(3, "float32"), use_resource=True)

    def body(i, total):
        old = v.read_value()
        with tf.control_dependencies([old]), tf.control_dependencies([v.assign_add(tf.sin(old))]):
            return total * 0.5 + old

    return counting(body, tf.zeros(3))


def writing_in_a_branch():
    x = fed(ROWS)

    def body(i, state):
        count, kept = state
        return tf.cond(x[i, 0] > 0, lambda: (count + 1, kept.write(count, x[i])), lambda: (count, kept))

    return counting(body, (0, tf.TensorArray(tf.float32, 0, dynamic_size=True)))[1].stack()


def reading_in_a_branch():
    """Only what was read is cleared."""
    rows = tf.TensorArray(tf.float32, 40).unstack(fed(ROWS))
    total = counting(lambda i, s: tf.cond(tf.equal(i % 2, 0), lambda: s + rows.read(i), lambda: s), tf.zeros(3))
    with tf.control_dependencies([total]):
        return total, rows.read(7)


def guarded_gather():
    table = fed(ROWS[:10, 0])
    return counting(lambda i, s: s + tf.cond(i < 10, lambda: tf.gather(table, i) // table[i], lambda: 1.0), 0.0)


def optional_noise():
    is_noisy = fed(True)
    return counting(lambda i, s: tf.cond(is_noisy, lambda: s + tf.random_normal([], seed=1), lambda: s), 0.0)


def padded_rnn(x, w):
    cell = tf.nn.rnn_cell.GRUCell(3, kernel_initializer=tf.constant_initializer(0.3))
    return tf.nn.dynamic_rnn(cell, tf.reshape(x, [2, -1, 3]), fed(np.int32([20, 9])), w[:2])[0]


# Each with the least number of iterations that two runs take in rolls.
PROGRAMS = {
    "map_fn": (with_gradients(lambda x, w: tf.map_fn(lambda row: tf.reduce_sum(row * w), x)), 160),
    "reversed scan": (with_gradients(lambda x, w: tf.scan(lambda h, row: tf.sin(h + row), x, reverse=True)), 156),
    "nested branches": (with_gradients(nested_branches), 140),
    "padded rnn": (with_gradients(padded_rnn), 80),
    "x[i]": (with_gradients(lambda x, w: counting(lambda i, s: tf.sin(s + x[i]) * x[-1 - i, i % 3], w[0])), 160),
    "x[..., i]": (
        with_gradients(lambda x, w: counting(lambda i, s: s * w[None, ..., i % 3][0] + w[:, 1], x[0], 9)),
        36,
    ),
    "hessian": (lambda: tf.hessians(tf.reduce_sum(tf.cumsum(x := tf.identity(fed(ROWS[:, 0]))) ** 3), x), 80),
    "hessian of a product": (lambda: tf.hessians(tf.reduce_prod(x := tf.identity(fed(WEIGHTS))) ** 2, x), 16),
    "newton": (newton, 40),
    "swapping": (swapping, 60),
    "shared": (shared_with_the_condition, 100),
    "sampling": (sampling, 30),
    "updating": (updating, 80),
    "writing in a branch": (writing_in_a_branch, 80),
    "reading in a branch": (reading_in_a_branch, 80),
    "guarded gather": (guarded_gather, 80),
    "optional noise": (optional_noise, 80),
}


def assert_agrees_with_the_interpreter(build, monkeypatch):
    ours = results(build)
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    for own, expected in zip(ours, results(build), strict=True):
        np.testing.assert_allclose(own, expected, rtol=1e-4, atol=1e-4 * np.abs(expected).max(), strict=True)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_rolled_loop_agrees_with_the_interpreter(name, rolled, monkeypatch):
    build, iterations = PROGRAMS[name]
    assert_agrees_with_the_interpreter(build, monkeypatch)
    assert sum(rolled) >= iterations


def test_the_length_of_a_roll_changes_no_bit(rolled, monkeypatch):
    build = with_gradients(lambda x, w: tf.map_fn(lambda row: tf.sin(row * w), x))
    whole = results(build, 1)
    count = len(rolled)
    monkeypatch.setattr(rolling, "_MAX_ROLL_BYTES", 7 * 200)
    monkeypatch.setattr(rolling, "_MIN_ITERATIONS", 1)
    np.testing.assert_equal(results(build, 1), whole)
    assert len(rolled) > 3 * count


def outcomes(seed, widths):
    """What each run fetches and leaves in the variable, up to the first failure, and that failure."""
    with tf.Graph().as_default(), tf.device("/cpu:0"), tf.Session() as sess:
        loop, arrays = RandomLoop(seed, widths), []
        sess.run(loop.variable.initializer)
        for feeds in loop.feed_dicts():
            copies = {x: np.copy(value) for x, value in feeds.items()}
            try:
                arrays += [*sess.run(loop.fetches, feeds), sess.run(loop.variable)]
            except tf.errors.InvalidArgumentError as error:
                assert loop.fault
                return arrays, error.op.name
            np.testing.assert_equal([feeds[x] for x in copies], list(copies.values()), "a feed was written")
        return arrays, None


@pytest.mark.parametrize("first", [0, *(pytest.param(first, marks=pytest.mark.slow) for first in range(10, 200, 10))])
@pytest.mark.parametrize("widths", [(), (3, 7, 2, 5, 4, 9, 1, 6)], ids=["one width", "any width"])
def test_random_loops_agree_with_the_interpreter(first, widths, rolled, monkeypatch):
    for seed in range(first, first + 10):
        monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
        expected, expected_failure = outcomes(seed, widths)
        monkeypatch.setenv("GPUGRAPH_COMPILE", "auto")
        monkeypatch.setattr(rolling, "_MIN_ITERATIONS", 1)
        monkeypatch.setattr(rolling, "_MAX_ROLL_SECONDS", [0.05, 0.001][seed % 2])
        ours, failure = outcomes(seed, widths)
        assert failure == expected_failure, f"seed {seed}"
        for own, array in zip(ours, expected, strict=True):
            np.testing.assert_allclose(own, array, rtol=1e-7, atol=1e-9, strict=True, err_msg=f"seed {seed}")
    assert sum(rolled) > 50


def growing():
    shapes = [tf.TensorShape([]), tf.TensorShape([None])]
    return tf.while_loop(lambda i, _: i < 9, lambda i, x: (i + 1, tf.concat([x, [i]], 0)), [0, fed([1])], shapes)


def ragged():
    pieces = tf.TensorArray(tf.float32, 5, infer_shape=False).split(fed(ROWS[:, 0]), [1, 1, 8, 10, 20])
    return counting(lambda i, s: s + tf.reduce_mean(pieces.read(i)), 0.0, 5)


def counting_in_a_branch():
    v = tf.Variable(0.0, use_resource=True)
    return counting(lambda i, s: tf.cond(tf.equal(i % 3, 0), lambda: s + v.assign_add(1), lambda: s), 0.0)


def drawing_in_a_branch():
    return counting(lambda i, s: tf.cond(s < 0.5, lambda: tf.random_uniform([], seed=1), lambda: s - 0.1), 0.0)


def fibonacci():
    start = tf.TensorArray(tf.int32, 22, clear_after_read=False).write(0, 1).write(1, fed(1))
    return counting(lambda i, all_: all_.write(i + 2, all_.read(i) + all_.read(i + 1)), start, 20).stack()


@pytest.mark.parametrize("build", [growing, ragged, counting_in_a_branch, drawing_in_a_branch, fibonacci])
def test_an_irregular_loop_is_left_to_python(build, rolled, monkeypatch):
    assert_agrees_with_the_interpreter(build, monkeypatch)
    assert not rolled


def asserting():
    def body(i, total):
        with tf.control_dependencies([tf.Assert(total < 100, [i])]):
            return total + i

    return counting(body, fed(0))


def picking_past_the_end():
    table = fed(ROWS[:10, 0])
    return counting(lambda i, s: s + tf.gather(table, i), 0.0)


def slicing_before_the_start():
    x = fed(ROWS)
    return counting(lambda i, s: s + x[-5 * i, 0], 0.0)


def reading_past_the_end():
    rows = tf.TensorArray(tf.float32, 12).unstack(fed(ROWS[:12, 0]))
    return counting(lambda i, s: s + rows.read(i), 0.0)


def writing(size, period):
    return lambda: counting(lambda i, array: array.write(i % period, i), tf.TensorArray(tf.int32, size)).flow


@pytest.mark.parametrize(
    ("build", "iterations"),
    [
        (asserting, 15),
        (picking_past_the_end, 10),
        (slicing_before_the_start, 9),
        (reading_past_the_end, 12),
        (writing(size=40, period=11), 40),
        (writing(size=13, period=40), 40),
    ],
)
def test_a_failure_is_that_of_the_interpreter(build, iterations, rolled, monkeypatch):
    def failure():
        with pytest.raises(tf.errors.OpError) as raised:
            results(build)
        return type(raised.value), raised.value.op.name, raised.value.message.splitlines()[0]

    ours = failure()
    assert sum(rolled) == iterations
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    assert ours == failure()


def test_a_failure_leaves_a_variable_as_its_iteration_found_it(rolled):
    count, table = tf.Variable(0, use_resource=True), tf.placeholder(tf.float32, [None])

    def body(i, total):
        total += tf.gather(table, i)
        with tf.control_dependencies([total]), tf.control_dependencies([count.assign_add(1)]):
            return tf.identity(total)

    sess = tf.Session()
    sess.run(count.initializer)
    with pytest.raises(tf.errors.InvalidArgumentError, match="17"):
        sess.run(counting(body, 0.0), {table: np.ones(17)})
    assert (sess.run(count), rolled) == (17, [17])


def test_a_long_loop_is_not_unrolled_even_by_the_mode_always(monkeypatch, fallbacks):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    with tf.device("/cpu:0"):
        start = tf.placeholder(tf.float32, [])
        assert tf.Session().run(counting(lambda i, total: total + 2, start, 1000), {start: 1}) == 2001
    assert "more than 256 iterations" in fallbacks[0].getMessage()


def endless():
    return tf.while_loop(lambda x: x < 2, tf.sin, [1.0])


def test_a_time_limit_stops_an_endless_loop(rolled):
    with pytest.raises(tf.errors.DeadlineExceededError):
        tf.Session().run(endless(), options=tf.RunOptions(timeout_in_ms=100))


def test_ctrl_c_stops_an_endless_loop(rolled, monkeypatch):
    repeat = native.NativeLaunch.repeat

    def interrupted(self, *arguments):
        signal.raise_signal(signal.SIGINT)
        return repeat(self, *arguments)

    monkeypatch.setattr(native.NativeLaunch, "repeat", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            tf.Session().run(endless())
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(rolled) == 1
