"""Coordinators, monitored sessions, their hooks, Supervisor, and the descriptions of clusters."""

import glob
import logging
import os
import re
import sys
import threading
import time

import numpy as np


def attempt(function):
    try:
        return function()
    except Exception as error:
        return type(error).__name__


def counter(tf):
    step = tf.train.get_or_create_global_step()
    tf.summary.scalar("step", step)
    # The pause settles TF's race between this write and the hooks' read of the step.
    return tf.assign_add(step, tf.py_func(lambda: time.sleep(0.01) or np.int64(1), [], tf.int64))


def events(tf, directory):
    (path,) = glob.glob(os.path.join(directory, "events*"))
    return [
        "{} {} {} {}".format(
            each.step, each.WhichOneof("what"), each.session_log.status, [v.tag for v in each.summary.value]
        )
        for each in tf.train.summary_iterator(path)
    ]


def checkpoints(directory):
    return sorted(os.path.basename(path) for path in glob.glob(os.path.join(directory, "*.index")))


def recorder(tf, calls, fetches=None):
    class Recorder(tf.train.SessionRunHook):
        def begin(self):
            calls.append(["begin", tf.get_default_graph().finalized])

        def after_create_session(self, session, coord):
            calls.append(["created", type(session).__name__, session.graph.finalized])

        def before_run(self, run_context):
            return tf.train.SessionRunArgs(fetches, options=tf.RunOptions(timeout_in_ms=9000))

        def after_run(self, run_context, run_values):
            calls.append(["ran", run_values.results, run_values.options.timeout_in_ms])

        def end(self, session):
            calls.append("end")

    return Recorder()


def case_training_resumes(tf, tmp):
    seen = []
    for stop in ({"last_step": 5}, {"num_steps": 2}, {"last_step": 7}):
        tf.reset_default_graph()
        train = counter(tf)
        every = {"save_checkpoint_steps": 2, "save_summaries_steps": 3, "log_step_count_steps": 2}
        with tf.train.MonitoredTrainingSession(
            checkpoint_dir=tmp, hooks=[tf.train.StopAtStepHook(**stop)], **every
        ) as sess:
            while not sess.should_stop():
                seen.append(sess.run(train))
            seen.append(attempt(lambda: sess.run(train)))  # noqa: B023
        seen.append([checkpoints(tmp), sess.should_stop(), attempt(sess.close), tf.get_default_graph().finalized])
    tf.summary.FileWriterCache.clear()
    return seen, events(tf, tmp), os.path.isfile(os.path.join(tmp, "graph.pbtxt"))


def case_hooks_are_called(tf, tmp):
    calls, x = [], tf.placeholder(tf.float32, [])
    double = x * 2
    final = tf.train.FinalOpsHook(double, {x: 5})
    hooks = [recorder(tf, calls, {"a": [double]}), recorder(tf, calls), tf.train.FeedFnHook(lambda: {x: 3}), final]

    def step(step_context):
        return step_context.session.run(double, {x: 1}), step_context.run_with_hooks(double)

    with tf.train.MonitoredSession(hooks=hooks) as sess:
        calls.append([sess.run([double, (x, [])]), sess.run([]), sess.run({"x": x}), sess.run_step_fn(step)])
        calls.append([attempt(lambda: sess.run(x, {x: 1})), attempt(lambda: sess.run_step_fn(lambda context: 1))])
        sess.run_step_fn(lambda step_context: step_context.request_stop())
        calls.append("not reached")
    return calls, final.final_ops_values


def case_what_ends_a_block(tf, tmp):
    calls = []

    def leave(error):
        with tf.train.MonitoredSession(hooks=[recorder(tf, calls)]):
            raise error

    for error in (tf.errors.OutOfRangeError(None, None, ""), StopIteration(), KeyError()):
        calls.append(attempt(lambda: leave(error)))  # noqa: B023
    return calls


def case_recovery(tf, tmp):
    train, calls = counter(tf), []
    failures = [tf.errors.AbortedError(None, None, "")]

    class Failing(tf.train.SessionRunHook):
        def before_run(self, run_context):
            if failures and run_context.session.run(tf.train.get_global_step()) == 3:
                raise failures.pop()

    hooks = [Failing(), recorder(tf, calls)]
    with tf.train.MonitoredTrainingSession(checkpoint_dir=tmp, hooks=hooks, save_checkpoint_steps=2) as sess:
        steps = [sess.run(train) for _ in range(5)]
    failures.append(tf.errors.AbortedError(None, None, ""))
    with tf.train.SingularMonitoredSession(hooks) as sess:
        steps += [attempt(lambda: sess.run(train)) for _ in range(4)]
    tf.summary.FileWriterCache.clear()
    return steps, calls


