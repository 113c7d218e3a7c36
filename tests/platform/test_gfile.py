"""`tf.gfile`, where the conformance cases do not reach."""

import pickle

import pytest

import gpugraph as tf
from gpugraph.python.lib.io import file_io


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
