"""Initializers that take a matrix from a checkpoint, and move its rows and columns to those of new vocabularies."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import as_shape
from gpugraph.framework.types import DTypeLike, Length, Operand, ShapeLike
from gpugraph.ops.array.filling import range_
from gpugraph.ops.array.joining import concat
from gpugraph.variables.initializers import TruncatedNormal, Zeros
from gpugraph.variables.slices import PartitionInfo

Initializer = Callable[..., Tensor]


def _remapping(
    new_file: Operand | None, old_file: Operand | None, offset: int, count: int, old_size: int = -1
) -> tuple[Tensor, Length]:
    """The old index of each new word, or -1; and how many have one. Without files the indices stay."""
    if new_file is None:
        return range_(offset, offset + count, dtype=dtypes.int64), count
    attrs: dict[str, Any] = {"new_vocab_offset": offset, "num_new_vocab": count, "old_vocab_size": old_size}
    indices, present = apply_op("GenerateVocabRemapping", new_file, old_file, **attrs)
    return indices, present


def load_and_remap_matrix_initializer(
    ckpt_path: Operand,
    old_tensor_name: Operand,
    new_row_vocab_size: int,
    new_col_vocab_size: int,
    old_row_vocab_size: int = -1,
    old_row_vocab_file: Operand | None = None,
    new_row_vocab_file: Operand | None = None,
    old_col_vocab_file: Operand | None = None,
    new_col_vocab_file: Operand | None = None,
    num_row_oov_buckets: int = 0,
    num_col_oov_buckets: int = 0,
    initializer: Initializer | None = None,
    max_rows_in_memory: int = -1,
) -> Initializer:
    """An initializer of a float32 matrix, which may be partitioned by rows.

    New words, and the out-of-vocabulary buckets after them, get their values from `initializer`, by default zeros.
    """
    fill = initializer or Zeros()
    if not callable(fill):
        raise TypeError(f"initializer must be callable, unlike {fill!r}.")
    for old, new in ((old_row_vocab_file, new_row_vocab_file), (old_col_vocab_file, new_col_vocab_file)):
        if (old is None) != (new is None):
            raise ValueError("An old vocabulary file and its new one must be given together.")
    if min(num_row_oov_buckets, num_col_oov_buckets) < 0:
        raise ValueError("The numbers of out-of-vocabulary buckets must not be negative.")
    whole = [new_row_vocab_size + num_row_oov_buckets, new_col_vocab_size + num_col_oov_buckets]

    def initialize(
        shape: ShapeLike, dtype: DTypeLike = dtypes.float32, partition_info: PartitionInfo | None = None
    ) -> Tensor:
        sizes = as_shape(shape).as_list()
        if dtypes.as_dtype(dtype) is not dtypes.float32:
            raise TypeError(f"Only a float32 matrix can be remapped, not one of {dtypes.as_dtype(dtype).name}.")
        if list(partition_info.full_shape if partition_info else sizes) != whole or sizes[1:] != whole[1:]:
            raise ValueError(f"The vocabularies and buckets make a matrix of {whole}, but {sizes} is not its rows.")
        offset = min(partition_info.var_offset[0] if partition_info else 0, new_row_vocab_size)
        known = min(sizes[0], new_row_vocab_size - offset)
        rows, old_rows = _remapping(new_row_vocab_file, old_row_vocab_file, offset, known, old_row_vocab_size)
        columns: Operand = convert_to_tensor([], dtypes.int64)
        old_columns: Length = new_col_vocab_size
        if new_col_vocab_file is not None:
            columns, old_columns = _remapping(new_col_vocab_file, old_col_vocab_file, 0, new_col_vocab_size)
        values = fill([known * new_col_vocab_size - old_rows * old_columns, 1])
        matrix = apply_op(
            "LoadAndRemapMatrix",
            ckpt_path,
            old_tensor_name,
            rows,
            columns,
            values,
            num_rows=known,
            num_cols=new_col_vocab_size,
            max_rows_in_memory=max_rows_in_memory,
        )
        if known < sizes[0]:
            matrix = concat([matrix, fill([sizes[0] - known, new_col_vocab_size])], 0)
        return concat([matrix, fill([sizes[0], num_col_oov_buckets])], 1) if num_col_oov_buckets else matrix

    return initialize


def load_embedding_initializer(
    ckpt_path: Operand,
    embedding_tensor_name: Operand,
    new_vocab_size: int,
    embedding_dim: int,
    old_vocab_file: Operand,
    new_vocab_file: Operand,
    old_vocab_size: int = -1,
    num_oov_buckets: int = 0,
    initializer: Initializer | None = None,
    max_rows_in_memory: int = -1,
) -> Initializer:
    """An initializer of embeddings for a new vocabulary. By default, new words get small truncated normal numbers."""
    return load_and_remap_matrix_initializer(
        ckpt_path,
        embedding_tensor_name,
        new_vocab_size,
        embedding_dim,
        old_row_vocab_size=old_vocab_size,
        old_row_vocab_file=old_vocab_file,
        new_row_vocab_file=new_vocab_file,
        num_row_oov_buckets=num_oov_buckets,
        initializer=initializer or TruncatedNormal(stddev=1 / math.sqrt(embedding_dim)),
        max_rows_in_memory=max_rows_in_memory,
    )


def load_linear_multiclass_bias_initializer(
    ckpt_path: Operand,
    bias_tensor_name: Operand,
    new_class_vocab_size: int,
    old_class_vocab_file: Operand,
    new_class_vocab_file: Operand,
    num_class_oov_buckets: int = 0,
    initializer: Initializer | None = None,
    max_rows_in_memory: int = -1,
) -> Initializer:
    """An initializer of a column of biases, for a new vocabulary of classes."""
    return load_and_remap_matrix_initializer(
        ckpt_path,
        bias_tensor_name,
        new_class_vocab_size,
        1,
        old_row_vocab_file=old_class_vocab_file,
        new_row_vocab_file=new_class_vocab_file,
        num_row_oov_buckets=num_class_oov_buckets,
        initializer=initializer,
        max_rows_in_memory=max_rows_in_memory,
    )


def load_variable_slot_initializer(
    ckpt_path: Operand,
    old_tensor_name: Operand,
    primary_partition_info: PartitionInfo | None,
    new_row_vocab_size: int,
    new_col_vocab_size: int,
    old_row_vocab_file: Operand | None = None,
    new_row_vocab_file: Operand | None = None,
    old_col_vocab_file: Operand | None = None,
    new_col_vocab_file: Operand | None = None,
    num_row_oov_buckets: int = 0,
    num_col_oov_buckets: int = 0,
    initializer: Initializer | None = None,
    max_rows_in_memory: int = -1,
) -> Initializer:
    """An initializer of an optimizer's slot, which is the same part of a matrix as its primary variable."""
    of_matrix = load_and_remap_matrix_initializer(
        ckpt_path,
        old_tensor_name,
        new_row_vocab_size,
        new_col_vocab_size,
        old_row_vocab_file=old_row_vocab_file,
        new_row_vocab_file=new_row_vocab_file,
        old_col_vocab_file=old_col_vocab_file,
        new_col_vocab_file=new_col_vocab_file,
        num_row_oov_buckets=num_row_oov_buckets,
        num_col_oov_buckets=num_col_oov_buckets,
        initializer=initializer,
        max_rows_in_memory=max_rows_in_memory,
    )
    return lambda shape, dtype=dtypes.float32, partition_info=None: of_matrix(shape, dtype, primary_partition_info)
