"""Python functions as ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpugraph.devices import Namespace, Need, Resources, host_kernel
from gpugraph.framework import errors
from gpugraph.framework.apply import make_op
from gpugraph.framework.arrays import as_bytes_array
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.error_translation import callback_error_class
from gpugraph.framework.graph import graph_of
from gpugraph.framework.graph_link import Attachments
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand


def callback_error(error: Exception) -> errors.OpError:
    """What an exception from a user's function becomes."""
    translated = callback_error_class(error)(None, None, f"{type(error).__name__}: {error}")
    translated.__cause__ = error
    return translated


_FUNCTIONS = Attachments[Callable[..., Any]]()


def _as_output(token: str, position: int, value: Any, dtype: np.dtype) -> np.ndarray:
    # A copy, since the function may keep its result. NumPy's own strings would drop trailing zero bytes.
    array = np.array(value)
    if array.dtype.kind in "OSU":
        array = as_bytes_array(np.array(value, object))
    if as_dtype(array.dtype) is not as_dtype(dtype):
        raise ValueError(
            f"{position}-th value returned by {token} is {as_dtype(array.dtype).name}, but expects "
            f"{as_dtype(dtype).name}"
        )
    return array.astype(array.dtype.newbyteorder("="), copy=False)


@host_kernel("PyFunc", "PyFuncStateless", waits=True, needs=(Need.RESOURCES, Need.NODE))
def _call(
    xp: Namespace, *inputs: np.ndarray, resources: Resources, node: str, token: str, Tout: tuple[np.dtype, ...]
) -> list[np.ndarray]:
    function = _FUNCTIONS.find(resources, node)
    if function is None:
        raise ValueError(f"callback {token} is not found: a Python function does not travel with an exported graph")
    try:
        result = function(*(each[()] if not each.ndim else each for each in inputs))
    except Exception as error:
        raise callback_error(error) from error
    values = () if result is None else result if isinstance(result, list | tuple) else (result,)
    if len(values) != len(Tout):
        raise ValueError(f"{token} returns {len(values)} values, but expects to see {len(Tout)} values.")
    return [_as_output(token, position, value, Tout[position]) for position, value in enumerate(values)]


for _type in ("PyFunc", "PyFuncStateless"):
    define(
        _type,
        "input: Tin",
        "output: Tout",
        {"token": str, "Tin": list[DType], "Tout": list[DType]},
        grad=NOT_DIFFERENTIABLE,
        stateful=_type == "PyFunc",
    )


def py_func(
    func: Callable[..., Any],
    inp: Sequence[Operand],
    Tout: DTypeLike | Sequence[DTypeLike],
    stateful: bool = True,
    name: str | None = None,
) -> Tensor | list[Tensor] | Operation:
    """An op that calls `func` on the values of `inp`, as NumPy arrays. Its results must have the dtypes `Tout`.

    Gives a tensor for one dtype, a list for a list of them, and the Operation for an empty list.
    """
    if not callable(func):
        raise TypeError(f"Expected func to be callable, got {func!r}")
    is_list = isinstance(Tout, list | tuple)
    graph = graph_of(inp if isinstance(inp, list | tuple) else None)
    op_type = "PyFunc" if stateful else "PyFuncStateless"
    token = f"pyfunc_{_FUNCTIONS.count(graph)}"
    op = make_op(op_type, inp, token=token, Tout=Tout if is_list else [Tout], name=name)
    _FUNCTIONS.attach(op, func)
    return (list(op.outputs) or op) if is_list else op.outputs[0]


def numpy_function(
    func: Callable[..., Any], inp: Sequence[Operand], Tout: DTypeLike | Sequence[DTypeLike], name: str | None = None
) -> Tensor | list[Tensor] | Operation:
    """`py_func` under its later name."""
    return py_func(func, inp, Tout, name=name)
