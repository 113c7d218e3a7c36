"""Keeps the first complete pass over a dataset, in memory or in a file."""

from __future__ import annotations

import os

from gpugraph.formats import protos, tensors
from gpugraph.formats.atomic import StagedFile, prepare_directory
from gpugraph.formats.errors import DamagedFileError
from gpugraph.formats.records import framed, read_records
from gpugraph.inputs.datasets.chunks import (
    Chunk,
    Stream,
    fitting_length,
    joined,
    shapes_of,
)
from gpugraph.inputs.datasets.context import Context, Node, State, Unsavable
from gpugraph.inputs.datasets.definitions import (
    Definition,
    Opener,
    dataset_op,
    fits,
)

_SUFFIX = ".gpugraph-cache"  # a record for each component of each chunk, which is not TF's format


@dataset_op("CacheDataset", "input_dataset: variant, filename: string")
def _cache(node: Node, source: Definition, filename: bytes) -> Opener:
    if not filename:
        return _in_memory(node, source)
    path = os.fsdecode(filename) + _SUFFIX

    def stream(context: Context) -> Stream:
        if os.path.exists(path) or "given" in context.state:
            return context.resumed(_read(node, path))
        context.state["file"] = Unsavable(f"the cache file {path} is still being written; save after the first pass")
        return _written(source.open(context), path)

    return stream


def _in_memory(node: Node, source: Definition) -> Opener:
    shared: State = {}  # by all the passes over this dataset, whichever iterator makes them

    def filling(context: Context) -> Stream:
        kept: list[Chunk] = context.state.setdefault("kept", [])
        run: list[Chunk] = context.state.setdefault("run", [])  # joined, so that later passes go many at a time
        for item in source.open(context):
            if not isinstance(item, Exception):
                if run and (
                    shapes_of(item) != shapes_of(run[0])
                    or len(run) >= fitting_length(sum(column.nbytes for column in item))
                ):
                    kept.append(joined(run))
                    run.clear()
                run.append(item)
            yield item
        shared["chunks"] = context.remembered(node)["chunks"] = kept + ([joined(run)] if run else [])

    def stream(context: Context) -> Stream:
        memory = context.remembered(node)
        if "kept" in context.state or not (memory or shared):
            return filling(context)
        shared["chunks"] = memory["chunks"] = (memory or shared)["chunks"]
        return context.resumed(memory["chunks"])

    return stream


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
