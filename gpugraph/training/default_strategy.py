"""What libraries ask of `tf.distribute` to learn whether they must combine the values of several replicas."""

from __future__ import annotations

import enum
from typing import Any

from gpugraph.training.optimizers.replicas import replica_count


class ReduceOp(enum.Enum):
    """How the values of replicas are combined."""

    SUM = "SUM"
    MEAN = "MEAN"


class SingleReplica:
    """Both the strategy and the replica context of a model that is not replicated."""

    num_replicas_in_sync = 1
    replica_id_in_sync_group = 0

    def all_reduce(self, reduce_op: ReduceOp | str, value: Any) -> Any:
        """`value`, which is its own sum and mean."""
        return value


_SINGLE_REPLICA = SingleReplica()


def _check_not_replicated() -> None:
    if replica_count() > 1:
        raise NotImplementedError(
            "This model asks tf.distribute about its replicas, but gpugraph can only sum their gradients, in "
            "Optimizer.apply_gradients. Train it on one device."
        )


def has_strategy() -> bool:
    """False. Like its kin, it raises NotImplementedError while a model is being built on several devices."""
    _check_not_replicated()
    return False


def in_cross_replica_context() -> bool:
    """False."""
    return has_strategy()


def get_strategy() -> SingleReplica:
    """The strategy of a model that is not replicated."""
    _check_not_replicated()
    return _SINGLE_REPLICA


def get_replica_context() -> SingleReplica:
    """The context of the only replica."""
    return get_strategy()
