"""Files, hyperparameters, resources and test scripts, where the conformance cases do not reach."""

import pickle

import pytest

import gpugraph as tf
from gpugraph.python.lib.io import file_io
from gpugraph.python.ops import resources
from tests.processes import python

TESTS = """
import tensorflow as tf

class SumTest(tf.test.TestCase):
    def test_right(self):
        with self.test_session():
            self.assertAllEqual(tf.add(1, 2).eval(), 3)
        self.assertTrue(tf.gfile.IsDirectory(self.get_temp_dir()))

    def test_wrong(self):
        self.assertAllClose(tf.add(1.0, 2.0), 4.0)

tf.test.main()
"""


def test_binary_lines_keep_every_byte(tmp_path):
    with tf.gfile.GFile(tmp_path / "a", "wb") as file:
        pickle.dump(b"\r\n", file, protocol=0)
        file.write(b"\nlast\r\n")
    with tf.gfile.GFile(tmp_path / "a", "rb") as file:
        assert file.readlines()[-1] == b"last\r\n"
        file.seek(position=0)
        assert pickle.load(file) == b"\r\n"


def test_file_io(tmp_path):
    path = tmp_path / "a" / "b" / "note"
    file_io.recursive_create_dir(path.parent)
    file_io.write_string_to_file(path, "é")
    with pytest.raises(tf.errors.AlreadyExistsError, match="note"):
        file_io.atomic_write_string_to_file(path, "lost", overwrite=False)
    assert file_io.read_file_to_string(path, binary_mode=True) == "é".encode()
    file_io.atomic_write_string_to_file(path, b"new")
    assert (file_io.read_file_to_string(path), file_io.list_directory(path.parent)) == ("new", ["note"])


def test_a_refused_override_changes_no_hyperparameter():
    hparams = tf.contrib.training.HParams(rate=0.1, layers=2)
    with pytest.raises(ValueError, match="layers"):
        hparams.override_from_dict({"rate": 1, "layers": 2.5})
    assert hparams.values() == {"rate": 0.1, "layers": 2}


def test_registered_resources_are_initialised():
    assert resources.initialize_resources(resources.shared_resources()).name == "init"
    shared, local = tf.Variable(1), tf.Variable(2)
    for variable in shared, local:
        ready = tf.is_variable_initialized(variable)
        resources.register_resource(variable.value(), variable.initializer, ready, is_shared=variable is shared)
    with tf.Session() as sess:
        sess.run(resources.initialize_resources(resources.shared_resources()))
        registered = resources.shared_resources() + resources.local_resources()
        assert sess.run([resource.is_initialized for resource in registered]) == [True, False]


def test_a_test_script_runs_and_reports(tmp_path):
    (tmp_path / "sum_test.py").write_text(TESTS)
    process = python("-m", "gpugraph", "sum_test.py", cwd=tmp_path)
    assert process.returncode == 1
    assert "FAIL: test_wrong" in process.stderr
    assert "FAILED (failures=1, skipped=1)" in process.stderr
