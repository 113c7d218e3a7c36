"""Joins the specs of a model's towers, one for each of several devices."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from gpugraph.addons.estimator.calls import call_model_fn
from gpugraph.addons.estimator.specs import EstimatorSpec, ModeKeys
from gpugraph.addons.estimator.types import ModelFn, Params
from gpugraph.framework import nest
from gpugraph.framework.scopes import device, name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.losses.weighted import Reduction
from gpugraph.ops.array.core import group
from gpugraph.ops.array.joining import split
from gpugraph.ops.math.arithmetic import add_n
from gpugraph.ops.sparse.layout import sparse_split
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.optimizers.replicas import Replicas
from gpugraph.training.strategies import MirroredStrategy, Strategy, in_replica
from gpugraph.training.towers import SharedVariables, build_towers

if TYPE_CHECKING:
    from gpugraph.addons.estimator.config import RunConfig

Build: TypeAlias = Callable[[Any, Any], EstimatorSpec]  # from features and labels
Batches: TypeAlias = Sequence[tuple[Any, Any]]


def mirrored_spec(build: Build, batches: Batches, strategy: Strategy) -> EstimatorSpec:
    """The spec of a model that takes a batch on each of a strategy's devices."""

    def replica(index: int) -> EstimatorSpec:
        with in_replica(strategy, index):
            return build(*batches[index])

    return _replicated(replica, strategy.devices, Replicas(len(batches)), SharedVariables(True), "replica")


def replicate_model_fn(
    model_fn: ModelFn, loss_reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS, devices: Sequence[str] | None = None
) -> ModelFn:
    """A model function that splits each batch evenly among the devices, by default all the GPUs.

    The towers' losses are added if `loss_reduction` is SUM, and averaged otherwise. Prediction uses the first device.
    """
    if loss_reduction == Reduction.NONE:
        raise ValueError("The towers' losses have to be reduced, so loss_reduction cannot be NONE.")
    chosen = MirroredStrategy(devices or None).devices

    def replicated(
        features: Any, labels: Any, mode: str, params: Params | None = None, config: RunConfig | None = None
    ) -> EstimatorSpec:
        used = chosen[:1] if mode == ModeKeys.PREDICT else chosen
        replicas = Replicas(len(used), sums_losses=loss_reduction == Reduction.SUM)
        batches = _split((features, labels), len(used))

        def build(index: int) -> EstimatorSpec:
            return call_model_fn(model_fn, batches[index][0], batches[index][1], mode, params, config)

        return _replicated(build, used, replicas, SharedVariables(False), "tower")

    return replicated


def TowerOptimizer(optimizer_or_optimizer_fn: Optimizer | Callable[[], Optimizer]) -> Optimizer:
    """The optimizer itself: under `replicate_model_fn`, any optimizer sums the towers' gradients."""
    given = optimizer_or_optimizer_fn
    return given() if callable(given) else given


def _split(batch: Any, count: int) -> list[Any]:
    def parts(tensor: Tensor | SparseTensor | None) -> Sequence[Tensor | SparseTensor | None]:
        if tensor is None or count == 1:
            return [tensor] * count
        if isinstance(tensor, SparseTensor):
            return sparse_split(sp_input=tensor, num_split=count, axis=0)
        return split(tensor, count)

    with name_scope("split_inputs"), device("/cpu:0"):
        columns = [parts(each) for each in nest.flatten(batch)]
    return [nest.pack_sequence_as(batch, list(row)) for row in zip(*columns, strict=True)]


def _replicated(
    build: Callable[[int], EstimatorSpec],
    devices: Sequence[str],
    replicas: Replicas,
    variables: SharedVariables,
    label: str,
) -> EstimatorSpec:
    if len(devices) == 1:
        with device(devices[0]):
            return build(0)
    specs = build_towers(build, devices, replicas, variables, label)
    last = specs[-1]  # the one whose train op applies the gradients
    if last.mode == ModeKeys.EVAL:
        replicas.last_loss_is_sum = False  # a strategy reports the mean loss of a batch, as one device would
    with device(devices[0]):
        loss = add_n([each.loss for each in specs]) / replicas.divisor
    if last.mode == ModeKeys.TRAIN:
        if not replicas.gradients[-1]:
            raise ValueError(
                "To train on several devices, model_fn must use the apply_gradients of tf.train.Optimizer, "
                "which sums the replicas' gradients. An optimizer that overrides it would train on only one batch."
            )
        return last._replace(loss=loss, train_op=variables.averaged_after(last.train_op))
    metrics = {
        name: (value, group([each.eval_metric_ops[name][1] for each in specs]))
        for name, (value, _) in last.eval_metric_ops.items()
    }
    return last._replace(loss=loss, eval_metric_ops=metrics)
