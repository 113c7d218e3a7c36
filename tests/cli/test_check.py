import json
import shutil
import textwrap
from pathlib import Path

import pytest

import gpugraph as tf
from gpugraph import cli

SAVED = Path(__file__).parents[1] / "golden" / "saving" / "tensorflow-1.15.5"

# Each line that should be reported ends in the names that it lacks.
PROGRAMS = {
    "aliases": """
        import tensorflow.compat.v1 as v1, numpy as np
        import tensorflow.nn as nn
        import tensorflow.absent  # tf.absent
        from tensorflow.python.framework import ops as o, absent  # tf.python.framework.absent
        from tensorflow.absent import *  # tf.absent
        from .tensorflow import mine
        import gpugraph
        train, keys = v1.train, v1.GraphKeys
        nn.relu(np.ones), o.Graph, train.Saver, keys.LOSSES, mine.absent, gpugraph.show_graph
        nn.absent(train.absent).anything  # tf.compat.v1.train.absent tf.nn.absent
        keys.ABSENT  # tf.compat.v1.GraphKeys.ABSENT
        gpugraph.absent  # gpugraph.absent
    """,
    "only the public names": """
        import tensorflow
        tensorflow.autodiff.backprop  # tf.autodiff.backprop
        tensorflow.keras.wrappers  # tf.keras.wrappers
        tensorflow.enable_eager_execution()  # tf.enable_eager_execution
    """,
    "objects and added names": """
        from utils import *
        FLAGS = tf.app.flags.FLAGS
        tf.mine = FLAGS.batch_size
        tf.mine.more, tf.RunOptions.FULL_TRACE, tf.__version__.split("."), "tf.absent"
        f"{tf.absent}"  # tf.absent
    """,
    "scopes": """
        def early(first=nn.unbound_as_yet):
            return nn.absent  # tf.nn.absent
        from tensorflow import nn
        def shadowed(nn):
            return nn.append, lambda: nn.pop
        def rebound():
            nn = []
            return nn.append
        class Model:
            nn = None
            def method(self):
                return nn.absent  # tf.nn.absent
        [nn.append for nn in nn.absent]  # tf.nn.absent
        nn.absent  # tf.nn.absent
    """,
    "inner modules": """
        from tensorflow.python.ops import gen_nn_ops, math_ops, absent_ops  # tf.python.ops.absent_ops
        from tensorflow_core.python.util import deprecation
        gen_nn_ops.relu_grad, math_ops.less, deprecation.deprecated
        math_ops.relu  # tf.python.ops.math_ops.relu
    """,
    "objects": """
        with tf.Session() as sess:
            sess.run(sess.graph.anything), sess.absent()  # tf.Session.absent
        tf.Graph().absent  # tf.Graph.absent
        saver = tf.train.Saver()
        saver.mine = saver.last_checkpoints
        saver.mine
        if flag:
            cell = Mine()
        else:
            cell = tf.nn.rnn_cell.GRUCell(1)
        cell.mine
    """,
    "versions": """
        import sys, six
        from compat import LooseVersion
        if tf.__version__.split(".")[0] == "0" or LooseVersion(tf.VERSION) < LooseVersion("1.4"):
            tf.early
        elif "absent" not in dir(tf) and not hasattr(tf.nn, "absent"):
            tf.taken  # tf.taken
        else:
            tf.late
        text = unicode if sys.version_info[0] == 2 else str
        six.PY2 and xrange(1)
        try:
            from urllib.request import urlopen
        except ImportError:
            from urllib2 import urlopen
        try:
            loss = tf.nn.sigmoid_cross_entropy_with_logits(logits=x, labels=y)
        except:
            loss = tf.nn.sigmoid_cross_entropy_with_logits(logits=x, targets=y)
    """,
    "fallbacks": """
        try:
            import tensorflow.absent as summary
        except ImportError:
            from tensorflow import summary
        summary.scalar, summary.absent  # tf.summary.absent
        try:
            write = tf.summary.FileWriter
        except:
            write = tf.train.absent
        if hasattr(tf, "absent"):
            tf.absent()
        else:
            tf.also_absent()  # tf.also_absent
        try:
            tf.absent()  # tf.absent
        except Exception:
            pass
        try:
            import tensorflow.absent  # tf.absent
        except ImportError:
            raise SystemExit
    """,
}


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*paths):
        status = cli.main(["check", *map(str, paths)])
        lines = capsys.readouterr().out.splitlines()
        run.verdict = lines.pop() if lines[-1].startswith("Verdict: ") else None
        return status, [line for line in lines if not line.endswith("outside what gpugraph does.")]

    return run


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def notebook(*sources):
    cells = [{"cell_type": "code", "source": source.splitlines(keepends=True)} for source in sources]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": "tf.absent"}, *cells]})


