"""Cells that take whole [time, batch, depth] sequences in one call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import int64
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.networks.layers.base import InputSpec, Layer
from gpugraph.networks.rnn.cells import LSTMStateTuple, depth_of, size_along
from gpugraph.networks.rnn.recurrence import dynamic_rnn, static_rnn
from gpugraph.networks.types import Cell, Nested, ScopeLike
from gpugraph.ops.array import filling, gathering, joining, reordering, selecting, shapes
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.reductions import reduce_max
from gpugraph.variables.initializers import Constant
from gpugraph.variables.scope import Reuse


class FusedRNNCell:
    """The interface of a cell over whole sequences."""

    def __call__(
        self,
        inputs: Any,
        initial_state: Nested | None = None,
        dtype: DTypeLike | None = None,
        sequence_length: Operand | None = None,
        scope: ScopeLike | None = None,
    ) -> tuple[Any, Any]:
        """The outputs and the last state. Inputs and outputs are time-major tensors, or lists of steps."""
        raise NotImplementedError


class FusedRNNCellAdaptor(FusedRNNCell):
    """Runs an ordinary cell with `static_rnn` or `dynamic_rnn`."""

    def __init__(self, cell: Cell, use_dynamic_rnn: bool = False) -> None:
        self._cell = cell
        self._use_dynamic_rnn = use_dynamic_rnn

    def __call__(
        self,
        inputs: Any,
        initial_state: Nested | None = None,
        dtype: DTypeLike | None = None,
        sequence_length: Operand | None = None,
        scope: ScopeLike | None = None,
    ) -> tuple[Any, Any]:
        is_list = isinstance(inputs, list)
        if self._use_dynamic_rnn:
            whole = joining.stack(inputs) if is_list else inputs
            outputs, state = dynamic_rnn(
                self._cell, whole, sequence_length, initial_state, dtype, time_major=True, scope=scope
            )
            return joining.unstack(outputs) if is_list else outputs, state
        steps = inputs if is_list else joining.unstack(inputs)
        outputs, state = static_rnn(self._cell, steps, initial_state, dtype, sequence_length, scope)
        return outputs if is_list else joining.stack(outputs), state


class TimeReversedFusedRNN(FusedRNNCell):
    """Runs a fused cell from each sequence's end. The outputs are in the order of the inputs."""

    def __init__(self, cell: Callable[..., tuple[Any, Any]]) -> None:
        self._cell = cell

    def __call__(
        self,
        inputs: Any,
        initial_state: Nested | None = None,
        dtype: DTypeLike | None = None,
        sequence_length: Operand | None = None,
        scope: ScopeLike | None = None,
    ) -> tuple[Any, Any]:
        def reverse(steps: Any) -> Any:
            if sequence_length is None:
                return steps[::-1] if isinstance(steps, list) else reordering.reverse(steps, [0])
            if isinstance(steps, list):
                return joining.unstack(reverse(joining.stack(steps)))
            return reordering.reverse_sequence(steps, sequence_length, 0, 1)

        outputs, state = self._cell(
            reverse(inputs), initial_state=initial_state, dtype=dtype, sequence_length=sequence_length, scope=scope
        )
        return reverse(outputs), state


class LSTMBlockWrapper(Layer):
    """The first state and the sequences' ends, for a fused LSTM. A subclass has `num_units` and `_call_cell`."""

    @property
    def num_units(self) -> int:
        raise NotImplementedError

    def _call_cell(
        self,
        inputs: Tensor,
        initial_cell_state: Tensor,
        initial_output: Tensor,
        dtype: DTypeLike,
        sequence_length: Operand | None,
    ) -> tuple[Tensor, Tensor]:
        """The memory and the output after each step."""
        raise NotImplementedError

    def call(
        self,
        inputs: Tensor | list[Tensor],
        initial_state: Sequence[Tensor] | None = None,
        dtype: DTypeLike | None = None,
        sequence_length: Operand | None = None,
    ) -> tuple[Any, LSTMStateTuple]:
        """The outputs, which are zero past each sequence's length, and the state at that length."""
        steps = joining.stack(inputs) if isinstance(inputs, list) else inputs
        steps.shape.assert_has_rank(3)
        depth_of(steps.shape)
        batch_size = size_along(steps, 1)
        count = size_along(steps, 0)
        if initial_state is None:
            if dtype is None:
                raise ValueError("Without initial_state you must give a dtype, for the zero state.")
            initial_state = [filling.zeros(joining.stack([batch_size, self.num_units]), dtype)] * 2
        if len(initial_state) != 2:
            raise ValueError(f"initial_state must be a memory and an output, but has {len(initial_state)} parts.")
        dtype = dtype or initial_state[0].dtype
        if sequence_length is not None:
            sequence_length = convert_to_tensor(sequence_length)
        memories, outputs = self._call_cell(steps, initial_state[0], initial_state[1], dtype, sequence_length)
        if sequence_length is None:
            last = [memories[-1], outputs[-1]]
        else:
            mask = shapes.transpose(selecting.sequence_mask(sequence_length, count, dtype), [1, 0])
            outputs *= filling.tile(shapes.expand_dims(mask, [-1]), [1, 1, self.num_units])
            histories = [
                joining.concat([shapes.expand_dims(first, [0]), later], 0)
                for first, later in zip(initial_state, (memories, outputs), strict=True)
            ]
            last = [
                gathering.gather_nd(each, joining.stack([sequence_length, filling.range_(batch_size)], 1))
                for each in histories
            ]
        return joining.unstack(outputs) if isinstance(inputs, list) else outputs, LSTMStateTuple(*last)


class LSTMBlockFusedCell(LSTMBlockWrapper):
    """An `LSTMBlockCell` over whole sequences, as a single op."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        reuse: Reuse = None,
        dtype: DTypeLike | None = None,
        name: str = "lstm_fused_cell",
    ) -> None:
        super().__init__(_reuse=reuse, name=name, dtype=dtype)
        self.input_spec = InputSpec(ndim=3)
        self._num_units = num_units
        self._forget_bias = forget_bias
        self._cell_clip = -1.0 if cell_clip is None else cell_clip
        self._use_peephole = use_peephole

    @property
    def num_units(self) -> int:
        return self._num_units

    def build(self, input_shape: ShapeLike) -> None:
        units = self._num_units
        self._kernel = self.add_variable("kernel", [depth_of(input_shape) + units, 4 * units])
        self._bias = self.add_variable("bias", [4 * units], initializer=Constant(0.0))
        self._peepholes = [self.add_variable(f"w_{gate}_diag", [units]) for gate in "ifo" if self._use_peephole]
        self.built = True

    def _call_cell(
        self,
        inputs: Tensor,
        initial_cell_state: Tensor,
        initial_output: Tensor,
        dtype: DTypeLike,
        sequence_length: Operand | None,
    ) -> tuple[Tensor, Tensor]:
        count = size_along(inputs, 0)
        peepholes = self._peepholes or [filling.zeros([self._num_units], dtype)] * 3
        _, memories, *_, outputs = apply_op(
            "BlockLSTM",
            cast(count if sequence_length is None else reduce_max(sequence_length), int64),
            inputs,
            initial_cell_state,
            initial_output,
            self._kernel,
            *peepholes,
            self._bias,
            forget_bias=self._forget_bias,
            cell_clip=self._cell_clip,
            use_peephole=self._use_peephole,
        )
        return memories, outputs
