"""The base class of `tf.layers` and of cells: a layer that keeps its variables in a variable scope."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gpugraph.framework import nest, scopes
from gpugraph.framework.dtypes import DType
from gpugraph.framework.graph import graph_of
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.networks.layers.engine import BaseLayer, as_tensors, snake_case
from gpugraph.networks.layers.input_spec import InputSpec as InputSpec
from gpugraph.networks.types import Nested, ScopeLike
from gpugraph.variables.initializers import InitializerLike
from gpugraph.variables.partitioned import parts_of
from gpugraph.variables.registry import registry
from gpugraph.variables.regularizers import Regularizer
from gpugraph.variables.scope import VariableScope, variable_scope
from gpugraph.variables.sharing import get_variable

_keras_style = False


def set_keras_style() -> None:
    """Make the layers constructed from now on own their variables, as Keras's do, and ignore variable scopes."""
    global _keras_style
    _keras_style = True


@contextmanager
def keras_style_scope() -> Iterator[None]:
    """`set_keras_style` for the layers constructed in the block."""
    global _keras_style
    before = _keras_style
    _keras_style = True
    try:
        yield
    finally:
        _keras_style = before


class Layer(BaseLayer):
    """A reusable computation. Subclasses make their variables in `build` and compute in `call`.

    The first call fixes the layer's variable scope, and later calls reuse its variables. Its losses and updates also
    join the collections REGULARIZATION_LOSSES and UPDATE_OPS.
    """

    _is_keras = False

    def __init__(
        self, trainable: bool = True, name: ScopeLike | None = None, dtype: DTypeLike | None = None, **kwargs: Any
    ) -> None:
        scope = kwargs.pop("_scope", None)
        self._reuse = kwargs.pop("_reuse", None)
        self._keras_style = _keras_style or self._is_keras
        if self._keras_style and not (scope is None and self._reuse is None):
            raise ValueError(f"A layer in Keras's style takes neither a scope nor reuse: {scope!r}, {self._reuse!r}")
        super().__init__(trainable, None if isinstance(name, VariableScope) else name, dtype, **kwargs)
        self._base_name = name.name if isinstance(name, VariableScope) else name or snake_case(type(self))
        self._scope: VariableScope | None = None
        if scope:
            with variable_scope(scope) as self._scope:
                pass

    @property
    def graph(self) -> None:
        """None, as in TensorFlow 1.15: a layer is not tied to a graph."""
        return None

    @property
    def scope_name(self) -> str:
        """The name of the layer's variable scope."""
        if self._scope is None:
            raise ValueError(
                f'The layer "{self._name}" gets its scope when it is first called, and has not been used yet.'
            )
        return self._scope.name

    def add_loss(self, losses: Operand | Callable[[], Operand | None] | None, inputs: Nested | None = None) -> None:
        """Add tensors, or functions that give them, to the layer's losses and to REGULARIZATION_LOSSES."""
        count = len(self._losses)
        super().add_loss(losses, inputs)
        if not self._is_keras:
            _collect(GraphKeys.REGULARIZATION_LOSSES, self._losses[count:])

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Build the layer if need be, and run `call`. The keyword `scope` names the variable scope of a first call."""
        scope = kwargs.pop("scope", None)
        if self._keras_style:
            if scope is not None:
                raise ValueError(f"A layer in Keras's style takes no scope: {scope!r}")
            return super().__call__(inputs, *args, **kwargs)
        with graph_of(nest.flatten(inputs)).as_default():
            self._set_scope(scope)
            inputs = as_tensors(inputs)
            with self._entered() as scope:
                if "scope" in inspect.signature(self.call).parameters:
                    kwargs["scope"] = scope
                outputs = self._run(inputs, args, kwargs)
            _collect(GraphKeys.UPDATE_OPS, self.updates)
        return outputs

    def _variable(
        self,
        name: str,
        shape: ShapeLike,
        dtype: DType,
        initializer: InitializerLike | None,
        regularizer: Regularizer | None,
        **options: Any,
    ) -> Any:
        if self._keras_style:
            return super()._variable(name, shape, dtype, initializer, regularizer, **options)
        if shape is None and (initializer is None or callable(initializer)):
            shape = ()
        with self._entered():
            known = len(registry().shared)
            variable = get_variable(name, shape, dtype, initializer, **options)
            if regularizer and len(registry().shared) > known:
                for part in parts_of(variable):
                    with scopes.name_scope(f"{name}/Regularizer"):
                        self.add_loss(regularizer(part))
        return variable

    def _tracked_children(self) -> dict[str, object]:
        """The weights and, for a cell, the cells that it wraps. TF follows no other attribute of these layers."""
        if self._is_keras:
            return dict(super()._tracked_children())
        inner = {"cell": self._cell} if hasattr(self, "_cell") else {}
        inner |= {f"cell-{index}": cell for index, cell in enumerate(getattr(self, "_cells", ()))}
        return self._weights_by_name | inner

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
            scopes.name_scope(scope.original_name_scope),
        ):
            yield scope


def _collect(key: str, values: Sequence[Tensor | Operation]) -> None:
    if values:
        collection = scopes.get_collection_ref(key)
        present = set(map(id, collection))
        collection.extend(value for value in values if id(value) not in present)
