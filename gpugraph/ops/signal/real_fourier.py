"""Fourier transforms of real signals, which keep half of the spectrum, and shifts of spectra."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import complex64, float32, int32
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value, constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import InputGradients, Ints, Length, Operand
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.joining import concat, stack, unstack
from gpugraph.ops.array.padding import pad
from gpugraph.ops.array.reordering import roll
from gpugraph.ops.math import arithmetic, complex_numbers, fourier
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.factories import Builder, documented


def _halved(length: int | None) -> int | None:
    return length and length // 2 + 1


def _result_shape(op: Operation, rank: int, is_inverse: bool) -> TensorShape:
    x, fft_length = op.inputs
    fft_length.shape.merge_with([rank])
    known = constant_value(fft_length)
    lengths = [None] * rank if known is None else known.tolist()
    if not is_inverse:
        lengths[-1] = _halved(lengths[-1])
    return x.shape.with_rank_at_least(rank)[:-rank].concatenate(lengths)


def _rfft_gradient(op: Operation, grad: Tensor) -> InputGradients:
    # The inverse counts each bin twice, for its mirror image, but for the first and, at an even length, the last.
    x, fft_length = op.inputs
    shape = shapes.shape(x)
    is_even = cast(1 - fft_length[-1] % 2, complex64)
    first, last = grad[..., 0:1], is_even * grad[..., -1:]
    unmirrored = first + last * cast(1 - 2 * (filling.range_(shape[-1]) % 2), complex64)
    size = cast(fourier.transform_size(x, 1), float32)
    return [0.5 * (irfft(grad, fft_length) * size + complex_numbers.real(unmirrored)), None]


def _rfftn_gradient(op: Operation, grad: Tensor, inverse: Builder, rank: int) -> InputGradients:
    """The adjoint of the complex transform, on a spectrum that has zeros for the half that was dropped."""
    x, fft_length = op.inputs
    spectrum = _padded(grad, fft_length, rank, is_inverse=False)
    result = complex_numbers.real(inverse(spectrum)) * cast(fourier.transform_size(spectrum, rank), float32)
    return [_padded(result, shapes.shape(x)[-rank:], rank, is_inverse=False), None]


def _irfft_gradient(op: Operation, grad: Tensor, forward: Builder, rank: int) -> InputGradients:
    x, fft_length = op.inputs
    is_odd = arithmetic.floormod(fft_length[-1], 2)
    mirrored = 2.0 * filling.ones([shapes.shape(x)[-1] - 2 + is_odd])
    counts = concat([[1.0], mirrored, filling.ones([1 - is_odd])], 0)
    scale = arithmetic.reciprocal(cast(fourier.transform_size(grad, rank), float32))
    return [forward(grad, fft_length) * cast(scale * counts, complex64), None]


def _default_lengths(x: Tensor, rank: int, is_inverse: bool) -> Tensor:
    known = x.shape[-rank:]
    if known.is_fully_defined():
        *outer, last = known.as_list()
        return convert_to_tensor([*outer, max(0, 2 * (last - 1)) if is_inverse else last], int32)
    if not is_inverse:
        return shapes.shape(x)[-rank:]
    *outer, last = unstack(shapes.shape(x)[-rank:], rank)
    return stack([*outer, arithmetic.maximum(0, 2 * (last - 1))])


def _padded(x: Tensor, fft_length: Tensor, rank: int, is_inverse: bool) -> Tensor:
    """`x` with zeros at the end of each of its last axes that is too short for the transform."""
    wanted = constant_value_as_shape(fft_length)
    if wanted.is_fully_defined() and x.shape[-rank:].is_fully_defined():
        *outer, last = wanted.as_list()
        needed = [*outer, _halved(last) if is_inverse else last]
        added = [max(size - actual, 0) for size, actual in zip(needed, x.shape[-rank:].as_list(), strict=True)]
        return pad(x, [[0, count] for count in [0] * (len(x.shape) - rank) + added]) if any(added) else x
    whole_rank, actual = shapes.rank(x), shapes.shape(x)[-rank:]
    untouched = filling.zeros([arithmetic.maximum(0, whole_rank - rank)], int32)
    if is_inverse:
        fft_length = concat([fft_length[:-1], fft_length[-1:] // 2 + 1], 0)
    after = concat([untouched, arithmetic.maximum(0, fft_length - actual)], 0)
    return pad(x, stack([filling.zeros_like(after), after], 1))


def _transform(op_type: str, rank: int, gradient: Callable[[Operation, Tensor], InputGradients], doc: str) -> Builder:
    is_inverse = op_type.startswith("I")
    source, target = (complex64, float32) if is_inverse else (float32, complex64)

    def builder(input_tensor: Operand, fft_length: Operand | None = None, name: str | None = None) -> Tensor:
        with name_scope(name, op_type.lower(), [input_tensor, fft_length]) as scope:
            x = convert_to_tensor(input_tensor, source)
            x.shape.with_rank_at_least(rank)
            lengths = (
                _default_lengths(x, rank, is_inverse) if fft_length is None else convert_to_tensor(fft_length, int32)
            )
            lengths.shape.merge_with([rank])
            is_empty = x.shape.rank is not None and 0 in x.shape.as_list()
            return make_tensor(op_type, x if is_empty else _padded(x, lengths, rank, is_inverse), lengths, name=scope)

    define(
        op_type,
        f"input: {source.name}, fft_length: int32",
        f"output: {target.name}",
        shape=lambda op: _result_shape(op, rank, is_inverse),
        grad=gradient,
    )
    return documented(builder, op_type, doc)


rfft: Builder = _transform(
    "RFFT", 1, _rfft_gradient, "The first `fft_length // 2 + 1` bins of a signal that is cut or padded to `fft_length`."
)
rfft2d: Builder = _transform(
    "RFFT2D", 2, lambda op, grad: _rfftn_gradient(op, grad, fourier.ifft2d, 2), "`rfft` over the last two axes."
)
rfft3d: Builder = _transform(
    "RFFT3D", 3, lambda op, grad: _rfftn_gradient(op, grad, fourier.ifft3d, 3), "`rfft` over the last three axes."
)
irfft: Builder = _transform(
    "IRFFT", 1, lambda op, grad: _irfft_gradient(op, grad, rfft, 1), "The inverse of `rfft`; by default of even length."
)
irfft2d: Builder = _transform(
    "IRFFT2D", 2, lambda op, grad: _irfft_gradient(op, grad, rfft2d, 2), "The inverse of `rfft2d`."
)
irfft3d: Builder = _transform(
    "IRFFT3D", 3, lambda op, grad: _irfft_gradient(op, grad, rfft3d, 3), "The inverse of `rfft3d`."
)


def _shifted(x: Operand, axes: Ints | None, direction: int, name: str | None, default_name: str) -> Tensor:
    with name_scope(name, default_name, [x]) as scope:
        signal = convert_to_tensor(x)
        axes = list(range(len(signal.shape))) if axes is None else axes

        def shift(axis: int) -> Length:
            size = signal.shape[axis].value
            return direction * ((shapes.shape(signal)[axis] if size is None else size) // 2)

        return roll(signal, [shift(axis) for axis in axes] if isinstance(axes, Sequence) else shift(axes), axes, scope)


def fftshift(x: Operand, axes: Ints | None = None, name: str | None = None) -> Tensor:
    """A spectrum rolled so that frequency zero is in the middle of each of `axes`, or of all."""
    return _shifted(x, axes, 1, name, "fftshift")


def ifftshift(x: Operand, axes: Ints | None = None, name: str | None = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _shifted(x, axes, -1, name, "ifftshift")
