import numpy as np
import pytest

import gpugraph as tf


def run(fetches, feed=None):
    with tf.Session() as session:
        return session.run(fetches, feed)


def raising(error):
    def function():
        raise error

    return tf.py_func(function, [], tf.float32)


@pytest.mark.parametrize("stateful", [True, False])
def test_results_follow_the_form_of_tout(stateful):
    x = tf.constant([1.0, 2.0])
    single = tf.py_func(np.negative, [x], tf.float32, stateful)
    pair = tf.py_func(lambda a, b: (a * b, a.size), [x, 3.0], [tf.float32, tf.int64], stateful)

    assert single.shape.rank is None
    np.testing.assert_equal(run([single, pair]), [[-1, -2], [[3, 6], 2]])


def test_a_function_without_results_runs_once_a_run():
    seen = []
    op = tf.py_func(seen.append, [7], [])
    run([op, op])
    run(op)

    assert isinstance(op, tf.Operation)
    assert seen == [7, 7]


def test_scalars_arrive_as_scalars_and_text_returns_as_bytes():
    results = tf.py_func(lambda s, x: [s + b"\0", np.array(["é", type(x).__name__])], ["a", 1.0], [tf.string] * 2)
    padded, words = run(results)

    assert padded == b"a\0"
    assert words.tolist() == ["é".encode(), b"float32"]


def test_the_function_shares_no_memory_with_the_session():
    kept = np.zeros(2, np.float32)

    def scribble(value):
        value += 5
        return kept

    variable = tf.Variable([1.0, 2.0])
    with tf.Session() as session:
        session.run(variable.initializer)
        result = session.run(tf.py_func(scribble, [variable], tf.float32))
        kept += 1

        assert result.tolist() == [0, 0]
        assert session.run(variable).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("result", "message"),
    [(1.0, "is float64, but expects float32"), ([1, 2], "returns 2 values"), (None, "returns 0 values")],
)
def test_wrong_results_are_refused(result, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        run(tf.py_func(lambda: result, [], tf.float32))


@pytest.mark.parametrize(
    ("raised", "expected"),
    [
        (ValueError, "InvalidArgumentError"),
        (TypeError, "InvalidArgumentError"),
        (StopIteration, "OutOfRangeError"),
        (MemoryError, "ResourceExhaustedError"),
        (NotImplementedError, "UnimplementedError"),
        (IndexError, "UnknownError"),
        (FileNotFoundError, "UnknownError"),
    ],
)
def test_exceptions_are_mapped_and_kept_as_the_cause(raised, expected):
    error = raised("boo")
    with pytest.raises(getattr(tf.errors, expected), match=f"{raised.__name__}: boo") as caught:
        run(raising(error))

    assert caught.value.__cause__ is error


def test_an_imported_token_runs_no_code():
    calls = []
    op = tf.py_func(lambda: calls.append(1), [], [])
    tf.import_graph_def(op.graph.as_graph_def(), name="copy")

    with pytest.raises(tf.errors.InvalidArgumentError, match="callback pyfunc_0 is not found"):
        run(f"copy/{op.name}")
    assert not calls
