"""Whole pipelines in one call: batches of named columns from CSV files, and of features from records."""

from __future__ import annotations

import csv
import os
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from gpugraph.formats.lines import read_lines
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant
from gpugraph.framework.dtypes import DType
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.inputs.datasets import experimental
from gpugraph.inputs.datasets.dataset import Dataset
from gpugraph.inputs.datasets.files import CsvDataset, TFRecordDataset
from gpugraph.inputs.file_patterns import names_matching
from gpugraph.inputs.parsing.examples import Feature
from gpugraph.inputs.queues.queues import as_list
from gpugraph.inputs.queues.readers import ReaderBase
from gpugraph.inputs.record_files import compression_name

_NUMBERS = (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64)  # narrowest first


def _epochs(dataset: Dataset, count: int | None, shuffle: bool, buffer_size: int, seed: int | None) -> Dataset:
    if count == 1:
        return dataset.shuffle(buffer_size, seed) if shuffle else dataset
    return (
        dataset.apply(experimental.shuffle_and_repeat(buffer_size, count, seed)) if shuffle else dataset.repeat(count)
    )


def _holds(dtype: DType, text: str) -> bool:
    try:
        if dtype.is_integer:
            return dtype.min <= int(text) <= dtype.max
        return float(text) < float(dtype.max)
    except ValueError:
        return False


def _narrowest(texts: Sequence[str]) -> DType:
    return next((dtype for dtype in _NUMBERS if texts and all(_holds(dtype, each) for each in texts)), dtypes.string)


def _selected(columns: Sequence[int | str], names: Sequence[str]) -> list[int]:
    for column in columns:
        if column not in (range(len(names)) if isinstance(column, int) else names):
            raise ValueError(f"select_columns has {column!r}, which is no name or index of the columns {list(names)}.")
    indices = sorted(each if isinstance(each, int) else names.index(each) for each in columns)
    if len(set(indices)) < len(indices):
        raise ValueError(f"select_columns has a column twice: {list(columns)}")
    return indices


def _inferred_defaults(
    rows: Sequence[Sequence[str]], width: int, indices: Sequence[int], na_value: str
) -> list[Tensor]:
    if any(len(row) != width for row in rows):
        raise ValueError(f"The columns' types cannot be inferred: not every row has {width} fields.")
    kinds = [_narrowest([row[index] for row in rows if row[index] not in ("", na_value)]) for index in indices]
    return [constant(["" if dtype is dtypes.string else 0], dtype) for dtype in kinds]


