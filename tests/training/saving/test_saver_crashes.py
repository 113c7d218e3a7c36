"""A save that is killed, or that fills the disk, leaves the old or the new state."""

import errno
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gpugraph as tf
from tests.formats.test_crash_safety import before_each_step


@pytest.fixture(params=["one prefix", "numbered"])
def save(request, monkeypatch):
    """Saves the state `number`, with a Saver that keeps one checkpoint and has taken over the directory's."""
    monkeypatch.setattr(os, "fsync", lambda _: None)
    variables, sess = [tf.Variable(0, name=name) for name in "ab"], tf.Session()
    saver = tf.train.Saver(max_to_keep=1, sharded=True)

    def save(directory, number):
        for variable in variables:
            variable.load(number, sess)
        state = tf.train.get_checkpoint_state(directory)
        saver.recover_last_checkpoints(state.all_model_checkpoint_paths if state else [])
        saver.save(sess, directory / "net", number if request.param == "numbered" else None)

    return save


def resumed(directory):
    prefix = tf.train.latest_checkpoint(directory)
    with tf.Session(graph=tf.Graph()) as sess:
        tf.train.import_meta_graph(prefix + ".meta").restore(sess, prefix)
        return sess.run(["a:0", "b:0"])


def test_kill_at_any_step(save, tmp_path):
    directory, kills = tmp_path / "run", []
    save(directory, 1)
    with before_each_step(lambda: kills.append(shutil.copytree(directory, tmp_path / str(len(kills))))):
        save(directory, 2)
    states = [resumed(killed) for killed in kills]
    assert states == sorted(states)
    assert {tuple(state) for state in states} == {(1, 1), (2, 2)}
    for killed in kills:
        save(killed, 3)
        assert (resumed(killed), list(killed.glob(".*"))) == ([3, 3], [])


def test_full_disk_at_any_step(save, tmp_path):
    for failing_step in itertools.count():
        directory, steps = tmp_path / str(failing_step), itertools.count()

        def fail(steps=steps, failing_step=failing_step):
            if next(steps) == failing_step:
                raise OSError(errno.ENOSPC, "No space left on device")

        save(directory, 1)
        try:
            with before_each_step(fail):
                save(directory, 2)
        except tf.errors.ResourceExhaustedError:
            assert resumed(directory) in ([1, 1], [2, 2])
        else:
            assert resumed(directory) == [2, 2]
        if next(steps) <= failing_step:
            break
    assert failing_step > 10


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_write_that_the_system_refuses(save, tmp_path):
    import resource

    save(tmp_path, 1)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(tf.errors.ResourceExhaustedError):
        resource.setrlimit(resource.RLIMIT_FSIZE, (6, limits[1]))
        try:
            save(tmp_path, 2)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (resumed(tmp_path), len(os.listdir(tmp_path))) == ([1, 1], 4)


SAVE_FOREVER = """
import sys, gpugraph as tf
step = [each.assign(each + 1) for each in (tf.Variable(0, name="a"), tf.Variable(0, name="b"))]
saver, sess = tf.train.Saver(), tf.Session()
sess.run(tf.global_variables_initializer())
while True:
    number = sess.run(step)[0]
    saver.save(sess, sys.argv[1])
    print(number, flush=True)
"""


def test_real_kill(tmp_path):
    command = [sys.executable, "-c", SAVE_FOREVER, tmp_path / "net"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[3]) as process:
        numbers = [process.stdout.readline() for _ in range(3)]
        process.kill()
        last = int([*numbers, *process.stdout][-1])
    assert resumed(tmp_path) in ([last] * 2, [last + 1] * 2)
