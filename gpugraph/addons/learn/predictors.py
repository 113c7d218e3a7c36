"""Predictors that serve an Estimator's newest checkpoint, with no export."""

from __future__ import annotations

from gpugraph.addons.estimator import estimator as core
from gpugraph.addons.estimator.receivers import ReceiverFn
from gpugraph.addons.estimator.specs import EstimatorSpec, ModeKeys
from gpugraph.addons.learn.estimator import Estimator
from gpugraph.addons.learn.serving import INPUT_ALTERNATIVE, OutputAlternative, ServingInputFn, receiver_of
from gpugraph.addons.predictor import Predictor, named_tensors, tensor_names
from gpugraph.formats import protos
from gpugraph.framework.graph import Graph
from gpugraph.session.session import Session
from gpugraph.training.monitored.monitored_session import ChiefSessionCreator
from gpugraph.training.saving.signatures import DEFAULT_SERVING_SIGNATURE_DEF_KEY


def from_estimator(
    estimator: core.Estimator,
    serving_input_receiver_fn: ReceiverFn,
    output_key: str | None = None,
    graph: Graph | None = None,
    config: protos.ConfigProto | None = None,
) -> Predictor:
    """A function with the inputs and outputs of one signature that an export would have; by default the serving one."""
    if not isinstance(estimator, core.Estimator):
        raise TypeError(f"{estimator!r} is no tf.estimator.Estimator. For contrib.learn's, use from_contrib_estimator.")
    checkpoint = estimator._trained_checkpoint()
    with estimator._new_graph(graph) as graph:
        receiver = serving_input_receiver_fn()
        spec = estimator._call_model_fn_for_export(receiver.features, None, ModeKeys.PREDICT)
        outputs = spec.export_outputs or {}
        key = output_key or DEFAULT_SERVING_SIGNATURE_DEF_KEY
        if key not in outputs:
            raise ValueError(f"The model has no output {key!r}. It has {sorted(outputs)}.")
        try:
            signature = outputs[key].as_signature_def(receiver.receiver_tensors)
        except ValueError as reason:
            raise ValueError(f"Choose another output_key of {sorted(outputs)} than {key!r}: {reason}") from None
        feeds, fetches = (named_tensors(graph, names) for names in tensor_names(signature))
        return Predictor(_restored(spec, checkpoint, config), feeds, fetches)


def from_contrib_estimator(
    estimator: Estimator,
    prediction_input_fn: ServingInputFn,
    input_alternative_key: str | None = None,
    output_alternative_key: str | None = None,
    graph: Graph | None = None,
    config: protos.ConfigProto | None = None,
) -> Predictor:
    """A function from the default inputs to the tensors of one of the model's output alternatives."""
    if not isinstance(estimator, Estimator):
        raise TypeError(f"{estimator!r} is no Estimator of contrib.learn. For tf.estimator's, use from_estimator.")
    if input_alternative_key not in (None, INPUT_ALTERNATIVE):
        raise ValueError(f"The only input alternative is {INPUT_ALTERNATIVE!r}, not {input_alternative_key!r}.")
    exporter = estimator._exporter(output_alternative_key)
    checkpoint = exporter._trained_checkpoint()
    with exporter._new_graph(graph):
        receiver = receiver_of(prediction_input_fn())
        spec = exporter._call_model_fn_for_export(receiver.features, None, ModeKeys.PREDICT)
        output = (spec.export_outputs or {})[DEFAULT_SERVING_SIGNATURE_DEF_KEY]
        assert isinstance(output, OutputAlternative)
        return Predictor(_restored(spec, checkpoint, config), receiver.receiver_tensors, output.outputs)


def _restored(spec: EstimatorSpec, checkpoint: str, config: protos.ConfigProto | None) -> Session:
    return ChiefSessionCreator(spec.scaffold, config=config, checkpoint_filename_with_path=checkpoint).create_session()
