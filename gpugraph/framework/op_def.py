"""Op types as data: inputs, outputs, attrs, traits, and the shape and gradient rules."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.types import Measure

REQUIRED: Any = object()


@dataclass(frozen=True)
class Attr:
    """An attr's declaration. `kind` is int, float, bool, str, DType, TensorShape or np.ndarray, or `list[...]` of one.

    In `define`, a kind alone stands for a required attr, a set of dtypes for a required dtype from that set, and any
    other value for an attr with that default.
    """

    kind: Any
    default: Any = REQUIRED
    allowed: frozenset[Any] | None = None


def one_of(allowed: Any, default: Any = REQUIRED) -> Attr:
    """An attr limited to some dtypes or some strings."""
    return Attr(type(next(iter(allowed))), default, frozenset(allowed))


@dataclass(frozen=True)
class Arg:
    """An input or an output: `x: T`, `axis: int32`, `ref: Ref(T)`, `values: N*T`, or `args: Tin` for several dtypes."""

    name: str
    dtype: DType | None
    type_attr: str
    length_attr: str
    is_ref: bool
    is_list: bool

    def dtypes(self, attrs: Mapping[str, Any]) -> list[DType]:
        """The base dtype of each tensor in this argument."""
        dtype: Any = self.dtype or attrs[self.type_attr]
        if self.length_attr:
            return [dtype] * attrs[self.length_attr]
        return list(dtype) if self.is_list else [dtype]


@dataclass(frozen=True, eq=False)
class OpDef:
    """One op type. Imported nodes pass through no builder, so every default and check lives here."""

    name: str
    inputs: tuple[Arg, ...]
    outputs: tuple[Arg, ...]
    attrs: Mapping[str, Attr]
    # Takes the Operation. Gives one shape, or a sequence of them if there are several outputs or a list of them.
    shape: Callable[..., Any] | None = None
    # Takes the Operation and a gradient per output. Gives, per input, a gradient, None, or a function that builds it
    # if it turns out to be needed. With no rule, differentiating the op is an error; see `NOT_DIFFERENTIABLE`.
    grad: Callable[..., Any] | None = None
    sparse_grad: bool = False  # the rule takes IndexedSlices, and None for an unused output, as they come
    stateful: bool = False  # never folded, merged or dropped
    run_dependent: bool = (
        False  # its inputs do not fix its value: it may be fed over, or lie on a path that is not taken
    )
    rearranges: bool = False  # it only moves elements about, so it can be evaluated while some of them are unknown
    measure: Measure | None = None  # each output is this function of its input's shape, whatever the elements
    is_variable: bool = False  # its output stands for a variable's storage
    writes: tuple[str, ...] = ()  # the inputs that are variables which the op changes
    by_name: str = ""  # an input that the kernel gets as its `variable` attr, since it may have no value yet
    kernel: str = ""  # the kernel's name, where that is not the op's
    # For ops that need files or Python: takes the Operation and the Session's resources (a dict), and gives a function
    # from input arrays to outputs.
    host: Callable[..., Callable[..., Any]] | None = None
    waits: bool = False  # the host function may block or keep its inputs: it gets copies, and other runs go on
    mutates: bool = False  # it changes something that checkpoints hold and that is no variable, such as a table
    enqueues: str = ""  # the input that is a queue to which the op adds
    dequeues: str = ""  # the input that is a queue from which the op takes
    defaults: dict[str, Any] = field(init=False)

    def __post_init__(self) -> None:
        defaults = {name: attr.default for name, attr in self.attrs.items() if attr.default is not REQUIRED}
        object.__setattr__(self, "defaults", defaults)

    @property
    def has_one_output(self) -> bool:
        return len(self.outputs) == 1 and not self.outputs[0].is_list

    def position(self, input_name: str) -> int:
        """The index of an input that no list precedes."""
        return [arg.name for arg in self.inputs].index(input_name)


def NOT_DIFFERENTIABLE(op: Any, *grads: Any) -> list[None]:
    """The gradient rule of an op through which no gradient flows."""
    return [None] * len(op.inputs)


OP_DEFS: dict[str, OpDef] = {}

_ARG = re.compile(r"(\w+): (Ref\()?(?:(\w+) ?\* ?)?(\w+)\)?")


def define(
    name: str, inputs: str = "", outputs: str = "", attrs: Mapping[str, Any] | None = None, **rules: Any
) -> OpDef:
    """Register an op type. `rules` are the optional fields of OpDef; a list's length attr needs no declaration."""
    if name in OP_DEFS:
        raise ValueError(f"The op type {name} is defined already.")
    declared = {key: _as_attr(spec) for key, spec in (attrs or {}).items()}
    OP_DEFS[name] = OpDef(name, _parse(inputs, declared), _parse(outputs, declared), declared, **rules)
    return OP_DEFS[name]


def _as_attr(spec: Any) -> Attr:
    if isinstance(spec, Attr):
        return spec
    if isinstance(spec, set | frozenset):
        return one_of(spec)
    if isinstance(spec, type) or hasattr(spec, "__origin__"):
        return Attr(spec)
    if isinstance(spec, list):
        return Attr(list[type(spec[0])], spec)  # type: ignore[misc]
    return Attr(type(spec), spec)


def _parse(arguments: str, attrs: dict[str, Attr]) -> tuple[Arg, ...]:
    parsed = []
    for name, ref, length, kind in _ARG.findall(arguments):
        if length:
            attrs.setdefault(length, Attr(int))
        if kind in attrs:
            parsed.append(Arg(name, None, kind, length, bool(ref), bool(length) or attrs[kind].kind is not DType))
        else:
            parsed.append(Arg(name, as_dtype(kind), "", length, bool(ref), bool(length)))
    return tuple(parsed)
