"""The distribution strategies that a RunConfig takes. Each names the local devices to put a model's replicas on."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from gpugraph.session.device_lib import list_local_devices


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


class Strategy:
    """The devices of a model's replicas."""

    def __init__(self, devices: Sequence[str]) -> None:
        if isinstance(devices, str) or not devices or len(set(devices)) < len(devices):
            raise ValueError(f"A strategy needs a list of distinct devices, not {devices!r}.")
        self.devices = tuple(devices)

    @property
    def num_replicas_in_sync(self) -> int:
        """The number of replicas, each of which takes a batch of its own in each step."""
        return len(self.devices)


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
