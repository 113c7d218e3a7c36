import numpy as np
import pytest

import gpugraph as tf
from gpugraph.formats import protos
from gpugraph.formats.bundle_writer import write_bundle
from tests.golden.saving import object_model

THEIRS = object_model.PREFIX + "-1"
GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"


def test_we_write_what_tensorflow_does(tmp_path):
    ours = object_model.save(tf, tmp_path / "saved")
    assert tf.train.latest_checkpoint(tmp_path) == ours == f"{tmp_path}/saved-1"
    assert tf.train.list_variables(ours) == tf.train.list_variables(THEIRS)
    for key, _ in tf.train.list_variables(ours):
        seen, recorded = (tf.train.load_variable(prefix, key) for prefix in (ours, THEIRS))
        if isinstance(seen, bytes):
            parse = protos.TrackableObjectGraph.FromString if key == GRAPH_KEY else bytes
            assert parse(seen) == parse(recorded)
        else:
            np.testing.assert_allclose(seen, recorded, atol=1e-6, err_msg=key)


def test_tensorflows_is_restored():
    checkpoint, _ = object_model.build(tf)
    status = checkpoint.restore(THEIRS).assert_consumed().assert_nontrivial_match()
    assert checkpoint.note.text == b"saved"
    with tf.Session() as session:
        status.run_restore_ops()
        assert not session.run(tf.report_uninitialized_variables()).size
        assert session.run(checkpoint.table.lookup([7])) == 0.5
        slot = checkpoint.optimizer.get_slot(checkpoint.model.scale, "m")
        key = "model/scale/.OPTIMIZER_SLOT/optimizer/m/.ATTRIBUTES/VARIABLE_VALUE"
        assert session.run(slot) == tf.train.load_variable(THEIRS, key)


def test_objects_may_be_made_after_restore_and_may_be_new():
    checkpoint = tf.train.Checkpoint()
    status = checkpoint.restore(THEIRS)
    with pytest.raises(AssertionError, match="Nothing except"):
        status.assert_nontrivial_match()
    checkpoint.model = {"scale": tf.Variable(0.0)}
    status.assert_existing_objects_matched()
    with pytest.raises(AssertionError, match="optimizer/beta1_power"):
        status.assert_consumed()
    checkpoint.extra = tf.Variable(5.0)
    with pytest.raises(AssertionError, match="extra"):
        status.assert_existing_objects_matched()
    with tf.Session() as session:
        status.initialize_or_restore()
        assert np.abs(session.run(checkpoint.model["scale"]) - 2) == pytest.approx(0.1, abs=1e-3)
        assert session.run([checkpoint.extra, checkpoint.save_counter]) == [5, 1]


def test_savers_and_checkpoints_read_each_other(tmp_path):
    var = tf.Variable(1.0, name="v")
    saver = tf.train.Saver()
    checkpoint = tf.train.Checkpoint(other_name=var)
    with tf.Session() as session:
        checkpoint.restore(None).initialize_or_restore()
        by_name = saver.save(session, tmp_path / "names")
        var.load(2.0)
        by_object = checkpoint.write(tmp_path / "objects")
        checkpoint.restore(by_name).assert_consumed().run_restore_ops()
        assert var.eval() == 1
        saver.restore(session, by_object)
        assert var.eval() == 2
        tf.train.warm_start(by_object)
        session.run(var.initializer)
        assert var.eval() == 2


def test_a_manager_prunes_across_runs(tmp_path):
    checkpoint = tf.train.Checkpoint(v=tf.Variable(1.0))
    for expected in [1, 2], [3, 4]:
        manager = tf.train.CheckpointManager(checkpoint, tmp_path, max_to_keep=2)
        with tf.Session():
            checkpoint.restore(manager.latest_checkpoint).initialize_or_restore()
            manager.save()
            manager.save()
        assert manager.checkpoints == [f"{tmp_path}/ckpt-{number}" for number in expected]
    assert sorted(path.name for path in tmp_path.glob("*.index")) == ["ckpt-3.index", "ckpt-4.index"]


def test_a_damaged_object_graph_is_named(tmp_path):
    dangling = protos.TrackableObjectGraph(nodes=[{"children": [{"node_id": 4, "local_name": "v"}]}])
    for content in b"\xff", dangling.SerializeToString():
        write_bundle(tmp_path / "bad", [(GRAPH_KEY, np.array(content, object))])
        with pytest.raises(tf.errors.DataLossError, match="bad"):
            tf.train.Checkpoint().restore(tmp_path / "bad")
