"""The distribution strategies. Each names the local devices to put a model's replicas on."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, Self

from gpugraph.formats import protos
from gpugraph.framework import nest
from gpugraph.framework.graph import GraphLocal, get_default_graph
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import device
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array.core import group
from gpugraph.session.device_lib import list_local_devices
from gpugraph.training import per_replica
from gpugraph.training.optimizers.replicas import Replicas
from gpugraph.training.per_replica import Dataset, DistributedDataset, DistributedIterator, PerReplica, ReduceOp
from gpugraph.training.towers import SharedVariables, build_towers


class CrossDeviceOps:
    """TensorFlow's choice of a way to sum gradients, which changes no result. Here they meet on the first device."""


class ReductionToOneDevice(CrossDeviceOps):
    """See CrossDeviceOps."""

    def __init__(self, reduce_to_device: str | None = None, accumulation_fn: None = None) -> None:
        if accumulation_fn is not None:
            raise NotImplementedError("accumulation_fn is not supported: the replicas' gradients are always added.")


class NcclAllReduce(CrossDeviceOps):
    """See CrossDeviceOps."""

    def __init__(self, num_packs: int = 1) -> None:
        if num_packs < 0:
            raise ValueError(f"num_packs must be 0 or more, not {num_packs}.")


class HierarchicalCopyAllReduce(NcclAllReduce):
    """See CrossDeviceOps."""


class AllReduceCrossDeviceOps(NcclAllReduce):
    """See CrossDeviceOps."""

    def __init__(
        self,
        all_reduce_alg: str = "nccl",
        num_packs: int = 1,
        agg_small_grads_max_bytes: int = 0,
        agg_small_grads_max_group: int = 10,
    ) -> None:
        super().__init__(num_packs)


@dataclasses.dataclass(frozen=True)
class InputContext:
    """What an input function that has the parameter `input_context` is told of the replicas."""

    num_input_pipelines: int = 1
    input_pipeline_id: int = 0
    num_replicas_in_sync: int = 1

    def get_per_replica_batch_size(self, global_batch_size: int) -> int:
        """One replica's part of a batch."""
        size, rest = divmod(global_batch_size, self.num_replicas_in_sync)
        if rest:
            raise ValueError(
                f"{self.num_replicas_in_sync} replicas cannot share a batch of {global_batch_size} evenly."
            )
        return size


class InputReplicationMode(enum.Enum):
    """How often an input function is called: once in each process."""

    PER_WORKER = "PER_WORKER"


