"""The base class of layers: a computation that owns its variables and makes them at its first call."""

from __future__ import annotations

import copy
import inspect
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from gpugraph.framework import dtypes, nest
from gpugraph.framework.conversion import convert_to_tensor, is_tensor
from gpugraph.framework.dtypes import as_dtype
from gpugraph.framework.graph import GraphLocal, get_default_graph, graph_of
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import get_collection_ref, name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.networks.types import Nested, ScopeLike
from gpugraph.ops.array import shapes
from gpugraph.ops.math import casts
from gpugraph.training.types import Runnable, Update
from gpugraph.variables.initializers import InitializerLike
from gpugraph.variables.partitioned import Partitioner, parts_of
from gpugraph.variables.registry import registry
from gpugraph.variables.regularizers import Regularizer
from gpugraph.variables.scope import VariableScope, variable_scope
from gpugraph.variables.sharing import get_variable
from gpugraph.variables.variable import Constraint, Variable, VariableAggregation, VariableSynchronization

_T = TypeVar("_T")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z0-9])")


@dataclass
class InputSpec:
    """What a layer asks of an input: `ndim` is its rank, and `axes` maps axes to their sizes."""

    dtype: DTypeLike | None = None
    shape: ShapeLike = None
    ndim: int | None = None
    max_ndim: int | None = None
    min_ndim: int | None = None
    axes: Mapping[int, int] | None = None

    def _unmet_by(self, x: TensorLike) -> str | None:
        rank = x.shape.rank
        if rank is None:
            if (self.ndim, self.min_ndim, self.max_ndim) != (None, None, None):
                return "its rank is undefined, but the layer requires a defined rank"
        elif self.ndim not in (None, rank):
            return f"expected ndim={self.ndim}, found ndim={rank}"
        elif self.min_ndim is not None and rank < self.min_ndim:
            return f"expected min_ndim={self.min_ndim}, found ndim={rank}"
        elif self.max_ndim is not None and rank > self.max_ndim:
            return f"expected max_ndim={self.max_ndim}, found ndim={rank}"
        if self.dtype is not None and x.dtype.base_dtype != as_dtype(self.dtype):
            return f"expected dtype={as_dtype(self.dtype).name}, found dtype={x.dtype.name}"
        for axis, size in (self.axes or {}).items():
            if not x.shape[axis].is_compatible_with(size):
                return f"expected axis {axis} of input shape to have value {size}"
        return None if x.shape.is_compatible_with(self.shape) else f"expected shape={self.shape}"


