"""The dense, embedding, masking and function layers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from gpugraph.addons.keras.backend.settings import floatx
from gpugraph.addons.keras.layers.base import (
    Elementwise,
    add_named_weight,
    as_shapes,
    in_keras_style,
    keep_arguments,
    own_arguments,
    takes,
)
from gpugraph.addons.keras.types import (
    ConstraintArgument,
    InitializerArgument,
    Mask,
    RegularizerArgument,
    Shapes,
    StaticShapes,
)
from gpugraph.framework import dtypes, nest
from gpugraph.framework.graph import Graph
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import ShapeLike
from gpugraph.networks.embeddings import embedding_lookup
from gpugraph.networks.layers import core
from gpugraph.networks.layers.calls import set_masks
from gpugraph.networks.layers.engine import BaseLayer
from gpugraph.networks.layers.identifiers import deserialize_keras_object
from gpugraph.networks.layers.penalties import L1L2
from gpugraph.networks.types import Condition, Nested
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import placeholder
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import not_equal
from gpugraph.ops.math.reductions import reduce_any
from gpugraph.variables.registry import variable_creator_scope
from gpugraph.variables.variable import Variable


@in_keras_style(kernel_initializer="glorot_uniform", bias_initializer="zeros")
class Dense(core.Dense):
    """`activation(inputs @ kernel + bias)`, along the last axis."""


class Embedding(BaseLayer):
    """Looks up a vector for each id below `input_dim`. With `mask_zero`, later layers skip the places of id 0."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        embeddings_initializer: InitializerArgument = "uniform",
        embeddings_regularizer: RegularizerArgument = None,
        activity_regularizer: RegularizerArgument = None,
        embeddings_constraint: ConstraintArgument = None,
        mask_zero: bool = False,
        input_length: int | None = None,
        **kwargs: Any,
    ) -> None:
        arguments = own_arguments(locals())
        kwargs.setdefault("input_shape", [input_length])
        super().__init__(dtype=kwargs.pop("dtype", None) or floatx(), **kwargs)
        keep_arguments(self, **arguments)
        self.input_dim = input_dim
        self.output_dim = output_dim
        self.supports_masking = self.mask_zero = mask_zero

    def build(self, input_shape: ShapeLike) -> None:
        self.embeddings = add_named_weight(self, "embeddings", [self.input_dim, self.output_dim])
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        ids = inputs if inputs.dtype in (dtypes.int32, dtypes.int64) else cast(inputs, dtypes.int32)
        return embedding_lookup(self.embeddings, ids)

    def compute_mask(self, inputs: Any, mask: Nested | None = None) -> Tensor | None:
        return not_equal(inputs, 0) if self.mask_zero else None

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        return TensorShape(input_shape).concatenate([self.output_dim])


class Masking(Elementwise):
    """Masks and zeroes the steps whose features all equal `mask_value`."""

    _masks_its_outputs = True

    def __init__(self, mask_value: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mask_value = mask_value

    def call(self, inputs: Tensor) -> Tensor:
        is_kept = reduce_any(not_equal(inputs, self.mask_value), -1, keepdims=True)
        outputs = inputs * cast(is_kept, inputs.dtype)
        set_masks(outputs, shapes.squeeze(is_kept, -1))
        return outputs

    def compute_mask(self, inputs: Any, mask: Nested | None = None) -> Tensor:
        return reduce_any(not_equal(inputs, self.mask_value), -1)


class ActivityRegularization(Elementwise):
    """Passes its input on, and adds an L1 and an L2 penalty on it to the losses."""

    def __init__(self, l1: float = 0.0, l2: float = 0.0, **kwargs: Any) -> None:
        super().__init__(activity_regularizer=L1L2(l1, l2), **kwargs)
        self.l1 = l1
        self.l2 = l2


class Lambda(BaseLayer):
    """Applies `function(inputs, **arguments)`. `mask` is the output's, or a function of the inputs and their mask."""

    def __init__(
        self,
        function: Callable[..., Any] | str,
        output_shape: Shapes | Callable[..., Shapes] | None = None,
        mask: Mask | Callable[..., Mask] | None = None,
        arguments: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        # A config names the function, and never holds its code.
        self.function = function if callable(function) else deserialize_keras_object(function, None, None, "function")
        self._output_shape = output_shape
        self.mask = mask
        self.arguments = dict(arguments or {})
        self.supports_masking = mask is not None
        self._variables: dict[str, Variable] = {}

    def call(self, inputs: Nested, mask: Nested | None = None, training: Condition | None = None) -> Any:
        offered = {"mask": mask, "training": training}
        taken = {name: value for name, value in offered.items() if _has_parameter(self.function, name)}
        with variable_creator_scope(self._shared_variable):
            return self.function(inputs, **taken | self.arguments)

    def _shared_variable(self, create: Callable[..., Variable], **options: Any) -> Variable:
        """A variable that the function makes belongs to the layer, and a later call finds it by its name."""
        name = str(options.get("name"))
        if name not in self._variables:
            made = self._variables[name] = create(**options)
            (self._trainable_weights if made.trainable else self._non_trainable_weights).append(made)
        return self._variables[name]

    def compute_mask(self, inputs: Nested, mask: Nested | None = None) -> Mask:
        return self.mask(inputs, mask) if callable(self.mask) else self.mask

    def compute_output_shape(self, input_shape: Shapes) -> StaticShapes:
        given = as_shapes(input_shape)
        if callable(self._output_shape):
            return as_shapes(self._output_shape(nest.map_structure(lambda shape: tuple(shape.as_list()), given)))
        if self._output_shape is not None:
            return nest.map_structure(nest.flatten(given)[0][:1].concatenate, as_shapes(self._output_shape))
        with Graph().as_default():
            inputs = nest.map_structure(lambda shape: placeholder(self.dtype or floatx(), shape), given)
            return nest.map_structure(lambda x: x.shape, self.function(inputs, **self.arguments))


def _has_parameter(function: Callable[..., object], name: str) -> bool:
    try:
        return takes(function, name)
    except ValueError:  # a builtin may have no signature
        return False
