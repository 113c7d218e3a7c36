"""Checks the invariants of a Program."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from .printing import format_instruction
from .program import Apply, Call, Direction, Effects, HostCall, Instruction, Program, Read, Transfer, While


class InvalidProgram(Exception):
    """A Program breaks a rule of the IR, so whatever made it has a bug."""


def verify(program: Program) -> None:
    """Raise InvalidProgram unless a program, and each one in it, is closed, in SSA form and well typed."""
    _Verifier(program).check()
    devices = {bool(instruction.device) for _, instruction in program.walk()}
    _require(len(devices) < 2, "only some instructions have a device")


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidProgram(problem)


class _Verifier:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._defined: set[int] = set()
        self._storages: dict[int, str] = {}  # the values that are a variable's array, for an update

    def check(self) -> None:
        program = self._program
        _require(len(program.dtypes) == len(program.sizes), "the tables of dtypes and of sizes differ in length")
        self._define([*program.feeds, *program.constants])
        for value, array in program.constants.items():
            _require(array.dtype == program.dtypes[value], f"the constant %{value} is of {array.dtype}")
        for instruction in program.instructions:
            _require(all(map(self._exists, instruction.outputs)), f"'{instruction.origin.name}' gives no such value")
            try:
                self._check_instruction(instruction)
            except InvalidProgram as error:
                raise InvalidProgram(f"{error}\n  in {format_instruction(program, instruction)}") from None
        self._check_defined(program.fetches)

    def _exists(self, value: int) -> bool:
        return 0 <= value < len(self._program.dtypes)

    def _define(self, values: Iterable[int]) -> None:
        for value in values:
            _require(self._exists(value), f"%{value} has no type")
            _require(value not in self._defined, f"%{value} is defined twice")
            self._defined.add(value)

    def _check_defined(self, values: Iterable[int]) -> None:
        for value in values:
            _require(value in self._defined, f"%{value} is used before it is defined")

    def _dtypes(self, values: Sequence[int], program: Program | None = None) -> list[np.dtype]:
        return [(program or self._program).dtypes[value] for value in values]

    def _check_instruction(self, instruction: Instruction) -> None:
        self._check_defined(instruction.uses)
        _require(all(dtype.kind == "b" for dtype in self._dtypes(instruction.predicates)), "a predicate is no bool")
        effects = instruction.effects
        _require(effects.stateful or effects == Effects(), "it has effects, but is not stateful")
        for nested in instruction.programs:
            _Verifier(nested).check()
        if instruction.programs:
            _require(_covers(effects, Effects.of(*instruction.programs)), "it hides effects of what is in it")
        self._check_form(instruction)
        self._define(instruction.outputs)

    def _check_form(self, instruction: Instruction) -> None:
        inputs = self._dtypes(instruction.inputs)
        outputs = self._dtypes(instruction.outputs)
        match instruction.form:
            case Apply(_, attrs) | HostCall(_, attrs):
                for name, attr in attrs.items():
                    _check_attr(name, attr, takes_programs=isinstance(instruction.form, HostCall))
                updated = {self._storages[value] for value in instruction.inputs if value in self._storages}
                _require(updated.issubset(instruction.effects.writes), "it takes a variable to update, but writes none")
            case Read(variable, for_update):
                _require(not inputs and len(outputs) == 1, "a read has no input and one output")
                _require(instruction.effects.reads == (variable,), "its effects do not name the variable")
                if for_update:
                    self._storages[instruction.outputs[0]] = variable
            case While(condition, body):
                tested = self._dtypes(condition.fetches, condition)
                _require(inputs[: len(outputs)] == outputs, "its outputs are not its carried values")
                _require(self._dtypes(condition.feeds, condition) == inputs, "the condition takes other values")
                _require(tested[:1] == [np.dtype(bool)], "the condition gives no predicate")
                _require(self._dtypes(body.feeds, body) == inputs + tested[1:], "the body takes other values")
                _require(self._dtypes(body.fetches, body) == outputs, "the body gives other values than it carries")
            case Call(callee):
                _require(self._dtypes(callee.feeds, callee) == inputs, "the callee takes other values")
                _require(self._dtypes(callee.fetches, callee) == outputs, "the callee gives other values")
            case Transfer(direction, source):
                _require(inputs == outputs, "a transfer changes no type")
                _require(instruction.device, "a transfer needs a device")
                _require(bool(source) == (direction is Direction.PEER), "a copy between devices alone has a source")


def _covers(outer: Effects, inner: Effects) -> bool:
    return (
        set(outer.reads) >= set(inner.reads)
        and set(outer.writes) >= set(inner.writes)
        and outer.mutates >= inner.mutates
    )


def _check_attr(name: str, attr: object, takes_programs: bool) -> None:
    if isinstance(attr, tuple):
        for element in attr:
            _check_attr(name, element, takes_programs)
    elif isinstance(attr, Program) and takes_programs:
        verify(attr)
    else:
        is_plain = attr is None or isinstance(attr, bool | int | float | str | bytes | np.dtype | np.ndarray)
        _require(is_plain, f"the attr '{name}' is a {type(attr).__name__}, not plain data")
