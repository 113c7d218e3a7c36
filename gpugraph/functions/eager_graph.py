"""A graph whose ops run as they are made. It is also the tape from which their gradients are taken."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from gpugraph.devices import OpFailed, Resources, has_kernel, try_on_host
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant
from gpugraph.framework.eager import EagerTensor
from gpugraph.framework.error_translation import op_error_class
from gpugraph.framework.graph import Graph
from gpugraph.framework.library import SEPARATOR, Function
from gpugraph.framework.op_def import OpDef
from gpugraph.framework.operation import Operation
from gpugraph.framework.static_values import plain_attrs
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import OpLike
from gpugraph.lowering.lowering import Lowering
from gpugraph.lowering.origins import CallSite
from gpugraph.ops.control_flow.primitives import MERGES

_SITE = CallSite(prefix=f"{SEPARATOR}py_function{SEPARATOR}", on_host=True)
_LOWERED_DTYPES = frozenset((dtypes.bfloat16, dtypes.resource, dtypes.variant))  # lowering or a pass rewrites their ops
_MAX_DIRECT_ELEMENTS = 1 << 18  # with more, the backend's own kernels may repay a plan


def _called_directly(op: Operation) -> list[np.ndarray] | None:
    """The outputs of an op that needs only its kernel, which spares a plan. None for other ops, and for a failure."""
    definition = op._definition
    kernel = definition.kernel or op.type
    is_plain = not (definition.stateful or definition.writes or definition.by_name or definition.is_call)
    if not is_plain or op.type in MERGES or not has_kernel(kernel):
        return None
    if any(tensor.dtype in _LOWERED_DTYPES for tensor in (*op.inputs, *op.outputs)):
        return None
    arrays = [vars(tensor)["_value"] for tensor in op.inputs]
    return try_on_host(kernel, arrays, plain_attrs(op)) if sum(map(np.size, arrays)) <= _MAX_DIRECT_ELEMENTS else None


class EagerGraph(Graph):
    """One call of a `py_function`'s body. Each op is interpreted on the CPU of the Session that made the call."""

    building_function = True
    runs_at_once = True

    def __init__(self, resources: Resources) -> None:
        super().__init__()
        self._resources = resources

    def colocate_with(self, op: OpLike | None, ignore_existing: bool = False) -> AbstractContextManager[None]:
        return nullcontext()

    def _captured(self, tensor: Tensor) -> Tensor:
        if tensor.graph is self:
            return tensor
        if not isinstance(tensor, EagerTensor):
            raise TypeError(f"The body of a py_function cannot use {tensor!r}, which has no value. Pass it in `inp`.")
        with self.as_default():  # it was kept from an earlier call
            return constant(tensor._value, tensor.dtype)

    def _create_op(self, definition: OpDef, inputs: Sequence[Tensor], attrs: Mapping[str, Any], name: str) -> Operation:
        if definition.is_variable:
            raise ValueError("The body of a py_function cannot make a variable. Make it outside, and pass it in `inp`.")
        op = super()._create_op(definition, [self._captured(tensor) for tensor in inputs], attrs, name)
        op._control_inputs = ()  # they have run
        values = [attrs["value"]] if op.type == "Const" else _called_directly(op) or self._run(op)
        for tensor, value in zip(op.outputs, values, strict=True):
            if value is None:
                raise ValueError(f"A {op.type} op cannot run in a py_function. Branch on values with Python's `if`.")
            tensor.__class__ = EagerTensor
            tensor._shape = TensorShape(value.shape)
            vars(tensor)["_value"] = value
        return op

    def _run(self, op: Operation) -> list[np.ndarray]:
        inputs = list(dict.fromkeys(op.inputs))
        try:
            program = Lowering.function(Function(op.name, self, inputs, op.outputs), _SITE, op.outputs, [op])
            run = self._resources.compile_function(program, interpreted=True)
            return run([vars(tensor)["_value"] for tensor in inputs])
        except OpFailed as failure:
            raise op_error_class(failure.cause)(None, op, f"{failure.cause} [Op:{op.type}]") from None
