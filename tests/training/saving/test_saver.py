import os
import shutil
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import gpugraph as tf

GOLDEN = Path(__file__).parents[2] / "golden" / "formats"


def started():
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    return sess


def saved(prefix, **values):
    with tf.Graph().as_default():
        for name, value in values.items():
            tf.Variable(value, name=name)
        return tf.train.Saver().save(started(), prefix)


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("sharded", [False, True])
def test_round_trip_in_a_finalized_graph(tmp_path, use_resource, sharded):
    values = [np.float32([[1, 2]]), np.int64(7), np.array([b"a", b""], object), np.zeros((0, 2)), np.array([True])]
    variables = [tf.Variable(value, use_resource=use_resource) for value in values]
    saver, sess = tf.train.Saver(sharded=sharded), started()
    sess.graph.finalize()
    prefix = saver.save(sess, tmp_path / "a" / "b [1]" / "模型" / "net", global_step=variables[1])
    assert prefix == tf.train.latest_checkpoint(Path(prefix).parent) == str(tmp_path / "a/b [1]/模型/net-7")
    with tf.Session() as fresh:
        saver.restore(fresh, Path(prefix))
        np.testing.assert_equal(fresh.run(variables), values)


def test_training_goes_on_from_the_restored_values(tmp_path):
    weights = tf.Variable(np.ones(8, np.float32))
    step, saver, sess = weights.assign_add(weights * 0 + 1).op, tf.train.Saver(), started()
    prefix = saver.save(sess, tmp_path / "net")
    for _ in range(2):
        for _ in range(50):
            sess.run(step)
        assert sess.run(weights).tolist() == [51] * 8
        saver.restore(sess, prefix)


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize(
    ("stored", "error", "words"),
    [
        ({"z": [1.0, 2.0]}, tf.errors.InvalidArgumentError, r"variable 'z': lhs shape= \[\] rhs shape= \[2\]"),
        ({"z": 1}, tf.errors.InvalidArgumentError, "z; expected dtype float32"),
        ({"renamed": 1.0}, tf.errors.NotFoundError, "Key z not found.*not asked for: renamed"),
        ({"z": 1.0}, tf.errors.DataLossError, r"net\.data-00000-of-00001.*'z'"),
    ],
)
def test_failed_restore_changes_nothing_and_names_the_variable(tmp_path, use_resource, stored, error, words):
    prefix = saved(tmp_path / "net", a=5.0, **stored)
    if error is tf.errors.DataLossError:
        os.truncate(prefix + ".data-00000-of-00001", 6)
    variables = [tf.Variable(0.0, name=name, use_resource=use_resource) for name in "az"]
    sess = started()
    with pytest.raises(error, match=words):
        tf.train.Saver().restore(sess, prefix)
    assert sess.run(variables) == [0, 0]


@pytest.mark.parametrize("suffix", [".index", ".meta", ".data-00000-of-00001"])
def test_restoring_a_file_says_which_prefix_to_pass(tmp_path, suffix):
    prefix = saved(tmp_path / "net", w=1.0)
    tf.Variable(0.0, name="w")
    with pytest.raises(ValueError, match=r"Pass the checkpoint's prefix, '.*net'"):
        tf.train.Saver().restore(tf.Session(), prefix + suffix)


def test_pruning_takes_paths_literally(tmp_path):
    bystander = saved(tmp_path / "r1" / "net-0", w=1.0)
    tf.Variable(0.0)
    saver, sess = tf.train.Saver(max_to_keep=1), started()
    paths = [saver.save(sess, tmp_path / "r[1]" / "net", step) for step in range(2)]
    assert [tf.train.checkpoint_exists(path) for path in (bystander, *paths)] == [True, False, True]


def test_another_spelling_of_the_prefix_is_not_pruned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tf.Variable(0.0)
    saver, sess = tf.train.Saver(max_to_keep=1), started()
    for spelling in ("net", "./net", tmp_path / "net"):
        saver.save(sess, spelling)
        assert tf.train.checkpoint_exists(tf.train.latest_checkpoint("."))


@pytest.mark.parametrize("step", [None, 3])
def test_prefix_that_ends_in_a_slash(tmp_path, monkeypatch, step):
    monkeypatch.chdir(tmp_path)
    tf.Variable(4.0, name="w")
    tf.train.Saver().save(started(), "models/", step)
    assert tf.train.load_variable(tf.train.latest_checkpoint("models"), "w") == 4


