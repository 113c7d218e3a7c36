"""The signatures of a SavedModel: which tensors a caller feeds and fetches."""

from __future__ import annotations

from collections.abc import Mapping

from gpugraph.formats import protos
from gpugraph.framework import dtypes
from gpugraph.framework.graph import Graph, get_default_graph
from gpugraph.framework.graph_io.collection_protos import prepend_name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor, TensorLike

DEFAULT_SERVING_SIGNATURE_DEF_KEY = "serving_default"
CLASSIFY_INPUTS = PREDICT_INPUTS = REGRESS_INPUTS = "inputs"
PREDICT_OUTPUTS = REGRESS_OUTPUTS = "outputs"
CLASSIFY_OUTPUT_CLASSES = "classes"
CLASSIFY_OUTPUT_SCORES = "scores"
CLASSIFY_METHOD_NAME = "tensorflow/serving/classify"
PREDICT_METHOD_NAME = "tensorflow/serving/predict"
REGRESS_METHOD_NAME = "tensorflow/serving/regress"

_SPARSE_PARTS = ("indices", "values", "dense_shape")
# The outputs that the methods with fixed signatures may have. Each takes one input, of strings.
_FIXED_OUTPUTS = {
    CLASSIFY_METHOD_NAME: {CLASSIFY_OUTPUT_CLASSES: dtypes.string, CLASSIFY_OUTPUT_SCORES: dtypes.float32},
    REGRESS_METHOD_NAME: {REGRESS_OUTPUTS: dtypes.float32},
}


def build_tensor_info(tensor: TensorLike | SparseTensor) -> protos.TensorInfo:
    """The TensorInfo of a tensor, a variable or a sparse tensor."""
    info = protos.TensorInfo(dtype=tensor.dtype.as_datatype_enum, tensor_shape=tensor.get_shape().as_proto())
    if isinstance(tensor, SparseTensor):
        for part in _SPARSE_PARTS:
            setattr(info.coo_sparse, f"{part}_tensor_name", getattr(tensor, part).name)
    else:
        info.name = tensor.name
    return info


def get_tensor_from_tensor_info(
    tensor_info: protos.TensorInfo, graph: Graph | None = None, import_scope: str | None = None
) -> Tensor | SparseTensor:
    """The tensor or sparse tensor that a TensorInfo names."""

    def find(name: str) -> Tensor:
        return (graph or get_default_graph()).get_tensor_by_name(prepend_name_scope(name, import_scope))

    if tensor_info.HasField("coo_sparse"):
        return SparseTensor(*(find(getattr(tensor_info.coo_sparse, f"{part}_tensor_name")) for part in _SPARSE_PARTS))
    if not tensor_info.HasField("name"):
        raise ValueError(f"Invalid TensorInfo.encoding: {tensor_info.WhichOneof('encoding')}")
    return find(tensor_info.name)


def build_signature_def(
    inputs: Mapping[str, protos.TensorInfo] | None = None,
    outputs: Mapping[str, protos.TensorInfo] | None = None,
    method_name: str | None = None,
) -> protos.SignatureDef:
    """A SignatureDef, from dicts of TensorInfo."""
    return protos.SignatureDef(inputs=inputs, outputs=outputs, method_name=method_name)


def predict_signature_def(
    inputs: Mapping[str, TensorLike | SparseTensor], outputs: Mapping[str, TensorLike | SparseTensor]
) -> protos.SignatureDef:
    """A signature with any inputs and outputs, from dicts of tensors."""
    return _signature(inputs or {}, outputs or {}, PREDICT_METHOD_NAME, "Prediction needs inputs and outputs.")


def classification_signature_def(
    examples: Tensor, classes: Tensor | None, scores: Tensor | None
) -> protos.SignatureDef:
    """A signature from serialized examples to class names, scores or both."""
    outputs = {CLASSIFY_OUTPUT_CLASSES: classes, CLASSIFY_OUTPUT_SCORES: scores}
    problem = "Classification needs string examples, and string classes or float32 scores."
    return _signature({CLASSIFY_INPUTS: examples}, outputs, CLASSIFY_METHOD_NAME, problem)


def regression_signature_def(examples: Tensor, predictions: Tensor) -> protos.SignatureDef:
    """A signature from serialized examples to numbers."""
    problem = "Regression needs string examples and float32 predictions."
    return _signature({REGRESS_INPUTS: examples}, {REGRESS_OUTPUTS: predictions}, REGRESS_METHOD_NAME, problem)


def is_valid_signature(signature_def: protos.SignatureDef | None) -> bool:
    """Whether TensorFlow Serving can serve a signature."""
    if signature_def is None or not (signature_def.inputs and signature_def.outputs):
        return False
    allowed = _FIXED_OUTPUTS.get(signature_def.method_name)
    if allowed is None:
        return signature_def.method_name == PREDICT_METHOD_NAME
    inputs = {key: info.dtype for key, info in signature_def.inputs.items()}
    outputs_fit = all(allowed.get(key) == info.dtype for key, info in signature_def.outputs.items())
    return outputs_fit and inputs == {CLASSIFY_INPUTS: protos.DT_STRING}


def _signature(
    inputs: Mapping[str, TensorLike | SparseTensor | None],
    outputs: Mapping[str, TensorLike | SparseTensor | None],
    method_name: str,
    problem: str,
) -> protos.SignatureDef:
    def described(tensors: Mapping[str, TensorLike | SparseTensor | None]) -> dict[str, protos.TensorInfo]:
        return {key: build_tensor_info(tensor) for key, tensor in tensors.items() if tensor is not None}

    signature = build_signature_def(described(inputs), described(outputs), method_name)
    if not is_valid_signature(signature):
        raise ValueError(problem)
    return signature