def case_input_thread_fails(tf, tmp):
    names = tf.train.string_input_producer([os.path.join(tmp, "absent")])
    batch = tf.train.batch([tf.TextLineReader().read(names).value], 2)
    results = []
    for kind in (tf.train.MonitoredSession, tf.train.SingularMonitoredSession):
        sess = kind()
        attempt(lambda: sess.run(batch))  # noqa: B023
        results.append([attempt(sess.should_stop), attempt(sess.close)])
    return results


def case_scaffold(tf, tmp):
    start = tf.placeholder(tf.float32, [])
    weight, extra = tf.Variable(start), tf.Variable(1.0)
    local = tf.Variable(extra + 1, collections=[tf.GraphKeys.LOCAL_VARIABLES])
    scaffold = tf.train.Scaffold(init_feed_dict={start: 2}, init_fn=lambda scaffold, sess: extra.load(7, sess))
    with tf.train.SingularMonitoredSession(scaffold=tf.train.Scaffold(copy_from_scaffold=scaffold)) as sess:
        values = sess.run([weight, extra, local])
    partial = tf.train.ChiefSessionCreator(tf.train.Scaffold(init_op=extra.initializer))
    keys = ("init_op", "ready_op", "ready_for_local_init_op", "local_init_op")
    return values, [tf.get_collection(key)[0].name for key in keys], attempt(partial.create_session)


def case_session_manager(tf, tmp):
    weight = tf.Variable(1.0)
    saver, manager = tf.train.Saver(), tf.train.SessionManager(ready_op=tf.report_uninitialized_variables())
    results = [manager.recover_session("", saver, tmp)[1], attempt(lambda: manager.prepare_session(""))]
    results.append(attempt(lambda: manager.wait_for_session("", max_wait_secs=0)))
    sess = manager.prepare_session("", weight.initializer, saver, tmp, init_fn=lambda sess: weight.load(2, sess))
    prefix = saver.save(sess, os.path.join(tmp, "model"))
    sess, is_ready = manager.recover_session("", saver, checkpoint_filename_with_path=prefix)
    both = attempt(lambda: manager.recover_session("", saver, tmp, prefix))
    return results, is_ready, sess.run(weight), both


def case_listeners(tf, tmp):
    train, calls = counter(tf), []

    class Listener(tf.train.CheckpointSaverListener):
        def before_save(self, session, step):
            calls.append(["before", step, checkpoints(tmp)])

        def after_save(self, session, step):
            calls.append(["after", step])
            return step >= 6

        def end(self, session, step):
            calls.append(["end", step])

    hook = tf.train.CheckpointSaverHook(tmp, save_steps=3, checkpoint_basename="m", listeners=[Listener()])
    with tf.train.MonitoredSession(hooks=[hook]) as sess:
        while not sess.should_stop():
            sess.run(train)
    tf.summary.FileWriterCache.clear()
    return calls


def case_logging_and_nan(tf, tmp):
    x, lines = tf.placeholder_with_default(0.5, [], name="x"), []
    handler, logger = logging.Handler(), logging.getLogger("tensorflow")
    handler.emit = lambda record: lines.append(re.sub(r"[\d.]+ sec", "", record.getMessage()))
    level = logger.level
    logger.addHandler(handler), logger.setLevel(logging.INFO)
    hooks = [
        tf.train.LoggingTensorHook({"b": tf.stack([x, 1e-9]), "a": "x"}, every_n_iter=2, at_end=True),
        tf.train.LoggingTensorHook(["x:0"], at_end=True, formatter=lambda values: "x = {}".format(values["x:0"])),
        tf.train.NanTensorHook(x, fail_on_nan_loss=False),
    ]
    try:
        with tf.train.MonitoredSession(hooks=hooks) as sess:
            stops = [(sess.run([], {x: value}), sess.should_stop())[1] for value in (0.1, 2, 3, float("nan"))]
    finally:
        logger.removeHandler(handler), logger.setLevel(level)
    with tf.train.MonitoredSession(hooks=[tf.train.NanTensorHook(x)]) as sess:
        return [line for line in lines if " = " in line], stops, attempt(lambda: sess.run(x, {x: float("nan")}))


def case_hook_mistakes(tf, tmp):
    train = tf.train
    mistakes = [
        train.StopAtStepHook,
        lambda: train.StopAtStepHook(1, 1),
        lambda: train.MonitoredSession(hooks=[train.StopAtStepHook(1)]),
        lambda: train.LoggingTensorHook([]),
        lambda: train.LoggingTensorHook([], every_n_iter=0),
        lambda: train.CheckpointSaverHook(tmp),
        lambda: train.SummarySaverHook(save_steps=1),
        lambda: train.StepCounterHook(every_n_secs=1),
        lambda: train.SecondOrStepTimer(1, 1),
        lambda: train.QueueRunner(),
        lambda: train.start_queue_runners(),
        lambda: train.start_queue_runners("sess"),
    ]
    return [attempt(each) for each in mistakes]


