"""Seeded Estimator programs. `python -m tests.addons.estimator.cases`, run with TensorFlow 1.15.5, records them.

It also writes the model directory that the tests resume from. Given the names of some cases, it records only those.
"""

import glob
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np

from tests.conformance import suite

GOLDEN = Path(__file__).parents[2] / "golden" / "addons"
RECORD = GOLDEN / "estimator_cases.json"
MODEL_DIR = GOLDEN / "estimator_model"
X = np.arange(24, dtype="float32").reshape(12, 2) / 10
Y = X.sum(1, keepdims=True)
TWO_CPUS = ["/cpu:0", "/cpu:1"]


def rows(tf, size=4, epochs=1):
    return lambda: tf.data.Dataset.from_tensor_slices(({"x": X}, Y)).repeat(epochs).batch(size)


def network(tf, features, mode):
    """Its initial values and its dropout depend on the number of nodes before it."""
    hidden = tf.layers.dense(features["x"], 3, tf.tanh)
    return tf.layers.dense(tf.layers.dropout(hidden, 0.3, training=mode == "train"), 1)


def model(tf):
    def model_fn(features, labels, mode):
        y = network(tf, features, mode)
        if mode == "infer":
            return tf.estimator.EstimatorSpec(mode, {"y": y})
        loss = tf.losses.mean_squared_error(labels, y)
        step = tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.get_global_step()) if mode == "train" else None
        return tf.estimator.EstimatorSpec(
            mode, {"y": y}, loss, step, {"mae": tf.metrics.mean_absolute_error(labels, y)}
        )

    return model_fn


def tiny_model(tf):
    def model_fn(features, labels, mode):
        y = features["x"] * tf.get_variable("w", initializer=[0.5, 1.0])
        if mode == "infer":
            return tf.estimator.EstimatorSpec(mode, {"y": y})
        loss = tf.reduce_mean(tf.squared_difference(labels, y))
        step = tf.train.MomentumOptimizer(0.1, 0.5).minimize(loss, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)

    return model_fn


def estimator(tf, directory, model_fn=None, **config):
    return tf.estimator.Estimator(model_fn or model(tf), config=tf.estimator.RunConfig(directory, 1, **config))


def receiver(tf):
    return tf.estimator.export.build_raw_serving_input_receiver_fn({"x": tf.placeholder(tf.float32, [1, 2], "x")})


def variables(trained):
    return {name: trained.get_variable_value(name) for name in trained.get_variable_names()}


def files(directory):
    found = glob.glob(directory + "/**", recursive=True)
    return sorted({os.path.relpath(path, directory).split(".tfevents")[0] for path in found})


def events(tf, directory):
    (path,) = glob.glob(directory + "/events*")
    return [
        [each.step, each.WhichOneof("what"), sorted(value.tag for value in each.summary.value)]
        for each in tf.train.summary_iterator(path)
    ]


def nodes(graph_def):
    return [f"{node.name}:{node.op}" for node in graph_def.node if not node.name.startswith("report_uninit")]


def batches(tf, input_fn):
    fetched = []
    inputs = input_fn()
    built = nodes(tf.get_default_graph().as_graph_def())
    with tf.train.MonitoredSession() as session:
        while True:
            fetched.append(session.run(inputs))
    return built, fetched


def case_a_seeded_job_and_its_files(tf, tmp):
    trained = estimator(tf, tmp, save_checkpoints_steps=2, keep_checkpoint_max=2).train(rows(tf, 4, None), steps=3)
    trained.train(rows(tf, 4, None), max_steps=5)
    results = [variables(trained), trained.evaluate(rows(tf)), list(trained.predict(rows(tf, 5)))]
    state = Path(tmp, "checkpoint").read_text()
    return [results, files(tmp), state, events(tf, tmp), events(tf, trained.eval_dir())]


def case_resuming(tf, tmp):
    shutil.copytree(str(MODEL_DIR), tmp + "/model")
    return variables(estimator(tf, tmp + "/model", tiny_model(tf)).train(rows(tf, 4, None), max_steps=4))


