"""Ops that print tensors, or tell the time, while a graph runs."""

from __future__ import annotations

import logging
import pprint
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TextIO

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.framework import dtypes, nest
from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import DType
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import unchanged_shape
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import SCALAR, TensorShape
from gpugraph.framework.types import Operand

OutputStream = TextIO | Callable[..., None] | str | None

_LOG_LEVELS = {"log(info)": logging.INFO, "log(warning)": logging.WARNING, "log(error)": logging.ERROR}
_FILE = "file://"


def _format_shape(op: Operation) -> TensorShape:
    wanted = op.attrs["template"].count(op.attrs["placeholder"])
    if wanted != len(op.inputs):
        raise ValueError(f"There are {len(op.inputs)} tensors to format, but {wanted} placeholders in template")
    return SCALAR


@host_kernel("PrintV2", may_ask_for_gpu=True)
def _print(xp: Namespace, message: np.ndarray, *, output_stream: str, end: str) -> None:
    text = message.item().decode(errors="replace")
    if output_stream in _LOG_LEVELS:
        logging.getLogger("tensorflow").log(_LOG_LEVELS[output_stream], "%s", text)
    elif output_stream in ("stdout", "stderr"):
        print(text, end=end, file=getattr(sys, output_stream), flush=True)
    elif output_stream.startswith(_FILE):
        with open(output_stream.removeprefix(_FILE), "a", encoding="utf-8") as file:
            file.write(text + end)
    else:
        raise ValueError(f"Unknown output stream: {output_stream}")


define(
    "Print",
    "input: T, data: U",
    "output: T",
    {"T": dtypes.ANY, "U": list[DType], "message": "", "first_n": -1, "summarize": 3},
    shape=unchanged_shape,
    grad=lambda op, grad: [grad] + [None] * (len(op.inputs) - 1),
    sparse_grad=True,
    stateful=True,
)
define(
    "StringFormat",
    "inputs: T",
    "output: string",
    {"T": list[DType], "template": "%s", "placeholder": "%s", "summarize": 3},
    shape=_format_shape,
    grad=NOT_DIFFERENTIABLE,
)
define("Timestamp", "", "ts: double", shape=lambda op: SCALAR, grad=NOT_DIFFERENTIABLE, stateful=True)
define("PrintV2", "input: string", "", {"output_stream": "stderr", "end": "\n"}, stateful=True)


def Print(
    input_: Operand,
    data: Sequence[Operand],
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`input_`, whose computation writes `message` and `summarize` elements of each of `data` to standard error."""
    return apply_op("Print", input_, data, message=message, first_n=first_n, summarize=summarize, name=name)


def string_format(
    template: str,
    inputs: TensorLike | Iterable[Operand],
    placeholder: str = "{}",
    summarize: int = 3,
    name: str | None = None,
) -> Tensor:
    """`template` with each `placeholder` replaced by a tensor, showing `summarize` elements at each end of an axis."""
    inputs = [inputs] if isinstance(inputs, TensorLike) else list(inputs)
    return apply_op("StringFormat", inputs, template=template, placeholder=placeholder, summarize=summarize, name=name)


def print_(*inputs: Any, **kwargs: Any) -> Operation:
    """An op that prints Python values and the tensors nested in them.

    The keyword `output_stream` is sys.stderr (the default), sys.stdout, a logging function or "file://" and a path.
    `summarize` elements are shown at each end of an axis. `sep` and `end` are as for Python's print.
    """
    if unknown := kwargs.keys() - {"output_stream", "summarize", "sep", "end", "name"}:
        raise ValueError(f"tf.print has no keyword {', '.join(sorted(unknown))}.")
    return _print_op(inputs, **kwargs)


def timestamp(name: str | None = None) -> Tensor:
    """The seconds since 1970 at the time that this op runs, as a float64."""
    return apply_op("Timestamp", name=name)


def _print_op(
    inputs: tuple[Any, ...],
    output_stream: OutputStream = None,
    summarize: int = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> Operation:
    stream = _stream_name(output_stream)
    text = inputs[0] if len(inputs) == 1 else None
    if not (isinstance(text, Tensor) and text.dtype is dtypes.string and text.shape.rank == 0):
        text = _formatted(inputs, sep, summarize, name and f"{name}_format")
    return apply_op("PrintV2", text, output_stream=stream, end=end, name=name)


def _stream_name(stream: OutputStream) -> str:
    if stream is None or stream is sys.stderr or stream is sys.stdout:
        return "stdout" if stream is sys.stdout else "stderr"
    if isinstance(stream, str) and stream.startswith(_FILE):
        return stream
    name = f"log({getattr(stream, '__name__', '')})".replace("warn)", "warning)")
    if name not in _LOG_LEVELS:
        raise ValueError(
            f"Cannot print to {stream!r}. Give sys.stderr, sys.stdout, a logging function such as tf.logging.info, "
            "or a file:// path."
        )
    return name


def _formatted(inputs: tuple[Any, ...], sep: str, summarize: int, name: str | None) -> Tensor:
    placeholder, plain = "{}", sep + repr(inputs)
    while placeholder in plain:
        placeholder = f"{{{placeholder}}}"
    tensors: list[TensorLike] = []

    def marked(value: Any) -> Any:
        if isinstance(value, SparseTensor):
            tensors.extend([value.indices, value.values, value.dense_shape])
            return f"SparseTensor(indices={placeholder}, values={placeholder}, shape={placeholder})"
        if isinstance(value, TensorLike):
            tensors.append(value)
            return placeholder
        return value

    parts = [each if isinstance(each, str) else pprint.pformat(nest.map_structure(marked, each)) for each in inputs]
    return string_format(sep.join(parts).replace(repr(placeholder), placeholder), tensors, placeholder, summarize, name)
