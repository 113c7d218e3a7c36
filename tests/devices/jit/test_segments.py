"""What the JIT does beyond giving the interpreter's numbers, and the corners of its C."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu import native, toolchain
from gpugraph.devices.codegen.fusion import fuse
from gpugraph.devices.codegen.trace import FusedLoop
from gpugraph.devices.interpreter.interpreter import Interpreter
from gpugraph.devices.jit import cache
from gpugraph.devices.support.fallbacks import Cause

pytestmark = pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")


@pytest.fixture(autouse=True)
def compile_always(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")


@pytest.fixture
def traces(monkeypatch):
    seen, build = [], native.build
    monkeypatch.setattr(native, "build", lambda trace, options: seen.append(trace) or build(trace, options))
    return seen


@pytest.fixture
def plain_runs(monkeypatch):
    seen, run = [], Interpreter._run
    monkeypatch.setattr(Interpreter, "_run", lambda self, *arguments: seen.append(self) or run(self, *arguments))
    return seen


def on_cpu(**settings):
    return tf.Session(config=tf.ConfigProto(device_count={"GPU": 0}, **settings))


def classifier_step():
    x, labels = tf.placeholder(tf.float32, [None, 30]), tf.placeholder(tf.int64, [None])
    w, count = tf.Variable(tf.ones([30, 7])), tf.Variable(0, trainable=False)
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=tf.matmul(x, w)))
    rate = tf.train.exponential_decay(0.1, count, 10, 0.9)
    descend = tf.train.GradientDescentOptimizer(rate).minimize(loss + 1e-3 * tf.nn.l2_loss(w), count)
    step = tf.group(descend, tf.train.ExponentialMovingAverage(0.9, count).apply([w]))
    sess = on_cpu()
    sess.run(tf.global_variables_initializer())
    return lambda rows: sess.run(step, {x: np.ones((rows, 30)), labels: np.zeros(rows)})


def test_a_training_step_is_one_launch_with_one_pass_over_the_weights(traces, plain_runs):
    step = classifier_step()
    traces.clear(), plain_runs.clear()
    for _ in range(3):
        step(4)
    (trace,) = traces
    assert not plain_runs
    assert [
        len(each.stores) for each in fuse(trace).statements if isinstance(each, FusedLoop) and each.shape == (210,)
    ] == [2]


def test_new_batch_sizes_need_no_new_code(monkeypatch, traces):
    step = classifier_step()
    step(40)
    monkeypatch.setattr(toolchain, "load", lambda source, *options: pytest.fail(f"compiled {source}"))
    traces.clear()
    for rows in (41, 42, 43, 44, 44, 40):
        step(rows)
    assert len(traces) == 4


def test_a_cycle_over_many_shapes_is_traced_once(traces):
    x, sess = tf.placeholder(tf.float32, [None]), on_cpu()
    double = x * 2
    for rows in 3 * list(range(2, 102)):
        sess.run(double, {x: np.ones(rows)})
    assert len(traces) == 100


def test_a_full_cache_keeps_what_is_in_use_and_gives_up_what_is_idle(monkeypatch, traces, fallbacks):
    monkeypatch.setattr(cache, "_MAX_BYTES", 50_000)
    x, sess = tf.placeholder(tf.float32, [None]), on_cpu()
    double = x * 2
    for rows in 5 * list(range(2, 32)):
        assert sess.run(double, {x: np.ones(rows)}).sum() == 2 * rows
    held = len(traces)
    assert 5 < held < 15
    assert [each.cause for each in fallbacks] == [Cause.CACHE_FULL]
    large = np.ones(200_000, np.float32)
    for _ in range(1000):
        sess.run(double, {x: large})
    assert len(traces) == held + 1


def test_the_cache_counts_the_constants_that_tracing_makes(monkeypatch, traces):
    monkeypatch.setattr(cache, "_MAX_BYTES", 1_000_000)
    size, sess = tf.placeholder(tf.int32, []), on_cpu()
    marked = tf.one_hot(tf.placeholder_with_default(3, []), size)
    for count in range(10):
        sess.run(marked, {size: 100_000 + count})  # each numbers its places with 400 kB
    assert sum(trace.outputs[0].dtype == np.float32 for trace in traces) == 3


def test_a_variable_that_changes_shape_is_followed():
    v = tf.Variable([1.0], validate_shape=False)
    total, grow = tf.reduce_sum(v * 2), tf.assign(v, tf.concat([v, v], 0), validate_shape=False)
    sess = on_cpu()
    sess.run(v.initializer)
    assert [sess.run([total, grow.op])[0] for _ in range(4)] == [2, 4, 8, 16]


def test_a_fed_shape_is_part_of_the_guard():
    x, rows = tf.placeholder(tf.float32, [6]), tf.placeholder(tf.int32, [])
    sums, sess = tf.reduce_sum(tf.reshape(x * 2, [rows, -1]), 1), on_cpu()
    assert [sess.run(sums, {x: np.ones(6), rows: n}).tolist() for n in (2, 3, 2)] == [[6, 6], [4, 4, 4], [6, 6]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products_of_every_layout_and_awkward_size(dtype):
    rng, sess = np.random.RandomState(0), on_cpu(intra_op_parallelism_threads=3)
    a, b = tf.placeholder(dtype), tf.placeholder(dtype)
    sizes = [
        (1, 9, 5),
        (5, 1, 9),
        (9, 5, 1),
        (3, 0, 2),
        (7, 3, 17),
        (50, 259, 37),
        (29, 70, 600),
        (301, 515, 66),
        (6, 9000, 5),
    ]
    for flip_a, flip_b in itertools.product([False, True], repeat=2):
        product = tf.matmul(a, b, flip_a, flip_b)
        for m, k, n in sizes:
            left, right = rng.randint(-9, 9, (m, k)), rng.randint(-9, 9, (k, n))
            got = sess.run(product, {a: left.T if flip_a else left, b: right.T if flip_b else right})
            np.testing.assert_array_equal(got, left @ right)


def test_large_reductions_are_right_and_do_not_depend_on_the_threads():
    data = np.random.RandomState(0).rand(37, 300, 41).astype(np.float32)
    x = tf.placeholder(tf.float32)
    choices = [axes for count in (1, 2, 3) for axes in itertools.combinations(range(3), count)]
    fetches = [[tf.reduce_sum(tf.exp(x), axes), tf.reduce_max(x, axes)] for axes in choices]
    alone, shared = (on_cpu(intra_op_parallelism_threads=n).run(fetches, {x: data}) for n in (1, 4))
    for axes, first, second in zip(choices, alone, shared, strict=True):
        np.testing.assert_array_equal(first, second)
        np.testing.assert_allclose(first, [np.exp(data.astype(float)).sum(axes), data.max(axes)], rtol=2e-6)


PROGRAM = """
import os, gpugraph as tf
x = tf.placeholder(tf.float32, [None], name="a.b/name")
total, sess = tf.reduce_sum(tf.square(x) + 3), tf.Session()
assert sess.run(total, {x: [1.0] * 500_000}) == 2_000_000
if os.fork() == 0:
    os._exit(int(sess.run(total, {x: [2.0] * 500_000}) != 3_500_000))
