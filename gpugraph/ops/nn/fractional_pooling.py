"""Pooling that shrinks images by a ratio that need not be whole, over cells with random edges."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpugraph.devices.kernels.nn_extras.fractional_pooling import pooled_size
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dtypes import (
    float32,
    float64,
    int32,
    int64,
)
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, Operand, ShapeLike
from gpugraph.ops.array import shapes
from gpugraph.ops.random.sampling import SEED_ATTRS

_TYPES = {float32, float64, int32, int64}
_EDGES = "row_pooling_sequence: int64, col_pooling_sequence: int64"


class FractionalPool(NamedTuple):
    """The pooled images, and the edges of the cells."""

    output: Tensor
    row_pooling_sequence: Tensor
    col_pooling_sequence: Tensor


def _pooled_shapes(op: Operation) -> Sequence[ShapeLike]:
    ratios = op.attrs["pooling_ratio"]
    if len(ratios) != 4 or not all(ratio >= 1 for ratio in ratios):
        raise ValueError(f"pooling_ratio must be 4 numbers, none below 1, not {ratios}")
    axes = zip(sizes_of_rank(op.inputs[0], 4), ratios, strict=True)
    result = [None if size is None else pooled_size(size, ratio) for size, ratio in axes]
    return [result, *([size and size + 1] for size in result[1:3])]


def _max_grad(op: Operation, grad: Tensor, *_: Tensor | None) -> InputGradients:
    y, *edges = op.outputs
    return [make_tensor("FractionalMaxPoolGrad", op.inputs[0], y, grad, *edges, overlapping=op.attrs["overlapping"])]


def _mean_grad(op: Operation, grad: Tensor, *_: Tensor | None) -> InputGradients:
    x = op.inputs[0]
    shape = x.shape.as_list() if x.shape.is_fully_defined() else shapes.shape(x, out_type=int64)
    return [make_tensor("FractionalAvgPoolGrad", shape, grad, *op.outputs[1:], overlapping=op.attrs["overlapping"])]


for _op_type, _rule in (("FractionalMaxPool", _max_grad), ("FractionalAvgPool", _mean_grad)):
    define(
        _op_type,
        "value: T",
        f"output: T, {_EDGES}",
        {
            "pooling_ratio": list[float],
            "pseudo_random": False,
            "overlapping": False,
            "deterministic": False,
            **SEED_ATTRS,
            "T": _TYPES,
        },
        shape=_pooled_shapes,
        grad=_rule,
        stateful=True,
    )
define(
    "FractionalMaxPoolGrad",
    f"orig_input: T, orig_output: T, out_backprop: T, {_EDGES}",
    "output: T",
    {"overlapping": False, "T": _TYPES},
    shape=lambda op: sizes_of_rank(op.inputs[0], 4),
)
define(
    "FractionalAvgPoolGrad",
    f"orig_input_tensor_shape: int64, out_backprop: T, {_EDGES}",
    "output: T",
    {"overlapping": False, "T": _TYPES},
    shape=lambda op: constant_value_as_shape(op.inputs[0]).with_rank(4),
)


def _builder(op_type: str, name: str, doc: str) -> Callable[..., FractionalPool]:
    def pool(
        value: Operand,
        pooling_ratio: Sequence[float],
        pseudo_random: bool = False,
        overlapping: bool = False,
        deterministic: bool = False,
        seed: int = 0,
        seed2: int = 0,
        name: str | None = None,
    ) -> FractionalPool:
        results = apply_op(
            op_type,
            value,
            pooling_ratio=pooling_ratio,
            pseudo_random=pseudo_random,
            overlapping=overlapping,
            deterministic=deterministic,
            seed=seed,
            seed2=seed2,
            name=name,
        )
        return FractionalPool(*results)

    pool.__name__ = pool.__qualname__ = name
    pool.__doc__ = f"{doc} Each run draws new cells unless `deterministic`; `overlapping` ones share their edges."
    return pool


fractional_max_pool = _builder("FractionalMaxPool", "fractional_max_pool", "The largest element of each cell.")
fractional_avg_pool = _builder("FractionalAvgPool", "fractional_avg_pool", "The mean of each cell.")
