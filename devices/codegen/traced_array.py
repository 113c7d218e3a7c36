"""An array with a shape and a dtype but no values. What is done to it is recorded."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NoReturn, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from ..kernels.xp import Axes, BasicIndex, Number, Sizes
from ..support.sizes import Size, as_size, bound
from .recorder import Recorder, Untraceable
from .views import Role, Shape, View

Traceable: TypeAlias = "TracedArray | np.ndarray | Number"  # a host array or a number becomes a constant
_Operator: TypeAlias = Callable[..., "TracedArray"]

# The members of kernels/xp.py's Array that leave a kernel to the interpreter, beside those that read values.
UNTRACEABLE = frozenset({"conj", "cumsum", "diagonal", "imag", "real", "view"})
_WEAK_TYPES: dict[type, type] = {int: int, float: float, Size: int}  # these take the dtype of the other operand


def as_shape(shape: Sizes) -> Shape:
    """An int or a sequence of them as a shape."""
    return tuple(map(as_size, shape)) if isinstance(shape, Iterable) else (as_size(shape),)


def view_of(recorder: Recorder, operand: Traceable, dtype: DTypeLike | None = None) -> View:
    """A traced array, a host array or a number as a view, cast if a dtype is given."""
    if isinstance(operand, Size):
        dtype = np.dtype(dtype or np.int64)
        if dtype.kind in "iu" and not np.iinfo(dtype).min <= operand <= np.iinfo(dtype).max:
            raise Untraceable(f"a size that may not fit {dtype}")
        return recorder.cast(recorder.constant(np.array(operand, object)), dtype)
    if not isinstance(operand, TracedArray):
        return recorder.constant(np.asarray(operand, dtype))
    return operand.place if dtype is None else recorder.cast(operand.place, np.dtype(dtype))


def apply_ufunc(
    recorder: Recorder, ufunc: np.ufunc, *operands: Traceable, out: TracedArray | None = None
) -> TracedArray:
    """Record a NumPy ufunc, with NumPy's choice of dtypes."""
    kinds = [_WEAK_TYPES.get(type(each)) or view_of(recorder, each).dtype for each in operands]
    *dtypes, dtype = ufunc.resolve_dtypes((*kinds, None))
    if len(set(dtypes)) > 1:
        raise Untraceable(f"{ufunc.__name__} on mixed dtypes")
    op = ufunc.__name__
    sources = [view_of(recorder, operand, dtypes[0]) for operand in operands]
    if op == "power":
        op, sources = _cheaper_power(recorder, *sources)
    if out is None:
        return TracedArray(recorder, recorder.elementwise(op, dtype, *sources))
    if dtype != out.dtype:
        raise Untraceable("an update in place that changes the dtype")
    recorder.store(op, out.place, *sources)
    return out


def _cheaper_power(recorder: Recorder, base: View, exponent: View) -> tuple[str, list[View]]:
    if exponent.buffer.role is Role.CONSTANT and not exponent.shape:
        number = exponent.buffer.array.flat[exponent.offset]
        if number == 3:
            return "multiply", [recorder.elementwise("square", base.dtype, base), base]
        if op := {1: "copy", 2: "square", 0.5: "sqrt", -1: "reciprocal"}.get(number):
            return op, [base]
    return "power", [base, exponent]


def _operator(ufunc: np.ufunc) -> _Operator:
    return lambda self, *other: apply_ufunc(self.recorder, ufunc, self, *other)


def _operators(ufunc: np.ufunc) -> tuple[_Operator, ...]:
    """An operator's plain, reflected and in-place methods."""
    return (
        _operator(ufunc),
        lambda self, other: apply_ufunc(self.recorder, ufunc, other, self),
        lambda self, other: apply_ufunc(self.recorder, ufunc, self, other, out=self),
    )


