"""Losses as one replica's share of a mean. A Session is always the only replica."""

from __future__ import annotations

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import (
    float32,
)
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Numeric, Operand
from gpugraph.networks import weighting
from gpugraph.ops.array import shapes
from gpugraph.ops.math import arithmetic, reductions
from gpugraph.ops.math.casts import cast


def compute_average_loss(
    per_example_loss: Operand, sample_weight: Operand | None = None, global_batch_size: Numeric | None = None
) -> Tensor:
    """The weighted sum of the examples' losses, over the size of the whole batch."""
    losses = convert_to_tensor(per_example_loss)
    dtype = losses.dtype.base_dtype
    if sample_weight is not None:
        losses = cast(losses, float32)
        weights = weighting.weights_for(cast(sample_weight, float32), losses)
        losses = cast(arithmetic.multiply(losses, weighting.broadcast_weights(weights, losses)), dtype)
    if global_batch_size is None:
        global_batch_size = cast(shapes.shape(losses)[0] * 1, dtype)
    elif isinstance(global_batch_size, TensorLike):
        global_batch_size = cast(global_batch_size, dtype)
    return reductions.reduce_sum(losses) / global_batch_size


def scale_regularization_loss(regularization_loss: Operand) -> Tensor:
    """The sum of the penalties, over the number of replicas."""
    return reductions.reduce_sum(regularization_loss) / 1
