"""What a branch becomes when it is predicated: its kernels always run, and have an effect only if a scalar is true.

`op` names the kernel that each of these stands for. See passes/predication.py.
"""

from __future__ import annotations

from typing import Any, cast

from ..core import assign
from ..registry import KERNELS, Need, kernel
from ..storage import Storage
from ..xp import Array, Describe, Namespace


class _Predicated:
    """An `xp` whose checks pass, and whose scatters change nothing, unless `holds` is true."""

    def __init__(self, xp: Namespace, holds: Array) -> None:
        self._xp = xp
        self._holds = holds.reshape(())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._xp, name)

    def require(self, ok: Array, values: Array, describe: Describe) -> None:
        self._xp.require(ok | ~self._holds, values, describe)

    def scatter_add(self, target: Array, rows: Array, updates: Array) -> None:
        nothing = -0.0 if target.dtype.kind == "f" else 0  # adding +0 would change a -0
        self._xp.scatter_add(target, rows, self._xp.where(self._holds, updates, nothing))

    def scatter_set(self, target: Array, rows: Array, updates: Array) -> None:
        self._xp.scatter_set(target, rows, self._xp.where(self._holds, updates, self._xp.take(target, rows, axis=0)))

    def scatter_distinct(self, target: Array, rows: Array, updates: Array) -> None:
        self._xp.scatter_distinct(target, self._xp.where(self._holds, rows, -1), updates)


@kernel("PredicatedIndexing")
@kernel("PredicatedIndexingWithSizes", host_inputs=(-1,))
def predicated_indexing(xp: Namespace, holds: Array, *inputs: Array, op: str, **attrs: Any) -> Array | None:
    """For a kernel that checks indices, and that changes variables only by scatters."""
    return KERNELS[op].bind(cast(Namespace, _Predicated(xp, holds)), attrs)(*inputs)


@kernel("PredicatedUpdate")
def predicated_update(
    xp: Namespace, holds: Array, *inputs: Array, op: str, variables: tuple[int, ...], **attrs: Any
) -> None:
    """For a kernel that updates the whole of its inputs at the positions `variables`. Fusion removes the copies."""
    drafts = [each.copy() if position in variables else each for position, each in enumerate(inputs)]
    KERNELS[op].bind(xp, attrs)(*drafts)
    for position in variables:
        inputs[position][...] = xp.where(holds.reshape(()), drafts[position], inputs[position])


@kernel("PredicatedAssign", needs=(Need.VARIABLE,))
def predicated_assign(
    xp: Namespace, holds: Array, value: Array, *, variable: Storage, validate_shape: bool = False
) -> None:
    current = variable.array
    if current is not None and current.shape == value.shape:
        current[...] = xp.where(holds.reshape(()), value, current)
    elif holds:
        assign(xp, value, variable=variable, validate_shape=validate_shape)


@kernel("PredicatedMerge")
def predicated_merge(xp: Namespace, holds: Array, if_true: Array, if_false: Array) -> Array:
    if if_true.shape == if_false.shape:
        return xp.where(holds.reshape(()), if_true, if_false)
    return (if_true if holds else if_false).copy()
