"""Finds, downloads and reads the four files of MNIST, or of a data set in its layout."""

import os

import numpy as np

from gpugraph.addons.learn.download import download
from gpugraph.formats.errors import DamagedFileError
from gpugraph.formats.idx import read_idx

DEFAULT_SOURCE_URL = "https://storage.googleapis.com/cvdf-datasets/mnist/"

# By source, because Fashion-MNIST and others publish different data under the same names.
CHECKSUMS = {
    DEFAULT_SOURCE_URL: {
        "train-images-idx3-ubyte": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "train-labels-idx1-ubyte": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "t10k-images-idx3-ubyte": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "t10k-labels-idx1-ubyte": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    }
}


def locate_split(directory: str, split: str, source_url: str) -> tuple[str, str]:
    """The paths of the images and the labels of "train" or "t10k", downloaded if need be."""
    return (
        _locate(directory, f"{split}-images-idx3-ubyte", source_url),
        _locate(directory, f"{split}-labels-idx1-ubyte", source_url),
    )


def read_split(images_path: str, labels_path: str) -> tuple[np.ndarray, np.ndarray]:
    """Reads images and their labels."""
    images = read_images(images_path)
    labels = read_labels(labels_path)
    if len(images) != len(labels):
        raise DamagedFileError(labels_path, f"holds {len(labels)} labels, but {images_path} holds {len(images)} images")
    return images, labels


def read_images(path: str) -> np.ndarray:
    """Reads bytes of shape [count, rows, columns]."""
    return _read_bytes(path, 3, "images")


def read_labels(path: str) -> np.ndarray:
    """Reads bytes of shape [count]."""
    return _read_bytes(path, 1, "labels")


def _read_bytes(path: str, rank: int, content: str) -> np.ndarray:
    array = read_idx(path)
    if array.dtype != np.uint8 or array.ndim != rank:
        found = f"{array.dtype} of shape {list(array.shape)}"
        raise DamagedFileError(path, f"holds {found}, not {content}, which are uint8 of rank {rank}")
    return array


def _locate(directory: str, name: str, source_url: str) -> str:
    # Some unzip tools restore the name stored inside the archive, which has a dot before "idx".
    spellings = name, name.replace("-idx", ".idx")
    paths = [os.path.join(directory, spelling + suffix) for spelling in spellings for suffix in (".gz", "")]
    found = next(filter(os.path.isfile, paths), None)
    if found is None:
        source = source_url.rstrip("/") + "/"
        download(f"{source}{name}.gz", paths[0], CHECKSUMS.get(source, {}).get(name), check=read_idx)
    return found or paths[0]
