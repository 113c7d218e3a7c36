"""The ops that files of 2016 and 2017 have in their loops. Their handles are strings, at first by reference."""

from __future__ import annotations

from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, OP_DEFS, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import UNKNOWN, TensorShape
from gpugraph.framework.types import VJP, InputGradients
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.control_flow.tensor_array import GRADIENT_SOURCE

_T = {"T": dtypes.ANY}
_DTYPE = {"dtype": dtypes.ANY}


def _define(name: str, inputs: str, outputs: str, attrs: Any = None, **rules: Any) -> None:
    define(name, inputs, outputs, attrs, **{"grad": NOT_DIFFERENTIABLE, "stateful": True, **rules})


def _handle_shape(op: Operation) -> list[int]:
    return [2]


_define("Stack", "", "handle: Ref(string)", {"elem_type": dtypes.ANY, "stack_name": ""}, shape=_handle_shape)
_define(
    "StackPush",
    "handle: Ref(string), elem: T",
    "output: T",
    {**_T, "swap_memory": False},
    shape=lambda op: op.inputs[1].shape,
    kernel="StackPushV2",
)
_define("StackPop", "handle: Ref(string)", "elem: elem_type", {"elem_type": dtypes.ANY}, kernel="StackPopV2")
_define("StackClose", "handle: Ref(string)", "", kernel="StackCloseV2")
_define("StackCloseV2", "handle: resource", "")


def _gradients_of(op: Operation, flow: Tensor) -> Tensor:
    return make_tensor("TensorArrayGradV2", op.inputs[0], flow, source=GRADIENT_SOURCE.get())


def _load_gradient(store: str) -> VJP:
    def rule(op: Operation, grad: Tensor) -> InputGradients:
        flow = op.inputs[2]
        return [None, None, make_tensor(store, _gradients_of(op, flow), op.inputs[1], grad, flow)]

    return rule


def _store_gradient(load: str) -> VJP:
    def rule(op: Operation, flow: Tensor) -> InputGradients:
        return [None, None, make_tensor(load, _gradients_of(op, flow), op.inputs[1], flow, dtype=op.attrs["T"]), flow]

    return rule


def _concat_gradient(op: Operation, grad: Tensor, lengths_grad: None) -> InputGradients:
    flow = op.inputs[1]
    return [None, make_tensor("TensorArraySplitV2", _gradients_of(op, flow), grad, op.outputs[1], flow)]


def _split_gradient(op: Operation, flow: Tensor) -> InputGradients:
    return [None, apply_op("TensorArrayConcatV2", _gradients_of(op, flow), flow, dtype=op.attrs["T"])[0], None, flow]


def _pack_gradient(op: Operation, grad: Tensor) -> InputGradients:
    flow = op.inputs[1]
    return [None, make_tensor("TensorArrayScatterV2", _gradients_of(op, flow), _rows_of(grad), grad, flow)]


def _unpack_gradient(op: Operation, flow: Tensor) -> InputGradients:
    rows = _rows_of(op.inputs[1])
    return [None, make_tensor("TensorArrayGatherV2", _gradients_of(op, flow), rows, flow, dtype=op.attrs["T"]), flow]


def _rows_of(tensor: Tensor) -> Tensor:
    return filling.range_(shapes.shape(tensor)[0])


# What each op takes after its handle, what it gives, and its gradient. Its attrs and the rest are those of V3.
_METHODS: dict[str, tuple[str, str, VJP]] = {
    "Write": ("index: int32, value: T, flow_in: float", "flow_out: float", _store_gradient("TensorArrayReadV2")),
    "Scatter": ("indices: int32, value: T, flow_in: float", "flow_out: float", _store_gradient("TensorArrayGatherV2")),
    "Split": ("value: T, lengths: int64, flow_in: float", "flow_out: float", _split_gradient),
    "Read": ("index: int32, flow_in: float", "value: dtype", _load_gradient("TensorArrayWriteV2")),
    "Gather": ("indices: int32, flow_in: float", "value: dtype", _load_gradient("TensorArrayScatterV2")),
    "Concat": ("flow_in: float", "value: dtype, lengths: int64", _concat_gradient),
    "Size": ("flow_in: float", "size: int32", NOT_DIFFERENTIABLE),
    "Close": ("", "", NOT_DIFFERENTIABLE),
}
_OPTIONS = {"element_shape": UNKNOWN, "dynamic_size": False, "clear_after_read": True, "tensor_array_name": ""}

# TF infers no shapes for the first version.
for _version, _handle in (("", "Ref(string)"), ("V2", "string")):
    _define(
        f"TensorArray{_version}",
        "size: int32",
        f"handle: {_handle}",
        {**_DTYPE, **_OPTIONS},
        shape=_handle_shape if _version else None,
        kernel="TensorArrayV2",
    )
    _define(
        f"TensorArrayGrad{_version}",
        "handle: string, flow_in: float",
        f"grad_handle: {_handle}",
        {"source": str},
        shape=_handle_shape if _version else None,
        kernel="TensorArrayGradV2",
    )
    for _method, (_inputs, _outputs, _grad) in _METHODS.items():
        _today = OP_DEFS[f"TensorArray{_method}V3"]
        _define(
            f"TensorArray{_method}{_version}",
            f"handle: {_handle}, {_inputs}",
            _outputs,
            _today.attrs,
            shape=_today.shape if _version and _method != "Gather" else None,
            grad=_grad,
            kernel=_today.name,
        )
_define(
    "TensorArrayPack",
    "handle: Ref(string), flow_in: float",
    "value: dtype",
    {**_DTYPE, "element_shape": UNKNOWN},
    grad=_pack_gradient,
)
_define(
    "TensorArrayUnpack",
    "handle: Ref(string), value: T, flow_in: float",
    "flow_out: float",
    _T,
    grad=_unpack_gradient,
)

# `accumulate_n` summed into these. Here one is a variable that keeps its memory from one run to the next.
_define(
    "TemporaryVariable",
    "",
    "ref: Ref(dtype)",
    {"shape": TensorShape, **_DTYPE, "var_name": ""},
    shape=lambda op: op.attrs["shape"],
    is_variable=True,
)
_define(
    "DestroyTemporaryVariable",
    "ref: Ref(T)",
    "value: T",
    {**_T, "var_name": str},
    shape=lambda op: op.inputs[0].shape,
    kernel="Identity",
)
