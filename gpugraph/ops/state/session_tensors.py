"""Tensors that a Session keeps from one run to another, under a handle."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from gpugraph.devices.kernels.registry import Need, host_kernel
from gpugraph.devices.kernels.resources import Resources
from gpugraph.devices.kernels.xp import Namespace
from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dtypes import ANY
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike

_RULES: dict[str, Any] = {"grad": NOT_DIFFERENTIABLE, "stateful": True}
define("GetSessionHandle", "value: T", "handle: string", {"T": ANY}, shape=scalar_shape, **_RULES)
define("GetSessionTensor", "handle: string", "value: dtype", {"dtype": ANY}, **_RULES)
define("DeleteSessionTensor", "handle: string", **_RULES)


class Store(dict[bytes, np.ndarray]):
    """One Session's tensors, by handle."""

    def __init__(self) -> None:
        self.numbers = itertools.count()

    def __missing__(self, handle: bytes) -> np.ndarray:
        raise ValueError(f"The Session keeps no tensor with the handle {handle!r}.")

    def remove(self, handle: bytes) -> None:
        if self.pop(handle, None) is None:
            self.__missing__(handle)


def store_in(resources: Resources) -> Store:
    """A Session's store."""
    return resources.find_or_make(Store, Store)


@host_kernel("GetSessionHandle", needs=(Need.RESOURCES, Need.NODE))
def _keep(xp: Namespace, value: np.ndarray, *, resources: Resources, node: str) -> bytes:
    store = store_in(resources)
    handle = f"{node};{next(store.numbers)};/job:localhost/replica:0/task:0/device:CPU:0".encode()
    store[handle] = value.copy()
    return handle


@host_kernel("GetSessionTensor", needs=(Need.RESOURCES,))
def _read(xp: Namespace, handle: np.ndarray, *, resources: Resources, dtype: np.dtype) -> np.ndarray:
    value = store_in(resources)[handle.item()]
    if value.dtype != dtype:
        raise ValueError(f"The tensor with the handle {handle.item()!r} is {value.dtype}, not {dtype}.")
    return value.copy()


@host_kernel("DeleteSessionTensor", needs=(Need.RESOURCES,))
def _delete(xp: Namespace, handle: np.ndarray, *, resources: Resources) -> None:
    store_in(resources).remove(handle.item())


class TensorHandle:
    """What fetching `get_session_handle` gives. The Session drops the tensor when this is collected."""

    def __init__(self, handle: bytes, store: Store) -> None:
        self._key = handle
        self._store = store
        self._is_owner = True

    @property
    def handle(self) -> str:
        """The text to feed to `get_session_tensor`'s placeholder."""
        return self._key.decode()

    def eval(self) -> Any:
        """The tensor's value."""
        return self.__array__()[()]

    def delete(self) -> None:
        """Drop the tensor now."""
        self._is_owner = False
        self._store.remove(self._key)

    def get_raw_handle(self) -> str:
        """The handle, whose tensor then stays until `delete_session_tensor` drops it."""
        self._is_owner = False
        return self.handle

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._store[self._key], dtype)  # so that it can be fed in place of its value

    def __str__(self) -> str:
        return self.handle

    def __del__(self) -> None:
        if self._is_owner:
            self._store.pop(self._key, None)


def get_session_handle(data: Tensor, name: str | None = None) -> Tensor:
    """A tensor whose fetch makes the Session keep the value of `data`, and gives a TensorHandle for it."""
    if not isinstance(data, Tensor):
        raise TypeError(f"`data` must be a Tensor, not {data!r}.")
    with colocate_with(data):
        return make_tensor("GetSessionHandle", data, name=name)


def get_session_tensor(handle: str, dtype: DTypeLike, name: str | None = None) -> tuple[Tensor, Tensor]:
    """A placeholder for a handle such as `handle`, and the tensor that is kept under what it is fed."""
    holder = make_tensor("Placeholder", dtype=dtypes.string)
    return holder, make_tensor("GetSessionTensor", holder, dtype=dtype, name=name)


def delete_session_tensor(handle: str, name: str | None = None) -> tuple[Tensor, Operation]:
    """A placeholder for a handle such as `handle`, and the op that drops the tensor kept under what it is fed."""
    holder = make_tensor("Placeholder", dtype=dtypes.string)
    return holder, apply_op("DeleteSessionTensor", holder, name=name)
