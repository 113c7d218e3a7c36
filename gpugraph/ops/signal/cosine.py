"""Discrete cosine transforms, with the conventions of SciPy."""

from __future__ import annotations

import math

from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import float32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.padding import pad
from gpugraph.ops.math import arithmetic, complex_numbers, elementary
from gpugraph.ops.math.casts import cast
from gpugraph.ops.signal.real_fourier import irfft, rfft


def last_size(x: Tensor) -> Length:
    """The size of the last axis."""
    return x.shape[-1].value or shapes.shape(x)[-1]


def _check(x: Tensor, kind: int, n: int | None, axis: int, norm: str | None) -> None:
    if axis != -1:
        raise NotImplementedError(f"Only the last axis can be transformed: axis must be -1, not {axis}.")
    if n is not None and n < 1:
        raise ValueError(f"n must be positive or None, not {n}.")
    if kind not in (1, 2, 3):
        raise ValueError(f"type must be 1, 2 or 3, not {kind}.")
    if norm not in (None, "ortho"):
        raise ValueError(f"norm must be None or 'ortho', not {norm!r}.")
    if kind == 1 and (norm or (n or x.shape[-1].value) in (0, 1)):
        raise ValueError("The transform of type 1 takes no norm, and needs at least two samples.")


def _resized(x: Tensor, length: Length, n: int) -> Tensor:
    if not isinstance(length, int):
        zeros = filling.zeros(concat([shapes.shape(x)[:-1], [arithmetic.maximum(n - length, 0)]], 0))
        result = concat([x, zeros], -1)[..., :n]
        result.set_shape(x.shape[:-1].concatenate([n]))
        return result
    return x[..., 0:n] if n <= length else pad(x, constant([[0, 0]] * (len(x.shape) - 1) + [[0, n - length]]))


def _twiddles(steps: Tensor, size: Tensor) -> Tensor:
    return 2.0 * elementary.exp(complex_numbers.complex(0.0, steps * math.pi * 0.5 / size))


def _weights(first: Tensor, others: Tensor, length: Length) -> Tensor:
    return pad(shapes.expand_dims(first, 0), [[0, length - 1]], constant_values=others)


def dct(
    input: Operand,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The cosine transform of type 1, 2 or 3 along the last axis, which is first cut or padded to `n`."""
    with name_scope(name, "dct", [input]):
        x = convert_to_tensor(input, float32)
        _check(x, type, n, axis, norm)
        length = last_size(x)
        x = x if n is None else _resized(x, length, n)
        length = last_size(x)
        size = cast(length, float32)
        if type == 1:
            return complex_numbers.real(rfft(concat([x, x[..., -2:0:-1]], -1)))
        if type == 2:
            twiddles = _twiddles(-filling.range_(size), size)
            result = complex_numbers.real(rfft(x, [2 * length])[..., :length] * twiddles)
            if norm:
                first = 0.5 * elementary.rsqrt(size)
                result *= _weights(first, first * elementary.sqrt(2.0), length)
            return result
        if norm:
            first = elementary.sqrt(size)
            x *= _weights(first, first * elementary.sqrt(0.5), length)
        else:
            x *= size
        spectrum = _twiddles(filling.range_(size), size) * complex_numbers.complex(x, 0.0)
        return irfft(spectrum, [2 * length])[..., :length]


def idct(
    input: Operand,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The inverse of `dct` of that type. Without `norm`, it is not divided by twice the length."""
    return dct(input, {2: 3, 3: 2}.get(type, type), n, axis, norm, name)
