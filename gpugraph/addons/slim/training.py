"""Training steps in one call: `contrib.layers.optimize_loss` and `slim.learning.create_train_op`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Literal, TypeAlias

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.scopes import add_to_collection, control_dependencies, get_collection, name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Gradient, Operand, Scalar
from gpugraph.networks.types import ScopeLike
from gpugraph.ops.array.core import no_op, with_dependencies
from gpugraph.ops.array.filling import ones_like
from gpugraph.ops.array.selecting import where
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math import clipping
from gpugraph.ops.math.arithmetic import maximum, minimum, square
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.elementary import exp, log, sqrt
from gpugraph.ops.random.sampling import truncated_normal
from gpugraph.summaries.ops import histogram, scalar
from gpugraph.training.global_step import get_global_step, get_or_create_global_step
from gpugraph.training.optimizers import algorithms
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.optimizers.moving_averages import assign_moving_average
from gpugraph.training.types import GradsAndVars, NestedVariables, Update
from gpugraph.variables.initializers import Constant, Zeros
from gpugraph.variables.scope import variable_scope
from gpugraph.variables.sharing import get_variable
from gpugraph.variables.variable import Variable

# Factors for gradients, by the variable or by its name.
Multipliers: TypeAlias = "Mapping[Variable | str, Operand]"

OPTIMIZER_CLS_NAMES: dict[str, Callable[..., Optimizer]] = {
    "Adagrad": algorithms.AdagradOptimizer,
    "Adam": algorithms.AdamOptimizer,
    "Ftrl": algorithms.FtrlOptimizer,
    "Momentum": partial(algorithms.MomentumOptimizer, momentum=0.9),
    "RMSProp": algorithms.RMSPropOptimizer,
    "SGD": algorithms.GradientDescentOptimizer,
}
OPTIMIZER_SUMMARIES = ["learning_rate", "loss", "gradients", "gradient_norm", "global_gradient_norm"]


def _values(grad: Gradient) -> Tensor:
    return grad.values if isinstance(grad, IndexedSlices) else grad


def _changed(grad: Gradient | None, change: Callable[[Tensor], Tensor]) -> Gradient | None:
    """A dense or sparse gradient, or None, with its values changed."""
    if isinstance(grad, IndexedSlices):
        return IndexedSlices(change(grad.values), grad.indices, grad.dense_shape)
    return None if grad is None else change(grad)


def _multiplied(
    pairs: GradsAndVars,
    multipliers: Multipliers,
    name_of: Callable[[Variable], str],
    convert: Callable[[Operand, DType], Tensor],
) -> GradsAndVars:
    def scaled(grad: Gradient | None, var: Variable) -> Gradient | None:
        factor = multipliers.get(var, multipliers.get(name_of(var)))
        return grad if factor is None else _changed(grad, lambda values: values * convert(factor, values.dtype))

    return [(scaled(grad, var), var) for grad, var in pairs]


def multiply_gradients(grads_and_vars: GradsAndVars, gradient_multipliers: Multipliers) -> GradsAndVars:
    """Scale some gradients. The multipliers' keys are variables or their ops' names."""
    if not (gradient_multipliers and isinstance(gradient_multipliers, dict)):
        raise ValueError("`gradient_multipliers` must be a dict that is not empty.")
    for grad, var in grads_and_vars:
        if grad is None and (var in gradient_multipliers or var.op.name in gradient_multipliers):
            raise ValueError(f"Requested multiple of `None` gradient, for {var.op.name}.")
    return _multiplied(grads_and_vars, gradient_multipliers, lambda var: var.op.name, convert_to_tensor)


def clip_gradient_norms(gradients_to_variables: GradsAndVars, max_norm: Operand) -> GradsAndVars:
    """Limit the norm of each gradient on its own."""
    clip = partial(clipping.clip_by_norm, clip_norm=max_norm)
    return [(_changed(grad, clip), var) for grad, var in gradients_to_variables]


def add_gradients_summaries(grads_and_vars: GradsAndVars) -> list[Tensor]:
    """A histogram of each gradient, and a scalar of its norm."""
    made = []
    for grad, var in grads_and_vars:
        if grad is not None:
            made.append(histogram(f"{var.op.name}_gradient", _values(grad)))
            made.append(scalar(f"{var.op.name}_gradient_norm", clipping.global_norm([_values(grad)])))
    return made


def _updates(update_ops: Iterable[Update] | None) -> list[Update]:
    return get_collection(GraphKeys.UPDATE_OPS) if update_ops is None else list(update_ops)


def create_train_op(
    total_loss: Tensor,
    optimizer: Optimizer,
    global_step: TensorLike | Literal[0] | None = 0,
    update_ops: Iterable[Update] | None = None,
    variables_to_train: NestedVariables | None = None,
    clip_gradient_norm: float = 0,
    summarize_gradients: bool = False,
    gate_gradients: int = Optimizer.GATE_OP,
    aggregation_method: int | None = None,
    colocate_gradients_with_ops: bool = False,
    gradient_multipliers: Multipliers | None = None,
    check_numerics: bool = True,
) -> Tensor:
    """The loss, as a tensor whose run also takes a training step, after `update_ops` (by default UPDATE_OPS).

    The graph's global step is counted up, unless `global_step` is another variable or None.
    """

    def transformed(pairs: GradsAndVars) -> GradsAndVars:
        if gradient_multipliers:
            with name_scope("multiply_grads"):
                pairs = multiply_gradients(pairs, gradient_multipliers)
        if clip_gradient_norm > 0:
            with name_scope("clip_grads"):
                pairs = clip_gradient_norms(pairs, clip_gradient_norm)
        return pairs

    given = total_loss, optimizer, global_step, update_ops, variables_to_train, transformed, summarize_gradients
    return create_transforming_train_op(
        *given, gate_gradients, aggregation_method, colocate_gradients_with_ops, check_numerics
    )


def clip_gradient_norms_fn(max_norm: Operand) -> Callable[[GradsAndVars], GradsAndVars]:
    """A `transform_grads_fn` that limits the norm of each gradient."""
    return partial(clip_gradient_norms, max_norm=max_norm)


def create_transforming_train_op(
    total_loss: Tensor,
    optimizer: Optimizer,
    global_step: TensorLike | Literal[0] | None = 0,
    update_ops: Iterable[Update] | None = None,
    variables_to_train: NestedVariables | None = None,
    transform_grads_fn: Callable[[GradsAndVars], GradsAndVars] | None = None,
    summarize_gradients: bool = False,
    gate_gradients: int = Optimizer.GATE_OP,
    aggregation_method: int | None = None,
    colocate_gradients_with_ops: bool = False,
    check_numerics: bool = True,
) -> Tensor:
    """As slim's `create_train_op`, with any function of the (gradient, variable) pairs before they are applied."""
    if isinstance(global_step, int):
        global_step = get_or_create_global_step()
    updates = _updates(update_ops)
    if updates:
        with control_dependencies(updates):
            barrier = no_op(name="update_barrier")
        total_loss = with_dependencies([barrier], total_loss)
    pairs = optimizer.compute_gradients(
        total_loss,
        variables_to_train,
        gate_gradients=gate_gradients,
        aggregation_method=aggregation_method,
        colocate_gradients_with_ops=colocate_gradients_with_ops,
    )
    if transform_grads_fn is not None:
        pairs = transform_grads_fn(pairs)
    if summarize_gradients:
        with name_scope("summarize_grads"):
            add_gradients_summaries(pairs)
    step = optimizer.apply_gradients(pairs, global_step=global_step)
    with name_scope("train_op"):
        if check_numerics:
            total_loss = assertions.check_numerics(total_loss, "LossTensor is inf or nan")
        train_op = with_dependencies([step], total_loss)
    add_to_collection(GraphKeys.TRAIN_OP, train_op)
    return train_op


