"""Reads the tensors of a checkpoint, with no graph."""

from __future__ import annotations

import math
import os
import re

import numpy as np

from gpugraph.formats import protos
from gpugraph.formats.checkpoints import checkpoint_exists, open_checkpoint
from gpugraph.formats.errors import FilePath
from gpugraph.framework import errors
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.training.saving.checkpoint_files import latest_checkpoint


class CheckpointReader:
    """Lists and reads the tensors of the V1 or V2 checkpoint with a prefix."""

    @translated_file_errors()
    def __init__(self, filepattern: FilePath) -> None:
        self._prefix = os.fsdecode(filepattern)
        self._reader = open_checkpoint(self._prefix)

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        """Whether there is a tensor of this name."""
        return _text(tensor_str) in self._reader.tensors

    @translated_file_errors()
    def get_tensor(self, tensor_str: str | bytes) -> np.ndarray | np.generic | bytes:
        """A tensor's value, with the parts of a partitioned variable put together."""
        name = _text(tensor_str)
        if not self.has_tensor(name):
            raise errors.NotFoundError(None, None, f"Key {name} not found in checkpoint {self._prefix}")
        try:
            return self._reader.read(name)[()]
        except TypeError as error:
            raise errors.UnimplementedError(None, None, f"Key {name} of checkpoint {self._prefix}: {error}") from None

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        """The shape of each tensor."""
        return {name: list(stored.shape) for name, stored in self._reader.tensors.items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        """The dtype of each tensor."""
        return {name: as_dtype(stored.dtype) for name, stored in self._reader.tensors.items()}

    def debug_string(self) -> bytes:
        """A line for each tensor, with its name, type and shape."""
        return "".join(
            f"{name} ({protos.DataType.Name(dtype)}) [{','.join(map(str, shape))}]\n"
            for name, (dtype, shape) in self._reader.tensors.items()
        ).encode()


def new_checkpoint_reader(filepattern: FilePath) -> CheckpointReader:
    """A reader for the checkpoint with this prefix."""
    return CheckpointReader(filepattern)


def _text(name: str | bytes) -> str:
    return name if isinstance(name, str) else name.decode()


def prefix_in(ckpt_dir_or_file: FilePath) -> str:
    """The prefix itself or, given a directory, that of its latest checkpoint."""
    path = os.fsdecode(ckpt_dir_or_file)
    if not os.path.isdir(path):
        return path
    latest = latest_checkpoint(path)
    if latest:
        return latest
    if checkpoint_exists(path):
        return path
    raise ValueError(f"The directory {path} has no 'checkpoint' file that names a checkpoint.")


def load_checkpoint(ckpt_dir_or_file: FilePath) -> CheckpointReader:
    """A reader for a prefix, or for a directory's latest checkpoint."""
    return CheckpointReader(prefix_in(ckpt_dir_or_file))


def list_variables(ckpt_dir_or_file: FilePath) -> list[tuple[str, list[int]]]:
    """The name and shape of each tensor in a checkpoint, sorted by name."""
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: FilePath, name: str) -> np.ndarray | np.generic | bytes:
    """The value of one tensor in a checkpoint."""
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def print_tensors_in_checkpoint_file(
    file_name: FilePath,
    tensor_name: str | None,
    all_tensors: bool,
    all_tensor_names: bool = False,
    count_exclude_pattern: str = "",
) -> None:
    """Print one tensor, all of them, all names, or else a list with shapes; then the number of values."""
    reader = CheckpointReader(file_name)
    shapes = reader.get_variable_to_shape_map()
    if all_tensors or all_tensor_names or tensor_name:
        for name in sorted(shapes) if all_tensors or all_tensor_names else [tensor_name or ""]:
            print("tensor_name: ", name)
            if all_tensors or not all_tensor_names:
                print(reader.get_tensor(name))
    else:
        print(reader.debug_string().decode())
    counted = (name for name in shapes if not (count_exclude_pattern and re.search(count_exclude_pattern, name)))
    print("# Total number of params:", sum(math.prod(shapes[name]) for name in counted))


def contrib_list_variables(checkpoint_dir: FilePath) -> list[tuple[str, list[int]]]:
    """`list_variables`, with contrib's parameter name."""
    return list_variables(checkpoint_dir)


def contrib_load_variable(checkpoint_dir: FilePath, name: str) -> np.ndarray | np.generic | bytes:
    """`load_variable`, with contrib's parameter name."""
    return load_variable(checkpoint_dir, name)


def contrib_load_checkpoint(filepattern: FilePath) -> CheckpointReader:
    """`load_checkpoint`, with contrib's parameter name."""
    return load_checkpoint(filepattern)
