"""Real ranks, on this machine."""

import re
from pathlib import Path

import pytest

from tests.processes import mpiexec, python

pytestmark = pytest.mark.mpi

PROGRAM = Path(__file__).with_name("collectives_program.py")
RUNNER = ("-m", "gpugraph")
FAILING = """
import os, sys, time
import gpugraph as tf
import gpugraph.distribute as hvd
hvd.init()
total, sess = hvd.allreduce(1.0), tf.Session()
sess.run(total)
if hvd.rank() == 1:
    {failure}
else:
    {others}
"""
WAITING = """
import threading, time
import gpugraph as tf
import gpugraph.distribute as hvd
from gpugraph.devices import World
from mpi4py import MPI
hvd.init()
v, w, sess = tf.Variable(1.0), tf.Variable(0.0), tf.Session()
step, other = w.assign(hvd.allreduce(v)), v.assign(9.0)
sess.run(tf.global_variables_initializer())
if hvd.rank() == 0:
    (thread := threading.Thread(target=sess.run, args=[step])).start()
    while not World.joined().is_out_of_step:  # until it waits for rank 1
        time.sleep(0.01)
    sess.run(other)
MPI.COMM_WORLD.Barrier()
thread.join() if hvd.rank() == 0 else sess.run(step)
assert sess.run(w) == 1
print("passed")
"""


def assert_all_passed(done, ranks):
    assert (done.returncode, done.stdout.count("passed")) == (0, ranks), done.stdout + done.stderr


@pytest.fixture
def failing(tmp_path):
    def run(launcher, failure, others="sess.run(total)"):
        (script := tmp_path / "train.py").write_text(FAILING.format(failure=failure, others=others))
        return mpiexec(2, *launcher, script)

    return run


@pytest.mark.parametrize("ranks", [2, 3])
def test_collectives_and_training_agree_with_one_process(ranks):
    assert_all_passed(mpiexec(ranks, PROGRAM), ranks)


@pytest.mark.host_cuda
@pytest.mark.parametrize(
    ("option", "environment", "route"),
    [
        (["--nccl"], {}, "go through NCCL"),
        (["--nccl"], {"CARD": "0"}, "some ranks share a GPU"),
        ([], {}, "extra nccl13"),
    ],
)
def test_ranks_on_simulated_gpus(simulator, option, environment, route):
    uses_nccl = route == "go through NCCL"
    code = (
        "import gpugraph as tf; tf.logging.set_verbosity(tf.logging.INFO); "
        f"import runpy; runpy.run_path({str(PROGRAM)!r}); from gpugraph.devices.backends.cuda import nccl; "
        f"assert nccl.connect.cache_info().currsize == {uses_nccl}"
    )
    done = mpiexec(2, "-m", "tests.host_cuda", "--devices", 2, *option, "-c", code, **environment)
    assert_all_passed(done, 2)
    assert done.stderr.count(route) == 2  # once for each rank


@pytest.mark.parametrize(("level", "outcome"), [("funneled", "FailedPreconditionError"), ("serialized", "NoneType")])
def test_collectives_keep_to_the_threads_that_mpi_allows(tmp_path, level, outcome):
    code = (
        f"import mpi4py; mpi4py.rc.thread_level = {level!r}; from concurrent.futures import ThreadPoolExecutor; "
        "import gpugraph as tf; tf.distribute.init(); total, sess = tf.distribute.allreduce(3.), tf.Session(); "
        "print(type(ThreadPoolExecutor().submit(sess.run, total).exception()).__name__, sess.run(total))"
    )
    assert python("-c", code, cwd=tmp_path).stdout == f"{outcome} 3.0\n"


@pytest.mark.parametrize("launcher", [(), RUNNER])
@pytest.mark.parametrize("others", ["sess.run(total)", "time.sleep(999)"])
def test_an_exception_ends_the_job(failing, launcher, others):
    done = failing(launcher, "raise KeyError('no such shard')", others)
    assert done.returncode == 1
    assert "KeyError: 'no such shard'" in done.stderr
    assert done.stderr.count("Traceback") == 1


@pytest.mark.parametrize(("failure", "status", "said"), [("sys.exit(4)", 4, ""), ("exit('bad data')", 1, "bad data")])
def test_an_exit_with_an_error_ends_the_job(failing, failure, status, said):
    done = failing(RUNNER, failure, "time.sleep(999)")
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (status, True, False)


@pytest.mark.parametrize(
    ("failure", "said"),
    [
        ("sys.exit('bad data')", "bad data"),
        ("pass", ""),
        ("try: 1 / 0\n    finally: hvd.shutdown(); time.sleep(0.5)", "ZeroDivisionError"),
    ],
)
def test_a_rank_that_ends_early_fails_the_others_collective(failing, failure, said):
    done = failing((), failure)
    assert done.returncode == 1
    assert said in done.stderr
    assert "Rank 1 has ended, while rank 0 sums float32" in done.stderr


@pytest.mark.parametrize("failure", ["raise OSError('no data')", "sys.exit('no data')"])
def test_a_failure_before_init_ends_the_job(tmp_path, failure):
    source = f"import os, sys, horovod.tensorflow as hvd\nif os.environ['PMI_RANK'] == '1': {failure}\nhvd.init()"
    (script := tmp_path / "train.py").write_text(source)
    done = mpiexec(2, *RUNNER, script)
    assert done.returncode
    assert "no data" in done.stderr


def test_one_rank_needs_no_mpiexec_and_a_foreign_mpiexec_is_noticed(tmp_path, monkeypatch):
    code = (
        "import gpugraph as tf; hvd = tf.distribute; hvd.init(); print(hvd.size(), tf.Session().run(hvd.allreduce(3.)))"
    )
    assert python("-c", code, cwd=tmp_path).stdout == "1 3.0\n"
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "2")
    assert "each is alone in its job" in python("-c", code, cwd=tmp_path).stderr


def test_a_killed_rank_ends_the_job(failing):
    assert failing((), "os.kill(os.getpid(), 9)").returncode


def test_a_collective_can_time_out(failing):
    done = failing((), "sess.run(total, options=tf.RunOptions(timeout_in_ms=50))", "time.sleep(999)")
    assert (done.returncode, "DeadlineExceededError" in done.stderr) == (1, True)


def test_other_threads_use_the_variables_while_a_collective_waits(tmp_path):
    (script := tmp_path / "train.py").write_text(WAITING)
    assert_all_passed(mpiexec(2, script), 2)


def test_ranks_may_end_at_different_times(failing):
    done = failing(RUNNER, "sys.exit(0)", "time.sleep(0.3); print('saved')")
    assert (done.returncode, done.stdout, done.stderr) == (0, "saved\n", "")


def test_the_example_is_an_old_horovod_script_and_resumes(tmp_path):
    for steps in (60, 70):
        done = mpiexec(2, *RUNNER, "examples/distributed.py", "--steps", steps, "--checkpoints", tmp_path)
        assert done.returncode == 0, done.stderr
        assert float(re.search(rf"2 ranks, step {steps}: accuracy (\S+)", done.stdout)[1]) > 0.8
