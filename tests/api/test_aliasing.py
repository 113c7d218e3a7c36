import importlib
import pkgutil
import sys
import types

import pytest

import gpugraph as tf
from gpugraph import patches
from tests.processes import ROOT, python


@pytest.fixture(autouse=True)
def installed_tensorflow(tmp_path, monkeypatch):
    """Another package named tensorflow is on the path, and the test's aliases end with it."""
    (tmp_path / "tensorflow").mkdir()
    (tmp_path / "tensorflow" / "__init__.py").write_text("REAL = True")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    aliases = [patch for patch in patches.PATCHES if patch.name in ("tensorflow", "horovod")]  # these can be undone
    monkeypatch.setattr(patches, "PATCHES", aliases)
    monkeypatch.setattr(patches, "_applied", set())
    monkeypatch.setattr(patches, "_switched_off", frozenset)
    yield
    for name in [
        name for name in sys.modules if name.partition(".")[0] in ("tensorflow", "tensorflow_core", "horovod")
    ]:
        del sys.modules[name]


def test_nothing_is_aliased_unless_asked_and_never_too_late():
    assert importlib.import_module("tensorflow").REAL
    with pytest.raises(RuntimeError, match="already imported"):
        tf.install_as_tensorflow()


@pytest.mark.parametrize(
    "root", ["tensorflow", "tensorflow_core", "tensorflow.compat.v1", "gpugraph", "gpugraph.compat.v1"]
)
@pytest.mark.parametrize("path", ["nn", "app.flags", "python.framework.ops", "examples.tutorials.mnist.input_data"])
def test_an_alias_is_the_very_module(root, path):
    tf.install_as_tensorflow()
    module = importlib.import_module(f"gpugraph.api.{path}")
    spec = module.__spec__
    assert importlib.import_module(f"{root}.{path}") is module
    assert module.__spec__ is spec


def test_the_notebook_extension_installs_the_alias_and_may_be_repeated():
    tf.load_ipython_extension(None)
    import tensorflow

    tf.install_as_tensorflow()
    assert tensorflow is tensorflow.compat.v1 is tf.compat.v1 is tf.api
    assert tensorflow.__version__ == tf.__version__ == tf.VERSION == "1.15.5"


@pytest.mark.parametrize("first", ["gpugraph", "gpugraph.compat.v1"])
def test_with_no_import_hook_each_file_runs_once_under_whichever_name_comes_first(tmp_path, first):
    program = f"""
import importlib, sys

hooks = sys.meta_path[:], sys.path_hooks[:]
files = []
sys.addaudithook(lambda event, args: event == "exec" and files.append(getattr(args[0], "co_filename", "")))
from {first}.examples.tutorials.mnist import input_data
from {first}.python.client import device_lib
from {first}.contrib import slim
from {first}.contrib.layers.python.layers.utils import collect_named_outputs
from {first}.train.queue_runner import QueueRunner
import {first}.nn.rnn_cell
import gpugraph as tf

assert tf.nn.rnn_cell.LSTMCell and slim is tf.contrib.slim and input_data.read_data_sets and tf.compat.v1 is tf.api
for path in ("nn", "nn.rnn_cell", "contrib.slim", "python.client.device_lib", "train", "pywrap_tensorflow"):
    roots = ("{first}", "gpugraph", "gpugraph.api", "gpugraph.compat.v1")
    (module,) = set(importlib.import_module(root + "." + path) for root in roots)
    assert module.__name__ == "gpugraph.api." + path
ours = [file for file in files if file.startswith(tf.api.__path__[0])]
assert len(ours) == len(set(ours)) > 10
assert hooks == (sys.meta_path, sys.path_hooks)
import {first}.app.flags  # last, since absl adds a finder of its own
"""
    process = python("-c", program, cwd=tmp_path)
    assert process.returncode == 0, process.stderr


def test_no_public_module_is_hidden_by_a_package_of_ours():
    public, own = ({each.name for each in pkgutil.iter_modules([ROOT / name])} for name in ("gpugraph/api", "gpugraph"))
    assert public & own == {"distribute"}  # Horovod's interface, which has the strategies too


def test_horovod_is_the_distribute_package(monkeypatch):
    distribute = types.ModuleType("gpugraph.distribute")
    monkeypatch.setitem(sys.modules, distribute.__name__, distribute)
    tf.install_as_tensorflow()
    import horovod.tensorflow as hvd

    assert hvd is distribute


@pytest.mark.parametrize(
    ("statement", "error", "message"),
    [
        ("tf.nn.absent", AttributeError, r"gpugraph has no tf\.nn\.absent$"),
        ("tf.keras.datasets.absent", AttributeError, r"gpugraph has no tf\.keras\.datasets\.absent$"),
        ("import tensorflow.contrib.absent.deeper", ImportError, r"gpugraph has no tf\.contrib\.absent$"),
        ("from tensorflow.contrib import absent", ImportError, r"gpugraph has no tf\.contrib\.absent$"),
        ("tf.estimator.BoostedTreesRegressor", AttributeError, "Decision trees are outside"),
        ("from tensorflow.keras.callbacks import History", ImportError, "Standalone Keras runs here"),
        ("from tensorflow.contrib.tpu import rewrite", ImportError, "TPUs are outside"),
        ("from tensorflow.contrib.eager import Iterator", ImportError, "Eager mode is outside"),
        ("tf.enable_eager_execution()", NotImplementedError, "Eager mode is outside"),
        ("tf.enable_v2_behavior()", NotImplementedError, "Eager mode is outside"),
    ],
)
def test_what_is_missing_says_why(statement, error, message):
    tf.install_as_tensorflow()
    with pytest.raises(error, match=message):
        exec(statement, {"tf": tf})


def test_graph_mode_may_be_asked_for():
    tf.disable_eager_execution()
    tf.compat.v1.disable_v2_behavior()
    assert tf.executing_eagerly() is False
