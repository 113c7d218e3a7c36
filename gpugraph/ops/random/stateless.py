"""Random tensors that are a function of `seed`, a tensor of two integers, and so are the same in every run."""

from __future__ import annotations

from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import FLOATS, INDICES, REALS, as_dtype
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.ops.random.sampling import Draw, multinomial_shape, scaled_normal, scaled_uniform

_SEED_TYPE = {"Tseed": one_of(INDICES, dtypes.int64)}


def _filled_shape(op: Operation) -> ShapeLike:
    sizes_of_rank(op.inputs[0], 1)
    op.inputs[1].shape.assert_is_compatible_with([2])
    for bound in op.inputs[2:]:
        sizes_of_rank(bound, 0)
    return constant_value_as_shape(op.inputs[0])


def _classes_shape(op: Operation) -> ShapeLike:
    op.inputs[2].shape.assert_is_compatible_with([2])
    return multinomial_shape(op)


for _op_type in ("StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"):
    define(
        _op_type,
        "shape: T, seed: Tseed",
        "output: dtype",
        {"dtype": one_of(FLOATS, dtypes.float32), "T": one_of(INDICES, dtypes.int32), **_SEED_TYPE},
        shape=_filled_shape,
        grad=NOT_DIFFERENTIABLE,
    )
define(
    "StatelessRandomUniformInt",
    "shape: T, seed: Tseed, minval: dtype, maxval: dtype",
    "output: dtype",
    {"dtype": INDICES, "T": INDICES, **_SEED_TYPE},
    shape=_filled_shape,
    grad=NOT_DIFFERENTIABLE,
)
define(
    "StatelessMultinomial",
    "logits: T, num_samples: int32, seed: Tseed",
    "output: output_dtype",
    {"T": REALS, **_SEED_TYPE, "output_dtype": one_of(INDICES, dtypes.int64)},
    shape=_classes_shape,
    grad=NOT_DIFFERENTIABLE,
)


def _keyed(op_type: str, seed: Operand) -> Draw:
    return lambda shape, *bounds, **attrs: make_tensor(op_type, shape, seed, *bounds, **attrs)


def stateless_random_uniform(
    shape: Operand,
    seed: Operand,
    minval: Operand = 0,
    maxval: Operand | None = None,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """Values spread evenly over `[minval, maxval)`. For floats, `maxval` is 1 unless given."""
    draw = _keyed("StatelessRandomUniformInt" if as_dtype(dtype).is_integer else "StatelessRandomUniform", seed)
    return scaled_uniform(draw, shape, minval, maxval, dtype, name or "stateless_random_uniform")


def stateless_random_normal(
    shape: Operand,
    seed: Operand,
    mean: Operand = 0.0,
    stddev: Operand = 1.0,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """Normally distributed values."""
    draw = _keyed("StatelessRandomNormal", seed)
    return scaled_normal(draw, shape, mean, stddev, dtype, name or "stateless_random_normal")


def stateless_truncated_normal(
    shape: Operand,
    seed: Operand,
    mean: Operand = 0.0,
    stddev: Operand = 1.0,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """Normally distributed values within two standard deviations of the mean."""
    draw = _keyed("StatelessTruncatedNormal", seed)
    return scaled_normal(draw, shape, mean, stddev, dtype, name or "stateless_truncated_normal")


def stateless_categorical(
    logits: Operand, num_samples: Operand, seed: Operand, dtype: DTypeLike = dtypes.int64, name: str | None = None
) -> Tensor:
    """For each row of unnormalised log probabilities, `num_samples` classes drawn from it."""
    with name_scope(name, "stateless_categorical", [logits, seed]):
        logits = convert_to_tensor(logits, name="logits")
        return make_tensor("StatelessMultinomial", logits, num_samples, seed, output_dtype=dtype)


def stateless_multinomial(
    logits: Operand,
    num_samples: Operand,
    seed: Operand,
    output_dtype: DTypeLike = dtypes.int64,
    name: str | None = None,
) -> Tensor:
    """`stateless_categorical` under its older name."""
    return stateless_categorical(logits, num_samples, seed, output_dtype, name or "stateless_multinomial")
