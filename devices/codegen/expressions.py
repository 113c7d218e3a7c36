"""The scalar operations of fused loops, as text that is both C and CUDA C. Only this table and numbers enter source."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from ..ir.dtypes import is_half
from .trace import Scalar


class _CTypes(dict[np.dtype, str]):
    """16-bit floats are stored as their bits. They are no keys, since bfloat16's library is slow to import."""

    def __contains__(self, dtype: object) -> bool:
        return super().__contains__(dtype) or (isinstance(dtype, np.dtype) and is_half(dtype))

    def __missing__(self, dtype: np.dtype) -> str:
        if not is_half(dtype):
            raise KeyError(dtype)
        return "unsigned short"


C_TYPES = _CTypes(
    (np.dtype(dtype), name)
    for dtype, name in {
        "bool": "unsigned char",
        "int8": "signed char",
        "uint8": "unsigned char",
        "int16": "short",
        "uint16": "unsigned short",
        "int32": "int",
        "uint32": "unsigned",
        "int64": "long long",
        "uint64": "unsigned long long",
        "float32": "float",
        "float64": "double",
    }.items()
)

# Each reduction, with the operation that combines two of its elements. The last two pass over NaN.
REDUCTIONS = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum", "nanmax": "fmax", "nanmin": "fmin"}

_LIBM = {
    name: name for name in ["exp", "expm1", "log", "log1p", "log2", "sin", "cos", "tan", "sinh", "cosh", "tanh", "erf"]
} | {f"arc{name}": f"a{name}" for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]}
COSTLY = frozenset({*_LIBM, "power", "arctan2", "fmod", "remainder"})

_COMPARISONS = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
_BITWISE = {"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"}
_ARITHMETIC = {"add": "+", "subtract": "-", "multiply": "*"}
_SIGNS_DIFFER = "(({0} < 0) != ({1} < 0))"

# By NumPy's name, then by the kinds of dtype that the last argument may have. {f} is libm's suffix for float32.
# Integer division never traps, and comparisons keep NaN as NumPy does.
_TEMPLATES: dict[str, dict[str, str]] = {
    **{name: {"f": function + "{f}({0})"} for name, function in _LIBM.items()},
    **{name: {"f": name + "{f}({0})"} for name in ("sqrt", "floor", "ceil", "rint", "trunc")},
    **{name: {"biuf": f"{{0}} {sign} {{1}}"} for name, sign in _COMPARISONS.items()},
    **{name: {"biu": f"{{0}} {sign} {{1}}"} for name, sign in _BITWISE.items()},
    **{name: {"iuf": f"{{0}} {sign} {{1}}"} for name, sign in _ARITHMETIC.items()},
    "copy": {"biuf": "{0}"},  # also a cast
    "where": {"biuf": "{0} ? {1} : {2}"},
    "flush": {"f": "FLUSHED({0})"},  # each generator's prelude defines it
    "philox_word": {"u": "philox_word({0}, {1}, {2}, {3})"},  # only a GPU's does
    "divide": {"f": "{0} / {1}"},
    "reciprocal": {"f": "1 / {0}"},
    "negative": {"iuf": "-{0}"},
    "square": {"iuf": "{0} * {0}"},
    "absolute": {"f": "fabs{f}({0})", "i": "{0} < 0 ? -{0} : {0}", "u": "{0}"},
    "sign": {"iuf": "{0} > 0 ? 1 : {0} < 0 ? -1 : {0} == 0 ? 0 : {0}"},
    "maximum": {"f": "({0} > {1}) | ({0} != {0}) ? {0} : FLUSHED({1})", "biu": "{0} > {1} ? {0} : {1}"},
    "minimum": {"f": "({0} < {1}) | ({0} != {0}) ? {0} : FLUSHED({1})", "biu": "{0} < {1} ? {0} : {1}"},
    "fmax": {"f": "({1} > {0}) | ({0} != {0}) ? {1} : {0}", "biu": "{0} > {1} ? {0} : {1}"},
    "fmin": {"f": "({1} < {0}) | ({0} != {0}) ? {1} : {0}", "biu": "{0} < {1} ? {0} : {1}"},
    "power": {"f": "pow{f}({0}, {1})"},
    "arctan2": {"f": "atan2{f}({0}, {1})"},
    "copysign": {"f": "copysign{f}({0}, {1})"},
    "fmod": {"f": "fmod{f}({0}, {1})", "i": "{1} == 0 || {1} == -1 ? 0 : {0} % {1}", "u": "{1} == 0 ? 0 : {0} % {1}"},
    "remainder": {
        "f": "fmod{f}({0}, {1}) + (fmod{f}({0}, {1}) != 0 && " + _SIGNS_DIFFER + " ? {1} : 0)",
        "i": "{1} == 0 || {1} == -1 ? 0 : {0} % {1} + ({0} % {1} != 0 && " + _SIGNS_DIFFER + " ? {1} : 0)",
        "u": "{1} == 0 ? 0 : {0} % {1}",
    },
    "floor_divide": {
        "i": "{1} == 0 ? 0 : {1} == -1 ? -{0} : {0} / {1} - ({0} % {1} != 0 && " + _SIGNS_DIFFER + ")",
        "u": "{1} == 0 ? 0 : {0} / {1}",
    },
    "isnan": {"iuf": "{0} != {0}"},
    "isfinite": {"iuf": "{0} - {0} == 0"},
    "isinf": {"iuf": "({0} == {0}) & ({0} - {0} != 0)"},
    "logical_and": {"biuf": "({0} != 0) & ({1} != 0)"},
    "logical_or": {"biuf": "({0} != 0) | ({1} != 0)"},
    "logical_xor": {"biuf": "({0} != 0) ^ ({1} != 0)"},
    "logical_not": {"biuf": "{0} == 0"},
    "invert": {"b": "{0} == 0", "iu": "~{0}"},
    "left_shift": {"iu": "(unsigned long long){1} < {bits} ? {0} << {1} : 0"},
    "right_shift": {"iu": "(unsigned long long){1} < {bits} ? {0} >> {1} : -({0} < 0)"},
}
OPERATIONS = tuple(_TEMPLATES)
PREDICATES = frozenset({*_COMPARISONS, *(op for op in _TEMPLATES if op.startswith(("is", "logical_")))})  # give bools


