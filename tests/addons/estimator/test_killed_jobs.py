import multiprocessing
import os
import random
import signal
import sys
import threading

import numpy as np
import pytest

import gpugraph as tf
from tests.addons.estimator import cases, job

FILE_CALLS = os.fsync, os.replace, os.remove  # a save makes about 20
LAST_STEP = 100_000


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


class KillAtFileCall(tf.train.SessionRunHook):
    """Counts from the start, where a job writes the checkpoint that it has restored over itself."""

    def __init__(self, count):
        self._calls_left = count

    def begin(self):
        sys.setprofile(self._watch)

    def _watch(self, frame, event, function):
        if event == "c_call" and function in FILE_CALLS:
            if not self._calls_left:
                kill()
            self._calls_left -= 1


class KillAfter(tf.train.SessionRunHook):
    """Counts from the first step. Most of the time goes to saving."""

    def __init__(self, seconds):
        self._seconds = seconds

    def after_create_session(self, session, coord):
        threading.Timer(self._seconds, kill).start()


def killed(directory, hook):
    job.train(tf, directory, LAST_STEP, [hook])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_job_resumes_from_a_whole_checkpoint_wherever_it_is_killed(tmp_path):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "gpugraph.addons.estimator.estimator"])
    rng = random.Random(0)
    hooks = [*map(KillAtFileCall, range(1, 42, 3)), *(KillAfter(rng.uniform(0, 0.3)) for _ in range(4))]
    job.train(tf, tmp_path / "broken", 1)
    found = []
    for hook in hooks:
        process = context.Process(target=killed, args=(tmp_path / "broken", hook))
        process.start()
        process.join(120)
        assert process.exitcode == -signal.SIGKILL
        found.append(cases.variables(job.estimator(tf, tmp_path / "broken")))
    steps = [int(each["global_step"]) for each in found]
    assert steps == sorted(steps) and steps[-1] > steps[0]

    found.append(cases.variables(job.train(tf, tmp_path / "broken", steps[-1] + 2)))
    whole = {}

    class Keeping(tf.train.SessionRunHook):
        def before_run(self, run_context):
            self.end(run_context.session)

        def end(self, session):
            values = session.run({each.op.name: each for each in tf.global_variables()})
            whole[values["global_step"]] = values

    job.train(tf, tmp_path / "whole", steps[-1] + 2, [Keeping()])
    for values in found:
        for name, value in whole[values["global_step"]].items():
            np.testing.assert_allclose(values[name], value, rtol=1e-4, atol=1e-7, err_msg=name)
