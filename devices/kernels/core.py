"""The kernels that the lowering itself relies on: feeds, copies, branches and variables."""

from __future__ import annotations

from typing import NoReturn

import numpy as np

from .registry import Need, kernel, shape_text
from .storage import Storage
from .xp import Array, Namespace


@kernel("Identity", view=True, forwards=True, is_internal=True)
def identity(xp: Namespace, x: Array) -> Array:
    return x


@kernel("IdentityN", view=True, forwards=True)
def identity_n(xp: Namespace, *values: Array) -> tuple[Array, ...]:
    return values


@kernel("Copy", is_internal=True)
def copy(xp: Namespace, x: Array) -> Array:
    return x.copy()


@kernel("NoOp")
def no_op(xp: Namespace) -> None:
    pass


@kernel("Placeholder", needs=(Need.NODE,), opaque=True)
def unfed_placeholder(xp: Namespace, *, node: str, dtype: np.dtype, shape: tuple[int | None, ...] | None) -> NoReturn:
    shaped = f" and shape {shape_text('?' if size is None else size for size in shape)}" if shape else ""
    name = "string" if dtype.kind == "O" else dtype.name
    raise ValueError(
        f"This run needs the placeholder '{node}', of dtype {name}{shaped}. You must feed a value in feed_dict."
    )


@kernel("Merge", view=True, forwards=True, takes_absent=True, opaque=True, unrolls=True)
def merge(xp: Namespace, *branches: Array | None) -> Array:
    return next(value for value in branches if value is not None)


@kernel("MergeIndex", is_internal=True, shape_only=True, host_outputs=True, opaque=True, unrolls=True)
def merge_index(xp: Namespace, *branches: Array | None) -> np.ndarray:
    return np.array([value is not None for value in branches].index(True), np.int32)


@kernel("Read", needs=(Need.VARIABLE,), view=True)
def read(xp: Namespace, *, variable: Storage) -> Array:
    return variable.read()


@kernel("IsVariableInitialized", needs=(Need.VARIABLE,), host_outputs=True, opaque=True)
def is_variable_initialized(xp: Namespace, *, variable: Storage) -> np.ndarray:
    return np.array(variable.array is not None)


@kernel("Assign", needs=(Need.VARIABLE,))
def assign(xp: Namespace, value: Array, *, variable: Storage, validate_shape: bool = False) -> None:
    current = variable.array
    if current is not None and current.shape == value.shape:
        current[...] = value
        return
    if validate_shape and current is not None:
        raise ValueError(
            f"An assignment cannot change the shape of variable '{variable.name}': "
            f"lhs shape= {shape_text(current.shape)} rhs shape= {shape_text(value.shape)}"
        )
    variable.replace(value.copy())
