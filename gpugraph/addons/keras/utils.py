"""Keras's helpers for labels, batches and data files."""

from __future__ import annotations

import hashlib
import os
import tarfile
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpugraph.addons.learn.download import download
from gpugraph.formats.errors import DamagedFileError
from gpugraph.framework.error_translation import translated_file_errors


def to_categorical(y: ArrayLike, num_classes: int | None = None, dtype: DTypeLike = "float32") -> np.ndarray:
    """Class numbers as one-hot vectors, along a new last axis or in place of one of size 1."""
    labels = np.asarray(y).astype(int)
    if labels.ndim > 1 and labels.shape[-1] == 1:
        labels = labels[..., 0]
    vectors = np.zeros((*labels.shape, num_classes or labels.max() + 1), dtype)
    np.put_along_axis(vectors, labels[..., None], 1, -1)
    return vectors


def normalize(x: ArrayLike, axis: int = -1, order: int = 2) -> np.ndarray:
    """`x` with the vectors along `axis` scaled to a norm of 1. Zeros stay as they are."""
    norms = np.atleast_1d(np.linalg.norm(x, order, axis))
    return np.asarray(x) / np.expand_dims(np.where(norms == 0, 1, norms), axis)


class Sequence:
    """The base of numbered batches. A subclass defines `__len__` and `__getitem__`."""

    def __getitem__(self, index: int) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define __getitem__.")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} does not define __len__.")

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def on_epoch_end(self) -> None:
        """What a subclass does between epochs, such as shuffling."""


@translated_file_errors()
def get_file(
    fname: str,
    origin: str,
    untar: bool = False,
    md5_hash: str | None = None,
    file_hash: str | None = None,
    cache_subdir: str = "datasets",
    hash_algorithm: str = "auto",
    extract: bool = False,
    archive_format: str | None = "auto",
    cache_dir: str | None = None,
) -> str:
    """The path of a file in ~/.keras, to which it is downloaded unless it is there with the right hash.

    `extract` unpacks an archive beside it. `untar` does too, but adds ".tar.gz" to the name of the file.
    """
    if hash_algorithm not in ("auto", "md5", "sha256"):
        raise ValueError(f"The hash_algorithm must be 'auto', 'md5' or 'sha256', not {hash_algorithm!r}.")
    expected = file_hash or md5_hash
    is_sha256 = hash_algorithm == "sha256" or (hash_algorithm == "auto" and len(expected or "") == 64)

    def mismatch(path: str) -> str | None:
        if not expected:
            return None
        with open(path, "rb") as file:
            found = hashlib.file_digest(file, "sha256" if is_sha256 else "md5").hexdigest()
        return None if found == expected else f"its hash is {found}, not {expected}"

    def check(path: str) -> None:
        if reason := mismatch(path):
            raise DamagedFileError(path, reason)

    home = os.path.expanduser(cache_dir or os.environ.get("KERAS_HOME") or os.path.join("~", ".keras"))
    directory = os.path.join(home, cache_subdir)
    result = os.path.join(directory, fname)
    path = f"{result}.tar.gz" if untar else result
    if not os.path.exists(path) or mismatch(path):
        download(origin, path, None, check)
    if (untar and not os.path.exists(result)) or (extract and not untar):
        _unpack(path, directory, "tar" if untar else archive_format)
    return result


def _unpack(path: str, directory: str, archive_format: str | None) -> None:
    """No member can land outside `directory`. A file that is no archive is left alone."""
    if archive_format in ("auto", "tar") and tarfile.is_tarfile(path):
        with tarfile.open(path) as tar:
            tar.extractall(directory, filter="data")
    elif archive_format in ("auto", "zip") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            archive.extractall(directory)
