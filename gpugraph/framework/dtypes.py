"""Element types, and the sets of them that op definitions allow."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import Any

import numpy as np

from gpugraph.formats.tensors import numpy_dtype
from gpugraph.framework.types import DTypeLike

_REF_OFFSET = 100  # TF numbers each reference type this far after its base type


class DType:
    """The element type of a tensor. There is one instance for each type."""

    __slots__ = ("_array_dtype", "_kind", "_ref", "as_datatype_enum", "base_dtype", "name")
    _array_dtype: np.dtype | None  # bfloat16's is found on first use, since its library is slow to import
    _kind: str
    _ref: DType
    as_datatype_enum: int
    base_dtype: DType
    name: str

    def __new__(cls, type_enum: int) -> DType:
        return as_dtype(type_enum)

    @property
    def as_numpy_dtype(self) -> Any:
        """The NumPy scalar type; `object` for strings, and a record of one integer for a quantized type."""
        if self.is_quantized:
            return array_dtype(self)
        return object if self._kind == "O" else array_dtype(self).type

    @property
    def size(self) -> int:
        """Bytes per element."""
        return array_dtype(self).itemsize

    @property
    def is_bool(self) -> builtins.bool:
        return self._kind == "b"

    @property
    def is_integer(self) -> builtins.bool:
        return self._kind in "iu"

    @property
    def is_unsigned(self) -> builtins.bool:
        return self._kind == "u"

    @property
    def is_floating(self) -> builtins.bool:
        return self._kind == "f"

    @property
    def is_complex(self) -> builtins.bool:
        return self._kind == "c"

    @property
    def is_quantized(self) -> builtins.bool:
        return self._kind == "V"

    @property
    def is_numpy_compatible(self) -> builtins.bool:
        return self.base_dtype not in (resource, variant)

    @property
    def real_dtype(self) -> DType:
        """The type of a complex number's parts; any other type is its own."""
        return {complex64: float32, complex128: float64}.get(self.base_dtype, self)

    @property
    def min(self) -> Any:
        """The smallest finite value."""
        return self._range().min

    @property
    def max(self) -> Any:
        """The largest finite value."""
        return self._range().max

    @property
    def limits(self) -> tuple[int, int]:
        """The range of image intensities in this type."""
        return 0, self.max if self.is_integer else 1

    @property
    def _is_ref_dtype(self) -> builtins.bool:
        return self.base_dtype is not self

    def is_compatible_with(self, other: DTypeLike) -> builtins.bool:
        """Whether a value of type `other` can stand where this type is wanted."""
        other = as_dtype(other)
        return self is other or self is other.base_dtype

    def _range(self) -> np.iinfo | np.finfo:
        if not (self.is_integer or self.is_floating):
            raise TypeError(f"Cannot find the range of {self.name}.")
        if self.base_dtype is bfloat16:
            import ml_dtypes

            return ml_dtypes.finfo(array_dtype(self))
        return np.iinfo(array_dtype(self)) if self.is_integer else np.finfo(array_dtype(self))

    def __eq__(self, other: object) -> builtins.bool:
        if isinstance(other, DType):
            return self is other
        try:
            return isinstance(other, str | int | type | np.dtype) and self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return self.as_datatype_enum

    def __reduce__(self) -> tuple[Callable[[str], DType], tuple[str]]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>"


_KNOWN: dict[str | int | np.dtype, DType] = {}


def _declare(name: str, enum: int, array_dtype: type | np.dtype | None, *aliases: str) -> DType:
    base = object.__new__(DType)
    ref = object.__new__(DType)
    for dtype, suffix, offset in ((base, "", 0), (ref, "_ref", _REF_OFFSET)):
        dtype.name = name + suffix
        dtype.as_datatype_enum = enum + offset
        dtype.base_dtype = base
        dtype._ref = ref
        dtype._array_dtype = None if array_dtype is None else np.dtype(array_dtype)
        dtype._kind = "f" if dtype._array_dtype is None else dtype._array_dtype.kind
        _KNOWN.update({spelling + suffix: dtype for spelling in (name, *aliases)})
        _KNOWN[enum + offset] = dtype
    if base._array_dtype is not None:
        _KNOWN.setdefault(base._array_dtype, base)
    return base


def as_dtype(type_value: DTypeLike) -> DType:
    """The DType that a name, an enum number, a NumPy type or a Python type stands for."""
    if isinstance(type_value, DType):
        return type_value
    key: DTypeLike | None = type_value
    if key is float:
        return float32
    if isinstance(key, type | np.dtype):
        key = np.dtype(key).newbyteorder("=")
        if key.kind in "SU":
            return string
        if key.kind == "V" and not key.names:
            key = key.name
        elif key.kind == "O" and type_value not in (object, np.object_):
            key = None
    if isinstance(key, str | int | np.dtype) and key in _KNOWN:
        return _KNOWN[key]
    raise TypeError(f"Cannot convert value {type_value!r} to a dtype.")


def array_dtype(dtype: DType) -> np.dtype:
    """The dtype of the arrays that hold values of `dtype` at run time."""
    if dtype._array_dtype is None:
        dtype._array_dtype = numpy_dtype(dtype.base_dtype.as_datatype_enum)
    return dtype._array_dtype


def as_ref(dtype: DType) -> DType:
    """The reference type that variables of `dtype` have."""
    return dtype._ref


float32 = _declare("float32", 1, np.float32, "float")
float64 = double = _declare("float64", 2, np.float64, "double")
int32 = _declare("int32", 3, np.int32)
uint8 = _declare("uint8", 4, np.uint8)
int16 = _declare("int16", 5, np.int16)
int8 = _declare("int8", 6, np.int8)
string = _declare("string", 7, object)
complex64 = _declare("complex64", 8, np.complex64)
int64 = _declare("int64", 9, np.int64)
bool = _declare("bool", 10, np.bool_)
qint8 = _declare("qint8", 11, numpy_dtype(11))
quint8 = _declare("quint8", 12, numpy_dtype(12))
qint32 = _declare("qint32", 13, numpy_dtype(13))
bfloat16 = _declare("bfloat16", 14, None)
qint16 = _declare("qint16", 15, numpy_dtype(15))
quint16 = _declare("quint16", 16, numpy_dtype(16))
uint16 = _declare("uint16", 17, np.uint16)
complex128 = _declare("complex128", 18, np.complex128)
float16 = half = _declare("float16", 19, np.float16, "half")
resource = _declare("resource", 20, object)
variant = _declare("variant", 21, object)
uint32 = _declare("uint32", 22, np.uint32)
uint64 = _declare("uint64", 23, np.uint64)

BOOL = frozenset({bool})
STRING = frozenset({string})
INDICES = frozenset({int32, int64})
INTEGERS = INDICES | {int8, int16, uint8, uint16, uint32, uint64}
FLOATS = frozenset({bfloat16, float16, float32, float64})
COMPLEX = frozenset({complex64, complex128})
INEXACT = FLOATS | COMPLEX
REALS = INTEGERS | FLOATS
NUMBERS = REALS | COMPLEX
QUANTIZED = frozenset({qint8, quint8, qint16, quint16, qint32})
QUANTIZED_DTYPES = QUANTIZED | {as_ref(each) for each in QUANTIZED}
ANY = NUMBERS | QUANTIZED | {bool, string, resource, variant}
