"""What a layer asks of its inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from gpugraph.framework import nest
from gpugraph.framework.dtypes import as_dtype
from gpugraph.framework.tensor import TensorLike
from gpugraph.framework.tensor_shape import as_shape
from gpugraph.framework.types import DTypeLike, ShapeLike
from gpugraph.networks.types import Nested


class InputSpec:
    """What a layer asks of an input: `ndim` is its rank, and `axes` maps axes to their sizes."""

    def __init__(
        self,
        dtype: DTypeLike | None = None,
        shape: ShapeLike = None,
        ndim: int | None = None,
        max_ndim: int | None = None,
        min_ndim: int | None = None,
        axes: Mapping[int, int] | None = None,
    ) -> None:
        self.dtype = None if dtype is None else as_dtype(dtype).name
        self.shape = shape
        self.ndim = ndim if shape is None else as_shape(shape).rank
        self.max_ndim = max_ndim
        self.min_ndim = min_ndim
        try:
            self.axes = {int(axis): size for axis, size in (axes or {}).items()}  # JSON makes strings of the keys
        except (TypeError, ValueError):
            raise TypeError(f"The keys of `axes` must be integers: {axes!r}") from None
        most = self.max_ndim if self.ndim is None else self.ndim
        if most is not None and any(axis >= most for axis in self.axes):
            raise ValueError(f"Axis {max(self.axes)} is too large for an input of at most {most} axes.")

    def get_config(self) -> dict[str, Any]:
        """The arguments from which `from_config` makes an equal spec."""
        return {name: getattr(self, name) for name in ("dtype", "shape", "ndim", "max_ndim", "min_ndim", "axes")}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> InputSpec:
        """The spec that `get_config` described."""
        return cls(**config)

    def __repr__(self) -> str:
        return f"InputSpec({', '.join(f'{name}={value}' for name, value in self.get_config().items() if value)})"

    def _unmet_by(self, x: TensorLike) -> str | None:
        rank = x.shape.rank
        if rank is None:
            if (self.ndim, self.min_ndim, self.max_ndim) != (None, None, None):
                return "the layer needs to know the input's rank, which is unknown"
        elif self.ndim not in (None, rank):
            return f"expected ndim={self.ndim}, found ndim={rank}"
        elif self.min_ndim is not None and rank < self.min_ndim:
            return f"expected min_ndim={self.min_ndim}, found ndim={rank}"
        elif self.max_ndim is not None and rank > self.max_ndim:
            return f"expected max_ndim={self.max_ndim}, found ndim={rank}"
        if self.dtype is not None and x.dtype.base_dtype != as_dtype(self.dtype):
            return f"expected dtype={as_dtype(self.dtype).name}, found dtype={x.dtype.name}"
        for axis, size in self.axes.items():
            if not x.shape[axis].is_compatible_with(size):
                return f"the layer needs axis {axis} to have value {size}"
        return None if x.shape.is_compatible_with(self.shape) else f"expected shape={self.shape}"


def assert_input_compatibility(
    input_spec: InputSpec | Sequence[InputSpec | None] | None, inputs: Nested, layer_name: str
) -> None:
    """Raise ValueError unless each input meets its spec."""
    if not input_spec:
        return
    specs = nest.flatten(input_spec)
    leaves = nest.flatten(inputs)
    if len(specs) != len(leaves):
        raise ValueError(f"Layer {layer_name} expects {len(specs)} inputs, but it received {len(leaves)}.")
    for index, (spec, x) in enumerate(zip(specs, leaves, strict=True)):
        unmet = None if spec is None else spec._unmet_by(x)
        if unmet:
            raise ValueError(
                f"Input {index} of layer {layer_name} is incompatible with the layer: {unmet}. "
                f"Full shape received: {x.shape}"
            )
