"""Lists the tensors of a checkpoint, with their shapes, dtypes and sizes."""

from __future__ import annotations

import argparse
import math
import os
import sys
from collections.abc import Mapping, Sequence

from gpugraph.cli.output import printable, table
from gpugraph.formats import protos
from gpugraph.formats.checkpoints import open_checkpoint, prefix_of
from gpugraph.formats.reader import StoredTensor
from gpugraph.formats.tensors import numpy_dtype
from gpugraph.framework import errors
from gpugraph.training.saving.checkpoint_reading import prefix_in
from gpugraph.training.saving.saved_model import contains_saved_model, variables_prefix


def main(argv: Sequence[str]) -> int:
    """Print the list. Returns 2 if the checkpoint cannot be read."""
    parser = argparse.ArgumentParser(prog="gpugraph inspect", description=__doc__)
    parser.add_argument(
        "checkpoint",
        help="its prefix, one of its files, a directory (for the latest checkpoint) or a SavedModel's directory",
    )
    try:
        prefix = _prefix(parser.parse_args(argv).checkpoint)
        tensors = open_checkpoint(prefix).tensors
    except (OSError, ValueError, errors.OpError) as error:
        print(f"gpugraph inspect: {error}", file=sys.stderr)
        return 2
    print(printable(prefix), report(tensors), sep="\n")
    return 0


def _prefix(path: str) -> str:
    if contains_saved_model(path):
        return variables_prefix(path)
    return prefix_of(path) if os.path.isfile(path) else prefix_in(path)


def report(tensors: Mapping[str, StoredTensor]) -> str:
    """A row for each tensor, and the totals."""
    rows = [["name", "shape", "dtype", "values", "size"]]
    values = 0
    size = 0
    for name, (number, shape) in sorted(tensors.items()):
        count = math.prod(shape)
        dtype, element_size = _describe(number)
        values = values + count
        size = size + count * element_size
        rows.append([name, str(list(shape)), dtype, f"{count:,}", _size(count * element_size) if element_size else "?"])
    return f"{table(rows)}\nTensors: {len(tensors):,}. Values: {values:,}. Size: {_size(size)}."


def _describe(number: int) -> tuple[str, int]:
    """A DataType's name, and the bytes of one value, or 0 where they vary."""
    try:
        dtype = numpy_dtype(number)
    except TypeError:
        name = protos.DataType.Name(number) if number in protos.DataType.values() else f"type {number}"
        return name.removeprefix("DT_").lower(), 0
    return ("string", 0) if dtype.hasobject else ((dtype.names or [dtype.name])[0], dtype.itemsize)


def _size(size: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size >> shift:
            return f"{size / (1 << shift):.1f} {unit}"
    return f"{size} B"
