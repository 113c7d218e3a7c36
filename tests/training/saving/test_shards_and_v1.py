import os

import numpy as np
import pytest

import gpugraph as tf
from tests.op_table.case import raw

WHOLE = np.arange(8, dtype=np.float32).reshape(4, 2)
TWO_CPUS = {"device_count": {"CPU": 2}}


def on_two_devices():
    devices = iter(["/cpu:0", "/cpu:1"])
    with tf.device(lambda op: next(devices) if op.type == "VariableV2" else op.device):
        return tf.get_variable("w", WHOLE.shape, initializer=WHOLE, partitioner=tf.fixed_size_partitioner(2))


@pytest.mark.parametrize("runs_the_nodes", [False, True])
def test_each_device_gets_a_data_file(tmp_path, runs_the_nodes):
    whole = on_two_devices()
    saver = tf.train.Saver(sharded=True)
    prefix = str(tmp_path / "m")
    with tf.Session(config=tf.ConfigProto(**TWO_CPUS)) as session:
        session.run(tf.global_variables_initializer())
        for _ in range(2):  # the second time it replaces the first
            session.run(whole.assign_add(np.ones_like(WHOLE)))
            if runs_the_nodes:
                session.run(saver.saver_def.save_tensor_name, {saver.saver_def.filename_tensor_name: prefix})
            else:
                saver.save(session, prefix, write_meta_graph=False, write_state=False)
    assert sorted(os.listdir(tmp_path)) == ["m.data-00000-of-00002", "m.data-00001-of-00002", "m.index"]
    np.testing.assert_array_equal(tf.train.load_variable(prefix, "w"), WHOLE + 2)


@pytest.mark.parametrize(("sharded", "suffix"), [(False, ""), (True, "-?????-of-00002")])
def test_v1_is_written_and_pruned(tmp_path, sharded, suffix):
    whole = on_two_devices()
    saver = tf.train.Saver(sharded=sharded, write_version=tf.train.SaverDef.V1, max_to_keep=1)
    with tf.Session(config=tf.ConfigProto(**TWO_CPUS)) as session:
        session.run(tf.global_variables_initializer())
        saved = [saver.save(session, tmp_path / "m", step) for step in (1, 2)]
    assert saved[1] == tf.train.latest_checkpoint(tmp_path) == f"{tmp_path}/m-2{suffix}"
    assert not list(tmp_path.glob("m-1*"))
    with tf.Session(config=tf.ConfigProto(**TWO_CPUS)) as session:
        saver.restore(session, saved[1])
        np.testing.assert_array_equal(session.run(tf.identity(whole)), WHOLE)


def test_a_saver_of_2016_runs(tmp_path):
    var = tf.Variable(WHOLE, name="w")
    path = tf.constant("model", name="path")
    with tf.control_dependencies([raw(tf, "Save", path, ["w", "text"], [var, "abc"])]):
        saved = tf.identity(path)
    restore = var.assign(raw(tf, "Restore", path, "w", dt=tf.float32) + 1).op
    names = {"filename_tensor_name": path.name, "save_tensor_name": saved.name, "restore_op_name": restore.name}
    saver = tf.train.Saver(saver_def=tf.train.SaverDef(**names))
    with tf.Session() as session:
        session.run(var.initializer)
        prefix = saver.save(session, tmp_path / "m")
        saver.restore(session, prefix)
        np.testing.assert_array_equal(session.run(var), WHOLE + 1)
        assert tf.train.load_variable(prefix, "text") == b"abc"
        rows = raw(tf, "RestoreSlice", prefix, "w", "4 2 1,2:-", dt=tf.float32)
        assert rows.shape == [2, 2]
        np.testing.assert_array_equal(session.run(rows), WHOLE[1:3])
        (tmp_path / "m").write_bytes((tmp_path / "m").read_bytes()[:-9])
        with pytest.raises(tf.errors.DataLossError, match=prefix):
            saver.restore(session, prefix)
