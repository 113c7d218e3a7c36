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


def save(folder, number):
    write_bundle(folder / "model", [("a", np.full(number, number)), ("b", np.array(number))])


def state(folder):
    if not checkpoint_exists(folder / "model"):
        return None
    return {name: array.tolist() for name, array in read_all(folder / "model").items()}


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


def killed_saves(folder, number):
    """Saves, and returns a copy of the folder as a kill would leave it at each step."""
    copies = []
    with before_each_step(lambda: copies.append(shutil.copytree(folder, f"{folder}-{len(copies)}"))):
        save(folder, number)
    return [folder.with_name(os.path.basename(copy)) for copy in copies]


@pytest.fixture(autouse=True, params=["hard links", "no hard links"])
def file_system(request, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "fsync", lambda _: None)  # it changes nothing that a process can see, and is slow
    if request.param == "no hard links":
        monkeypatch.setattr(os, "link", refuse)


@pytest.fixture(params=["nothing", "one shard", "two shards"])
def folder(request, tmp_path):
    folder = tmp_path / "run"
    folder.mkdir()
    if request.param == "one shard":
        save(folder, 1)
    elif request.param == "two shards":
        for path in (GOLDEN / "v2").glob("sharded.*"):
            shutil.copy(path, folder / path.name.replace("sharded", "model"))
    return folder


def test_two_kills_in_a_row_leave_a_whole_state(folder):
    old = state(folder)
    kills = killed_saves(folder, 2)
    assert (state(kills[0]), state(kills[-1])) == (old, saved(2))
    for killed in kills:
        survivor = state(killed)
        assert survivor in (old, saved(2))
        for killed_again in killed_saves(killed, 3):
            assert state(killed_again) in (survivor, saved(3))
        assert (state(killed), names_in(killed)) == (saved(3), FILES)


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()], ids=repr)
def test_failure_at_any_step_leaves_a_whole_state(folder, failure):
    old = state(folder)
    step_count = len(killed_saves(shutil.copytree(folder, folder.with_name("counted")), 2))
    for failing_step in range(step_count):
        trial = shutil.copytree(folder, folder.with_name(f"trial{failing_step}"))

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


def test_failure_between_tensors_changes_nothing(folder):
    def tensors():
        yield "a", np.ones(1000)
        raise MemoryError

    before = state(folder), names_in(folder)
    with pytest.raises(MemoryError):
        write_bundle(folder / "model", tensors())
    assert (state(folder), names_in(folder)) == before
