"""What fits op by op still runs once it is hot, and is not captured over and over."""

import numpy as np
import pytest

import gpugraph as tf
from tests.benchmarks import benchmark_module
from tests.devices.backends.cuda.count_steps import training

pytestmark = pytest.mark.host_cuda

MIB = 1 << 20
FLOATS = MIB // 4  # in a MiB


@pytest.fixture
def session(simulator, no_open_sessions, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")

    def open_session(mebibytes, **options):
        options["per_process_gpu_memory_fraction"] = mebibytes * MIB / simulator.cards[0].memory
        return tf.Session(config=tf.ConfigProto(device_count={"GPU": 1}, gpu_options=options))

    return open_session


@pytest.fixture
def captured(simulator, monkeypatch):
    """For each capture, a number that tells its graph from the others."""
    from gpugraph.devices.backends.cuda.replay import GraphReplay

    numbers, capture = [], GraphReplay._capture

    def noted(replay):
        capture(replay)
        numbers.append(vars(replay).setdefault("number", len(numbers)))

    monkeypatch.setattr(GraphReplay, "_capture", noted)
    return numbers


def repeats(captured):
    return len(captured) - len(set(captured))


def graph_of(mebibytes):
    """A run whose graph takes that much of the arena, for its feed."""
    x = tf.placeholder(tf.float32, [mebibytes * FLOATS])
    total = tf.reduce_mean(x) + 0.5
    return lambda sess: np.testing.assert_equal(sess.run(total, {x: np.ones(x.shape)}), 1.5)


def op_of(mebibytes):
    """A run that takes that much outside the arena, since complex64 is never compiled."""
    x = tf.placeholder(tf.complex64, [mebibytes * FLOATS // 2])
    first = tf.negative(x[:1])
    return lambda sess: np.testing.assert_equal(sess.run(first, {x: np.ones(x.shape)}), [-1])


def test_a_step_whose_results_do_not_fit_beside_its_graph_runs_op_by_op(simulator, session, shortages, caplog):
    x = tf.placeholder(tf.float32, [])
    padded = [tf.pad([x], [[0, 5 * FLOATS - less]]) for less in (1, 2)]
    firsts = [tf.bitcast(each, tf.float32)[0] for each in padded]  # Bitcast is never compiled
    with session(9) as sess:
        assert [sess.run(each, {x: 3}) for each in firsts] == [3, 3]
        with simulator.count() as counts:
            assert [sess.run(each, {x: 4}) for each in firsts] == [4, 4]
    assert (counts.captures, shortages()) == (0, 2)
    assert caplog.text.count("will run op by op") == 1


def test_a_graph_and_an_op_that_take_turns_at_the_memory_settle(session, captured, shortages):
    graph, op = graph_of(5), op_of(4)
    with session(8) as sess:
        for _ in range(5):
            graph(sess)
            op(sess)
    assert (repeats(captured), shortages()) == (0, 1)


def test_a_graph_that_gives_way_once_in_a_while_stays_compiled(simulator, session, captured):
    graph, op = graph_of(2), op_of(2)
    with session(4) as sess:
        for _ in range(10):
            graph(sess)
        op(sess)
        with simulator.count() as counts:
            graph(sess)
    assert (repeats(captured), counts.graph_launches) == (1, 1)


def test_an_update_in_place_gets_the_arenas_memory(session):
    v = tf.Variable(tf.zeros([FLOATS // 2], tf.complex64))  # which is never compiled
    step = tf.train.MomentumOptimizer(1.0, 0.5).apply_gradients([(tf.ones_like(v), v)])
    graph = graph_of(5)
    with session(8.5) as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(step)
        graph(sess)
        sess.run(step)
        assert not sess._runtime.accelerators[0].arena.nbytes
        assert sess.run(v[0]) == -2.5


def test_an_idle_sessions_arena_gives_way(session):
    graph, op = graph_of(5), op_of(4)
    with session(8) as idle, session(8) as busy:
        graph(idle)
        op(busy)


@pytest.mark.parametrize("where", ["graphInstantiate", "graphLaunch"])
def test_cuda_itself_may_run_out(cp, session, monkeypatch, shortages, where):
    from gpugraph.devices.backends.cuda.capture import Capturer

    class Refused:
        def launch(self, stream=None):
            raise cp.cuda.runtime.CUDARuntimeError(2)

    count = tf.Variable(0.0)
    step = tf.assign_add(count, 1.0)
    with session(8) as sess:
        sess.run(count.initializer)
        graph_of(1)(sess)  # gets the first-use check out of the way
        monkeypatch.setattr(Capturer, "capture", lambda *_: Refused() if where == "graphLaunch" else Refused().launch())
        assert [sess.run(step) for _ in range(3)] == [1, 2, 3]
    assert shortages() == 1


def test_the_arena_replaces_the_blocks_that_the_interpreter_left(simulator, session):
    with session(64, allow_growth=True) as sess:
        before = simulator.cards[0].allocated
        op_of(12)(sess)
        graph_of(16)(sess)
        assert simulator.cards[0].allocated - before < (16 + 4 + 1) * MIB  # with cuBLAS's workspace


def test_a_graph_fits_in_free_memory_that_is_in_pieces(simulator, session):
    xs = [tf.placeholder(tf.float32, [FLOATS]) for _ in range(6)]
    total = tf.reduce_max(tf.add_n(xs)) + 0.5
    with session(10) as sess:
        graph_of(1)(sess)
        backend = sess._runtime.accelerators[0]
        backend.arena.release()
        with backend.gpu.entered():
            pieces = [backend.gpu.pool.allocate(size) for size in (4 * MIB + 4096, 512)]
            del pieces[0]
        feeds = {x: np.full(FLOATS, number) for number, x in enumerate(xs)}
        with simulator.count() as counts:
            assert sess.run(total, feeds) == 15.5
        assert (counts.graph_launches, len(backend.arena._live_slabs())) == (1, 2)


@pytest.mark.parametrize(("gibibytes", "mode"), [(7, "auto"), (5, "always")])
def test_bert_base_trains_on_a_small_gpu(simulator, no_open_sessions, captured, gibibytes, mode):
    simulator.cards[0].memory, simulator.check_with_nvrtc = int(gibibytes * (1 << 30)), False
    bert = benchmark_module("models").FULL_MODELS["bert_base"]
    with simulator.counting_only(), training(bert, mode, tf.ConfigProto(device_count={"GPU": 1})) as step:
        for _ in range(10 if mode == "always" else 20):  # by then, the step is hot
            with simulator.count() as counts:
                step()
    assert (repeats(captured), counts.captures) == (0, 0)
    assert (counts.graph_launches, counts.kernel_launches) == (1, 0)
