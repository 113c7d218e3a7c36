"""`assert_shapes`, which relates the dimensions of several tensors by names."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import Dimension
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array.core import group
from gpugraph.ops.array.shapes import rank, shape
from gpugraph.ops.control_flow.assertions import Assert, assert_rank, assert_rank_at_least, assert_rank_in
from gpugraph.ops.control_flow.cond import cond


class _Pattern(NamedTuple):
    tensor: Tensor
    sizes: list[Any]
    is_suffix: bool  # any axes may come before those of `sizes`

    @classmethod
    def of(cls, x: Operand, sizes: Iterable[Any]) -> _Pattern:
        if not isinstance(sizes, Iterable):
            raise ValueError(f"The shape for {x!r} must be an iterable of sizes and names, not {sizes!r}.")
        listed = [size.value if isinstance(size, Dimension) else size for size in sizes]
        is_open = [size is Ellipsis or (isinstance(size, str) and size == "*") for size in listed]
        if any(is_open[1:]):
            raise ValueError(f"In the shape for {x!r}, `...` or '*' may only come first: {listed}")
        return cls(convert_to_tensor(x), listed[any(is_open) :], any(is_open))

    def rank_check(self, *options: Any) -> Operation | None:
        if len(self.sizes) > 1:
            return (assert_rank_at_least if self.is_suffix else assert_rank)(self.tensor, len(self.sizes), *options)
        return None if self.is_suffix else assert_rank_in(self.tensor, [0, 1], *options)

    def actual_sizes(self) -> list[Length]:
        """Those that `sizes` describe. A scalar counts as a vector of one element."""
        static = self.tensor.shape
        known: list[Any] = [None] * len(self.sizes) if static.rank is None else static.as_list() or [1]
        measured = shape(self.tensor)
        if static.rank is None:
            measured = cond(make_tensor("Equal", rank(self.tensor), 0), lambda: constant([1]), lambda: measured)
        axes = range(-len(self.sizes), 0)
        return [measured[axis] if known[axis] is None else known[axis] for axis in axes]


def assert_shapes(
    shapes: Mapping[Any, Iterable[Any] | None] | Iterable[tuple[Operand, Iterable[Any] | None]],
    data: Iterable[Operand] | None = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """An op that fails the run unless each tensor has the shape that it is paired with; a ValueError if that is known.

    A size is a number, None or "." for any, or else a name that has one value throughout. A shape that begins with
    `...` or "*" describes only the last axes.
    """
    pairs = list(shapes.items() if isinstance(shapes, Mapping) else shapes)
    with name_scope(name, "assert_shapes", [x for x, _ in pairs]):
        patterns = [_Pattern.of(x, sizes) for x, sizes in pairs if sizes is not None]
        patterns = [each._replace(sizes=[1]) if not (each.sizes or each.is_suffix) else each for each in patterns]
        ranks = [check for each in patterns if (check := each.rank_check(data, summarize, message)) is not None]
        checks = list(ranks)
        named: dict[Hashable, tuple[Length, str]] = {}  # each name's size, and where it comes from
        for pattern in patterns:
            with control_dependencies(ranks):
                actual_sizes = pattern.actual_sizes()
            for axis, (size, actual) in enumerate(zip(pattern.sizes, actual_sizes, strict=True)):
                if size is None or (isinstance(size, str) and size == "."):
                    continue
                place = f"axis {axis - len(actual_sizes) * pattern.is_suffix} of {pattern.tensor.name}"
                given = _as_number(size)
                expected, source = (
                    named.setdefault(size, (actual, place)) if given is None else (given, "the shape given")
                )
                problem = f"{message or ''} The size of {place} must be that in {source}:".lstrip()
                if isinstance(actual, int) and isinstance(expected, int):
                    if actual != expected:
                        raise ValueError(f"{problem} {expected}, not {actual}.")
                elif actual is not expected:
                    shown = [problem, expected, "not", actual] if data is None else data
                    checks.append(Assert(make_tensor("Equal", actual, expected), shown, summarize))
        return group(checks)


def _as_number(size: Any) -> int | None:
    try:
        return int(constant_value(size))
    except (TypeError, ValueError):
        return None
