"""`tf.io.gfile` on the local file system. Failures are `tf.errors`."""

from __future__ import annotations

import errno
import fnmatch
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from stat import S_ISDIR
from typing import IO, Any, NamedTuple, Self

from gpugraph.formats.atomic import write_atomically
from gpugraph.formats.errors import FilePath
from gpugraph.framework import errors
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.platform.compat import as_bytes

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9.]+)://")
_WILDCARD = re.compile(r"[*?[]")


def local_path(path: FilePath) -> str:
    """Returns the path as text, without `file://`. Other schemes, such as `gs://`, are refused."""
    text = os.fsdecode(path).removeprefix("file://")
    if scheme := _SCHEME.match(text):
        message = f"File system scheme '{scheme[1]}' not implemented (file: '{text}'). Copy the file to a local disk."
        raise errors.UnimplementedError(None, None, message)
    return text


class GFile:
    """A file that is opened on first use. It takes text or bytes in any mode, and its offsets count bytes."""

    def __init__(self, name: FilePath, mode: str = "r") -> None:
        self.name = name
        self.mode = mode
        self._reader: IO[bytes] | None = None
        self._writer: IO[bytes] | None = None
        access = mode.replace("b", "")
        if access not in ("r", "w", "a", "r+", "w+", "a+"):
            raise errors.InvalidArgumentError(None, None, "Unknown file mode: use r, w or a, with + or b if needed")
        self._readable = access not in ("w", "a")
        self._writable = access != "r"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    next = __next__

    @translated_file_errors()
    def read(self, n: int = -1) -> Any:
        """Reads `n` bytes, or all the rest; decoded unless the mode is binary."""
        data = self._for_reading().read(n)
        return data if "b" in self.mode else data.decode()

    @translated_file_errors()
    def readline(self) -> Any:
        """Reads a line with its newline. In text mode carriage returns are dropped."""
        line = self._for_reading().readline()
        return line if "b" in self.mode else line.decode().replace("\r", "")

    def readlines(self) -> list[Any]:
        """Reads the remaining lines."""
        return list(self)

    @translated_file_errors()
    def write(self, file_content: bytes | str) -> None:
        """Writes bytes, or text as UTF-8."""
        if not self._writable:
            raise errors.PermissionDeniedError(None, None, "The file's mode does not allow writing")
        data = file_content if isinstance(file_content, memoryview) else as_bytes(file_content)
        if self._writer is None:
            self._writer = open(local_path(self.name), "ab" if "a" in self.mode else "wb")  # noqa: SIM115
        self._writer.write(data)

    @translated_file_errors()
    def seek(self, offset: int | None = None, whence: int = 0, position: int | None = None) -> None:
        """Moves the reading position. `position` is the old name of `offset`."""
        distance = position if offset is None else offset
        if distance is None or None not in (offset, position):
            raise TypeError("seek() takes one of offset and position")
        self._for_reading().seek(distance, whence)

    def seekable(self) -> bool:
        """Always True."""
        return True

    @translated_file_errors()
    def tell(self) -> int:
        """The reading position, or the writing position of a file that is only written."""
        if self._readable:
            return self._for_reading().tell()
        self.write(b"")
        assert self._writer is not None
        return self._writer.tell()

    def size(self) -> int:
        """The file's length in bytes."""
        self.flush()
        return stat(self.name).length

    @translated_file_errors()
    def flush(self) -> None:
        """Hands what was written to the operating system."""
        if self._writer is not None:
            self._writer.flush()

    @translated_file_errors()
    def close(self) -> None:
        """Closes the file."""
        streams = self._reader, self._writer
        self._reader = self._writer = None
        for stream in filter(None, streams):
            stream.close()

    def _for_reading(self) -> IO[bytes]:
        if not self._readable:
            raise errors.PermissionDeniedError(None, None, "The file's mode does not allow reading")
        if self._writer is not None:
            self._writer.flush()
        if self._reader is None:
            self._reader = open(local_path(self.name), "rb")  # noqa: SIM115
        return self._reader


