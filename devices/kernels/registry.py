"""The table of kernels, and how one is declared."""

from __future__ import annotations

import enum
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, TypeVar

from ..ir.program import Instruction
from .xp import Namespace

Function = TypeVar("Function", bound=Callable[..., Any])


class Need(enum.Enum):
    """What the runtime can pass to a kernel, each as the keyword argument that its value names."""

    VARIABLE = "variable"  # the Storage of the variable that the instruction reads
    NODE = "node"  # the node's name
    RESOURCES = "resources"  # the Session's Resources
    OUTPUT_COUNT = "output_count"
    POLL = "poll"  # to call now and then in long work, so that signals are handled
    WAIT = "wait"  # makes a call with signals handled and the Session's lock released
    BACKEND = "backend"
    SCRATCH_BYTES = "scratch_bytes"  # that it may use for a part of its work; 0 leaves that to the kernel
    HALF_MATMULS = "half_matmuls"  # the names of the 16-bit floats that `xp.matmul` takes, and sums in float32
    MULTIPLIES_VIEWS = "multiplies_views"  # whether a matmul reads a view with many axes where it lies
    CONVOLVER = "convolver"  # the backend's own way to make a whole convolution
    COUNT_LOOP = "count_loop"  # to call before a loop of its own, with its instructions, elements and multiplications


class ContainerUse(enum.Enum):
    """What a kernel does with a stack or a TensorArray. All but MAKE take its handle as their first input."""

    MAKE = enum.auto()
    DERIVE = enum.auto()  # gives the container of its gradients
    LOAD = enum.auto()  # one element
    STORE = enum.auto()  # one element
    OTHER = enum.auto()


@dataclass(frozen=True, eq=False)
class Kernel:
    """`function(xp, *inputs, **attrs)`, which returns an array, a sequence of them, or None, and its traits.

    The function gets the attrs that it names as keyword-only parameters (all, for `**attrs`), and its `needs`. It
    writes to no input but a variable. Passes know a kernel only by its traits.
    """

    function: Callable[..., Any]
    # Inputs (names, or positions that may count from the end) that always come as NumPy arrays: shapes, axes, counts.
    host_inputs: tuple[str | int, ...] = ()
    needs: tuple[Need, ...] = ()
    host_outputs: bool = False  # the results are NumPy arrays on any device
    host_only: bool = False  # it runs with NumPy alone, on the CPU
    compiles: bool = False  # though host-only, it is written against `xp`, so the CPU's JIT takes it
    is_host_call: bool = False  # it may use files, Python functions or resources, so only a run may call it
    # The same function for a first input with one more leading axis, which the results then have too.
    for_many: Callable[..., Any] | None = None
    shape_only: bool = False  # it looks at its inputs' shapes and never at their values
    view: bool = False  # a result may share memory with an input
    picks: bool = False  # it reads only some rows of a table
    passes: int = 1  # about how often NumPy goes over its arrays. Hotness needs to know only if that is many times
    opaque: bool = False  # never compiled: it depends on more than its inputs' values and its state's arrays
    unrolls: bool = False  # though opaque or host-only, it can run while a loop is traced, on whatever arrays come
    keeps: bool = False  # it holds on to its inputs, so it gets ones that nothing else will change
    # Makes, from `xp`, what the node remembers between the runs of one Session. Passed as the attr `state`.
    state: Callable[[Namespace], Any] | None = None
    changes_state: bool = False  # in a way that is not thread-safe, so that its runs must not overlap
    waits: bool = (
        False  # it may block or keep its inputs, so it gets copies, and other runs and signals go on meanwhile
    )
    container: ContainerUse | None = None
    forwards: bool = False  # its results are its inputs, so it runs wherever those lie
    takes_absent: bool = False  # an input from a branch that was not taken comes as None
    only_checks: bool = False  # its one effect is to fail
    may_ask_for_gpu: bool = False  # though host-only, it runs without complaint under a request for a GPU
    is_collective: bool = False  # all ranks of a job call it, in the same order
    is_internal: bool = False  # it stands for no node, and borrows the origin of the one that it serves

    @cached_property
    def may_block(self) -> bool:
        """Whether it may take long, and lets signals through meanwhile."""
        return self.waits or Need.WAIT in self.needs or Need.POLL in self.needs

    @property
    def has_own_loop(self) -> bool:
        """Whether, though opaque, it is traced as a loop is unrolled: if its inputs make it short enough."""
        return Need.COUNT_LOOP in self.needs

    @property
    def takes_container(self) -> bool:
        return self.container not in (None, ContainerUse.MAKE)

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())[1:]

    @cached_property
    def attr_names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self._parameters if each.kind is each.KEYWORD_ONLY)

    def host_positions(self, input_count: int) -> frozenset[int]:
        """Which of an instruction's inputs must be on the host."""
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
        if self._parameters and self._parameters[-1].kind is inspect.Parameter.VAR_KEYWORD:
            return partial(self.function, xp, **attrs)
        return partial(self.function, xp, **{name: attrs[name] for name in self.attr_names if name in attrs})


