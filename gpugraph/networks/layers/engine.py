"""What all layers have, whether variable scopes name their variables (`tf.layers`) or name scopes do (Keras)."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gpugraph.framework import nest, scopes
from gpugraph.framework.conversion import convert_to_tensor, is_tensor
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.graph import get_default_graph, graph_of
from gpugraph.framework.module import Module
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape, as_shape
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.networks.layers import configs, context, identifiers, nesting
from gpugraph.networks.layers.calls import CallRecord, get_reachable_from_inputs, is_symbolic, masks_of, set_masks
from gpugraph.networks.layers.input_spec import InputSpec, assert_input_compatibility
from gpugraph.networks.types import Nested
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import identity
from gpugraph.ops.math import casts
from gpugraph.training.types import Runnable, Update
from gpugraph.variables.initializers import GlorotUniform, InitializerLike, Zeros
from gpugraph.variables.partitioned import Partitioner, parts_of
from gpugraph.variables.regularizers import Regularizer
from gpugraph.variables.scope import VariableScope
from gpugraph.variables.variable import Constraint, Variable, VariableAggregation, VariableSynchronization

if TYPE_CHECKING:
    from gpugraph.networks.layers.state import Mean

_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z0-9])")


class BaseLayer(CallRecord, Module):
    """A reusable computation. Subclasses make their variables in `build` and compute in `call`.

    The layers and variables among its attributes count as its own, with their weights, losses and updates.
    """

    # The classes of `tf.layers` clear this. They own only what they add, and compute their penalties at once.
    _is_keras: ClassVar[bool] = True
    # Whether `call` gives its outputs their masks, which leaves nothing for `compute_mask` to do.
    _masks_its_outputs: ClassVar[bool] = False
    _untracked: ClassVar[frozenset[str]] = frozenset(
        {"_trainable_weights", "_non_trainable_weights", "_weights_by_name", "_inbound_nodes", "_outbound_nodes"}
        | {"_updates", "_losses", "_input_losses"}
    )
    stateful = False

    def __init__(
        self,
        trainable: bool = True,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        dynamic: bool = False,
        **kwargs: Any,
    ) -> None:
        CallRecord.__init__(self)  # Module's would use up a name scope
        self.activity_regularizer = identifiers.REGULARIZERS.get(kwargs.pop("activity_regularizer", None))
        self._dynamic = dynamic
        self._initial_weights = kwargs.pop("weights", None)
        self._batch_input_shape = kwargs.pop("batch_input_shape", None)
        batch_size = kwargs.pop("batch_size", None)
        depth = kwargs.pop("input_dim", None)
        example = kwargs.pop("input_shape", None if depth is None else [depth])
        if example is not None and self._batch_input_shape is None:
            self._batch_input_shape = (batch_size, *example)
        if kwargs:
            raise TypeError(f"Keyword argument not understood: {', '.join(sorted(kwargs))}")
        self._name = name or _numbered(type(self), from_zero=self._is_keras)
        self._scope_name = f"{self._name}/"
        self._dtype = None if dtype is None else as_dtype(dtype).base_dtype.name
        self._trainable = trainable
        self.built = False
        self.supports_masking = False
        self.input_spec: InputSpec | Sequence[InputSpec | None] | None = None
        self._trainable_weights: list[Variable] = []
        self._non_trainable_weights: list[Variable] = []
        self._weights_by_name: dict[str, object] = {}
        self._updates: list[Operation] = []
        self._losses: list[Tensor] = []
        self._input_losses: list[Tensor] = []  # those of the losses that were declared to depend on inputs
        self._penalties: list[Callable[[], Operand | None]] = []  # built whenever `losses` is read
        self._metrics: dict[str, Mean] = {}

    @property
    def dtype(self) -> str | None:
        """The name of the variables' default dtype: the one given, or else the first input's."""
        return self._dtype

    @property
    def dynamic(self) -> bool:
        """Whether the layer was declared to run only eagerly. Such a layer cannot be called."""
        return self._dynamic

    @property
    def trainable(self) -> bool:
        """Whether the weights count as trainable. Setting it sets that of the layers within."""
        return self._trainable

    @trainable.setter
    def trainable(self, value: bool) -> None:
        self._trainable = value
        for layer in self._sublayers():
            layer.trainable = value

    def _held(self, kind: type) -> dict[str, list[Any]]:
        return nesting.held_by(self, kind, self._untracked) if self._is_keras else {}

    def _sublayers(self) -> list[BaseLayer]:
        return nesting.distinct(self._held(BaseLayer).values())

    # Variables

    def _own_weights(self, trainable: bool) -> list[Variable]:
        """Those from `add_weight`, and then the other variables among the attributes."""
        added = set(map(id, self._trainable_weights + self._non_trainable_weights))
        others = [each for each in nesting.distinct(self._held(Variable).values()) if id(each) not in added]
        own = self._trainable_weights if trainable else self._non_trainable_weights
        return own + [each for each in others if bool(each.trainable) is trainable]

    def _gathered_weights(self, trainable: bool) -> list[Variable]:
        inner = (each.trainable_weights if trainable else each.non_trainable_weights for each in self._sublayers())
        return nesting.distinct([self._own_weights(trainable), *inner])

    @property
    def trainable_weights(self) -> list[Variable]:
        return self._gathered_weights(True) if self.trainable else []

    @property
    def non_trainable_weights(self) -> list[Variable]:
        return ([] if self.trainable else self._gathered_weights(True)) + self._gathered_weights(False)

    @property
    def weights(self) -> list[Variable]:
        return self.trainable_weights + self.non_trainable_weights

    @property
    def trainable_variables(self) -> list[Variable]:  # type: ignore[override]
        return self.trainable_weights

    @property
    def non_trainable_variables(self) -> list[Variable]:
        return self.non_trainable_weights

    @property
    def variables(self) -> list[Variable]:  # type: ignore[override]
        return self.weights

    def count_params(self) -> int:
        """The number of elements in the layer's variables."""
        if not self.built:
            raise ValueError(f"{self.name} isn't built, so it has no parameters to count. Call it on an input first.")
        return sum(math.prod(weight.shape.as_list()) for weight in self.weights)

    def get_weights(self) -> list[np.ndarray]:
        """The values of `weights` in the default Session, or else in one that is kept for the graph."""
        from gpugraph.networks.layers import state

        return [state.value_of(weight) for weight in self.weights]

    def set_weights(self, weights: Sequence[ArrayLike]) -> None:
        """Load what `get_weights` gives."""
        from gpugraph.networks.layers import state

        state.load_values(self.weights, weights, self.name)

    def add_weight(
        self,
        name: str | None = None,
        shape: ShapeLike = None,
        dtype: DTypeLike | None = None,
        initializer: InitializerLike | None = None,
        regularizer: Regularizer | None = None,
        trainable: bool | None = None,
        constraint: Constraint | None = None,
        use_resource: bool | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
        partitioner: Partitioner | None = None,
        **kwargs: Any,
    ) -> Any:
        """Get a variable, and count it among the layer's. A new one is regularized.

        As with `get_variable`, a partitioner makes it a PartitionedVariable.
        """
        if self._is_keras and self._dtype is None:
            self._dtype = as_dtype(dtype or context.SETTINGS.floatx).base_dtype.name
        is_synchronized_late = synchronization == VariableSynchronization.ON_READ
        if trainable and is_synchronized_late:
            raise ValueError(f"The variable {name} cannot be trainable, since its synchronization is ON_READ.")
        trainable = not is_synchronized_late if trainable is None else trainable
        variable = self._variable(
            name or "Variable",
            shape,
            as_dtype(dtype or self.dtype or context.SETTINGS.floatx),
            identifiers.INITIALIZERS.get(initializer) if isinstance(initializer, str | Mapping) else initializer,
            identifiers.REGULARIZERS.get(regularizer),
            trainable=trainable and (self.trainable or self._is_keras),
            partitioner=partitioner,
            use_resource=use_resource,
            constraint=identifiers.CONSTRAINTS.get(constraint),
            synchronization=synchronization,
            aggregation=aggregation,
            **kwargs,
        )
        is_frozen_by_getter = self.trainable and not all(
            getattr(part, "trainable", True) for part in parts_of(variable)
        )
        owned = self._trainable_weights if trainable and not is_frozen_by_getter else self._non_trainable_weights
        owned += [part for part in parts_of(variable) if all(part is not each for each in owned)]
        if name:
            self._weights_by_name[name] = variable
        for part in parts_of(variable):
            if isinstance(part, Variable):
                context.NEW_VARIABLES.get(part.graph).append(part)
        return variable

    def _tracked_children(self) -> Mapping[str, object]:
        """What a `tf.train.Checkpoint` keeps: the weights, and the attributes that hold modules or variables."""
        holders = self._held(Module).keys() | self._held(Variable).keys()
        return self._weights_by_name | {name: value for name, value in vars(self).items() if name in holders}

    def add_variable(self, *args: Any, **kwargs: Any) -> Any:
        """Another name for `add_weight`."""
        return self.add_weight(*args, **kwargs)

    def _variable(
        self,
        name: str,
        shape: ShapeLike,
        dtype: DType,
        initializer: InitializerLike | None,
        regularizer: Regularizer | None,
        **options: Any,
    ) -> Any:
        """A new variable in the current name scope."""
        if options.pop("partitioner") is not None:
            raise ValueError(f"The variable {name} cannot be partitioned, since its layer uses no variable scope.")
        start: Any = (GlorotUniform if dtype.is_floating else Zeros) if initializer is None else initializer
        if callable(start):
            sizes = [] if shape is None else as_shape(shape).as_list()
            start = functools.partial(start() if isinstance(start, type) else start, sizes, dtype=dtype)
        options["use_resource"] = options["use_resource"] is not False
        variable = Variable(start, name=name, dtype=dtype, **options)
        if regularizer:
            self.add_loss(functools.partial(_penalty, regularizer, variable))
        return variable

    # Losses, updates and metrics

    @property
    def losses(self) -> list[Tensor]:
        """The layer's losses, with new tensors for the penalties on its weights."""
        own = self._losses + [convert_to_tensor(loss) for loss in _evaluated(self._penalties)]
        return nesting.distinct([own, *(layer.losses for layer in self._sublayers())])

    @property
    def updates(self) -> list[Operation]:
        """The ops to run with each training step. A layer that is neither trainable nor stateful has none."""
        if not (self.trainable or self.stateful):
            return []
        return nesting.distinct([self._updates, *(layer.updates for layer in self._sublayers())])

    @property
    def metrics(self) -> list[Mean]:
        """The means that `add_metric` made."""
        return nesting.distinct([self._metrics.values(), *(layer.metrics for layer in self._sublayers())])

    def add_loss(self, losses: Operand | Callable[[], Operand | None] | None, inputs: Nested | None = None) -> None:
        """Add tensors, or functions that give them, to the losses. Give `inputs` if they depend on any."""
        given = nest.flatten(losses)
        if self._is_keras:
            self._penalties += filter(callable, given)
            given = [each for each in given if not callable(each)]
        added = [convert_to_tensor(loss) for loss in _evaluated(given)]
        self._losses += added
        if inputs is not None:
            self._input_losses += added

    def add_update(self, updates: Runnable | Callable[[], Update | None] | None, inputs: Nested | None = None) -> None:
        """Add ops, or functions that give them, to the updates. What they depend on is read from the graph."""
        self._updates += [getattr(each, "op", each) for each in _evaluated(updates)]

    def add_metric(self, value: Operand, aggregation: str | None = None, name: str | None = None) -> None:
        """Count `value` towards the mean called `name` among `metrics`. `aggregation` must be "mean"."""
        from gpugraph.networks.layers.state import Mean

        if aggregation != "mean" or name is None:
            raise ValueError(f'A metric needs aggregation="mean" and a name, not {aggregation!r} and {name!r}.')
        if name not in self._metrics:
            self._metrics[name] = Mean(name)
        self._metrics[name].update_state(value)

    def get_losses_for(self, inputs: Nested | None) -> list[Tensor]:
        """The losses that are computed from `inputs`; with None, those that need no inputs."""
        conditional = self._conditional_losses()
        if inputs is None:
            return [loss for loss in self.losses if loss not in conditional]
        reached = get_reachable_from_inputs(inputs)
        return [loss for loss in conditional if loss in reached]

    def _conditional_losses(self) -> list[Tensor]:
        return nesting.distinct([self._input_losses, *(layer._conditional_losses() for layer in self._sublayers())])

    def get_updates_for(self, inputs: Nested | None) -> list[Operation]:
        """The updates that are computed from `inputs`; with None, those that need no inputs."""
        dependent = get_reachable_from_inputs([node.input_tensors for node in self._inbound_nodes])
        if inputs is None:
            return [update for update in self.updates if update not in dependent]
        dependent &= get_reachable_from_inputs(inputs)
        return [update for update in self.updates if update in dependent]

    # What subclasses define

    def build(self, input_shape: Any) -> None:
        """Make the variables for inputs of this shape."""
        self.built = True

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Compute the outputs."""
        return inputs

    def compute_output_shape(self, input_shape: Any) -> Any:
        """The static shape of the outputs for inputs of this shape."""
        raise NotImplementedError(f"{type(self).__name__} does not define compute_output_shape.")

    def compute_output_signature(self, input_signature: Any) -> Any:
        """The TensorSpecs of the outputs for inputs of these TensorSpecs."""
        specs = nest.flatten(input_signature)
        if not specs or not all(getattr(spec, "value_type", None) is Tensor for spec in specs):
            raise TypeError(f"An input signature consists of TensorSpecs, unlike {input_signature!r}.")
        output_shape = self.compute_output_shape(nest.map_structure(lambda spec: spec.shape, input_signature))
        return nest.map_structure(lambda shape: type(specs[0])(shape, self.dtype or specs[0].dtype), output_shape)

    def compute_mask(self, inputs: Nested, mask: Nested | None = None) -> Any:
        """The outputs' mask, from the inputs'. A layer that `supports_masking` passes it on."""
        if self.supports_masking:
            return mask
        if any(each is not None for each in nest.flatten(mask)):
            raise TypeError(f"The mask {mask} reached the layer {self.name}, which does not support masking.")
        return None

    def get_config(self) -> dict[str, Any]:
        """The arguments from which `from_config` makes a layer like this one, without its variables.

        A subclass whose constructor has parameters of its own must add them.
        """
        config: dict[str, Any] = {"name": self.name, "trainable": self.trainable, "dtype": self.dtype}
        if self._batch_input_shape is not None:
            config["batch_input_shape"] = tuple(self._batch_input_shape)
        library_class = next(filter(configs.is_ours, type(self).__mro__))
        for name in configs.parameters_of(library_class):
            for attribute in (name, f"_{name}"):
                if attribute in vars(self):
                    config.setdefault(name, configs.described(name, vars(self)[attribute]))
        lacking = [name for name in configs.parameters_of(type(self)) if name not in config]
        if lacking and type(self).get_config is BaseLayer.get_config:
            raise NotImplementedError(f"{type(self).__name__} must override get_config, to give {', '.join(lacking)}.")
        return config

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """The layer that `get_config` described."""
        arguments = {name: configs.restored(name, value) for name, value in config.items()}
        parameters = inspect.signature(cls).parameters
        if configs.is_ours(cls) and all(each.kind is not each.VAR_KEYWORD for each in parameters.values()):
            arguments = {name: value for name, value in arguments.items() if name in parameters}
        return cls(**arguments)

    # Calling

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Build the layer if need be, and run `call`."""
        with graph_of(nest.flatten(inputs)).as_default():
            inputs = as_tensors(inputs)
            with scopes.name_scope(self.name):
                return self._run(inputs, args, kwargs)

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Another spelling of calling the layer."""
        return self(inputs, *args, **kwargs)

    def _run(self, inputs: Nested, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._dynamic:
            raise NotImplementedError(f"Layer {self.name} is dynamic, and so needs eager mode, which gpugraph lacks.")
        assert_input_compatibility(self.input_spec, inputs, self.name)
        if not self.built:
            self._build_for(inputs)
        given, mask, training = self._complete_arguments(inputs, args, kwargs)
        with context.training_scope(training):
            outputs = self.call(inputs, *args, **kwargs)
        if outputs is None:
            raise ValueError(f"The layer {self.name} gave no output: its `call` returned None.")
        if is_symbolic(inputs):  # a Model tells its tensors apart by the layers that gave them
            taken = set(map(id, nest.flatten(inputs)))
            if taken.intersection(map(id, nest.flatten(outputs))):
                outputs = nest.map_structure(lambda x: identity(x) if id(x) in taken else x, outputs)
        if self.activity_regularizer:
            self._regularize_activity(self.activity_regularizer, inputs, outputs)
        self._mask_outputs(inputs, outputs, mask)
        self._record_call(inputs, outputs, given)
        if self._initial_weights is not None:
            self.set_weights(self._initial_weights)
            self._initial_weights = None
        return outputs

    def _complete_arguments(
        self, inputs: Nested, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[dict[str, Any], Any, Any]:
        """Put the inputs' mask and the outer layer's `training` in `kwargs`, if `call` takes them.

        Gives the caller's own arguments by name, the mask and `training`.
        """
        parameters = inspect.signature(self.call).parameters
        names = [name for name, each in parameters.items() if each.kind is each.POSITIONAL_OR_KEYWORD]
        positional = dict(zip(names[1:], args, strict=False))
        given = positional | kwargs
        takes_any = self._is_keras and any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        mask = given.get("mask", masks_of(inputs))
        if all(each is None for each in nest.flatten(mask)):
            mask = None
        training = context.inherited_training() if given.get("training") is None else given["training"]
        for name, value in (("mask", mask), ("training", training)):
            if value is not None and name not in positional and (name in parameters or takes_any):
                kwargs[name] = value
        if not ("training" in parameters or takes_any):
            kwargs.pop("training", None)
        return given, mask, training

    def _mask_outputs(self, inputs: Nested, outputs: Nested, mask: Nested | None) -> None:
        has_rule = self.supports_masking or type(self).compute_mask is not BaseLayer.compute_mask
        if has_rule and not self._masks_its_outputs:
            set_masks(outputs, self.compute_mask(inputs, mask))

    def _build_for(self, inputs: Nested) -> None:
        leaves = nest.flatten(inputs)
        if self._dtype is None and leaves and is_tensor(leaves[0]):
            self._dtype = leaves[0].dtype.base_dtype.name
        has_shapes = all(isinstance(getattr(leaf, "shape", None), TensorShape) for leaf in leaves)
        self._build_once(nest.map_structure(lambda leaf: leaf.shape, inputs) if has_shapes else None)

    def _build_once(self, input_shape: Any) -> None:
        if not self.built:
            # What a Keras layer builds must outlast the branch or loop of its first call.
            with scopes.init_scope() if self._is_keras else contextlib.nullcontext():
                self.build(input_shape)
            self.built = True

    def _regularize_activity(self, regularizer: Regularizer, inputs: Nested, outputs: Nested) -> None:
        with scopes.name_scope("ActivityRegularizer"):
            for output in nest.flatten(outputs):
                loss = regularizer(output)
                if loss is not None:
                    self.add_loss(loss / casts.cast(shapes.shape(output)[0], loss.dtype), inputs)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Tensors and variables belong to the graph, so a copy shares them. It has not been called."""
        clone = memo[id(self)] = copy.copy(self)
        CallRecord.__init__(clone)
        for value in nesting.leaves(list(vars(clone).values())):
            is_of_graph = is_tensor(value) or isinstance(value, VariableScope | Operation)
            if is_of_graph or (hasattr(value, "graph") and not isinstance(value, BaseLayer)):
                memo[id(value)] = value
        clone._metrics = {}
        vars(clone).update(copy.deepcopy(vars(clone), memo))
        return clone


def as_tensors(inputs: Nested) -> Any:
    """`inputs` with its arrays and numbers converted."""
    return nest.map_structure(lambda x: convert_to_tensor(x) if isinstance(x, np.ndarray | float | int) else x, inputs)


def snake_case(kind: type) -> str:
    """The default name of a class's layers."""
    name = "layer" if kind is BaseLayer else _WORD_START.sub("_", kind.__name__).lower()
    return f"private{name}" if name.startswith("_") else name


def _numbered(kind: type, from_zero: bool) -> str:
    """The class's name with the number of such layers in the default graph. A zero is left out."""
    counts = context.NAME_COUNTS.get(get_default_graph())
    name = snake_case(kind)
    counts[name] += 1
    number = counts[name] - from_zero
    return f"{name}_{number}" if number else name


def _penalty(regularizer: Regularizer, variable: Variable) -> Tensor | None:
    with scopes.name_scope(f"{variable.op.name}/Regularizer", values=[variable]):
        return regularizer(variable)


def _evaluated(values: Any) -> list[Any]:
    results = (value() if callable(value) else value for value in nest.flatten(values))
    return [result for result in results if result is not None]
