"""Placement, memory spaces and transfers. The passes need only the devices' names."""

from gpugraph.devices import Options
from gpugraph.devices.passes.placement import Placer, place
from gpugraph.devices.passes.shape_folding import shape_arithmetic
from gpugraph.devices.passes.transfers import insert_transfers
from tests.devices.programs import BOOL, CPU, GPU0, GPU1, INT, Writer, counting_loop, ops


def with_transfers(program):
    return insert_transfers(program, CPU, [GPU0, GPU1])


def test_placement_prefers_an_accelerator_and_keeps_a_variable_at_home():
    placer = Placer([CPU], [GPU0, GPU1], Options())
    first = Writer()
    place(first.program(first.read("v", request="/gpu:1")), placer)
    writer = Writer()
    x = writer.apply("Neg", writer.read("v"))
    writer.assign("v", writer.apply("Abs", x, request="/cpu:0"))
    assert [each.device for each in place(writer.program(), placer).instructions] == [GPU1, GPU0, CPU, GPU1]


def test_a_program_on_the_host_is_left_as_it_is():
    writer = Writer(CPU)
    program = writer.program(writer.apply("Neg", writer.feed()))
    assert with_transfers(program) is program


def test_a_value_is_uploaded_once_and_all_fetches_come_in_one_download():
    writer = Writer(GPU0)
    x = writer.feed(size=100)
    program = with_transfers(writer.program(writer.apply("Neg", x, size=100), writer.apply("Abs", x, size=100)))
    assert ops(program) == ["Upload", "Neg", "Abs", "Download"]


def test_a_value_goes_straight_from_one_accelerator_to_another():
    writer = Writer(GPU0)
    program = with_transfers(writer.program(writer.apply("Abs", writer.apply("Neg", writer.read("v")), device=GPU1)))
    (copy,) = [each for each in program.instructions if each.form.op == "PeerCopy"]
    assert (copy.form.source, copy.device) == (GPU0, GPU1)


def test_a_predicate_that_follows_from_small_feeds_is_computed_on_the_host():
    writer = Writer(GPU0)
    flag = writer.apply("Less", writer.feed(), writer.constant(0), dtype=BOOL)
    program = with_transfers(writer.program(writer.apply("Neg", writer.read("v"), guard=((flag, True),))))
    assert ops(program) == ["Less", "Read", "Neg", "Download"]
    assert program.instructions[0].device == CPU


def test_shape_arithmetic_stays_in_its_segment_but_is_done_on_the_host():
    writer = Writer(GPU0)
    v = writer.read("v", size=100)
    twice = writer.apply("Mul", writer.apply("Shape", v, dtype=INT), writer.constant([2], INT), dtype=INT)
    program = writer.program(writer.apply("Fill", twice, writer.read("w"), size=None))
    assert shape_arithmetic(program) == {1, 2}
    placed = with_transfers(program).instructions
    assert [each.form.op for each in placed if each.on_host] == ["Shape", "Mul"]
    assert {each.device for each in placed} == {GPU0}


def test_a_value_that_an_accelerator_carries_stays_there_between_iterations():
    writer = Writer(GPU0)
    total = counting_loop(writer, writer.read("v"), 3, lambda body, value: body.apply("AddV2", value, body.read("w")))
    (loop,) = [each for each in with_transfers(writer.program(total)).instructions if each.form.op == "While"]
    assert ops(loop.form.body) == ["Read", "AddV2"]