@translated_file_errors()
def make_csv_dataset(
    file_pattern: str | Sequence[str],
    batch_size: Operand,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[Operand | DType] | None = None,
    label_name: str | None = None,
    select_columns: Sequence[int | str] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
    ignore_errors: bool = False,
) -> Dataset:
    """Batches of an OrderedDict of columns, or with `label_name` pairs of that and the labels.

    Unless they are given, the names come from the header, and the types from the first `num_rows_for_inference` rows.
    """
    patterns = as_list(file_pattern)
    found = [name for pattern in patterns for name in names_matching([os.fsencode(pattern)])]
    if not found:
        raise ValueError(f"No files match {file_pattern!r}.")
    paths = found if shuffle else sorted(found)
    files = Dataset.from_tensor_slices(paths)
    files = files.shuffle(len(paths), shuffle_seed) if shuffle else files
    compression = compression_name(compression_type)

    def rows_of(path: bytes) -> Iterator[list[str]]:
        lines = (line.decode(errors="replace") + "\n" for line in read_lines(os.fsdecode(path), compression))
        return csv.reader(
            lines, delimiter=field_delim, quoting=csv.QUOTE_MINIMAL if use_quote_delim else csv.QUOTE_NONE
        )

    if column_names is None:
        if not header:
            raise ValueError("Without a header line, `column_names` must be given.")
        column_names, *others = (next(rows_of(path), []) for path in paths)
        if not column_names or any(each != column_names for each in others):
            raise ValueError(f"The files of {file_pattern!r} must all begin with the same header line.")
    if len(set(column_names)) < len(column_names):
        raise ValueError(f"Two columns have the same name: {list(column_names)}")
    selected = None if select_columns is None else _selected(select_columns, column_names)
    indices = range(len(column_names)) if selected is None else selected
    if column_defaults is None:
        rows = chain.from_iterable(islice(rows_of(path), header, None) for path in paths)
        sample = list(islice(rows, num_rows_for_inference))
        defaults: Sequence[Operand] = _inferred_defaults(sample, len(column_names), indices, na_value)
    else:
        defaults = [constant([], each) if isinstance(each, DType) else each for each in column_defaults]
    if len(defaults) != len(indices):
        raise ValueError(f"There are {len(defaults)} column_defaults for {len(indices)} columns.")
    names = [column_names[index] for index in indices]
    if label_name is not None and label_name not in names:
        raise ValueError(f"`label_name` must be one of the columns {names}, not {label_name!r}.")

    def read(path: Tensor) -> Dataset:
        records = CsvDataset(
            path, defaults, compression, None, header, field_delim, use_quote_delim, na_value, selected
        )
        return records.apply(experimental.ignore_errors()) if ignore_errors else records

    def named(*columns: Tensor) -> Any:
        features = OrderedDict(zip(names, columns, strict=True))
        return features if label_name is None else (features, features.pop(label_name))

    dataset = files.apply(experimental.parallel_interleave(read, num_parallel_reads or 1, sloppy=sloppy))
    dataset = _epochs(dataset, num_epochs, shuffle, shuffle_buffer_size, shuffle_seed)
    return dataset.batch(batch_size, drop_remainder=num_epochs is None).map(named).prefetch(prefetch_buffer_size)


def make_batched_features_dataset(
    file_pattern: Operand,
    batch_size: Operand,
    features: Mapping[str, Feature],
    reader: Callable[..., Dataset] = TFRecordDataset,
    label_key: str | None = None,
    reader_args: Sequence[Any] | None = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    reader_num_threads: int | None = None,
    parser_num_threads: int | None = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Dataset:
    """Batches of the features of Examples, which `reader(filename, *reader_args)` reads; with `label_key`, pairs."""
    if ReaderBase in getattr(reader, "__mro__", ()):
        raise TypeError("`reader` must make a dataset, as tf.data.TFRecordDataset does, not read from a queue.")
    if label_key and label_key not in features:
        raise ValueError(f"`label_key` must be one of the features {list(features)}, not {label_key!r}.")

    def read(path: Tensor) -> Dataset:
        return reader(path, *(reader_args or ()))

    dataset = Dataset.list_files(file_pattern, shuffle, shuffle_seed)
    dataset = dataset.apply(experimental.parallel_interleave(read, reader_num_threads or 1, sloppy=sloppy_ordering))
    if dataset.output_types == (dtypes.string, dtypes.string):
        dataset = dataset.map(lambda key, value: value)
    dataset = _epochs(dataset, num_epochs, shuffle, shuffle_buffer_size, shuffle_seed)
    dataset = dataset.batch(batch_size, drop_remainder=drop_final_batch or num_epochs is None)
    dataset = dataset.apply(experimental.parse_example_dataset(features, parser_num_threads or 2))
    if label_key:
        dataset = dataset.map(lambda parsed: (parsed, parsed.pop(label_key)))
    return dataset.prefetch(prefetch_buffer_size)


def read_batch_features(
    file_pattern: Operand,
    batch_size: Operand,
    features: Mapping[str, Feature],
    reader: Callable[..., Dataset] = TFRecordDataset,
    reader_args: Sequence[Any] | None = None,
    randomize_input: bool = True,
    num_epochs: int | None = None,
    capacity: int = 10000,
) -> dict[str, Any]:
    """The next batch of `make_batched_features_dataset`, from a one-shot iterator."""
    dataset = make_batched_features_dataset(
        file_pattern, batch_size, features, reader, None, reader_args, num_epochs, randomize_input, capacity
    )
    return dataset.make_one_shot_iterator().get_next()
