"""What happens to a process while its C is being built."""

import pytest

from gpugraph.devices.backends.cpu import toolchain
from tests.processes import python

pytestmark = pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")

# The compiler says when it has started, and goes on only when it is told to.
COMPILER = """#!/bin/sh
case "$*" in *-shared*) touch {directory}/started; until [ -e {directory}/go ]; do sleep 0.01; done;; esac
exec cc "$@"
"""
PROGRAM = """
import os, pathlib, signal, sys, threading, time, warnings
import gpugraph as tf
from gpugraph.devices.backends.cpu.native import NativeLaunch
from threadpoolctl import threadpool_info

os.setpgrp()
signal.signal(signal.SIGINT, signal.default_int_handler)
warnings.simplefilter("error", RuntimeWarning)
launches, launch = [], NativeLaunch.__call__
NativeLaunch.__call__ = lambda *arguments: launches.append(1) or launch(*arguments)
blas_threads = lambda: [each["num_threads"] for each in threadpool_info()]
x = tf.Variable(tf.ones([40, 40]))
train = tf.train.AdamOptimizer().minimize(tf.reduce_sum(tf.tanh(tf.matmul(x, x))))
sess, threads_before = tf.Session(), blas_threads()
sess.run(tf.global_variables_initializer())
while "gpugraph compiler" not in [thread.name for thread in threading.enumerate()]:
    sess.run(train)
while not os.path.exists("started"):
    time.sleep(0.01)
{meanwhile}
pathlib.Path("go").touch()
while not launches:
    sess.run(train)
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
def run(tmp_path, monkeypatch):
    (compiler := tmp_path / "compiler").write_text(COMPILER.format(directory=tmp_path))
    compiler.chmod(0o755)
    monkeypatch.setenv("CC", str(compiler))
    monkeypatch.setenv("GPUGRAPH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GPUGRAPH_COMPILE", "auto")

    def run(meanwhile, afterwards=""):
        done = python("-c", PROGRAM.format(meanwhile=meanwhile, afterwards=afterwards), cwd=tmp_path)
        assert done.returncode == 0, done.stderr

    return run


def test_ctrl_c_to_the_process_group_does_not_stop_the_build(run):
    run(CTRL_C)


def test_a_forked_child_keeps_its_blas_threads_and_gets_its_own_code(run):
    run("child = os.fork()", "sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) if child else 0)")
