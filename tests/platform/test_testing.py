"""`tf.test`, as a script uses it."""

import numpy as np
import pytest

import gpugraph as tf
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


def test_a_test_script_runs_and_reports(tmp_path):
    (tmp_path / "sum_test.py").write_text(TESTS)
    process = python("-m", "gpugraph", "sum_test.py", cwd=tmp_path)
    assert process.returncode == 1
    assert "FAIL: test_wrong" in process.stderr
    assert "FAILED (failures=1, skipped=1)" in process.stderr


def test_tolerances_may_be_arrays():
    case = tf.test.TestCase()
    case.assertAllClose([1.0, 2.0], [1.1, 2.0], atol=np.array([0.2, 0.0]))
    with pytest.raises(AssertionError, match=r"1 of 2 elements, first at \[0\]"):
        case.assertAllClose([1.0, 2.0], [1.1, 2.0], atol=np.array([0.0, 0.2]))
