"""The example, with each task a process on a host of its own. Run as a module, it trains on all of MNIST:

python -m tests.cluster.test_hosts DATA [PYTHON_WITH_TENSORFLOW]
"""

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


if __name__ == "__main__":
    for mode in (["--steps", 3000], ["--sync", "--steps", 1500]):
        with Tasks(python=sys.argv[2] if sys.argv[2:] else None) as tasks:
            started_at = time.monotonic()
            accuracy = train(tasks, "--data", sys.argv[1], *mode)
            print(f"{tasks.network}, {mode}: accuracy {accuracy} in {time.monotonic() - started_at:.0f} s", flush=True)