def optimize_loss(
    loss: Operand,
    global_step: TensorLike | None,
    learning_rate: Scalar | None,
    optimizer: str | Optimizer | Callable[..., Optimizer],
    gradient_noise_scale: Operand | None = None,
    gradient_multipliers: Multipliers | None = None,
    clip_gradients: float | Callable[[GradsAndVars], GradsAndVars] | None = None,
    learning_rate_decay_fn: Callable[[TensorLike, TensorLike], Tensor] | None = None,
    update_ops: Iterable[Update] | None = None,
    variables: NestedVariables | None = None,
    name: ScopeLike | None = None,
    summaries: Collection[str] | None = None,
    colocate_gradients_with_ops: bool = False,
    increment_global_step: bool = True,
) -> Tensor:
    """The loss, as a tensor whose run also takes a training step, after `update_ops` (by default UPDATE_OPS).

    `optimizer` is an Optimizer, a function of the learning rate that gives one, or a key of OPTIMIZER_CLS_NAMES.
    `clip_gradients` is the largest global norm, or a function of the (gradient, variable) pairs.
    """
    loss = convert_to_tensor(loss)
    loss.shape.assert_is_compatible_with([])
    global_step = get_global_step() if global_step is None else global_step
    summaries = ["loss", "learning_rate", "global_gradient_norm"] if summaries is None else summaries
    if unknown := set(summaries) - set(OPTIMIZER_SUMMARIES):
        raise ValueError(f"Summaries should be among {OPTIMIZER_SUMMARIES}, you provided {sorted(unknown)}.")
    with variable_scope(name, "OptimizeLoss", [loss, global_step]):
        updates = _updates(update_ops)
        if updates:
            loss = with_dependencies(updates, loss)
        rate = _as_rate(learning_rate)
        if rate is not None and learning_rate_decay_fn is not None:
            if global_step is None:
                raise ValueError("global_step is required for learning_rate_decay_fn.")
            rate = learning_rate_decay_fn(rate, global_step)
            if "learning_rate" in summaries:
                scalar("learning_rate", rate)
        optimizer = _as_optimizer(optimizer, rate)
        pairs = optimizer.compute_gradients(loss, variables, colocate_gradients_with_ops=colocate_gradients_with_ops)
        if gradient_noise_scale is not None:
            pairs = [(_noisy(grad, var, gradient_noise_scale), var) for grad, var in pairs]
        if gradient_multipliers is not None:
            pairs = _multiplied(pairs, gradient_multipliers, lambda var: var.name, cast)
        shows_norm = bool({"global_gradient_norm", "gradient_norm"} & set(summaries))
        if shows_norm:
            scalar("global_norm/gradient_norm", clipping.global_norm([grad for grad, _ in pairs]))
        pairs = _clipped(pairs, clip_gradients)
        if "loss" in summaries:
            scalar("loss", loss)
        for grad, var in pairs:
            if grad is not None and "gradients" in summaries:
                histogram(f"gradients/{var.name.replace(':', '_')}", _values(grad))
            if grad is not None and "gradient_norm" in summaries:
                scalar(f"gradient_norm/{var.name.replace(':', '_')}", clipping.global_norm([_values(grad)]))
        if shows_norm and clip_gradients is not None:
            scalar("global_norm/clipped_gradient_norm", clipping.global_norm([grad for grad, _ in pairs]))
        step = optimizer.apply_gradients(
            pairs, global_step=global_step if increment_global_step else None, name="train"
        )
        return with_dependencies([step], loss)


