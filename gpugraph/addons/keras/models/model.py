"""`tf.keras.Model`: a layer of layers, which a program calls in its own graph and trains in its own Session."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, Self

import numpy as np

from gpugraph.addons.keras.backend import sessions, settings
from gpugraph.addons.keras.layers import serialization
from gpugraph.addons.keras.layers.base import as_shapes
from gpugraph.addons.keras.models import weight_files
from gpugraph.addons.keras.models.network import Network, rebuilt
from gpugraph.addons.keras.models.summary import summary_lines
from gpugraph.addons.keras.types import Arrays, Mask, Shapes, StaticShapes
from gpugraph.formats.errors import FilePath
from gpugraph.framework import nest
from gpugraph.framework.dtypes import DType
from gpugraph.framework.graph import graph_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor_shape import Dimension, TensorShape
from gpugraph.networks.layers import nesting
from gpugraph.networks.layers.arguments import one_word
from gpugraph.networks.layers.calls import Node, masks_of, set_masks
from gpugraph.networks.layers.engine import BaseLayer
from gpugraph.networks.layers.identifiers import Objects, serialize_keras_object
from gpugraph.networks.types import Condition, Nested
from gpugraph.ops.array.core import placeholder
from gpugraph.training.saving.checkpoint_files import update_checkpoint_state
from gpugraph.training.saving.object_checkpoint import Checkpoint, LoadStatus
from gpugraph.variables.variable import Variable


def _left_out(name: str) -> Callable[..., NoReturn]:
    def method(self: Model, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f"gpugraph's tf.keras.Model has no `{name}`. Call the model on tensors and train it in a Session, or use "
            "standalone Keras, which runs on gpugraph: `pip install keras==2.3.1`, and `import keras` in the place of "
            "`tf.keras`."
        )

    method.__name__ = name
    method.__doc__ = "Raises NotImplementedError: it takes standalone Keras."
    return method


class Model(BaseLayer):
    """The layers between `inputs` and `outputs`, or those that a subclass holds and uses in its `call`.

    A training step should minimize its `losses` too, and run its `updates`.
    """

    _masks_its_outputs = True
    _untracked = BaseLayer._untracked | {"inputs", "outputs"}
    _is_being_called = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        given = dict(zip(("inputs", "outputs", "name"), args, strict=False))
        ends = [given.pop(name) if name in given else kwargs.pop(name, None) for name in ("inputs", "outputs")]
        if (ends[0] is None) != (ends[1] is None):
            raise TypeError("A Model takes both `inputs` and `outputs`, or neither.")
        super().__init__(**given, **kwargs)
        self.supports_masking = True
        self._network: Network | None = None
        self._predict_function: sessions.Function | None = None
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        if ends[0] is not None:
            self._connect(*(each[0] if isinstance(each, list) and len(each) == 1 else each for each in ends))

    def _connect(self, inputs: Nested, outputs: Nested) -> None:
        self._network = Network(inputs, outputs)
        self._predict_function = None
        self.inputs = nest.flatten(inputs)
        self.outputs = nest.flatten(outputs)
        self.input_names = [each.call.layer.name for each in nest.flatten(self._network.inputs)]
        self.output_names = [each.call.layer.name for each in nest.flatten(self._network.outputs)]
        self._inbound_nodes[:1] = [Node(self, inputs, outputs, {})]
        self.built = True

    # Its layers

    def _listed_layers(self) -> list[BaseLayer]:
        """Those that it has by their place, and not in its attributes."""
        return self._network.layers if self._network else []

    def _sublayers(self) -> list[BaseLayer]:
        return nesting.distinct([self._listed_layers(), super()._sublayers()])

    def _tracked_children(self) -> Mapping[str, object]:
        listed = self._listed_layers()
        weighted = [layer for layer in listed if layer.weights] if self._network else []
        return {
            **{f"layer_with_weights-{index}": layer for index, layer in enumerate(weighted)},
            **{f"layer-{index}": layer for index, layer in enumerate(listed)},
            **super()._tracked_children(),
        }

    @property
    def layers(self) -> list[BaseLayer]:
        return self._sublayers()

    def get_layer(self, name: str | None = None, index: int | None = None) -> BaseLayer:
        """The layer at an index of `layers`, or else the one of that name."""
        layers = self.layers
        if index is not None:
            if not -len(layers) <= index < len(layers):
                raise ValueError(f"Model {self.name} has {len(layers)} layers, so there is none at index {index}.")
            return layers[index]
        for layer in layers:
            if layer.name == name:
                return layer
        raise ValueError(f"Model {self.name} has no layer {name!r}, only {', '.join(each.name for each in layers)}.")

    def _gathered_weights(self, trainable: bool) -> list[Variable]:
        """A Model lists its own variables after its layers'."""
        own = self._own_weights(trainable)
        inner = (each.trainable_weights if trainable else each.non_trainable_weights for each in self._sublayers())
        return nesting.distinct([*inner, own])

    @property
    def weights(self) -> list[Variable]:
        """The variables layer by layer, where the layers in one attribute count as one."""
        groups = [*([layer] for layer in self._listed_layers()), *self._held(BaseLayer).values()]
        inner = [
            group[0].weights
            if len(group) == 1
            else [*(w for x in group for w in x.trainable_weights), *(w for x in group for w in x.weights)]
            for group in groups
        ]
        return nesting.distinct([*inner, self._own_weights(True), self._own_weights(False)])

    @property
    def stateful(self) -> bool:  # type: ignore[override]
        return any(layer.stateful for layer in self.layers)

    @property
    def state_updates(self) -> list[Operation]:
        """The updates of the stateful layers, which inference runs too."""
        stateful = (layer for layer in self.layers if layer.stateful)
        return nesting.distinct(
            layer.state_updates if isinstance(layer, Model) else layer.updates for layer in stateful
        )

    def reset_states(self) -> None:
        """Set the states of the stateful layers to zeros."""
        for layer in self.layers:
            if layer.stateful and hasattr(layer, "reset_states"):
                layer.reset_states()

    def summary(
        self,
        line_length: int | None = None,
        positions: Sequence[float] | None = None,
        print_fn: Callable[[str], object] | None = None,
    ) -> None:
        """Print a table of the layers. `positions` are the ends of its columns, in characters or in shares."""
        if not self.built:
            raise ValueError(f"Model {self.name} has no summary until it is built: call it, or its `build`.")
        for line in summary_lines(self, line_length, positions):
            (print_fn or print)(line)

    # Calling

    def build(self, input_shape: Shapes) -> None:
        """Make the variables, by calling the layers on placeholders of this shape."""
        if self._network is None and not self._is_being_called:
            dtype = self.dtype or settings.floatx()
            inputs = nest.map_structure(lambda shape: placeholder(dtype, shape), as_shapes(input_shape))
            self.call(inputs)
        self.built = True

    def _build_once(self, input_shape: Shapes) -> None:
        """The call that follows will build the layers."""
        self._is_being_called = True
        try:
            super()._build_once(input_shape)
        finally:
            self._is_being_called = False

    def _record_call(self, inputs: Any, outputs: Any, arguments: Mapping[str, Any]) -> None:
        super()._record_call(inputs, outputs, arguments)
        if not self.inputs:
            self.inputs = nest.flatten(inputs)
            self.outputs = nest.flatten(outputs)

    def call(self, inputs: Nested, training: Condition | None = None, mask: Nested | None = None) -> Any:
        if self._network is None:
            raise NotImplementedError(f"{type(self).__name__} has no inputs and outputs, so it must define `call`.")
        set_masks(inputs, mask)
        return self._network.apply(inputs, lambda layer, x, **arguments: layer(x, **{"training": training} | arguments))

    def compute_mask(self, inputs: Nested, mask: Nested | None = None) -> Mask:
        set_masks(inputs, mask)
        return masks_of(self.call(inputs))

    def compute_output_shape(self, input_shape: Shapes) -> StaticShapes:
        if self._network is None:
            return super().compute_output_shape(input_shape)
        return self._network.apply(
            as_shapes(input_shape), lambda layer, x, **_: as_shapes(layer.compute_output_shape(x))
        )

    def predict_on_batch(self, x: Arrays) -> np.ndarray | list[np.ndarray]:
        """The outputs for arrays of inputs, from the Session of `tf.keras.backend`."""
        if self._predict_function is None:
            self._predict_function = self._new_predict_function(nest.flatten(self._arrays(x)))
        outputs = self._predict_function(nest.flatten(self._arrays(x)))
        return outputs[0] if len(outputs) == 1 else outputs

    def _arrays(self, x: Any) -> list[np.ndarray]:
        if isinstance(x, Mapping):
            x = self._network._in_order(x) if self._network else nest.flatten(x)
        is_list = isinstance(x, list | tuple) and (len(self.inputs) > 1 or all(isinstance(a, np.ndarray) for a in x))
        arrays = [np.asarray(each) for each in (x if is_list else [x])]
        if self.inputs and len(arrays) != len(self.inputs):
            raise ValueError(f"Model {self.name} takes {len(self.inputs)} inputs, but was given {len(arrays)}.")
        return arrays

    def _new_predict_function(self, arrays: Sequence[np.ndarray]) -> sessions.Function:
        inputs, outputs = self.inputs, self.outputs
        with graph_of(inputs).as_default():
            if self._network is None:  # an earlier call may have been one for training
                dtypes = [settings.floatx() if each.dtype.kind == "f" else each.dtype for each in arrays]
                inputs = [placeholder(d, [None, *each.shape[1:]]) for d, each in zip(dtypes, arrays, strict=True)]
                outputs = nest.flatten(self(inputs if len(inputs) > 1 else inputs[0], training=False))
            needed = set(self.get_updates_for(inputs))
            return sessions.Function(inputs, outputs, [each for each in self.state_updates if each in needed])

    def predict(self, x: Arrays, batch_size: int | None = None, verbose: int = 0) -> np.ndarray | list[np.ndarray]:
        """`predict_on_batch` for 32 examples at a time, or for `batch_size`. Nothing is printed."""
        arrays = self._arrays(x)
        if len({len(each) for each in arrays}) != 1 or not len(arrays[0]):
            raise ValueError(f"The inputs must have as many examples, and some: {[len(each) for each in arrays]}.")
        size = batch_size or (self._network and self.inputs[0].shape[0].value) or 32
        starts = range(0, len(arrays[0]), size)
        batches = [nest.flatten(self.predict_on_batch([each[at : at + size] for each in arrays])) for at in starts]
        outputs = [np.concatenate(parts) for parts in zip(*batches, strict=True)]
        return outputs[0] if len(outputs) == 1 else outputs

    # Its weights in files

    def save_weights(self, filepath: FilePath, overwrite: bool = True, save_format: str | None = None) -> None:
        """Write an object-based checkpoint ("tf"), or an HDF5 file ("h5"), which is the default for a name in .h5."""
        path = os.fsdecode(filepath)
        default = "h5" if path.endswith(weight_files.HDF5_SUFFIXES) else "tf"
        is_hdf5 = one_word(save_format or default, ("tf", "tensorflow", "h5", "hdf5"), "save_format").startswith("h")
        if not overwrite and os.path.exists(path if is_hdf5 else f"{path}.index"):
            raise FileExistsError(f"There are weights at {path} already, and `overwrite` is False.")
        checkpoint = self._checkpoint()
        if is_hdf5:
            weight_files.save_hdf5(path, self.layers)
        else:
            checkpoint.write(path, sessions.get_session(self.weights))
            update_checkpoint_state(os.path.dirname(path) or ".", os.path.basename(path))

    def load_weights(self, filepath: FilePath, by_name: bool = False) -> LoadStatus | None:
        """Load what `save_weights` wrote, or the weights in an HDF5 file of a whole model.

        With `by_name`, an HDF5 file's layers are matched by their names, and the others are left alone.
        """
        path = os.fsdecode(filepath)
        checkpoint = self._checkpoint()
        if path.endswith(weight_files.HDF5_SUFFIXES) or os.path.isfile(path):
            weight_files.load_hdf5(path, self.layers, by_name)
            return None
        if by_name:
            raise NotImplementedError("Only an HDF5 file can be loaded by_name: a checkpoint goes by the structure.")
        status = checkpoint.restore(path).assert_nontrivial_match()
        status.run_restore_ops(sessions.get_session(self.weights))
        return status

    def _checkpoint(self) -> Checkpoint:
        if not self.built:
            raise ValueError(f"Model {self.name} has no weights until it is built: call it, or its `build`.")
        checkpoint = Checkpoint()
        vars(checkpoint).update(self._tracked_children())  # the constructor would sort them, and so change the keys
        return checkpoint

    # Its structure as data

    def get_config(self) -> dict[str, Any]:
        if self._network is None:
            raise NotImplementedError(f"{type(self).__name__} is defined by its code, so it must define `get_config`.")
        return {"name": self.name, **self._network.get_config()}

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Objects | None = None) -> Self:
        """The Model that `get_config` described, with new variables."""
        if "input_layers" not in config:
            return cls(**config)
        layers = {each["name"]: serialization.deserialize(each, custom_objects) for each in config["layers"]}
        inputs, outputs = rebuilt(config, layers)
        return cls(inputs=inputs, outputs=outputs, name=config.get("name"))

    def to_json(self, **kwargs: Any) -> str:
        """The structure, without the weights, for `model_from_json`. `kwargs` go to `json.dumps`."""
        described = serialization.serialize(self) | {"keras_version": settings.VERSION, "backend": settings.backend()}
        return json.dumps(described, default=_as_json, **kwargs)

    compile = _left_out("compile")
    fit = _left_out("fit")
    fit_generator = _left_out("fit_generator")
    evaluate = _left_out("evaluate")
    evaluate_generator = _left_out("evaluate_generator")
    train_on_batch = _left_out("train_on_batch")
    test_on_batch = _left_out("test_on_batch")
    save = _left_out("save")


def _as_json(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, TensorShape):
        return value.as_list()
    if isinstance(value, Dimension | DType):
        return value.value if isinstance(value, Dimension) else value.name
    return serialize_keras_object(value)


def model_from_config(config: Mapping[str, Any], custom_objects: Objects | None = None) -> BaseLayer:
    """The Model that a dict of its class name and its config describes."""
    return serialization.deserialize(config, custom_objects)


def model_from_json(json_string: str | bytes, custom_objects: Objects | None = None) -> BaseLayer:
    """The Model that `to_json` described, with new variables."""
    return model_from_config(json.loads(json_string), custom_objects)
