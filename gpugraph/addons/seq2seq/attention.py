"""Attention: at each step a cell's output weighs a memory's entries, and their weighted sum joins its next input."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from gpugraph.framework import nest
from gpugraph.framework.conversion import convert_to_tensor, is_tensor
from gpugraph.framework.dtypes import as_dtype, float32, int32
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Length, Operand
from gpugraph.networks.layers.base import Layer
from gpugraph.networks.layers.core import Dense
from gpugraph.networks.rnn.cells import RNNCell, batched_zeros, depth_of, require_cell
from gpugraph.networks.types import Activation, Cell, ExampleSize, Nested
from gpugraph.ops.array import core, filling, joining, selecting, shapes
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.control_flow.tensor_array import TensorArray
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math import elementary
from gpugraph.ops.math.arithmetic import square
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.nn import activations
from gpugraph.variables import initializers
from gpugraph.variables.scope import variable_scope
from gpugraph.variables.sharing import get_variable

_T = TypeVar("_T")


def _size(x: Tensor, axis: int) -> Length:
    return x.shape[axis].value or shapes.shape(x)[axis]


class AttentionMechanism:
    """Turns a query and a state into weights for a [batch, time, depth] memory, and the next state."""

    values: Tensor
    batch_size: Length
    alignments_size: Length

    def __call__(self, query: Tensor, state: Nested) -> tuple[Tensor, Nested]:
        raise NotImplementedError

    @property
    def state_size(self) -> Nested:
        return self.alignments_size

    def initial_alignments(self, batch_size: ExampleSize, dtype: DTypeLike) -> Tensor:
        """The weights before the first step: zeros."""
        return batched_zeros(self.alignments_size, batch_size, dtype)

    def initial_state(self, batch_size: ExampleSize, dtype: DTypeLike) -> Nested:
        """The state before the first step: zeros."""
        return batched_zeros(self.state_size, batch_size, dtype)


class _ScoredAttention(AttentionMechanism):
    """The weights come from scores of the query against keys, which are a projection of the memory."""

    def __init__(
        self,
        num_units: int,
        memory: Operand,
        lengths: Operand | None,
        probability_fn: Activation | None,
        mask_value: Operand | None,
        dtype: DTypeLike | None,
        key_value_fn: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] | None,
        name: str,
    ) -> None:
        self.dtype = as_dtype(dtype or float32)
        self._lengths = lengths
        self._probability_fn = probability_fn or activations.softmax
        self._mask_value = -math.inf if mask_value is None else mask_value
        self.memory_layer = Dense(num_units, name="memory_layer", use_bias=False, dtype=self.dtype)
        with name_scope(name, "BaseAttentionMechanismInit", [memory]):
            self.values = self._masked_memory(convert_to_tensor(memory, name="memory"))
            self.keys = self.memory_layer(self.values)
            if key_value_fn is not None:
                self.keys, self.values = key_value_fn(self.keys, self.values)
            self.batch_size = _size(self.keys, 0)
            self.alignments_size = _size(self.keys, 1)

    def __call__(self, query: Tensor, state: Nested) -> tuple[Tensor, Tensor]:
        weights = self._probability_fn(self._masked_scores(self._scores(query)))
        return weights, weights

    def _scores(self, query: Tensor) -> Tensor:
        raise NotImplementedError

    def _masked_memory(self, memory: Tensor) -> Tensor:
        if self._lengths is None:
            return memory
        lengths = convert_to_tensor(self._lengths, name="memory_sequence_length")
        mask = selecting.sequence_mask(lengths, shapes.shape(memory)[1], memory.dtype)
        trailing = filling.ones(1, int32)
        return memory * shapes.reshape(mask, joining.concat((shapes.shape(mask), trailing), 0))

    def _masked_scores(self, scores: Tensor) -> Tensor:
        if self._lengths is None:
            return scores
        message = "All values in memory_sequence_length must be greater than zero."
        with control_dependencies([assertions.assert_positive(self._lengths, message=message)]):
            mask = selecting.sequence_mask(self._lengths, shapes.shape(scores)[1])
            return selecting.where(mask, scores, self._mask_value * filling.ones_like(scores))


class LuongAttention(_ScoredAttention):
    """Scores are dot products of the query and the keys (Luong et al., 2015), times a learned factor with `scale`."""

    def __init__(
        self,
        num_units: int,
        memory: Operand,
        memory_sequence_length: Operand | None = None,
        scale: bool = False,
        probability_fn: Activation | None = None,
        score_mask_value: Operand | None = None,
        dtype: DTypeLike | None = None,
        custom_key_value_fn: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] | None = None,
        name: str = "LuongAttention",
    ) -> None:
        super().__init__(
            num_units,
            memory,
            memory_sequence_length,
            probability_fn,
            score_mask_value,
            dtype,
            custom_key_value_fn,
            name,
        )
        self._scale = scale

    def _scores(self, query: Tensor) -> Tensor:
        if depth_of(query.shape) != depth_of(self.keys.shape):
            raise ValueError(f"The query has shape {query.shape}, so num_units must be {query.shape[-1]}.")
        with variable_scope(None, "luong_attention", [query]):
            gain = get_variable("attention_g", (), query.dtype, initializers.Ones()) if self._scale else None
            scores = shapes.squeeze(matmul(shapes.expand_dims(query, 1), self.keys, transpose_b=True), [1])
            return scores if gain is None else gain * scores


class BahdanauAttention(_ScoredAttention):
    """Scores are `v . tanh(key + projected query)` (Bahdanau et al., 2015). `normalize` learns v's length apart."""

    def __init__(
        self,
        num_units: int,
        memory: Operand,
        memory_sequence_length: Operand | None = None,
        normalize: bool = False,
        probability_fn: Activation | None = None,
        score_mask_value: Operand | None = None,
        dtype: DTypeLike | None = None,
        custom_key_value_fn: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] | None = None,
        name: str = "BahdanauAttention",
    ) -> None:
        super().__init__(
            num_units,
            memory,
            memory_sequence_length,
            probability_fn,
            score_mask_value,
            dtype,
            custom_key_value_fn,
            name,
        )
        self.query_layer = Dense(num_units, name="query_layer", use_bias=False, dtype=self.dtype)
        self._num_units = num_units
        self._normalize = normalize

    def _scores(self, query: Tensor) -> Tensor:
        units = self._num_units
        dtype = query.dtype
        with variable_scope(None, "bahdanau_attention", [query]):
            query = self.query_layer(query)
            v = get_variable("attention_v", [units], dtype)
            if not self._normalize:
                return reduce_sum(v * elementary.tanh(self.keys + shapes.expand_dims(query, 1)), [2])
            gain = get_variable("attention_g", (), dtype, initializers.Constant(math.sqrt(1 / units)))
            bias = get_variable("attention_b", [units], dtype, initializers.Zeros())
            direction = gain * v * elementary.rsqrt(reduce_sum(square(v)))
            return reduce_sum(direction * elementary.tanh(self.keys + shapes.expand_dims(query, 1) + bias), [2])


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


