import sys

import pytest

import gpugraph as tf


def test_print_shows_tensors_among_python_values(capsys):
    tf.Session().run(tf.print("a {}", tf.range(10), {"k": tf.constant(0.5)}, output_stream=sys.stdout))
    assert capsys.readouterr().out == "a {} [0 1 2 ... 7 8 9] {'k': 0.5}\n"


def test_print_stops_after_first_n(capsys):
    printed, session = tf.Print(1, [tf.range(5)], "seen ", first_n=2), tf.Session()
    assert [session.run(printed) for _ in range(3)] == [1, 1, 1]
    assert capsys.readouterr().err == "seen [0 1 2...]\n" * 2


def test_a_failed_assertion_shows_its_data():
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"assertion failed: \[bad\] \[1\.5 2\]"):
        tf.Session().run(tf.Assert(False, ["bad", [1.5, 2.0]]))
