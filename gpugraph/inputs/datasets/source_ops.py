"""The ops that start a pipeline from tensors, a range or a Python generator."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gpugraph.framework import errors
from gpugraph.framework.arrays import as_bytes_array
from gpugraph.framework.dtypes import ANY, DType, array_dtype
from gpugraph.framework.graph_link import Attachments
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.inputs.datasets import structure
from gpugraph.inputs.datasets.chunks import (
    MAX_CHUNK_LENGTH,
    Chunk,
    Element,
    Stream,
    pieces,
    single,
)
from gpugraph.inputs.datasets.context import Context, Node
from gpugraph.inputs.datasets.definitions import (
    ELEMENT_ATTRS,
    Opener,
    dataset_op,
)
from gpugraph.ops.io.callbacks import callback_error

_COMPONENTS = {"Toutput_types": list[DType], "output_shapes": list[TensorShape]}


def slices(components: Element) -> Stream:
    """The elements that lie along the first axis of every component."""
    if len({component.shape[:1] for component in components}) > 1 or not components[0].ndim:
        shapes = [list(component.shape) for component in components]
        raise ValueError(f"Slicing needs a first axis of one size in every component, but the shapes are {shapes}")
    return pieces(tuple(components))


@dataset_op("TensorDataset", "components: Toutput_types", _COMPONENTS)
def _tensors(node: Node, components: Element) -> Opener:
    return lambda context: context.resumed([single(components)])


@dataset_op("TensorSliceDataset", "components: Toutput_types", _COMPONENTS)
def _tensor_slices(node: Node, components: Element) -> Opener:
    slices(components)
    return lambda context: context.resumed(slices(components))


@dataset_op(
    "SparseTensorSliceDataset",
    "indices: int64, values: Tvalues, dense_shape: int64",
    {"Tvalues": ANY},
    vectors=("indices", "values", "dense_shape"),
)
def _sparse_slices(node: Node, flat_indices: list[int], listed: list[Any], shape: list[int]) -> Opener:
    if not shape or len(flat_indices) != len(listed) * len(shape):
        raise ValueError(f"The indices do not fit {len(listed)} values of a SparseTensor of shape {shape}.")
    indices = np.array(flat_indices, np.int64).reshape(-1, len(shape))
    values = np.array(listed, node.attrs["Tvalues"])
    if (np.diff(indices[:, 0]) < 0).any():
        raise NotImplementedError("The SparseTensor's indices must be in the order of its rows. Use sparse_reorder.")

    def row(index: int) -> Chunk:
        start, end = np.searchsorted(indices[:, 0], [index, index + 1])
        return single([indices[start:end, 1:], values[start:end], np.array(shape[1:], np.int64)])

    return lambda context: context.resumed(map(row, range(shape[0])))


@dataset_op("RangeDataset", "start: int64, stop: int64, step: int64")
def _range(node: Node, start: int, stop: int, step: int) -> Opener:
    if not step:
        raise ValueError("A range cannot advance by a step of 0.")

    def stream(context: Context) -> Stream:
        while run := range(context.state.get("next", start), stop, step)[:MAX_CHUNK_LENGTH]:
            context.state["next"] = run[-1] + step
            yield (run[0] + np.arange(len(run), dtype=np.int64) * step,)

    return stream


_GENERATORS = Attachments[tuple[Callable[..., Iterable[Any]], Any]]()


def attach_generator(op: Operation, generator: Callable[..., Iterable[Any]], spec: Any) -> None:
    """Give a PyGeneratorDataset node its generator."""
    _GENERATORS.attach(op, (generator, spec))


# Not one of TF's ops. It stands only inside a function, so TF can still import the graph around it.
@dataset_op("PyGeneratorDataset", "args: Targuments", {"Targuments": list[DType], **ELEMENT_ATTRS})
def _generator(node: Node, arguments: Element) -> Opener:
    def stream(context: Context) -> Stream:
        attached = _GENERATORS.find(context.resources, node.name)
        if attached is None:
            problem = "The input pipeline cannot run: its Python generator did not travel with the exported graph."
            raise errors.NotFoundError(None, None, problem)
        generator, spec = attached
        leaves = structure.flatten(spec)
        try:
            for value in generator(*(each.copy() if each.ndim else each[()] for each in arguments)):
                try:
                    yield single(list(map(_component, structure.flatten_like(spec, value), leaves)))
                except (TypeError, ValueError) as error:
                    yield type(error)(f"`generator` yielded an element that does not fit. {error}")
        except Exception as error:
            yield callback_error(error)

    return stream


def _component(value: Any, spec: structure.TensorSpec) -> np.ndarray:
    """A copy, since the generator may fill the same array again."""
    dtype = array_dtype(spec.dtype)
    try:
        array = as_bytes_array(np.array(value, object)) if dtype.kind == "O" else np.array(value, dtype)
    except (TypeError, ValueError, OverflowError):
        array = None
    if array is None or value is None:
        raise TypeError(f"It yielded {value!r:.300}, which cannot be made {spec.dtype.name}.")
    if not spec.shape.is_compatible_with(array.shape):
        raise ValueError(f"Its shape is {array.shape}, but output_shapes says {spec.shape}.")
    return array
