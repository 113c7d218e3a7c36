"""Patches cannot be undone, so each test has a process of its own."""

import re

import pytest

from gpugraph.patches import PATCHES, SWITCH
from tests.processes import ROOT, python

NAMES = [patch.name for patch in PATCHES]

# Prints the patches that are in force, and then fails to show the last.
PROBE = """
import importlib.util, logging, multiprocessing.spawn
import numpy as np

def succeeds(function):
    try:
        return function() is not None
    except (TypeError, ValueError):
        return False

found = {
    "tensorflow": importlib.util.find_spec("tensorflow"),
    "horovod": importlib.util.find_spec("horovod"),
    "logging": logging.getLogger("tensorflow").handlers,
    "numpy-names": "float" in vars(np),
    "numpy-arguments": np.fromstring is not np._core.multiarray.fromstring,
    "numpy-methods": hasattr(getattr(np.ndarray, "tostring", None), "__code__"),
    "ragged-arrays": succeeds(lambda: np.array([[1], []])),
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
        "finders": {type(finder) for finder in sys.path_importer_cache.values() if finder},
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
    assert process.stdout == "[]\n['imports', 'numpy', 'logging'] True\n", process.stderr


@pytest.mark.parametrize("off", [NAMES[::2], NAMES[1::2], ["all"]], ids=",".join)
def test_patches_are_switched_off_by_name(run_probe, off):
    process = run_probe(", ".join(off))
    assert "KeyError" in process.stderr
    applied = process.stdout.split() + ([] if "runner.py" in process.stderr else ["tracebacks"])
    assert applied == [name for name in NAMES if name not in off and off != ["all"]]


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
    assert re.findall(r"^\| `(.+?)` \|", page, re.MULTILINE) == NAMES
