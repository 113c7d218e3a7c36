"""LSTMs that also recur along the frequencies of a spectrum, over windows of its features (Sainath and Li, 2016).

As in TensorFlow, their `initializer` has no effect: the weights take the variable scope's.
"""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gpugraph.addons.rnn.base import SizedCell, sharded_matrix
from gpugraph.framework.conversion import constant
from gpugraph.framework.dtypes import DType, int32
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Length
from gpugraph.networks.rnn.cells import clipped, columns, depth_of, size_along
from gpugraph.ops.array import filling, joining
from gpugraph.ops.array.padding import pad
from gpugraph.ops.array.slicing import slice_
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math.elementary import sigmoid, tanh
from gpugraph.ops.nn.activations import bias_add
from gpugraph.variables.initializers import InitializerLike, Zeros
from gpugraph.variables.scope import Reuse, variable_scope
from gpugraph.variables.sharing import get_variable


class _WindowedCell(SizedCell):
    def __init__(
        self,
        num_units: int,
        use_peepholes: bool,
        cell_clip: float | None,
        num_unit_shards: int,
        forget_bias: float,
        feature_size: int | None,
        frequency_skip: int | None,
        reuse: Reuse,
    ) -> None:
        super().__init__(_reuse=reuse)
        if feature_size is None or frequency_skip is None:
            raise ValueError("Give feature_size, the width of a window, and frequency_skip, the step between two.")
        self._num_units = num_units
        self._use_peepholes = use_peepholes
        self._cell_clip = cell_clip
        self._num_unit_shards = num_unit_shards
        self._forget_bias = forget_bias
        self._feature_size = feature_size
        self._frequency_skip = frequency_skip

    def _window_starts(self, start: int, end: int) -> range:
        return range(start, end - self._feature_size + 1, self._frequency_skip)

    def _window(self, inputs: Tensor, start: int) -> Tensor:
        return slice_(inputs, [0, start], [-1, self._feature_size])

    def _kernel_and_bias(self, suffix: str, gates: int, dtype: DType) -> tuple[TensorLike, TensorLike]:
        shape = [self._feature_size + 2 * self._num_units, gates * self._num_units]
        kernel = sharded_matrix(f"W{suffix}", shape, dtype, self._num_unit_shards)
        return kernel, get_variable(f"B{suffix}", shape[1:], dtype, Zeros())


class TimeFreqLSTMCell(_WindowedCell):
    """One LSTM, applied to each window with that window's state and the output of the window before.

    As in TensorFlow, `state_size` and `output_size` are those of one window; the tensors hold all side by side.
    """

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: float | None = None,
        initializer: InitializerLike | None = None,
        num_unit_shards: int = 1,
        forget_bias: float = 1.0,
        feature_size: int | None = None,
        frequency_skip: int = 1,
        reuse: Reuse = None,
    ) -> None:
        super().__init__(
            num_units, use_peepholes, cell_clip, num_unit_shards, forget_bias, feature_size, frequency_skip, reuse
        )
        self._state_size = 2 * num_units
        self._output_size = num_units

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        units = self._num_units
        windows = [self._window(inputs, start) for start in self._window_starts(0, depth_of(inputs.shape))]
        if not windows:
            raise ValueError(f"Inputs of shape {inputs.shape} are narrower than feature_size, {self._feature_size}.")
        kernel, bias = self._kernel_and_bias("", 4, inputs.dtype)
        peepholes = {
            name: get_variable(f"W_{name}_diag", [units], inputs.dtype) for name in "FIO" if self._use_peepholes
        }

        def gate(name: str, logits: Tensor, c: Tensor) -> Tensor:
            return sigmoid(logits + peepholes[name] * c if peepholes else logits)

        h = filling.zeros([size_along(inputs, 0), units], inputs.dtype)
        parts = columns(state, [units] * 2 * len(windows))
        for window in windows:
            c, last = next(parts), next(parts)
            logits = bias_add(matmul(joining.concat([window, last, h], 1), kernel), bias)
            admit, candidate, forget, emit = joining.split(logits, 4, 1)
            c = gate("F", forget + self._forget_bias, c) * c + gate("I", admit, c) * tanh(candidate)
            c = clipped(c, self._cell_clip)
            h = gate("O", emit, c) * tanh(c)
            if window is windows[0]:
                states, outputs = joining.concat([c, h], 1), h
            else:
                states, outputs = joining.concat([states, c, h], 1), joining.concat([outputs, h], 1)
        return outputs, states


