"""Patches cannot be undone, so each test has a process of its own."""

import re

import pytest

from gpugraph.patches import PATCHES, SWITCH
from tests.processes import ROOT, python

NAMES = [patch.name for patch in PATCHES]

# Prints the patches that are in force, and then fails to show the last.
PROBE = """
import collections, importlib.metadata, importlib.util, logging, multiprocessing.spawn, sys
import gpugraph, numpy as np
from gpugraph.patches import restoring

def succeeds(function):
    try:
        return function() is not None
    except (AttributeError, ImportError, TypeError, ValueError):
        return False

found = {
    "tensorflow": importlib.util.find_spec("tensorflow"),
    "horovod": importlib.util.find_spec("horovod"),
    "logging": logging.getLogger("tensorflow").handlers,
    "versions": succeeds(lambda: importlib.metadata.version("tensorflow-gpu")),
    "python": hasattr(collections, "Iterable"),
    "numpy-names": hasattr(np, "float"),
    "numpy-arguments": np.fromstring is not np._core.multiarray.fromstring,
    "numpy-methods": succeeds(lambda: np.ones(2).ptp()),
    "ragged-arrays": succeeds(lambda: np.array([[1], []])),
    "one-element-arrays": hasattr(np.ndarray.__float__, "__code__"),
    "scipy": "scipy.misc" in restoring._waiting,
    "pillow": "PIL.Image" in restoring._waiting,
    "libraries": "yaml" in restoring._waiting,
    "keyword-only": "librosa.filters" in restoring._waiting,
    "protobuf": any(type(each).__module__.endswith("old_protos") for each in sys.meta_path),
    "advice": sys.excepthook is not sys.__excepthook__,
    "pickles": gpugraph.nn.relu.__module__.startswith("tensorflow"),
    "multiprocessing": "gpugraph" in multiprocessing.spawn.get_preparation_data(""),
}
print(*(name for name in found if found[name]))
raise KeyError
"""

IMPORT = """
import builtins, logging, multiprocessing.spawn, os, signal, sys, threading, warnings
import numpy as np

def surroundings():
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    return {
        "imports": [sys.meta_path[:], sys.path_hooks[:], sys.path[:]],
        "finders": {type(each) for path, each in sys.path_importer_cache.items() if each and "_inner" not in path},
        "numpy": [{name: id(value) for name, value in vars(np).items() if type(value) is not type(np)}, np.geterr()],
        "arrays": [dir(np.ndarray), np.get_printoptions()],
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "logging": [(each, each.level, each.handlers[:]) for each in loggers if isinstance(each, logging.Logger)
                    and (each.level or each.handlers)],
        "hooks": [sys.excepthook, threading.excepthook, multiprocessing.spawn.get_preparation_data],
        "others": [dict(os.environ), warnings.filters[:], dir(builtins), threading.active_count()],
    }

before = surroundings()
import gpugraph
print([key for key, value in surroundings().items() if value != before[key]])
gpugraph.install_as_tensorflow()
once = surroundings()
gpugraph.install_as_tensorflow()
print([key for key in once if once[key] != before[key] and key != "arrays"], once == surroundings())
"""


@pytest.fixture
def run_probe(tmp_path, monkeypatch):
    def run(switched_off):
        (tmp_path / "probe.py").write_text(PROBE)
        monkeypatch.setenv(SWITCH, switched_off)
        return python("-m", "gpugraph", "probe.py", cwd=tmp_path)

    return run


def test_a_plain_import_changes_nothing_and_a_second_install_nothing_more(tmp_path):
    process = python("-c", IMPORT, cwd=tmp_path)
    assert process.stdout == "[]\n['imports', 'numpy', 'logging', 'hooks'] True\n", process.stderr


@pytest.mark.parametrize("off", [NAMES[::2], NAMES[1::2], ["horovod"], ["all"]], ids=["even", "odd", "one", "all"])
def test_patches_are_switched_off_by_name(run_probe, off):
    process = run_probe(", ".join(off))
    assert "KeyError" in process.stderr
    applied = process.stdout.split() + ([] if "runner.py" in process.stderr else ["tracebacks"])
    off = NAMES if off == ["all"] else [*off, "pickles"] if "tensorflow" in off else off
    assert applied == [name for name in NAMES if name not in off]


def test_an_unknown_name_is_refused_before_the_program_starts(run_probe):
    process = run_probe("logging,numpy")
    assert (process.returncode, process.stdout) == (2, "")
    assert process.stderr.startswith(f"gpugraph: {SWITCH} names 'numpy'.")


@pytest.mark.parametrize("use", ["tf.logging.INFO", "tf.get_logger()", "tf.train.Saver"])
def test_the_logger_prints_once_it_is_used(tmp_path, use):
    program = f"import logging, gpugraph as tf; {use}; logging.getLogger('tensorflow').warning('late')"
    assert python("-c", program, cwd=tmp_path).stderr == "WARNING:tensorflow:late\n"


def test_the_manual_lists_every_patch():
    page = (ROOT / "docs" / "patches.md").read_text(encoding="utf-8")
    assert re.findall(r"^\| `(.+?)` \|", page.partition("\n## ")[0], re.MULTILINE) == NAMES


LIBRARY = """
import numpy as np
{}

def attempts():
    for attempt in (lambda: np.array([[1], []]), lambda: np.array([1], copy=False), lambda: np.ones(1).ptp(),
                    lambda: np.stack(each for each in "a")):
        try:
            attempt()
            yield "old"
        except (AttributeError, TypeError, ValueError):
            yield "new"
"""

SURROUNDINGS = """
import importlib.metadata, pickle, sys
import numpy as np, tensorflow as tf
import modern, of_its_day

assert not {"scipy", "PIL", "yaml", "unittest"} & set(sys.modules)
assert set(modern.attempts()) == {"new"} and set(of_its_day.attempts()) == {"old"}

class Overriding:
    def __array_function__(self, function, *rest):
        return {np.stack: "found"}[function]

assert np.stack([Overriding()]) == "found" and pickle.loads(pickle.dumps(np.reshape)) is np.reshape
assert importlib.metadata.version("tensorflow") == tf.__version__
assert pickle.dumps(tf.nn.relu, 0).startswith(b"ctensorflow.python.ops.gen_nn_ops\\nrelu")
assert pickle.loads(b"ctensorflow.python.ops.gen_math_ops\\ntanh\\n.") is tf.tanh
assert tf.train.Int64List(value=np.array([True, False])).value == [1, 0]
"""


def test_only_tf1_code_gets_the_old_behaviour_and_nothing_is_loaded_early(tmp_path):
    installed = tmp_path / "site-packages"
    installed.mkdir()
    (installed / "modern.py").write_text(LIBRARY.format(""))
    (installed / "of_its_day.py").write_text(LIBRARY.format("import tensorflow as tf"))
    (tmp_path / "program.py").write_text(SURROUNDINGS)
    process = python("-m", "gpugraph", "program.py", cwd=tmp_path, path=[installed])
    assert process.returncode == 0, process.stderr