def case_warm_starts(tf, tmp):
    settings = tf.estimator.WarmStartSettings(str(MODEL_DIR), "w")
    started = tf.estimator.Estimator(tiny_model(tf), tmp, warm_start_from=settings)
    return [started.evaluate(rows(tf)), next(started.predict(rows(tf))), variables(started.train(rows(tf)))]


def case_exports(tf, tmp):
    export = tf.estimator.export

    def model_fn(features, labels, mode):
        spec = tiny_model(tf)(features, labels, mode)
        if mode != "infer":
            return spec._replace(eval_metric_ops={"m": (spec.loss, tf.no_op())})
        y = spec.predictions["y"]
        outputs = {"serving_default": export.PredictOutput(y), "r": export.RegressionOutput(y)}
        return spec._replace(export_outputs=dict(outputs, c=export.ClassificationOutput(y, tf.as_string(y))))

    def parsing():
        parsed = export.build_parsing_serving_input_receiver_fn({"x": tf.FixedLenFeature([2], tf.float32)})()
        return export.ServingInputReceiver(parsed.features, parsed.receiver_tensors, {"raw": parsed.features})

    like = {"x": tf.placeholder(tf.float32, [1, 2], "x")}, tf.placeholder(tf.float32, [1, 1], "y")
    supervised = tf.estimator.experimental.build_raw_supervised_input_receiver_fn(*like)
    receivers = {"train": supervised, "eval": supervised, "infer": parsing}
    exporter = tf.estimator.Estimator(model_fn, str(MODEL_DIR))
    path = exporter.experimental_export_all_saved_models(tmp, receivers, {"a/b.py": __file__})
    described = {}
    for tag in "train", "eval", "serve":
        with tf.Session(graph=tf.Graph()) as session:
            loaded = tf.saved_model.load(session, [tag], path)
            signatures = {
                key: [each.method_name] + [{k: v.name for k, v in part.items()} for part in (each.inputs, each.outputs)]
                for key, each in loaded.signature_def.items()
            }
            described[tag] = [signatures, sorted(loaded.collection_def), session.run("w:0")]
    return [described, files(path.decode())]


def case_train_and_evaluate(tf, tmp):
    exporters = [
        tf.estimator.FinalExporter("final", receiver(tf)),
        tf.estimator.LatestExporter("latest", receiver(tf), exports_to_keep=1),
    ]
    specs = tf.estimator.TrainSpec(rows(tf, 4, None), 5), tf.estimator.EvalSpec(rows(tf), exporters=exporters)
    trained = estimator(tf, tmp, tiny_model(tf), save_checkpoints_steps=2)
    metrics, exports = tf.estimator.train_and_evaluate(trained, *specs)
    counts = [len(os.listdir(os.path.dirname(path))) for path in exports]
    return [metrics, counts, events(tf, trained.eval_dir()), tf.estimator.train_and_evaluate(trained, *specs)]


def case_early_stopping(tf, tmp):
    stopping = tf.estimator.experimental
    hooks = [
        (stopping.stop_if_no_increase_hook, 2, 0),
        (stopping.stop_if_no_decrease_hook, 2, 0),
        (stopping.stop_if_no_decrease_hook, 2, 3),
        (stopping.stop_if_higher_hook, 2.5, 0),
        (stopping.stop_if_higher_hook, 2.5, 2),
        (stopping.stop_if_lower_hook, 1.5, 0),
    ]
    with tf.summary.FileWriter(tmp + "/history") as writer:
        for step, value in enumerate([2, 3, 2, 2, 1]):
            writer.add_summary(tf.Summary(value=[{"tag": "m", "simple_value": value}]), step)

    def counting(features, mode):
        return tf.estimator.EstimatorSpec(mode, loss=features, train_op=tf.train.get_global_step().assign_add(1))

    results = []
    for index, (make, limit, min_steps) in enumerate(hooks):
        trained = estimator(tf, f"{tmp}/{index}", counting)
        hook = make(trained, "m", limit, tmp + "/history", min_steps, None, 1)
        results.append(variables(trained.train(lambda: tf.constant(1.0), [hook], steps=3)))
    return results


