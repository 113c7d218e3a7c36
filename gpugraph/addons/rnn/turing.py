"""The Neural Turing Machine (Graves et al., 2014), with the learned starting state of Collier and Beel (2018)."""

from __future__ import annotations

from typing import Any, NamedTuple

from gpugraph.framework.dtypes import float32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, ShapeLike
from gpugraph.networks.rnn.cells import LayerRNNCell, RNNCell, depth_of
from gpugraph.networks.types import ExampleSize
from gpugraph.ops.array.filling import zeros
from gpugraph.ops.array.joining import concat, split
from gpugraph.ops.array.reordering import roll
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math.arithmetic import add_n, maximum, minimum, square
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.elementary import sigmoid, sqrt, tanh
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.nn.activations import bias_add, softmax, softplus
from gpugraph.variables.initializers import Constant, TruncatedNormal


class NTMControllerState(NamedTuple):
    """The controller's state, what each head read, where each head looked, the memory, and the number of steps."""

    controller_state: Any
    read_vector_list: Any
    w_list: Any
    M: Any
    time: Any


def _norms(vectors: Tensor) -> Tensor:
    return sqrt(reduce_sum(square(vectors), -1))


class NTMCell(LayerRNNCell):
    """A `controller` cell with heads that read and write a memory. The output is as wide as the input by default."""

    def __init__(
        self,
        controller: RNNCell,
        memory_size: int,
        memory_vector_dim: int,
        read_head_num: int,
        write_head_num: int,
        shift_range: int = 1,
        output_dim: int | None = None,
        clip_value: float = 20,
        dtype: DTypeLike = float32,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype, name=name)
        if not 0 <= 2 * shift_range < memory_size:
            raise ValueError(f"A memory of {memory_size} rows is too small for a shift_range of {shift_range}.")
        self.controller = controller
        self.memory_size = memory_size
        self.memory_vector_dim = memory_vector_dim
        self.read_head_num = read_head_num
        self.write_head_num = write_head_num
        self.shift_range = shift_range
        self.output_dim = output_dim
        self.clip_value = clip_value
        self._head_count = read_head_num + write_head_num
        self._head_parts = [memory_vector_dim, 1, 1, 2 * shift_range + 1, 1]  # key, strength, gate, shift, sharpness
        self._parts = [sum(self._head_parts)] * self._head_count + [memory_vector_dim] * 2 * write_head_num

    @property
    def state_size(self) -> NTMControllerState:
        return NTMControllerState(
            self.controller.state_size,
            [self.memory_vector_dim] * self.read_head_num,
            [self.memory_size] * self._head_count,
            TensorShape([self.memory_size * self.memory_vector_dim]),
            TensorShape([]),
        )

    @property
    def output_size(self) -> int | None:
        return self.output_dim

    def zero_state(self, batch_size: ExampleSize, dtype: DTypeLike) -> NTMControllerState:
        """At time 0, the cell replaces all but the controller's state with learned values."""
        return NTMControllerState(
            self.controller.zero_state(batch_size, dtype),
            [zeros([batch_size, self.memory_vector_dim], dtype) for _ in range(self.read_head_num)],
            [zeros([batch_size, self.memory_size], dtype) for _ in range(self._head_count)],
            zeros([batch_size, self.memory_size, self.memory_vector_dim], dtype),
            0,
        )

    def build(self, inputs_shape: ShapeLike) -> None:
        self.output_dim = self.output_dim or depth_of(inputs_shape)
        width = self.controller.output_size
        self._to_heads = self._add_linear("parameters", width, sum(self._parts))
        self._to_output = self._add_linear(
            "output", width + self.memory_vector_dim * self.read_head_num, self.output_dim
        )
        self._first_reads = [
            self.add_variable(f"initial_read_vector_{at}", [1, self.memory_vector_dim])
            for at in range(self.read_head_num)
        ]
        self._first_addresses = [
            self.add_variable(f"initial_address_weights_{at}", [1, self.memory_size]) for at in range(self._head_count)
        ]
        shape = [self.memory_size, self.memory_vector_dim]
        self._first_memory = self.add_variable("memory", shape, initializer=Constant(1e-6))
        self.built = True

    def _add_linear(self, name: str, depth: int, width: int) -> tuple[TensorLike, TensorLike]:
        kernel = self.add_variable(f"{name}_kernel", [depth, width], initializer=TruncatedNormal(0, depth**-0.5))
        return kernel, self.add_variable(f"{name}_bias", [width], initializer=Constant(0))

    def _clipped_linear(self, x: Tensor, kernel: TensorLike, bias: TensorLike) -> Tensor:
        return maximum(minimum(bias_add(matmul(x, kernel), bias), self.clip_value), -self.clip_value)

    def call(self, inputs: Tensor, state: NTMControllerState) -> tuple[Tensor, NTMControllerState]:
        reads, addresses, memory = self._with_learned_start(state)
        hidden, controller_state = self.controller(concat([inputs, *reads], 1), state.controller_state)
        parts = split(self._clipped_linear(hidden, *self._to_heads), self._parts, 1)
        heads, changes = parts[: self._head_count], parts[self._head_count :]
        addresses = [self._addressed(head, last, memory) for head, last in zip(heads, addresses, strict=True)]
        reads = [reduce_sum(each[:, :, None] * memory, 1) for each in addresses[: self.read_head_num]]
        for address, erased, added in zip(addresses[self.read_head_num :], changes[::2], changes[1::2], strict=True):
            rows = address[:, :, None]
            memory = memory * (1 - rows * sigmoid(erased)[:, None]) + rows * tanh(added)[:, None]
        output = self._clipped_linear(concat([hidden, *reads], 1), *self._to_output)
        return output, NTMControllerState(controller_state, reads, addresses, memory, state.time + 1)

    def _with_learned_start(self, state: NTMControllerState) -> tuple[list[Tensor], list[Tensor], Tensor]:
        is_first = cast(equal(state.time, 0), self._first_memory.dtype.base_dtype)

        def chosen(first: TensorLike, later: Tensor) -> Tensor:
            return is_first * first + (1 - is_first) * later

        return (
            list(map(chosen, map(tanh, self._first_reads), state.read_vector_list)),
            list(map(chosen, map(softmax, self._first_addresses), state.w_list)),
            chosen(self._first_memory, state.M),
        )

    def _addressed(self, head: Tensor, last: Tensor, memory: Tensor) -> Tensor:
        """A head's weights over the rows: found by content, mixed with its last ones, shifted and sharpened."""
        with name_scope("addressing"):
            key, strength, gate, shift, sharpness = split(head, self._head_parts, 1)
            key, gate, shift = tanh(key)[:, None], sigmoid(gate), softmax(shift)
            similarity = reduce_sum(key * memory, -1) / (_norms(key) * _norms(memory) + 1e-8)
            mixed = gate * softmax(softplus(strength) * similarity) + (1 - gate) * last
            offsets = [*range(self.shift_range + 1), *range(-self.shift_range, 0)]
            shifted = add_n([shift[:, at, None] * roll(mixed, offset, 1) for at, offset in enumerate(offsets)])
            sharpened = shifted ** (softplus(sharpness) + 1)
            return sharpened / reduce_sum(sharpened, 1, keepdims=True)
