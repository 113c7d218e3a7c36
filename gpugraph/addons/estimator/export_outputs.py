"""The outputs of a model that a SavedModel offers, each of which becomes a signature."""

from __future__ import annotations

import abc
from collections.abc import Mapping
from typing import Any, TypeAlias

from gpugraph.formats import protos
from gpugraph.framework import dtypes
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.training.saving import signatures

NamedTensors: TypeAlias = Mapping[str, TensorLike | SparseTensor]


class ExportOutput(abc.ABC):
    """Something that a model serves."""

    @abc.abstractmethod
    def as_signature_def(self, receiver_tensors: NamedTensors) -> protos.SignatureDef:
        """The signature from these inputs to this output, or a ValueError if they do not suit it."""


class ClassificationOutput(ExportOutput):
    """Scores, names of classes or both, served for a batch of serialized examples."""

    def __init__(self, scores: Tensor | None = None, classes: Tensor | None = None) -> None:
        if scores is None and classes is None:
            raise ValueError("A ClassificationOutput needs scores, classes or both.")
        if scores is not None:
            _check_floats("scores", scores)
        if classes is not None and not (isinstance(classes, Tensor) and classes.dtype == dtypes.string):
            raise ValueError(f"classes must be a tensor of strings, not {classes!r}.")
        self.scores = scores
        self.classes = classes

    def as_signature_def(self, receiver_tensors: NamedTensors) -> protos.SignatureDef:
        return signatures.classification_signature_def(_examples(receiver_tensors), self.classes, self.scores)


class RegressionOutput(ExportOutput):
    """Numbers, served for a batch of serialized examples."""

    def __init__(self, value: Tensor) -> None:
        _check_floats("value", value)
        self.value = value

    def as_signature_def(self, receiver_tensors: NamedTensors) -> protos.SignatureDef:
        return signatures.regression_signature_def(_examples(receiver_tensors), self.value)


class PredictOutput(ExportOutput):
    """A dict of tensors, or one tensor under the key `output`, served for any inputs."""

    def __init__(self, outputs: Any) -> None:
        named = outputs if isinstance(outputs, Mapping) else {"output": outputs}
        self.outputs = {flat_key(key): value for key, value in named.items()}
        for key, value in self.outputs.items():
            if not isinstance(value, TensorLike | SparseTensor):
                raise ValueError(f"The output {key!r} must be a tensor, not {value!r}.")

    def as_signature_def(self, receiver_tensors: NamedTensors) -> protos.SignatureDef:
        return signatures.predict_signature_def(receiver_tensors, self.outputs)


def flat_key(key: object) -> str:
    """An output's key as a string. A model with several heads has tuples of strings."""
    parts = key if isinstance(key, tuple) else (key,)
    if not all(isinstance(part, str) for part in parts):
        raise ValueError(f"An output's key must be a string or a tuple of strings, not {key!r}.")
    return "/".join(parts)


def with_default_output(outputs: Mapping[str, ExportOutput] | None, predictions: Any) -> dict[str, ExportOutput]:
    """The outputs, with one under the default signature's key: the only one, or else the predictions."""
    default = signatures.DEFAULT_SERVING_SIGNATURE_DEF_KEY
    if outputs is None:
        return {default: PredictOutput(predictions)}
    if not (isinstance(outputs, Mapping) and all(isinstance(each, ExportOutput) for each in outputs.values())):
        raise TypeError(f"export_outputs must be a dict of ExportOutput objects, not {outputs!r}.")
    if len(outputs) == 1:
        return {**outputs, default: next(iter(outputs.values()))}
    if outputs and default not in outputs:
        raise ValueError(f"One of the export_outputs {sorted(outputs)} must have the key {default!r}.")
    return dict(outputs)


def _check_floats(name: str, tensor: object) -> None:
    if not (isinstance(tensor, Tensor) and tensor.dtype.is_floating):
        raise ValueError(f"{name} must be a tensor of floats, not {tensor!r}.")


def _examples(receiver_tensors: NamedTensors) -> Tensor:
    match list(receiver_tensors.values()):
        case [Tensor() as only] if only.dtype == dtypes.string:
            return only
    raise ValueError(f"it takes one tensor of strings, and the inputs are {dict(receiver_tensors)}")