def case_coordinator(tf, tmp):
    coord, results, release = tf.train.Coordinator(), [], threading.Event()
    coord.request_stop(tf.errors.OutOfRangeError(None, None, ""))
    results += [coord.should_stop(), attempt(coord.join), coord.joined]
    coord.clear_stop()
    results.append(coord.wait_for_stop(0))
    with coord.stop_on_exception():
        raise IndexError
    try:
        raise KeyError
    except KeyError:
        coord.request_stop(sys.exc_info())
    results.append(attempt(coord.join))
    coord.clear_stop()
    slow = threading.Thread(target=release.wait)
    slow.start(), coord.request_stop()
    results += [attempt(lambda: coord.join([slow], 0, ignore)) for ignore in (False, True)]  # noqa: B023
    release.set(), coord.clear_stop()
    turns = [1, 2, 3]
    tf.train.LooperThread.loop(coord, None, turns.pop)
    return results, attempt(coord.join), turns


def case_supervisor(tf, tmp):
    train, seen = counter(tf), []
    batch = tf.train.batch([tf.train.range_input_producer(4, num_epochs=1, shuffle=False).dequeue()], 2)
    for _ in range(2):
        supervisor = tf.train.Supervisor(logdir=tmp, summary_op=None, save_model_secs=0, save_summaries_secs=0)
        with supervisor.managed_session() as sess:
            supervisor.saver.save(sess, supervisor.save_path, sess.run(train))
            supervisor.summary_computed(sess, sess.run(tf.get_collection("summaries")[0]))
            while not supervisor.should_stop():
                seen.append(sess.run(batch))
        seen.append(checkpoints(tmp) if seen[2:] else events(tf, tmp))

    def fail():
        with tf.train.Supervisor(summary_op=None).managed_session():
            raise KeyError

    return seen, attempt(fail), tf.get_default_graph().finalized


def case_cluster_spec(tf, tmp):
    cluster = tf.train.ClusterSpec({"w": {2: "a:1"}, "ps": ["b:1", "c:1"]})
    return [
        [sorted(cluster.jobs), cluster.as_dict(), str(cluster), str(cluster.as_cluster_def()).split()],
        [cluster.job_tasks("w"), cluster.num_tasks("w"), cluster.task_indices("w"), cluster.task_address("ps", 1)],
        [tf.train.ClusterSpec(cluster.as_cluster_def()).as_dict(), bool(tf.train.ClusterSpec({}))],
        [attempt(lambda: cluster.task_address("w", 0)), attempt(lambda: cluster.num_tasks("x"))],
        [attempt(lambda: tf.train.ClusterSpec(each)) for each in ([], {"w": "a:1"}, {"w": [1]})],  # noqa: B023
    ]


def case_replica_device_setter(tf, tmp):
    def devices(**arguments):
        with tf.Graph().as_default() as graph, tf.device(tf.train.replica_device_setter(**arguments)):
            tf.Variable(1.0) + tf.Variable(1.0, use_resource=True)
            for device in ("/gpu:0", "/job:x", "/task:5", ""):
                with tf.device(device):
                    tf.Variable(1.0)
            return [op.device for op in graph.get_operations() if op.type in ("VariableV2", "VarHandleOp", "AddV2")]

    return [
        devices(ps_tasks=2),
        devices(ps_tasks=2, merge_devices=False),
        devices(ps_tasks=1, ps_device="/cpu:0", worker_device="/gpu:1", ps_ops=["VariableV2"]),
        devices(cluster={"ps": ["a:1", "b:1"]}, worker_device="/job:worker/task:0", ps_strategy=lambda op: 1),
        devices(cluster={"worker": ["a:1"]}),
    ]


def case_slim_training(tf, tmp):
    learning, results = tf.contrib.slim.learning, []
    for steps in (3, 5, None):
        tf.reset_default_graph()
        table, scale = tf.Variable([1.0, 2.0, 3.0], name="table"), tf.Variable(2.0, name="scale")
        tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, tf.Variable(0, False, name="updates").assign_add(1))
        row = tf.train.range_input_producer(3, num_epochs=2, shuffle=False).dequeue()
        options = {"clip_gradient_norm": 5, "gradient_multipliers": {"table": 0.1}, "summarize_gradients": True}
        loss = tf.square(tf.reduce_sum(tf.gather(table, [row])) * scale)
        train_op = learning.create_train_op(loss, tf.train.GradientDescentOptimizer(0.05), **options)
        names = [train_op.name, [each.name for each in tf.get_collection("summaries")]]
        loss = learning.train(train_op, tmp, number_of_steps=steps, save_summaries_secs=0, save_interval_secs=0)
        saved = [tf.train.load_variable(tmp, name) for name in ("global_step", "table", "scale")]
        results.append([names, loss, saved, tf.train.load_variable(tmp, "updates") >= saved[0]])
    return results
