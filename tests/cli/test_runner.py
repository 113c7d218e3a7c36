import multiprocessing
import sys
import types

import numpy as np
import pytest

import gpugraph as tf
from gpugraph import cli
from tests.processes import python

SURROUNDINGS = """
import atexit, pickle, sys
import devices

class Mine:
    pass

print(sys.argv, sys.path, __name__, __file__, __package__, sorted(globals()), devices.OWNER)
atexit.register(lambda: print(pickle.loads(pickle.dumps(Mine)) is Mine))
sys.exit(7)
"""

OLD_PROGRAM = """
import multiprocessing
import numpy as np
DTYPE = np.float
import tensorflow as tf
from tensorflow.python.framework import ops

def double(x):
    return int(tf.Session().run(tf.add(x, x)))

if __name__ == "__main__":
    print(tf.GPUGRAPH_VERSION, ops.Graph is tf.Graph, np.int, np.object, -np.Inf, np.product([2, 3]))
    for method in sorted(set(multiprocessing.get_all_start_methods()) - {"fork"}):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(method, pool.map_async(double, [21]).get(60))
"""


def outcome(process):
    return process.returncode, process.stdout, process.stderr


@pytest.mark.parametrize("target", [["job/__main__.py"], ["job"], ["-m", "job"]], ids=" ".join)
def test_a_program_sees_what_python_would_show_it(tmp_path, target):
    (tmp_path / "job").mkdir()
    (tmp_path / "job" / "__main__.py").write_text(SURROUNDINGS)
    (tmp_path / "job" / "devices.py").write_text("OWNER = 'the job'")
    (tmp_path / "devices.py").write_text("OWNER = 'the current directory'")
    command = [*target, "--help", "-m", "two words"]
    expected = python(*command, cwd=tmp_path)
    assert expected.returncode == 7
    assert outcome(python("-m", "gpugraph", *command, cwd=tmp_path)) == outcome(expected)


@pytest.mark.parametrize(
    "source", ["def f():\n    raise KeyError(1)\nf()", "1 +* 2", "raise KeyboardInterrupt"], ids=lambda s: s[:5]
)
def test_a_failure_is_reported_as_python_reports_it(tmp_path, source):
    (tmp_path / "fails.py").write_text(source)
    expected = python("fails.py", cwd=tmp_path)
    assert expected.returncode != 0
    assert outcome(python("-m", "gpugraph", "fails.py", cwd=tmp_path)) == outcome(expected)


def test_tensorflow_and_old_numpy_names_reach_child_processes(tmp_path):
    (tmp_path / "old.py").write_text(OLD_PROGRAM)
    process = python("-m", "gpugraph", "old.py", cwd=tmp_path)
    methods = sorted(set(multiprocessing.get_all_start_methods()) - {"fork"})
    first = f"{tf.GPUGRAPH_VERSION} True <class 'int'> <class 'object'> -inf 6"
    assert process.stdout.splitlines() == [first, *(f"{method} [42]" for method in methods)], process.stderr


def test_importing_the_command_changes_nothing():
    assert "float" not in vars(np)
    assert "tensorflow" not in sys.modules


@pytest.mark.parametrize(
    ("argv", "message"),
    [([], "usage:"), (["-m"], "needs the name"), (["-u", "a.py"], "unknown option -u"), (["absent.py"], "absent.py")],
)
def test_a_wrong_command_line_is_explained(argv, message, capsys):
    assert cli.main(argv) == 2
    assert message in capsys.readouterr().err


def test_help_and_version(capsys):
    assert cli.main(["--help"]) == cli.main(["--version"]) == 0
    output = capsys.readouterr().out
    assert all(word in output for word in [*cli.SUBCOMMANDS, f"gpugraph {tf.GPUGRAPH_VERSION}"])


def test_a_subcommand_gets_its_arguments_and_sets_the_status(monkeypatch):
    monkeypatch.setitem(sys.modules, "gpugraph.cli.selftest", types.SimpleNamespace(main=len))
    assert cli.main(["selftest", "a", "b", "c"]) == 3


def test_old_numpy_calls_work(tmp_path):
    (tmp_path / "old.py").write_text(
        "import numpy as np\n"
        "pixels = np.fromstring(np.arange(4, dtype=np.uint8).tostring(), np.uint8)\n"
        "pixels += 1\n"
        "print(np.reshape(pixels, newshape=(2, 2)).tolist(), np.reshape(pixels, -1), np.fromstring('5 6', sep=' '))"
    )
    process = python("-m", "gpugraph", "old.py", cwd=tmp_path)
    assert process.stdout == "[[1, 2], [3, 4]] [1 2 3 4] [5. 6.]\n", process.stderr


def test_ragged_rows_make_an_array_of_objects_in_the_program_alone(tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages" / "modern.py").write_text("import numpy as np\nconvert = lambda rows: np.asarray(rows)")
    (tmp_path / "old.py").write_text(
        "import sys, numpy as np, tensorflow as tf\n"
        "sys.path.append('site-packages')\n"
        "import modern\n"
        "rows = [[1, 2], [3]]\n"
        "print(np.array(rows).tolist(), np.asarray([rows, rows]).shape, np.array(rows, None).dtype)\n"
        "for strict in (modern.convert, tf.constant, lambda rows: np.array(rows, int)):\n"
        "    try: strict(rows)\n"
        "    except ValueError: print('refused')\n"
    )
    process = python("-m", "gpugraph", "old.py", cwd=tmp_path)
    assert process.stdout == "[[1, 2], [3]] (2, 2) object\n" + "refused\n" * 3, process.stderr
