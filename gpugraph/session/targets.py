"""In-process targets: the variables and queues that the Sessions of one server share."""

from __future__ import annotations

import itertools
import threading
import weakref
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from gpugraph.devices import Runtime
from gpugraph.formats import protos
from gpugraph.framework import errors
from gpugraph.framework.dtypes import DType
from gpugraph.framework.graph import Graph
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.session.config import open_runtime, options_from

if TYPE_CHECKING:
    from gpugraph.session.session import Session

MPI_ROUTE = (
    "gpugraph has no network transport of its own. To train in several processes or on several machines, use "
    "gpugraph.distribute, which has Horovod's interface, and start the program with mpiexec. Sessions of one process "
    "can share variables and queues through tf.train.Server.create_local_server()."
)

_TARGETS: dict[str, Target] = {}
_numbers = itertools.count()


class Target:
    """A server's state. As in TF it lasts as long as the process, whatever becomes of the Server object."""

    def __init__(self, job: str, task: int, config: protos.ConfigProto | None) -> None:
        options_from(config)  # refuses a bad one now
        self.name = f"inprocess://{next(_numbers)}"
        self.config = config
        self._task = job, task
        self._variables: dict[
            tuple[str, str], tuple[DType, TensorShape]
        ] = {}  # the dtype and shape that each came with
        self._sessions: weakref.WeakSet[Session] = weakref.WeakSet()
        self._lock = threading.RLock()
        _TARGETS[self.name] = self

    @cached_property
    def _runtime(self) -> Runtime:
        return open_runtime(self.config)

    def attach(self, session: Session, config: protos.ConfigProto | None) -> Runtime:
        """A Runtime for a new Session. The devices are the server's; `config` only says how ops are placed on them."""
        own = options_from(config)
        with self._lock:
            self._sessions.add(session)
            options = replace(
                self._runtime.options,
                task=self._task,
                allow_soft_placement=own.allow_soft_placement,
                log_device_placement=own.log_device_placement,
                mixed_precision=own.mixed_precision,
            )
            return self._runtime.view(options, partial(self._key_of, session.graph))

    def reset(self, containers: Iterable[str]) -> None:
        """Abort the Sessions, and drop the variables and queues of some containers."""
        names = set(containers)
        with self._lock:
            for session in self._sessions:
                session._abort(f"The Session was ended by tf.Session.reset({self.name!r}).")
            variables = [key for key in list(self._variables) if key[0] in names]
            if variables:
                self._runtime.drop([_storage_name(*key) for key in variables])
            for key in variables:
                del self._variables[key]
            if "_runtime" in vars(self):  # otherwise no Session has come yet
                self._runtime.resources.drop_containers(names)

    def _key_of(self, graph: Graph, name: str) -> str:
        attrs = graph.get_operation_by_name(name).attrs
        key = (attrs["container"], name)
        dtype = attrs["dtype"]
        shape = attrs["shape"]
        known_dtype, known_shape = self._variables.setdefault(key, (dtype, shape))
        if dtype is not known_dtype or not shape.is_compatible_with(known_shape):
            problem = (
                f"The server's variable '{name}' is {known_dtype.name} of shape {known_shape}, but this graph's is "
                f"{dtype.name} of shape {shape}. Give it another name or tf.container, or call tf.Session.reset."
            )
            raise errors.InvalidArgumentError(None, None, problem)
        return _storage_name(*key)


def _storage_name(container: str, name: str) -> str:
    return f"{container}:{name}" if container else name


def find_target(target: str | bytes) -> Target:
    """The server that a Session's target names."""
    name = target.decode() if isinstance(target, bytes) else target
    if not isinstance(name, str):
        raise TypeError(
            f"A Session's first argument is `target`, a string, not a {type(target)}. "
            "Pass a graph as `graph=`, and a config as `config=`."
        )
    if name in _TARGETS:
        return _TARGETS[name]
    if name.startswith("grpc"):
        raise errors.UnimplementedError(None, None, f"Cannot connect to {name!r}: {MPI_ROUTE}")
    problem = f"No session can be made for the target {name!r}: it is neither '' nor that of a tf.train.Server."
    raise errors.NotFoundError(None, None, problem)
