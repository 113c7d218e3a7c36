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


def test_a_checked_thread_fails_its_test():
    thread = tf.test.TestCase().checkedThread(lambda: 1 / 0)
    thread.start()
    with pytest.raises(AssertionError, match="not joined"):
        thread.check_termination()
    with pytest.raises(AssertionError, match="division by zero"):
        thread.join()


def test_writes_to_a_stream_are_captured(tmp_path):
    with open(tmp_path / "stream", "w") as stream:
        with tf.test.TestCase().captureWritesToStream(stream) as captured:
            stream.write("inside")
        stream.write("after")
    assert (captured.contents(), (tmp_path / "stream").read_text()) == ("inside", "after")


def test_the_jacobian_of_complex_numbers():
    with tf.Session():
        x = tf.constant([1 + 2j])
        symbolic, numeric = tf.test.compute_gradient(x, [1], x * (2 + 3j), [1])
    assert symbolic.tolist() == [[2, 3], [-3, 2]]
    np.testing.assert_allclose(numeric, symbolic)


def test_graphs_are_compared_in_any_order():
    def graph_def(**values):
        with tf.Graph().as_default() as graph:
            for name, value in values.items():
                tf.constant(value, name=name)
        return graph.as_graph_def()

    tf.test.assert_equal_graph_def(graph_def(a=1, b=2), graph_def(b=2, a=1))
    with pytest.raises(AssertionError, match="node 'b'"):
        tf.test.assert_equal_graph_def(graph_def(a=1, b=2), graph_def(a=1, b=3))


def test_stubs_are_undone():
    class Base:
        size = 1

    class Derived(Base):
        pass

    with tf.test.StubOutForTesting() as stubs:
        stubs.SmartSet(Derived(), "size", 2)
        stubs.Set(Derived, "size", 3)
        assert (Base.size, Derived.size) == (2, 3)
    assert (Base.size, Derived.size) == (1, 1)


def test_benchmarks_are_chosen_by_a_pattern(capsys):
    class Sums(tf.test.Benchmark):
        def benchmark_small(self):
            with tf.Session(config=tf.test.benchmark_config()) as sess:
                self.run_op_benchmark(sess, tf.add(1, 2), min_iters=3, store_trace=True)

        def benchmark_large(self):
            raise AssertionError

    tf.test.main(["sums.py", "--benchmarks=Sums.*small"])
    assert capsys.readouterr().out.startswith("Sums.benchmark_small: iters=3, wall_time=")


def test_the_gradient_of_an_empty_tensor_must_have_its_shape():
    tf.RegisterGradient("Transposing")(lambda op, grad: tf.transpose(tf.placeholder_with_default(grad, None)))
    with tf.Session() as sess, sess.graph.gradient_override_map({"Identity": "Transposing"}):
        x = tf.zeros([0, 3])
        with pytest.raises(ValueError, match=r"zeros of shape \(0, 3\)"):
            tf.test.compute_gradient(x, [0, 3], tf.identity(x), [0, 3])
