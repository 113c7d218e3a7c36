"""Discrete Fourier transforms of complex tensors, over the last one, two or three axes."""

from __future__ import annotations

from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import COMPLEX, complex64
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.math import reductions
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.factories import Builder, documented


def transform_size(x: Tensor, rank: int) -> Tensor:
    """The number of elements in a transform over the last `rank` axes."""
    return reductions.reduce_prod(shapes.shape(x)[-rank:])


def _transform(op_type: str, inverse: str, rank: int, doc: str) -> Builder:
    def gradient(op: Operation, grad: Tensor) -> list[Tensor]:
        size = transform_size(grad, rank)
        scale = 1.0 / cast(size, grad.dtype.real_dtype) if op_type.startswith("I") else size
        scale = cast(scale, grad.dtype)
        return [apply_op(inverse, grad) * scale]

    def builder(input: Operand, name: str | None = None) -> Tensor:
        return apply_op(op_type, input, name=name)

    define(
        op_type,
        "input: Tcomplex",
        "output: Tcomplex",
        {"Tcomplex": one_of(COMPLEX, complex64)},
        shape=lambda op: op.inputs[0].shape.with_rank_at_least(rank),
        grad=gradient,
    )
    return documented(builder, op_type, doc)


fft = _transform("FFT", "IFFT", 1, "The Fourier transform over the last axis.")
fft2d = _transform("FFT2D", "IFFT2D", 2, "The Fourier transform over the last two axes.")
fft3d = _transform("FFT3D", "IFFT3D", 3, "The Fourier transform over the last three axes.")
ifft = _transform("IFFT", "FFT", 1, "The inverse of `fft`.")
ifft2d = _transform("IFFT2D", "FFT2D", 2, "The inverse of `fft2d`.")
ifft3d = _transform("IFFT3D", "FFT3D", 3, "The inverse of `fft3d`.")
