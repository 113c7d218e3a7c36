import errno
import os
import subprocess
import sys

import pytest

from gpugraph.formats import atomic
from gpugraph.formats.atomic import StagedFile, write_atomically
from tests.formats.support import GOLDEN, names_in


def test_next_write_removes_what_a_dead_process_left_and_nothing_else(tmp_path):
    die = "import os, sys; from gpugraph.formats.atomic import StagedFile; f = StagedFile(sys.argv[1]); os._exit(0)"
    subprocess.check_call([sys.executable, "-c", die, tmp_path], cwd=GOLDEN.parents[2])
    assert len(names_in(tmp_path)) == 1
    (tmp_path / "notes.tmp").touch()
    with StagedFile(str(tmp_path)) as in_use:
        write_atomically(tmp_path / "file", b"new")
        assert names_in(tmp_path) == [os.path.basename(in_use.path), "file", "notes.tmp"]
    assert names_in(tmp_path) == ["file", "notes.tmp"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows needs no locks")
def test_without_locks_only_old_temporary_files_are_removed(tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(atomic.fcntl, "flock", no_locks)
    with StagedFile(str(tmp_path)) as recent, StagedFile(str(tmp_path)) as old:
        os.utime(old.path, (0, 0))
        write_atomically(tmp_path / "file", b"new")
        assert names_in(tmp_path) == [os.path.basename(recent.path), "file"]


def test_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.chdir(tmp_path)
    write_atomically("file", b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_atomically("file", b"new")
    assert names_in(tmp_path) == ["file"]
    assert (tmp_path / "file").read_bytes() == b"old"
