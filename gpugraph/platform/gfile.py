"""`tf.gfile`: the functions of `files` under their older names and keywords."""

from collections.abc import Iterable, Iterator

from gpugraph.platform import files
from gpugraph.platform.files import Path


def Exists(filename: Path) -> bool:
    """Whether a file or a folder is there."""
    return files.exists(filename)


def IsDirectory(dirname: Path) -> bool:
    """Whether `dirname` is a folder."""
    return files.isdir(dirname)


def Stat(filename: Path) -> files.FileStatistics:
    """The size, age and kind of a file."""
    return files.stat(filename)


def ListDirectory(dirname: Path) -> list[str]:
    """The names in a folder, sorted."""
    return files.listdir(dirname)


def Glob(filename: Path | Iterable[Path]) -> list[str]:
    """The paths that match a pattern, or each of several."""
    return files.glob(filename)


def Walk(top: Path, in_order: bool = True) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yields each folder under `top` with its subfolders and files; parents first if `in_order`."""
    return files.walk(top, in_order)


def MkDir(dirname: Path) -> None:
    """Creates a folder, unless it exists. Its parent must exist."""
    files.mkdir(dirname)


def MakeDirs(dirname: Path) -> None:
    """Creates a folder and its parents, unless they exist."""
    files.makedirs(dirname)


def Remove(filename: Path) -> None:
    """Deletes a file."""
    files.remove(filename)


def DeleteRecursively(dirname: Path) -> None:
    """Deletes a folder and all that is in it."""
    files.rmtree(dirname)


def Copy(oldpath: Path, newpath: Path, overwrite: bool = False) -> None:
    """Copies a file."""
    files.copy(oldpath, newpath, overwrite)


def Rename(oldname: Path, newname: Path, overwrite: bool = False) -> None:
    """Moves a file or a folder."""
    files.rename(oldname, newname, overwrite)
