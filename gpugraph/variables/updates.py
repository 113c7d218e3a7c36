"""The methods by which a variable is changed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.tensor import OPERATORS, Tensor, TensorLike
from gpugraph.framework.types import Index, Operand
from gpugraph.ops.state import assignments, scatter


def _by_rows(op_type: str, doc: str) -> Callable[..., Tensor]:
    def method(
        self: TensorLike, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None
    ) -> Tensor:
        if not isinstance(sparse_delta, IndexedSlices):
            raise TypeError(f"sparse_delta is not IndexedSlices: {sparse_delta}")
        return assignments.update(
            op_type, self, sparse_delta.indices, sparse_delta.values, use_locking=use_locking, name=name
        )

    method.__doc__ = f"{doc} the rows that an IndexedSlices names."
    return method


def _by_index_vectors(op_type: str, doc: str) -> Callable[..., Tensor]:
    def method(self: TensorLike, indices: Operand, updates: Operand, name: str | None = None) -> Tensor:
        return assignments.update(op_type, self, indices, updates, use_locking=True, name=name)

    method.__doc__ = f"{doc} the slices that index vectors pick."
    return method


class Updatable(TensorLike):
    """Each method adds an op that changes the variable when it runs, and gives the new value."""

    def assign(
        self, value: Operand, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Set the value. Without `read_value`, gives the op."""
        return assignments.update("Assign", self, value, use_locking=use_locking, name=name, read=read_value)

    def assign_add(
        self, delta: Operand, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Add `delta`. Without `read_value`, gives the op."""
        return assignments.update("AssignAdd", self, delta, use_locking=use_locking, name=name, read=read_value)

    def assign_sub(
        self, delta: Operand, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Subtract `delta`. Without `read_value`, gives the op."""
        return assignments.update("AssignSub", self, delta, use_locking=use_locking, name=name, read=read_value)

    def count_up_to(self, limit: int) -> Tensor:
        """Add one and give the old value. Running it at `limit` is an OutOfRangeError."""
        return assignments.count_up_to(self, limit)

    def batch_scatter_update(
        self, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None
    ) -> Tensor:
        """Set, in each batch, the rows that an IndexedSlices names."""
        return scatter.batch_scatter_update(self, sparse_delta.indices, sparse_delta.values, use_locking, name)

    scatter_update = _by_rows("ScatterUpdate", "Set")
    scatter_add = _by_rows("ScatterAdd", "Add to")
    scatter_sub = _by_rows("ScatterSub", "Subtract from")
    scatter_mul = _by_rows("ScatterMul", "Multiply")
    scatter_div = _by_rows("ScatterDiv", "Divide")
    scatter_min = _by_rows("ScatterMin", "Lower")
    scatter_max = _by_rows("ScatterMax", "Raise")
    scatter_nd_update = _by_index_vectors("ScatterNdUpdate", "Set")
    scatter_nd_add = _by_index_vectors("ScatterNdAdd", "Add to")
    scatter_nd_sub = _by_index_vectors("ScatterNdSub", "Subtract from")

    def __getitem__(self, key: Index) -> Tensor:
        """A slice of the value, whose `assign(value)` sets that part of the variable."""
        sliced = OPERATORS["getitem"](self._as_tensor(), key)

        def assign(val: Operand, name: str | None = None) -> Tensor:
            if sliced.op.type != "StridedSlice":
                raise ValueError("Sliced assignment takes integers and slices, not a mask.")
            masks = {attr: value for attr, value in sliced.op.attrs.items() if attr.endswith("_mask")}
            name = name or f"{sliced.op.name}/_assign"
            return assignments.update("StridedSliceAssign", self, *sliced.op.inputs[1:], val, name=name, **masks)

        vars(sliced)["assign"] = assign
        return sliced
