"""Kernels that work element by element: arithmetic, elementary functions, comparisons, logic and casts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import zip_longest

import numpy as np

from ...ir.dtypes import is_half
from ...support.sizes import broadcast_shapes
from ..host.blocks import in_blocks
from ..registry import kernel, shape_text
from ..xp import Array, Namespace, Operand


def broadcast_shape(a: Sequence[int], b: Sequence[int]) -> tuple[int, ...]:
    """The shape that two shapes broadcast to."""
    try:
        return broadcast_shapes(a, b)
    except ValueError:
        raise ValueError(f"Incompatible shapes: {shape_text(a)} vs. {shape_text(b)}") from None


def binary(*ops: str) -> Callable[[Callable[..., Array]], None]:
    """Register a kernel of two inputs that broadcast, with TF's message for shapes that do not."""

    def register(function: Callable[..., Array]) -> None:
        @kernel(*ops)
        def checked(xp: Namespace, x: Array, y: Array) -> Array:
            try:
                return function(xp, x, y)
            except ValueError:
                broadcast_shape(x.shape, y.shape)
                raise

    return register


def conjugated(xp: Namespace, x: Array) -> Array:
    """The conjugate of a complex array; any other as it is."""
    return xp.conj(x) if x.dtype.kind == "c" else x


def sum_dtype(dtype: np.dtype) -> np.dtype:
    """The dtype that sums are kept in: float32 for a 16-bit float."""
    return np.dtype(np.float32) if is_half(dtype) else dtype


def widened(x: Array) -> Array:
    """`x` in the dtype that its sums are kept in."""
    return as_dtype(x, sum_dtype(x.dtype))


def as_dtype(x: Array, dtype: np.dtype) -> Array:
    """`x` in `dtype`, with no copy if it is already."""
    return x if x.dtype == dtype else x.astype(dtype)


def flushed(xp: Namespace, x: Array) -> Array:
    """`x` without denormals. Arithmetic flushes them, but selecting an element or changing its sign does not."""
    return xp.flush(x) if x.dtype.kind == "f" else x


def truncated_quotient(xp: Namespace, x: Array, y: Operand) -> Array:
    """The quotient of integers, rounded towards zero."""
    return (x - xp.fmod(x, y)) // y


# NumPy may call the C library for each element of these, which takes long enough to share among threads.
_SLOW_UFUNCS = {"expm1", "log1p", "tan", "sinh", "cosh", "arctan2"} | {
    f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}
_SLOW_IF_COMPLEX = {"exp", "log", "sin", "cos", "tanh"}


def _ufunc(name: str) -> Callable[..., Array]:
    def plain(xp: Namespace, *operands: Array) -> Array:
        return getattr(xp, name)(*operands)

    shared = in_blocks(plain)
    if name in _SLOW_UFUNCS:
        return shared
    if name in _SLOW_IF_COMPLEX:
        return lambda xp, x: (shared if x.dtype.kind == "c" else plain)(xp, x)
    return plain


_UNARY_UFUNCS = {
    **{op: op.lower() for op in ("Abs", "Square", "Exp", "Expm1", "Log", "Log1p", "Floor", "Ceil", "Rint")},
    **{op: op.lower() for op in ("Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh", "IsNan", "IsInf", "IsFinite")},
    **{op: "arc" + op[1:] for op in ("Asin", "Acos", "Atan", "Asinh", "Acosh", "Atanh")},
    **{"Conj": "conj", "ComplexAbs": "abs", "Invert": "invert"},
    "LogicalNot": "logical_not",
}
_BINARY_UFUNCS = {
    **{"AddV2": "add", "Sub": "subtract", "Mul": "multiply", "Atan2": "arctan2"},
    **{"Less": "less", "LessEqual": "less_equal", "Greater": "greater", "GreaterEqual": "greater_equal"},
    **{"BitwiseAnd": "bitwise_and", "BitwiseOr": "bitwise_or", "BitwiseXor": "bitwise_xor"},
    **{"LogicalAnd": "logical_and", "LogicalOr": "logical_or"},
}
for _op, _name in _UNARY_UFUNCS.items():
    kernel(_op)(_ufunc(_name))
for _op, _name in _BINARY_UFUNCS.items():
    binary(_op)(_ufunc(_name))


