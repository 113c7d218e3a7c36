from dataclasses import replace

import numpy as np
import pytest

from gpugraph.devices.ir.program import Apply, Direction, Effects, Read, Transfer
from gpugraph.devices.ir.verify import InvalidProgram, verify
from gpugraph.devices.passes.pipeline import run_passes
from tests.devices.programs import CPU, FLOAT, INT, Writer, counting_loop


def with_last(program, **changes):
    return replace(program, instructions=(*program.instructions[:-1], program.instructions[-1]._replace(**changes)))


def negation():
    writer = Writer()
    return writer.program(writer.apply("Neg", writer.apply("Abs", writer.feed())))


def writing_loop():
    def step(body, value):
        body.assign("v", value)
        return body.apply("AddV2", value, body.constant(1))

    writer = Writer()
    return writer.program(counting_loop(writer, writer.feed(), 3, step))


BROKEN = {
    "is used before it is defined": lambda: replace(negation(), instructions=negation().instructions[::-1]),
    "%7 is used before": lambda: replace(negation(), fetches=(7,)),
    "is defined twice": lambda: with_last(negation(), outputs=(1,)),
    "gives no such value": lambda: with_last(negation(), outputs=(9,)),
    "the constant %0 is of int32": lambda: replace(negation(), feeds=(), constants={0: np.array(1, INT)}),
    "a predicate is no bool": lambda: with_last(negation(), guard=((0, True),)),
    "is not stateful": lambda: with_last(negation(), effects=Effects(writes=("v",))),
    "not plain data": lambda: with_last(negation(), form=Apply("Neg", {"rule": len})),
    "a read has no input": lambda: with_last(negation(), form=Read("v")),
    "do not name the variable": lambda: with_last(negation(), form=Read("v"), inputs=()),
    "a transfer needs a device": lambda: with_last(negation(), form=Transfer(Direction.UPLOAD)),
    "only some instructions have a device": lambda: with_last(negation(), device=CPU),
    "hides effects": lambda: with_last(writing_loop(), effects=Effects(stateful=True)),
    "not its carried values": lambda: replace(writing_loop(), dtypes=(FLOAT, INT)),
    "the condition takes other values": lambda: with_last(writing_loop(), inputs=(0, 0)),
}


@pytest.mark.parametrize("problem", BROKEN)
def test_a_broken_rule_is_named(problem):
    with pytest.raises(InvalidProgram, match=problem):
        verify(BROKEN[problem]())


def test_a_call_must_fit_its_callee():
    writer = Writer()
    with pytest.raises(InvalidProgram, match="the callee takes other values"):
        writer.program(writer.call(negation(), writer.feed(INT)))


def test_the_tests_verify_after_every_pass_and_name_the_one_at_fault():
    def drop_the_first(program):
        return replace(program, instructions=program.instructions[1:])

    with pytest.raises(InvalidProgram, match=r"After drop_the_first: %1 is used before(.|\n)*Neg"):
        run_passes(negation(), [drop_the_first])


def test_a_program_cannot_be_changed():
    program = writing_loop()
    with pytest.raises(AttributeError):
        program.fetches = ()
    with pytest.raises(TypeError):
        program.constants[0] = np.zeros(())
    with pytest.raises(TypeError):
        negation().instructions[0].form.attrs["T"] = FLOAT
