"""Changing how often examples occur: by rejecting some, or by repeating them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.inputs.queues.batching import batch, maybe_batch
from gpugraph.ops.array.core import identity, stop_gradient
from gpugraph.ops.array.filling import one_hot, range_, zeros
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.array.selecting import repeat
from gpugraph.ops.array.shapes import size, squeeze
from gpugraph.ops.control_flow.assertions import assert_less_equal
from gpugraph.ops.math.arithmetic import div_no_nan
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.reductions import reduce_max, reduce_mean
from gpugraph.ops.random.sampling import random_poisson, random_uniform
from gpugraph.training.optimizers.moving_averages import assign_moving_average
from gpugraph.variables.initializers import Zeros
from gpugraph.variables.scope import variable_scope
from gpugraph.variables.sharing import get_local_variable
from gpugraph.variables.variable import Variable


def _listed(batched: Any) -> list[Tensor]:
    return batched if isinstance(batched, list) else [batched]


def _one_by_one(tensors: Sequence[Operand], threads: int, capacity: int) -> list[Tensor]:
    rows = batch(list(tensors), 1, threads, capacity, enqueue_many=True)
    return [squeeze(each, [0]) for each in _listed(rows)]


def rejection_sample(
    tensors: Sequence[Operand],
    accept_prob_fn: Callable[[list[Tensor]], Operand],
    batch_size: Operand,
    queue_threads: int = 1,
    enqueue_many: bool = False,
    prebatch_capacity: int = 16,
    prebatch_threads: int = 1,
    runtime_checks: bool = False,
    name: str | None = None,
) -> list[Tensor]:
    """A batch of examples, each of which was kept with the probability that `accept_prob_fn` gave it."""
    with variable_scope(name, "rejection_sample", list(tensors)):
        example = list(map(convert_to_tensor, tensors))
        if enqueue_many:
            example = _one_by_one(example, prebatch_threads, prebatch_capacity)
        chance = convert_to_tensor(accept_prob_fn(example), dtypes.float32)
        if runtime_checks:
            with control_dependencies([assert_less_equal(0.0, chance), assert_less_equal(chance, 1.0)]):
                chance = identity(chance, name="prob_with_checks")
        return _listed(maybe_batch(example, random_uniform([]) < chance, batch_size, queue_threads))


def _distribution(probabilities: Operand, name: str) -> Tensor:
    tensor = convert_to_tensor(probabilities, dtypes.float32)
    tensor.shape.with_rank(1).assert_is_fully_defined()
    known = constant_value(tensor)
    if known is not None and (known.min() < 0 or abs(known.sum() - 1) > 1e-6):
        raise ValueError(f"{name} must not be negative, and must sum to 1: {known}")
    return tensor


def stratified_sample(
    tensors: Sequence[Operand],
    labels: Operand,
    target_probs: Operand,
    batch_size: Operand,
    init_probs: Operand | None = None,
    enqueue_many: bool = False,
    queue_capacity: int = 16,
    threads_per_queue: int = 1,
    name: str | None = None,
) -> tuple[list[Tensor], Tensor]:
    """A batch and its labels, in which the classes occur at `target_probs`, because some examples are dropped.

    `init_probs` are their shares in the input. Without those, it counts the labels as they come.
    """
    with name_scope(name, "stratified_sample", [*tensors, labels]):
        target = _distribution(target_probs, "target_probs")
        example = [*map(convert_to_tensor, tensors), convert_to_tensor(labels)]
        if enqueue_many:
            example = _one_by_one(example, threads_per_queue, queue_capacity)
        label = example[-1]
        label.shape.assert_has_rank(0)
        if init_probs is None:
            [classes] = target.shape.as_list()
            counts = Variable(lambda: zeros([classes]) + 10, trainable=False, name="class_count")  # a smooth start
            shares = counts.assign_add(one_hot(label, classes))
        else:
            shares = _distribution(init_probs, "init_probs")
            shares.shape.assert_is_compatible_with(target.shape)
            known = constant_value(shares), constant_value(target)
            if known[0] is not None and known[1] is not None and np.any(known[1][known[0] == 0]):
                raise ValueError("A class that never occurs cannot have a target probability above zero.")
        ratios = div_no_nan(target, shares)
        is_kept = random_uniform([]) < gather(ratios / reduce_max(ratios), label)
        *data, labels = _listed(maybe_batch(example, is_kept, batch_size, threads_per_queue, queue_capacity))
        return data, labels


def resample_at_rate(
    inputs: Sequence[Operand],
    rates: Operand,
    scope: str | None = None,
    seed: int | None = None,
    back_prop: bool = False,
) -> list[Tensor]:
    """The inputs with each row repeated a Poisson number of times, whose mean is its rate."""
    with name_scope(scope, "resample_at_rate", [*inputs, rates]):
        counts = cast(random_poisson(convert_to_tensor(rates, name="rates"), (), seed=seed), dtypes.int32)
        rows = repeat(range_(size(counts)), counts, 0)
        repeated = [gather(each, rows) for each in inputs]
        return repeated if back_prop else list(map(stop_gradient, repeated))


def weighted_resample(
    inputs: Sequence[Operand],
    weights: Tensor,
    overall_rate: Operand,
    scope: str | None = None,
    mean_decay: float = 0.999,
    seed: int | None = None,
) -> tuple[list[Tensor], Tensor]:
    """`resample_at_rate`, at rates that follow the weights and average `overall_rate`. Also gives each row's rate."""
    with variable_scope(scope, "weighted_resample", list(inputs)):
        mean = get_local_variable("estimated_mean", [], weights.dtype, Zeros())
        rates = weights * overall_rate / assign_moving_average(mean, reduce_mean(weights), mean_decay)
        rate, *rows = resample_at_rate([rates, *inputs], rates, seed=seed)
        return rows, rate
