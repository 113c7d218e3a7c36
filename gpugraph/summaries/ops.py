"""The summary ops. Each gives a serialized Summary, and joins `collections`: by default, the one `merge_all` reads."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from gpugraph.devices import Attr, Namespace, Need, host_kernel
from gpugraph.formats import protos
from gpugraph.framework import dtypes, op_def
from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.scopes import get_collection, name_scope
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import CollectionKey, Operand
from gpugraph.summaries import encoding

_NOT_IN_A_TAG = re.compile(r"[^-/\w.]")

Collections = Iterable[CollectionKey] | None


def _define(
    op_type: str, inputs: str, attrs: dict[str, object], encode: Callable[..., Iterable[protos.Summary.Value]]
) -> None:
    options = attrs.keys() - {"T"}

    @host_kernel(op_type)
    def summarize(xp: Namespace, *arrays: np.ndarray, **given: Attr) -> bytes:
        values = encode(*arrays, **{name: given[name] for name in options})
        return protos.Summary(value=values).SerializeToString()

    define(op_type, inputs, "summary: string", attrs, shape=scalar_shape, grad=NOT_DIFFERENTIABLE)


_define("ScalarSummary", "tags: string, values: T", {"T": dtypes.REALS}, encoding.scalar_values)
_define(
    "HistogramSummary", "tag: string, values: T", {"T": one_of(dtypes.REALS, dtypes.float32)}, encoding.histogram_values
)
_define(
    "ImageSummary",
    "tag: string, tensor: T",
    {
        "max_images": 3,
        "T": one_of(dtypes.FLOATS | {dtypes.uint8}, dtypes.float32),
        "bad_color": np.array([255, 0, 0, 255], np.uint8),
    },
    encoding.image_values,
)
_define(
    "AudioSummaryV2", "tag: string, tensor: float32, sample_rate: float32", {"max_outputs": 3}, encoding.audio_values
)
_define(
    "TensorSummaryV2",
    "tag: string, tensor: T, serialized_summary_metadata: string",
    {"T": dtypes.ANY},
    encoding.tensor_values,
)
_define(
    "AudioSummary",
    "tag: string, tensor: float32",
    {"sample_rate": float, "max_outputs": 3},
    lambda tag, tensor, sample_rate, max_outputs: encoding.audio_values(
        tag, tensor, np.array(sample_rate), max_outputs=max_outputs
    ),
)
_define("MergeSummary", "inputs: N*string", {}, encoding.merged_values)


@host_kernel("TensorSummary", needs=(Need.NODE,))
def _untagged_summary(xp: Namespace, tensor: np.ndarray, *, node: str) -> bytes:
    [value] = encoding.tensor_values(np.array(b"", object), tensor, np.array(b"", object))
    return protos.Summary(value=[{"node_name": node, "tensor": value.tensor}]).SerializeToString()


define(
    "TensorSummary",
    "tensor: T",
    "summary: string",
    {"T": dtypes.ANY, "description": "", "labels": op_def.Attr(list[str], []), "display_name": ""},
    shape=scalar_shape,
    grad=NOT_DIFFERENTIABLE,
)


def get_summary_description(node_def: protos.NodeDef) -> protos.SummaryDescription:
    """What the attr `description` of a TensorSummary node holds."""
    from google.protobuf import json_format

    if node_def.op != "TensorSummary":
        raise ValueError(f"Only a TensorSummary node has a description, and this is a {node_def.op}.")
    return json_format.Parse(node_def.attr["description"].s or b"{}", protos.SummaryDescription())


def scalar(name: str, tensor: Operand, collections: Collections = None, family: str | None = None) -> Tensor:
    """A point on a curve. TensorBoard groups the summaries of one `family`."""
    with summary_scope(name, family, tensor) as (tag, scope):
        return _collected(apply_op("ScalarSummary", tag, tensor, name=scope), collections)


def histogram(name: str, values: Operand, collections: Collections = None, family: str | None = None) -> Tensor:
    """The distribution of `values`, which must be finite."""
    with summary_scope(name, family, values) as (tag, scope):
        return _collected(apply_op("HistogramSummary", tag, values, name=scope), collections)


def image(
    name: str, tensor: Operand, max_outputs: int = 3, collections: Collections = None, family: str | None = None
) -> Tensor:
    """The first images of a [batch, height, width, 1, 3 or 4] tensor. Floats are stretched to fill the range."""
    with summary_scope(name, family, tensor) as (tag, scope):
        summary = apply_op("ImageSummary", tag, tensor, max_images=_at_least_one(max_outputs), name=scope)
        return _collected(summary, collections)


def audio(
    name: str,
    tensor: Operand,
    sample_rate: Operand,
    max_outputs: int = 3,
    collections: Collections = None,
    family: str | None = None,
) -> Tensor:
    """The first sounds of a [batch, frames] or [batch, frames, channels] tensor of samples between -1 and 1."""
    with summary_scope(name, family, tensor) as (tag, scope):
        rate = convert_to_tensor(sample_rate, dtypes.float32, name="sample_rate")
        summary = apply_op("AudioSummaryV2", tag, tensor, rate, max_outputs=_at_least_one(max_outputs), name=scope)
        return _collected(summary, collections)


def text(name: str, tensor: Operand, collections: Collections = None) -> Tensor:
    """Strings, which TensorBoard shows as Markdown; a vector or a matrix becomes a table."""
    tensor = convert_to_tensor(tensor)
    if tensor.dtype.base_dtype is not dtypes.string:
        raise ValueError(f"A text summary takes strings, but {tensor.name} is {tensor.dtype}")
    metadata = protos.SummaryMetadata(plugin_data={"plugin_name": "text"})
    return tensor_summary(name, tensor, collections=collections, summary_metadata=metadata)


def tensor_summary(
    name: str,
    tensor: Operand,
    summary_description: str | None = None,
    collections: Collections = None,
    summary_metadata: protos.SummaryMetadata | None = None,
    family: str | None = None,
    display_name: str | None = None,
) -> Tensor:
    """A whole tensor, for the TensorBoard plugin that `summary_metadata` names."""
    described = protos.SummaryMetadata(summary_description=summary_description, display_name=display_name)
    # Messages are merged by joining their bytes.
    metadata = b"".join(each.SerializeToString() for each in (summary_metadata, described) if each is not None)
    with summary_scope(name, family, tensor) as (tag, scope):
        return _collected(apply_op("TensorSummaryV2", tag, tensor, metadata, name=scope), collections)


def merge(inputs: Iterable[Operand], collections: Collections = None, name: str | None = None) -> Tensor:
    """One summary with the values of all of `inputs`. It joins no collection by default."""
    inputs = list(inputs)
    if not inputs:
        raise ValueError("tf.summary.merge needs at least one summary.")
    name = name and _cleaned(name)
    with name_scope(name, "Merge", inputs):
        return _collected(apply_op("MergeSummary", inputs, name=name), collections or ())


def merge_all(
    key: CollectionKey = GraphKeys.SUMMARIES, scope: str | None = None, name: str | None = None
) -> Tensor | None:
    """The summaries in the collection `key`, merged; None if it is empty."""
    summaries = get_collection(key, scope)
    return merge(summaries, name=name) if summaries else None


@contextmanager
def summary_scope(name: str, family: str | None, value: Operand) -> Iterator[tuple[str, str]]:
    """Yields the tag and the name scope."""
    prefix = "" if family is None else f"{_cleaned(family)}/"
    with name_scope(prefix + _cleaned(name), values=[value]) as scope:
        yield prefix + scope.rstrip("/"), scope


def _cleaned(name: str) -> str:
    return _NOT_IN_A_TAG.sub("_", name).lstrip("/")


def _at_least_one(max_outputs: int) -> int:
    if max_outputs < 1:
        raise ValueError(f"max_outputs must be at least 1, not {max_outputs}.")
    return max_outputs


def _collected(summary: Tensor, collections: Collections) -> Tensor:
    summary.graph.add_to_collections([GraphKeys.SUMMARIES] if collections is None else collections, summary)
    return summary
