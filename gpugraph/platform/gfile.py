"""`tf.gfile`: the functions of `files` under their older names and keywords."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from gpugraph.formats.errors import FilePath
from gpugraph.platform import files


def Exists(filename: FilePath) -> bool:
    """Whether a file or a directory is there."""
    return files.exists(filename)


def IsDirectory(dirname: FilePath) -> bool:
    """Whether `dirname` is a directory."""
    return files.isdir(dirname)


def Stat(filename: FilePath) -> files.FileStatistics:
    """The size, age and kind of a file."""
    return files.stat(filename)


def ListDirectory(dirname: FilePath) -> list[str]:
    """The names in a directory, sorted."""
    return files.listdir(dirname)


def Glob(filename: FilePath | Iterable[FilePath]) -> list[str]:
    """The paths that match a pattern, or each of several."""
    return files.glob(filename)


def Walk(top: FilePath, in_order: bool = True) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yields each directory under `top` with its subdirectories and files; parents first if `in_order`."""
    return files.walk(top, in_order)


def MkDir(dirname: FilePath) -> None:
    """Creates a directory, unless it exists. Its parent must exist."""
    files.mkdir(dirname)


def MakeDirs(dirname: FilePath) -> None:
    """Creates a directory and its parents, unless they exist."""
    files.makedirs(dirname)


def Remove(filename: FilePath) -> None:
    """Deletes a file."""
    files.remove(filename)


def DeleteRecursively(dirname: FilePath) -> None:
    """Deletes a directory and all that is in it."""
    files.rmtree(dirname)


def Copy(oldpath: FilePath, newpath: FilePath, overwrite: bool = False) -> None:
    """Copies a file."""
    files.copy(oldpath, newpath, overwrite)


def Rename(oldname: FilePath, newname: FilePath, overwrite: bool = False) -> None:
    """Moves a file or a directory."""
    files.rename(oldname, newname, overwrite)
