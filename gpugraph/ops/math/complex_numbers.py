"""Making complex numbers and taking them apart."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import COMPLEX, NUMBERS, complex64, complex128, float32, float64
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.shape_rules import broadcast_shape, unchanged_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array.filling import zeros_like
from gpugraph.ops.math.arithmetic import div_no_nan, reciprocal
from gpugraph.ops.math.factories import Broadcast, Builder, documented

_WHOLE = one_of(COMPLEX, complex64)
_PART = one_of({float32, float64}, float32)


def _complex_gradients(op: Operation, grad: Tensor) -> list[Tensor]:
    broadcast = Broadcast.of(*op.inputs)
    return [broadcast.to_x(real(grad)), broadcast.to_y(imag(grad))]


def _angle_gradient(x: Tensor, y: Tensor, grad: Tensor) -> Tensor:
    with control_dependencies([grad]):
        along, across = real(x), imag(x)
        slope = reciprocal(complex(across, along))
        return -complex(grad, constant(0, grad.dtype)) * slope


def _size_gradient(x: Tensor, y: Tensor, grad: Tensor) -> Tensor:
    return div_no_nan(complex(grad, zeros_like(grad)) * x, complex(y, zeros_like(y)))


def _define_part(op_type: str, rule: Builder, names: tuple[str, str] = ("input", "output")) -> None:
    define(
        op_type,
        f"{names[0]}: T",
        f"{names[1]}: Tout",
        {"T": _WHOLE, "Tout": _PART},
        shape=unchanged_shape,
        grad=lambda op, grad: [rule(*op.inputs, *op.outputs, grad)],
    )


define(
    "Complex",
    "real: T, imag: T",
    "out: Tout",
    {"T": _PART, "Tout": _WHOLE},
    shape=broadcast_shape,
    grad=_complex_gradients,
)
define("Conj", "input: T", "output: T", {"T": _WHOLE}, shape=unchanged_shape, grad=lambda op, grad: [conj(grad)])
_define_part("Real", lambda x, y, g: complex(g, constant(0, g.dtype)))
_define_part("Imag", lambda x, y, g: complex(constant(0, g.dtype), g))
_define_part("Angle", _angle_gradient)
_define_part("ComplexAbs", _size_gradient, ("x", "y"))


@dispatching
def complex(real: Operand, imag: Operand, name: str | None = None) -> Tensor:
    """The complex numbers with these parts."""
    real = convert_to_tensor(real, name="real")
    imag = convert_to_tensor(imag, name="imag")
    return make_tensor(
        "Complex", real, imag, Tout=complex128 if real.dtype.base_dtype is float64 else complex64, name=name
    )


@dispatching
def conj(x: Operand, name: str | None = None) -> Tensor:
    """The complex conjugate. A real tensor is its own."""
    with name_scope(name, "Conj", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        if x.dtype.base_dtype not in NUMBERS:
            raise TypeError(f"Only numbers have a conjugate, but x is of dtype {x.dtype.name}.")
        return make_tensor("Conj", x, name=scope) if x.dtype.is_complex else x


def _part(op_type: str, doc: str, of_real: Callable[[Tensor], Tensor]) -> Builder:
    def builder(input: Operand, name: str | None = None) -> Tensor:
        with name_scope(name, op_type, [input]) as scope:
            x = convert_to_tensor(input, name="input")
            return apply_op(op_type, x, Tout=x.dtype.real_dtype, name=scope) if x.dtype.is_complex else of_real(x)

    return dispatching(documented(builder, op_type, doc))


real = _part("Real", "The real part.", lambda x: x)
imag = _part("Imag", "The imaginary part.", zeros_like)
angle = _part("Angle", "The argument, from -pi to pi; as in TF, zero for any real tensor.", zeros_like)
