"""Every optimizer's sparse step is one compiled segment, however many of a batch's ids are distinct."""

import itertools

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.jit.segment import Segment
from gpugraph.devices.passes import pipeline
from gpugraph.devices.passes.distinct_rows import mask_repeated_rows
from tests.op_table.checks import tier

OPTIMIZERS = {
    "Adagrad": lambda rate, step: tf.train.AdagradOptimizer(rate),
    "LazyAdam": lambda rate, step: tf.contrib.opt.LazyAdamOptimizer(rate),
    "GradientDescent": lambda rate, step: tf.train.GradientDescentOptimizer(rate),
    "Momentum": lambda rate, step: tf.train.MomentumOptimizer(rate, 0.9, use_nesterov=True),
    "RMSProp": lambda rate, step: tf.train.RMSPropOptimizer(rate, momentum=0.5),
    "CenteredRMSProp": lambda rate, step: tf.train.RMSPropOptimizer(rate, centered=True),
    "Ftrl": lambda rate, step: tf.train.FtrlOptimizer(rate, l1_regularization_strength=0.01),
    "FtrlV2": lambda rate, step: tf.train.FtrlOptimizer(rate, l2_shrinkage_regularization_strength=0.1),
    "Adadelta": lambda rate, step: tf.train.AdadeltaOptimizer(rate),
    "AdagradDA": lambda rate, step: tf.train.AdagradDAOptimizer(rate, step),
    "ProximalAdagrad": lambda rate, step: tf.train.ProximalAdagradOptimizer(rate, l1_regularization_strength=0.01),
    "ProximalGradientDescent": lambda rate, step: tf.train.ProximalGradientDescentOptimizer(rate, 0.01, 0.01),
    "Adam": lambda rate, step: tf.train.AdamOptimizer(rate),
    "AdamWithComputedDecay": lambda rate, step: tf.train.AdamOptimizer(rate, beta1=1 - rate),
    "AdamW": lambda rate, step: tf.contrib.opt.AdamWOptimizer(0.05, rate),
    "MomentumW": lambda rate, step: tf.contrib.opt.MomentumWOptimizer(0.05, rate, 0.9),
    "AdaMax": lambda rate, step: tf.contrib.opt.AdaMaxOptimizer(rate),
    "LazyAdamGS": lambda rate, step: tf.contrib.opt.LazyAdamGSOptimizer(step, rate),
    "Nadam": lambda rate, step: tf.contrib.opt.NadamOptimizer(rate),
    "AddSign": lambda rate, step: tf.contrib.opt.AddSignOptimizer(rate),
    "PowerSign": lambda rate, step: tf.contrib.opt.PowerSignOptimizer(rate),
    "LARS": lambda rate, step: tf.contrib.opt.LARSOptimizer(rate),
}
ROWS = 40
BATCHES = [np.random.RandomState(limit).randint(limit, size=24) for limit in (ROWS, 1, 5)]
IN_THE_DEFAULT_RUN = ("Adagrad", "LazyAdam")


def embedding_step(name, resource):
    """The ids' placeholder, and a step on two tables that share them."""
    random = np.random.RandomState(0)
    ids = tf.placeholder(tf.int32, [None])
    tables = [tf.Variable(random.randn(ROWS, *row).astype("f"), use_resource=resource) for row in [(5,), ()]]
    loss = tf.add_n([tf.reduce_sum(tf.tanh(tf.gather(table, ids))) for table in tables])
    rate = tf.Variable(0.1, trainable=False, use_resource=resource)
    step = tf.train.get_or_create_global_step()
    return ids, OPTIMIZERS[name](rate, step).minimize(loss, step)


def trained(ids, step, batches=BATCHES):
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for batch in batches:
            sess.run(step, {ids: batch})
        return sess.run(tf.global_variables())


def trained_with_unique(ids, step, monkeypatch, batches=BATCHES):
    """The variables that TensorFlow's own nodes give, op by op."""
    with monkeypatch.context() as patch, tier("off"):
        passes = [each for each in pipeline.SIMPLIFYING_PASSES if each is not mask_repeated_rows]
        patch.setattr(pipeline, "SIMPLIFYING_PASSES", passes)
        return trained(ids, step, batches)


def assert_all_close(actual, expected):
    for found, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.parametrize(
    "name", [name if name in IN_THE_DEFAULT_RUN else pytest.param(name, marks=pytest.mark.slow) for name in OPTIMIZERS]
)
def test_one_trace_serves_every_count_of_distinct_ids(name, resource, monkeypatch, fallbacks):
    ids, step = embedding_step(name, resource)
    expected = trained_with_unique(ids, step, monkeypatch)
    with tier("off"):
        np.testing.assert_equal(trained(ids, step), expected)
    with tier("always"), tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        traces = []
        compile_segment = Segment._compile
        monkeypatch.setattr(Segment, "_compile", lambda *args: traces.append(1) or compile_segment(*args))
        fallbacks.clear()
        for batch in BATCHES:
            sess.run(step, {ids: batch})
        assert len(traces) == 1
        assert [each.getMessage() for each in fallbacks if each.cause.name != "NO_COMPILER"] == []
        assert_all_close(sess.run(tf.global_variables()), expected)