def needs_widening(op: str, dtypes: Iterable[np.dtype]) -> bool:
    """Whether an operation must go through float32. A 16-bit float is only copied, or cast to or from float32."""
    others = {dtype for dtype in dtypes if dtype != np.float32}
    return any(map(is_half, others)) and (op != "copy" or len(others) > 1)


def template(op: str, dtype: np.dtype) -> str | None:
    """The text of an operation on arguments of `dtype`; None if the table lacks it."""
    if is_half(dtype):
        return "{0}" if op == "copy" else None
    return next((text for kinds, text in _TEMPLATES.get(op, {}).items() if dtype.kind in kinds), None)


def expression(op: str, result: np.dtype, argument: np.dtype, names: Sequence[str]) -> str:
    """An operation on the variables `names`, the last of which has the dtype `argument`."""
    if op == "copy" and result != argument and (is_half(result) or is_half(argument)):
        return f"{argument.name}_to_{result.name}({names[0]})"  # each generator's prelude defines these four
    text = template(op, argument)
    assert text is not None, f"the tracer let {op} on {argument} through"
    text = text.format(*names, f="f" if argument == np.float32 else "", bits=8 * argument.itemsize)
    return f"{text} != 0" if op == "copy" and result.kind == "b" else text


def literal(number: float, dtype: np.dtype) -> str:
    """A number of a dtype. The generator's prelude defines INFINITY."""
    if is_half(dtype):
        text = hex(np.array(number, dtype).view(np.uint16).item())
    elif dtype.kind == "f":
        text = repr(float(number)) if math.isfinite(number) else "INFINITY" if number > 0 else "-INFINITY"
    else:
        text = f"{int(number) % 2**64}ULL"
    return f"({C_TYPES[dtype]}){text}"


def identity_of(reduction: str, dtype: np.dtype) -> float:
    """The number that a reduction starts from."""
    if reduction in ("sum", "prod"):
        return int(reduction == "prod")
    is_minimum = reduction.endswith("min")
    if dtype.kind == "f":
        return math.inf if is_minimum else -math.inf
    if dtype.kind == "b":
        return int(is_minimum)
    return np.iinfo(dtype).max if is_minimum else np.iinfo(dtype).min


def _only_flushes(op: str, arguments: Sequence[Scalar]) -> bool:
    """Whether a compiler, which takes no account of flushing, would make a copy or a change of sign of this."""
    numbers = [each.number for each in arguments if each.op == "literal"]
    if op == "divide":
        return arguments[1].op == "literal" and abs(arguments[1].number) == 1
    if op == "multiply":
        return any(abs(number) == 1 for number in numbers)
    return op == "subtract" and 0 in numbers


def definitions(scalars: Sequence[Scalar], loads: Sequence[str]) -> list[str]:
    """The lines that define `v0`, `v1` ... as the scalars, given the text that loads each operand."""
    lines = []
    for index, (op, dtype, args, number) in enumerate(scalars):
        if op == "load":
            text = loads[args[0]]
        elif op == "literal":
            text = literal(number, dtype)
        else:
            text = expression(op, dtype, scalars[args[-1]].dtype, [f"v{arg}" for arg in args])
            if dtype.kind == "f" and _only_flushes(op, [scalars[arg] for arg in args]):
                text = expression("flush", dtype, dtype, [f"({text})"])
            elif op == "copy" and dtype.kind == "f" and scalars[args[0]].dtype.kind in "iu":
                # GCC makes `trunc` of a cast to an integer and back, which leaves a -0 unless a hidden 0 is added.
                text += " + (FLUSHED(1.f) - 1)" if dtype == np.float32 else " + (FLUSHED(1.) - 1)"
        # Conditions as wide as floats vectorise without repacking.
        lines.append(f"const {'int' if dtype.kind == 'b' else C_TYPES[dtype]} v{index} = {text};")
    return lines
