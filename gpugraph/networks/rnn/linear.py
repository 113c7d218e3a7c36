"""The affine map of several inputs side by side, from which programs and older cells build their gates."""

from __future__ import annotations

from gpugraph.framework import nest
from gpugraph.framework.conversion import constant
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.networks.types import Nested
from gpugraph.ops.array import joining
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.nn.activations import bias_add
from gpugraph.variables.initializers import Constant, InitializerLike
from gpugraph.variables.scope import get_variable_scope, variable_scope
from gpugraph.variables.sharing import get_variable

KERNEL = "kernel"
BIAS = "bias"


def _matrices(args: Nested | None) -> list[Tensor]:
    parts = [] if args is None else nest.flatten(args)
    if not parts:
        raise ValueError("A linear map needs at least one input.")
    for part in parts:
        if part.shape.rank != 2 or part.shape[1].value is None:
            raise ValueError(f"A linear map takes matrices with a known number of columns, not the shape {part.shape}.")
    return parts


def _kernel(parts: list[Tensor], width: int, initializer: InitializerLike | None) -> TensorLike:
    return get_variable(KERNEL, [sum(part.shape.as_list()[1] for part in parts), width], parts[0].dtype, initializer)


def _bias(parts: list[Tensor], width: int, initializer: InitializerLike | None) -> TensorLike:
    with variable_scope(get_variable_scope()) as scope:
        scope.set_partitioner(None)
        return get_variable(BIAS, [width], parts[0].dtype, initializer or Constant(0.0, parts[0].dtype))


class Linear:
    """Gets a kernel and a bias for inputs like `args` from the open variable scope. Each call then applies them."""

    def __init__(
        self,
        args: Nested,
        output_size: int,
        build_bias: bool,
        bias_initializer: InitializerLike | None = None,
        kernel_initializer: InitializerLike | None = None,
    ) -> None:
        parts = _matrices(args)
        with variable_scope(get_variable_scope()):
            self._weights = _kernel(parts, output_size, kernel_initializer)
            self._biases = _bias(parts, output_size, bias_initializer) if build_bias else None

    def __call__(self, args: Nested) -> Tensor:
        parts = _matrices(args)
        joined = parts[0] if len(parts) == 1 else joining.concat(parts, constant(1))
        result = matmul(joined, self._weights)
        return result if self._biases is None else bias_add(result, self._biases)


def linear(
    args: Nested,
    output_size: int,
    bias: bool,
    bias_initializer: InitializerLike | None = None,
    kernel_initializer: InitializerLike | None = None,
) -> Tensor:
    """`concat(args) @ kernel + bias`, with variables from the open scope. `args` is a matrix or a list of them."""
    parts = _matrices(args)
    with variable_scope(get_variable_scope()):
        kernel = _kernel(parts, output_size, kernel_initializer)
        result = matmul(parts[0] if len(parts) == 1 else joining.concat(parts, 1), kernel)
        return bias_add(result, _bias(parts, output_size, bias_initializer)) if bias else result