class Strategy:
    """The devices of a model's replicas, for a RunConfig or for a training loop of your own."""

    def __init__(self, devices: Sequence[str]) -> None:
        if isinstance(devices, str) or not devices or len(set(devices)) < len(devices):
            raise ValueError(f"A strategy needs a list of distinct devices, not {devices!r}.")
        self.devices = tuple(devices)

    @property
    def num_replicas_in_sync(self) -> int:
        """The number of replicas, each of which takes a batch of its own in each step."""
        return len(self.devices)

    @contextmanager
    def scope(self) -> Iterator[Self]:
        """A block in which this is the current strategy. The replicas share all variables, wherever those are made."""
        if has_strategy() and get_strategy() is not self:
            raise RuntimeError("The scope of one strategy cannot be opened inside another's.")
        with _at(_PLACE.get(get_default_graph()) if self is _DEFAULT else _Place(self, None)):
            yield self

    def experimental_run_v2(
        self, fn: Callable[..., Any], args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        """Build `fn` once on each device, with that replica's part of the arguments. Optimizers add the gradients."""

        def build(index: int) -> Any:
            own_args, own_kwargs = per_replica.own_part((tuple(args), dict(kwargs or {})), index)
            with in_replica(self, index):
                return fn(*own_args, **own_kwargs)

        if self is _DEFAULT:  # it may be inside replicate_model_fn, and then adds no replicas
            return fn(*args, **(kwargs or {}))
        replicas = Replicas(len(self.devices), sums_losses=True)
        results = build_towers(build, self.devices, replicas, SharedVariables(False), "replica")
        replicas.tie_steps()
        return per_replica.merged(results)

    def experimental_run(self, fn: Callable[..., Any], input_iterator: DistributedIterator | None = None) -> Any:
        """`experimental_run_v2`, with the iterator's next input as the one argument."""
        return self.experimental_run_v2(fn, () if input_iterator is None else (input_iterator.get_next(),))

    def experimental_local_results(self, value: Any) -> tuple[Any, ...]:
        """Each replica's value, or the only one if they share it."""
        return value.values if isinstance(value, PerReplica) else (value,)

    unwrap = experimental_local_results

    def group(self, value: Any, name: str | None = None) -> Operation:
        """An op that runs all the replicas' ops."""
        parts = [part for each in nest.flatten(value) for part in self.experimental_local_results(each)]
        return group(parts, name=name)

    def reduce(self, reduce_op: ReduceOp | str, value: PerReplica | Operand, axis: int | None = None) -> Tensor:
        """The sum or mean of a value over the replicas and, if it is given, over `axis` too."""
        values = value.values if isinstance(value, PerReplica) else [value] * len(self.devices)
        with device(self.devices[0]):
            return per_replica.reduced(reduce_op, values, axis)

    def experimental_distribute_dataset(self, dataset: Dataset) -> DistributedDataset:
        """A dataset that splits each batch of `dataset` among the replicas."""
        return DistributedDataset(dataset, len(self.devices))

    def make_dataset_iterator(self, dataset: Dataset) -> DistributedIterator:
        """An iterator that splits each batch of `dataset` among the replicas."""
        return self.experimental_distribute_dataset(dataset).make_initializable_iterator()

    def make_input_fn_iterator(
        self,
        input_fn: Callable[[InputContext], Dataset],
        replication_mode: InputReplicationMode = InputReplicationMode.PER_WORKER,
    ) -> DistributedIterator:
        """An iterator that gives each replica a whole batch of the dataset that `input_fn` makes."""
        dataset = input_fn(InputContext(num_replicas_in_sync=len(self.devices)))
        return DistributedIterator(dataset.make_initializable_iterator(), len(self.devices), splits=False)

    def update_config_proto(self, config_proto: protos.ConfigProto) -> protos.ConfigProto:
        """A copy of the Session's options, which need no change for a strategy here."""
        return protos.ConfigProto.FromString(config_proto.SerializeToString())


class ReplicaContext:
    """Tells a function which replica it is building."""

    def __init__(self, strategy: Strategy, replica_id_in_sync_group: int) -> None:
        self.strategy = strategy
        self.replica_id_in_sync_group = replica_id_in_sync_group
        self.num_replicas_in_sync = strategy.num_replicas_in_sync
        self.devices = (strategy.devices[replica_id_in_sync_group],)


class _Place(NamedTuple):
    """Where ops are being built: in one replica of a strategy, or with None outside all of them."""

    strategy: Strategy
    replica: ReplicaContext | None


_DEFAULT = Strategy([""])
_PLACE = GraphLocal(lambda: _Place(_DEFAULT, ReplicaContext(_DEFAULT, 0)))


@contextmanager
def _at(place: _Place) -> Iterator[None]:
    graph = get_default_graph()
    outer = _PLACE.get(graph)
    _PLACE.set(graph, place)
    try:
        yield
    finally:
        _PLACE.set(graph, outer)


def in_replica(strategy: Strategy, index: int) -> AbstractContextManager[None]:
    """A block that builds one replica."""
    return _at(_Place(strategy, ReplicaContext(strategy, index)))


def get_strategy() -> Strategy:
    """The current strategy; by default, one with a single replica that asks for no device."""
    return _PLACE.get(get_default_graph()).strategy


def has_strategy() -> bool:
    """Whether the current strategy is not the default one."""
    return get_strategy() is not _DEFAULT


def get_replica_context() -> ReplicaContext | None:
    """The replica that is being built; None in a strategy's scope, outside its replicas."""
    return _PLACE.get(get_default_graph()).replica


def in_cross_replica_context() -> bool:
    """Whether a strategy's scope is open, and none of its replicas is being built."""
    return get_replica_context() is None


class OneDeviceStrategy(Strategy):
    """Puts the whole model on one device."""

    def __init__(self, device: str) -> None:
        super().__init__([device])


class MirroredStrategy(Strategy):
    """Synchronous training on several local devices: by default all the GPUs, or the CPU if there is none."""

    def __init__(self, devices: Sequence[str] | None = None, cross_device_ops: CrossDeviceOps | None = None) -> None:
        if devices is None:
            devices = [each.name for each in list_local_devices() if each.device_type == "GPU"] or ["/device:CPU:0"]
        super().__init__(devices)


class ContribMirroredStrategy(MirroredStrategy):
    """MirroredStrategy, which may also be given a number of GPUs."""

    def __init__(
        self,
        devices: Sequence[str] | None = None,
        num_gpus: int | None = None,
        num_gpus_per_worker: int | None = None,
        cross_device_ops: CrossDeviceOps | None = None,
        auto_shard_dataset: bool = False,
        cross_tower_ops: CrossDeviceOps | None = None,
    ) -> None:
        if sum(each is not None for each in (devices, num_gpus, num_gpus_per_worker)) > 1:
            raise ValueError("Give only one of devices, num_gpus and num_gpus_per_worker.")
        count = num_gpus_per_worker if num_gpus is None else num_gpus
        if count is not None:
            devices = [f"/device:GPU:{index}" for index in range(count)] or ["/device:CPU:0"]
        super().__init__(devices, cross_device_ops or cross_tower_ops)