def case_hooks_that_know_the_estimator(tf, tmp):
    trained = estimator(tf, tmp, tiny_model(tf))
    for _ in range(2):
        trained.train(rows(tf, 2), [tf.data.experimental.CheckpointInputPipelineHook(trained)], steps=2)
    resumed = [variables(trained), files(tmp)]
    hook = tf.estimator.experimental.InMemoryEvaluatorHook(trained, rows(tf), every_n_iter=2)
    trained.train(rows(tf), [hook])
    (path,) = glob.glob(tmp + "/eval/*")
    losses = [
        [each.step, value.simple_value] for each in tf.train.summary_iterator(path) for value in each.summary.value
    ]
    return [resumed, losses]


def case_numpy_inputs(tf, tmp):
    make = tf.estimator.inputs.numpy_input_fn
    features = {"b": np.array(["p", "q", "r"]), "a": X[:3]}
    ordered = batches(tf, make(features, {"y": np.arange(3)}, 2, 3, shuffle=False))
    tf.reset_default_graph()
    built, shuffled = batches(tf, make(np.arange(5), None, 3, 2, shuffle=True, num_threads=2))
    return [ordered, built, sorted(np.concatenate(shuffled))]


def case_tpu_estimator(tf, tmp):
    tpu, seen = tf.estimator.tpu, []

    def model_fn(features, labels, mode, params):
        seen.append(dict(params))
        y = network(tf, features, mode)
        if mode == "infer":
            return tpu.TPUEstimatorSpec(mode, {"y": y})
        loss = tf.losses.mean_squared_error(labels, y)
        step = tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.get_global_step()) if mode == "train" else None
        metrics = lambda y: {"mean": tf.metrics.mean(y)}, [y]
        host_call = lambda loss: [tf.py_func(lambda each: seen.append(each), [loss], [])], {"loss": loss}
        return tpu.TPUEstimatorSpec(mode, None, loss, step, metrics, host_call=host_call)

    def input_fn(params):
        return rows(tf, params["batch_size"])()

    config = tpu.RunConfig(tpu.TPUConfig(5), model_dir=tmp, tf_random_seed=2)
    trained = tpu.TPUEstimator(model_fn, None, config, {"a": 1}, False, 4, 6, 12).train(input_fn, steps=3)
    results = [variables(trained), trained.evaluate(input_fn, 2), next(trained.predict(input_fn))]
    return [results, seen]


def tower_model(tf, reduction, norm=False, wrap=lambda optimizer: optimizer):
    def model_fn(features, labels, mode):
        x = features["x"]
        if norm:
            x = tf.layers.batch_normalization(x, momentum=0.5, training=mode == "train")
        table = tf.get_variable("table", initializer=np.float32([[0.1], [0.2], [0.3]]))
        y = tf.layers.dense(x, 1, kernel_initializer=tf.ones_initializer(), name="top") * 2
        y += tf.gather(table, tf.cast(features["x"][:, 0], tf.int32))
        if mode == "infer":
            return tf.estimator.EstimatorSpec(mode, {"y": y})
        loss = tf.losses.mean_squared_error(labels, y, reduction=reduction)
        with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
            optimizer = wrap(tf.train.MomentumOptimizer(0.01, 0.5))
            step = optimizer.minimize(loss, tf.train.get_global_step()) if mode == "train" else None
        return tf.estimator.EstimatorSpec(mode, None, loss, step, {"mean": tf.metrics.mean(y)})

    return model_fn


def mirrored(tf, tmp, model_fn, devices=TWO_CPUS):
    strategy = tf.distribute.MirroredStrategy(devices, tf.distribute.ReductionToOneDevice())
    config = tf.ConfigProto(device_count={"CPU": 2}, allow_soft_placement=True)
    trained = estimator(tf, tmp, model_fn, session_config=config, train_distribute=strategy, eval_distribute=strategy)
    return [variables(trained.train(rows(tf, 2))), trained.evaluate(rows(tf, 2))]


def case_mirrored_means_and_batch_norm(tf, tmp):
    return mirrored(tf, tmp, tower_model(tf, tf.losses.Reduction.MEAN, norm=True))


def case_mirrored_sums(tf, tmp):
    return mirrored(tf, tmp, tower_model(tf, tf.losses.Reduction.SUM))


