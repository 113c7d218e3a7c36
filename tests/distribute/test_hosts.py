"""Ranks on three hosts, under whichever MPI is installed."""

import re
from pathlib import Path

import pytest

from tests.hosts import Network
from tests.hosts.mpi import start_job

pytestmark = pytest.mark.mpi

PATIENCE = 120
TIMEOUT = 3
ENDLESS = """
import time
import gpugraph as tf
import gpugraph.distribute as hvd
hvd.init()
step, sess = [hvd.allreduce(tf.ones([100_000]) * each) for each in range(3)], tf.Session()
sess.run(step)
if hvd.rank() == 0:
    time.sleep({slow})
sess.run(step)
print("training", flush=True)
while True:
    sess.run(step)
    time.sleep(0.02)
"""
FINALIZING = """
import threading
import gpugraph.distribute as hvd
from mpi4py import MPI

def note_threads(*_):
    at_start.extend(thread.name for thread in threading.enumerate())

hvd.init()
assert hvd.local_size() == 3 or "heartbeat" in [thread.name for thread in threading.enumerate()]
at_start = []
MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=note_threads), True)  # the last set is the first deleted
MPI.Finalize()
assert at_start and "heartbeat" not in at_start, at_start
print("ended")
"""


@pytest.fixture
def network():
    with Network(3, megabits=1000) as network:
        yield network


@pytest.fixture
def isolated(network):
    if not network.is_isolated:
        pytest.skip(f"{network} cannot be cut off")
    return network


def finished(job):
    output = job.communicate(timeout=PATIENCE)[0]
    assert job.returncode == 0, output
    return output


def training(network, slow=0):
    """A job that has got through two steps, with rank 0 away for `slow` seconds between them."""
    job = start_job(network, ["-c", ENDLESS.format(slow=slow)], GPUGRAPH_HOST_TIMEOUT=str(TIMEOUT))
    output = ""
    while "training" not in output:
        line = job.stdout.readline()
        assert line, output
        output += line
    return job


def test_the_example_trains(network):
    output = finished(start_job(network, ["-m", "gpugraph", "examples/distributed.py", "--steps", 60]))
    assert float(re.search(r"3 ranks, step 60: accuracy (\S+)", output)[1]) > 0.8
    if network.is_isolated:
        gradient_bytes = 4 * (785 * 128 + 129 * 10)
        assert 4 / 3 < network.hosts[1].traffic().sent / (60 * gradient_bytes) < 1.5  # 2 (n - 1) / n, and headers


def test_collectives_and_training_agree_with_one_process(network):
    program = Path(__file__).with_name("collectives_program.py")
    job = start_job(network, [program], RANKS_PER_HOST="1" if network.is_isolated else "3")
    assert finished(job).count("passed") == 3


def test_a_slow_rank_is_waited_for_and_a_silent_host_is_named(isolated):
    job = training(isolated, slow=1.5 * TIMEOUT)
    isolated.hosts[2].cut()
    job.wait(PATIENCE)
    isolated.close()  # the lost host holds the pipe
    assert job.returncode
    assert set(re.findall(r"Lost the host (\w+)", job.communicate()[0])) == {"host2"}


def test_the_launchers_host_can_tell_that_it_is_the_one_cut_off(isolated):
    job = training(isolated)
    isolated.hosts[0].cut()
    job.wait(PATIENCE)
    isolated.close()
    assert job.returncode
    assert set(re.findall(r"Lost the host (\w+)", job.communicate()[0])) == {"host0"}


def test_a_program_may_finalize_mpi_itself(network):
    assert finished(start_job(network, ["-c", FINALIZING])).replace("\n", "") == "ended" * 3
