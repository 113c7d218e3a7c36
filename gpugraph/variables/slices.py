"""Where a part of a partitioned variable lies in the whole."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpugraph.formats import protos
from gpugraph.framework.graph_io.collection_protos import prepend_name_scope, strip_name_scope


class SaveSliceInfo:
    """Makes a Saver store a variable as a slice of a larger one."""

    def __init__(
        self,
        full_name: str | None = None,
        full_shape: Sequence[int] | None = None,
        var_offset: Sequence[int] | None = None,
        var_shape: Sequence[int] | None = None,
        save_slice_info_def: protos.SaveSliceInfoDef | None = None,
        import_scope: str | None = None,
    ) -> None:
        if (stored := save_slice_info_def) is not None:
            full_name = prepend_name_scope(stored.full_name, import_scope)
            full_shape, var_offset, var_shape = stored.full_shape, stored.var_offset, stored.var_shape
        self.full_name = full_name or ""
        self.full_shape = list(full_shape or ())
        self.var_offset = list(var_offset or ())
        self.var_shape = list(var_shape or ())

    @property
    def spec(self) -> str:
        """The slice as the save and restore ops take it."""
        extents = ":".join(f"{start},{size}" for start, size in zip(self.var_offset, self.var_shape, strict=True))
        return " ".join([*map(str, self.full_shape), extents])

    def to_proto(self, export_scope: str | None = None) -> protos.SaveSliceInfoDef | None:
        """This as a message, with its name relative to `export_scope`; None if it lies outside that."""
        if export_scope and not self.full_name.startswith(export_scope):
            return None
        return protos.SaveSliceInfoDef(
            full_name=strip_name_scope(self.full_name, export_scope),
            full_shape=self.full_shape,
            var_offset=self.var_offset,
            var_shape=self.var_shape,
        )


class PartitionInfo(NamedTuple):
    """What an initializer is told of the whole variable when it makes one part."""

    full_shape: list[int]
    var_offset: list[int]

    def single_slice_dim(self, shape: Sequence[int]) -> int | None:
        """The one axis along which a part of this shape is smaller than the whole, or None."""
        cut = [axis for axis, (part, whole) in enumerate(zip(shape, self.full_shape, strict=True)) if part != whole]
        if len(cut) > 1:
            raise ValueError(f"A part of shape {shape} is cut from {self.full_shape} along more than one axis.")
        return cut[0] if cut else None

    def single_offset(self, shape: Sequence[int]) -> int:
        """Where a part of this shape starts along that axis."""
        axis = self.single_slice_dim(shape)
        return 0 if axis is None else self.var_offset[axis]
