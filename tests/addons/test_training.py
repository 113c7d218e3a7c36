"""`tf.contrib.training`, `opt`, `predictor` and `tf.profiler`, beyond the optimizers' recorded steps."""

import json
import unittest

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.training.global_step import global_step_read, increment_global_step

training = tf.contrib.training


def all_values(fetches, limit=None):
    values = []
    with tf.train.SingularMonitoredSession() as session:
        while not session.should_stop() and len(values) != limit:
            values.append(session.run(fetches))
    return values


@pytest.mark.parametrize("resource", [False, True])
def test_scipy_meets_bounds_and_constraints(resource):
    pytest.importorskip("scipy")
    point = tf.Variable([3.0, 3.0], use_resource=resource)
    target = tf.placeholder(tf.float32, [2])
    loss = tf.reduce_sum((point - target) ** 2)
    interface = tf.contrib.opt.ScipyOptimizerInterface
    problems = [
        (interface(loss, options={"maxiter": 50}), [1, 2]),
        (interface(loss, var_to_bounds={point: (1.5, [9, 1.75])}), [1.5, 1.75]),
        (interface(loss, equalities=[point[0] - point[1]], inequalities=[1 - point[0]], method="SLSQP"), [1, 1]),
    ]
    with tf.Session() as session:
        for optimizer, best in problems:
            session.run(point.initializer)
            losses, steps = [], []
            optimizer.minimize(session, {target: [1, 2]}, [loss], steps.append, losses.append)
            np.testing.assert_allclose(point.eval(), best, atol=1e-3)
            assert len(losses) >= len(steps) > 0


def test_the_swapping_saver_stores_averages_under_the_plain_names(tmp_path):
    var = tf.Variable(4.0, name="v")
    optimizer = tf.contrib.opt.MovingAverageOptimizer(tf.train.GradientDescentOptimizer(2.0), 0.5)
    step = optimizer.minimize(var * 1)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(step)
        prefix = optimizer.swapping_saver().save(session, tmp_path / "m")
    assert [tf.train.load_variable(prefix, key) for key in ("v", "v/ExponentialMovingAverage")] == [3, 2]


def test_an_overflow_skips_the_step_and_halves_the_scale():
    var, grad = tf.Variable(1.0), tf.placeholder(tf.float32, [])
    scale = tf.train.experimental.DynamicLossScale(8)
    optimizer = tf.train.experimental.MixedPrecisionLossScaleOptimizer(tf.train.GradientDescentOptimizer(1), scale)
    step = optimizer.minimize(var * grad)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(step, {grad: 1e38})
        assert session.run([var, scale()]) == [1, 4]


def test_buckets_keep_lengths_apart_and_lose_nothing():
    length = tf.train.input_producer([1, 5, 2, 6, 2], num_epochs=1, shuffle=False).dequeue()
    lengths, batch = training.bucket_by_sequence_length(
        length, {"ids": tf.range(length)}, 2, [3], dynamic_pad=True, allow_smaller_final_batch=True
    )
    seen = sorted((sizes.tolist(), rows["ids"].shape) for sizes, rows in all_values([lengths, batch]))
    assert seen == [([1, 2], (2, 2)), ([2], (1, 2)), ([5, 6], (2, 6))]


@pytest.mark.parametrize("init_probs", [None, [0.8, 0.2]])
def test_stratified_batches_have_the_target_shares(init_probs):
    tf.set_random_seed(1)
    label = tf.cast(tf.random_uniform([]) < 0.2, tf.int32)
    [doubled], labels = training.stratified_sample([label * 2], label, [0.5, 0.5], 200, init_probs)
    [(doubled, labels)] = all_values([doubled, labels], 1)
    np.testing.assert_array_equal(doubled, labels * 2)
    assert 0.35 < labels.mean() < 0.65


def test_rejection_and_resampling():
    tf.set_random_seed(1)
    [odd] = training.rejection_sample([tf.range(4)], lambda row: tf.to_float(row[0] % 2), 4, enqueue_many=True)
    [rows], rates = training.weighted_resample([tf.range(3)], tf.constant([0.0, 1.0, 2.0]), 200)
    [(odd, rows, rates)] = all_values([odd, rows, rates], 1)
    assert odd.tolist() == [1, 3, 1, 3]
    np.testing.assert_allclose(np.bincount(rows), [0, 200, 400], rtol=0.25)
    np.testing.assert_allclose(rates, rows * 200, rtol=1e-3)


def test_a_fed_queue_trains_and_is_profiled(tmp_path):
    queue, fed = tf.FIFOQueue(2, tf.float32, [[]]), tf.placeholder(tf.float32, [])
    tf.train.add_queue_runner(training.FeedingQueueRunner(queue, [queue.enqueue(fed)], feed_fns=[lambda: {fed: 2}]))
    train_op = training.create_train_op(tf.Variable(1.0) * queue.dequeue(), tf.train.GradientDescentOptimizer(1))
    hooks = [tf.train.StopAtStepHook(last_step=3), tf.train.ProfilerHook(2, output_dir=tmp_path)]
    assert training.train(train_op, tmp_path, hooks=hooks) == -6
    assert json.loads((tmp_path / "timeline-2.json").read_text())["traceEvents"]


