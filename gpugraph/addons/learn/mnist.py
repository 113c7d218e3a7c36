"""The MNIST loaders of TF's tutorials and of Keras."""

from __future__ import annotations

import os
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpugraph.addons.learn import mnist_files
from gpugraph.addons.learn.mnist_files import DEFAULT_SOURCE_URL
from gpugraph.formats.errors import DamagedFileError, FilePath
from gpugraph.framework import dtypes
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.framework.types import DTypeLike
from gpugraph.ops.random.sampling import get_seed
from gpugraph.platform import files

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_CLASSES = 10
_FAKE_EXAMPLES = 10000
_FAKE_PIXELS = 784


class DataSet:
    """Images and labels, served in shuffled batches.

    Programs replace the data through `_images`, `_labels` and `_num_examples`, so those are TF's names.
    """

    def __init__(
        self,
        images: Any,
        labels: Any,
        fake_data: bool = False,
        one_hot: bool = False,
        dtype: DTypeLike = dtypes.float32,
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        # With no seed at all, TF reseeds NumPy from the system, which undoes the program's own np.random.seed.
        graph_seed, own_seed = get_seed(seed)
        if graph_seed is not None:
            np.random.seed(graph_seed if seed is None else own_seed)
        dtype = dtypes.as_dtype(dtype).base_dtype
        if dtype not in (dtypes.uint8, dtypes.float32):
            raise TypeError(f"MNIST's images come as uint8 or float32, not as {dtype!r}.")
        if not fake_data:
            if len(images) != len(labels):
                raise AssertionError(f"images.shape: {images.shape} labels.shape: {labels.shape}")
            if reshape:
                if images.ndim != 4 or images.shape[3] != 1:
                    raise AssertionError(f"reshape=True needs [count, rows, columns, 1], not {list(images.shape)}")
                images = images.reshape(len(images), images.shape[1] * images.shape[2])
            if dtype == dtypes.float32:
                images = np.multiply(images, 1 / 255, dtype=np.float32, casting="unsafe")
        self.one_hot = one_hot
        self._images = images
        self._labels = labels
        self._num_examples = _FAKE_EXAMPLES if fake_data else len(images)
        self._epochs_completed = self._index_in_epoch = 0

    @property
    def images(self) -> np.ndarray:
        """All the images, in the order of the current epoch."""
        return self._images

    @property
    def labels(self) -> np.ndarray:
        """All the labels, in the order of the current epoch."""
        return self._labels

    @property
    def num_examples(self) -> int:
        """How many images there are."""
        return self._num_examples

    @property
    def epochs_completed(self) -> int:
        """How many times the batches have run past the last image."""
        return self._epochs_completed

    def next_batch(self, batch_size: int, fake_data: bool = False, shuffle: bool = True) -> tuple[ArrayLike, ArrayLike]:
        """The next images and labels. A batch at the end of an epoch is filled from the start of the next."""
        if fake_data:
            label = [1] + [0] * (_CLASSES - 1) if self.one_hot else 0
            return [[1] * _FAKE_PIXELS] * batch_size, [label] * batch_size
        if shuffle and self._epochs_completed == self._index_in_epoch == 0:
            self._shuffle()
        excess = self._index_in_epoch + batch_size - self._num_examples
        if excess <= 0:
            return self._take(batch_size)
        images, labels = self._take(batch_size - excess)
        self._epochs_completed += 1
        self._index_in_epoch = 0
        if shuffle:
            self._shuffle()
        more_images, more_labels = self._take(excess)
        return np.concatenate([images, more_images]), np.concatenate([labels, more_labels])

    def _take(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(self._index_in_epoch, self._index_in_epoch + count)
        self._index_in_epoch += count
        return self._images[rows], self._labels[rows]

    def _shuffle(self) -> None:
        order = np.random.permutation(self._num_examples)
        self._images = self._images[order]
        self._labels = self._labels[order]


class Datasets(NamedTuple):
    """The three splits of a data set."""

    train: DataSet
    validation: DataSet
    test: DataSet


@translated_file_errors()
def read_data_sets(
    train_dir: FilePath,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: DTypeLike = dtypes.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str | None = DEFAULT_SOURCE_URL,
) -> Datasets:
    """Reads MNIST from `train_dir`, downloading the files it lacks. The first training images are for validation."""
    if fake_data:
        return Datasets(*(DataSet([], [], True, one_hot, dtype, seed=seed) for _ in Datasets._fields))

    def read(split: str) -> tuple[np.ndarray, np.ndarray]:
        paths = mnist_files.locate_split(files.local_path(train_dir), split, source_url or DEFAULT_SOURCE_URL)
        for path in paths:
            print("Extracting", path)
        images, labels = mnist_files.read_split(*paths)
        return images[..., np.newaxis], _one_hot_labels(paths[1], labels, _CLASSES) if one_hot else labels

    (images, labels) = read("train")
    test = read("t10k")
    if not 0 <= validation_size <= len(images):
        raise ValueError(
            f"validation_size is {validation_size}, but must lie between 0 and {len(images)}, the number of images."
        )
    train = images[validation_size:], labels[validation_size:]
    validation = images[:validation_size], labels[:validation_size]
    return Datasets(*(DataSet(*split, False, one_hot, dtype, reshape, seed) for split in (train, validation, test)))


def load_mnist(train_dir: FilePath = "MNIST-data") -> Datasets:
    """`read_data_sets` with its defaults."""
    return read_data_sets(train_dir)


@translated_file_errors()
def extract_images(f: IO[bytes] | files.GFile) -> np.ndarray:
    """The images of an open IDX file, of shape [count, rows, columns, 1]."""
    print("Extracting", f.name)
    return mnist_files.read_images(files.local_path(f.name))[..., np.newaxis]


@translated_file_errors()
def extract_labels(f: IO[bytes] | files.GFile, one_hot: bool = False, num_classes: int = _CLASSES) -> np.ndarray:
    """The labels of an open IDX file."""
    print("Extracting", f.name)
    labels = mnist_files.read_labels(files.local_path(f.name))
    return _one_hot_labels(os.fsdecode(f.name), labels, num_classes) if one_hot else labels


def dense_to_one_hot(labels_dense: np.ndarray, num_classes: int) -> np.ndarray:
    """A float64 row for each label, with a one in the label's column."""
    rows = np.zeros((len(labels_dense), num_classes))
    rows[np.arange(len(rows)), labels_dense.ravel()] = 1
    return rows


def _one_hot_labels(path: str, labels: np.ndarray, num_classes: int) -> np.ndarray:
    if labels.max(initial=0) >= num_classes:
        raise DamagedFileError(path, f"holds the label {labels.max()}, but one_hot has {num_classes} classes")
    return dense_to_one_hot(labels, num_classes)


@translated_file_errors()
def load_data(path: FilePath = "mnist.npz") -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    """Keras's loader: `(x_train, y_train), (x_test, y_test)`, as bytes.

    It reads the archive `path` in ~/.keras/datasets if there is one; otherwise the IDX files in the directory `mnist`
    beside it, which it downloads if need be.
    """
    home = os.environ.get("KERAS_HOME") or os.path.expanduser(os.path.join("~", ".keras"))
    archive = os.path.join(home, "datasets", files.local_path(path))
    if os.path.exists(archive):
        return _read_keras_archive(archive)
    directory = os.path.join(os.path.dirname(archive), "mnist")
    located = (
        mnist_files.locate_split(directory, split, mnist_files.DEFAULT_SOURCE_URL) for split in ("train", "t10k")
    )
    return tuple(mnist_files.read_split(*paths) for paths in located)


def _read_keras_archive(path: str) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    import zipfile
    import zlib

    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            return (arrays["x_train"], arrays["y_train"]), (arrays["x_test"], arrays["y_test"])
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
        raise DamagedFileError(path, f"not Keras's MNIST archive ({error}). Delete it to download the data.") from None