@binary("Add")
def add(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.asarray(x + y, object) if x.dtype == object else x + y


def _divisor(xp: Namespace, y: Array) -> Array:
    """`y`, checked to hold no integer zero."""
    is_usable = y != 0
    xp.require(is_usable, y, lambda position, value: "Integer division by zero")
    return xp.where(is_usable, y, 1)


@binary("RealDiv", "Div", "TruncateDiv")
def divide(xp: Namespace, x: Array, y: Array) -> Array:
    return truncated_quotient(xp, x, _divisor(xp, y)) if x.dtype.kind in "iu" else x / y


@binary("FloorDiv")
def floor_divide(xp: Namespace, x: Array, y: Array) -> Array:
    # TF rounds the quotient before the floor: 1 // 0.1 is 10, where NumPy gives 9.
    return xp.floor(x / y) if x.dtype.kind == "f" else x // _divisor(xp, y)


@binary("FloorMod")
def floor_mod(xp: Namespace, x: Array, y: Array) -> Array:
    if x.dtype.kind != "f":
        return x % _divisor(xp, y)
    rest = xp.fmod(x, y)
    return xp.where((rest != 0) & ((rest < 0) != (y < 0)), rest + y, rest)


@binary("Mod", "TruncateMod")
def truncated_mod(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.fmod(x, y if x.dtype.kind == "f" else _divisor(xp, y))


@binary("Pow")
def power(xp: Namespace, x: Array, y: Array) -> Array:
    if x.dtype.kind == "i":
        xp.require(
            y >= 0, y, lambda position, value: "An integer has no negative integer powers. Cast the base to a float."
        )
        y = xp.maximum(y, 0)
    elif x.dtype == np.float32 and x.size == y.size == 1:
        # On some CPUs NumPy's float32 power is a unit off, which a bias correction's `1 - decay**step` magnifies.
        return xp.power(x.astype(np.float64), y.astype(np.float64)).astype(np.float32)
    return xp.power(x, y)


@binary("SquaredDifference")
def squared_difference(xp: Namespace, x: Array, y: Array) -> Array:
    difference = x - y
    return difference * conjugated(xp, difference)


def _zero_with(xp: Namespace, deciding: Array, value: Array) -> Array:
    return xp.where(deciding == 0, 0, value)


binary("DivNoNan")(lambda xp, x, y: _zero_with(xp, y, x / y))
binary("MulNoNan")(lambda xp, x, y: _zero_with(xp, y, x * y))
binary("Xlogy")(lambda xp, x, y: _zero_with(xp, x, x * xp.log(y)))
binary("Xdivy")(lambda xp, x, y: _zero_with(xp, x, x / y))


def larger(xp: Namespace, x: Array, y: Operand) -> Array:
    """TF's maximum, which is `x` unless `y` is larger: a NaN in `x` comes through, and one in `y` does not."""
    return flushed(xp, xp.where(x < y, y, x))


def smaller(xp: Namespace, x: Array, y: Operand) -> Array:
    """TF's minimum, in the manner of `larger`."""
    return flushed(xp, xp.where(x > y, y, x))


binary("Maximum")(larger)
binary("Minimum")(smaller)

kernel("Neg")(lambda xp, x: flushed(xp, -x))
kernel("Reciprocal", "Inv")(lambda xp, x: 1 / x)
kernel("Rsqrt")(lambda xp, x: 1 / xp.sqrt(x))
kernel("Sigmoid")(lambda xp, x: as_dtype(1 / (1 + xp.exp(-widened(x))), x.dtype))
# Unlike Rint, it takes a small negative number to +0.
kernel("Round")(lambda xp, x: xp.where(x == 0, x * 0, xp.rint(x) + 0) if x.dtype.kind == "f" else x.copy())

binary("TanhGrad")(lambda xp, y, dy: dy * (1 - y * y))
binary("SigmoidGrad")(lambda xp, y, dy: dy * y * (1 - y))
# These three give 0 for a gradient of 0 even where the result is not finite, so an unused branch leaks no NaN.
binary("SqrtGrad")(lambda xp, y, dy: _zero_with(xp, dy, 0.5 * dy / conjugated(xp, y)))
binary("RsqrtGrad")(lambda xp, y, dy: _zero_with(xp, dy, -0.5 * dy * conjugated(xp, y * y * y)))
binary("ReciprocalGrad", "InvGrad")(lambda xp, y, dy: _zero_with(xp, dy, -dy * conjugated(xp, y * y)))


def _shift_count(xp: Namespace, y: Array) -> Array:
    return xp.minimum(xp.maximum(y, 0), 8 * y.dtype.itemsize - 1)


binary("LeftShift")(lambda xp, x, y: x << _shift_count(xp, y))
binary("RightShift")(lambda xp, x, y: x >> _shift_count(xp, y))

kernel("Real", view=True)(lambda xp, x: x.real)
kernel("Imag", view=True)(lambda xp, x: x.imag)
kernel("Angle")(in_blocks(lambda xp, x: xp.arctan2(x.imag, x.real)))


def complex_from_parts(xp: Namespace, real: Array, imag: Array) -> Array:
    result = xp.empty(broadcast_shape(real.shape, imag.shape), np.result_type(real.dtype, np.complex64))
    result.real = real
    result.imag = imag
    return result


binary("Complex")(complex_from_parts)


@in_blocks
def _complex_root(xp: Namespace, z: Array) -> Array:
    """Of complex64, by the half-angle formulas in float64, which are several times quicker than the C library."""
    real, imag = z.real.astype(np.float64), z.imag.astype(np.float64)
    major = xp.sqrt((xp.sqrt(real * real + imag * imag) + abs(real)) / 2)
    minor = imag / (2 * major)  # it has the sign of `imag`, even of a zero
    is_left = real < 0
    parts = xp.where(is_left, abs(minor), major), xp.where(is_left, xp.where(1 / minor < 0, -major, major), minor)
    root = complex_from_parts(xp, *(each.astype(np.float32) for each in parts))
    is_regular = (major > 0) & (major < np.inf)
    return root if is_regular.all() else xp.where(is_regular, root, xp.sqrt(z))


@kernel("Sqrt")
def square_root(xp: Namespace, x: Array) -> Array:
    return _complex_root(xp, x) if x.dtype == np.complex64 and isinstance(x, np.ndarray) else xp.sqrt(x)


@kernel("Sign")
def sign(xp: Namespace, x: Array) -> Array:
    if x.dtype.kind == "c":
        size = abs(x)
        return _zero_with(xp, x, complex_from_parts(xp, x.real / size, x.imag / size))
    return (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)  # 0 for NaN, as in TF


def _equality(is_negated: bool) -> Callable[..., Array]:
    def compare(xp: Namespace, x: Array, y: Array, *, incompatible_shape_error: bool = True) -> Array:
        try:
            return xp.not_equal(x, y) if is_negated else xp.equal(x, y)
        except ValueError:
            if incompatible_shape_error:
                broadcast_shape(x.shape, y.shape)
            return xp.full((), is_negated)

    return compare


kernel("Equal")(_equality(is_negated=False))
kernel("NotEqual")(_equality(is_negated=True))


@kernel("AddN", view=True)
def add_n(xp: Namespace, first: Array, *rest: Array) -> Array:
    total = first
    for index, each in enumerate(rest, 1):
        if each.shape != first.shape:
            raise ValueError(
                f"AddN does not broadcast, but input 0 has shape {shape_text(first.shape)} and input {index} has shape "
                f"{shape_text(each.shape)}"
            )
        total = total + each
    return total


_MANTISSA_BITS = {"bfloat16": 7, "float16": 10, "float32": 23, "float64": 52}


@kernel("Cast")
def cast(xp: Namespace, x: Array, *, DstT: np.dtype, Truncate: bool = False) -> Array:
    if Truncate and (dropped := _MANTISSA_BITS.get(x.dtype.name, 0) - _MANTISSA_BITS.get(DstT.name, 52)) > 0:
        bits = x.copy().view(f"i{x.itemsize}")
        x = xp.where(x != x, x, (bits >> dropped << dropped).view(x.dtype))
    if (x.dtype == object) != (DstT.kind == "O"):
        source, target = ("string" if each.kind == "O" else each.name for each in (x.dtype, DstT))
        raise NotImplementedError(f"Cast {source} to {target} is not supported")
    return (x.real if x.dtype.kind == "c" and DstT.kind != "c" else x).astype(DstT)


@kernel("BroadcastGradientArgs", host_inputs=("s0", "s1"), host_outputs=True)
def broadcast_gradient_args(xp: Namespace, s0: np.ndarray, s1: np.ndarray) -> list[np.ndarray]:
    a = s0.tolist()
    b = s1.tolist()
    if a == b:
        return [np.zeros(0, s0.dtype), np.zeros(0, s0.dtype)]
    broadcast_shape(a, b)
    pairs = list(zip_longest(a[::-1], b[::-1], fillvalue=1))[::-1]
    return [np.array([axis for axis, pair in enumerate(pairs) if pair[side] == 1], s0.dtype) for side in (0, 1)]


@kernel("ClipByValue")
def clip_by_value(xp: Namespace, x: Array, low: Array, high: Array) -> Array:
    if low.shape not in ((), x.shape) or high.shape not in ((), x.shape):
        raise ValueError("Each bound of the clip needs the input's shape, unless it is a scalar.")
    return larger(xp, smaller(xp, x, high), low)
