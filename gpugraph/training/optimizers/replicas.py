"""How optimizers behave while a model is built once for each of several devices, one replica after another.

Each call of `apply_gradients` only sets its gradients aside, until the last replica applies their sum.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gpugraph.framework.graph import GraphLocal, get_default_graph
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Gradient
from gpugraph.ops.array.joining import concat
from gpugraph.ops.math.arithmetic import add_n
from gpugraph.variables.variable import Variable

Pairs = list[tuple[Gradient, Variable]]


@dataclasses.dataclass
class Replicas:
    """A replicated model so far. `sums_losses` is None if the last loss of `tf.losses` is to decide."""

    count: int
    sums_losses: bool | None = None
    last_loss_is_sum: bool = False
    # For each replica that has begun, the gradients of each of its calls of `apply_gradients`.
    gradients: list[list[Pairs]] = dataclasses.field(default_factory=list)
    # Likewise, the op that each call returned. Those of all replicas but the last do nothing.
    steps: list[list[Operation]] = dataclasses.field(default_factory=list)

    def tie_steps(self) -> None:
        """Make each replica's steps run the last one's, so that whoever fetches one gets the update."""
        for earlier in self.steps[:-1]:
            for stand_in, step in zip(earlier, self.steps[-1], strict=True):
                stand_in._add_control_input(step)

    @property
    def divisor(self) -> int:
        """What the sum of the replicas' losses is divided by."""
        is_sum = self.last_loss_is_sum if self.sums_losses is None else self.sums_losses
        return 1 if is_sum else self.count


_CURRENT: GraphLocal[Replicas | None] = GraphLocal(lambda: None)


@contextmanager
def next_replica(replicas: Replicas) -> Iterator[None]:
    """A block that builds one more replica in the default graph."""
    graph = get_default_graph()
    if _CURRENT.get(graph) is not None:
        raise ValueError("The model is replicated twice. Use a distribution strategy or replicate_model_fn, not both.")
    replicas.gradients.append([])
    replicas.steps.append([])
    _CURRENT.set(graph, replicas)
    try:
        yield
    finally:
        _CURRENT.set(graph, None)


def replica_count() -> int:
    """On how many devices the model that is being built will run."""
    replicas = _CURRENT.get(get_default_graph())
    return replicas.count if replicas else 1


def note_loss(is_sum: bool) -> None:
    """Record whether the newest loss is a sum over its batch, in which case the replicas' are summed too."""
    if replicas := _CURRENT.get(get_default_graph()):
        replicas.last_loss_is_sum = is_sum


def note_step(step: Operation) -> Operation:
    """Record what `apply_gradients` is about to return, and give it back."""
    if replicas := _CURRENT.get(step.graph):
        replicas.steps[-1].append(step)
    return step


def share_of(loss: Tensor) -> Tensor:
    """The term that a replica's loss adds to the whole model's."""
    replicas = _CURRENT.get(get_default_graph())
    return loss * (1 / replicas.divisor) if replicas and replicas.divisor > 1 else loss


def summed_in_last_replica(pairs: Pairs) -> Pairs:
    """The gradients to apply now: none in any replica but the last, and there the sum over all."""
    replicas = _CURRENT.get(get_default_graph())
    if replicas is None:
        return pairs
    call = len(replicas.gradients[-1])
    replicas.gradients[-1].append(pairs)
    if len(replicas.gradients) < replicas.count:
        return []
    terms: dict[Variable, list[Gradient]] = {}
    for calls in replicas.gradients:
        if call >= len(calls):
            raise ValueError("Each replica of a model must call apply_gradients the same number of times.")
        for gradient, variable in calls[call]:
            terms.setdefault(variable, []).append(gradient)
    return [(_sum(gradients, variable), variable) for variable, gradients in terms.items()]


def _sum(gradients: Sequence[Gradient], variable: Variable) -> Gradient:
    slices = [each for each in gradients if isinstance(each, IndexedSlices)]
    with colocate_with(variable, ignore_existing=True):
        if len(slices) < len(gradients):
            return add_n(gradients)
        values = concat([each.values for each in slices], 0)
        return IndexedSlices(values, concat([each.indices for each in slices], 0), slices[0].dense_shape)