class Layer:
    """A reusable computation. Subclasses make their variables in `build` and compute in `call`.

    The first call fixes the layer's variable scope, and later calls reuse its variables.
    """

    def __init__(
        self, trainable: bool = True, name: ScopeLike | None = None, dtype: DTypeLike | None = None, **kwargs: Any
    ) -> None:
        scope = kwargs.pop("_scope", None)
        self._reuse = kwargs.pop("_reuse", None)
        self.activity_regularizer: Regularizer | None = kwargs.pop("activity_regularizer", None)
        unknown = kwargs.keys() - {"input_shape", "batch_input_shape", "batch_size"}  # hints that change nothing
        if unknown:
            raise TypeError(f"Keyword argument not understood: {', '.join(sorted(unknown))}")
        self.trainable = trainable
        self.built = False
        self.input_spec: InputSpec | Sequence[InputSpec | None] | None = None
        self._dtype = None if dtype is None else as_dtype(dtype).base_dtype.name
        self._trainable_weights: list[Variable] = []
        self._non_trainable_weights: list[Variable] = []
        self._updates: list[Operation] = []
        self._losses: list[Tensor] = []
        if isinstance(name, VariableScope):
            self._base_name = name.name
            self._name = _numbered(type(self))
        else:
            self._base_name = name or _snake_case(type(self))
            self._name = name or _numbered(type(self))
        self._scope: VariableScope | None = None
        if scope:
            with variable_scope(scope) as self._scope:
                pass

    @property
    def name(self) -> str:
        return self._name

    @property
    def dtype(self) -> str | None:
        """The name of the variables' default dtype: the one given, or else the first input's."""
        return self._dtype

    @property
    def scope_name(self) -> str:
        """The name of the layer's variable scope."""
        if self._scope is None:
            raise ValueError(f'No name available for layer scope because the layer "{self._name}" has not been used.')
        return self._scope.name

    @property
    def trainable_weights(self) -> list[Variable]:
        return list(self._trainable_weights) if self.trainable else []

    @property
    def non_trainable_weights(self) -> list[Variable]:
        return ([] if self.trainable else self._trainable_weights) + self._non_trainable_weights

    @property
    def weights(self) -> list[Variable]:
        return self.trainable_weights + self.non_trainable_weights

    @property
    def trainable_variables(self) -> list[Variable]:
        return self.trainable_weights

    @property
    def non_trainable_variables(self) -> list[Variable]:
        return self.non_trainable_weights

    @property
    def variables(self) -> list[Variable]:
        return self.weights

    @property
    def updates(self) -> list[Operation]:
        """The ops to run with each training step. A layer that is not trainable has none."""
        return list(self._updates) if self.trainable else []

    @property
    def losses(self) -> list[Tensor]:
        """The layer's regularization losses."""
        return list(self._losses)

    def count_params(self) -> int:
        """The number of elements in the layer's variables."""
        if not self.built:
            raise ValueError(f"You tried to call `count_params` on {self.name}, but the layer isn't built.")
        return sum(math.prod(weight.shape.as_list()) for weight in self.weights)

    def build(self, input_shape: Any) -> None:
        """Make the variables for inputs of this shape."""
        self.built = True

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Compute the outputs."""
        return inputs

    def compute_output_shape(self, input_shape: Any) -> Any:
        """The static shape of the outputs for inputs of this shape."""
        raise NotImplementedError(f"{type(self).__name__} does not define compute_output_shape.")

    def add_weight(
        self,
        name: str,
        shape: ShapeLike,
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
        """Get a variable in the layer's scope, and count it among the layer's. A new one is regularized.

        As with `get_variable`, a partitioner makes it a PartitionedVariable.
        """
        if trainable is None:
            trainable = synchronization != VariableSynchronization.ON_READ
        with self._entered():
            known = len(registry().shared)
            variable = get_variable(
                name,
                () if shape is None and (initializer is None or callable(initializer)) else shape,
                as_dtype(dtype or self.dtype or dtypes.float32),
                initializer,
                trainable=trainable and self.trainable,
                partitioner=partitioner,
                use_resource=use_resource,
                constraint=constraint,
                synchronization=synchronization,
                aggregation=aggregation,
                **kwargs,
            )
            if regularizer and len(registry().shared) > known:
                for part in parts_of(variable):
                    with name_scope(f"{name}/Regularizer"):
                        self.add_loss(regularizer(part))
        owned = self._trainable_weights if trainable else self._non_trainable_weights
        owned += [part for part in parts_of(variable) if all(part is not each for each in owned)]
        return variable

    def add_variable(self, *args: Any, **kwargs: Any) -> Any:
        """Another name for `add_weight`."""
        return self.add_weight(*args, **kwargs)

    def add_loss(self, losses: Operand | Callable[[], Operand | None] | None, inputs: Nested | None = None) -> None:
        """Add tensors, or functions that give them, to the layer's losses and to REGULARIZATION_LOSSES."""
        added = [convert_to_tensor(loss) for loss in _evaluated(losses)]
        self._losses += added
        _collect(GraphKeys.REGULARIZATION_LOSSES, added)

    def add_update(self, updates: Runnable | Callable[[], Update | None] | None, inputs: Nested | None = None) -> None:
        """Add ops, or functions that give them, to the layer's updates, which join UPDATE_OPS when the call ends."""
        self._updates += [getattr(each, "op", each) for each in _evaluated(updates)]

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Build the layer if need be, and run `call`. The keyword `scope` names the variable scope of a first call."""
        with graph_of(nest.flatten(inputs)).as_default():
            self._set_scope(kwargs.pop("scope", None))
            inputs = nest.map_structure(_as_tensor, inputs)
            with self._entered() as scope:
                if "scope" in inspect.signature(self.call).parameters:
                    kwargs["scope"] = scope
                self._check_inputs(inputs)
                if not self.built:
                    self._build_for(inputs)
                outputs = self.call(inputs, *args, **kwargs)
                if outputs is None:
                    raise ValueError(f"A layer's `call` method should return a Tensor, not None (layer: {self.name}).")
                if self.activity_regularizer:
                    self._regularize_activity(self.activity_regularizer, outputs)
            _collect(GraphKeys.UPDATE_OPS, self.updates)
        return outputs

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Another spelling of calling the layer."""
        return self(inputs, *args, **kwargs)

    def __deepcopy__(self, memo: dict[int, Any]) -> Layer:
        """Tensors and variables belong to the graph, so a copy shares them."""
        clone = memo[id(self)] = copy.copy(self)
        for value in nest.flatten(list(vars(self).values())):
            if is_tensor(value) or isinstance(value, VariableScope) or hasattr(value, "graph"):
                memo[id(value)] = value
        vars(clone).update(copy.deepcopy(vars(self), memo))
        return clone

    def _set_scope(self, scope: ScopeLike | None = None) -> None:
        if self._scope is None:
            # Reuse must find the first layer of this name, so the name is not made unique.
            with variable_scope(self._base_name if scope is None and self._reuse else scope, self._base_name) as opened:
                self._scope = opened

    @contextmanager
    def _entered(self) -> Iterator[VariableScope]:
        self._set_scope()
        with (
            variable_scope(self._scope, reuse=self.built or self._reuse, auxiliary_name_scope=False) as scope,
            name_scope(scope.original_name_scope),
        ):
            yield scope

    def _build_for(self, inputs: Nested) -> None:
        leaves = nest.flatten(inputs)
        if self._dtype is None and leaves and is_tensor(leaves[0]):
            self._dtype = leaves[0].dtype.base_dtype.name
        has_shapes = all(isinstance(getattr(leaf, "shape", None), TensorShape) for leaf in leaves)
        self.build(nest.map_structure(lambda leaf: leaf.shape, inputs) if has_shapes else None)
        self.built = True

    def _check_inputs(self, inputs: Nested) -> None:
        if not self.input_spec:
            return
        specs = nest.flatten(self.input_spec)
        leaves = nest.flatten(inputs)
        if len(specs) != len(leaves):
            raise ValueError(f"Layer {self.name} expects {len(specs)} inputs, but it received {len(leaves)}.")
        for index, (spec, x) in enumerate(zip(specs, leaves, strict=True)):
            unmet = None if spec is None else spec._unmet_by(x)
            if unmet:
                raise ValueError(
                    f"Input {index} of layer {self.name} is incompatible with the layer: {unmet}. "
                    f"Full shape received: {x.shape}"
                )

    def _regularize_activity(self, regularizer: Regularizer, outputs: Nested) -> None:
        with name_scope("ActivityRegularizer"):
            for output in nest.flatten(outputs):
                loss = regularizer(output)
                if loss is not None:
                    self.add_loss(loss / casts.cast(shapes.shape(output)[0], loss.dtype))


def _as_tensor(value: _T) -> _T | Tensor:
    return convert_to_tensor(value) if isinstance(value, np.ndarray | float | int) else value


def _evaluated(values: Any) -> list[Any]:
    results = (value() if callable(value) else value for value in nest.flatten(values))
    return [result for result in results if result is not None]


def _collect(key: str, values: Sequence[Tensor | Operation]) -> None:
    if values:
        collection = get_collection_ref(key)
        present = set(map(id, collection))
        collection.extend(value for value in values if id(value) not in present)


def _snake_case(kind: type) -> str:
    name = _WORD_START.sub("_", kind.__name__).lower()
    return f"private{name}" if name.startswith("_") else name


_NAME_COUNTS = GraphLocal[Counter[str]](Counter)


def _numbered(kind: type) -> str:
    """The class's name with the number of such layers in the default graph."""
    counts = _NAME_COUNTS.get(get_default_graph())
    name = _snake_case(kind)
    counts[name] += 1
    return f"{name}_{counts[name]}"
