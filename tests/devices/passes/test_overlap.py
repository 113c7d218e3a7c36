from gpugraph.devices.ir.program import STATEFUL, HostCall
from gpugraph.devices.passes.overlap import FINISH, START, overlap_collectives
from tests.devices.programs import BOOL, Writer, ops

SUM = "HorovodAllreduce"


def summed(writer, value):
    return writer.apply(SUM, value, effects=STATEFUL)


def test_a_lone_collective_stays_whole():
    writer = Writer()
    program = writer.program(summed(writer, writer.feed()))
    assert overlap_collectives(program) is program


def test_the_next_gradient_is_computed_while_one_travels():
    writer = Writer()
    first = writer.apply("Exp", writer.feed())
    second = writer.apply("Mul", first, writer.read("w"))
    third = writer.apply("Sin", second)
    means = [writer.apply("Neg", summed(writer, each)) for each in (first, second, third)]
    writer.assign("w", means[0])
    assert ops(overlap_collectives(writer.program(*means))) == [
        *("Exp", START, "Read", "Mul", START, "Sin", SUM),
        *(FINISH, "Neg", FINISH, "Neg", "Neg", "Assign"),
    ]


def test_a_collective_waits_for_one_that_it_needs():
    writer = Writer()
    program = writer.program(summed(writer, summed(writer, writer.feed())))
    assert ops(overlap_collectives(program)) == [START, FINISH, SUM]


def test_effects_that_could_be_seen_are_not_overtaken():
    writer = Writer()
    x = writer.feed()
    writer.add(HostCall("Assert"), [writer.feed(BOOL)], [], effects=STATEFUL)
    first = summed(writer, x)
    writer.assign("w", x)
    program = writer.program(first, summed(writer, x))
    assert ops(overlap_collectives(program)) == ["Assert", START, FINISH, "Assign", SUM]
