"""Python functions as ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpugraph.devices import Namespace, Need, Resources, host_kernel
from gpugraph.framework import errors
from gpugraph.framework.apply import make_op
from gpugraph.framework.arrays import as_bytes_array
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType, array_dtype, as_dtype
from gpugraph.framework.eager import executing_eagerly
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
    try:
        if array.dtype.kind in "OSU":
            array = as_bytes_array(np.array(value, object))
        as_dtype(array.dtype)
    except TypeError as error:
        raise errors.InternalError(None, None, f"No tensor can hold what {token} returned. {error}") from None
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
    return _called(_function_of(resources, node, token), inputs, token, Tout)


@host_kernel("EagerPyFunc", waits=True, needs=(Need.RESOURCES, Need.NODE))
def _call_with_tensors(
    xp: Namespace, *inputs: np.ndarray, resources: Resources, node: str, token: str
) -> list[np.ndarray]:
    function = _function_of(resources, node, token)
    try:
        return function(resources, *inputs)
    except Exception as error:
        raise callback_error(error) from error


def _function_of(resources: Resources, node: str, token: str) -> Callable[..., Any]:
    function = _FUNCTIONS.find(resources, node)
    if function is None:
        raise ValueError(f"callback {token} is not found: a Python function does not travel with an exported graph")
    return function


def _called(
    function: Callable[..., Any], inputs: Sequence[np.ndarray], token: str, Tout: Sequence[np.dtype]
) -> list[np.ndarray]:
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


# `py_function` gives each node its gradient. `is_async` chooses between TF's own executors.
define(
    "EagerPyFunc",
    "input: Tin",
    "output: Tout",
    {"token": str, "is_async": False, "Tin": list[DType], "Tout": list[DType]},
    stateful=True,
)


def listed_dtypes(Tout: Any) -> list[DType]:
    """The dtypes of a callback's results, which may be given as one or as a list."""
    return [as_dtype(each).base_dtype for each in (Tout if isinstance(Tout, list | tuple) else [Tout])]


def add_callback(
    op_type: str,
    function: Callable[..., Any],
    inputs: Sequence[Operand],
    Tout: DTypeLike | Sequence[DTypeLike],
    name: str | None,
) -> Tensor | list[Tensor] | Operation:
    """Add an op that calls a Python function."""
    is_list = isinstance(Tout, list | tuple)
    token = f"pyfunc_{_FUNCTIONS.count(graph_of(inputs if isinstance(inputs, list | tuple) else None))}"
    op = make_op(op_type, inputs, token=token, Tout=listed_dtypes(Tout), name=name)
    _FUNCTIONS.attach(op, function)
    if not is_list:
        return op.outputs[0]
    return op if op._definition.stateful and not op.outputs else list(op.outputs)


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
        raise TypeError(f"py_func needs a function to call, but `func` is {func!r}")
    if not executing_eagerly():
        return add_callback("PyFunc" if stateful else "PyFuncStateless", func, inp, Tout, name)
    wanted = [array_dtype(dtype) for dtype in listed_dtypes(Tout)]
    arrays: list[np.ndarray] = [np.asarray(convert_to_tensor(each)) for each in inp]
    results = [constant(each) for each in _called(func, arrays, "the function", wanted)]
    return results if isinstance(Tout, list | tuple) else results[0]


def numpy_function(
    func: Callable[..., Any], inp: Sequence[Operand], Tout: DTypeLike | Sequence[DTypeLike], name: str | None = None
) -> Tensor | list[Tensor] | Operation:
    """`py_func` under its later name."""
    return py_func(func, inp, Tout, name=name)
