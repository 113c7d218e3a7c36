"""What has no record from TensorFlow: errors, and the deliberate differences."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import gpugraph as tf
from tests.addons.estimator import cases

ROWS = cases.rows(tf)
TINY = cases.tiny_model(tf)
tpu = tf.estimator.tpu


@pytest.fixture
def model_dir(tmp_path):
    """A directory that TensorFlow wrote, at step 2."""
    return shutil.copytree(cases.MODEL_DIR, tmp_path / "model")


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if "tfevents" not in path.name}


@pytest.mark.parametrize(("name", "shape"), [("w", [3]), ("other", [2])])
def test_a_checkpoint_that_does_not_fit_names_the_variable_and_changes_nothing(model_dir, name, shape):
    def model_fn(features, labels, mode):
        y = tf.reduce_sum(tf.get_variable(name, shape))
        return tf.estimator.EstimatorSpec(mode, y, y, tf.no_op())

    before = contents(model_dir)
    estimator = tf.estimator.Estimator(model_fn, model_dir)
    with pytest.raises((tf.errors.InvalidArgumentError, tf.errors.NotFoundError), match=rf"\b{name}\b"):
        estimator.train(ROWS)
    with pytest.raises((tf.errors.InvalidArgumentError, ValueError), match=rf"\b{name}\b"):
        estimator.export_saved_model(model_dir.parent / "export", cases.receiver(tf))
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        tf.estimator.Estimator(model_fn, model_dir.parent / "new", warm_start_from=model_dir).train(ROWS)
    assert contents(model_dir) == before
    assert not os.listdir(model_dir.parent / "export")


def test_a_directory_is_written_as_tensorflow_wrote_it(tmp_path):
    """So TensorFlow resumes it, which job.py checks with TensorFlow itself."""
    ours = cases.estimator(tf, tmp_path, TINY, keep_checkpoint_max=1).train(ROWS, steps=2)
    theirs = contents(cases.MODEL_DIR)
    assert contents(tmp_path).keys() == {*theirs, "graph.pbtxt", "model.ckpt-2.meta"}
    assert contents(tmp_path)["checkpoint"] == theirs["checkpoint"]
    for name, expected in cases.variables(tf.estimator.Estimator(TINY, cases.MODEL_DIR)).items():
        np.testing.assert_allclose(ours.get_variable_value(name), expected, rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("features", "words"),
    [({"aeg": [1.0]}, "'age' is absent. NumericColumn 'age'"), ({"age": ["old"]}, "NumericColumn 'age' needs numbers")],
)
def test_a_bad_feature_is_named_before_anything_is_written(tmp_path, features, words):
    estimator = tf.estimator.LinearRegressor([tf.feature_column.numeric_column("age")], tmp_path)
    with pytest.raises(ValueError, match=words):
        estimator.train(lambda: tf.data.Dataset.from_tensors((features, [1.0])))
    assert not os.listdir(tmp_path)


def test_predict_leaves_the_default_graph_alone_between_examples(model_dir):
    graph = tf.get_default_graph()
    predictions = tf.estimator.Estimator(TINY, model_dir).predict(ROWS, ["y"])
    assert next(predictions)["y"].shape == (2,)
    assert tf.get_default_graph() is graph
    assert len(list(predictions)) == 11


def test_an_export_serves_and_warm_starts(model_dir, tmp_path):
    estimator = tf.estimator.Estimator(TINY, model_dir)
    path = estimator.export_savedmodel(tmp_path / "export", cases.receiver(tf))
    expected = cases.X * estimator.get_variable_value("w")
    np.testing.assert_allclose(tf.contrib.predictor.from_saved_model(path)({"x": cases.X})["y"], expected)
    started = tf.estimator.Estimator(TINY, tmp_path / "new", warm_start_from=path)
    np.testing.assert_allclose([each["y"] for each in started.predict(ROWS)], expected)


def test_the_best_exporter_exports_the_first_result_and_remembers_it_in_a_later_job(model_dir):
    estimator = tf.estimator.Estimator(TINY, model_dir)
    first = estimator.evaluate(ROWS)

    def offered(result):
        exporter = tf.estimator.BestExporter("best", cases.receiver(tf))
        return exporter.export(estimator, model_dir / "best", estimator.latest_checkpoint(), result, False)

    assert offered(first)
    assert not offered({"loss": first["loss"] + 1, "global_step": 3})
    assert offered({"loss": first["loss"] - 1, "global_step": 3})
    assert len(os.listdir(model_dir / "best")) == 2


def test_an_evaluator_task_only_evaluates(model_dir, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": {"chief": ["a:1"]}, "task": {"type": "evaluator"}}))
    specs = tf.estimator.TrainSpec(pytest.fail, 2), tf.estimator.EvalSpec(ROWS, start_delay_secs=0)
    metrics, _ = tf.estimator.train_and_evaluate(tf.estimator.Estimator(TINY, model_dir), *specs)
    assert metrics["global_step"] == 2


def test_a_task_knows_its_place_in_the_cluster(monkeypatch):
    cluster = {"ps": ["a:1"], "worker": ["b:1", "c:1"], "chief": ["d:1"]}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": "worker", "index": 1}}))
    config = tf.estimator.RunConfig()
    assert (config.global_id_in_cluster, config.is_chief, config.num_worker_replicas) == (2, False, 3)
    assert config.session_config.device_filters == ["/job:ps", "/job:worker/task:1"]


def test_one_checkpoint_interval_replaces_the_other():
    config = tpu.RunConfig(tpu.TPUConfig(7))
    replaced = config.replace(save_checkpoints_steps=3)
    assert (replaced.save_checkpoints_secs, replaced.save_checkpoints_steps) == (None, 3)
    assert (config.save_checkpoints_secs, replaced.tpu_config.iterations_per_loop) == (600, 7)


def test_pandas_inputs():
    pandas = pytest.importorskip("pandas")
    x = pandas.DataFrame({"n": [1, 2, 3], "s": ["p", "q", "r"]}, index=[7, 5, 6])
    _, batches = cases.batches(tf, tf.estimator.inputs.pandas_input_fn(x, x["n"] / 2, 2, shuffle=False))
    assert [(each["s"].tolist(), y.tolist()) for each, y in batches] == [([b"p", b"q"], [0.5, 1]), ([b"r"], [1.5])]
    with pytest.raises(ValueError, match="same index"):
        tf.estimator.inputs.pandas_input_fn(x, pandas.Series([1, 2, 3]), shuffle=False)


def test_the_tpu_helpers_act_as_for_one_shard():
    with tf.contrib.tpu.bfloat16_scope():
        half = tf.get_variable("w", [], tf.bfloat16, tf.ones_initializer())
    (stored,) = tf.trainable_variables()
    loss = tf.tpu.cross_replica_sum(3 * tf.cast(half, tf.float32))
    step = tf.tpu.CrossShardOptimizer(tf.train.GradientDescentOptimizer(0.25)).minimize(loss)
    with tf.train.MonitoredSession() as session:
        session.run(step)
        assert (half.dtype, stored.name, session.run(stored)) == (tf.bfloat16, "w:0", np.float32(0.25))


def test_replicas_share_plain_variables_and_have_their_own_losses(tmp_path):
    def model_fn(features, labels, mode):
        scale = tf.get_variable("scale", initializer=0.5, regularizer=tf.square)
        tf.losses.mean_squared_error(labels, features["x"][:, :1] * scale + tf.Variable(1.0))
        loss = tf.losses.get_total_loss()
        return tf.estimator.EstimatorSpec(
            mode, None, loss, tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.get_global_step())
        )

    strategy = tf.distribute.MirroredStrategy(cases.TWO_CPUS)
    two = cases.estimator(tf, tmp_path / "two", model_fn, train_distribute=strategy).train(cases.rows(tf, 2))
    one = cases.estimator(tf, tmp_path / "one", model_fn).train(ROWS)
    assert cases.variables(one)["scale"] != 0.5
    assert cases.variables(two) == pytest.approx(cases.variables(one), rel=1e-5)


def test_a_model_function_knows_its_replica(tmp_path):
    seen = []

    def model_fn(features, labels, mode):
        replica = tf.compat.v1.distribute.get_replica_context()
        seen.append((replica.replica_id_in_sync_group, replica.num_replicas_in_sync))
        return TINY(features, labels, mode)

    Estimator(model_fn, tmp_path, MIRRORED).train(ROWS, steps=1).evaluate(ROWS, 1)
    assert seen == [(0, 2), (1, 2), (0, 1)]


def test_a_value_of_each_replica_cannot_be_fetched():
    values = MIRRORED.train_distribute.experimental_run_v2(lambda: tf.constant(1.0))
    with pytest.raises(TypeError, match="experimental_local_results"):
        tf.Session().run(values)


def by_hand(features, labels, mode):
    w = tf.get_variable("w", [])
    return tf.estimator.EstimatorSpec(mode, loss=w * 1, train_op=w.assign_sub(1.0))


def uneven(features, mode):
    return tf.estimator.EstimatorSpec(mode, {"a": tf.zeros([2]), "b": tf.zeros([3])})


def foreign_loss():
    with tf.Graph().as_default():
        return tf.constant(1.0)


Estimator, Spec, Config = tf.estimator.Estimator, tf.estimator.EstimatorSpec, tf.estimator.RunConfig
Range = tf.data.Dataset.range
MIRRORED = Config(train_distribute=tf.distribute.MirroredStrategy(cases.TWO_CPUS))
MISUSES = {
    "no parameter `params`": lambda tmp: Estimator(TINY, tmp, params={"a": 1}),
    "model_fn takes `features`": lambda tmp: Estimator(lambda x, y: None, tmp),
    "no parameter `labels`": lambda tmp: Estimator(uneven, tmp).train(ROWS),
    "must return an EstimatorSpec": lambda tmp: Estimator(lambda features, labels: None, tmp).train(ROWS),
    "gave 3 things": lambda tmp: Estimator(TINY, tmp).train(lambda: (1, 2, 3)),
    "but not both": lambda tmp: Estimator(TINY, tmp).train(ROWS, steps=1, max_steps=1),
    "steps must be positive": lambda tmp: Estimator(TINY, tmp).evaluate(ROWS, 0),
    "Train the model first": lambda tmp: Estimator(TINY, tmp).get_variable_names(),
    "cannot be split into examples": lambda tmp: next(Estimator(uneven, tmp).predict(ROWS)),
    "None of the predict_keys": lambda tmp: next(Estimator(uneven, tmp).predict(ROWS, ["c"])),
    "Give only one of them": lambda tmp: Estimator(TINY, tmp, Config("elsewhere")),
    "needs loss and train_op": lambda tmp: Spec("train"),
    "loss must be one number": lambda tmp: Spec("eval", loss=tf.zeros([2])),
    "loss belongs to another graph": lambda tmp: Spec("eval", loss=foreign_loss()),
    "cannot be replaced": lambda tmp: Config().replace(master="a"),
    "keep_checkpoint_max must be 0 or more": lambda tmp: Config(keep_checkpoint_max=-1),
    "train_distribute must be": lambda tmp: Config(train_distribute="mirrored"),
    "Say shuffle=True": lambda tmp: tf.estimator.inputs.numpy_input_fn(cases.X),
    "same number of rows": lambda tmp: tf.estimator.inputs.numpy_input_fn(cases.X, cases.Y[1:], shuffle=False)(),
    "needs the parameter `params`": lambda tmp: tpu.TPUEstimator(TINY, tmp, tpu.RunConfig(), use_tpu=False).train(ROWS),
    "must use the apply_gradients": lambda tmp: Estimator(by_hand, tmp, MIRRORED).train(ROWS),
    "must return a tf.data.Dataset": lambda tmp: Estimator(TINY, tmp, MIRRORED).train(lambda: tf.zeros([1])),
    "loss_reduction must be one of": lambda tmp: tf.estimator.RegressionHead(loss_reduction="none"),
    "no predictions": lambda tmp: tf.estimator.RegressionHead().predictions([[1.0]], ["classes"]),
    "has no output 'z'": lambda tmp: tf.contrib.predictor.from_estimator(
        Estimator(TINY, cases.MODEL_DIR), cases.receiver(tf), "z"
    ),
    "Batch the dataset": lambda tmp: MIRRORED.train_distribute.make_dataset_iterator(Range(3)).get_next(),
    "Call fit first": lambda tmp: cases.learn_estimator(tf, tmp).predict({"x": cases.X}),
}


@pytest.mark.parametrize("message", MISUSES)
def test_misuse_is_explained(message, tmp_path):
    with pytest.raises(ValueError, match=message):
        MISUSES[message](tmp_path)


def test_a_tpu_is_refused(tmp_path):
    with pytest.raises(NotImplementedError, match="use_tpu=False"):
        tpu.TPUEstimator(TINY, tmp_path, tpu.RunConfig(), train_batch_size=8)


@pytest.mark.slow
def test_the_import_paths_of_estimators_and_of_a_distribute_that_is_not_horovod():
    code = """
import sys, gpugraph
gpugraph.install_as_tensorflow()
import tensorflow as tf, tensorflow.compat.v1.distribute
assert tf.distribute.MirroredStrategy().num_replicas_in_sync == 1
assert not {"gpugraph.distribute", "mpi4py"} & set(sys.modules)
from tensorflow_estimator import estimator
from tensorflow_estimator.python.estimator.canned import dnn
from tensorflow_estimator.python.estimator.tpu.tpu_config import TPUConfig
assert (estimator, dnn.DNNClassifier, TPUConfig) == (tf.estimator, estimator.DNNClassifier, tf.contrib.tpu.TPUConfig)
assert not hasattr(tf.distribute, "init")
from gpugraph.distribute import MirroredStrategy, init
assert MirroredStrategy is tf.distribute.MirroredStrategy
"""
    subprocess.run([sys.executable, "-c", code], check=True)
