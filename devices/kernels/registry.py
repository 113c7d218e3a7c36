"""The table of kernels, and how one is declared."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

Array = Any  # a NumPy, CuPy or traced array
Namespace = Any  # `xp`: NumPy's functions for such arrays, plus the few in kernels/host/arrays.py

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Kernel:
    """`function(xp, *inputs, **attrs)`, which returns an array, a sequence of them, or None, and its traits.

    The function gets the attrs that it names as keyword-only parameters. It writes to no input but a variable.
    A kernel that may take long also names `poll`, to call now and then so that signals are handled, or `wait`, which
    makes a call with signals handled and the Session's lock released.
    """

    function: Callable[..., Any]
    # Inputs (names, or positions that may count from the end) that always come as NumPy arrays: shapes, axes, counts.
    host_inputs: tuple[str | int, ...] = ()
    host_outputs: bool = False  # the results are NumPy arrays on any device
    host_only: bool = False  # it runs with NumPy alone, on the CPU
    shape_only: bool = False  # it looks at its inputs' shapes and never at their values
    view: bool = False  # a result may share memory with an input
    opaque: bool = False  # never compiled: it depends on more than its inputs' values and its state's arrays
    unrolls: bool = False  # though opaque or host-only, it can run while a loop is traced, on whatever arrays come
    keeps: bool = False  # it holds on to its inputs, so it gets ones that nothing else will change
    # Makes, from `xp`, what the node remembers between the runs of one Session. Passed as the attr `state`.
    state: Callable[[Namespace], Any] | None = None
    changes_state: bool = False  # in a way that is not thread-safe, so that its runs must take turns

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())[1:]

    @cached_property
    def attr_names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self._parameters if each.kind is each.KEYWORD_ONLY)

    def host_positions(self, input_count: int) -> frozenset[int]:
        """Which of a step's inputs must be on the host."""
        if not self.host_inputs:
            return frozenset()
        positions: set[int] = set()
        names = [each.name for each in self._parameters]
        for which in self.host_inputs:
            if isinstance(which, int):
                positions.add(which % input_count)
            else:
                start = names.index(which)
                is_variadic = self._parameters[start].kind is inspect.Parameter.VAR_POSITIONAL
                positions.update(range(start, input_count if is_variadic else start + 1))
        return frozenset(positions)

    def bind(self, xp: Namespace, attrs: Mapping[str, Any]) -> Callable[..., Any]:
        """The function of the inputs alone."""
        return partial(self.function, xp, **{name: attrs[name] for name in self.attr_names if name in attrs})


KERNELS: dict[str, Kernel] = {}


def kernel(*ops: str, **traits: Any) -> Callable[[Function], Function]:
    """Register the decorated function for some op types. `traits` are the optional fields of Kernel."""

    def register(function: Function) -> Function:
        for op in ops:
            if op in KERNELS:
                raise ValueError(f"The op {op} has a kernel already.")
            KERNELS[op] = Kernel(function, **traits)
        return function

    return register


def shape_text(shape: Any) -> str:
    """A shape as TF's messages write it: `[32,10]`."""
    return f"[{','.join(map(str, shape))}]"
