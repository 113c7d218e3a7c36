"""What NumPy had in version 1.18."""

from __future__ import annotations

import functools
import math as math
import sys
import warnings as warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from gpugraph.patches.callers import is_program

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

Function = Callable[..., Any]

NINF = -math.inf
NZERO = -0.0
PZERO = 0.0
sctypes = {
    "int": [np.int8, np.int16, np.int32, np.int64],
    "uint": [np.uint8, np.uint16, np.uint32, np.uint64],
    "float": [np.float16, np.float32, np.float64, np.longdouble],
    "complex": [np.complex64, np.complex128, np.clongdouble],
    "others": [bool, object, bytes, str, np.void],
}


class _Casts:
    def __getitem__(self, dtype: DTypeLike) -> Callable[[ArrayLike], np.ndarray]:
        return lambda x: np.asarray(x).astype(dtype)


cast = _Casts()


def alen(a: Any) -> int:
    """`np.alen`."""
    return len(a) if hasattr(a, "__len__") and getattr(a, "shape", None) != () else 1


def asfarray(a: ArrayLike, dtype: DTypeLike = np.float64) -> np.ndarray:
    """`np.asfarray`."""
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


def asscalar(a: np.ndarray) -> Any:
    """`np.asscalar`."""
    return a.item()


def in1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, invert: bool = False) -> np.ndarray:
    """`np.in1d`."""
    return np.isin(ar1, ar2, assume_unique, invert).ravel()


def issubclass_(arg1: object, arg2: type | tuple[type, ...]) -> bool:
    """`np.issubclass_`."""
    return isinstance(arg1, type) and issubclass(arg1, arg2)


def issubsctype(arg1: Any, arg2: Any) -> bool:
    """`np.issubsctype`."""
    first, second = (each.dtype if isinstance(each, np.ndarray) else each for each in (arg1, arg2))
    return np.issubdtype(first, second)


def msort(a: ArrayLike) -> np.ndarray:
    """`np.msort`."""
    return np.sort(a, axis=0)


def tostring(array: np.ndarray, order: Any = "C") -> bytes:
    """`ndarray.tostring`."""
    return array.tobytes(order)


def ptp(array: np.ndarray, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    """`ndarray.ptp`."""
    return np.ptp(array, axis, out, keepdims)


def itemset(array: np.ndarray, *args: Any) -> None:
    """`ndarray.itemset`: a single index counts through all the elements, as does none."""
    *indices, value = args
    index = indices[0] if len(indices) == 1 else tuple(indices) or 0
    if isinstance(index, tuple):
        array[index] = value
    else:
        array.flat[index] = value


def newbyteorder(array: np.ndarray, new_order: Any = "S") -> np.ndarray:
    """`ndarray.newbyteorder`."""
    return array.view(array.dtype.newbyteorder(new_order))


def with_old_constants(exported: list[str]) -> list[str]:
    """For `from numpy import *`. Names such as `product` and `cast` stay out, since they could hide a module's own."""
    return [*exported, "Inf", "Infinity", "infty", "NaN", "NAN", "NINF", "float_", "mat"]


class _Adapted:
    """A function of NumPy's whose arguments are adapted first.

    It equals the original, since libraries that override NumPy's functions keep tables of them.
    """

    def __init__(self, function: Function, call: Function) -> None:
        self._function = function
        self._call = call
        functools.update_wrapper(self, function, updated=())

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._function

    def __hash__(self) -> int:
        return hash(self._function)

    def __reduce__(self) -> str:
        return self._function.__name__


def with_newshape(reshape: Function) -> Function:
    """`np.reshape` took `newshape`."""

    def call(*args: Any, **kwargs: Any) -> Any:
        shape = (kwargs.pop("newshape"),) if "newshape" in kwargs else ()
        array = (kwargs.pop("a"),) if "a" in kwargs else ()
        return reshape(*array, *args, *shape, **kwargs)

    return _Adapted(reshape, call)


def with_interpolation(quantile: Function) -> Function:
    """`method` was named `interpolation`."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return quantile(*args, **{"method" if key == "interpolation" else key: each for key, each in kwargs.items()})

    return _Adapted(quantile, call)


def with_iterators(stack: Function) -> Function:
    """The functions that stack arrays took generators, `map`s and a dict's values."""

    def call(*args: Any, **kwargs: Any) -> Any:
        is_refused = args and isinstance(args[0], Iterable) and not hasattr(args[0], "__getitem__")
        if is_refused and is_program(sys._getframe(2)):
            args = list(args[0]), *args[1:]
        return stack(*args, **kwargs)

    return _Adapted(stack, call)


def with_binary_mode(fromstring: Function) -> Function:
    """`np.fromstring` read binary data if it had no separator."""

    @functools.wraps(fromstring)
    def wrapper(string: bytes | str, dtype: DTypeLike = float, count: int = -1, sep: str = "", **kwargs: Any) -> Any:
        if sep:
            return fromstring(string, dtype, count, sep=sep, **kwargs)
        return np.frombuffer(string.encode() if isinstance(string, str) else string, dtype, count).copy()

    return wrapper


def inner1d(a: Any, b: Any) -> Any:
    """The inner products along the last axis."""
    return np.einsum("...i,...i->...", a, b)


def lenient(make_array: Function) -> Function:
    """Rows of unequal lengths gave an array of objects, and `copy=False` copied where it had to."""

    @functools.wraps(make_array)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return make_array(*args, **kwargs)
        except ValueError as error:
            has_dtype = (args[1] if len(args) > 1 else kwargs.get("dtype")) is not None
            is_ragged = "inhomogeneous" in str(error) and not has_dtype
            if not (is_ragged or "avoid copy" in str(error)) or not is_program(sys._getframe(1)):
                raise
        if "copy" in kwargs:
            kwargs["copy"] = kwargs["copy"] or None
        return make_array(*args[:1], **kwargs | {"dtype": object}) if is_ragged else make_array(*args, **kwargs)

    return wrapper


def saving_ragged(save: Function) -> Function:
    """A list of arrays of unequal shapes, such as a model's weights, was saved as an array of objects."""

    @functools.wraps(save)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if is_program(sys._getframe(1)):
            args = tuple(map(_objects_if_ragged, args))
            kwargs = {name: _objects_if_ragged(value) for name, value in kwargs.items()}
        return save(*args, **kwargs)

    return wrapper


def _objects_if_ragged(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value
    try:
        return np.asanyarray(value)
    except ValueError:
        pass
    try:
        return np.array(value, object)
    except ValueError:  # the shapes begin alike
        return np.fromiter(value, object, len(value))


def of_one_element(convert: Callable[[np.ndarray], Any]) -> Function:
    """Before NumPy 2.4, an array of one element was a number to `float`, `%f`, `math` and `b[i] = a`."""

    def method(array: np.ndarray) -> Any:
        if array.ndim and array.size == 1 and is_program(sys._getframe(1)):
            array = np.asarray(array).reshape(())
        return convert(array)

    return method
