"""What an Estimator does as one task of the cluster that TF_CONFIG describes."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.addons.estimator.config import RunConfig
from gpugraph.formats import protos
from gpugraph.framework.operation import Operation
from gpugraph.training.server import Server, replica_device_setter

_STAGGER_SECS = 5
_MAX_DELAY_SECS = 60

_servers: dict[str, Server] = {}  # by target; a port can be taken only once


def is_distributed(config: RunConfig) -> bool:
    """Whether this task trains together with others."""
    return config.num_ps_replicas > 0 or config.num_worker_replicas > 1


def start_server(config: RunConfig) -> Server:
    """This task's Server, which is started on first use."""
    if config.master not in _servers:
        settings = protos.ConfigProto()
        settings.MergeFrom(config.session_config or protos.ConfigProto())
        settings.ClearField("device_filters")  # they are for the task's own Session, and not for others'
        cluster = config.cluster_spec
        _servers[config.master] = Server(cluster, config.task_type, config.task_id, config.protocol, settings)
    return _servers[config.master]


def start_delay_secs(config: RunConfig) -> float:
    """Workers join one after another, as in TF, since many stale gradients can upset a model that is new."""
    if config.task_type != "worker" or not is_distributed(config):
        return 0
    longest = config.experimental_max_worker_delay_secs
    return min(_STAGGER_SECS * (config.task_id + 1), _MAX_DELAY_SECS if longest is None else longest)


def training_device(config: RunConfig) -> Callable[[Operation], str] | None:
    """The user's device function, or else the one that puts the variables on the parameter servers."""
    worker = f"/job:{config.task_type}/task:{config.task_id}"
    return config.device_fn or replica_device_setter(config.num_ps_replicas, worker_device=worker)