def case_replicate_model_fn(tf, tmp):
    extras, results = tf.contrib.estimator, []
    for reduction in tf.losses.Reduction.SUM, tf.losses.Reduction.MEAN:
        model_fn = extras.replicate_model_fn(
            tower_model(tf, reduction, wrap=extras.TowerOptimizer), reduction, TWO_CPUS
        )
        config = tf.ConfigProto(device_count={"CPU": 2}, allow_soft_placement=True)
        trained = estimator(tf, f"{tmp}/{reduction}", model_fn, session_config=config).train(rows(tf))
        results.append([variables(trained), trained.evaluate(rows(tf)), next(trained.predict(rows(tf)))])
    return results


def case_extenders(tf, tmp):
    extras = tf.contrib.estimator
    model_fn = tower_model(tf, tf.losses.Reduction.SUM, wrap=lambda each: extras.clip_gradients_by_norm(each, 2.0))
    trained = estimator(tf, tmp, model_fn).train(rows(tf))
    measured = tf.estimator.add_metrics(trained, lambda labels: {"label": tf.metrics.mean(labels)})
    return [variables(trained), measured.evaluate(rows(tf)), next(extras.forward_features(trained).predict(rows(tf)))]


def learn_estimator(tf, tmp):
    def model_fn(features, labels, mode, params):
        y = network(tf, features, mode)
        if mode == "infer":
            return {"y": y}, None, None
        y = y[:, 0]
        loss = tf.losses.mean_squared_error(labels, y)
        step = tf.train.AdamOptimizer(params["rate"]).minimize(loss, tf.train.get_global_step())
        tf.summary.scalar("shown", loss)
        return tf.contrib.learn.ModelFnOps(mode, {"y": y}, loss, step)

    config = tf.contrib.learn.RunConfig(tf_random_seed=3)
    return tf.contrib.learn.Estimator(model_fn, tmp, config, {"rate": 0.1})


def case_contrib_learn(tf, tmp):
    learn = tf.contrib.learn
    fitted = learn_estimator(tf, tmp).fit(input_fn=lambda: ({"x": tf.constant(X)}, tf.constant(Y[:, 0])), steps=2)
    first = variables(fitted)
    wrapped = learn.SKCompat(learn_estimator(tf, tmp)).fit({"x": X}, Y, 5, steps=4)
    metrics = {"mae": learn.MetricSpec(tf.metrics.mean_absolute_error, "y")}
    return [first, wrapped.score({"x": X}, Y, 5, metrics=metrics), wrapped.predict({"x": X}, 5)]


def case_experiments(tf, tmp):
    learn = tf.contrib.learn

    def experiment(config, hparams):
        steps = hparams.steps
        trained = tf.estimator.Estimator(tiny_model(tf), config=config)
        return learn.Experiment(trained, rows(tf, 4, None), rows(tf), train_steps=steps, train_steps_per_iteration=2)

    HParams = tf.contrib.training.HParams
    schedules = [(None, HParams(steps=2)), ("continuous_train_and_eval", HParams(steps=5))]
    config = learn.RunConfig(model_dir=tmp)
    return [learn.learn_runner.run(experiment, None, name, config, hparams)[0] for name, hparams in schedules]


def case_head_classes(tf, tmp):
    heads = tf.estimator
    w = tf.get_variable("w", initializer=np.linspace(-1, 1, 8, dtype="float32").reshape(2, 4))
    ids = np.arange(12) % 3
    features = {"weight": tf.constant(Y)}
    parts = heads.RegressionHead(name="a"), heads.MultiClassHead(3, name="b")
    examples = [
        (heads.BinaryClassHead("weight", [0.4]), ids % 2),
        (heads.MultiClassHead(3, loss_reduction="sum"), ids),
        (heads.MultiLabelHead(2), np.eye(3, 2, dtype="int64")[ids]),
        (heads.RegressionHead(2, "weight"), X),
        (heads.PoissonRegressionHead(), Y),
        (heads.LogisticRegressionHead(), Y / 5),
        (heads.MultiHead(parts, [1.0, 2.0]), {"a": Y, "b": ids}),
    ]
    fetches, updates = [], []
    for head, labels in examples:
        logits = tf.matmul(X, w[:, : head.logits_dimension])
        labels = tf.nest.map_structure(tf.constant, labels)
        metrics = head.create_estimator_spec(features, "eval", logits, labels).eval_metric_ops
        updates += [update for _, update in metrics.values()]
        values = {key: value for key, (value, _) in metrics.items()}
        loss = head.loss(labels, logits, features, regularization_losses=[tf.constant(0.5)])
        fetches.append([loss, {key: each[-1] for key, each in head.predictions(logits).items()}, values])
    count = tf.Variable(0)
    options = {"train_op_fn": tf.train.GradientDescentOptimizer(0.1).minimize, "update_ops": [count.assign_add(1)]}
    step = parts[0].create_estimator_spec({}, "train", tf.matmul(X, w[:, :1]), Y, trainable_variables=[w], **options)
    with tf.train.MonitoredSession() as session:
        session.run(updates)
        results = session.run(fetches)
        session.run(step.train_op)
        return [results, session.run([w, count])]


