"""The layers that apply another: at each time, or in both directions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from gpugraph.addons.keras.backend import arrays
from gpugraph.addons.keras.layers import serialization
from gpugraph.addons.keras.layers.base import as_shapes, takes
from gpugraph.addons.keras.layers.recurrent import RNN, with_states_apart
from gpugraph.addons.keras.types import Mask, Shapes, StaticShapes
from gpugraph.framework import nest
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Length, ShapeLike
from gpugraph.networks.layers.calls import masks_of, set_masks
from gpugraph.networks.layers.engine import BaseLayer
from gpugraph.networks.layers.identifiers import Objects
from gpugraph.networks.types import Condition, Nested
from gpugraph.ops.array import shapes
from gpugraph.ops.math.reductions import reduce_any

_MERGES = {
    "concat": lambda forward, backward: arrays.concatenate([forward, backward]),
    "sum": lambda forward, backward: forward + backward,
    "ave": lambda forward, backward: (forward + backward) / 2,
    "mul": lambda forward, backward: forward * backward,
    None: lambda forward, backward: [forward, backward],
}


class Wrapper(BaseLayer):
    """The base of layers that apply another, whose weights they share."""

    def __init__(self, layer: BaseLayer, **kwargs: Any) -> None:
        if not isinstance(layer, BaseLayer):
            raise ValueError(f"{type(self).__name__} wraps a Layer, which {layer!r} is not.")
        super().__init__(**kwargs)
        self.layer: Any = layer

    def build(self, input_shape: Shapes = None) -> None:
        self.layer._build_once(input_shape)
        self.built = True

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"layer": serialization.serialize(self.layer)}

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Objects | None = None) -> Self:
        """The layer that `get_config` described."""
        wrapped = {name: config[name] for name in ("layer", "backward_layer") if config.get(name)}
        return cls(**{**config, **{name: serialization.deserialize(x, custom_objects) for name, x in wrapped.items()}})


def _length(x: Tensor, axis: int) -> Length:
    return x.shape[axis].value or shapes.shape(x)[axis]


def _regrouped(x: Tensor, leading: Sequence[Length], replaced: int) -> Tensor:
    """`x` with other sizes in the place of its first axes."""
    return shapes.reshape(x, [*leading, *(_length(x, axis) for axis in range(replaced, len(x.shape)))])


class TimeDistributed(Wrapper):
    """Applies a layer to each step of a batch of sequences, all steps at once."""

    _masks_its_outputs = True

    def __init__(self, layer: BaseLayer, **kwargs: Any) -> None:
        super().__init__(layer, **kwargs)
        self.supports_masking = True

    def _step_shape(self, input_shape: ShapeLike) -> TensorShape:
        shape = TensorShape(input_shape)
        if shape.rank is None or shape.rank < 3:
            raise ValueError(f"Layer {self.name} takes sequences of at least 3 axes, but the shape is {shape}.")
        return TensorShape([None]).concatenate(shape[2:])

    def build(self, input_shape: Any = None) -> None:
        self.layer._dtype = self.layer.dtype or self.dtype
        super().build(self._step_shape(input_shape))

    def call(self, inputs: Tensor, training: Condition | None = None, mask: Tensor | None = None) -> Tensor:
        length = _length(inputs, 1)
        steps = _regrouped(inputs, [-1], 2)
        # A mask of whole steps only passes through: a layer that reads masks would take it for one within a step.
        if mask is not None and (len(mask.shape) > 2 or not takes(self.layer.call, "mask")):
            set_masks(steps, _regrouped(mask, [-1], 2))
        results = self.layer(steps, training=training)
        outputs = _regrouped(results, [-1, length], 1)
        outputs.set_shape(inputs.shape[:2].concatenate(results.shape[1:]))
        if (step_mask := masks_of(results)) is not None:
            mask = _regrouped(step_mask, [-1, length], 1)
        elif mask is not None and len(mask.shape) > 2:
            mask = reduce_any(mask, list(range(2, len(mask.shape))))
        set_masks(outputs, mask)
        return outputs

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        step_shape = TensorShape(self.layer.compute_output_shape(self._step_shape(input_shape)))
        return TensorShape(input_shape)[:2].concatenate(step_shape[1:])


class Bidirectional(Wrapper):
    """Runs one copy of a recurrent layer forwards and another backwards.

    `merge_mode` joins their outputs: "concat", "sum", "ave" or "mul"; with None they stay a list. States are the
    forward layer's and then the backward layer's.
    """

    _untracked = BaseLayer._untracked | {"layer"}

    def __init__(
        self,
        layer: RNN,
        merge_mode: str | None = "concat",
        weights: Sequence[ArrayLike] | None = None,
        backward_layer: RNN | None = None,
        **kwargs: Any,
    ) -> None:
        if merge_mode not in _MERGES:
            raise ValueError(f"The merge_mode must be one of {list(_MERGES)}, not {merge_mode!r}.")
        self._num_constants = kwargs.pop("num_constants", 0)
        super().__init__(layer, weights=weights, **kwargs)
        self.merge_mode = merge_mode
        self._backward_config = backward_layer and serialization.serialize(backward_layer)
        self.forward_layer = _copy_of(layer)
        self.backward_layer = backward_layer or _copy_of(layer, go_backwards=not layer.go_backwards)
        if self.backward_layer.go_backwards == layer.go_backwards:
            raise ValueError("The backward_layer must differ from the layer in `go_backwards`.")
        for name in ("stateful", "return_sequences", "return_state"):
            if getattr(layer, name) != getattr(self.backward_layer, name):
                raise ValueError(f"The backward_layer must agree with the layer in `{name}`.")
        self.stateful = layer.stateful
        self.return_sequences = layer.return_sequences
        self.return_state = layer.return_state
        self.supports_masking = True
        for direction, each in zip(("forward", "backward"), self._directions(), strict=True):
            each._name = f"{direction}_{each.name}"
            each.zero_output_for_mask = self.return_sequences

    def _directions(self) -> tuple[RNN, RNN]:
        return self.forward_layer, self.backward_layer

    def __call__(
        self, inputs: Nested, initial_state: Nested | None = None, constants: Nested | None = None, **kwargs: Any
    ) -> Any:
        inputs, given = with_states_apart(inputs, initial_state, constants, self._num_constants)
        return super().__call__(inputs, **given, **kwargs)

    def build(self, input_shape: Shapes = None) -> None:
        for layer in self._directions():
            layer._dtype = layer.dtype or self.dtype
            with name_scope(layer.name):
                layer._build_once(input_shape)
        self.built = True

    def call(
        self,
        inputs: Tensor,
        training: Condition | None = None,
        mask: Mask = None,
        initial_state: Nested | None = None,
        constants: Nested | None = None,
    ) -> Any:
        states = [] if initial_state is None else nest.flatten(initial_state)
        half, odd = divmod(len(states), 2)
        if odd:
            raise ValueError(f"Layer {self.name} takes as many states for each direction, but was given {len(states)}.")
        forward, backward = (
            layer(inputs, own or None, constants, training=training, mask=mask)
            for layer, own in zip(self._directions(), (states[:half], states[half:]), strict=True)
        )
        if self.return_state:
            states = [*forward[1:], *backward[1:]]
            forward = forward[0]
            backward = backward[0]
        if self.return_sequences:
            backward = arrays.reverse(backward, 0 if self.forward_layer.time_major else 1)
        merged = _MERGES[self.merge_mode](forward, backward)
        return [*nest.flatten(merged), *states] if self.return_state else merged

    def reset_states(self) -> None:
        """Set the states of both directions to zeros."""
        for layer in self._directions():
            layer.reset_states()

    def compute_mask(self, inputs: Nested, mask: Nested | None = None) -> Mask:
        output_mask = nest.flatten(mask)[0] if self.return_sequences else None
        masks = [output_mask] * (1 if self.merge_mode else 2)
        masks += [None] * (2 * len(self.forward_layer.states) if self.return_state else 0)
        return masks if len(masks) > 1 else output_mask

    def compute_output_shape(self, input_shape: Shapes) -> StaticShapes:
        forward, backward = (
            nest.flatten(each.compute_output_shape(as_shapes(input_shape))) for each in self._directions()
        )
        outputs = [forward[0]] if self.merge_mode else [forward[0], backward[0]]
        if self.merge_mode == "concat":
            outputs = [forward[0][:-1].concatenate([forward[0][-1] + backward[0][-1]])]
        outputs += forward[1:] + backward[1:]
        return outputs if len(outputs) > 1 else outputs[0]

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["backward_layer"]
        return config | ({"backward_layer": self._backward_config} if self._backward_config else {})


def _copy_of(layer: RNN, **changes: object) -> RNN:
    cell = getattr(layer, "cell", None)
    kinds = [type(each) for each in (layer, cell, *getattr(cell, "cells", ()))]
    described = {"class_name": type(layer).__name__, "config": layer.get_config() | changes}
    return serialization.deserialize(described, {kind.__name__: kind for kind in kinds})
