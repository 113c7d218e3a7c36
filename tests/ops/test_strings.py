import pytest

import gpugraph as tf


def test_a_written_file_reads_back(tmp_path):
    path = str(tmp_path / "new" / "é.bin")
    with tf.control_dependencies([tf.write_file(path, b"\xff\0")]):
        contents = tf.read_file(path)

    assert tf.Session().run(contents) == b"\xff\0"


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(tf.errors.NotFoundError, match="absent"):
        tf.Session().run(tf.read_file(str(tmp_path / "absent")))


@pytest.mark.parametrize(("pattern", "rewrite"), [("a", r"\1"), ("a", "\\")])
def test_a_pattern_that_would_be_misread_is_refused(pattern, rewrite):
    with pytest.raises(tf.errors.InvalidArgumentError, match="Invalid"):
        tf.Session().run(tf.regex_replace("a", pattern, rewrite))
