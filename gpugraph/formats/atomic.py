"""Writes files that appear whole or not at all, whenever the process dies or the disk fills."""

import contextlib
import os
import re
import sys
import time
from typing import BinaryIO, Self

from gpugraph.formats.errors import StrPath

if sys.platform != "win32":
    import fcntl

_TEMPORARY_NAME = re.compile(r"\.gpugraph-[0-9a-f]{16}\.tmp")
_ABANDONED_AFTER_SECONDS = 3600


class StagedFile:
    """A temporary file in `directory`, removed on leaving the `with` block unless it has been published.

    It is locked while it lives, which tells it apart from one that a killed process left behind.
    """

    def __init__(self, directory: str) -> None:
        while True:
            self.path = os.path.join(directory, f".gpugraph-{os.urandom(8).hex()}.tmp")
            self.file: BinaryIO = open(self.path, "xb")  # noqa: SIM115
            with contextlib.suppress(OSError):  # some network file systems have no locks
                _lock(self.file, wait=True)
            if os.path.exists(self.path):
                return
            self.file.close()  # another writer's sweep came between the creation and the lock

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # What matters was synced. On a full disk, closing would only repeat the error that is on its way up.
        with contextlib.suppress(OSError):
            self.file.close()
        with contextlib.suppress(OSError):
            os.remove(self.path)

    def sync(self) -> None:
        """Puts what was written on the disk. Call it before `publish`."""
        self.file.flush()
        os.fsync(self.file.fileno())

    def publish(self, path: StrPath) -> None:
        """Gives the file its real name, in place of any file of that name."""
        if sys.platform == "win32":
            self.file.close()  # Windows does not rename open files
        os.replace(self.path, path)
        sync_directory(directory_of(path))


def write_atomically(path: StrPath, content: bytes) -> None:
    """Creates or replaces the file at `path`, and creates its directories."""
    with StagedFile(prepare_directory(path)) as staged:
        staged.file.write(content)
        staged.sync()
        staged.publish(path)


def directory_of(path: StrPath) -> str:
    """Returns the directory that holds `path`, which is `.` for a bare name."""
    return os.path.dirname(path) or os.curdir


def prepare_directory(path: StrPath) -> str:
    """Creates the directory of `path`, removes the temporary files that killed writers left in it, and returns it."""
    directory = directory_of(path)
    os.makedirs(directory, exist_ok=True)
    for name in filter(_TEMPORARY_NAME.fullmatch, os.listdir(directory)):
        with contextlib.suppress(OSError):  # gone already, in use, or another user's
            _remove_if_abandoned(os.path.join(directory, name))
    return directory


def start_writeback(file: BinaryIO, size: int) -> None:
    """Asks the disk to begin on the last `size` bytes written, so that the sync at the end has little to wait for."""
    if sys.platform == "linux":  # there this advice starts the writing, and drops no page that still needs it
        with contextlib.suppress(OSError):
            os.posix_fadvise(file.fileno(), file.tell() - size, size, os.POSIX_FADV_DONTNEED)


def sync_directory(directory: str) -> None:
    """Puts a directory's names on the disk, so that renames keep their order through a power cut."""
    with contextlib.suppress(OSError):  # Windows and some network file systems cannot
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _lock(file: BinaryIO, *, wait: bool) -> None:
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove_if_abandoned(path: str) -> None:
    if sys.platform == "win32":
        os.remove(path)  # refused while its writer has it open
        return
    with open(path, "r+b") as file:
        try:
            _lock(file, wait=False)
        except BlockingIOError:
            return
        except OSError:  # no locks here, so only its age tells
            if time.time() - os.path.getmtime(path) < _ABANDONED_AFTER_SECONDS:
                return
        os.remove(path)
