"""A Model that is a list of layers, and copies of Models."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from gpugraph.addons.keras.layers import serialization
from gpugraph.addons.keras.layers.base import as_shapes
from gpugraph.addons.keras.models.inputs import Input, InputLayer
from gpugraph.addons.keras.models.model import Model
from gpugraph.addons.keras.types import Config, Shapes, StaticShapes
from gpugraph.framework import nest
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.layers.calls import history_of, set_masks
from gpugraph.networks.layers.engine import BaseLayer
from gpugraph.networks.layers.identifiers import Objects
from gpugraph.networks.types import Condition, Nested


class Sequential(Model):
    """Layers in a row. Each is built as it is added if the first has an `input_shape`, or else by the first call."""

    _untracked = Model._untracked | {"_stack"}

    def __init__(self, layers: Iterable[BaseLayer] | None = None, name: str | None = None) -> None:
        super().__init__(name=name)
        self._stack: list[BaseLayer] = []
        self._tensors: list[Any] = []  # the input, if its shape is known, and then each layer's output
        for layer in nest.flatten(layers or []):
            self.add(layer)

    def _listed_layers(self) -> list[BaseLayer]:
        return super()._listed_layers() or self._stack

    @property
    def layers(self) -> list[BaseLayer]:
        return list(self._stack)

    def add(self, layer: Any) -> None:
        """Put a layer at the end. The first may be an InputLayer, or the result of `Input`."""
        if isinstance(history_of(layer).layer, InputLayer):
            layer = history_of(layer).layer
        if not isinstance(layer, BaseLayer):
            raise TypeError(f"Sequential holds the layers of tf.keras, and {layer!r} is not one.")
        is_first = not (self._stack or self._tensors)
        if isinstance(layer, InputLayer):
            if not is_first:
                raise ValueError(f"The input {layer.name} can only come first in a Sequential.")
            self._tensors = [layer.output]
        else:
            if is_first and (start := _first_layer(layer))._batch_input_shape is not None:
                self._tensors = [
                    Input(batch_shape=start._batch_input_shape, dtype=start.dtype, name=f"{layer.name}_input")
                ]
            if self._tensors:
                self._tensors.append(_one_output(layer, layer(self._tensors[-1])))
            self._stack.append(layer)
        self._reconnect()

    def pop(self) -> None:
        """Take the last layer away."""
        if not self._stack:
            raise TypeError(f"Model {self.name} has no layer to pop.")
        self._stack.pop()
        del self._tensors[len(self._stack) + 1 if self._stack else 0 :]
        self._reconnect()

    def _reconnect(self) -> None:
        if self._tensors:
            self._connect(self._tensors[0], self._tensors[-1])
        else:
            self._network = self._predict_function = None
            self.inputs = []
            self.outputs = []
            self.built = False

    def call(self, inputs: Nested, training: Condition | None = None, mask: Nested | None = None) -> Any:
        set_masks(inputs, mask)
        for layer in self._stack:
            inputs = layer(inputs, training=training)
        return inputs

    def compute_output_shape(self, input_shape: Shapes) -> StaticShapes:
        shape = as_shapes(input_shape)
        for layer in self._stack:
            shape = as_shapes(layer.compute_output_shape(shape))
        return shape

    def get_config(self) -> dict[str, Any]:
        layers = [serialization.serialize(layer) for layer in self._stack]
        if self._network and not (self._stack and _first_layer(self._stack[0])._batch_input_shape):
            layers.insert(0, serialization.serialize(self._network.layers[0]))
        return {"name": self.name, "layers": layers}

    @classmethod
    def from_config(cls, config: Config | list[Config], custom_objects: Objects | None = None) -> Self:
        """The Model that `get_config` described, with new variables. An older config is only the list of layers."""
        described: Mapping[str, Any] = {"layers": config} if isinstance(config, list) else config
        layers = [serialization.deserialize(each, custom_objects) for each in described["layers"]]
        return cls(layers, described.get("name"))


def _first_layer(layer: BaseLayer) -> BaseLayer:
    while isinstance(layer, Model) and layer._listed_layers():
        layer = layer._listed_layers()[0]
    return layer


def _one_output(layer: BaseLayer, outputs: Nested) -> Nested:
    if len(nest.flatten(outputs)) != 1:
        raise TypeError(f"Layer {layer.name} has several outputs, so it needs a Model with `inputs` and `outputs`.")
    return outputs


def clone_model(
    model: Model, input_tensors: Nested | None = None, clone_function: Callable[[BaseLayer], BaseLayer] | None = None
) -> Model:
    """A Model of the same structure, with what `clone_function` gives for each layer: by default, a new one like it."""

    def new_like(layer: BaseLayer) -> BaseLayer:
        return clone_model(layer) if isinstance(layer, Model) else type(layer).from_config(layer.get_config())

    def as_input(x: Tensor) -> Tensor:
        return x if isinstance(history_of(x).layer, InputLayer) else Input(tensor=x)

    clone = clone_function or new_like
    network = model._network
    if input_tensors is not None:
        inputs = nest.map_structure(as_input, input_tensors)
    else:
        inputs = nest.map_structure(lambda each: new_like(each.call.layer).output, network.inputs) if network else []
    if isinstance(model, Sequential):
        return Sequential([*nest.flatten(inputs), *map(clone, model.layers)], model.name)
    if network is None:
        raise ValueError(f"Model {model.name} is defined by its code, so it cannot be cloned.")
    clones = {layer: clone(layer) for layer in network.layers if not isinstance(layer, InputLayer)}
    outputs = network.apply(inputs, lambda layer, x, **arguments: clones[layer](x, **arguments))
    return Model(inputs, outputs, name=model.name)