def test_variables_go_to_the_least_loaded_task():
    strategy = training.GreedyLoadBalancingStrategy(2, training.byte_size_load_fn)
    with tf.device(tf.train.replica_device_setter(2, ps_strategy=strategy)):
        tasks = [tf.Variable(tf.zeros([size])).device[-1] for size in (9, 2, 2)]
    assert tasks == ["0", "1", "1"]


def test_hparams_survive_a_proto():
    hparams = training.HParams(sizes=[1, 2], rate=0.5, name="a", on=True).parse("sizes=[1,5]")
    assert hparams.sizes == [1, 5]
    assert training.HParams.from_proto(hparams.to_proto()).values() == hparams.values()
    assert training.parse_values("a[2]=1,b=x", {"a": int}, ignore_unknown=True) == {"a": {2: 1}}


def test_a_predictor_runs_a_saved_model(tmp_path):
    x = tf.placeholder(tf.float32, [None])
    y = x * tf.Variable(3.0)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, tmp_path / "model", {"x": x}, {"y": y})
    predict = tf.contrib.predictor.from_saved_model(tmp_path / "model")
    with predict.session:
        assert predict({"x": [2]})["y"].tolist() == [6]
        with pytest.raises(ValueError, match="unexpected keys"):
            predict({"z": 1})


def test_warm_start_moves_rows_to_a_new_vocabulary(tmp_path):
    (tmp_path / "old").write_text("a\nb\n")
    (tmp_path / "new").write_text("b\nc\na\n")
    with tf.Graph().as_default(), tf.Session() as session:
        session.run(tf.Variable([[1.0], [2.0]], name="e").initializer)
        prefix = tf.train.Saver().save(session, tmp_path / "m")
    var = tf.Variable(tf.ones([4, 1]), name="e")
    tf.train.warm_start(prefix, None, {"e": tf.train.VocabInfo(f"{tmp_path}/new", 3, 1, f"{tmp_path}/old")})
    assert all_values(var, 1)[0].tolist() == [[2], [0], [1], [0]]


def test_the_profilers_counts_are_tensorflows(capsys):
    features = tf.layers.conv2d(tf.ones([2, 8, 8, 3]), 4, 3, name="c")
    features = tf.layers.flatten(tf.layers.max_pooling2d(tf.nn.relu(features), 2, 2))
    y = tf.nn.softmax(tf.layers.dense(features, 5))
    tf.gradients(tf.reduce_mean(y * y) + tf.nn.l2_loss(y), tf.trainable_variables())
    parameters = tf.profiler.profile()
    assert [(each.name, each.total_parameters) for each in parameters.children] == [("c", 112), ("dense", 185)]
    assert "_TFProfRoot (--/297 params)" in capsys.readouterr().out
    options = tf.profiler.ProfileOptionBuilder.float_operation()
    by_type = tf.profiler.profile(cmd="op", options=options)
    assert {each.name: each.float_ops for each in by_type.children} == {  # as TensorFlow 1.15.5 reports them
        **{"Conv2DBackpropFilter": 27648, "Conv2DBackpropInput": 27648, "Conv2D": 15552, "MatMul": 2160},
        **{"MaxPoolGrad": 360, "Mul": 348, "BiasAdd": 298, "BiasAddGrad": 289, "Add": 288, "MaxPool": 288},
        **{"Softmax": 50, "L2Loss": 29, "AddN": 20, "Sub": 12, "Mean": 10, "RealDiv": 10, "Sum": 8},
    }
    assert tf.profiler.profile(options=options).total_float_ops == by_type.total_float_ops


def test_a_piecewise_rate_leaves_no_branch_in_the_step():
    step = tf.Variable(0)
    rate = tf.train.piecewise_constant(step, [0, 1], [1.0, 2.0, 3.0])
    with tf.Session() as session:
        for number in range(3):
            step.load(number)
            metadata = tf.RunMetadata()
            assert session.run(rate, options=tf.RunOptions(trace_level=3), run_metadata=metadata) == number + 1
            ran = [each.node_name for device in metadata.step_stats.dev_stats for each in device.node_stats]
            assert ran
            assert not [name for name in ran if "Switch" in name or "Assert" in name]


def test_a_fake_writer_sees_what_a_hook_writes(tmp_path):
    tf.train.create_global_step()
    step = increment_global_step(2)
    writer = tf.contrib.testing.FakeSummaryWriter(tmp_path)
    hook = tf.train.SummarySaverHook(1, summary_writer=writer, summary_op=tf.summary.scalar("old", global_step_read()))
    with tf.train.SingularMonitoredSession([hook]) as session:
        session.run(step)
        session.run(step)
    writer.assert_summaries(unittest.TestCase(), tmp_path, expected_summaries={2: {"old": 0}, 4: {"old": 2}})
    with pytest.raises(AssertionError):
        writer.assert_summaries(unittest.TestCase(), expected_summaries={2: {"old": 2}})
    assert not list(tmp_path.iterdir())
