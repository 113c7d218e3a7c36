"""Where mixed precision puts its casts, and which branches are predicated."""

import numpy as np
import pytest

from gpugraph.devices.kernels import KERNELS
from gpugraph.devices.passes import mixed_precision, precision_classes, predication
from gpugraph.devices.passes.mixed_precision import mix_precision
from gpugraph.devices.passes.predication import predicate_updates
from tests.devices.programs import BOOL, CPU, GPU0, Writer, ops


def test_the_tables_name_kernels():
    tables = [table for module in (precision_classes, mixed_precision, predication) for table in vars(module).values()]
    names = {name for table in tables if isinstance(table, frozenset) for name in table}
    assert "MatMul" in names
    assert [name for name in names if KERNELS.find(name) is None] == []


def in_half(program):
    """The ops that give float16. A cast goes by the op whose result it rounds."""
    ops(program)
    makers = {value: each.form.op for each in program.instructions for value in each.outputs}
    return [
        f"{makers.get(each.inputs[0], 'feed')} rounded" if each.form.op == "Cast" else each.form.op
        for each in program.instructions
        if program.dtypes[each.outputs[0]] == np.float16
    ]


def test_an_activation_is_rounded_only_where_it_may_be_stored():
    writer = Writer(GPU0)
    x = writer.feed()
    biased = writer.apply("BiasAdd", writer.apply("MatMul", x, x), x)
    gated = writer.apply("Mul", biased, writer.apply("Sigmoid", biased))
    y = writer.apply("MatMul", writer.apply("Transpose", gated), x)
    mixed = mix_precision(writer.program(y), [GPU0])
    assert in_half(mixed) == ["feed rounded", "MatMul", "BiasAdd rounded", "Mul rounded", "Transpose", "MatMul"]
    assert mixed.dtypes[mixed.fetches[0]] == np.float32


@pytest.mark.parametrize("op", ["Exp", "Square", "Mean", "Softmax"])
def test_what_only_leads_to_an_op_of_wide_range_is_not_rounded(op):
    writer = Writer(GPU0)
    x = writer.feed()
    shifted = writer.apply("AddV2", writer.apply("MatMul", x, x), x)
    y = writer.apply("MatMul", writer.apply(op, shifted), x)
    assert in_half(mix_precision(writer.program(y, shifted), [GPU0])) == [
        "feed rounded",
        "MatMul",
        f"{op} rounded",
        "MatMul",
    ]


def test_the_cpu_and_float64_are_left_alone():
    writer = Writer(GPU0)
    x, double = writer.feed(), writer.feed(np.dtype("float64"))
    products = (
        writer.apply("MatMul", x, x, device=CPU),
        writer.apply("MatMul", double, double, dtype=np.dtype("float64")),
    )
    assert ops(mix_precision(writer.program(*products), [GPU0])) == ["MatMul", "MatMul"]


def guarded_update(test="IsFinite", op="Neg", device=GPU0, outcome=True, is_fetched=False):
    writer = Writer(GPU0)
    x = writer.feed(size=9)
    passes = writer.apply("All", writer.apply(test, x, dtype=BOOL, size=9), dtype=BOOL)
    writer.assign("count", writer.constant(1), guard=((passes, True),))
    guard = ((passes, outcome),)
    new = writer.apply(op, x, size=9, guard=guard)
    writer.assign("v", new, guard=guard, device=device)
    return writer.program(*[new] * is_fetched)


def test_a_finite_steps_updates_are_predicated():
    program = predicate_updates(guarded_update(), [GPU0])
    assert ops(program) == ["IsFinite", "All", "PredicatedAssign", "Neg", "PredicatedAssign"]
    assert not any(each.guard for each in program.instructions)


@pytest.mark.parametrize(
    "change",
    [{"test": "IsNan"}, {"op": "Cholesky"}, {"device": CPU}, {"outcome": False}, {"is_fetched": True}],
    ids=str,
)
def test_other_branches_stay(change):
    program = guarded_update(**change)
    assert predicate_updates(program, [GPU0]) is program
