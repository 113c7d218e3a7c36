"""Random tensors, and the seeds that make them repeatable."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import ANY, FLOATS, INDICES, REALS, as_dtype
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.shape_rules import broadcast_shape, sizes_of_rank, unchanged_shape
from gpugraph.framework.static_values import constant_value, constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, InputGradients, Operand, ShapeLike
from gpugraph.ops.array import shapes
from gpugraph.ops.array.filling import ones, range_, zeros_like
from gpugraph.ops.array.joining import concat
from gpugraph.ops.math.reductions import reduce_sum

DEFAULT_GRAPH_SEED = 87654321
SEED_ATTRS = {"seed": 0, "seed2": 0}
_SEED_MODULUS = 2**31 - 1

Draw = Callable[..., Tensor]  # adds a random op, given its inputs from the shape on, and its attrs


def requested_shape(op: Operation) -> TensorShape:
    """The shape that the first input asks for. Any other input is a scalar."""
    sizes_of_rank(op.inputs[0], 1)
    for bound in op.inputs[1:]:
        sizes_of_rank(bound, 0)
    return constant_value_as_shape(op.inputs[0])


def multinomial_shape(op: Operation) -> ShapeLike:
    """One row of samples for each row of logits."""
    sizes_of_rank(op.inputs[1], 0)
    return [sizes_of_rank(op.inputs[0], 2)[0], constant_value(op.inputs[1])]


def _shape_per_parameter(op: Operation) -> TensorShape:
    return constant_value_as_shape(op.inputs[0]).concatenate(op.inputs[1].shape)


def shape_of_batches(op: Operation, position: int = 0) -> TensorShape:
    """The shape that one input asks for. Those after it are parameters, each a scalar or a vector."""
    for parameter in op.inputs[position + 1 :]:
        parameter.shape.with_rank_at_most(1)
    return constant_value_as_shape(op.inputs[position])


def _gamma_gradient(op: Operation, grad: Tensor) -> InputGradients:
    """Implicit reparameterization (Figurnov et al., 2018): a sample moves so that its quantile stays the same."""
    shape, alpha = op.inputs
    with control_dependencies([grad]):
        sample_rank = shapes.shape(shape)[0]
        aligned = shapes.reshape(alpha, concat([ones([sample_rank], dtypes.int32), shapes.shape(alpha)], 0))
        slope = make_tensor("RandomGammaGrad", aligned, op.outputs[0])
        return [None, reduce_sum(grad * slope, range_(sample_rank))]


for _op_type in ("RandomUniform", "RandomStandardNormal", "TruncatedNormal"):
    define(
        _op_type,
        "shape: T",
        "output: dtype",
        {**SEED_ATTRS, "dtype": FLOATS, "T": INDICES},
        shape=requested_shape,
        grad=NOT_DIFFERENTIABLE,
        stateful=True,
    )
define(
    "RandomUniformInt",
    "shape: T, minval: Tout, maxval: Tout",
    "output: Tout",
    {**SEED_ATTRS, "Tout": INDICES, "T": INDICES},
    shape=requested_shape,
    grad=NOT_DIFFERENTIABLE,
    stateful=True,
)
define("RandomShuffle", "value: T", "output: T", {**SEED_ATTRS, "T": ANY}, shape=unchanged_shape, stateful=True)
define(
    "Multinomial",
    "logits: T, num_samples: int32",
    "output: output_dtype",
    {**SEED_ATTRS, "T": REALS, "output_dtype": one_of(INDICES, dtypes.int64)},
    shape=multinomial_shape,
    grad=NOT_DIFFERENTIABLE,
    stateful=True,
)
define(
    "RandomGamma",
    "shape: S, alpha: T",
    "output: T",
    {**SEED_ATTRS, "S": INDICES, "T": FLOATS},
    shape=_shape_per_parameter,
    grad=_gamma_gradient,
    stateful=True,
)
define(
    "RandomGammaGrad",
    "alpha: T, sample: T",
    "output: T",
    {"T": {dtypes.float32, dtypes.float64}},
    shape=broadcast_shape,
)
define(
    "RandomPoisson",
    "shape: S, rate: dtype",
    "output: dtype",
    {**SEED_ATTRS, "S": INDICES, "dtype": FLOATS},
    shape=_shape_per_parameter,
    grad=NOT_DIFFERENTIABLE,
    stateful=True,
    kernel="RandomPoissonV2",
)
define(
    "ParameterizedTruncatedNormal",
    "shape: T, means: dtype, stdevs: dtype, minvals: dtype, maxvals: dtype",
    "output: dtype",
    {**SEED_ATTRS, "dtype": FLOATS, "T": INDICES},
    shape=shape_of_batches,
    grad=NOT_DIFFERENTIABLE,
    stateful=True,
)
define(
    "RandomPoissonV2",
    "shape: S, rate: R",
    "output: dtype",
    {**SEED_ATTRS, "S": INDICES, "R": one_of(REALS, dtypes.float64), "dtype": one_of(REALS, dtypes.int64)},
    shape=_shape_per_parameter,
    grad=NOT_DIFFERENTIABLE,
    stateful=True,
)


def set_random_seed(seed: int | None) -> None:
    """Make the random ops that are added to the default graph from now on repeat in every new Session."""
    get_default_graph().seed = seed


def get_seed(op_seed: int | None) -> tuple[int, int] | tuple[None, None]:
    """The two seeds for an op that is added next, from the graph's seed and its own."""
    graph = get_default_graph()
    if graph.seed is None and op_seed is None:
        return None, None
    first = (DEFAULT_GRAPH_SEED if graph.seed is None else graph.seed) % _SEED_MODULUS
    second = (graph._next_op_seed() if op_seed is None else op_seed) % _SEED_MODULUS
    return (first, second) if first or second else (0, _SEED_MODULUS)  # two zeros would mean unseeded