@cache
def import_kernels(*families: str) -> None:
    """Register the kernels of some modules or packages below this one, or of all."""
    for name in [f"{__package__}.{family}" for family in families] or [__package__]:
        path = getattr(importlib.import_module(name), "__path__", [])
        for module in pkgutil.walk_packages(path, f"{name}."):
            importlib.import_module(module.name)


class _Kernels(dict[str, Kernel]):
    """Indexing and `find` load the remaining families if they must. The rest of a dict sees only those loaded."""

    def find(self, op: str) -> Kernel | None:
        if op not in self:
            import_kernels()
        return self.get(op)

    def __missing__(self, op: str) -> Kernel:
        found = self.find(op)
        if found is None:
            raise KeyError(op)
        return found


KERNELS = _Kernels()  # by op; these run on any backend
BACKEND_KERNELS: dict[tuple[str, str], Kernel] = {}  # by op and kind of backend


def kernel(*ops: str, **traits: Any) -> Callable[[Function], Function]:
    """Register the decorated function for some op types. `traits` are the optional fields of Kernel."""

    def register(function: Function) -> Function:
        for op in ops:
            if op in KERNELS:
                raise ValueError(f"The op {op} has a kernel already.")
            KERNELS[op] = Kernel(function, **traits)
        return function

    return register


def host_kernel(*ops: str, waits: bool = False, **traits: Any) -> Callable[[Function], Function]:
    """As `kernel`, for ops that are lowered to a HostCall. Unless it gets copies, it may give back its inputs."""
    return kernel(*ops, host_only=True, is_host_call=True, waits=waits, **{"view": not waits, **traits})


def backend_kernel(kind: str, *ops: str) -> Callable[[Function], Function]:
    """Register the decorated function as one kind of backend's own kernel for some op types.

    It has the traits of the common kernel, but the JIT leaves it whole.
    """

    def register(function: Function) -> Function:
        for op in ops:
            if (op, kind) in BACKEND_KERNELS:
                raise ValueError(f"The op {op} has a kernel for {kind} already.")
            BACKEND_KERNELS[op, kind] = replace(KERNELS[op], function=function, opaque=True)
        return function

    return register


def kernel_of(instruction: Instruction) -> Kernel:
    """An instruction's common kernel, whose traits hold on every backend."""
    return KERNELS[instruction.form.op]


def kernel_on(kind: str, instruction: Instruction) -> Kernel:
    """The kernel that runs an instruction on one kind of backend."""
    op = instruction.form.op
    return BACKEND_KERNELS.get((op, kind)) or KERNELS[op]


def shape_text(shape: Iterable[int | str | None]) -> str:
    """A shape as TF's messages write it: `[32,10]`."""
    return f"[{','.join(map(str, shape))}]"
