"""Parts of a graph that run one at a time."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from gpugraph.devices import Namespace, Need, Resources, deadline, host_kernel, signals
from gpugraph.devices.kernels.resources import resolved
from gpugraph.framework import dtypes, nest
from gpugraph.framework.apply import make_op, make_tensor
from gpugraph.framework.graph import GraphLocal
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, control_dependencies, name_scope
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.array.core import group, identity
from gpugraph.ops.control_flow.contexts import enclosing
from gpugraph.ops.control_flow.tensor_array import TensorArray

define("MutexV2", "", "resource: resource", {"container": "", "shared_name": ""}, shape=scalar_shape, stateful=True)
define(
    "MutexLock", "mutex: resource", "mutex_lock: variant", shape=scalar_shape, grad=NOT_DIFFERENTIABLE, stateful=True
)
define("ConsumeMutexLock", "mutex_lock: variant", stateful=True)


class _Lock:
    """Holds a mutex until it is consumed, or dropped by a run that fails."""

    def __init__(self, mutex: _Mutex) -> None:
        self.mutex = mutex
        self.thread = threading.current_thread()


class _Mutex:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._holder: weakref.ref[_Lock] | None = None

    def acquire(self, resources: Resources) -> _Lock:
        with self._changed:
            while self._is_held_elsewhere():
                self._changed.wait(signals.PAUSE_SECONDS)
                signals.poll()
                resources.check()
                deadline.poll()
            lock = _Lock(self)
            self._holder = weakref.ref(lock)
            return lock

    def release(self, lock: _Lock) -> None:
        with self._changed:
            if self._holder and self._holder() is lock:
                self._holder = None
                self._changed.notify()

    def _is_held_elsewhere(self) -> bool:
        # A run's sections never overlap. So if this thread has the lock, the error of a failed run is keeping it.
        lock = self._holder() if self._holder else None
        return lock is not None and lock.thread is not threading.current_thread() and lock.thread.is_alive()


@host_kernel("MutexV2", needs=(Need.RESOURCES, Need.NODE), may_ask_for_gpu=True)
def _find(xp: Namespace, *, resources: Resources, node: str, container: str, shared_name: str) -> np.ndarray:
    home = resources.shared if shared_name else resources
    return np.array(home.find_or_make(_Mutex, _Mutex, shared_name or f"node {node}", container), object)


@host_kernel("MutexLock", waits=True, needs=(Need.RESOURCES,), may_ask_for_gpu=True)
def _lock(xp: Namespace, mutex: np.ndarray, *, resources: Resources) -> np.ndarray:
    return np.array(resolved(mutex, _Mutex).acquire(resources), object)


@host_kernel("ConsumeMutexLock", may_ask_for_gpu=True)
def _unlock(xp: Namespace, mutex_lock: np.ndarray) -> None:
    lock = resolved(mutex_lock, _Lock)
    lock.mutex.release(lock)


# For each handle that a section has used: the mutexes of those sections, and whether each wanted it to itself.
_USES = GraphLocal[dict[Tensor, list[tuple[str, bool]]]](dict)


class CriticalSection:
    """A mutex, under which `execute` puts ops. Those with one `shared_name` are the same."""

    def __init__(
        self,
        name: str | None = None,
        shared_name: str | None = None,
        critical_section_def: object = None,
        import_scope: str | None = None,
    ) -> None:
        if critical_section_def is not None:
            raise ValueError("A CriticalSection cannot be made from a proto, here as in TF.")
        with name_scope(name, "CriticalSection", []) as scope, control_dependencies(None):
            self._handle = make_tensor("MutexV2", shared_name=shared_name or scope, name=scope)

    @property
    def name(self) -> str:
        return self._handle.op.name

    def execute(self, fn: Callable[[], Any], exclusive_resource_access: bool = True, name: str | None = None) -> Any:
        """The results of `fn()`, whose ops run while no other execution of this section does.

        With `exclusive_resource_access`, it is a ValueError if another section uses one of the same resources.
        """
        with name_scope(name, "critical_section_execute", [self._handle]):
            lock = make_tensor("MutexLock", self._handle)
            start = lock.graph.version
            with control_dependencies([lock]):
                result = fn()
            inside = lock.graph.get_operations()[start:]
            self._check_resources(inside, exclusive_resource_access)
            # All that the section takes from outside comes first, since that may need the mutex itself.
            if earlier := _earlier_ops(inside, lock.op):
                with control_dependencies(None), lock.graph._context.changed(control=lock.op._control_context):
                    lock.op._add_control_inputs([group(earlier)])
            members = nest.flatten(result)
            finished = [getattr(each, "flow", each) for each in map(_after, members) if each is not None]
            with control_dependencies(finished), colocate_with(self._handle):
                release = make_op("ConsumeMutexLock", lock)
            with control_dependencies([release]):
                return nest.pack_sequence_as(result, list(map(_after, members)))

    def _check_resources(self, inside: list[Operation], is_exclusive: bool) -> None:
        own = self._handle.op.attrs["shared_name"]
        uses = _USES.get(self._handle.graph)
        made = set(inside)
        handles = {each for op in inside for each in op.inputs if each.dtype is dtypes.resource and each.op not in made}
        for handle in handles:
            while handle.op.inputs and handle.op.inputs[0].dtype is dtypes.resource:
                handle = handle.op.inputs[0]
            if handle.op.type == "MutexV2" and handle.op.attrs["shared_name"] == own:
                raise ValueError("A CriticalSection cannot be executed within itself, which would never end.")
            if any(mutex != own and (alone or is_exclusive) for mutex, alone in uses.get(handle, ())):
                raise ValueError(
                    f"Another CriticalSection uses {handle.name} too, and one of the two has "
                    "exclusive_resource_access=True."
                )
            uses.setdefault(handle, []).append((own, is_exclusive))


def _earlier_ops(inside: list[Operation], lock: Operation) -> list[Operation]:
    """The ops from before a section that it depends on, in the lock's own branch or loop."""
    sources = (source for op in inside for source in (*(each.op for each in op.inputs), *op._control_inputs))
    visible = {None, *enclosing(lock._control_context)}
    same_loop = lock._control_context and lock._control_context.loop
    return [
        op
        for op in dict.fromkeys(sources)
        if op._id < lock._id and op._control_context in visible
        if (op._control_context and op._control_context.loop) is same_loop and op.type not in ("Switch", "RefSwitch")
    ]


def _after(value: Any) -> Any:
    """`value`, once the open control dependencies have run."""
    if isinstance(value, TensorArray):
        return value.identity()
    if isinstance(value, Operation):
        return group(value)
    return None if value is None else identity(value)
