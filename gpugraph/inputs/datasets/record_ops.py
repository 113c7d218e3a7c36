"""The dataset ops that give rows of features: from serialized Examples, and from a database."""

from __future__ import annotations

import os
from contextlib import closing
from pathlib import Path

import numpy as np

from gpugraph.devices.kernels import KERNELS
from gpugraph.devices.kernels.host import HOST_XP
from gpugraph.framework import errors
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.inputs.datasets.chunks import MAX_CHUNK_LENGTH, Element, Outcome, Stream, single
from gpugraph.inputs.datasets.context import Context, Node
from gpugraph.inputs.datasets.definitions import ELEMENT_ATTRS, Definition, Opener, dataset_op
from gpugraph.inputs.datasets.function_ops import tuned
from gpugraph.inputs.parsing.example_ops import FEATURE_DTYPES
from gpugraph.ops.io.serialization import packed


@dataset_op(
    "ParseExampleDataset",
    "input_dataset: variant, num_parallel_calls: int64, dense_defaults: Tdense",
    {
        "sparse_keys": list[str],
        "dense_keys": list[str],
        "sparse_types": FEATURE_DTYPES,
        "Tdense": FEATURE_DTYPES,
        "dense_shapes": list[TensorShape],
        **ELEMENT_ATTRS,
        "sloppy": False,
    },
    was_experimental=True,
)
def _parsed(node: Node, source: Definition, num_parallel_calls: int, defaults: Element) -> Opener:
    tuned("num_parallel_calls", num_parallel_calls)
    sparse_keys, dense_keys = node.attrs["sparse_keys"], node.attrs["dense_keys"]
    count = len(sparse_keys)
    parse = KERNELS["ParseExample"].bind(HOST_XP, {**node.attrs, "Nsparse": count, "Ndense": len(dense_keys)})
    keys = [np.array(key.encode(), object) for key in (*sparse_keys, *dense_keys)]

    def features(serialized: np.ndarray) -> Outcome:
        try:
            outputs = parse(serialized.reshape(-1), np.zeros(0, object), *keys, *defaults)
        except ValueError as error:
            return error
        found = dict(zip(dense_keys, outputs[3 * count :], strict=True))
        for index, key in enumerate(sparse_keys):
            found[key] = np.array(list(map(packed, outputs[index : 3 * count : count])), object)
        return single([found[key] for key in sorted(found)])

    def stream(context: Context) -> Stream:
        for member in source.cursor(context).elements():
            yield member if isinstance(member, Exception) else features(member[0])

    return stream


def _column(values: tuple[object, ...], dtype: np.dtype) -> np.ndarray:
    """NULL is zero, or the empty string. Integers wrap around, as in C."""
    if dtype.hasobject:
        texts = [each if isinstance(each, bytes) else b"" if each is None else str(each).encode() for each in values]
        return np.array(texts, object)
    numbers = np.array([each or 0 for each in values], object)
    return numbers.astype(np.float64 if dtype.kind == "f" else np.int64).astype(dtype)


@dataset_op("SqlDataset", "driver_name: string, data_source_name: string, query: string", was_experimental=True)
def _queried(node: Node, driver: bytes, database: bytes, query: bytes) -> Opener:
    import sqlite3

    if driver != b"sqlite":
        raise ValueError(f"The only driver_name is 'sqlite', not {driver.decode()!r}.")
    dtypes = node.attrs["output_types"]
    name = os.fsdecode(database)
    uri = name if name.startswith("file:") else f"{Path(name).absolute().as_uri()}?mode=ro"

    def rows() -> Stream:
        try:
            with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as connection:
                connection.text_factory = bytes
                cursor = connection.execute(query.decode())
                if (count := len(cursor.description or ())) != len(dtypes):
                    raise ValueError(f"the query gives {count} columns, but there are {len(dtypes)} output_types")
                while run := cursor.fetchmany(MAX_CHUNK_LENGTH):
                    yield tuple(map(_column, zip(*run, strict=True), dtypes))
        except sqlite3.Error as error:
            yield errors.UnknownError(None, None, f"{name}: {error}")
        except ValueError as error:
            yield ValueError(f"{name}: {error}")

    return lambda context: context.resumed(rows())
