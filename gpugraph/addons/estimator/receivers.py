"""The inputs of an exported model: the tensors that a caller feeds, and the features that are made of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self, TypeAlias

from gpugraph.addons.estimator.export_outputs import NamedTensors
from gpugraph.framework import dtypes
from gpugraph.framework.composite import CompositeTensor
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.inputs.parsing.examples import Feature, parse_example
from gpugraph.ops.array.core import placeholder

# One tensor, or several by name.
Received: TypeAlias = "TensorLike | SparseTensor | NamedTensors"


class _ServingFields(NamedTuple):
    features: Received
    receiver_tensors: NamedTensors
    receiver_tensors_alternatives: Mapping[str, NamedTensors] | None


class ServingInputReceiver(_ServingFields):
    """A dict of features, and the tensors to feed for them. Each alternative is another set of tensors to feed."""

    def __new__(
        cls,
        features: Received,
        receiver_tensors: Received,
        receiver_tensors_alternatives: Mapping[str, Received] | None = None,
    ) -> Self:
        inputs = _named(receiver_tensors, "input")
        return super().__new__(cls, _named(features, "feature"), inputs, _alternatives(receiver_tensors_alternatives))


class TensorServingInputReceiver(_ServingFields):
    """As ServingInputReceiver, for a model function whose features are one tensor."""

    def __new__(
        cls,
        features: TensorLike | SparseTensor,
        receiver_tensors: Received,
        receiver_tensors_alternatives: Mapping[str, Received] | None = None,
    ) -> Self:
        _check_tensor("feature", features)
        inputs = _named(receiver_tensors, "input")
        return super().__new__(cls, features, inputs, _alternatives(receiver_tensors_alternatives))


class SupervisedInputReceiver(NamedTuple):
    """Features and labels, and the tensors to feed for them, to export training or evaluation."""

    features: Received
    labels: Received
    receiver_tensors: NamedTensors


Receiver = ServingInputReceiver | TensorServingInputReceiver | SupervisedInputReceiver
ReceiverFn = Callable[[], Receiver]


def build_parsing_serving_input_receiver_fn(
    feature_spec: Mapping[str, Feature], default_batch_size: int | None = None
) -> Callable[[], ServingInputReceiver]:
    """A receiver function that is fed serialized `tf.train.Example`s, under the key `examples`."""

    def receive() -> ServingInputReceiver:
        serialized = placeholder(dtypes.string, [default_batch_size], "input_example_tensor")
        return ServingInputReceiver(parse_example(serialized, feature_spec), {"examples": serialized})

    return receive


def build_raw_serving_input_receiver_fn(
    features: Mapping[str, Tensor], default_batch_size: int | None = None
) -> Callable[[], ServingInputReceiver]:
    """A receiver function that is fed the features themselves, with the dtypes and row shapes of `features`."""

    def receive() -> ServingInputReceiver:
        placeholders = _placeholders_like(features, default_batch_size)
        return ServingInputReceiver(placeholders, placeholders)

    return receive


def build_raw_supervised_input_receiver_fn(
    features: Received, labels: Received, default_batch_size: int | None = None
) -> Callable[[], SupervisedInputReceiver]:
    """A receiver function that is fed features and labels like these, each a tensor or a dict."""
    if shared := _named(features, "input").keys() & _named(labels, "label").keys():
        raise ValueError(f"Features and labels need different keys, but both have {sorted(shared)}.")

    def receive() -> SupervisedInputReceiver:
        fed_features = _placeholders_like(features, default_batch_size)
        fed_labels = _placeholders_like(labels, default_batch_size)
        inputs = _named(fed_features, "input") | _named(fed_labels, "label")
        return SupervisedInputReceiver(fed_features, fed_labels, inputs)

    return receive


def _placeholders_like(tensors: Any, batch_size: int | None) -> Any:
    if isinstance(tensors, Mapping):
        return {key: _placeholders_like(each, batch_size) for key, each in tensors.items()}
    shape = None if tensors.shape.rank is None else [batch_size, *tensors.shape.as_list()[1:]]
    return placeholder(tensors.dtype, shape, tensors.op.name)


def _alternatives(alternatives: Mapping[str, Received] | None) -> dict[str, NamedTensors] | None:
    if alternatives is None:
        return None
    if not isinstance(alternatives, Mapping):
        raise ValueError(f"receiver_tensors_alternatives must be a dict, not {alternatives!r}.")
    return {name: _named(tensors, "input") for name, tensors in alternatives.items()}


def _named(tensors: Received, default_key: str) -> dict[str, TensorLike | SparseTensor]:
    named = dict(tensors) if isinstance(tensors, Mapping) else {default_key: tensors}
    for key, tensor in named.items():
        if not isinstance(key, str | int):
            raise ValueError(f"The key of each {default_key} must be a string, not {key!r}.")
        _check_tensor(f"{default_key} {key!r}", tensor)
    return named


def _check_tensor(label: str, tensor: object) -> None:
    if not isinstance(tensor, TensorLike | CompositeTensor):
        raise ValueError(f"The {label} must be a dense, sparse or ragged tensor, not {tensor!r}.")