def seed_attrs(op_seed: int | None) -> dict[str, Any]:
    """The attrs `seed` and `seed2` for an op that is added next."""
    return dict(zip(SEED_ATTRS, get_seed(op_seed), strict=True))


def shape_tensor(shape: Operand) -> Tensor:
    """`shape` as a tensor, which is of integers even if it is empty."""
    return convert_to_tensor(shape, dtypes.int32 if isinstance(shape, list | tuple) and not shape else None, "shape")


def scaled_uniform(
    draw: Draw, shape: Operand, minval: Operand, maxval: Operand | None, dtype: DTypeLike, name: str
) -> Tensor:
    """Uniform values within bounds. `draw` adds the op: for integers it gets the bounds and a name, else a dtype."""
    dtype = as_dtype(dtype).base_dtype
    if dtype not in FLOATS | INDICES:
        raise ValueError(f"Invalid dtype {dtype!r}")
    if maxval is None and dtype.is_integer:
        raise ValueError(f"Random integers ({dtype!r}) have no default range. Give maxval.")
    with name_scope(name, values=[shape, minval, maxval]) as scope:
        shape = shape_tensor(shape)
        minval = convert_to_tensor(minval, dtype, "min")
        maxval = convert_to_tensor(1 if maxval is None else maxval, dtype, "max")
        if dtype.is_integer:
            return draw(shape, minval, maxval, name=scope)
        return make_tensor("Add", draw(shape, dtype=dtype) * (maxval - minval), minval, name=scope)


def scaled_normal(draw: Draw, shape: Operand, mean: Operand, stddev: Operand, dtype: DTypeLike, name: str) -> Tensor:
    """The values that `draw` gives for a shape and a dtype, scaled and shifted."""
    with name_scope(name, values=[shape, mean, stddev]) as scope:
        shape = shape_tensor(shape)
        mean = convert_to_tensor(mean, dtype, "mean")
        stddev = convert_to_tensor(stddev, dtype, "stddev")
        return make_tensor("Add", draw(shape, dtype=dtype) * stddev, mean, name=scope)


