import pytest

from gpugraph.devices.passes.copy_insertion import copy_fetches, copy_reads
from tests.devices.programs import CPU, INT, Writer, counting_loop, ops


def test_a_read_that_is_dead_at_the_write_is_not_copied():
    writer = Writer()
    result = writer.apply("Neg", writer.read("v"))
    writer.assign("v", result)
    assert ops(copy_reads(writer.program(result))) == ["Read", "Neg", "Assign"]


@pytest.mark.parametrize("view", [[], ["Identity"]])
def test_a_read_that_outlives_the_write_is_copied_also_through_a_view(view):
    writer = Writer()
    old = writer.read("v")
    for op in view:
        old = writer.apply(op, old)
    writer.assign("v", writer.feed())
    assert ops(copy_reads(writer.program(writer.apply("Neg", old)))) == ["Read", "Copy", *view, "Assign", "Neg"]


def test_neither_another_variables_write_nor_a_look_at_the_shape_needs_a_copy():
    writer = Writer()
    v, w = writer.read("v"), writer.read("w")
    writer.assign("w", writer.feed())
    assert "Copy" not in ops(copy_reads(writer.program(writer.apply("Neg", v), writer.apply("Size", w, dtype=INT))))


def test_a_read_that_leaves_an_iteration_is_copied():
    writer = Writer()
    program = copy_reads(writer.program(counting_loop(writer, writer.feed(), 3, lambda body, _: body.read("v"))))
    assert ops(program.instructions[0].form.body) == ["Read", "Copy"]


def test_a_read_that_a_kernel_uses_while_other_runs_go_on_is_copied():
    writer = Writer()
    program = writer.program(writer.apply("HorovodAllreduce", writer.read("v")))
    assert ops(copy_reads(program)) == ["Read", "Copy", "HorovodAllreduce"]


def test_each_fetch_is_a_new_array():
    writer = Writer(CPU)
    x = writer.feed()
    new = writer.apply("Neg", x)
    program = copy_fetches(writer.program(new, new, x, writer.read("v"), writer.constant(1)), CPU)
    assert ops(program) == ["Neg", "Read", *["Copy"] * 4]
    assert program.fetches[0] == new
