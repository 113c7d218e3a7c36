"""The ops that load a matrix from a checkpoint whose rows and columns stood for the words of other vocabularies."""

from __future__ import annotations

import os

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.formats.checkpoints import open_checkpoint
from gpugraph.framework import dtypes
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.ops.io.checkpoints import Entry, check_stored

define(
    "GenerateVocabRemapping",
    "new_vocab_file: string, old_vocab_file: string",
    "remapping: int64, num_present: int32",
    {"new_vocab_offset": int, "num_new_vocab": int, "old_vocab_size": -1},
    shape=lambda op: [[op.attrs["num_new_vocab"]], []],
    grad=NOT_DIFFERENTIABLE,
)
define(
    "LoadAndRemapMatrix",
    "ckpt_path: string, old_tensor_name: string, row_remapping: int64, col_remapping: int64, "
    "initializing_values: float32",
    "output_matrix: float32",
    {"num_rows": int, "num_cols": int, "max_rows_in_memory": -1},
    shape=lambda op: [op.attrs["num_rows"], op.attrs["num_cols"]],
    grad=NOT_DIFFERENTIABLE,
    stateful=True,
)


def _words(file: np.ndarray, count: int) -> list[bytes]:
    """The first `count` lines of a file; with -1, all."""
    path = os.fsdecode(file.item())
    with translated_file_errors(), open(path, "rb") as stream:
        words = stream.read().splitlines()
    if count > len(words):
        raise ValueError(f"{count} words are wanted from {path}, but it has only {len(words)}")
    return words if count < 0 else words[:count]


@host_kernel("GenerateVocabRemapping")
def _generate_vocab_remapping(
    xp: Namespace,
    new_vocab_file: np.ndarray,
    old_vocab_file: np.ndarray,
    *,
    new_vocab_offset: int,
    num_new_vocab: int,
    old_vocab_size: int,
) -> tuple[np.ndarray, np.ndarray]:
    if min(new_vocab_offset, num_new_vocab) < 0:
        raise ValueError("new_vocab_offset and num_new_vocab must not be negative")
    new = _words(new_vocab_file, new_vocab_offset + num_new_vocab)[new_vocab_offset:]
    old = {word: index for index, word in enumerate(_words(old_vocab_file, old_vocab_size))}
    remapping = np.array([old.get(word, -1) for word in new], np.int64)
    return remapping, np.array(np.count_nonzero(remapping >= 0), np.int32)


@host_kernel("LoadAndRemapMatrix")
def _load_and_remap_matrix(
    xp: Namespace,
    ckpt_path: np.ndarray,
    old_tensor_name: np.ndarray,
    row_remapping: np.ndarray,
    col_remapping: np.ndarray,
    initializing_values: np.ndarray,
    *,
    num_rows: int,
    num_cols: int,
    max_rows_in_memory: int,
) -> np.ndarray:
    prefix = os.fsdecode(ckpt_path.item())
    entry = Entry(old_tensor_name.item().decode())
    with translated_file_errors():
        reader = open_checkpoint(prefix)
        check_stored(reader, prefix, [(entry, dtypes.float32)])
        stored = entry.shape_in(reader)
        if len(stored) != 2:
            raise ValueError(f"{entry.key} must be a matrix, but its shape is {list(stored)}")
        rows = row_remapping
        columns = col_remapping if col_remapping.size else np.arange(stored[1])
        if (rows.shape, columns.shape) != ((num_rows,), (num_cols,)):
            raise ValueError(f"{rows.size} rows and {columns.size} columns cannot fill a {num_rows}x{num_cols} matrix")
        if rows.max(initial=-1) >= stored[0] or columns.max(initial=-1) >= stored[1]:
            raise ValueError(f"A remapping points beyond {entry.key}, whose shape is {list(stored)}")
        is_new = (rows < 0)[:, None] | (columns < 0)
        if initializing_values.size != is_new.sum():
            raise ValueError(f"{is_new.sum()} elements need initializing_values, not {initializing_values.size}")
        matrix = np.empty((num_rows, num_cols), np.float32)
        step = max_rows_in_memory if max_rows_in_memory > 0 else max(stored[0], 1)
        for start in np.unique(rows[rows >= 0] // step) * step:
            length = min(step, stored[0] - start)
            block = Entry(entry.key, f"{stored[0]} {stored[1]} {start},{length}:-").read(reader)
            chosen = (rows >= start) & (rows < start + length)
            matrix[chosen] = block[np.ix_(rows[chosen] - start, np.maximum(columns, 0))]
    matrix[is_new] = initializing_values.ravel()
    return matrix
