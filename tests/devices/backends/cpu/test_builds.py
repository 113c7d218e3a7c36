"""What happens to a process while its C is being built."""

import pytest

from tests.processes import python

pytestmark = pytest.mark.slow

# The compiler says when it has started, and goes on only when it is told to.
COMPILER = """#!/bin/sh
case "$*" in *-shared*) touch {directory}/started; until [ -e {directory}/go ]; do sleep 0.01; done;; esac
exec cc "$@"
"""
PROGRAM = """
import os, pathlib, signal, sys, time, warnings
import gpugraph as tf
from gpugraph.devices.backends.cpu import toolchain
from gpugraph.devices.backends.cpu.native import NativeLaunch
from threadpoolctl import threadpool_info

toolchain.PREBUILT = pathlib.Path(sys.argv[1])
os.setpgrp()
signal.signal(signal.SIGINT, signal.default_int_handler)
warnings.simplefilter("error", RuntimeWarning)
launches, launch = [], NativeLaunch.__call__
NativeLaunch.__call__ = lambda *arguments: launches.append(arguments[0]) or launch(*arguments)
blas_threads = lambda: [each["num_threads"] for each in threadpool_info()]
x = tf.Variable(tf.ones([40, 40]))
train = tf.train.AdamOptimizer().minimize(tf.reduce_sum(tf.tanh(tf.matmul(x, x))))
sess, threads_before = tf.Session(), blas_threads()
sess.run(tf.global_variables_initializer())
while not (launches and os.path.exists("started")):
    sess.run(train)
{meanwhile}
pathlib.Path("go").touch()
while launches[-1].generation:
    sess.run(train)
assert all(code.generated for code in launches[-1]._code)
assert blas_threads() == threads_before
{afterwards}
"""
CTRL_C = """
try:
    os.killpg(os.getpid(), signal.SIGINT)
    time.sleep(60)
except KeyboardInterrupt:
    pass
"""


@pytest.fixture
def run(tmp_path, monkeypatch, prebuilt_directory):
    (compiler := tmp_path / "compiler").write_text(COMPILER.format(directory=tmp_path))
    compiler.chmod(0o755)
    monkeypatch.setenv("CC", str(compiler))
    monkeypatch.setenv("GPUGRAPH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GPUGRAPH_COMPILE", "auto")

    def run(meanwhile, afterwards=""):
        program = PROGRAM.format(meanwhile=meanwhile, afterwards=afterwards)
        done = python("-c", program, str(prebuilt_directory), cwd=tmp_path)
        assert done.returncode == 0, done.stderr

    return run


def test_ctrl_c_to_the_process_group_does_not_stop_the_build(run):
    run(CTRL_C)


def test_a_forked_child_keeps_its_blas_threads_and_gets_its_own_code(run):
    run("child = os.fork()", "sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) if child else 0)")