def adaptive_clipping_fn(
    std_factor: float = 2.0,
    decay: float = 0.95,
    static_max_norm: float | None = None,
    global_step: TensorLike | None = None,
    report_summary: bool = False,
    epsilon: float = 1e-08,
    name: ScopeLike | None = None,
) -> Callable[[GradsAndVars], GradsAndVars]:
    """A `clip_gradients` for `optimize_loss`, which keeps moving averages of the logarithm of the global norm.

    A norm more than `std_factor` standard deviations above the mean is scaled to the mean.
    """

    def average(name: str, value: Tensor, keeping: Scalar) -> Tensor:
        variable = get_variable(name, value.shape, value.dtype, Zeros(), trainable=False)
        return assign_moving_average(variable, value, keeping, zero_debias=False)

    def clip(grads_and_vars: GradsAndVars) -> GradsAndVars:
        norm = clipping.global_norm([grad for grad, _ in grads_and_vars])
        with variable_scope(name, "AdaptiveMaxNorm", [norm]):
            log_norm = log(norm + epsilon)
            keeping: Scalar = decay
            if global_step is not None:  # the first steps count in full
                steps = cast(global_step, dtypes.float32)
                keeping = minimum(decay, steps / (steps + 1.0))
            mean = average("mean", log_norm, keeping)
            variance = average("sq_mean", square(log_norm), keeping) - square(mean)
            stddev = sqrt(maximum(epsilon, variance))
            limit = exp(mean + std_factor * stddev)
        if report_summary:
            scalar("global_norm/adaptive_max_gradient_norm", limit)
        factor = where(norm < limit, ones_like(norm), exp(mean) / norm)
        if static_max_norm is not None:
            factor = minimum(static_max_norm / norm, factor)
        return [(_changed(grad, lambda values: values * factor), var) for grad, var in grads_and_vars]

    return clip


def _as_rate(rate: Scalar | None) -> TensorLike | None:
    if rate is None or (isinstance(rate, TensorLike) and rate.shape.rank == 0):
        return rate
    if not isinstance(rate, float) or rate < 0:
        raise ValueError(f"learning_rate is {rate!r}. Give a scalar tensor, or a float that is not negative.")
    return get_variable("learning_rate", [], trainable=False, initializer=Constant(rate))


def _as_optimizer(optimizer: str | Optimizer | Callable[..., Optimizer], rate: TensorLike | None) -> Optimizer:
    if isinstance(optimizer, str | type) and rate is None:
        raise ValueError(f"Making the optimizer {optimizer!r} needs a learning_rate, which is None.")
    made = OPTIMIZER_CLS_NAMES.get(optimizer) if isinstance(optimizer, str) else optimizer
    if callable(made):
        made = made() if rate is None else made(rate)
    if not isinstance(made, Optimizer):
        raise ValueError(
            f"Unrecognized optimizer {optimizer!r}: give an Optimizer, a function that makes one, "
            f"or one of {', '.join(OPTIMIZER_CLS_NAMES)}."
        )
    return made


def _noisy(grad: Gradient | None, var: Variable, scale: Operand) -> Gradient | None:
    if grad is None:
        return None
    noise = truncated_normal(var.shape) * scale
    return convert_to_tensor(grad) + noise


def _clipped(pairs: GradsAndVars, limit: float | Callable[[GradsAndVars], GradsAndVars] | None) -> GradsAndVars:
    if limit is None:
        return pairs
    if callable(limit):
        return limit(pairs)
    if not isinstance(limit, float):
        raise ValueError(f"Unknown type {type(limit).__name__} for clip_gradients: give a float or a function.")
    grads, variables = zip(*pairs, strict=True)
    return list(zip(clipping.clip_by_global_norm(grads, limit)[0], variables, strict=True))