class TracedArray:
    """The part of kernels/xp.py's Array that the JIT understands."""

    __slots__ = ("dtype", "place", "recorder", "shape")
    __array_ufunc__ = None  # so that NumPy's operators leave the work to this class

    def __init__(self, recorder: Recorder, place: View) -> None:
        self.recorder = recorder
        self.place = place
        self.shape = place.shape
        self.dtype = place.dtype

    def _at(self, place: View) -> TracedArray:
        return TracedArray(self.recorder, place)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self.place.size

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def strides(self) -> Shape:
        return tuple(stride * self.itemsize for stride in self.place.strides)

    @property
    def T(self) -> TracedArray:
        return self.transpose(range(self.ndim)[::-1])

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[TracedArray]:
        return (self[index] for index in range(len(self)))

    def __getattr__(self, name: str) -> NoReturn:
        if name in UNTRACEABLE:
            raise Untraceable(f"ndarray.{name}")
        raise AttributeError(name)

    def _no_value(self, *args: object, **kwargs: object) -> NoReturn:
        raise Untraceable("the kernel looks at values")

    __bool__ = __int__ = __float__ = __index__ = __array__ = item = tolist = _no_value

    __add__, __radd__, __iadd__ = _operators(np.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract)
    __mul__, __rmul__, __imul__ = _operators(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__, __imod__ = _operators(np.remainder)
    __pow__, __rpow__, __ipow__ = _operators(np.power)
    __and__, __rand__, __iand__ = _operators(np.bitwise_and)
    __or__, __ror__, __ior__ = _operators(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _operators(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _operators(np.right_shift)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)  # type: ignore[assignment]
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)
    __neg__, __abs__, __invert__ = _operator(np.negative), _operator(np.absolute), _operator(np.invert)

    def __matmul__(self, other: Traceable) -> TracedArray:
        return self._at(self.recorder.matmul(self.place, view_of(self.recorder, other)))

    def __getitem__(self, key: BasicIndex | tuple[BasicIndex, ...]) -> TracedArray:
        key = key if isinstance(key, tuple) else (key,)
        if any(isinstance(part, list | tuple | bool | np.ndarray | TracedArray) for part in key):
            raise Untraceable("indexing by arrays")
        return self._at(self.place.indexed(key))

    def __setitem__(self, key: BasicIndex | tuple[BasicIndex, ...], value: Traceable) -> None:
        target = self[key].place
        source = view_of(self.recorder, value, self.dtype)
        if source != target:  # as at the end of `a[key] += b`
            self.recorder.store("copy", target, source)

    def copy(self) -> TracedArray:
        return self._at(self.recorder.copy(self.place))

    def astype(self, dtype: DTypeLike, copy: bool = True) -> TracedArray:
        if not copy and self.dtype == dtype:
            return self
        return self._at(self.recorder.elementwise("copy", np.dtype(dtype), self.place))

    def reshape(self, shape: Sizes, *others: int) -> TracedArray:
        sizes = as_shape(shape) + as_shape(others)
        if sizes.count(-1) == 1 and 0 not in sizes:
            sizes = tuple(self.size // -math.prod(sizes) if size == -1 else size for size in sizes)
        if math.prod(sizes) != self.size or any(size < 0 for size in sizes):
            raise ValueError(f"Cannot reshape {self.shape} to {sizes}")
        return self._at(self.recorder.reshape(self.place, sizes))

    def transpose(self, axes: Sizes, *others: int) -> TracedArray:
        order = normalize_axis_tuple(as_shape(axes) + as_shape(others), self.ndim)
        if len(order) != self.ndim:
            raise ValueError("The axes do not match the array")
        return self._at(self.place.transposed(order))

    def swapaxes(self, first: int, second: int) -> TracedArray:
        order = list(range(self.ndim))
        order[first], order[second] = order[second], order[first]
        return self.transpose(order)

    def sum(self, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False) -> TracedArray:
        return self.reduced("sum", axis, np.zeros(1, self.dtype).sum(dtype=dtype).dtype, keepdims)

    def prod(self, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False) -> TracedArray:
        return self.reduced("prod", axis, np.zeros(1, self.dtype).prod(dtype=dtype).dtype, keepdims)

    def max(self, axis: Axes = None, keepdims: bool = False) -> TracedArray:
        return self.reduced("max", axis, self.dtype, keepdims)

    def min(self, axis: Axes = None, keepdims: bool = False) -> TracedArray:
        return self.reduced("min", axis, self.dtype, keepdims)

    def any(self, axis: Axes = None, keepdims: bool = False) -> TracedArray:
        return self.reduced("max", axis, np.bool_, keepdims)

    def all(self, axis: Axes = None, keepdims: bool = False) -> TracedArray:
        return self.reduced("min", axis, np.bool_, keepdims)

    def argmax(self, axis: int, keepdims: bool = False) -> TracedArray:
        return self._first_of(self.max(axis, keepdims=True), axis, keepdims)

    def argmin(self, axis: int, keepdims: bool = False) -> TracedArray:
        return self._first_of(self.min(axis, keepdims=True), axis, keepdims)

    def reduced(self, how: str, axis: Axes, dtype: DTypeLike, keepdims: bool) -> TracedArray:
        """One of REDUCTIONS, in a dtype."""
        axes = range(self.ndim) if axis is None else normalize_axis_tuple(axis, self.ndim)
        result = self._at(self.recorder.reduce(how, view_of(self.recorder, self, dtype), axes))
        return result if keepdims else result.reshape([size for at, size in enumerate(self.shape) if at not in axes])

    def _first_of(self, best: TracedArray, axis: int, keepdims: bool) -> TracedArray:
        """The first position along `axis` that holds `best`, which is NaN if any element is."""
        axis = normalize_axis_index(axis, self.ndim)
        size = bound(self.shape[axis])
        positions = np.arange(size, dtype=np.min_scalar_type(-max(size + 1, 2**31)))
        along = self.recorder.constant(positions.reshape(-1, *[1] * (self.ndim - axis - 1)))
        choices = along.indexed((slice(self.shape[axis]),)), self.recorder.constant(np.array(size, positions.dtype))
        found = (self == best) | (self != self)
        where = self.recorder.elementwise("where", positions.dtype, found.place, *choices)
        return self._at(where).min(axis, keepdims).astype(np.int64)
