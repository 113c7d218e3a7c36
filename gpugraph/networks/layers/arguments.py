"""The arguments that layers share, and the functions that stand for layer classes."""

from __future__ import annotations

import dataclasses
import inspect
import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand
from gpugraph.networks.layers import context, identifiers
from gpugraph.networks.layers.base import Layer
from gpugraph.networks.types import Activation, WindowSizes
from gpugraph.ops.nn import windows
from gpugraph.variables import initializers
from gpugraph.variables.initializers import InitializerLike

ZEROS = initializers.Zeros()
ONES = initializers.Ones()


def as_activation(activation: Activation | str | None) -> Activation | None:
    """A function, or None, from itself or from its name."""
    return None if activation == "linear" else identifiers.ACTIVATIONS.get(activation)


def as_initializer(initializer: InitializerLike | None) -> Callable[..., Operand] | None:
    """An initializer, or None, from itself, its name or its config."""
    return identifiers.INITIALIZERS.get(initializer)


def function_or_none(value: Any, role: str) -> Callable[..., Any] | None:
    """The argument `role`, a regularizer or a constraint, from itself, its name or its config."""
    family = identifiers.CONSTRAINTS if role.endswith("constraint") else identifiers.REGULARIZERS
    return dataclasses.replace(family, role=role).get(value)


def per_spatial_axis(value: WindowSizes, rank: int, role: str, least: int = 1) -> tuple[int, ...]:
    """A size for each of `rank` axes, from one size or from one for each."""
    try:
        sizes = tuple(map(operator.index, value if isinstance(value, Iterable) else [value] * rank))
    except TypeError:
        sizes = ()
    if len(sizes) != rank or min(sizes) < least:
        raise ValueError(f"`{role}` takes one positive integer, or {rank} of them, not {value!r}")
    return sizes


def one_word(value: str, allowed: tuple[str, ...], role: str) -> str:
    """`value` in lower case, if it is among `allowed`."""
    if not isinstance(value, str) or value.lower() not in allowed:
        raise ValueError(f"The `{role}` argument must be one of {', '.join(allowed)}. Received: {value!r}")
    return value.lower()


def channel_order(data_format: str | None) -> str:
    """A layer's `data_format`, checked. None stands for Keras's setting."""
    return one_word(data_format or context.SETTINGS.data_format, ("channels_last", "channels_first"), "data_format")


def op_format(data_format: str, rank: int) -> str:
    """A layer's `data_format` as the ops spell it, such as "NHWC"."""
    return windows.FORMATS[rank][data_format == "channels_first"]


def known_size(shape: TensorShape, axis: int) -> int:
    """The size of an axis that a layer's variables depend on."""
    size = None if shape.rank is None else shape[axis].value
    if size is None:
        raise ValueError(f"The size of axis {axis} of a layer's input must be defined, but the shape is {shape}.")
    return size


def as_function(kind: type[Layer], name: str) -> Callable[..., Tensor]:
    """The function that makes a layer of this class and calls it: its parameters are the class's, and `reuse`."""
    keyword = partial(inspect.Parameter, kind=inspect.Parameter.POSITIONAL_OR_KEYWORD)
    own = [each for each in inspect.signature(kind).parameters.values() if each.kind is each.POSITIONAL_OR_KEYWORD]
    has_variables = any(each.name == "trainable" for each in own)
    reuse = [keyword("reuse", default=None)] if has_variables else []
    signature = inspect.Signature([keyword("inputs"), *own, *reuse])

    def function(*args: Any, **kwargs: Any) -> Tensor:
        try:
            options = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{name}() {error}") from None
        inputs = options.pop("inputs")
        if has_variables:
            options |= {"_scope": options.get("name"), "_reuse": options.pop("reuse", None)}
        return kind(**options)(inputs)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Apply a new `{kind.__name__}` layer to `inputs`.\n\n{inspect.getdoc(kind)}"
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function