@pytest.mark.parametrize("max_to_keep", [None, 0])
def test_no_limit_lists_every_checkpoint(tmp_path, max_to_keep):
    tf.Variable(0.0)
    saver, sess = tf.train.Saver(max_to_keep=max_to_keep), started()
    paths = [saver.save(sess, tmp_path / "net", step) for step in range(7)]
    assert tf.train.get_checkpoint_state(tmp_path).all_model_checkpoint_paths == paths
    assert saver.last_checkpoints == []


def test_one_checkpoint_is_spared_every_n_hours(tmp_path, monkeypatch):
    tf.Variable(0.0)
    minutes = 0
    monkeypatch.setattr("time.time", lambda: minutes * 60.0)
    saver, sess = tf.train.Saver(max_to_keep=1, keep_checkpoint_every_n_hours=1), started()
    for minutes in range(25, 176, 25):
        saver.save(sess, tmp_path / "net", minutes)
    assert {path.stem for path in tmp_path.glob("*.index")} == {"net-75", "net-125", "net-175"}


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_directory_that_was_carried_elsewhere_gives_its_own_checkpoint(tmp_path, carry):
    saved(tmp_path / "old" / "net", w=1.0)
    carry(tmp_path / "old", tmp_path / "new")
    assert tf.train.latest_checkpoint(tmp_path / "new") == str(tmp_path / "new" / "net")


def test_state_file_from_windows(tmp_path):
    prefix = saved(tmp_path / "net", w=1.0)
    (tmp_path / "checkpoint").write_bytes(b'model_checkpoint_path: "C:\\\\runs\\\\net"\r\n')
    assert tf.train.latest_checkpoint(tmp_path) == prefix
    (tmp_path / "checkpoint").write_bytes(b"model_checkpoint_pa")
    with pytest.raises(tf.errors.DataLossError, match="checkpoint"):
        tf.train.latest_checkpoint(tmp_path)


def test_state_functions(tmp_path):
    first, second = (saved(tmp_path / name, w=1.0) for name in "ab")
    tf.train.update_checkpoint_state(tmp_path, first, [second], latest_filename="best")
    assert tf.train.get_checkpoint_state(tmp_path, "best").all_model_checkpoint_paths == [second, first]
    assert list(tf.train.checkpoints_iterator(tmp_path, timeout=0)) == [second]
    tf.train.remove_checkpoint(second)
    assert (tf.train.latest_checkpoint(tmp_path), list(tmp_path.glob("b.*"))) == (None, [])


def test_parts_of_a_partitioned_variable(tmp_path):
    whole = np.arange(8, dtype=np.float32).reshape(4, 2)
    parts = [tf.Variable(rows) for rows in np.split(whole, 2)]
    for index, part in enumerate(parts):
        part._save_slice_info = tf.Variable.SaveSliceInfo(
            full_name="p", full_shape=[4, 2], var_offset=[2 * index, 0], var_shape=[2, 2]
        )
    prefix = tf.train.Saver().save(started(), tmp_path / "net")
    np.testing.assert_array_equal(tf.train.load_variable(tmp_path, "p:0"), whole)
    with tf.Session(graph=tf.Graph()) as sess:
        tf.train.import_meta_graph(prefix + ".meta").restore(sess, saved(tmp_path / "whole", p=-whole))
        np.testing.assert_array_equal(np.concatenate(sess.run(tf.global_variables())), -whole)


