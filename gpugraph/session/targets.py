"""What a Session's target names: a server in this process, with the state that its Sessions share, or a cluster."""

from __future__ import annotations

import importlib
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from gpugraph.devices import Origin, Runtime
from gpugraph.formats import protos
from gpugraph.framework import errors
from gpugraph.framework.dtypes import DType
from gpugraph.framework.graph import Graph
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.lowering import Subgraph
from gpugraph.session.config import open_runtime, options_from

Result = TypeVar("Result")

GRPC = "grpc://"
LOCAL_TASK = "/job:localhost/replica:0/task:0"  # what the names of a Runtime's devices start with

# The servers of this process, by target. As in TF they last as long as it does, whatever becomes of the Server objects.
TARGETS: dict[str, Target] = {}


class Declaration(NamedTuple):
    """What a graph says of a variable."""

    container: str
    dtype: DType
    shape: TensorShape


def declared_in(graph: Graph, name: str) -> Declaration:
    """The declaration of one of a graph's variables."""
    attrs = graph.get_operation_by_name(name).attrs
    return Declaration(attrs["container"], attrs["dtype"], attrs["shape"])


class User(Protocol):
    """A Session, or its share of one task."""

    def _abort(self, reason: str) -> None: ...


class Target:
    """A server's state: its devices, and the variables and queues on them."""

    def __init__(self, server_def: protos.ServerDef) -> None:
        self.server_def = server_def
        self.config = server_def.default_session_config if server_def.HasField("default_session_config") else None
        options_from(self.config)  # refuses a bad one now
        self._variables: dict[tuple[str, str], Declaration] = {}  # by container and name, as each first came
        self._users: weakref.WeakSet[User] = weakref.WeakSet()
        self._lock = threading.RLock()

    @cached_property
    def _runtime(self) -> Runtime:
        return open_runtime(self.config)

    @property
    def runtime(self) -> Runtime:
        """The devices, which are opened on first use."""
        with self._lock:
            return self._runtime

    def attach(self, user: User, config: protos.ConfigProto | None, declared: Callable[[str], Declaration]) -> Runtime:
        """A Runtime for a new Session. The devices are the server's; `config` only says how ops are placed on them."""
        own = options_from(config)
        with self._lock:
            self._users.add(user)
            options = replace(
                self._runtime.options,
                task=(self.server_def.job_name, self.server_def.task_index),
                allow_soft_placement=own.allow_soft_placement,
                log_device_placement=own.log_device_placement,
                mixed_precision=own.mixed_precision,
            )
            if config is not None and config.isolate_session_state:
                return Runtime(options)
            return self._runtime.view(options, partial(self._key_of, declared))

    def reset(self, containers: Iterable[str]) -> None:
        """Abort the Sessions, and drop the variables and queues of some containers."""
        names = set(containers)
        with self._lock:
            for user in self._users:
                user._abort("The Session was ended by tf.Session.reset.")
            variables = [key for key in list(self._variables) if key[0] in names]
            if variables:
                self._runtime.drop([_storage_name(*key) for key in variables])
            for key in variables:
                del self._variables[key]
            if "_runtime" in vars(self):  # otherwise no Session has come yet
                self._runtime.resources.drop_containers(names)

    def _key_of(self, declared: Callable[[str], Declaration], name: str) -> str:
        given = declared(name)
        known = self._variables.setdefault((given.container, name), given)
        if given.dtype is not known.dtype or not given.shape.is_compatible_with(known.shape):
            problem = (
                f"The server's variable '{name}' is {known.dtype.name} of shape {known.shape}, but this graph's is "
                f"{given.dtype.name} of shape {given.shape}. Give it another name or tf.container, or call "
                "tf.Session.reset."
            )
            raise errors.InvalidArgumentError(None, None, problem)
        return _storage_name(given.container, name)


def _storage_name(container: str, name: str) -> str:
    return f"{container}:{name}" if container else name


class Plan(Protocol):
    """What a Session needs of an Executable, which a cluster's plans also have."""

    takes_cuda_arrays: list[bool]

    @property
    def nbytes(self) -> int: ...

    @property
    def run(self) -> Callable[[Sequence[Any]], list[Any]]: ...


class Cluster(Protocol):
    """A Session's side of a cluster. What it has in common with a Runtime works over all of the tasks."""

    graph: Graph

    @property
    def runtime(self) -> Runtime:
        """That of the Session's own process."""

    def plan(self, subgraph: Subgraph) -> Plan: ...
    def is_initialized(self, variable: str) -> bool: ...
    def visit(self, variables: Sequence[str], function: Callable[[Iterator[np.ndarray]], Result]) -> Result: ...
    def adopt(self, values: Mapping[Origin, np.ndarray]) -> None: ...
    def devices(self) -> list[protos.DeviceAttributes]: ...
    def reset(self, containers: Sequence[str]) -> None: ...
    def abort(self, reason: str) -> None: ...
    def close(self) -> None: ...


def name_of(target: str | bytes) -> str:
    """A Session's target, as text."""
    name = target.decode() if isinstance(target, bytes) else target
    if not isinstance(name, str):
        raise TypeError(
            f"A Session's first argument is `target`, a string, not a {type(target)}. "
            "Pass a graph as `graph=`, and a config as `config=`."
        )
    return name


def find_target(name: str) -> Target:
    """The server of this process that a target names."""
    if name not in TARGETS:
        problem = f"No session can be made for the target {name!r}: it is not '', {GRPC}HOST:PORT or a Server's."
        raise errors.NotFoundError(None, None, problem)
    return TARGETS[name]


def join_cluster(name: str, graph: Graph, config: protos.ConfigProto | None) -> Cluster:
    """The cluster behind a target that starts with grpc://. Its package is an extra, and builds on this one."""
    return importlib.import_module("gpugraph.cluster.client").Client(name, graph, config)
