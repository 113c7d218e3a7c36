"""Keeps the first complete pass over a dataset, in memory or in a file."""

from __future__ import annotations

import os

from gpugraph.formats import protos, tensors
from gpugraph.formats.atomic import StagedFile, prepare_directory
from gpugraph.formats.errors import DamagedFileError
from gpugraph.formats.records import framed, read_records
from gpugraph.inputs.datasets.chunks import Chunk, Stream, fitting_length, joined, shapes_of
from gpugraph.inputs.datasets.definitions import Context, Definition, Node, Opener, dataset_op, fits

_SUFFIX = ".gpugraph-cache"  # a record for each component of each chunk, which is not TF's format


@dataset_op("CacheDataset", "input_dataset: variant, filename: string")
def _cache(node: Node, source: Definition, filename: bytes) -> Opener:
    if not filename:
        return _in_memory(source)
    path = os.fsdecode(filename) + _SUFFIX
    return lambda context: _read(node, path) if os.path.exists(path) else _written(source.open(context), path)


def _in_memory(source: Definition) -> Opener:
    complete: list[Chunk] | None = None

    def filling(context: Context) -> Stream:
        nonlocal complete
        kept: list[Chunk] = []
        run: list[Chunk] = []  # small chunks are joined, so that later passes go many elements at a time
        for item in source.open(context):
            if not isinstance(item, Exception):
                if run and (
                    shapes_of(item) != shapes_of(run[0])
                    or len(run) >= fitting_length(sum(column.nbytes for column in item))
                ):
                    kept.append(joined(run))
                    run = []
                run.append(item)
            yield item
        complete = kept + ([joined(run)] if run else [])

    return lambda context: filling(context) if complete is None else iter(complete)


def _written(source: Stream, path: str) -> Stream:
    with StagedFile(prepare_directory(path)) as staged:
        for item in source:
            for column in () if isinstance(item, Exception) else item:
                if column.dtype.hasobject and column.size and not isinstance(column.flat[0], bytes):
                    raise NotImplementedError("Only dense tensors can be cached in a file.")
                staged.file.write(framed(tensors.array_to_proto(column).SerializeToString()))
            yield item
        staged.sync()
        staged.publish(path)


def _read(node: Node, path: str) -> Stream:
    dtypes = node.attrs["output_types"]
    shapes = node.attrs["output_shapes"]
    columns = (tensors.proto_to_array(protos.TensorProto.FromString(record)) for record in read_records(path))
    for first in columns:
        chunk = (first, *(column for _, column in zip(dtypes[1:], columns, strict=False)))
        if len(chunk) < len(dtypes) or not all(
            column.dtype == dtype and fits(shape, column.shape[1:])
            for column, dtype, shape in zip(chunk, dtypes, shapes, strict=True)
        ):
            raise DamagedFileError(path, "it holds another dataset's elements; delete it")
        yield chunk
