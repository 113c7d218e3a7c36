"""The datasets that read files, and their writer. They choose their buffers themselves, whatever size is asked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType, int64, string
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.inputs.datasets import structure
from gpugraph.inputs.datasets.arguments import as_int64
from gpugraph.inputs.datasets.dataset import Dataset, DatasetV1Adapter, DatasetV2, made_by
from gpugraph.inputs.datasets.experimental import parallel_interleave
from gpugraph.inputs.datasets.structure import TensorSpec
from gpugraph.ops.array.shapes import reshape

_STRING = TensorSpec([], string)


def _compression(compression_type: Operand | None) -> Tensor:
    return convert_to_tensor("" if compression_type is None else compression_type, string, "compression_type")


def _buffer_size(buffer_size: Operand | None) -> Tensor:
    return as_int64(buffer_size=0 if buffer_size is None else buffer_size)[0]


def _each_file(
    filenames: Operand | Dataset, num_parallel_reads: Operand | None, read: Callable[[Tensor], Dataset]
) -> Dataset:
    if not isinstance(filenames, DatasetV2):
        names = reshape(convert_to_tensor(filenames, string), [-1], name="flat_filenames")
        filenames = made_by("TensorSliceDataset", _STRING, [names])
    elif not (isinstance(filenames.element_spec, TensorSpec) and _STRING.is_compatible_with(filenames.element_spec)):
        raise TypeError(f"`filenames` must be a dataset of scalar strings, not {filenames!r}.")
    if num_parallel_reads is None:
        return filenames.flat_map(read)
    return filenames.apply(parallel_interleave(read, num_parallel_reads))


class _StringFiles(DatasetV1Adapter):
    _op_type: str

    def __init__(
        self,
        filenames: Operand | Dataset,
        compression_type: Operand | None = None,
        buffer_size: Operand | None = None,
        num_parallel_reads: Operand | None = None,
    ) -> None:
        def read(name: Tensor) -> Dataset:
            return made_by(self._op_type, _STRING, name, _compression(compression_type), _buffer_size(buffer_size))

        super().__init__(_each_file(filenames, num_parallel_reads, read))


class TextLineDataset(_StringFiles):
    """The lines of text files, without their ends. With `num_parallel_reads`, that many files take turns."""

    _op_type = "TextLineDataset"


class TFRecordDataset(_StringFiles):
    """The records of TFRecord files. With `num_parallel_reads`, that many files take turns."""

    _op_type = "TFRecordDataset"


class FixedLengthRecordDataset(DatasetV1Adapter):
    """The records of `record_bytes` each that lie between the header and the footer of some files."""

    def __init__(
        self,
        filenames: Operand | Dataset,
        record_bytes: Operand,
        header_bytes: Operand | None = None,
        footer_bytes: Operand | None = None,
        buffer_size: Operand | None = None,
        compression_type: Operand | None = None,
        num_parallel_reads: Operand | None = None,
    ) -> None:
        header, footer = (0 if size is None else size for size in (header_bytes, footer_bytes))

        def read(name: Tensor) -> Dataset:
            sizes = as_int64(header_bytes=header, record_bytes=record_bytes, footer_bytes=footer)
            settings = *sizes, _buffer_size(buffer_size), _compression(compression_type)
            return made_by("FixedLengthRecordDatasetV2", _STRING, name, *settings)

        super().__init__(_each_file(filenames, num_parallel_reads, read))


class CsvDataset(DatasetV1Adapter):
    """The records of CSV files, as tuples of scalars. A column's default is as for `decode_csv`, or just a dtype."""

    def __init__(
        self,
        filenames: Operand,
        record_defaults: Sequence[Operand | DType],
        compression_type: Operand | None = None,
        buffer_size: Operand | None = None,
        header: Operand = False,
        field_delim: Operand = ",",
        use_quote_delim: Operand = True,
        na_value: Operand = "",
        select_cols: Operand | None = None,
    ) -> None:
        source = convert_to_tensor(filenames, string, "filenames"), _compression(compression_type)
        given = [constant([], each) if isinstance(each, DType) else each for each in record_defaults]
        defaults = [convert_to_tensor(each, name=f"record_defaults_{index}") for index, each in enumerate(given)]
        settings = (
            _buffer_size(buffer_size),
            convert_to_tensor(header, dtypes.bool, "header"),
            convert_to_tensor(field_delim, string, "field_delim"),
            convert_to_tensor(use_quote_delim, dtypes.bool, "use_quote_delim"),
            convert_to_tensor(na_value, string, "na_value"),
            convert_to_tensor([] if select_cols is None else select_cols, int64, "select_cols"),
        )
        spec = tuple(TensorSpec([], each.dtype) for each in defaults)
        super().__init__(made_by("CSVDataset", spec, *source, *settings, defaults))


class SqlDataset(DatasetV1Adapter):
    """The rows that a query gives, as tuples of scalars. `driver_name` must be "sqlite"."""

    def __init__(self, driver_name: Operand, data_source_name: Operand, query: Operand, output_types: Any) -> None:
        given = {"driver_name": driver_name, "data_source_name": data_source_name, "query": query}
        inputs = [convert_to_tensor(value, string, name) for name, value in given.items()]
        spec = structure.map_leaves(lambda dtype: TensorSpec([], dtype), output_types)
        super().__init__(made_by("SqlDataset", spec, *inputs))


class LMDBDataset(DatasetV1Adapter):
    """The pairs of a key and a value in LMDB databases, each in the order of its keys."""

    def __init__(self, filenames: Operand) -> None:
        super().__init__(made_by("LMDBDataset", (_STRING, _STRING), convert_to_tensor(filenames, string, "filenames")))


class MatchingFilesDataset(DatasetV1Adapter):
    """The names of the files that match some patterns, pattern by pattern."""

    def __init__(self, patterns: Operand) -> None:
        super().__init__(made_by("MatchingFilesDataset", _STRING, convert_to_tensor(patterns, string, "patterns")))


class TFRecordWriter:
    """Writes a dataset of scalar strings to a TFRecord file."""

    def __init__(self, filename: Operand, compression_type: Operand | None = None) -> None:
        self._filename = convert_to_tensor(filename, string, "filename")
        self._compression_type = _compression(compression_type)

    def write(self, dataset: Dataset) -> Operation:
        """An op that makes the file, with all the elements."""
        spec = dataset.element_spec if isinstance(dataset, DatasetV2) else None
        if type(spec) is not TensorSpec or not _STRING.is_compatible_with(spec):
            raise TypeError(f"Expected a dataset of scalar strings, not {dataset!r}.")
        return apply_op("DatasetToTFRecord", dataset._variant_tensor, self._filename, self._compression_type)
