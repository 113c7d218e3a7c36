"""Builds a model once for each of several devices. The towers share the variables of the first."""

from __future__ import annotations

import collections
import copy
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, TypeAlias

from gpugraph.addons.estimator.calls import call_model_fn
from gpugraph.addons.estimator.specs import EstimatorSpec, ModeKeys
from gpugraph.addons.estimator.types import ModelFn, Params
from gpugraph.framework import nest
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import control_dependencies, device, get_collection, init_scope, name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.losses.weighted import Reduction
from gpugraph.ops.array.core import group
from gpugraph.ops.array.joining import split
from gpugraph.ops.math.arithmetic import add_n
from gpugraph.ops.sparse.layout import sparse_split
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.optimizers.replicas import Replicas, next_replica
from gpugraph.training.strategies import MirroredStrategy
from gpugraph.training.types import Update
from gpugraph.variables.registry import registry, variable_creator_scope
from gpugraph.variables.variable import Variable, VariableAggregation

if TYPE_CHECKING:
    from gpugraph.addons.estimator.config import RunConfig

Build: TypeAlias = Callable[[Any, Any], EstimatorSpec]  # from features and labels
Batches: TypeAlias = Sequence[tuple[Any, Any]]

# Each tower sees only its own members of these.
_PRIVATE_COLLECTIONS = GraphKeys.LOSSES, GraphKeys.REGULARIZATION_LOSSES, GraphKeys.SAVERS


class _SharedVariables:
    """A variable creator. Where a later tower asks for a new variable, it gives the first tower's.

    Names are compared without the numbers that make them unique, and in order. With `copies_averages`, a tower has its
    own copy of each moving average, such as a batch norm's.
    """

    def __init__(self, copies_averages: bool) -> None:
        self._copies_averages = copies_averages
        self._made: dict[str, list[Variable]] = collections.defaultdict(list)
        self._copies: dict[Variable, list[Variable]] = collections.defaultdict(list)

    def creator(self) -> Callable[..., Variable]:
        """The creator for the next tower."""
        waiting = {name: collections.deque(variables) for name, variables in self._made.items()}

        def create(next_creator: Callable[..., Variable], **options: Any) -> Variable:
            name = re.sub(r"_\d+(?=/|$)", "", options["name"] or "")
            if not waiting.get(name):
                self._made[name].append(next_creator(**options))
                return self._made[name][-1]
            first = waiting[name].popleft()
            if not self._copies_averages or first.trainable or first.aggregation != VariableAggregation.MEAN:
                return first
            with init_scope():
                local = {"initial_value": first.initialized_value(), "collections": [GraphKeys.LOCAL_VARIABLES]}
                self._copies[first].append(next_creator(**options | local))
            return self._copies[first][-1]

        return create

    def averaged_after(self, step: Update) -> Update:
        """An op that takes the step, and then sets all copies of each moving average to their mean."""
        updates = []
        with control_dependencies([step]):
            for first, copies in self._copies.items():
                mean = add_n([each.read_value() for each in (first, *copies)]) / (1 + len(copies))
                updates += [each.assign(mean) for each in (first, *copies)]
        return group(updates) if updates else step


def mirrored_spec(build: Build, batches: Batches, devices: Sequence[str]) -> EstimatorSpec:
    """The spec of a model that takes a batch on each device, as under a MirroredStrategy."""
    return _replicated(build, batches, devices, Replicas(len(devices)), _SharedVariables(True), "replica")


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
        def build(features: Any, labels: Any) -> EstimatorSpec:
            return call_model_fn(model_fn, features, labels, mode, params, config)

        used = chosen[:1] if mode == ModeKeys.PREDICT else chosen
        replicas = Replicas(len(used), sums_losses=loss_reduction == Reduction.SUM)
        batches = _split((features, labels), len(used))
        return _replicated(build, batches, used, replicas, _SharedVariables(False), "tower")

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
    build: Build, batches: Batches, devices: Sequence[str], replicas: Replicas, variables: _SharedVariables, label: str
) -> EstimatorSpec:
    if len(devices) == 1:
        with device(devices[0]):
            return build(*batches[0])
    rewind = _rewinder()
    specs = []
    for index, (batch, where) in enumerate(zip(batches, devices, strict=True)):
        rewind()
        scope = _later_tower(f"{label}_{index}") if index else nullcontext()
        with device(where), scope, variable_creator_scope(variables.creator()), next_replica(replicas):
            specs.append(build(*batch))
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


def _rewinder() -> Callable[[], None]:
    """A function that makes `get_variable` and the private collections forget all that is built from now on."""
    graph = get_default_graph()
    known = registry()
    shared, partitioned = dict(known.shared), dict(known.partitioned)
    scopes = copy.deepcopy((known.scopes.opened, known.scopes.inside))
    members = {key: graph.get_collection(key) for key in _PRIVATE_COLLECTIONS}

    def rewind() -> None:
        known.shared, known.partitioned = dict(shared), dict(partitioned)
        known.scopes.opened, known.scopes.inside = copy.deepcopy(scopes)
        for key, before in members.items():
            graph.clear_collection(key)
            for member in before:
                graph.add_to_collection(key, member)

    return rewind


@contextmanager
def _later_tower(name: str) -> Iterator[None]:
    """The scope of a tower that adds no summaries, and must add no trainable variables."""
    summaries = get_default_graph().get_collection_ref(GraphKeys.SUMMARIES)
    summary_count = len(summaries)
    variable_count = len(get_collection(GraphKeys.TRAINABLE_VARIABLES))
    with name_scope(name):
        yield
    del summaries[summary_count:]
    if added := get_collection(GraphKeys.TRAINABLE_VARIABLES)[variable_count:]:
        raise ValueError(f"Each call of model_fn must make the same variables, but {added[0].name} is new in {name}.")
