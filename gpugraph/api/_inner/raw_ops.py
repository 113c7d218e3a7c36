"""`tf.raw_ops` and the `gen_*_ops` modules: a builder for each op type, made from its definition.

`raw_ops.txt` has TensorFlow's parameters for each op, in order: `x=0` is the first input, `keep_dims` an attr, and
`axis=squeeze_dims` an attr under another name.
"""

import collections
import functools
import inspect
import itertools
from collections.abc import Callable
from typing import Any

from gpugraph.api._inner import layout
from gpugraph.framework.apply import make_op
from gpugraph.framework.op_def import OP_DEFS, OpDef
from gpugraph.framework.operation import Operation


@functools.cache
def signatures() -> dict[str, str]:
    """The words of each op's line."""
    lines = layout.recorded("raw_ops.txt").splitlines()[1:]
    return dict(line.partition(":")[::2] for line in lines)


@functools.cache
def builder(op_type: str) -> Callable[..., Any] | None:
    """The function that adds one node of this type, or None if gpugraph lacks the op."""
    if op_type not in signatures() or op_type not in OP_DEFS:
        return None
    definition = OP_DEFS[op_type]
    words = (word.partition("=") for word in signatures()[op_type].split())
    meanings = {parameter: meaning or parameter for parameter, _, meaning in words}
    inputs = sorted((each for each in meanings if meanings[each].isdigit()), key=lambda each: int(meanings[each]))
    signature = _signature(definition, meanings)

    def build(*args: Any, **kwargs: Any) -> Any:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{op_type}{signature}: {error}") from None
        name = given.pop("name", None)
        operands = [given.pop(each) for each in inputs]
        attrs = {meanings[each]: value for each, value in given.items() if value is not None}
        if lacking := attrs.keys() - definition.attrs.keys():
            raise NotImplementedError(f"gpugraph's op {op_type} has no attr '{min(lacking)}'.")
        return _results(make_op(op_type, *operands, name=name, **attrs))

    build.__name__ = build.__qualname__ = op_type
    build.__module__ = "gpugraph.api.raw_ops"
    build.__doc__ = f"Adds a node of the op {op_type}."
    vars(build)["__signature__"] = signature
    return build


def _signature(definition: OpDef, meanings: dict[str, str]) -> inspect.Signature:
    parameters = []
    is_optional = False
    for name, meaning in (meanings | {"name": ""}).items():
        is_optional |= not meaning.isdigit() and (meaning in definition.defaults or meaning not in definition.attrs)
        default = definition.defaults.get(meaning) if is_optional else inspect.Parameter.empty
        parameters.append(inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default))
    return inspect.Signature(parameters)


def _results(op: Operation) -> Any:
    """The op if it has no outputs; else a tensor or a list for each output, in a named tuple if there are several."""
    if not op.outputs:
        return op
    tensors = iter(op.outputs)
    results = [
        list(itertools.islice(tensors, len(arg.dtypes(op.attrs)))) if arg.is_list else next(tensors)
        for arg in op._definition.outputs
    ]
    return results[0] if len(results) == 1 else _output_tuple(op.type)(*results)


@functools.cache
def _output_tuple(op_type: str) -> Callable[..., tuple[Any, ...]]:
    return collections.namedtuple(op_type, [arg.name for arg in OP_DEFS[op_type].outputs], rename=True)
