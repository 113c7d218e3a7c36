import importlib
import subprocess
import sys
import types

import pytest

import gpugraph as tf
from gpugraph.api import _aliasing


@pytest.fixture(autouse=True)
def installed_tensorflow(tmp_path, monkeypatch):
    """Another package named tensorflow is on the path, and the test's aliases end with it."""
    (tmp_path / "tensorflow").mkdir()
    (tmp_path / "tensorflow" / "__init__.py").write_text("REAL = True")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(_aliasing._FINDER, "as_tensorflow", False)
    monkeypatch.setattr(_aliasing, "restore_numpy_aliases", lambda: None)  # it cannot be undone
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] in ("tensorflow", "horovod")]:
        del sys.modules[name]


def test_nothing_is_aliased_unless_asked_and_never_too_late():
    assert importlib.import_module("tensorflow").REAL
    with pytest.raises(RuntimeError, match="already imported"):
        tf.install_as_tensorflow()


@pytest.mark.parametrize("root", ["tensorflow", "tensorflow.compat.v1", "gpugraph", "gpugraph.compat.v1"])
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


def test_numpy_gets_its_old_names_back_only_with_the_alias():
    program = (
        "import gpugraph, numpy as np; print(hasattr(np, 'float')); gpugraph.install_as_tensorflow(); "
        "wrapped = np.array; gpugraph.install_as_tensorflow(); print(np.float is float, np.array is wrapped)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["False", "True", "True"]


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
        ("tf.estimator.Estimator", AttributeError, "Estimators are outside"),
        ("tf.contrib.learn.DNNRegressor", AttributeError, "Estimators are outside"),
        ("from tensorflow.keras.layers import Dense", ImportError, "Keras models are outside"),
        ("from tensorflow.contrib import tpu", ImportError, "TPUs are outside"),
        ("import tensorflow.contrib.eager as tfe", ImportError, "Eager mode is outside"),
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
