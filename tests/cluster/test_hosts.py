"""The example, with each task a process on a host of its own. Run as a module, it trains on all of MNIST:

python -m tests.cluster.test_hosts DATA [PYTHON_WITH_TENSORFLOW]
"""

import json
import re
import sys
import time

import pytest

from tests.cluster.processes import Tasks

CHIEF = "worker", 0


def train(tasks, *arguments):
    """Gives the accuracy."""
    for name in reversed(tasks.names):
        tasks.start_example(name, *arguments)
    for name in tasks.names[1:]:
        assert tasks.processes[name].wait(timeout=300) == 0, tasks.log(name)
    return float(re.search(r"accuracy (\S+)", tasks.log(CHIEF))[1])


@pytest.mark.slow
def test_the_example_trains_synchronously_on_three_hosts():
    with Tasks(megabits=1000) as tasks:
        assert train(tasks, "--sync", "--steps", 100) > 0.8


SHUTDOWN = """
import json, sys
import tensorflow as tf
server = tf.train.Server(json.loads(sys.argv[1]), sys.argv[2])
with tf.device("/job:ps"):
    done = tf.FIFOQueue(1, tf.int32, shared_name="done")
tf.Session(server.target).run(done.dequeue() if sys.argv[2] == "ps" else done.enqueue(0))
"""


@pytest.mark.slow
def test_a_server_that_is_told_to_end_still_replies():
    with Tasks(workers=1) as tasks:
        script = tasks.directory / "shutdown.py"
        script.write_text(SHUTDOWN)
        for name in tasks.names:
            tasks.start(name, [script, json.dumps(tasks.spec), name[0]])
        for name in tasks.names:
            assert tasks.processes[name].wait(timeout=120) == 0, tasks.log(name)


if __name__ == "__main__":
    for mode in (["--steps", 3000], ["--sync", "--steps", 1500]):
        with Tasks(python=sys.argv[2] if sys.argv[2:] else None) as tasks:
            started_at = time.monotonic()
            accuracy = train(tasks, "--data", sys.argv[1], *mode)
            print(f"{tasks.network}, {mode}: accuracy {accuracy} in {time.monotonic() - started_at:.0f} s", flush=True)
