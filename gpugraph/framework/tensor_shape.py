"""Static shapes, in which the rank or any size may be unknown."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, overload

from gpugraph.formats import protos
from gpugraph.framework.types import ShapeLike, Size

Sizes = tuple[Any, ...]  # each an int, or None where unknown

T = TypeVar("T")
R = TypeVar("R")


def _size(value: Any) -> int | None:
    if value is None or (type(value) is int and value >= 0):
        return value
    if isinstance(value, Dimension):
        return value.value
    size = int(value)
    if size != value and not isinstance(value, str | bytes):
        raise ValueError(f"Ambiguous dimension: {value}")
    if size < 0:
        raise ValueError(f"Dimension {size} must be >= 0")
    return size


def _sizes_in(dims: Any) -> Sizes | None:
    """The sizes that `dims` describes. Raises TypeError or ValueError if it is no shape."""
    if dims is None:
        return None
    if type(dims) is tuple or type(dims) is list:
        return tuple(map(_size, dims))
    if isinstance(dims, TensorShape):
        return dims._sizes
    if hasattr(dims, "unknown_rank"):  # a TensorShapeProto
        return None if dims.unknown_rank else tuple(None if d.size == -1 else _size(d.size) for d in dims.dim)
    if isinstance(dims, str | bytes):
        raise TypeError(f"A string cannot be a shape: {dims!r}")
    is_sequence = hasattr(dims, "__iter__") and getattr(dims, "ndim", None) != 0
    return tuple(map(_size, dims)) if is_sequence else (_size(dims),)


def _lifted(function: Callable[[int, int], T], result: Callable[[T | None], R]) -> Callable[[Dimension, Size], R]:
    """A Dimension method that applies `function` to known sizes, and is unknown otherwise."""

    def method(self: Dimension, other: Size) -> R:
        try:
            size = _size(other)
        except (TypeError, ValueError):
            return NotImplemented
        return result(None if self.value is None or size is None else function(self.value, size))

    return method


def _arithmetic(function: Callable[[int, int], int]) -> tuple[Callable[[Dimension, Size], Dimension], ...]:
    return _lifted(function, as_dimension), _lifted(lambda a, b: function(b, a), as_dimension)


def _comparison(function: Callable[[int, int], bool]) -> Callable[..., Any]:
    return _lifted(function, lambda answer: answer)


def as_dimension(value: Size) -> Dimension:
    """`value` as a Dimension."""
    return Dimension(value)


def dimension_value(dimension: Dimension | int | None) -> int | None:
    """The size in a Dimension or an int; None if unknown."""
    return dimension.value if isinstance(dimension, Dimension) else dimension


class Dimension:
    """One size of a static shape. Arithmetic on an unknown size is unknown, and comparing it gives None."""

    __slots__ = ("value",)

    def __init__(self, value: Size) -> None:
        self.value = _size(value)

    def is_compatible_with(self, other: Size) -> bool:
        """Whether the two could be the same size."""
        return self.value is None or _size(other) in (None, self.value)

    def assert_is_compatible_with(self, other: Size) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"Dimensions {self} and {other} are not compatible")

    def merge_with(self, other: Size) -> Dimension:
        """The size that both describe."""
        self.assert_is_compatible_with(other)
        return Dimension(other) if self.value is None else self

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv)
    __mod__, __rmod__ = _arithmetic(operator.mod)
    __eq__ = _comparison(operator.eq)
    __ne__ = _comparison(operator.ne)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)

    def __index__(self) -> int:
        if self.value is None:
            raise TypeError("An unknown Dimension has no integer value; use tf.shape() for sizes known at run time.")
        return self.value

    __int__ = __index__

    def __reduce__(self) -> tuple[type[Dimension], tuple[int | None]]:
        return Dimension, (self.value,)

    def __repr__(self) -> str:
        return f"Dimension({self.value})"

    def __str__(self) -> str:
        return "?" if self.value is None else str(self.value)


class TensorShape:
    """What is known of a tensor's shape before it is computed."""

    __slots__ = ("_sizes",)
    _sizes: Sizes | None

    def __init__(self, dims: ShapeLike) -> None:
        self._sizes = _sizes_in(dims)

    def __reduce__(self) -> tuple[type[TensorShape], tuple[Sizes | None]]:
        return TensorShape, (self._sizes,)

    @property
    def rank(self) -> int | None:
        """The number of dimensions; None if unknown."""
        return None if self._sizes is None else len(self._sizes)

    ndims = rank

    @property
    def dims(self) -> list[Dimension] | None:
        """The dimensions; None if the rank is unknown."""
        return None if self._sizes is None else list(self)

    def as_list(self) -> list[Any]:
        """The sizes as ints, with None for unknown ones."""
        if self._sizes is None:
            raise ValueError("A shape of unknown rank has no list of sizes for as_list() to give.")
        return list(self._sizes)

    def as_proto(self) -> protos.TensorShapeProto:
        """This shape as a TensorShapeProto."""
        if self._sizes is None:
            return protos.TensorShapeProto(unknown_rank=True)
        return protos.TensorShapeProto(dim=[{"size": -1 if size is None else size} for size in self._sizes])

    def is_fully_defined(self) -> bool:
        return self._sizes is not None and None not in self._sizes

    def num_elements(self) -> int | None:
        """The product of the sizes; None if any is unknown."""
        return None if self._sizes is None or None in self._sizes else math.prod(self._sizes)

    def is_compatible_with(self, other: ShapeLike) -> bool:
        """Whether one tensor could have both shapes."""
        mine = self._sizes
        theirs = as_shape(other)._sizes
        if mine is None or theirs is None:
            return True
        return len(mine) == len(theirs) and all(a == b or None in (a, b) for a, b in zip(mine, theirs, strict=True))

    def merge_with(self, other: ShapeLike) -> TensorShape:
        """The shape that holds what either knows."""
        other = as_shape(other)
        if other._sizes == self._sizes:
            return other
        self.assert_is_compatible_with(other)
        if self._sizes is None or other._sizes is None:
            return other if self._sizes is None else self
        return TensorShape([b if a is None else a for a, b in zip(self._sizes, other._sizes, strict=True)])

    def most_specific_compatible_shape(self, other: ShapeLike) -> TensorShape:
        """The shape that holds only what both agree on."""
        mine = self._sizes
        theirs = as_shape(other)._sizes
        if mine is None or theirs is None or len(mine) != len(theirs):
            return UNKNOWN
        return TensorShape([a if a == b else None for a, b in zip(mine, theirs, strict=True)])

    def concatenate(self, other: ShapeLike) -> TensorShape:
        """This shape's dimensions followed by those of `other`."""
        mine = self._sizes
        theirs = as_shape(other)._sizes
        return UNKNOWN if mine is None or theirs is None else TensorShape(mine + theirs)

    def with_rank(self, rank: int) -> TensorShape:
        """This shape, known to have `rank` dimensions."""
        self.assert_has_rank(rank)
        return unknown_shape(rank) if self._sizes is None else self

    def with_rank_at_least(self, rank: int) -> TensorShape:
        if self._sizes is not None and len(self._sizes) < rank:
            raise ValueError(f"Expected rank at least {rank}, but the shape is {self}")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        if self._sizes is not None and len(self._sizes) > rank:
            raise ValueError(f"Expected rank at most {rank}, but the shape is {self}")
        return self

    def assert_has_rank(self, rank: int) -> None:
        if rank is not None and self.rank not in (None, rank):
            raise ValueError(f"Shape {self} must have rank {rank}")

    def assert_same_rank(self, other: ShapeLike) -> None:
        other = as_shape(other)
        if None not in (self.rank, other.rank) and self.rank != other.rank:
            raise ValueError(f"Shapes {self} and {other} differ in rank")

    def assert_is_compatible_with(self, other: ShapeLike) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"Shapes {self} and {as_shape(other)} are not compatible")

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ValueError(f"Shape {self} is not fully defined")

    @overload
    def __getitem__(self, key: int) -> Dimension: ...
    @overload
    def __getitem__(self, key: slice) -> TensorShape: ...
    def __getitem__(self, key: int | slice) -> Dimension | TensorShape:
        if not isinstance(key, slice):
            return Dimension(None if self._sizes is None else self._sizes[key])
        if self._sizes is not None:
            return TensorShape(self._sizes[key])
        start = key.start or 0
        if key.step is not None or key.stop is None or start < 0 or key.stop < 0:
            return UNKNOWN
        return unknown_shape(key.stop - start)

    def __iter__(self) -> Iterator[Dimension]:
        if self._sizes is None:
            raise ValueError("This shape has an unknown rank, so there are no sizes to iterate over.")
        return map(Dimension, self._sizes)

    def __len__(self) -> int:
        if self._sizes is None:
            raise ValueError("This shape has an unknown rank, so it has no len().")
        return len(self._sizes)

    def __bool__(self) -> bool:
        return self._sizes is not None

    def __add__(self, other: ShapeLike) -> TensorShape:
        return self.concatenate(other)

    def __radd__(self, other: ShapeLike) -> TensorShape:
        return as_shape(other).concatenate(self)

    def __eq__(self, other: object) -> bool:
        try:
            theirs = _sizes_in(other)
        except (TypeError, ValueError):
            return NotImplemented
        # As in TF, two unknown sizes are not known to be equal.
        return self._sizes == theirs and None not in (theirs or ())

    def __repr__(self) -> str:
        return f"TensorShape({self.dims})"

    def __str__(self) -> str:
        if self._sizes is None:
            return "<unknown>"
        return f"({self[0]},)" if len(self._sizes) == 1 else f"({', '.join(map(str, self))})"