@pytest.mark.parametrize("name", PROGRAMS)
def test_missing_names_are_listed_with_their_lines(check, name):
    source = textwrap.dedent(PROGRAMS[name])
    expected = [
        f"a.py:{number}: no {missing}"
        for number, line in enumerate(source.splitlines(), 1)
        for missing in line.partition("  # ")[2].split()
    ]
    status, lines = check(write("a.py", source))
    assert (status, lines[:-1]) == (1, expected)


def test_a_program_is_never_run(check):
    write("helper.py", "open('ran', 'w')")
    write("a.py", "import helper, tensorflow as tf\nopen('ran', 'w')\ntf.matmul, helper.absent")
    assert check("a.py") == (0, ["1 file: no missing name found."])
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "content",
    [b"\xef\xbb\xbf# a\r\ntf.absent\r\n", "# coding: gbk\ntf.absent  # 模型".encode("gbk"), b"'\\d'\rtf.absent"],
)
def test_source_is_decoded_as_python_decodes_it(check, content):
    assert check(write("script", content)) == (1, ["script:2: no tf.absent", "1 file: 1 name missing."])


def test_a_notebook_with_magics(check):
    content = notebook(
        "%matplotlib inline\n!echo don't \\\n  stop (\npip install x\nfrom tensorflow import nn\nnn.relu?",
        "%%time\nif True:\n    files = !ls\n    %timeit -n 3 nn.timed()\nrest = (7\n% nn.absent)",
        "%%bash\necho tf.absent",
        "1 +* 2",
        "  %time x = nn.last",
    )
    status, lines = check(write("a.ipynb", content))
    assert status == 2
    assert lines[0].startswith("a.ipynb:cell 5:1: cannot be checked: it is not Python 3")
    assert lines[1:] == [
        "a.ipynb:cell 3:4: no tf.nn.timed",
        "a.ipynb:cell 3:6: no tf.nn.absent",
        "a.ipynb:cell 6:1: no tf.nn.last",
        "1 file: 3 names missing; 1 could not be checked.",
    ]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.py", "\n1 +* 2", "a.py:2: cannot be checked: it is not Python 3"),
        ("a.py", "tf.absent".encode("utf-16"), "UTF-16"),
        ("a.py", b"\0\xff", "a.py"),
        ("a.py", "x = " + "+".join("1" * 5000), "nested too deeply"),
        ("a.ipynb", "[1]", "not a Jupyter notebook"),
        ("a.ipynb", "<!DOCTYPE html>", "HTML"),
        ("a.pb", b"\n\xff\x01", "not a binary GraphDef"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_does_not_stop_the_rest(check, name, content, reason):
    status, lines = check(write(name, content), "absent.py", write("b.py", "tf.absent"))
    assert status == 2
    assert reason in lines[0]
    assert lines[1:] == [
        "absent.py: cannot be checked: No such file or directory",
        "b.py:1: no tf.absent",
        "3 files: 1 name missing; 2 could not be checked.",
    ]


def test_a_directory_is_checked_without_its_environments_and_other_files(check):
    for path in ("code/z.py", "code/sub/a.py", "code/.git/a.py", "code/env/lib/a.py", "code/notes.txt"):
        write(path, "tf.absent")
    write("code/env/pyvenv.cfg", "")
    write("code/labels.pbtxt", "item { id: 1 }")
    status, lines = check("code", "code/z.py")
    assert status == 1
    assert lines[0].startswith(f"{Path('code/labels.pbtxt')}: skipped")
    assert lines[1:-1] == [f"{Path(path)}:1: no tf.absent" for path in ("code/z.py", "code/sub/a.py")]
    assert check("code/env/lib/..", "code/.git")[0] == 1
    Path("empty").mkdir()
    assert check("empty") == (2, ["There is no script, notebook or graph to check."])


def test_tensorflows_graphs_pass_and_a_damaged_one_does_not(check):
    shutil.copytree(SAVED / "references", "model")
    assert check("model") == (0, ["3 files: no missing name found."])
    write("model/model-5.meta", (SAVED / "references" / "model-5.meta").read_bytes()[:999])
    assert check("model")[0] == 2


def test_the_ops_that_a_graph_lacks(check):
    text = (
        'node {\n name: "a"\n op: "NoOp"\n}\nnode {\n name: "b\\033"\n op: "Absent"\n}\nnode { name: "c" op: "Absent" }'
    )
    assert check(write("g.pbtxt", text)) == (
        1,
        ["g.pbtxt:7: no op Absent (node 'b\\x1b' and 1 more)", "1 file: 1 name missing."],
    )
    graph_def = tf.GraphDef(node=[{"name": "a", "op": "NoOp", "attr": {"novel": {"i": 1}}}])
    status, lines = check(write("G.PB", graph_def.SerializeToString()))
    assert status == 1
    assert "attr 'novel'" in lines[0]


def test_arguments_that_would_be_refused(check):
    source = """
        tf.nn.dropout(x, keep_prob=0.5, kept=1, **more)
        tf.ConfigProto(allow_soft_placement=True, hard=True)
        tf.train.AdamOptimizer(0.1).minimize(loss, variables=[])
        tf.Session().close(1)
        tf.flags.DEFINE_string(flag_name="a", default_value="", docstring="")
        tf.Session().run(x, None, None, None), tf.raw_ops.Sum(input=x, axis=0)
    """
    assert check(write("a.py", textwrap.dedent(source))) == (
        1,
        [
            "a.py:2: tf.nn.dropout takes no argument 'kept'",
            "a.py:3: tf.ConfigProto has no field 'hard'",
            "a.py:4: tf.train.AdamOptimizer.minimize takes no argument 'variables'",
            "a.py:5: tf.Session.close takes at most 0 arguments by position, not 1",
            "1 file: no missing name found; 4 arguments refused.",
        ],
    )


def test_removed_names_are_faults_unless_they_are_restored(check):
    source = "import numpy as np, time, random\nnp.float, time.clock(), random.mine\nnp.find_common_type, tf.mul"
    write("random.py", "")
    status, lines = check(write("a.py", source))
    assert status == 1
    assert lines[0].startswith("a.py:3: no numpy.find_common_type (it was removed; use np.result_type")
    assert lines[1:] == [
        "a.py:3: no tf.mul (TensorFlow 1.15 has none either: it became multiply in 1.0)",
        "Gone from their libraries, but restored by the runner: numpy.float, time.clock.",
        "1 file: 2 names missing.",
    ]


PYTHON_2 = """\
import cPickle  # don't
print "it's", `1`, 10L, 0755, 1e-05, ur'a\\d'
print >>log, '''two
lines'''
try: exec "x" in {}
except (A, B), error: raise ValueError, "no"
def f(a, (b, c)):
\tif a <> b: print
        return lambda (x, y): tf.absent(xrange(x))
"""


def test_python_2_is_read_to_its_end(check):
    status, lines = check(write("a.py", PYTHON_2))
    assert status == 1
    assert "Python 2 syntax" in lines[0]
    assert lines[1:4] == ["a.py:1: Python 2 name: cPickle", "a.py:9: no tf.absent", "a.py:9: Python 2 name: xrange"]
    assert "2to3 -w" in lines[4]
    _, lines = check(write("a.ipynb", notebook("%time f()\nprint 'a', tf.absent")))
    assert lines[1] == "a.ipynb:cell 2:2: no tf.absent"


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        ("tf.matmul", "it should run"),
        ("if __name__ == '__main__':\n    tf.absent", "a.py will not run"),
        ("def f():\n    tf.absent\nif f:\n    tf.absent", "it may run"),
        ("1 +* 2", "unknown"),
    ],
)
def test_the_verdict(check, source, verdict):
    check(write("a.py", source))
    assert check.verdict.startswith(f"Verdict: {verdict}")


@pytest.mark.slow
def test_arguments_that_a_library_now_takes_only_by_keyword(check):
    pytest.importorskip("sklearn")
    Path("a.py").write_text("from sklearn import metrics\nmetrics.r2_score(a, b, w)\nmetrics.f1_score(a, b, labels)")
    status, lines = check("a.py")
    assert status == 1
    assert [line for line in lines if line.startswith("a.py")] == [
        "a.py:2: sklearn.metrics.r2_score now takes at most 2 arguments by position, not 3; name the others"
    ]
