"""`tf.contrib.predictor`: a SavedModel as a Python function."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gpugraph.addons.estimator.export_outputs import NamedTensors
from gpugraph.formats import protos
from gpugraph.formats.errors import FilePath
from gpugraph.framework.graph import Graph
from gpugraph.framework.tensor import Tensor
from gpugraph.session.session import Session
from gpugraph.training.saving.saved_model import load
from gpugraph.training.saving.signatures import DEFAULT_SERVING_SIGNATURE_DEF_KEY


class Predictor:
    """Calling it with a dict of inputs gives a dict of outputs."""

    def __init__(self, session: Session, feed_tensors: NamedTensors, fetch_tensors: NamedTensors) -> None:
        self.session = session
        self.graph = session.graph
        self.feed_tensors = dict(feed_tensors)
        self.fetch_tensors = dict(fetch_tensors)

    def __call__(self, input_dict: Mapping[str, Any]) -> dict[str, Any]:
        if unexpected := input_dict.keys() - self.feed_tensors.keys():
            raise ValueError(f"Got unexpected keys {sorted(unexpected)}. The inputs are {sorted(self.feed_tensors)}.")
        feeds = {self.feed_tensors[key]: value for key, value in input_dict.items() if value is not None}
        return self.session.run(self.fetch_tensors, feeds)

    def __repr__(self) -> str:
        return f"{type(self).__name__} with feed tensors {self.feed_tensors} and fetch_tensors {self.fetch_tensors}"


class SavedModelPredictor(Predictor):
    """The predictor of a SavedModel.

    Its tensors are named by `input_names` and `output_names`, or by a SignatureDef: by default the serving one.
    `tags` are joined by commas.
    """

    def __init__(
        self,
        export_dir: FilePath,
        signature_def_key: str | None = None,
        signature_def: protos.SignatureDef | None = None,
        input_names: Mapping[str, str] | None = None,
        output_names: Mapping[str, str] | None = None,
        tags: str | None = None,
        graph: Graph | None = None,
        config: protos.ConfigProto | None = None,
    ) -> None:
        if (input_names is None) != (output_names is None):
            raise ValueError("input_names and output_names must be given together.")
        if sum(each is not None for each in (signature_def_key, signature_def, input_names)) > 1:
            raise ValueError("Give at most one of signature_def_key, signature_def, and the input and output names.")
        session = Session(graph=graph or Graph(), config=config)
        signatures = load(session, (tags or "serve").split(","), export_dir).signature_def
        if input_names is None or output_names is None:
            signature = signature_def or _signature(signatures, signature_def_key or DEFAULT_SERVING_SIGNATURE_DEF_KEY)
            input_names, output_names = tensor_names(signature)
        super().__init__(session, named_tensors(session.graph, input_names), named_tensors(session.graph, output_names))


def tensor_names(signature: protos.SignatureDef) -> list[dict[str, str]]:
    """The names of a signature's input tensors, and of its output tensors."""
    return [{key: info.name for key, info in part.items()} for part in (signature.inputs, signature.outputs)]


def named_tensors(graph: Graph, names: Mapping[str, str]) -> dict[str, Tensor]:
    """The tensors that have these names, under the same keys."""
    return {key: graph.get_tensor_by_name(name) for key, name in names.items()}


def _signature(signatures: Mapping[str, protos.SignatureDef], key: str) -> protos.SignatureDef:
    for spelling in (key, f"default_input_alternative:{key}"):  # the second is that of contrib's Estimators
        if spelling in signatures:
            return signatures[spelling]
    raise ValueError(f"The model has no signature {key!r}. It has {sorted(signatures)}.")


def from_saved_model(
    export_dir: FilePath,
    signature_def_key: str | None = None,
    signature_def: protos.SignatureDef | None = None,
    input_names: Mapping[str, str] | None = None,
    output_names: Mapping[str, str] | None = None,
    tags: str | None = None,
    graph: Graph | None = None,
    config: protos.ConfigProto | None = None,
) -> SavedModelPredictor:
    """A function from a dict of a SavedModel's inputs to one of its outputs; see SavedModelPredictor."""
    return SavedModelPredictor(
        export_dir, signature_def_key, signature_def, input_names, output_names, tags, graph, config
    )
