"""What cannot be restored is explained."""

import io
import types

import numpy as np
import pytest

import gpugraph as tf
from gpugraph import patches
from gpugraph.patches import advice
from tests.processes import python

needs_numpy_2_4 = pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.4.0", reason="older ones allow it")


def pickled():
    file = io.BytesIO()
    np.save(file, {})
    return io.BytesIO(file.getvalue())


def error_of(statement):
    with pytest.raises(Exception) as caught:
        exec(statement, {"np": np, "tf": tf, "pickled": pickled})
    return caught.value


@pytest.mark.parametrize(
    ("statement", "remedy"),
    [
        ("tf.matmul(tf.ones([1, 1]), tf.Variable(np.ones((1, 1), 'float32') * np.sqrt(2)))", "put float()"),
        ("np.ones(1, np.uint8) * 256", "a.astype(np.int32)"),
        ("np.load(pickled())", "allow_pickle=True"),
        ("np.random.permutation([[1], []])", "dtype=object"),
        ("np.array([1], copy=False)", "np.asarray(x)"),
        pytest.param("float(np.ones(1))", "a.item()", marks=needs_numpy_2_4),
        pytest.param("bool(np.ones(0))", "a.size", marks=needs_numpy_2_4),
        ("np.ones((1, 1))[[slice(None), 0]]", "a[tuple(index)]"),
        ("open('a', 'rU')", "Leave it out"),
        pytest.param("tf.train.Int64List().value.extend(np.ones(1, bool))", "int(x)", marks=needs_numpy_2_4),
        ("from google.protobuf.descriptor import EnumValueDescriptor as V; V('A', 0, 0)", "grpc_tools.protoc"),
        ("(lambda *, rate: 0)(1)", "name its arguments"),
        ("(lambda y, *, rate, top: 0)(1, 2, top=3)", "name its arguments"),
        ("print 'a'", "2to3"),
        ("xrange(1)", "2to3"),
        ("import cPickle", "2to3"),
        ("{}.iteritems()", "2to3"),
        ("from inspect import formatargspec", "inspect.signature"),
        ("import platform; platform.linux_distribution()", "freedesktop_os_release"),
    ],
)
def test_an_error_of_an_old_program_has_a_remedy(statement, remedy):
    assert remedy in advice.about_error(error_of(statement))


def test_yaml_that_builds_objects():
    pytest.importorskip("yaml")
    assert "unsafe_load" in advice.about_error(error_of("import yaml; yaml.full_load('!!python/object:a.B {}')"))


@pytest.mark.parametrize("statement", ["1 / 0", "np.absent", "import absent", "None.a", "tf.ones([1]) + tf.range(1)"])
def test_other_errors_have_none(statement):
    assert advice.about_error(error_of(statement)) is None


def test_the_advice_follows_the_traceback_and_names_the_line(tmp_path):
    (tmp_path / "old.py").write_text("import numpy as np\nnp.mean([[1], []])\n")
    *_, error, last = python("-m", "gpugraph", "old.py", cwd=tmp_path).stderr.splitlines()
    assert error.startswith("ValueError")
    assert last.startswith(f"gpugraph: {tmp_path / 'old.py'}:2: NumPy 1.23")


def test_a_notebook_gets_advice(monkeypatch, capsys):
    monkeypatch.setattr(patches, "PATCHES", [])
    monkeypatch.setattr(patches, "_applied", {"advice"})
    monkeypatch.setattr(patches, "_switched_off", frozenset)
    callbacks = {}
    tf.load_ipython_extension(types.SimpleNamespace(events=types.SimpleNamespace(register=callbacks.__setitem__)))
    callbacks["post_run_cell"](types.SimpleNamespace(error_before_exec=None, error_in_exec=error_of("xrange")))
    assert "2to3" in capsys.readouterr().err