def case_a_loop_under_a_strategy(tf, tmp):
    distribute, seen = tf.compat.v1.distribute, []

    def note():
        replica = distribute.get_replica_context()
        where = distribute.has_strategy(), distribute.in_cross_replica_context()
        seen.append([where, distribute.get_strategy().num_replicas_in_sync, replica and replica.num_replicas_in_sync])

    def step(batch):
        note()
        y = layer(batch[0]) * tf.get_variable("scale", initializer=2.0)
        loss = tf.losses.mean_squared_error(batch[1], y)
        with tf.control_dependencies([optimizer.minimize(loss)]):
            return tf.identity(loss), batch[1]

    note()
    strategy = distribute.MirroredStrategy(TWO_CPUS, distribute.ReductionToOneDevice())
    data = tf.data.Dataset.from_tensor_slices((X, Y))
    with strategy.scope():
        note()
        layer = tf.layers.Dense(1, kernel_initializer=tf.ones_initializer())
        optimizer = tf.train.MomentumOptimizer(0.01, 0.5)
        split = strategy.experimental_distribute_dataset(data.batch(5)).make_initializable_iterator()
        whole = strategy.make_input_fn_iterator(lambda context: data.batch(context.get_per_replica_batch_size(4)))
        loss, labels = strategy.experimental_run_v2(step, (split.get_next(),))
        sums = strategy.experimental_run(lambda batch: tf.reduce_sum(batch[0]), whole)
        fetches = [
            strategy.experimental_local_results(loss)[0],
            strategy.reduce(distribute.ReduceOp.MEAN, labels, 0),
            strategy.reduce(distribute.ReduceOp.SUM, sums),
        ]
        with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
            session.run([split.initializer, whole.initialize(), tf.global_variables_initializer()])
            results = [session.run(fetches) for _ in range(3)]
            return [seen, results, session.run({each.name: each for each in tf.global_variables()})]


def constants(tf, labels=Y[:, 0]):
    return lambda: ({"x": tf.constant(X)}, tf.constant(labels))


def case_monitors(tf, tmp):
    monitors, calls = tf.contrib.learn.monitors, []
    loss = "mean_squared_error/value"

    class Recording(monitors.EveryN):
        def every_n_step_begin(self, step):
            return [loss]

        def every_n_step_end(self, step, outputs):
            calls.append([step, outputs])

        def every_n_post_step(self, step, session):
            calls.append(step)

    fitted = learn_estimator(tf, tmp).fit(input_fn=constants(tf), steps=8, monitors=[Recording(3, 2)])
    captured = monitors.CaptureVariable(loss + ":0", 2)
    writers = monitors.SummarySaver("shown:0", 2, tmp + "/own"), monitors.StepCounter(2, tmp + "/rate")
    others = monitors.PrintTensor([loss]), monitors.LoggingTrainable(), monitors.NanLoss(loss)
    fitted.fit(input_fn=constants(tf), steps=20, monitors=[captured, monitors.StopAtStep(4), *writers, *others])
    tf.summary.FileWriterCache.clear()
    written = [each for name in ("/own", "/rate") for each in events(tf, tmp + name) if each[1] == "summary"]
    return [calls, captured.values, fitted.get_variable_value("global_step"), written]


