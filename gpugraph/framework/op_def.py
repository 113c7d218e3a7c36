"""Op types as data: inputs, outputs, attrs, traits, and the shape and gradient rules."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from types import GenericAlias
from typing import TYPE_CHECKING, Any, get_args

from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.registry import Registry
from gpugraph.framework.types import VJP, Measure, ShapeRule

if TYPE_CHECKING:
    from gpugraph.framework.operation import Operation

REQUIRED = object()


@dataclass(frozen=True)
class Attr:
    """An attr's declaration. `kind` is int, float, bool, str, DType, TensorShape or np.ndarray, or `list[...]` of one.

    In `define`, a kind alone stands for a required attr, a set of dtypes for a required dtype from that set, and any
    other value for an attr with that default.
    """

    kind: type | GenericAlias
    default: Any = REQUIRED
    allowed: frozenset[DType | str | int] | None = None

    @property
    def is_list(self) -> bool:
        return isinstance(self.kind, GenericAlias)

    @property
    def element_kind(self) -> type:
        """The kind, or that of each element of a list."""
        return get_args(self.kind)[0] if isinstance(self.kind, GenericAlias) else self.kind


def one_of(allowed: Collection[DType | str | int], default: object = REQUIRED) -> Attr:
    """An attr limited to some dtypes, strings or numbers."""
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
        dtype = self.dtype or attrs[self.type_attr]
        if self.length_attr:
            return [dtype] * attrs[self.length_attr]
        return list(attrs[self.type_attr]) if self.is_list else [dtype]


@dataclass(frozen=True, eq=False)
class OpDef:
    """One op type. Imported nodes pass through no builder, so every default and check lives here."""

    name: str
    inputs: tuple[Arg, ...]
    outputs: tuple[Arg, ...]
    attrs: Mapping[str, Attr]
    # Takes the Operation. Gives one shape, or a sequence of them if there are several outputs or a list of them.
    shape: ShapeRule | None = None
    # Takes the Operation and a gradient per output. Gives, per input, a gradient or None.
    # With no rule, differentiating the op is an error; see `NOT_DIFFERENTIABLE`.
    grad: VJP | None = None
    sparse_grad: bool = False  # the rule takes IndexedSlices, and None for an unused output, as they come
    stateful: bool = False  # never folded, merged or dropped
    run_dependent: bool = (
        False  # its inputs do not fix its value: it may be fed over, or lie on a path that is not taken
    )
    rearranges: bool = False  # it only moves elements about, and TF follows a partly known shape through it
    measure: Measure | None = None  # each output is this function of its input's shape, whatever the elements
    is_variable: bool = False  # its output stands for a variable's storage
    writes: tuple[str, ...] = ()  # the inputs that are variables which the op changes
    by_name: str = ""  # an input that the kernel gets as its `variable` attr, since it may have no value yet
    kernel: str = ""  # the kernel's name, where that is not the op's
    is_call: bool = False  # it runs the library functions that its attrs name, or else the one that its type does
    mutates: bool = False  # it changes something that checkpoints hold and that is no variable, such as a table
    enqueues: str = ""  # the input that is a queue to which the op adds, or the attr that names one
    dequeues: str = ""  # likewise for one from which the op takes
    defaults: dict[str, Any] = field(init=False)
    has_list_input: bool = field(init=False)
    has_one_output: bool = field(init=False)

    def __post_init__(self) -> None:
        defaults = {name: attr.default for name, attr in self.attrs.items() if attr.default is not REQUIRED}
        object.__setattr__(self, "defaults", defaults)
        object.__setattr__(self, "has_list_input", any(arg.is_list for arg in self.inputs))
        object.__setattr__(self, "has_one_output", len(self.outputs) == 1 and not self.outputs[0].is_list)

    def position(self, input_name: str) -> int:
        """The index of an input that no list precedes."""
        return [arg.name for arg in self.inputs].index(input_name)


def NOT_DIFFERENTIABLE(op: Operation, *grads: object) -> list[None]:
    """The gradient rule of an op through which no gradient flows."""
    return [None] * len(op.inputs)


# Those of `inputs` are missed most often, since they are defined apart from their builders.
OP_DEFS = Registry[OpDef]("gpugraph.inputs.datasets", "gpugraph.inputs", "gpugraph.summaries", "gpugraph.ops")
"""Every op type by name. `define` may be called from these packages and from the framework."""

_ARG = re.compile(r"(?P<name>\w+): (?P<ref>Ref\()?(?:(?P<length>\w+) ?\* ?)?(?P<type>\w+)(?(ref)\))")


def define(
    name: str, inputs: str = "", outputs: str = "", attrs: Mapping[str, Any] | None = None, **rules: Any
) -> OpDef:
    """Register an op type. `rules` are the optional fields of OpDef; a list's length attr needs no declaration."""
    if name in OP_DEFS.registered:
        raise ValueError(f"The op type {name} is defined already.")
    declared = {key: _as_attr(spec) for key, spec in (attrs or {}).items()}
    try:
        definition = OpDef(name, _parse(inputs, declared), _parse(outputs, declared), declared, **rules)
        _check_traits(definition)
    except ValueError as error:
        raise ValueError(f"Cannot define the op type {name}: {error}") from None
    OP_DEFS.registered[name] = definition
    return definition


