import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.addons.estimator import tasks
from tests.cluster.support import PATIENCE


def rows():
    x = np.linspace(-1, 1, 16, dtype=np.float32)
    return tf.data.Dataset.from_tensors(({"x": x, "kind": np.arange(16) % 4}, 3 * x)).repeat()


@pytest.mark.slow
def test_an_estimator_trains_as_the_task_that_tf_config_names(make_cluster, tmp_path, monkeypatch):
    cluster = make_cluster(master=1, worker=1, ps=2, start=False)
    monkeypatch.setattr(tasks, "_servers", {})
    kind = tf.feature_column.categorical_column_with_identity("kind", 4)
    columns = [tf.feature_column.numeric_column("x"), tf.feature_column.embedding_column(kind, 2)]

    def estimator(job):
        monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster.spec, "task": {"type": job, "index": 0}}))
        config = tf.estimator.RunConfig(tmp_path / "model", 1, experimental_max_worker_delay_secs=0)
        return tf.estimator.DNNRegressor([8], columns, config=config)

    for task in range(2):
        cluster.start("ps", task)
    specs = tf.estimator.TrainSpec(rows, 200), tf.estimator.EvalSpec(rows, 1)
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(tf.estimator.train_and_evaluate, estimator(job), *specs) for job in ("worker", "master")]
        (nothing, _), (metrics, _) = (each.result(PATIENCE) for each in runs)
    cluster.servers |= {(target, 0): server for target, server in tasks._servers.items()}
    assert nothing is None
    assert metrics["global_step"] >= 200
    assert metrics["average_loss"] < 0.1
    assert list((tmp_path / "model").glob("*.data-00001-of-00002"))
