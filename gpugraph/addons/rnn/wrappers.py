"""Cells made from another cell: with a highway around it, or with attention to its own last outputs."""

from __future__ import annotations

from typing import Any

from gpugraph.framework import nest
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.rnn.cell_wrappers import CellWrapper
from gpugraph.networks.rnn.cells import RNNCell, columns, depth_of, require_cell
from gpugraph.networks.rnn.linear import Linear
from gpugraph.networks.types import Cell, Nested, ScopeLike
from gpugraph.ops.array import joining, shapes
from gpugraph.ops.array.slicing import slice_
from gpugraph.ops.math.elementary import sigmoid, tanh
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.nn.activations import softmax, xw_plus_b
from gpugraph.ops.nn.convolution import conv2d
from gpugraph.variables.initializers import Constant
from gpugraph.variables.scope import Reuse, variable_scope
from gpugraph.variables.sharing import get_variable


class HighwayWrapper(CellWrapper):
    """Mixes a cell's input into its output by learned gates (Srivastava et al., 2015), which by default sum to one."""

    def __init__(self, cell: Cell, couple_carry_transform_gates: bool = True, carry_bias_init: float = 1.0) -> None:
        super().__init__(cell)
        self._couple_carry_transform_gates = couple_carry_transform_gates
        self._carry_bias_init = carry_bias_init

    def __call__(self, inputs: Nested, state: Nested, scope: ScopeLike | None = None) -> tuple[Nested, Nested]:
        outputs, state = self._cell(inputs, state, scope=scope)
        return nest.map_structure(self._mixed, inputs, outputs), state

    def _mixed(self, x: Tensor, output: Tensor) -> Tensor:
        x.shape.assert_is_compatible_with(output.shape)
        depth = depth_of(x.shape)

        def gate(name: str, bias: float) -> Tensor:
            kernel = get_variable(f"{name}_w", [depth, depth])
            return sigmoid(xw_plus_b(x, kernel, get_variable(f"{name}_b", [depth], initializer=Constant(bias))))

        carry = gate("carry", self._carry_bias_init)
        transform = 1 - carry if self._couple_carry_transform_gates else gate("transform", -self._carry_bias_init)
        return x * carry + output * transform


class CompiledWrapper(CellWrapper):
    """The cell itself. TensorFlow marks its ops for XLA; here the JIT compiles whatever is hot without being asked."""

    def __init__(self, cell: Cell, compile_stateful: bool = False) -> None:
        super().__init__(cell)
        self._compile_stateful = compile_stateful

    def __call__(self, inputs: Nested, state: Nested, scope: ScopeLike | None = None) -> tuple[Nested, Nested]:
        return self._cell(inputs, state, scope=scope)


class AttentionCellWrapper(RNNCell):
    """A cell that attends to its own last `attn_length` outputs (Cheng et al., 2016).

    The state is the cell's, the last attention, and those outputs side by side.
    """

    def __init__(
        self,
        cell: Cell,
        attn_length: int,
        attn_size: int | None = None,
        attn_vec_size: int | None = None,
        input_size: int | None = None,
        state_is_tuple: bool = True,
        reuse: Reuse = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        require_cell("cell", cell)
        if nest.is_sequence(cell.state_size) and not state_is_tuple:
            raise ValueError(f"The cell's state is {cell.state_size}, so state_is_tuple must be set.")
        if attn_length <= 0:
            raise ValueError(f"attn_length must be positive, not {attn_length}.")
        self._cell = cell
        self._attn_length = attn_length
        self._attn_size = cell.output_size if attn_size is None else attn_size
        self._attn_vec_size = self._attn_size if attn_vec_size is None else attn_vec_size
        self._input_size = input_size
        self._state_is_tuple = state_is_tuple
        self._maps: dict[str, Linear] = {}

    @property
    def state_size(self) -> Any:
        return self._sizes() if self._state_is_tuple else sum(self._sizes())

    @property
    def output_size(self) -> int:
        return self._attn_size

    def call(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        inner, attention, window = state if self._state_is_tuple else columns(state, self._sizes())
        window = shapes.reshape(window, [-1, self._attn_length, self._attn_size])
        inputs = self._mapped("input", [inputs, attention], self._input_size or depth_of(inputs.shape))
        output, inner = self._cell(inputs, inner)
        query = joining.concat(nest.flatten(inner), 1) if self._state_is_tuple else inner
        with variable_scope("attention"):
            attention = self._attention(query, window)
            window = slice_(window, [0, 1, 0], [-1, -1, -1])
        with variable_scope("attn_output_projection"):
            output = self._mapped("output", [output, attention], self._attn_size)
        window = joining.concat([window, shapes.expand_dims(output, 1)], 1)
        parts = inner, attention, shapes.reshape(window, [-1, self._attn_length * self._attn_size])
        return output, parts if self._state_is_tuple else joining.concat(list(parts), 1)

    def _sizes(self) -> tuple[Any, int, int]:
        return self._cell.state_size, self._attn_size, self._attn_size * self._attn_length

    def _mapped(self, name: str, inputs: Nested, width: int) -> Tensor:
        if name not in self._maps:
            self._maps[name] = Linear(inputs, width, True)
        return self._maps[name](inputs)

    def _attention(self, query: Tensor, window: Tensor) -> Tensor:
        length, depth, width = self._attn_length, self._attn_size, self._attn_vec_size
        kernel = get_variable("attn_w", [1, 1, depth, width])
        v = get_variable("attn_v", [width])
        memory = shapes.reshape(window, [-1, length, 1, depth])
        keys = conv2d(memory, kernel, [1, 1, 1, 1], "SAME")
        projected = shapes.reshape(self._mapped("query", query, width), [-1, 1, 1, width])
        weights = softmax(reduce_sum(v * tanh(keys + projected), [2, 3]))
        return shapes.reshape(reduce_sum(shapes.reshape(weights, [-1, length, 1, 1]) * memory, [1, 2]), [-1, depth])
