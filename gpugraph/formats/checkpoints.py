"""Finds, opens and deletes the files of a checkpoint prefix, V2 or V1. A prefix is literal, never a glob pattern."""

import contextlib
import errno
import os
import re

from gpugraph.formats.atomic import directory_of
from gpugraph.formats.bundle import BundleReader, index_path
from gpugraph.formats.errors import StrPath
from gpugraph.formats.reader import CheckpointReader
from gpugraph.formats.v1_checkpoint import V1Reader

_SHARD_SUFFIX = r"\.data-\d{5,}-of-\d{5,}"
_FILE_OF_A_PREFIX = re.compile(rf"(.+)(?:\.index|\.meta|{_SHARD_SUFFIX})", re.DOTALL)
# The one pattern understood: TensorFlow names a sharded V1 checkpoint "model-?????-of-00002".
_V1_PATTERN = re.compile(r"(.*)-\?{5}-of-(\d{5}|\?{5})", re.DOTALL)


def open_checkpoint(prefix: StrPath) -> CheckpointReader:
    """Returns a reader. If there is no such checkpoint, the FileNotFoundError says what to pass instead, if it can."""
    prefix = os.fspath(prefix)
    if os.path.isfile(index_path(prefix)):
        return BundleReader(prefix)
    if paths := _v1_files(prefix):
        return V1Reader(paths)
    raise FileNotFoundError(errno.ENOENT, explain_absence(prefix), prefix)


def checkpoint_exists(prefix: StrPath) -> bool:
    """Tells whether `prefix` names a checkpoint, without reading it."""
    return os.path.isfile(index_path(prefix)) or bool(_v1_files(os.fspath(prefix)))


def checkpoint_files(prefix: StrPath, meta_suffix: str = "meta") -> list[str]:
    """Returns the files of a checkpoint that exist: the index, the data, then the meta graph."""
    prefix = os.fspath(prefix)
    index = index_path(prefix)
    # Beside a V2 checkpoint, a file named just like the prefix is the user's own.
    data = [index, *shard_files(prefix)] if os.path.isfile(index) else _v1_files(prefix) + shard_files(prefix)
    return list(filter(os.path.isfile, [*data, meta_graph_path(prefix, meta_suffix)]))


def delete_checkpoint(prefix: StrPath, meta_suffix: str = "meta") -> None:
    """Deletes a checkpoint's files. The index goes first, so a half-deleted checkpoint does not seem to exist."""
    for path in checkpoint_files(prefix, meta_suffix):
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)


def prefix_of(path: str) -> str:
    """Returns the prefix of the checkpoint that a file is part of. A V1 checkpoint's file is its own."""
    part = _FILE_OF_A_PREFIX.fullmatch(path)
    return part[1] if part else path


def meta_graph_path(prefix: StrPath, meta_suffix: str = "meta") -> str:
    """Returns the path of the meta graph that goes with a checkpoint."""
    pattern = _V1_PATTERN.fullmatch(os.fspath(prefix))
    return f"{pattern[1] if pattern else os.fspath(prefix)}.{meta_suffix}"


def shard_files(prefix: StrPath) -> list[str]:
    """Returns the `prefix.data-*` files, whether or not an index points to them."""
    return _files_with_suffix(os.fspath(prefix), _SHARD_SUFFIX)


def _v1_files(prefix: str) -> list[str]:
    if pattern := _V1_PATTERN.fullmatch(prefix):
        return _files_with_suffix(pattern[1], r"-\d{5}-of-" + pattern[2].replace("?", r"\d"))
    return [prefix] if os.path.isfile(prefix) and not _FILE_OF_A_PREFIX.fullmatch(prefix) else []


def _files_with_suffix(prefix: str, suffix_pattern: str) -> list[str]:
    stem = os.path.basename(prefix)
    try:
        names = os.listdir(directory_of(prefix))
    except (FileNotFoundError, NotADirectoryError):
        return []
    suffixes = (name[len(stem) :] for name in names if name.startswith(stem))
    return sorted(prefix + suffix for suffix in suffixes if re.fullmatch(suffix_pattern, suffix))


def explain_absence(prefix: str) -> str:
    """Says what to pass in place of a prefix that names no checkpoint."""
    if part := _FILE_OF_A_PREFIX.fullmatch(prefix):
        return f"Pass the checkpoint's prefix, {part[1]!r}, not one of its files"
    if shard_files(prefix):
        return "The checkpoint has data but its .index file is missing"
    is_directory = os.path.isdir(prefix)
    indexes = _files_with_suffix(os.path.join(prefix, "") if is_directory else prefix, r".*\.index")
    if not indexes:
        return "No such checkpoint"
    newest = max(indexes, key=os.path.getmtime).removesuffix(".index")
    if is_directory:
        return f"Pass a checkpoint's prefix, such as {newest!r}, not its directory"
    return f"No such checkpoint (there is {newest!r})"