@pytest.mark.host_cuda
@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_step_on_a_gpu_is_one_graph_and_one_wait(name, resource, simulator):
    with tf.device("/gpu:0"):
        ids, step = embedding_step(name, resource)
    with tier("always"), simulator.counting_only(), tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(step, {ids: BATCHES[0]})
        with simulator.count() as counts:
            sess.run(step, {ids: BATCHES[1]})
    assert (counts.graph_launches, counts.synchronizations, counts.kernel_launches) == (1, 1, 0)


@pytest.mark.host_cuda
@pytest.mark.gpu
@pytest.mark.skipif("not tf.test.is_gpu_available()")
@pytest.mark.parametrize("mode", ["off", "always"])
@pytest.mark.parametrize("name", IN_THE_DEFAULT_RUN)
def test_a_gpu_gives_the_numbers_of_the_cpu(name, mode, monkeypatch):
    batches = [*BATCHES, np.random.RandomState(0).randint(-20, ROWS, size=600).clip(0)]
    with tf.Graph().as_default(), tf.device("/cpu:0"):
        expected = trained_with_unique(*embedding_step(name, False), monkeypatch, batches)
    with tier(mode), tf.device("/gpu:0"):
        assert_all_close(trained(*embedding_step(name, False), batches), expected)


def check_bad_ids():
    table = tf.Variable(tf.ones([4, 2]))
    ids = tf.placeholder(tf.int64, [None])
    rows = tf.IndexedSlices(tf.fill([tf.size(ids), 2], 3.0), ids)
    steps = [tf.train.AdagradOptimizer(0.1).apply_gradients([(rows, table)])]
    steps += [each(table, ids, rows.values).op for each in (tf.scatter_add, tf.scatter_update, tf.scatter_mul)]
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        before = sess.run(tf.global_variables())
        for step, bad in itertools.product(steps, [-1, 4, 2**40]):
            with pytest.raises(tf.errors.InvalidArgumentError, match=rf"{bad} is not in \[0, 4\)"):
                sess.run(step, {ids: [1, 1, bad]})
        sess.run(steps, {ids: []})
        np.testing.assert_equal(sess.run(tf.global_variables()), before)


def test_a_bad_id_fails_the_step_and_changes_nothing(every_tier):
    check_bad_ids()


@pytest.mark.host_cuda
def test_a_bad_id_changes_nothing_on_a_gpu_either(each_tier, simulator):
    with tf.device("/gpu:0"):
        check_bad_ids()


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("place", ["top", "branch", "loop"])
def test_other_dtypes_and_places(place, dtype, monkeypatch, fallbacks):
    table = tf.Variable(tf.ones([ROWS, 2, 3], dtype), use_resource=True)
    ids = tf.placeholder(tf.int32, [None])
    optimizer = tf.train.MomentumOptimizer(0.25, 0.5)

    def update(count=0):
        rows = tf.IndexedSlices(tf.ones([tf.size(ids), 2, 3], dtype), ids)
        with tf.control_dependencies([optimizer.apply_gradients([(rows, table)])]):
            return tf.add(count, 1)

    step = update()  # which also makes the slots
    if place == "branch":
        step = tf.cond(tf.size(ids) > 1, update, lambda: 0)
    if place == "loop":
        step = tf.while_loop(lambda count: count < 2, update, [0])
    expected = trained_with_unique(ids, step, monkeypatch)
    with tier("always"):
        np.testing.assert_equal(trained(ids, step), expected)
    assert not [each for each in fallbacks if each.origin and each.origin.type == "Unique"]


@pytest.mark.parametrize("use", ["fetched", "counted", "summed", "scaled_by_row", "nested"])
def test_a_unique_stays_if_its_size_could_be_seen(use):
    table = tf.Variable([1.0, 2.0, 3.0])
    ids = tf.placeholder(tf.int32, [None])
    distinct, positions = tf.unique(ids)
    sums = tf.unsorted_segment_sum(tf.ones(tf.shape(ids)), positions, tf.shape(distinct)[0])
    seen, expected = {
        "fetched": (sums, [2, 1]),
        "counted": (tf.shape(distinct)[0] + 0, 2),
        "summed": (tf.reduce_sum(sums + 1), 5),
        "scaled_by_row": (tf.scatter_update(tf.Variable(tf.zeros(3)), distinct, sums * [1, 10]), [10, 0, 2]),
        "nested": (tf.while_loop(lambda n: n < 1, lambda n: n + tf.size(distinct), [0]), 2),
    }[use]
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        results = sess.run([seen, tf.scatter_add(table, distinct, sums)], {ids: [2, 2, 0]})
    np.testing.assert_equal(results, [expected, [2, 2, 5]])
