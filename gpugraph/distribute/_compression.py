"""The forms in which gradients travel."""

from __future__ import annotations

from typing import Any, Protocol

from gpugraph.framework.dtypes import DType, float16
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.math.casts import cast


class Compressor(Protocol):
    """Turns a tensor into the one that travels, and back with the help of a context of its own."""

    def compress(self, tensor: Tensor) -> tuple[Tensor, Any]: ...
    def decompress(self, tensor: Tensor, ctx: Any) -> Tensor: ...


class _Unchanged:
    @staticmethod
    def compress(tensor: Tensor) -> tuple[Tensor, None]:
        return tensor, None

    @staticmethod
    def decompress(tensor: Tensor, ctx: None) -> Tensor:
        return tensor


class _Halved:
    @staticmethod
    def compress(tensor: Tensor) -> tuple[Tensor, DType]:
        return cast(tensor, float16) if tensor.dtype.is_floating else tensor, tensor.dtype.base_dtype

    @staticmethod
    def decompress(tensor: Tensor, ctx: DType) -> Tensor:
        return cast(tensor, ctx)


class Compression:
    """The values of `compression`: `none`, and `fp16`, which sends and adds floats as float16."""

    none = _Unchanged
    fp16 = _Halved