class FileStatistics(NamedTuple):
    """What `stat` returns."""

    length: int
    mtime_nsec: int
    is_directory: bool


@translated_file_errors()
def stat(path: FilePath) -> FileStatistics:
    """The size, age and kind of a file."""
    status = os.stat(local_path(path))
    return FileStatistics(status.st_size, status.st_mtime_ns, S_ISDIR(status.st_mode))


def exists(path: FilePath) -> bool:
    """Whether a file or a directory is there."""
    return os.path.exists(local_path(path))


def isdir(path: FilePath) -> bool:
    """Whether `path` is a directory."""
    return os.path.isdir(local_path(path))


@translated_file_errors()
def listdir(path: FilePath) -> list[str]:
    """The names in a directory, sorted."""
    if not isdir(path):
        raise errors.NotFoundError(None, None, f"Could not find directory {local_path(path)}")
    return sorted(os.listdir(local_path(path)))


def glob(pattern: FilePath | Iterable[FilePath]) -> list[str]:
    """The paths that match a pattern, or each of several, sorted. Wildcards match hidden files too."""
    if not isinstance(pattern, str | bytes | os.PathLike):
        return [path for each in pattern for path in glob(each)]
    directory, name = os.path.split(local_path(pattern))
    directories = filter(isdir, glob(directory)) if _WILDCARD.search(directory) else [directory or os.curdir]
    return [os.path.join(each, match) for each in directories for match in fnmatch.filter(listdir(each), name)]


def walk(
    top: FilePath, topdown: bool = True, onerror: Callable[[errors.OpError], object] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yields each directory under `top` with its subdirectories and files, following links."""

    def report(error: OSError) -> None:
        if onerror is not None:
            onerror(errors.NotFoundError(None, None, str(error)))

    return os.walk(local_path(top), topdown, report, followlinks=True)


@translated_file_errors()
def mkdir(path: FilePath) -> None:
    """Creates a directory, unless it exists. Its parent must exist."""
    if not isdir(path):
        os.mkdir(local_path(path))


@translated_file_errors()
def makedirs(path: FilePath) -> None:
    """Creates a directory and its parents, unless they exist."""
    os.makedirs(local_path(path) or os.curdir, exist_ok=True)


@translated_file_errors()
def remove(path: FilePath) -> None:
    """Deletes a file."""
    os.remove(local_path(path))


@translated_file_errors()
def rmtree(path: FilePath) -> None:
    """Deletes a directory and all that is in it."""
    shutil.rmtree(local_path(path))


@translated_file_errors()
def copy(src: FilePath, dst: FilePath, overwrite: bool = False) -> None:
    """Copies a file."""
    shutil.copyfile(local_path(src), _destination(dst, overwrite))


@translated_file_errors()
def rename(src: FilePath, dst: FilePath, overwrite: bool = False) -> None:
    """Moves a file or a directory."""
    os.replace(local_path(src), _destination(dst, overwrite))


def read_file_to_string(filename: FilePath, binary_mode: bool = False) -> Any:
    """The whole content of a file."""
    with GFile(filename, "rb" if binary_mode else "r") as file:
        return file.read()


def write_string_to_file(filename: FilePath, file_content: bytes | str) -> None:
    """Creates or replaces a file."""
    with GFile(filename, "w") as file:
        file.write(file_content)


@translated_file_errors()
def atomic_write_string_to_file(filename: FilePath, contents: bytes | str, overwrite: bool = True) -> None:
    """Writes a file that appears whole or not at all."""
    write_atomically(_destination(filename, overwrite), as_bytes(contents))


def _destination(path: FilePath, overwrite: bool) -> str:
    if not overwrite and exists(path):
        raise FileExistsError(errno.EEXIST, "file already exists", local_path(path))
    return local_path(path)
