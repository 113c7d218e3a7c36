"""The activation functions that layers and cells know by name, with the parameters that `tf.keras` gives them."""

from __future__ import annotations

from typing import TypeVar

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.networks.types import Activation
from gpugraph.ops.array.selecting import where
from gpugraph.ops.math import arithmetic, elementary
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.clipping import clip_by_value
from gpugraph.ops.math.reductions import reduce_max, reduce_sum
from gpugraph.ops.nn import activations

_T = TypeVar("_T")


def linear(x: _T) -> _T:
    """`x` itself."""
    return x


def relu(x: Operand, alpha: float = 0.0, max_value: float | None = None, threshold: float = 0) -> Tensor:
    """`x` above `threshold`, but at most `max_value`; below it, `alpha * (x - threshold)`."""
    if max_value is None and not threshold:
        return activations.leaky_relu(x, alpha) if alpha else activations.relu(x)
    x = convert_to_tensor(x)
    if max_value == 6 and not threshold:
        passed = activations.relu6(x)
    else:
        passed = x * cast(x > threshold, x.dtype.base_dtype) if threshold else activations.relu(x)
        passed = passed if max_value is None else clip_by_value(passed, 0.0, max_value)
    return passed - alpha * activations.relu(threshold - x) if alpha else passed


def elu(x: Operand, alpha: float = 1.0) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    y = activations.elu(x)
    return y if alpha == 1 else where(y > 0, y, alpha * y)


def selu(x: Operand) -> Tensor:
    """`elu`, scaled to keep a variance of 1."""
    return activations.selu(x)


def softmax(x: Operand, axis: int = -1) -> Tensor:
    """Probabilities along `axis`. As in TensorFlow, a matrix's are along its rows whatever `axis` is."""
    x = convert_to_tensor(x)
    if x.shape.rank in (0, 1):
        raise ValueError(f"The softmax activation needs a batch of vectors, of rank 2 or more, but got {x}")
    if x.shape.rank == 2:
        return activations.softmax(x)
    powers = elementary.exp(x - reduce_max(x, axis, keepdims=True))
    return powers / reduce_sum(powers, axis, keepdims=True)


def softplus(x: Operand) -> Tensor:
    """`log(exp(x) + 1)`."""
    return activations.softplus(x)


def softsign(x: Operand) -> Tensor:
    """`x / (abs(x) + 1)`."""
    return activations.softsign(x)


def hard_sigmoid(x: Operand) -> Tensor:
    """`0.2 * x + 0.5`, kept between 0 and 1."""
    x = convert_to_tensor(x)
    slope = convert_to_tensor(0.2, x.dtype.base_dtype)
    middle = convert_to_tensor(0.5, x.dtype.base_dtype)
    return clip_by_value(arithmetic.add(arithmetic.multiply(x, slope), middle), 0.0, 1.0)


BY_NAME: dict[str, Activation] = {
    "linear": linear,
    "relu": relu,
    "elu": elu,
    "selu": selu,
    "softmax": softmax,
    "softplus": softplus,
    "softsign": softsign,
    "hard_sigmoid": hard_sigmoid,
    "tanh": elementary.tanh,
    "sigmoid": elementary.sigmoid,
    "exponential": elementary.exp,
}
