"""How a model of `contrib.learn` says what an export takes and gives, in the terms of `tf.estimator`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from gpugraph.addons.estimator import receivers
from gpugraph.addons.estimator.export_outputs import (
    ClassificationOutput,
    ExportOutput,
    NamedTensors,
    PredictOutput,
    RegressionOutput,
)
from gpugraph.formats import protos
from gpugraph.framework import dtypes
from gpugraph.framework.tensor import Tensor
from gpugraph.inputs.parsing.examples import Feature
from gpugraph.training.saving.signatures import DEFAULT_SERVING_SIGNATURE_DEF_KEY

INPUT_ALTERNATIVE = "default_input_alternative"

# For each name, a ProblemType and the tensors to serve.
OutputAlternatives: TypeAlias = Mapping[str | None, tuple[int, Mapping[str, Tensor]]]


class ProblemType:
    """The kinds of output, each of which has its own kind of signature."""

    UNSPECIFIED = 0
    CLASSIFICATION = 1
    LINEAR_REGRESSION = 2
    LOGISTIC_REGRESSION = 3


class InputFnOps(NamedTuple):
    """The features of an exported model, and the tensors to feed for them. `labels` are not used."""

    features: receivers.Received
    labels: receivers.Received | None
    default_inputs: NamedTensors


ServingInputFn: TypeAlias = Callable[[], InputFnOps]


def build_parsing_serving_input_fn(
    feature_spec: Mapping[str, Feature], default_batch_size: int | None = None
) -> ServingInputFn:
    """An input function that is fed serialized `tf.train.Example`s, under the key `examples`."""
    return _older(receivers.build_parsing_serving_input_receiver_fn(feature_spec, default_batch_size))


def build_default_serving_input_fn(
    features: Mapping[str, Tensor], default_batch_size: int | None = None
) -> ServingInputFn:
    """An input function that is fed the features themselves, with the dtypes and row shapes of `features`."""
    return _older(receivers.build_raw_serving_input_receiver_fn(features, default_batch_size))


def _older(receive: receivers.ReceiverFn) -> ServingInputFn:
    def input_fn() -> InputFnOps:
        receiver = receive()
        return InputFnOps(receiver.features, None, receiver.receiver_tensors)

    return input_fn


def receiver_of(inputs: InputFnOps) -> receivers.Receiver:
    """What a serving input function gave, as `tf.estimator` takes it."""
    if not isinstance(inputs, InputFnOps) or not inputs.default_inputs:
        raise ValueError(f"A serving input function must return InputFnOps with default_inputs, not {inputs!r}.")
    if isinstance(inputs.features, Mapping):
        return receivers.ServingInputReceiver(inputs.features, inputs.default_inputs)
    return receivers.TensorServingInputReceiver(inputs.features, inputs.default_inputs)


class OutputAlternative(PredictOutput):
    """Tensors that are served as a classification or a regression if they and the inputs suit it."""

    def __init__(self, problem_type: int, tensors: Any) -> None:
        super().__init__(tensors)
        self._problem_type = problem_type

    def as_signature_def(self, receiver_tensors: NamedTensors) -> protos.SignatureDef:
        takes_examples = [each.dtype for each in receiver_tensors.values()] == [dtypes.string]
        special = self._special_output() if takes_examples else None
        return special.as_signature_def(receiver_tensors) if special else super().as_signature_def(receiver_tensors)

    def _special_output(self) -> ExportOutput | None:
        if self._problem_type == ProblemType.LINEAR_REGRESSION and len(self.outputs) == 1:
            return RegressionOutput(*self.outputs.values())
        if self._problem_type not in (ProblemType.CLASSIFICATION, ProblemType.LOGISTIC_REGRESSION):
            return None
        scores = self.outputs.get("scores", self.outputs.get("probabilities"))
        classes = self.outputs.get("classes")
        names = classes if classes is not None and classes.dtype == dtypes.string else None
        return None if scores is None and names is None else ClassificationOutput(scores, names)


def export_outputs(
    alternatives: OutputAlternatives | None, predictions: Any, default_key: str | None
) -> dict[str, ExportOutput]:
    """The output of each signature. A model with no alternatives serves its predictions."""
    given = alternatives or {"default_output_alternative": (ProblemType.UNSPECIFIED, predictions)}
    outputs = {key: OutputAlternative(*each) for key, each in given.items()}
    if default_key is None and len(outputs) == 1:
        (default_key,) = outputs
    if default_key not in outputs:
        raise ValueError(f"Choose one of the model's output alternatives {list(outputs)}, not {default_key!r}.")
    signatures = {f"{INPUT_ALTERNATIVE}:{key}": output for key, output in outputs.items()}
    return {**signatures, DEFAULT_SERVING_SIGNATURE_DEF_KEY: outputs[default_key]}