def _attend(
    mechanism: AttentionMechanism, output: Tensor, state: Nested, layer: Layer | None
) -> tuple[Tensor, Tensor, Nested]:
    weights, state = mechanism(output, state=state)
    context = shapes.squeeze(matmul(shapes.expand_dims(weights, 1), mechanism.values), [1])
    return context if layer is None else layer(joining.concat([output, context], 1)), weights, state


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
        self._mechanisms = _listed(attention_mechanism)
        if not all(isinstance(each, AttentionMechanism) for each in self._mechanisms):
            raise TypeError(f"attention_mechanism must be an AttentionMechanism or a list, not {attention_mechanism}")
        if attention_layer_size is not None:
            if attention_layer is not None:
                raise ValueError("Only one of attention_layer_size and attention_layer should be set")
            attention_layer = [
                Dense(size, name="attention_layer", use_bias=False) for size in _listed(attention_layer_size)
            ]
        self._layers: Sequence[Layer | None] = (
            [None] * len(self._mechanisms) if attention_layer is None else _listed(attention_layer)
        )
        if len(self._layers) != len(self._mechanisms):
            raise ValueError("There must be exactly one attention layer, or size of one, per attention_mechanism.")
        self._cell = cell
        self._keeps_history = alignment_history
        self._output_attention = output_attention
        self._cell_input_fn = cell_input_fn or (lambda inputs, attention: joining.concat([inputs, attention], -1))
        self._attention_fn = attention_fn or _attend
        self._attention_size = sum(map(self._width, self._mechanisms, self._layers))
        self._initial_cell_state = initial_cell_state
        if initial_cell_state is not None:
            with name_scope(name, "AttentionWrapperInit"):
                batch_size = _size(nest.flatten(initial_cell_state)[-1], 0)
                self._initial_cell_state = self._checked(initial_cell_state, batch_size, "check_initial_cell_state")

    @property
    def output_size(self) -> ExampleSize:
        return self._attention_size if self._output_attention else self._cell.output_size

    @property
    def state_size(self) -> AttentionWrapperState:
        sizes = [each.alignments_size for each in self._mechanisms]
        return AttentionWrapperState(
            self._cell.state_size,
            self._attention_size,
            TensorShape([]),
            self._per_mechanism(sizes),
            self._per_mechanism(size if self._keeps_history else () for size in sizes),
            self._per_mechanism(each.state_size for each in self._mechanisms),
        )

    def zero_state(self, batch_size: ExampleSize, dtype: DTypeLike) -> AttentionWrapperState:
        with name_scope(f"{type(self).__name__}ZeroState", values=[batch_size]):
            inner = self._initial_cell_state
            if inner is None:
                inner = self._cell.zero_state(batch_size, dtype)
            inner = self._checked(inner, batch_size, "checked_cell_state")
            weights = [each.initial_alignments(batch_size, dtype) for each in self._mechanisms]
            return AttentionWrapperState(
                cell_state=inner,
                time=filling.zeros([], int32),
                attention=batched_zeros(self._attention_size, batch_size, dtype),
                alignments=self._per_mechanism(weights),
                attention_state=self._per_mechanism(each.initial_state(batch_size, dtype) for each in self._mechanisms),
                alignment_history=self._per_mechanism(
                    TensorArray(dtype, 0, True, element_shape=each.shape) if self._keeps_history else ()
                    for each in weights
                ),
            )

    def call(self, inputs: Tensor, state: AttentionWrapperState) -> tuple[Tensor, AttentionWrapperState]:
        if not isinstance(state, AttentionWrapperState):
            raise TypeError(f"Expected state to be instance of AttentionWrapperState, not {type(state)}.")
        output, inner = self._cell(self._cell_input_fn(inputs, state.attention), state.cell_state)
        output = self._checked(output, _size(output, 0), "checked_cell_output")
        before = [each if self._is_multi else [each] for each in (state.attention_state, state.alignment_history)]
        results = []
        for mechanism, layer, own_state, history in zip(self._mechanisms, self._layers, *before, strict=True):
            attention, weights, own_state = self._attention_fn(mechanism, output, own_state, layer)
            results.append(
                (attention, weights, history.write(state.time, weights) if self._keeps_history else (), own_state)
            )
        attentions, *rest = zip(*results, strict=True)
        attention = joining.concat(attentions, 1)
        state = AttentionWrapperState(inner, attention, state.time + 1, *map(self._per_mechanism, rest))
        return attention if self._output_attention else output, state

    def _per_mechanism(self, values: Iterable[Nested]) -> Nested:
        return tuple(values) if self._is_multi else next(iter(values))

    def _width(self, mechanism: AttentionMechanism, layer: Layer | None) -> int:
        depth = depth_of(mechanism.values.shape)
        return depth if layer is None else depth_of(layer.compute_output_shape([None, self._cell.output_size + depth]))

    def _checked(self, values: _T, batch_size: ExampleSize, name: str) -> _T:
        message = f"The batch sizes of the memory and of the cell in {self._base_name} differ."
        with control_dependencies(
            [assertions.assert_equal(batch_size, each.batch_size, message=message) for each in self._mechanisms]
        ):
            return nest.map_structure(lambda value: core.identity(value, name=name), values)
