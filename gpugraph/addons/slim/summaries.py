"""Summaries that are named after their tensors: `slim.summaries`, and the `summarize_*` of `contrib.layers`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import partial

from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import add_to_collection, get_collection
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.ops.io.printing import Print
from gpugraph.ops.math.casts import cast, to_float
from gpugraph.ops.math.comparisons import greater, less
from gpugraph.ops.math.reductions import reduce_mean
from gpugraph.ops.nn.normalization import zero_fraction
from gpugraph.summaries.ops import histogram, image, scalar

Summarizer = Callable[[TensorLike], Tensor]


def _tag(tensor: TensorLike, name: str | None, prefix: str | None) -> str:
    return "/".join(filter(None, (prefix, name or tensor.op.name)))


def _added(kind: Callable[..., Tensor], tag: str, tensor: TensorLike, is_printed: bool) -> Tensor:
    if not is_printed:
        return kind(tag, tensor)
    printed = Print(kind(tag, tensor, collections=[]), [tensor], tag)
    add_to_collection(GraphKeys.SUMMARIES, printed)
    return printed


def add_histogram_summary(tensor: TensorLike, name: str | None = None, prefix: str | None = None) -> Tensor:
    """A histogram of a tensor."""
    return histogram(_tag(tensor, name, prefix), tensor)


def add_image_summary(
    tensor: TensorLike, name: str | None = None, prefix: str | None = None, print_summary: bool = False
) -> Tensor:
    """A summary of a batch of images."""
    return _added(image, _tag(tensor, name, prefix), tensor, print_summary)


def add_scalar_summary(
    tensor: TensorLike, name: str | None = None, prefix: str | None = None, print_summary: bool = False
) -> Tensor:
    """A summary of a scalar. With `print_summary`, running the result also prints it."""
    return _added(scalar, _tag(tensor, name, prefix), tensor, print_summary)


def add_zero_fraction_summary(
    tensor: TensorLike, name: str | None = None, prefix: str | None = None, print_summary: bool = False
) -> Tensor:
    """A summary of the share of a tensor's elements that are 0."""
    tag = f"{_tag(tensor, name, prefix)}/Fraction_of_Zero_Values"
    return _added(scalar, tag, zero_fraction(tensor), print_summary)


def add_histogram_summaries(tensors: Iterable[TensorLike], prefix: str | None = None) -> list[Tensor]:
    """`add_histogram_summary` of each."""
    return [add_histogram_summary(each, prefix=prefix) for each in tensors]


def add_image_summaries(tensors: Iterable[TensorLike], prefix: str | None = None) -> list[Tensor]:
    """`add_image_summary` of each."""
    return [add_image_summary(each, prefix=prefix) for each in tensors]


def add_scalar_summaries(
    tensors: Iterable[TensorLike], prefix: str | None = None, print_summary: bool = False
) -> list[Tensor]:
    """`add_scalar_summary` of each."""
    return [add_scalar_summary(each, prefix=prefix, print_summary=print_summary) for each in tensors]


def add_zero_fraction_summaries(tensors: Iterable[TensorLike], prefix: str | None = None) -> list[Tensor]:
    """`add_zero_fraction_summary` of each."""
    return [add_zero_fraction_summary(each, prefix=prefix) for each in tensors]


def summarize_tensor(tensor: TensorLike, tag: str | None = None) -> Tensor:
    """A summary of a scalar, or a histogram of any other tensor."""
    return (scalar if tensor.shape.rank == 0 else histogram)(tag or f"{tensor.op.name}_summary", tensor)


def summarize_activation(op: TensorLike) -> Tensor:
    """A histogram of an activation. A rectifier also gets summaries of the shares beyond its bounds."""
    name = op.op.name
    if op.op.type in ("Relu", "Softplus", "Relu6"):
        scalar(f"{name}/zeros", reduce_mean(to_float(less(op.op.inputs[0], cast(0.0, op.dtype)))))
    if op.op.type == "Relu6":
        scalar(f"{name}/sixes", reduce_mean(to_float(greater(op.op.inputs[0], cast(6.0, op.dtype)))))
    return histogram(f"{name}/activation", op)


def summarize_tensors(tensors: Iterable[TensorLike], summarizer: Summarizer = summarize_tensor) -> list[Tensor]:
    """A summary of each tensor."""
    return [summarizer(each) for each in tensors]


def summarize_collection(
    collection: str, name_filter: str | None = None, summarizer: Summarizer = summarize_tensor
) -> list[Tensor]:
    """A summary of each tensor of a collection whose name starts with the regular expression `name_filter`."""
    chosen = [each for each in get_collection(collection) if re.match(name_filter or "", each.op.name)]
    return summarize_tensors(chosen, summarizer)


def summarize_activations(
    name_filter: str | None = None, summarizer: Summarizer = summarize_activation
) -> list[Tensor]:
    """`summarize_collection` of ACTIVATIONS."""
    return summarize_collection(GraphKeys.ACTIVATIONS, name_filter, summarizer)


summarize_variables = partial(summarize_collection, GraphKeys.GLOBAL_VARIABLES)
summarize_weights = partial(summarize_collection, GraphKeys.WEIGHTS)
summarize_biases = partial(summarize_collection, GraphKeys.BIASES)
