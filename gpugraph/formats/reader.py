"""What the readers of V1 and V2 checkpoints share: the list of tensors, and putting slices together."""

import abc
from typing import NamedTuple

import numpy as np

from gpugraph.formats.errors import DamagedFileError
from gpugraph.formats.slices import WHOLE_AXIS, Box, Extents, check_disjoint
from gpugraph.formats.tensors import numpy_dtype


class StoredTensor(NamedTuple):
    """The DataType number and full shape of a tensor in a checkpoint."""

    dtype: int
    shape: tuple[int, ...]


class CheckpointReader(abc.ABC):
    """Lists a checkpoint's `tensors` by name and reads them on demand. It keeps no file open; threads may share it."""

    def __init__(self, path: str) -> None:
        self.tensors: dict[str, StoredTensor] = {}
        self._path = path
        self._slices: dict[str, list[Extents]] = {}

    def read(self, name: str, extents: Extents | None = None) -> np.ndarray:
        """Returns a new array with a tensor, or the part of it that `extents` select, however it was partitioned.

        Raises KeyError for an unknown name, TypeError for a type that arrays cannot hold, and ValueError for extents
        that do not fit.
        """
        number, shape = self.tensors[name]
        dtype = numpy_dtype(number)
        wanted = Box.of((WHOLE_AXIS,) * len(shape) if extents is None else extents, shape)
        try:
            return self._assemble(name, wanted, dtype)
        except DamagedFileError:
            raise
        except ValueError as error:
            raise DamagedFileError(self._path, f"tensor {name!r}: {error}") from None

    def _assemble(self, name: str, wanted: Box, dtype: np.dtype) -> np.ndarray:
        stored = [(extents, Box.of(extents, self.tensors[name].shape)) for extents in self._slices[name]]
        needed = [(extents, box) for extents, box in stored if box.overlap(wanted).size]
        if len(needed) > 1:
            check_disjoint([box for _, box in needed])
        if sum(box.overlap(wanted).size for _, box in needed) != wanted.size:
            raise ValueError("some of its slices are not in the checkpoint")
        self._check_sizes(name, needed)
        if len(needed) == 1 and needed[0][1] == wanted:
            return self._read_slice(name, *needed[0])
        array = np.empty(wanted.shape, dtype)
        for extents, box in needed:
            overlap = box.overlap(wanted)
            array[overlap.index_in(wanted)] = self._read_slice(name, extents, box)[overlap.index_in(box)]
        return array

    @abc.abstractmethod
    def _check_sizes(self, name: str, slices: list[tuple[Extents, Box]]) -> None:
        """Raises if the files are too small to hold these slices. Nothing has been allocated yet."""

    @abc.abstractmethod
    def _read_slice(self, name: str, extents: Extents, box: Box) -> np.ndarray:
        """Returns one stored slice."""
