"""What the Keras layers share, and how a class of `tf.layers` becomes one."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from gpugraph.addons.keras.lookups import get_activation
from gpugraph.framework import nest
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import ShapeLike
from gpugraph.networks.layers.engine import BaseLayer
from gpugraph.networks.layers.identifiers import CONSTRAINTS, INITIALIZERS, REGULARIZERS
from gpugraph.variables.variable import Variable

_Kind = TypeVar("_Kind", bound=type[BaseLayer])
_FAMILIES = {"initializer": INITIALIZERS, "regularizer": REGULARIZERS, "constraint": CONSTRAINTS}


def in_keras_style(**defaults: Any) -> Callable[[_Kind], _Kind]:
    """Make a subclass of one of `tf.layers` ignore variable scopes and collections, and give it Keras's defaults.

    A `trainable` or `name` that ends the parameters is taken only by keyword, unless `defaults` has it.
    """

    def decorate(kind: _Kind) -> _Kind:
        inherited = kind.__init__
        *parameters, others = inspect.signature(inherited).parameters.values()
        while parameters[-1].name in {"trainable", "name"} - defaults.keys():
            parameters.pop()
        signature = inspect.Signature(
            [*(each.replace(default=defaults.get(each.name, each.default)) for each in parameters), others]
        )

        def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
            bound = signature.bind(self, *args, **kwargs)
            bound.apply_defaults()
            inherited(*bound.args, **bound.kwargs)
            if hasattr(self, "activation"):
                self.activation = get_activation(self.activation)

        __init__.__signature__ = signature  # type: ignore[attr-defined]
        kind.__init__ = __init__  # type: ignore[method-assign]
        kind._is_keras = True
        return kind

    return decorate


class Elementwise(BaseLayer):
    """A layer whose output has the shape and the mask of its input."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        return TensorShape(input_shape)


def keep_arguments(layer: BaseLayer, **arguments: Any) -> None:
    """Make attributes of a constructor's arguments. Those that a name or a config stands for are looked up."""
    for name, value in arguments.items():
        role = name.rpartition("_")[2]
        if role == "activation":
            value = get_activation(value)
        setattr(layer, name, _FAMILIES[role].get(value) if role in _FAMILIES else value)


def own_arguments(variables: dict[str, Any]) -> dict[str, Any]:
    """A constructor's named arguments, from the `locals()` that it begins with."""
    return {name: value for name, value in variables.items() if name not in ("self", "kwargs", "__class__")}


def add_named_weight(
    layer: BaseLayer, name: str, shape: ShapeLike, role: str | None = None, **options: Any
) -> Variable:
    """A weight with the layer's `<role>_initializer`, `<role>_regularizer` and `<role>_constraint`."""
    own = {kind: getattr(layer, f"{role or name}_{kind}") for kind in _FAMILIES}
    return layer.add_weight(name, shape, **own | options)


def as_shapes(shapes: Any) -> Any:
    """A shape or a nest of shapes, in any spelling, as TensorShapes."""
    if isinstance(shapes, dict):
        return {key: as_shapes(each) for key, each in shapes.items()}
    if nest.is_sequence(shapes) and any(nest.is_sequence(each) or isinstance(each, TensorShape) for each in shapes):
        return nest.same_container(shapes, [as_shapes(each) for each in shapes])
    return TensorShape(shapes)


def takes(function: Callable[..., object], name: str) -> bool:
    """Whether a function has a parameter of this name."""
    return name in inspect.signature(function).parameters
