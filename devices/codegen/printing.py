"""A trace as text.

Buffers are numbered as they appear: inputs `in0`, outputs `out0`, constants `c0`, state `s0` and temporaries `t0`.
A view that is not just its buffer reads `t0<2x3 by 0,1 from 4>`: the shape, any odd strides, and any offset.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import singledispatch

from ..ir.printing import format_attr
from .expressions import REDUCTIONS
from .trace import FusedLoop, LibraryCall, Map, Scalar, Statement, Trace
from .views import Buffer, Role, Shape, View

_INDENT = "  "
_PREFIXES = {
    Role.INPUT: "in",
    Role.OUTPUT: "out",
    Role.CONSTANT: "c",
    Role.STATE: "s",
    Role.TEMPORARY: "t",
    Role.INDEX: "index",
}


class Names:
    """The names of one trace's buffers."""

    def __init__(self) -> None:
        self._names: dict[Buffer, str] = {}
        self._counts: Counter[Role] = Counter()

    def buffer(self, buffer: Buffer) -> str:
        """A buffer's name, which is chosen at the first call."""
        if buffer not in self._names:
            self._names[buffer] = f"{_PREFIXES[buffer.role]}{self._counts[buffer.role]}"
            self._counts[buffer.role] += 1
        return self._names[buffer]

    def view(self, view: View) -> str:
        """A buffer's name, and how it is viewed."""
        if view.is_whole and view.shape == view.buffer.shape:
            return self.buffer(view.buffer)
        strides = "" if view.is_dense else f" by {_commas(view.strides)}"
        offset = f" from {view.offset}" if view.offset else ""
        return f"{self.buffer(view.buffer)}<{format_shape(view.shape)}{strides}{offset}>"

    def views(self, views: Iterable[View]) -> str:
        """Some views, as arguments."""
        return ", ".join(map(self.view, views))


def format_trace(trace: Trace) -> str:
    """The statements in order, with each buffer declared where it first appears."""
    names = Names()
    header = f"trace({', '.join(_declaration(buffer, names) for buffer in trace.inputs)}):"
    returned = ", ".join(map(names.buffer, trace.outputs))
    declared = set(trace.inputs)
    lines: list[str] = []
    for statement in trace.statements:
        buffers = dict.fromkeys(view.buffer for view in statement.reads + statement.writes)
        declarations = {buffer: _declaration(buffer, names) for buffer in buffers if buffer not in declared}
        declared.update(declarations)
        first, *rest = statement_lines(statement, names)
        target, _, value = first.partition(" = ")
        for buffer, declaration in declarations.items():
            if names.buffer(buffer) == target and buffer.role is not Role.STATE:
                first = f"{declaration} = {value}"
            else:
                lines.append(declaration)
        lines += [first, *rest]
    lines.append(f"return {returned}".rstrip())
    footer = []
    if trace.arena.size:
        places = ", ".join(f"{names.buffer(buffer)} at {offset}" for buffer, offset in trace.arena.offsets.items())
        footer.append(f"arena of {trace.arena.size} bytes: {places}")
    return "\n".join([header, *indented(lines), *footer])


def format_shape(shape: Shape) -> str:
    """A shape as `2x3`."""
    return "x".join(map(str, shape)) or "scalar"


def indented(lines: Iterable[str]) -> Iterator[str]:
    """Some lines, one level deeper."""
    return (_INDENT + line for line in lines)


@singledispatch
def statement_lines(statement: Statement, names: Names) -> Sequence[str]:
    """One statement's text. A backend registers the kinds of statement that its own passes make."""
    raise TypeError(f"There is no printer for {type(statement).__name__}.")


@statement_lines.register
def _map_lines(statement: Map, names: Names) -> Sequence[str]:
    sign = "<-" if statement.op in REDUCTIONS else "="
    return [f"{names.view(statement.target)} {sign} {statement.op}({names.views(statement.sources)})"]


@statement_lines.register
def _call_lines(call: LibraryCall, names: Names) -> Sequence[str]:
    targets = f"{names.views(call.writes)} = " if call.writes else ""
    attrs = "" if call.attrs is None else f"  # {call.attrs}"
    return [f"{targets}call {call.name}({names.views(call.reads)}){attrs}"]


@statement_lines.register
def _loop_lines(loop: FusedLoop, names: Names) -> Sequence[str]:
    return [f"loop {format_shape(loop.shape)}:", *loop_body(loop, names)]


def loop_body(loop: FusedLoop, names: Names) -> list[str]:
    """The indented lines of one iteration. Its scalars are `v0`, `v1` and so on, as in the generated source."""
    lines = [f"v{index} = {_scalar(scalar, loop, names)}" for index, scalar in enumerate(loop.scalars)]
    for how, operand, scalar in loop.stores:
        target = names.view(loop.operands[operand])
        lines.append(f"{target} = v{scalar}" if how == "store" else f"{target} <- {how}(v{scalar})")
    return list(indented(lines))


def _scalar(scalar: Scalar, loop: FusedLoop, names: Names) -> str:
    if scalar.op == "load":
        return names.view(loop.operands[scalar.args[0]])
    if scalar.op == "literal":
        return str(scalar.number)
    op = scalar.dtype.name if scalar.op == "copy" else scalar.op
    return f"{op}({', '.join(f'v{arg}' for arg in scalar.args)})"


def _declaration(buffer: Buffer, names: Names) -> str:
    text = f"{names.buffer(buffer)}: {buffer.dtype.name}[{_commas(buffer.shape)}]"
    return f"{text} = {format_attr(buffer.array)}" if buffer.role is Role.CONSTANT else text


def _commas(numbers: Iterable[int]) -> str:
    return ",".join(map(str, numbers))
