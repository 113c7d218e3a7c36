"""A cell that attends: at each step its output weighs a memory's entries, and their sum joins its next input.

Programs subclass the wrapper and use its underscored members, which therefore have TensorFlow's names.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from gpugraph.addons.seq2seq.mechanisms import AttentionMechanism
from gpugraph.framework import nest
from gpugraph.framework.conversion import is_tensor
from gpugraph.framework.dtypes import int32
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike
from gpugraph.networks.layers.base import Layer
from gpugraph.networks.layers.core import Dense
from gpugraph.networks.rnn.cells import RNNCell, batched_zeros, depth_of, require_cell, size_along
from gpugraph.networks.types import Cell, ExampleSize, Nested
from gpugraph.ops.array import core, filling, joining, shapes
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.control_flow.tensor_array import TensorArray
from gpugraph.ops.linalg.matmul import matmul

_T = TypeVar("_T")


class AttentionWrapperState(NamedTuple):
    """The state of an AttentionWrapper. With several mechanisms, the last three fields are tuples."""

    cell_state: Any
    attention: Any
    time: Any
    alignments: Any
    alignment_history: Any
    attention_state: Any

    def clone(self, **kwargs: Nested) -> AttentionWrapperState:
        """A copy with some fields replaced. Their tensors learn the static shapes of those that they replace."""
        clone = self._replace(**kwargs)
        nest.assert_same_structure(self, clone)
        for old, new in zip(nest.flatten(self), nest.flatten(clone), strict=True):
            if is_tensor(old) and isinstance(new, Tensor):
                new.set_shape(old.shape)
        return clone


def compute_attention(
    attention_mechanism: AttentionMechanism, cell_output: Tensor, attention_state: Nested, attention_layer: Layer | None
) -> tuple[Tensor, Tensor, Nested]:
    """The attention, the weights that gave it, and the mechanism's next state."""
    weights, state = attention_mechanism(cell_output, state=attention_state)
    context = shapes.squeeze(matmul(shapes.expand_dims(weights, 1), attention_mechanism.values), [1])
    if attention_layer is None:
        return context, weights, state
    return attention_layer(joining.concat([cell_output, context], 1)), weights, state


def _listed(value: _T | Sequence[_T]) -> list[_T]:
    return list(value) if isinstance(value, Sequence) else [value]


