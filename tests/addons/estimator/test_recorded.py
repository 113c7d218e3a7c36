import json

import pytest

import gpugraph as tf
from tests.addons.estimator import cases
from tests.conformance import suite

RECORDS = json.loads(cases.RECORD.read_text())
DEFAULT = {"a_seeded_job_and_its_files", "resuming", "numpy_inputs", "tpu_estimator", "mirrored_sums"}


@pytest.mark.parametrize(
    "name", [name if name in DEFAULT else pytest.param(name, marks=pytest.mark.slow) for name in cases.CASES]
)
def test_case_gives_tensorflows_result(name):
    assert suite.difference(suite.result(tf, cases.CASES[name]), RECORDS[name]) is None


@pytest.mark.host_cuda
@pytest.mark.gpu
def test_a_mirrored_strategy_trains_on_two_gpus(tmp_path):
    if tf.distribute.MirroredStrategy().num_replicas_in_sync < 2:
        pytest.skip("needs two GPUs")
    placed = set()

    class Placement(tf.train.SessionRunHook):
        def before_run(self, run_context):
            return tf.train.SessionRunArgs([], options=tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE))

        def after_run(self, run_context, run_values):
            for device in run_values.run_metadata.step_stats.dev_stats:
                placed.update((node.node_name, device.device[-5:]) for node in device.node_stats)

    def model_fn(features, labels, mode):
        spec = cases.tower_model(tf, tf.losses.Reduction.MEAN, norm=True)(features, labels, mode)
        return spec._replace(training_hooks=[Placement()])

    result = suite.plain(cases.mirrored(tf, str(tmp_path), model_fn, ["/gpu:0", "/gpu:1"]))
    assert suite.difference(result, RECORDS["mirrored_means_and_batch_norm"]) is None
    assert {("top/MatMul", "GPU:0"), ("replica_1/top/MatMul", "GPU:1")} <= placed