assert os.wait()[1] == 0
"""


def start_program(**environment):
    root = os.path.dirname(os.path.dirname(tf.__file__))
    settings = {**os.environ, "PYTHONPATH": root, "CUDA_VISIBLE_DEVICES": "", **environment}
    return subprocess.Popen([sys.executable, "-c", PROGRAM], env=settings, stderr=subprocess.PIPE, text=True)


def finish(process):
    messages = process.communicate(timeout=120)[1]
    assert process.returncode == 0, messages
    return messages


def test_the_cache_survives_two_writers_and_a_damaged_entry(tmp_path):
    for process in [start_program(GPUGRAPH_CACHE=str(tmp_path)) for _ in range(2)]:
        finish(process)
    smallest = min(tmp_path.iterdir(), key=os.path.getsize)
    whole = smallest.stat().st_size
    os.truncate(smallest, whole // 2)
    assert "without generated C" not in finish(start_program(GPUGRAPH_CACHE=str(tmp_path)))
    assert smallest.stat().st_size == whole


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert "without generated C" not in finish(start_program(GPUGRAPH_CACHE=str(tmp_path / "file" / "cache")))


def test_a_broken_compiler_gives_a_warning_and_the_right_result(tmp_path):
    assert "without generated C" in finish(start_program(GPUGRAPH_CACHE=str(tmp_path), CC="false"))


@pytest.mark.parametrize("shape", [(1,), (255,), (257,), (3, 600), (40, 5)])
def test_a_loop_with_several_costly_functions_holds_across_its_blocks(shape):
    values = np.random.RandomState(0).standard_normal(shape).astype("float32")
    x, scale = tf.Variable(values), tf.constant(values[..., :1])
    y = tf.log1p(tf.exp(tf.tanh(x) * scale)) + tf.tanh(x)
    fetches = [y, tf.reduce_sum(tf.exp(tf.tanh(y)), -1), tf.reduce_max(tf.exp(tf.tanh(y)), 0), tf.assign(x, y)]
    with on_cpu() as sess:
        sess.run(x.initializer)
        results = sess.run(fetches)
    wanted = np.log1p(np.exp(np.tanh(values) * values[..., :1])) + np.tanh(values)
    bent = np.exp(np.tanh(wanted))
    for result, expected in zip(results, [wanted, bent.sum(-1), bent.max(0), wanted], strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-6)