class AttentionWrapper(RNNCell):
    """A cell that attends with one mechanism or a list of them.

    The attention is the memory's weighted sum, or that and the cell's output through `attention_layer`, or through a
    dense layer of `attention_layer_size`. It is also the output, unless `output_attention` is false.
    """

    def __init__(
        self,
        cell: Cell,
        attention_mechanism: AttentionMechanism | Sequence[AttentionMechanism],
        attention_layer_size: int | Sequence[int] | None = None,
        alignment_history: bool = False,
        cell_input_fn: Callable[[Tensor, Tensor], Tensor] | None = None,
        output_attention: bool = True,
        initial_cell_state: Nested | None = None,
        name: str | None = None,
        attention_layer: Layer | Sequence[Layer] | None = None,
        attention_fn: Callable[..., tuple[Tensor, Tensor, Nested]] | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        require_cell("cell", cell)
        self._is_multi = isinstance(attention_mechanism, list | tuple)
        self._attention_mechanisms = _listed(attention_mechanism)
        if not all(isinstance(each, AttentionMechanism) for each in self._attention_mechanisms):
            raise TypeError(f"attention_mechanism must be an AttentionMechanism or a list, not {attention_mechanism}")
        if attention_layer_size is not None:
            if attention_layer is not None:
                raise ValueError("Give attention_layer_size or attention_layer, not both.")
            attention_layer = [
                Dense(size, name="attention_layer", use_bias=False) for size in _listed(attention_layer_size)
            ]
        self._attention_layers = None if attention_layer is None else _listed(attention_layer)
        if len(self._each_layer()) != len(self._attention_mechanisms):
            raise ValueError("There must be exactly one attention layer, or size of one, per attention_mechanism.")
        self._cell = cell
        self._alignment_history = alignment_history
        self._output_attention = output_attention
        self._cell_input_fn = cell_input_fn or (lambda inputs, attention: joining.concat([inputs, attention], -1))
        self._attention_fn = attention_fn or compute_attention
        self._attention_layer_size = sum(map(self._width, self._attention_mechanisms, self._each_layer()))
        self._initial_cell_state = initial_cell_state
        if initial_cell_state is not None:
            with name_scope(name, "AttentionWrapperInit"):
                batch_size = size_along(nest.flatten(initial_cell_state)[-1], 0)
                self._initial_cell_state = self._checked(initial_cell_state, batch_size, "check_initial_cell_state")

    @property
    def output_size(self) -> ExampleSize:
        return self._attention_layer_size if self._output_attention else self._cell.output_size

    @property
    def state_size(self) -> AttentionWrapperState:
        sizes = [each.alignments_size for each in self._attention_mechanisms]
        return AttentionWrapperState(
            self._cell.state_size,
            self._attention_layer_size,
            TensorShape([]),
            self._item_or_tuple(sizes),
            self._item_or_tuple(size if self._alignment_history else () for size in sizes),
            self._item_or_tuple(each.state_size for each in self._attention_mechanisms),
        )

    def zero_state(self, batch_size: ExampleSize, dtype: DTypeLike) -> AttentionWrapperState:
        with name_scope(f"{type(self).__name__}ZeroState", values=[batch_size]):
            inner = self._initial_cell_state
            if inner is None:
                inner = self._cell.zero_state(batch_size, dtype)
            inner = self._checked(inner, batch_size, "checked_cell_state")
            weights = [each.initial_alignments(batch_size, dtype) for each in self._attention_mechanisms]
            return AttentionWrapperState(
                cell_state=inner,
                time=filling.zeros([], int32),
                attention=batched_zeros(self._attention_layer_size, batch_size, dtype),
                alignments=self._item_or_tuple(weights),
                attention_state=self._item_or_tuple(
                    each.initial_state(batch_size, dtype) for each in self._attention_mechanisms
                ),
                alignment_history=self._item_or_tuple(
                    TensorArray(dtype, 0, True, element_shape=each.shape) if self._alignment_history else ()
                    for each in weights
                ),
            )

    def call(self, inputs: Tensor, state: AttentionWrapperState) -> tuple[Tensor, AttentionWrapperState]:
        if not isinstance(state, AttentionWrapperState):
            raise TypeError(
                f"The state is a {type(state)}, not an AttentionWrapperState. Start from the wrapper's zero_state()."
            )
        output, inner = self._cell(self._cell_input_fn(inputs, state.attention), state.cell_state)
        output = self._checked(output, size_along(output, 0), "checked_cell_output")
        before = [each if self._is_multi else [each] for each in (state.attention_state, state.alignment_history)]
        results = []
        heads = zip(self._attention_mechanisms, self._each_layer(), *before, strict=True)
        for mechanism, layer, own_state, history in heads:
            attention, weights, own_state = self._attention_fn(mechanism, output, own_state, layer)
            results.append(
                (attention, weights, history.write(state.time, weights) if self._alignment_history else (), own_state)
            )
        attentions, *rest = zip(*results, strict=True)
        attention = joining.concat(attentions, 1)
        state = AttentionWrapperState(inner, attention, state.time + 1, *map(self._item_or_tuple, rest))
        return attention if self._output_attention else output, state

    def _each_layer(self) -> Sequence[Layer | None]:
        return [None] * len(self._attention_mechanisms) if self._attention_layers is None else self._attention_layers

    def _item_or_tuple(self, values: Iterable[Nested]) -> Nested:
        return tuple(values) if self._is_multi else next(iter(values))

    def _width(self, mechanism: AttentionMechanism, layer: Layer | None) -> int:
        depth = depth_of(mechanism.values.shape)
        return depth if layer is None else depth_of(layer.compute_output_shape([None, self._cell.output_size + depth]))

    def _batch_size_checks(self, batch_size: ExampleSize, error_message: str) -> list[Operation]:
        return [
            assertions.assert_equal(batch_size, each.batch_size, message=error_message)
            for each in self._attention_mechanisms
        ]

    def _checked(self, values: _T, batch_size: ExampleSize, name: str) -> _T:
        message = (
            f"The batch sizes of the memory and of the cell in {self._base_name} differ. "
            "For a beam search, pass the memory and the initial state through tile_batch."
        )
        with control_dependencies(self._batch_size_checks(batch_size, message)):
            return nest.map_structure(lambda value: core.identity(value, name=name), values)
