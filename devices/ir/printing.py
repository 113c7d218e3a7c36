"""A Program as text. `float32[6]` is a value of six elements, in any shape."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from .program import Apply, Attr, Call, Form, HostCall, Instruction, Program, Read, Transfer, While

_INDENT = "  "
_MAX_SHOWN_ELEMENTS = 8


def format_program(program: Program) -> str:
    """One line for each constant and instruction, with nested programs indented."""
    return "\n".join(_program_lines("program", program))


def format_instruction(program: Program, instruction: Instruction) -> str:
    """One instruction's line."""
    outputs = f"{_declared(program, instruction.outputs)} = " if instruction.outputs else ""
    line = f"{outputs}{_call(instruction.form, instruction.inputs)}"
    if instruction.guard:
        line += " if " + " and ".join(
            f"%{value}" if outcome else f"not %{value}" for value, outcome in instruction.guard
        )
    if instruction.effects.writes:
        line += " writes " + ", ".join(instruction.effects.writes)
    if instruction.device:
        line += " on " + _short(instruction.device) + (" (host)" if instruction.on_host else "")
    return f"{line}  # {instruction.origin.name}" if instruction.origin.name else line


def _program_lines(title: str, program: Program) -> Iterator[str]:
    yield f"{title}({_declared(program, program.feeds)}):"
    for value, array in program.constants.items():
        yield f"{_INDENT}{_declared(program, [value])} = {format_attr(array)}"
    for instruction in program.instructions:
        yield _INDENT + format_instruction(program, instruction)
        for name, nested in _nested(instruction.form).items():
            yield from (2 * _INDENT + line for line in _program_lines(name, nested))
    yield f"{_INDENT}return {_listed(program.fetches)}".rstrip()


def _nested(form: Form) -> dict[str, Program]:
    match form:
        case While(condition, body):
            return {"condition": condition, "body": body}
        case Call(callee):
            return {"callee": callee}
        case HostCall(_, attrs):
            return {name: attr for name, attr in attrs.items() if isinstance(attr, Program)}
    return {}


def _call(form: Form, inputs: tuple[int, ...]) -> str:
    arguments = [f"%{value}" for value in inputs]
    match form:
        case Read(variable, for_update):
            arguments = [variable, "for_update"] if for_update else [variable]
        case Transfer(_, source) if source:
            arguments.append(f"source={_short(source)}")
        case Apply(_, attrs) | HostCall(_, attrs):
            # The values' dtypes say what the dtype attrs would.
            shown = {name: attr for name, attr in attrs.items() if not isinstance(attr, np.dtype | Program)}
            arguments += [f"{name}={format_attr(attr)}" for name, attr in sorted(shown.items())]
    return f"{'host ' if isinstance(form, HostCall) else ''}{form.op}({', '.join(arguments)})"


def format_attr(attr: Attr) -> str:
    """An attr or a constant. A large array shows only its shape."""
    if isinstance(attr, np.ndarray):
        if attr.size > _MAX_SHOWN_ELEMENTS:
            return f"<{' x '.join(map(str, attr.shape))}>"
        elements = [repr(each) if isinstance(each, bytes) else str(each) for each in attr.flat]
        return f"[{', '.join(elements)}]" if attr.ndim else elements[0]
    if isinstance(attr, tuple):
        return f"({', '.join(map(format_attr, attr))})"
    return attr.name if isinstance(attr, np.dtype) else repr(attr)


def _declared(program: Program, values: Iterable[int]) -> str:
    def declared(value: int) -> str:
        size = program.sizes[value]
        return f"%{value}: {program.dtypes[value].name}[{'?' if size is None else size}]"

    return ", ".join(map(declared, values))


def _listed(values: Iterable[int]) -> str:
    return ", ".join(f"%{value}" for value in values)


def _short(device: str) -> str:
    return device.rpartition("/device:")[2]