def _seeded(op_type: str, seed: int | None) -> Draw:
    # The seeds are taken only when the op is added, since they may depend on the number of nodes.
    return lambda *inputs, **attrs: make_tensor(op_type, *inputs, **attrs, **seed_attrs(seed))


def random_uniform(
    shape: Operand,
    minval: Operand = 0,
    maxval: Operand | None = None,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Values spread evenly over `[minval, maxval)`. For floats, `maxval` is 1 unless given."""
    draw = _seeded("RandomUniformInt" if as_dtype(dtype).is_integer else "RandomUniform", seed)
    return scaled_uniform(draw, shape, minval, maxval, dtype, name or "random_uniform")


def random_normal(
    shape: Operand,
    mean: Operand = 0.0,
    stddev: Operand = 1.0,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normally distributed values."""
    return scaled_normal(_seeded("RandomStandardNormal", seed), shape, mean, stddev, dtype, name or "random_normal")


def truncated_normal(
    shape: Operand,
    mean: Operand = 0.0,
    stddev: Operand = 1.0,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normally distributed values, drawn again until they lie within two standard deviations of the mean."""
    return scaled_normal(_seeded("TruncatedNormal", seed), shape, mean, stddev, dtype, name or "truncated_normal")


def parameterized_truncated_normal(
    shape: Operand,
    means: Operand = 0.0,
    stddevs: Operand = 1.0,
    minvals: Operand = -2.0,
    maxvals: Operand = 2.0,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normally distributed values within bounds. Each parameter is a scalar, or has one value for each row."""
    given = {"means": means, "stddevs": stddevs, "minvals": minvals, "maxvals": maxvals}
    with name_scope(name, "parameterized_truncated_normal", [shape, *given.values()]):
        shape = shape_tensor(shape)
        parameters = [convert_to_tensor(value, dtype, role) for role, value in given.items()]
        return make_tensor("ParameterizedTruncatedNormal", shape, *parameters, **seed_attrs(seed))


def random_gamma(
    shape: Operand,
    alpha: Operand,
    beta: Operand | None = None,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`shape` values from each gamma distribution of shape `alpha` and rate `beta`."""
    with name_scope(name, "random_gamma", [shape, alpha, beta]):
        shape = convert_to_tensor(shape, dtypes.int32, "shape")
        alpha = convert_to_tensor(alpha, dtype, "alpha")
        beta = convert_to_tensor(1 if beta is None else beta, dtype, "beta")
        values = make_tensor("RandomGamma", shape, alpha + zeros_like(beta), **seed_attrs(seed)) / beta
        return make_tensor("Maximum", np.finfo(alpha.dtype.as_numpy_dtype).tiny, values)


def random_poisson(
    lam: Operand, shape: Operand, dtype: DTypeLike = dtypes.float32, seed: int | None = None, name: str | None = None
) -> Tensor:
    """`shape` counts from each Poisson distribution of mean `lam`."""
    with name_scope(name, "random_poisson", [lam, shape]):
        shape = convert_to_tensor(shape, dtypes.int32, "shape")
        return make_tensor("RandomPoissonV2", shape, lam, dtype=dtype, **seed_attrs(seed))


def random_shuffle(value: Operand, seed: int | None = None, name: str | None = None) -> Tensor:
    """`value` with its rows in a random order."""
    return make_tensor("RandomShuffle", value, name=name, **seed_attrs(seed))


def multinomial(
    logits: Operand,
    num_samples: Operand,
    seed: int | None = None,
    name: str | None = None,
    output_dtype: DTypeLike | None = None,
) -> Tensor:
    """`categorical` under its older name."""
    return categorical(logits, num_samples, output_dtype, seed, name or "multinomial")


def categorical(
    logits: Operand,
    num_samples: Operand,
    dtype: DTypeLike | None = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """For each row of unnormalised log probabilities, `num_samples` classes drawn from it."""
    with name_scope(name, "categorical", [logits]):
        logits = convert_to_tensor(logits, name="logits")
        return make_tensor("Multinomial", logits, num_samples, output_dtype=dtype, **seed_attrs(seed))