def as_shape(shape: ShapeLike) -> TensorShape:
    """`shape` as a TensorShape."""
    return shape if type(shape) is TensorShape else TensorShape(shape)


def unknown_shape(rank: int | None = None) -> TensorShape:
    """A shape of which at most the rank is known."""
    return TensorShape(None if rank is None else (None,) * rank)


@functools.lru_cache(maxsize=256)
def vector_shape(length: int | None) -> TensorShape:
    """As `vector`, but shared by all the tensors that have it."""
    return TensorShape([length])


def with_any_length(shape: TensorShape) -> TensorShape:
    """`shape` with its first size unknown."""
    return TensorShape([None]).concatenate(shape[1:])


def bracketed(shape: TensorShape) -> str:
    """A shape as TF's error messages write it: `[?,3]`, or `?` for an unknown rank."""
    return f"[{','.join(map(str, shape))}]" if shape else "?"


UNKNOWN = TensorShape(None)
SCALAR = TensorShape(())


def dimension_at_index(shape: TensorShape, index: int) -> Dimension:
    """One dimension of a shape, which is unknown if the rank is."""
    return shape[index]


def scalar() -> TensorShape:
    """The shape of a scalar."""
    return TensorShape([])


def vector(length: Size) -> TensorShape:
    """The shape of a vector."""
    return TensorShape([length])


def matrix(rows: Size, cols: Size) -> TensorShape:
    """The shape of a matrix."""
    return TensorShape([rows, cols])
