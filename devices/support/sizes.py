"""Sizes that are not known until a launch: polynomials in a few symbols, which stand where an int would.

A Size never turns into a number, so code that needs one fails and cannot go wrong silently. Two Sizes are equal only if
they are the same polynomial. A comparison that may come out otherwise for some values leaves a *guard*.
"""

from __future__ import annotations

import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any, NoReturn, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

Monomial = tuple[int, ...]  # the numbers of its variables, in order
Terms = tuple[tuple[Monomial, int], ...]  # with their coefficients, from the leading one down
Integer: TypeAlias = "int | Size"

COUNT_DTYPES = (np.dtype(np.int32), np.dtype(np.int64))  # of the values whose elements may be Sizes


class NotConstant(TypeError):
    """Some code needs the number that a Size stands for."""


def bound(size: Integer) -> int:
    """The most that a size can be."""
    return size.high if isinstance(size, Size) else size


def _least(size: Integer) -> int:
    return size.low if isinstance(size, Size) else size


def are_constant(*sizes: object) -> bool:
    """Whether none is a Size."""
    return Size not in map(type, sizes)


def as_size(number: SupportsIndex) -> int:
    """A Python int, or else a Size, which type checkers take for one."""
    return number if type(number) is Size else operator.index(number)  # type: ignore[return-value]


def size_array(numbers: Sequence[int], dtype: DTypeLike) -> np.ndarray:
    """A vector of some sizes: of objects, if any is a Size."""
    return np.array(numbers, dtype if are_constant(*numbers) else object)


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    """As NumPy's, for shapes that may hold Sizes."""
    result = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        wanted = {size for size in sizes if size != 1} or {1}
        if len(wanted) > 1 or min(wanted) < 0:
            raise ValueError(f"Cannot broadcast the shapes {' and '.join(map(str, shapes))}")
        result.append(as_size(wanted.pop()))
    return tuple(reversed(result))


def _terms(number: Integer) -> Terms:
    return number.terms if isinstance(number, Size) else (((), number),) if number else ()


def _value(number: Integer, variables: Sequence[int]) -> int:
    return sum(factor * math.prod(variables[each] for each in monomial) for monomial, factor in _terms(number))


def _quotient(a: Integer, b: Integer, variables: Sequence[int]) -> int:
    return _value(a, variables) // max(_value(b, variables), 1)  # a guard refuses a smaller divisor


def _binary(function: Callable[[Symbols, Integer, Integer], Any], is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: Size, other: object) -> Any:
        if isinstance(other, float | np.floating):
            self.__index__()
        if not isinstance(other, Size | int | np.integer):
            return NotImplemented
        number = as_size(other)
        return function(self.symbols, number, self) if is_reflected else function(self.symbols, self, number)

    return method


