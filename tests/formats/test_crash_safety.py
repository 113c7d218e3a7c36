"""Interrupts a save before each of its file-system steps."""

import contextlib
import errno
import itertools
import os
import shutil

import numpy as np
import pytest

from gpugraph.formats.bundle_writer import write_bundle
from gpugraph.formats.checkpoints import checkpoint_exists
from tests.formats.support import GOLDEN, names_in, read_all

STEPS = ("fsync", "link", "remove", "replace")
FILES = ["model.data-00000-of-00001", "model.index"]


def save(directory, number):
    write_bundle(directory / "model", [("a", np.full(number, number)), ("b", np.array(number))])


def state(directory):
    if not checkpoint_exists(directory / "model"):
        return None
    return {name: array.tolist() for name, array in read_all(directory / "model").items()}


def saved(number):
    return {"a": [number] * number, "b": number}


@contextlib.contextmanager
def before_each_step(hook):
    def hooked(step):
        def run(*args):
            hook()
            return step(*args)

        return run

    with pytest.MonkeyPatch.context() as patch:
        for name in STEPS:
            patch.setattr(os, name, hooked(getattr(os, name)))
        yield


def killed_saves(directory, number):
    """Saves, and returns a copy of the directory as a kill would leave it at each step."""
    copies = []
    with before_each_step(lambda: copies.append(shutil.copytree(directory, f"{directory}-{len(copies)}"))):
        save(directory, number)
    return [directory.with_name(os.path.basename(copy)) for copy in copies]


@pytest.fixture(autouse=True, params=["hard links", "no hard links"])
def file_system(request, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "fsync", lambda _: None)  # it changes nothing that a process can see, and is slow
    if request.param == "no hard links":
        monkeypatch.setattr(os, "link", refuse)


@pytest.fixture(params=["nothing", "one shard", "two shards"])
def directory(request, tmp_path):
    directory = tmp_path / "run"
    directory.mkdir()
    if request.param == "one shard":
        save(directory, 1)
    elif request.param == "two shards":
        for path in (GOLDEN / "v2").glob("sharded.*"):
            shutil.copy(path, directory / path.name.replace("sharded", "model"))
    return directory


def test_two_kills_in_a_row_leave_a_whole_state(directory):
    old = state(directory)
    kills = killed_saves(directory, 2)
    assert (state(kills[0]), state(kills[-1])) == (old, saved(2))
    for killed in kills:
        survivor = state(killed)
        assert survivor in (old, saved(2))
        for killed_again in killed_saves(killed, 3):
            assert state(killed_again) in (survivor, saved(3))
        assert (state(killed), names_in(killed)) == (saved(3), FILES)


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()], ids=repr)
def test_failure_at_any_step_leaves_a_whole_state(directory, failure):
    old = state(directory)
    step_count = len(killed_saves(shutil.copytree(directory, directory.with_name("counted")), 2))
    for failing_step in range(step_count):
        trial = shutil.copytree(directory, directory.with_name(f"trial{failing_step}"))

        def fail(steps=itertools.count(), failing_step=failing_step):  # noqa: B008
            if next(steps) == failing_step:
                raise failure

        try:
            with before_each_step(fail):
                save(trial, 2)
        except type(failure):
            assert state(trial) in (old, saved(2))
        else:
            assert state(trial) == saved(2)


def test_failure_between_tensors_changes_nothing(directory):
    def tensors():
        yield "a", np.ones(1000)
        raise MemoryError

    before = state(directory), names_in(directory)
    with pytest.raises(MemoryError):
        write_bundle(directory / "model", tensors())
    assert (state(directory), names_in(directory)) == before