def _named_tuple(name: str, fields: list[str]) -> Any:
    return namedtuple(name, fields)


class _Axis(NamedTuple):
    """The variables of a grid's LSTM along frequency or time. A gate has peepholes into the memories of both."""

    kernel: TensorLike
    bias: TensorLike
    peepholes: dict[str, list[TensorLike]]

    def gate(self, name: str, logits: Tensor, memories: Sequence[Tensor]) -> Tensor:
        for weights, memory in zip(self.peepholes.get(name, ()), memories, strict=False):
            logits += weights * memory
        return sigmoid(logits)


class GridLSTMCell(_WindowedCell):
    """One LSTM along time and one along frequency, each of which sees both outputs (Kalchbrenner et al., 2015).

    The features may be cut into blocks with weights of their own, from each start index to each end index.
    `num_frequency_blocks` lists the number of windows in each block.
    """

    _DIRECTIONS: tuple[str, ...] = ("",)

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        share_time_frequency_weights: bool = False,
        cell_clip: float | None = None,
        initializer: InitializerLike | None = None,
        num_unit_shards: int = 1,
        forget_bias: float = 1.0,
        feature_size: int | None = None,
        frequency_skip: int | None = None,
        num_frequency_blocks: Sequence[int] | None = None,
        start_freqindex_list: Sequence[int] | None = None,
        end_freqindex_list: Sequence[int] | None = None,
        couple_input_forget_gates: bool = False,
        state_is_tuple: bool = True,
        reuse: Reuse = None,
    ) -> None:
        super().__init__(
            num_units, use_peepholes, cell_clip, num_unit_shards, forget_bias, feature_size, frequency_skip, reuse
        )
        if num_frequency_blocks is None:
            raise ValueError("Give num_frequency_blocks, the list of the number of windows in each block.")
        self._share_time_frequency_weights = share_time_frequency_weights
        self._num_frequency_blocks = num_frequency_blocks
        self._start_freqindex_list = start_freqindex_list
        self._end_freqindex_list = end_freqindex_list
        self._couple_input_forget_gates = couple_input_forget_gates
        fields = [
            f"{direction}state_f{window:02d}_b{block:02d}_{part}"
            for direction in self._DIRECTIONS
            for block, count in enumerate(num_frequency_blocks)
            for window in range(count)
            for part in "cm"
        ]
        name = f"{'Bidirectional' * (len(self._DIRECTIONS) > 1)}GridLSTMStateTuple"
        kind = _named_tuple(name, fields)
        self._state_tuple_type: Any = kind if state_is_tuple else None
        self._output_size = num_units * len(fields)
        self._state_size = kind(*[num_units] * len(fields)) if state_is_tuple else self._output_size

    @property
    def state_tuple_type(self) -> type | None:
        """The named tuple of the state, which has a memory and an output for each window."""
        return self._state_tuple_type

    def call(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        batch_size = size_along(inputs, 0)
        outputs, states = self._sweep(self._blocks(inputs), self._parts(state), batch_size)
        state = self._state_tuple_type(*states) if self._state_tuple_type else joining.concat(states, 1)
        return joining.concat(outputs, 1), state

    def _parts(self, state: Any) -> Iterator[Tensor]:
        if self._state_tuple_type:
            return iter(state)
        return columns(state, [self._num_units] * (self._output_size // self._num_units))

    def _blocks(self, inputs: Tensor, offset: int = 0) -> list[list[Tensor]]:
        """The windows of each block, moved by `offset`, with zeros beyond the features' ends."""
        starts = self._start_freqindex_list or [0]
        ends = self._end_freqindex_list or [depth_of(inputs.shape)]
        if len(starts) != len(ends):
            raise ValueError("start_freqindex_list and end_freqindex_list must be equally long.")
        blocks = [self._window_starts(*bounds) for bounds in zip(starts, ends, strict=True)]
        if (counts := list(map(len, blocks))) != list(self._num_frequency_blocks):
            raise ValueError(f"num_frequency_blocks is {self._num_frequency_blocks}, but the inputs give {counts}.")
        if offset:
            inputs = pad(inputs, constant([[0, 0], [max(-offset, 0), max(offset, 0)]], int32))
        return [[self._window(inputs, start + max(offset, 0)) for start in block] for block in blocks]

    def _axes(self, block: int, dtype: DType) -> list[_Axis]:
        """Frequency, and then time unless it shares the weights."""
        names = ["freq"] if self._share_time_frequency_weights else ["freq", "time"]
        gates = "IO" if self._couple_input_forget_gates else "FIO"
        matrices = [self._kernel_and_bias(f"_{name[0]}_{block}", len(gates) + 1, dtype) for name in names]
        peepholes = [
            {
                gate: [get_variable(f"W_{gate}_diag_{name}{seen}_{block}", [self._num_units], dtype) for seen in "ft"]
                for gate in gates
                if self._use_peepholes
            }
            for name in names
        ]
        return [_Axis(*pair, each) for pair, each in zip(matrices, peepholes, strict=True)]

    def _sweep(
        self, blocks: list[list[Tensor]], parts: Iterator[Tensor], batch_size: Length
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Each window's outputs along time and frequency, and its next state."""
        outputs: list[Tensor] = []
        states: list[Tensor] = []
        for block, windows in enumerate(blocks):
            dtype = windows[0].dtype
            axes = self._axes(block, dtype)
            h, c = (filling.zeros([batch_size, self._num_units], dtype) for _ in range(2))
            for window in windows:
                (c, h), in_time = self._step(axes, window, (c, h), (next(parts), next(parts)))
                states += in_time
                outputs += in_time[1], h
        return outputs, states

    def _step(
        self, axes: list[_Axis], window: Tensor, in_frequency: Sequence[Tensor], in_time: Sequence[Tensor]
    ) -> list[tuple[Tensor, Tensor]]:
        joined = joining.concat([window, in_time[1], in_frequency[1]], 1)
        count = 3 if self._couple_input_forget_gates else 4
        logits = [joining.split(bias_add(matmul(joined, axis.kernel), axis.bias), count, 1) for axis in axes]
        both = (axes[0], logits[0]), (axes[-1], logits[-1])
        before = in_frequency[0], in_time[0]
        memories = []
        for (axis, (admit, candidate, *others)), c in zip(both, before, strict=True):
            admit = axis.gate("I", admit, before)
            if self._couple_input_forget_gates:
                forget = 1.0 - admit
            else:
                forget = axis.gate("F", others[0] + self._forget_bias, before)
            memories.append(clipped(forget * c + admit * tanh(candidate), self._cell_clip))
        return [(c, axis.gate("O", own[-1], memories) * tanh(c)) for (axis, own), c in zip(both, memories, strict=True)]


class BidirectionalGridLSTMCell(GridLSTMCell):
    """Two grids, of which the second goes down the frequencies, on windows moved by `backward_slice_offset`."""

    _DIRECTIONS = "fwd_", "bwd_"

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        share_time_frequency_weights: bool = False,
        cell_clip: float | None = None,
        initializer: InitializerLike | None = None,
        num_unit_shards: int = 1,
        forget_bias: float = 1.0,
        feature_size: int | None = None,
        frequency_skip: int | None = None,
        num_frequency_blocks: Sequence[int] | None = None,
        start_freqindex_list: Sequence[int] | None = None,
        end_freqindex_list: Sequence[int] | None = None,
        couple_input_forget_gates: bool = False,
        backward_slice_offset: int = 0,
        reuse: Reuse = None,
    ) -> None:
        super().__init__(
            num_units,
            use_peepholes,
            share_time_frequency_weights,
            cell_clip,
            initializer,
            num_unit_shards,
            forget_bias,
            feature_size,
            frequency_skip,
            num_frequency_blocks,
            start_freqindex_list,
            end_freqindex_list,
            couple_input_forget_gates,
            reuse=reuse,
        )
        self._backward_slice_offset = int(backward_slice_offset)

    def call(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        batch_size = size_along(inputs, 0)
        forward = self._blocks(inputs)
        backward = self._blocks(inputs, self._backward_slice_offset) if self._backward_slice_offset else forward
        parts = self._parts(state)
        with variable_scope("fwd"):
            outputs, states = self._sweep(forward, parts, batch_size)
        with variable_scope("bwd"):
            more_outputs, more_states = self._sweep([windows[::-1] for windows in backward], parts, batch_size)
        return joining.concat(outputs + more_outputs, 1), self._state_tuple_type(*states, *more_states)