def _both_ways(function: Callable[[Symbols, Integer, Integer], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _binary(function), _binary(function, is_reflected=True)


class Size:
    """A polynomial that is not a constant. It lies from `low` to `high`. Its Symbols make one object for each."""

    __slots__ = ("_hash", "high", "index", "low", "symbols", "terms")
    __array_ufunc__ = None  # so that NumPy's scalars leave the work to this class

    def __init__(self, symbols: Symbols, terms: Terms, index: int, low: int, high: int) -> None:
        self.symbols = symbols
        self.terms = terms
        self.index = index
        self.low = low
        self.high = high
        self._hash = hash(terms)

    __add__, __radd__ = _both_ways(lambda symbols, a, b: symbols.sum((*_terms(a), *_terms(b))))
    __sub__, __rsub__ = _both_ways(lambda symbols, a, b: symbols.sum((*_terms(a), *_terms(-b))))
    __mul__, __rmul__ = _both_ways(lambda symbols, a, b: symbols.product(a, b))
    __floordiv__, __rfloordiv__ = _both_ways(lambda symbols, a, b: symbols.quotient(a, b))
    __mod__, __rmod__ = _both_ways(lambda symbols, a, b: a - a // b * b)
    __ge__, __le__ = _both_ways(lambda symbols, a, b: symbols.is_at_least(a, b))
    __lt__, __gt__ = _both_ways(lambda symbols, a, b: not symbols.is_at_least(a, b))
    __eq__ = _binary(lambda symbols, a, b: symbols.is_same(a, b))

    def __neg__(self) -> Integer:
        return self * -1

    def __abs__(self) -> Integer:
        return self if self >= 0 else -self

    def __bool__(self) -> bool:
        return self != 0

    def __hash__(self) -> int:
        return self._hash

    def __index__(self) -> NoReturn:
        raise NotConstant(f"it needs the value of {self}")

    def __repr__(self) -> str:
        """In braces, by which a Binding finds it in a message."""
        products = ([factor] * (factor != 1 or not each) + [f"n{at}" for at in each] for each, factor in self.terms)
        return "{" + "+".join("*".join(map(str, each)) for each in products) + "}"


class Symbols:
    """The variables of one trace, and its guards. The variables are the symbols, and then quotients of Sizes."""

    def __init__(self) -> None:
        self._is_guarding = True
        self._ranges: list[tuple[int, int]] = []  # by variable
        self._example: list[int] = []  # likewise; comparisons go as they would for these
        self._quotients: dict[tuple[Terms, Terms], tuple[Size, Integer, Integer]] = {}
        self._sizes: dict[Terms, Size] = {}
        self._not_negative: set[int] = set()  # the guards, as indices of Sizes
        self._not_zero: set[int] = set()
        self._formulas: tuple[list[Monomial], np.ndarray, np.ndarray, np.ndarray] | None = None

    def new(self, low: int, high: int, example: int) -> Size:
        """A variable. All the symbols must be made before any division."""
        self._ranges.append((low, high))
        self._example.append(example)
        return self._size((((len(self._ranges) - 1,), 1),))

    @contextmanager
    def unguarded(self) -> Iterator[None]:
        """For code that is right whether or not unequal Sizes come out equal. It sees them in the example's order."""
        before, self._is_guarding = self._is_guarding, False
        try:
            yield
        finally:
            self._is_guarding = before

    def stop_guarding(self) -> None:
        """Be `unguarded` from now on."""
        self._is_guarding = False

    def require_at_least(self, size: Integer, least: int) -> None:
        """Add a guard."""
        if isinstance(excess := size - least, Size) and excess.low < 0:
            self._not_negative.add(excess.index)
            self._formulas = None

    def is_at_least(self, a: Integer, b: Integer) -> bool:
        holds = _value(a, self._example) >= _value(b, self._example)
        if self._is_guarding and _least(a) < bound(b) and _least(b) <= bound(a):
            self.require_at_least(a - b if holds else b - a, 0 if holds else 1)
        return holds

    def is_same(self, a: Integer, b: Integer) -> bool:
        may_meet = self._is_guarding and _least(a) <= bound(b) and _least(b) <= bound(a)
        if may_meet and isinstance(gap := a - b, Size) and gap.low <= 0 <= gap.high:
            self._not_zero.add(gap.index)
        return a is b

    def sum(self, terms: Iterable[tuple[Monomial, int]]) -> Integer:
        factors: dict[Monomial, int] = {}
        for monomial, factor in terms:
            factors[monomial] = factors.get(monomial, 0) + factor
        kept = sorted((each for each in factors.items() if each[1]), key=lambda each: (-len(each[0]), each[0]))
        return self._size(tuple(kept)) if kept and kept[0][0] else factors.get((), 0)

    def product(self, a: Integer, b: Integer) -> Integer:
        return self.sum((tuple(sorted(m + n)), x * y) for m, x in _terms(a) for n, y in _terms(b))

    def quotient(self, a: Integer, b: Integer) -> Integer:
        """Rounded down. It is a new variable, unless long division leaves no remainder."""
        if _value(b, self._example) < 0:
            return -a // -b
        if (exact := self._exact_quotient(a, b)) is not None:
            self.is_same(b, 0)
            return exact
        self.require_at_least(b, 1)
        if (key := (_terms(a), _terms(b))) not in self._quotients:
            ends = [x // y for x in (_least(a), bound(a)) for y in (max(_least(b), 1), max(bound(b), 1))]
            example = _quotient(a, b, self._example)
            self._quotients[key] = self.new(min(ends), max(ends), example), a, b
        return self._quotients[key][0]

    def _exact_quotient(self, rest: Integer, divisor: Integer) -> Integer | None:
        if not _terms(divisor):
            raise ZeroDivisionError("division by zero")
        leader, leading_factor = _terms(divisor)[0]
        result: Integer = 0
        while terms := _terms(rest):
            monomial, factor = terms[0]
            if factor % leading_factor or Counter(leader) - Counter(monomial):
                return None
            step = self.sum([(tuple((Counter(monomial) - Counter(leader)).elements()), factor // leading_factor)])
            result += step
            rest -= step * divisor
        return result

    def _size(self, terms: Terms) -> Size:
        if terms not in self._sizes:
            low = high = 0
            for monomial, factor in terms:
                ends = [factor]
                for variable in monomial:
                    ends = [end * each for end in ends for each in self._ranges[variable]]
                low += min(ends)
                high += max(ends)
            if max(-low, high) >= 2**63:
                raise NotConstant("a size may overflow")
            self._sizes[terms] = Size(self, terms, len(self._sizes), low, high)
            self._formulas = None
        return self._sizes[terms]

    def covers(self, symbols: Sequence[int]) -> bool:
        """Whether some values of the symbols lie within their ranges."""
        return all(low <= each <= high for each, (low, high) in zip(symbols, self._ranges, strict=False))

    def bind(self, symbols: Sequence[int]) -> Binding:
        """The values of all the Sizes so far, for values of the symbols that it `covers`."""
        variables = list(symbols)
        for _, a, b in list(self._quotients.values()):
            variables.append(_quotient(a, b, variables))
        monomials, factors, not_negative, not_zero = self._formulas or self._write_formulas()
        values = factors @ np.array([math.prod([variables[at] for at in each]) for each in monomials], np.int64)
        holds = values[not_negative].min(initial=0) == 0 and values[not_zero].all()
        return Binding(variables, values, bool(holds))

    def _write_formulas(self) -> tuple[list[Monomial], np.ndarray, np.ndarray, np.ndarray]:
        rows = [dict(terms) for terms in list(self._sizes)]
        monomials = sorted({monomial for row in rows for monomial in row})
        factors = np.array([[row.get(each, 0) for each in monomials] for row in rows], np.int64)
        not_negative, not_zero = (np.array(sorted(each), np.intp) for each in (self._not_negative, self._not_zero))
        self._formulas = formulas = monomials, factors, not_negative, not_zero
        return formulas


class Binding:
    """Values for the Sizes of one trace. The trace is valid for them if its guards hold."""

    def __init__(self, variables: Sequence[int], values: np.ndarray, guards_hold: bool) -> None:
        self.values = values  # by index
        self.guards_hold = guards_hold
        self._variables = variables

    def of(self, numbers: Iterable[Integer]) -> tuple[int, ...]:
        """Some numbers, such as a shape, with the values in place of the Sizes."""
        return tuple([self.values.item(each.index) if type(each) is Size else each for each in numbers])  # type: ignore[misc]

    def array(self, numbers: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Likewise, for an array of objects."""
        return np.array(self.of(numbers.flat), dtype).reshape(numbers.shape)

    def text(self, message: str) -> str:
        """Likewise, for the Sizes that a message names."""

        def number(word: str) -> int:
            return self._variables[int(word[1:])] if word.startswith("n") else int(word)

        def value(match: re.Match[str]) -> str:
            return str(sum(math.prod(map(number, term.split("*"))) for term in match[1].split("+")))

        return re.sub(r"\{([-+*\d]*n[-+*n\d]+)\}", value, message)
