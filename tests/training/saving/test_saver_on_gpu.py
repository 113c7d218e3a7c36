import numpy as np
import pytest

import gpugraph as tf
from tests.training.saving.test_saver import started

pytestmark = [pytest.mark.host_cuda, pytest.mark.gpu]


def test_checkpoint_goes_from_a_gpu_to_a_cpu_and_back(tmp_path):
    if not tf.test.is_gpu_available():
        pytest.skip("needs a GPU")
    with tf.device("/gpu:0"):
        variables = [tf.Variable(np.float32([1, 2]), use_resource=each) for each in (False, True)]
        double = [variable.assign(variable * 2) for variable in variables]
    saver, sess = tf.train.Saver(), started()
    sess.run(double)
    prefix = saver.save(sess, tmp_path / "gpu")

    with tf.Session(graph=tf.Graph(), config=tf.ConfigProto(device_count={"GPU": 0})) as cpu:
        imported = tf.train.import_meta_graph(prefix + ".meta", clear_devices=True)
        imported.restore(cpu, prefix)
        cpu.run([variable.assign_add([1, 1]) for variable in tf.global_variables()])
        prefix = imported.save(cpu, tmp_path / "cpu")

    for each in (sess, tf.Session()):
        saver.restore(each, prefix)
        each.run(double)
        np.testing.assert_array_equal(each.run(variables), [[6, 10]] * 2)
        each.close()