def _as_attr(spec: object) -> Attr:
    if isinstance(spec, Attr):
        return spec
    if isinstance(spec, set | frozenset):
        return one_of(spec)
    if isinstance(spec, type | GenericAlias):
        return Attr(spec)
    if isinstance(spec, list):
        return Attr(GenericAlias(list, type(spec[0])), spec)
    return Attr(type(spec), spec)


def _parse(arguments: str, attrs: dict[str, Attr]) -> tuple[Arg, ...]:
    return tuple(_as_arg(match, attrs) for match in _matched(arguments))


@functools.cache  # the ops of a family share their arguments
def _matched(arguments: str) -> list[re.Match[str]]:
    listed = arguments.strip().removesuffix(",")
    matches = []
    for text in map(str.strip, listed.split(",") if listed else ()):
        match = _ARG.fullmatch(text)
        if match is None:
            raise ValueError(f"{text!r} is not of the form 'x: T', 'x: int32', 'x: Ref(T)' or 'x: N*T'.")
        matches.append(match)
    if len({match["name"] for match in matches}) < len(matches):
        raise ValueError(f"a name is repeated in {arguments!r}.")
    return matches


def _as_arg(match: re.Match[str], attrs: dict[str, Attr]) -> Arg:
    text = match.string
    name, ref, length, type_name = match.groups("")
    if length and attrs.setdefault(length, Attr(int)).kind is not int:
        raise ValueError(f"in {text!r}, the attr {length!r} is not an int.")
    if type_name not in attrs:
        try:
            dtype = as_dtype(type_name)
        except TypeError:
            raise ValueError(f"in {text!r}, {type_name!r} is neither an attr nor a dtype.") from None
        return Arg(name, dtype, "", length, is_ref=bool(ref), is_list=bool(length))
    kind = attrs[type_name].kind
    has_many_dtypes = kind is not DType
    if has_many_dtypes and (length or kind != list[DType]):
        raise ValueError(f"in {text!r}, the attr {type_name!r} is not a dtype.")
    return Arg(name, None, type_name, length, is_ref=bool(ref), is_list=bool(length) or has_many_dtypes)


def _check_traits(definition: OpDef) -> None:
    inputs = {arg.name for arg in definition.inputs}
    for name in (*definition.writes, definition.by_name, definition.enqueues, definition.dequeues):
        if name and name not in inputs and name not in definition.attrs:
            raise ValueError(f"a trait names {name!r}, which is not an input.")
