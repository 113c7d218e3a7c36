import logging
import sys

import pytest
from absl import flags as absl_flags

import gpugraph as tf
from tests.processes import python

APP = """
import sys
import gpugraph as tf
print(sorted({"absl", "unittest", "tqdm", "urllib.request"} & set(sys.modules)))
tf.app.flags.DEFINE_integer("steps", 1, "how long to train")

def main(argv):
    tf.logging.info("steps: %d", tf.app.flags.FLAGS.steps)
    print(argv)
    return 3

tf.app.run()
"""


@pytest.fixture
def command_line(monkeypatch):
    before = set(absl_flags.FLAGS)
    absl_flags.FLAGS.unparse_flags()
    monkeypatch.setattr(sys, "argv", ["program", "--unknown", "--rate=0.5", "--sizes=1,2"])
    tf.flags.DEFINE_float(flag_name="rate", default_value=0.1, docstring="the learning rate")
    tf.flags.DEFINE_list("sizes", [], "the layers' sizes")
    yield
    for name in set(absl_flags.FLAGS) - before:
        delattr(absl_flags.FLAGS, name)
    absl_flags.FLAGS.unparse_flags()


@pytest.mark.parametrize(
    "read", [lambda f: f.rate, lambda f: f.flag_values_dict()["rate"], lambda f: f.get_flag_value("rate", None)]
)
def test_flags_are_parsed_on_first_use(command_line, read):
    assert not tf.flags.FLAGS.is_parsed()
    assert read(tf.flags.FLAGS) == 0.5
    assert absl_flags.FLAGS.sizes == ["1", "2"]


def test_flags_are_absls_own(command_line):
    flags = tf.app.flags.FLAGS
    flags.rate *= 4
    assert absl_flags.FLAGS.rate == flags["rate"].value == getattr(flags, "__flags")["rate"].value == 2.0
    assert not hasattr(flags, "unknown")


def test_app_run(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    process = python("app.py", "--steps", "5", "--other", "file", cwd=tmp_path)
    assert process.stdout.splitlines() == ["[]", "['app.py', '--other', 'file']"]
    assert (process.returncode, process.stderr) == (3, "INFO:tensorflow:steps: 5\n")
    assert "app.py:\n  --steps: how long to train" in python("app.py", "--help", cwd=tmp_path).stdout
    refused = python("app.py", "--steps=many", cwd=tmp_path)
    assert refused.returncode == 1
    assert "--steps=many" in refused.stderr and "Traceback" not in refused.stderr


def test_logging(capsys, request):
    request.addfinalizer(lambda: tf.logging.set_verbosity(logging.NOTSET))
    tf.logging.set_verbosity(tf.logging.WARN)
    tf.logging.info("hidden")
    for count in range(4):
        tf.logging.log_every_n(tf.logging.WARN, "every %d", 3, count)
        tf.logging.log_first_n(tf.logging.ERROR, "first %d", 1, count)
        tf.logging.log_if(tf.logging.FATAL, "if %d", count == 2, count)
    assert capsys.readouterr().err.splitlines() == [
        "WARNING:tensorflow:every 0",
        "ERROR:tensorflow:first 0",
        "CRITICAL:tensorflow:if 2",
        "WARNING:tensorflow:every 3",
    ]
    assert tf.logging.get_verbosity() == tf.get_logger().level == logging.WARNING