def case_validation_monitor(tf, tmp):
    learn = tf.contrib.learn
    stopping = {"early_stopping_rounds": 4, "early_stopping_metric_minimize": False, "check_interval_secs": 0}
    monitor = learn.monitors.ValidationMonitor(input_fn=constants(tf), eval_steps=1, every_n_steps=2, **stopping)
    config = learn.RunConfig(save_checkpoints_steps=3)
    fitted = learn.LinearRegressor([tf.contrib.layers.real_valued_column("x", 2)], tmp, config=config)
    fitted.fit(input_fn=constants(tf), steps=14, monitors=[monitor])
    return [monitor.early_stopped, monitor.best_step, monitor.best_metrics, fitted.get_variable_value("global_step")]


def served(tf, predictor):
    example = tf.train.Example()
    example.features.feature["x"].float_list.value.extend(X[1])
    (key,) = predictor.feed_tensors
    return {key: predictor({key: X[:2] if key == "x" else [example.SerializeToString()]})}


def case_learn_exports(tf, tmp):
    learn, predictor = tf.contrib.learn, tf.contrib.predictor
    columns = [tf.contrib.layers.real_valued_column("x", 2)]
    parsing = learn.build_parsing_serving_input_fn({"x": tf.FixedLenFeature([2], tf.float32)})
    raw = learn.utils.build_default_serving_input_fn({"x": tf.placeholder(tf.float32, [1, 2], "x")})
    results = []
    for fitted, labels in (
        (learn_estimator(tf, tmp + "/own"), Y[:, 0]),
        (learn.LinearRegressor(columns, tmp + "/numbers"), Y[:, 0]),
        (learn.LinearClassifier(columns, tmp + "/classes", 3), np.arange(12) % 3),
    ):
        inputs = constants(tf, labels)
        strategy = learn.make_export_strategy(parsing)
        experiment = learn.Experiment(fitted, inputs, inputs, train_steps=2, eval_steps=1, export_strategies=strategy)
        _, (path,) = experiment.train_and_evaluate()
        with tf.Session(graph=tf.Graph()) as session:
            signatures = tf.saved_model.load(session, ["serve"], path).signature_def
        methods = {key: each.method_name for key, each in signatures.items()}
        predictors = predictor.from_saved_model(path.decode()), predictor.from_contrib_estimator(fitted, raw)
        results.append([os.path.relpath(os.path.dirname(path.decode()), tmp), methods])
        results.append([served(tf, each) for each in predictors])
    return results


def case_predictors(tf, tmp):
    trained = tf.estimator.LinearClassifier([tf.feature_column.numeric_column("x", 2)], tmp, 2, None, ["a", "b"])
    trained.train(constants(tf, ["a"] * 5 + ["b"] * 7), steps=2)
    parsing = tf.estimator.export.build_parsing_serving_input_receiver_fn({"x": tf.FixedLenFeature([2], tf.float32)})
    choices = (parsing, None), (parsing, "regression"), (receiver(tf), "predict")
    return [served(tf, tf.contrib.predictor.from_estimator(trained, *each)) for each in choices]


CASES = {name[len("case_") :]: case for name, case in list(globals().items()) if name.startswith("case_")}


def write_model_dir(tf):
    shutil.rmtree(str(MODEL_DIR), ignore_errors=True)
    estimator(tf, str(MODEL_DIR), tiny_model(tf), keep_checkpoint_max=1).train(rows(tf), steps=2)
    tf.summary.FileWriterCache.clear()
    for path in [*MODEL_DIR.glob("events*"), *MODEL_DIR.glob("*.meta"), MODEL_DIR / "graph.pbtxt"]:
        path.unlink()  # they are large, and no Estimator reads them


if __name__ == "__main__":
    import tensorflow

    assert tensorflow.__version__ == "1.15.5" and not hasattr(tensorflow, "GPUGRAPH_VERSION")
    if not sys.argv[1:]:
        write_model_dir(tensorflow)
    records = json.loads(RECORD.read_text())
    records.update((name, suite.result(tensorflow, CASES[name])) for name in sys.argv[1:] or CASES)
    lines = [f"{json.dumps(name)}: {json.dumps(records[name])}" for name in CASES]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
