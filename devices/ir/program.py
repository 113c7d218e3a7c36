"""The IR: a Program is a list of instructions in SSA form, in the order of their effects."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np

# The (predicate, outcome) pairs that must all hold for an instruction to run, outermost branch first.
Guard: TypeAlias = tuple[tuple[int, bool], ...]
# Plain data only, so that a Program can be compared, printed and sent.
Attr: TypeAlias = "bool | int | float | str | bytes | np.dtype | np.ndarray | Program | tuple[Attr, ...] | None"
# An attr of the ops that measure their inputs: what the graph knows of each one's shape, with None for the rest.
STATIC_SHAPES = "static_shapes"


class Origin(NamedTuple):
    """The graph node that an instruction comes from."""

    name: str
    type: str
    device: str = ""  # as requested; may be partial or empty
    colocated_with: tuple[str, ...] = ()  # node names


class Effects(NamedTuple):
    """What an instruction does besides computing its outputs. That of a loop or a call covers all that is in it."""

    stateful: bool = False  # it is never folded, merged or dropped
    reads: tuple[str, ...] = ()  # the variables whose storage it is given
    writes: tuple[str, ...] = ()  # the variables that it changes
    mutates: bool = False  # it changes something else that checkpoints hold, such as a table

    @classmethod
    def of(cls, *programs: Program) -> Effects:
        """The effects of running some programs."""
        parts = [instruction.effects for program in programs for instruction in program.instructions]
        return cls(
            stateful=True,
            reads=tuple({name: None for part in parts for name in part.reads}),
            writes=tuple({name: None for part in parts for name in part.writes}),
            mutates=any(part.mutates for part in parts),
        )


PURE = Effects()
STATEFUL = Effects(stateful=True)


@dataclass(frozen=True, slots=True)
class _KernelCall:
    op: str
    attrs: Mapping[str, Attr] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "attrs", MappingProxyType(self.attrs))


@dataclass(frozen=True, slots=True)
class Apply(_KernelCall):
    """Calls the kernel `op`. If that needs a variable's storage, the effects name the variable as read."""


@dataclass(frozen=True, slots=True)
class HostCall(_KernelCall):
    """Calls the kernel `op`, which runs on the host and may use files, Python functions or the Session's resources.

    An attr that is a Program is a closed function, which the kernel may keep and call later.
    """


@dataclass(frozen=True, slots=True)
class Read:
    """Gives a variable's own array, not a copy. With `for_update`, the instruction that takes it writes to it."""

    op: ClassVar[str] = "Read"
    variable: str
    for_update: bool = False


@dataclass(frozen=True, slots=True)
class While:
    """A loop. Its inputs are the carried values, which are also its outputs, and then the loop invariants.

    `condition` takes all inputs, and gives a predicate and then the values that it shares with the body. `body` takes
    the inputs and those shared values, and gives the next carried values.
    """

    op: ClassVar[str] = "While"
    condition: Program
    body: Program


@dataclass(frozen=True, slots=True)
class Call:
    """Runs `callee` on the inputs. The names of its nodes belong to this one call."""

    op: ClassVar[str] = "Call"
    callee: Program


class Direction(enum.Enum):
    """Which way a Transfer goes."""

    UPLOAD = "Upload"
    DOWNLOAD = "Download"
    PEER = "PeerCopy"


@dataclass(frozen=True, slots=True)
class Transfer:
    """Copies each input between the host and the instruction's device, or to that device from `source`."""

    direction: Direction
    source: str = ""
    is_constant: bool = False  # so a backend may keep the copy

    @property
    def op(self) -> str:
        return self.direction.value


Form: TypeAlias = Apply | HostCall | Read | While | Call | Transfer


class Instruction(NamedTuple):
    """A form, applied to numbered values. If its guard does not hold it is skipped, and its outputs are absent."""

    form: Form
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    origin: Origin
    guard: Guard = ()
    effects: Effects = PURE
    device: str = ""  # set by placement
    on_host: bool = False  # it is shape arithmetic, which NumPy does so that it need not cut its device's segment

    @property
    def uses(self) -> tuple[int, ...]:
        """The inputs and the guard's predicates."""
        return self.inputs + self.predicates if self.guard else self.inputs

    @property
    def predicates(self) -> tuple[int, ...]:
        return tuple(predicate for predicate, _ in self.guard)

    @property
    def programs(self) -> tuple[Program, ...]:
        """The programs that run as a part of this instruction."""
        if isinstance(self.form, While):
            return self.form.condition, self.form.body
        return (self.form.callee,) if isinstance(self.form, Call) else ()

    def with_programs(self, rewrite: Callable[[Program], Program]) -> Instruction:
        """This instruction, with each of its `programs` rewritten."""
        if isinstance(self.form, While):
            return self._replace(form=While(rewrite(self.form.condition), rewrite(self.form.body)))
        return self._replace(form=Call(rewrite(self.form.callee))) if isinstance(self.form, Call) else self

    def renumbered(self, replacements: Mapping[int, int]) -> Instruction:
        """This instruction, using other values in place of some."""
        if replacements.keys().isdisjoint(self.uses):
            return self
        form, inputs, outputs, origin, guard, effects, device, on_host = self
        inputs = tuple(map(replacements.get, inputs, inputs))
        guard = guard and tuple((replacements.get(value, value), outcome) for value, outcome in guard)
        return Instruction(form, inputs, outputs, origin, guard, effects, device, on_host)  # faster than `_replace`


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """Each value is a feed, a constant or the output of exactly one instruction. A nested one has its own values."""

    dtypes: tuple[np.dtype, ...]  # by value
    sizes: tuple[int | None, ...]  # by value: its number of elements, where the graph knows it; only ever a hint
    constants: Mapping[int, np.ndarray]
    feeds: tuple[int, ...]
    instructions: tuple[Instruction, ...]
    fetches: tuple[int, ...]
    nodes: Mapping[str, Origin]  # every node that the run needs, also those with no instruction, such as variables

    def __post_init__(self) -> None:
        for name in ("constants", "nodes"):
            if not isinstance(mapping := getattr(self, name), MappingProxyType):
                object.__setattr__(self, name, MappingProxyType(mapping))

    def walk(self) -> Iterator[tuple[Program, Instruction]]:
        """Every instruction, nested ones included, with its program. A loop comes before what is in it."""
        pending = [self]
        while pending:
            program = pending.pop()
            for instruction in program.instructions:
                yield program, instruction
                if isinstance(instruction.form, (While, Call)):
                    pending += instruction.programs

    def with_programs(self, rewrite: Callable[[Program], Program]) -> Program:
        """This program, with each one that is directly nested in it rewritten."""
        if {While, Call}.isdisjoint([type(each.form) for each in self.instructions]):
            return self
        return replace(self, instructions=tuple(each.with_programs(rewrite) for each in self.instructions))