def test_v1_checkpoint_restores():
    prefix = GOLDEN / "v1" / "sharded-?????-of-00002"
    reader = tf.train.NewCheckpointReader(prefix)
    values = {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
    variables = {name: tf.Variable(np.zeros_like(value)) for name, value in values.items()}
    with tf.Session() as sess:
        tf.train.Saver(variables).restore(sess, prefix)
        np.testing.assert_equal(sess.run(variables), values)
    assert any(value.any() for value in values.values())


def test_variable_of_unknown_shape_takes_the_stored_one(tmp_path):
    variable, sess = tf.Variable([0.0], name="w", validate_shape=False), started()
    tf.train.Saver().restore(sess, saved(tmp_path / "net", w=[1.0, 2.0]))
    assert sess.run(variable).tolist() == [1, 2]


def test_saver_def_with_other_nodes_is_run(tmp_path):
    variable, prefix = tf.Variable(2.0), tf.placeholder(tf.string, ())
    write = tf.get_default_graph().get_operation_by_name(tf.train.Saver().saver_def.save_tensor_name[:-2])
    write.control_inputs[0]._update_input(3, variable * 10)
    write.control_inputs[0]._update_input(0, prefix)
    nodes = tf.train.SaverDef(
        filename_tensor_name=prefix.name, save_tensor_name=write.name, restore_op_name=variable.assign(-1).op.name
    )
    saver, sess = tf.train.Saver(saver_def=nodes), started()
    saver.restore(sess, saver.save(sess, tmp_path / "net"))
    assert (tf.train.load_variable(tmp_path, "Variable"), sess.run(variable)) == (20, -1)


def test_save_copies_no_variable(tmp_path):
    tf.Variable(tf.ones([1 << 22]))
    saver, sess = tf.train.Saver(sharded=True), started()
    saver.save(sess, tmp_path / "net")
    tracemalloc.start()
    try:
        saver.save(sess, tmp_path / "net")
        assert tracemalloc.get_traced_memory()[1] < 1 << 22
    finally:
        tracemalloc.stop()


def test_save_holds_one_moment_while_another_thread_trains(tmp_path):
    variables = [tf.Variable(tf.zeros([1 << 14], tf.int32), name=name) for name in "ab"]
    step = tf.group([variable.assign(variable + 1) for variable in variables])
    saver, sess, done = tf.train.Saver(max_to_keep=None), started(), threading.Event()

    def train():
        while not done.wait(1e-5):
            sess.run(step)

    trainer = threading.Thread(target=train)
    trainer.start()
    try:
        paths = [saver.save(sess, tmp_path / "net", index, write_meta_graph=False) for index in range(5)]
    finally:
        done.set()
        trainer.join()
    for path in paths:
        assert len(np.unique([tf.train.load_variable(path, name) for name in "ab"])) == 1


def test_uninitialized_variable_writes_nothing(tmp_path):
    tf.Variable(0.0, name="forgotten")
    with pytest.raises(tf.errors.FailedPreconditionError, match="forgotten"):
        tf.train.Saver().save(tf.Session(), tmp_path / "net")
    assert not os.listdir(tmp_path)


def test_mistaken_arguments(tmp_path):
    with pytest.raises(ValueError, match="No variables to save"):
        tf.train.Saver()
    deferred = tf.train.Saver(defer_build=True)
    variable, sess = tf.Variable(0.0), started()
    for error, words, mistake in [
        (RuntimeError, "build", lambda: deferred.save(sess, tmp_path / "net")),
        (TypeError, "dict or a list", lambda: tf.train.Saver(variable)),
        (TypeError, "not a Variable", lambda: tf.train.Saver([variable + 1])),
        (ValueError, "two names", lambda: tf.train.Saver({"a": variable, "b": variable})),
        (ValueError, "V1", lambda: tf.train.Saver(write_version=3)),
        (TypeError, "must be a Session", lambda: tf.train.Saver().save(None, tmp_path / "net")),
        (ValueError, "collides", lambda: tf.train.Saver().save(sess, tmp_path / "checkpoint")),
    ]:
        with pytest.raises(error, match=words):
            mistake()
    deferred.build()
    assert deferred.save(sess, tmp_path / "net")


def test_reader_and_listing(tmp_path, capsys):
    prefix = saved(tmp_path / "net", w=[[1.0, 2.0]], step=3)
    reader = tf.train.load_checkpoint(tmp_path)
    assert tf.train.list_variables(tmp_path) == [("step", []), ("w", [1, 2])]
    assert reader.get_variable_to_dtype_map() == {"step": tf.int32, "w": tf.float32}
    with pytest.raises(tf.errors.NotFoundError, match="Key absent"):
        reader.get_tensor("absent")
    with pytest.raises(tf.errors.NotFoundError, match="not its directory"):
        tf.train.NewCheckpointReader(tmp_path)
    tf.python.tools.inspect_checkpoint.print_tensors_in_checkpoint_file(prefix, "", False)
    assert capsys.readouterr().out == "step (DT_INT32) []\nw (DT_FLOAT) [1,2]\n\n# Total number of params: 3\n"
