"""Inlining, constant folding and CSE."""

import numpy as np
import pytest

from gpugraph.devices import Effects, OpFailed, Options, Runtime, simplify
from gpugraph.devices.passes.constant_folding import drop_unused_constants, fold_constants
from gpugraph.devices.passes.cse import eliminate_common_subexpressions
from gpugraph.devices.passes.inlining import inline_calls
from tests.devices.programs import BOOL, INT, Writer, counting_loop, ops


def run(program, *feeds):
    return Runtime(Options()).compile(program).run(list(map(np.array, feeds)))


def square_plus_one():
    callee = Writer()
    x = callee.feed()
    return callee.program(callee.apply("AddV2", callee.apply("Mul", x, x), callee.constant(1)), x)


def test_calls_are_inlined_also_in_callees_and_loops():
    twice = Writer()
    twice = twice.program(twice.call(square_plus_one(), twice.call(square_plus_one(), twice.feed())[0])[0])
    writer = Writer()
    program = writer.program(counting_loop(writer, writer.feed(), 10, lambda body, value: body.call(twice, value)))
    assert ops(inline_calls(program).instructions[0].form.body) == ["Mul", "AddV2"] * 2
    assert run(program, np.float32(1)) == [677]


def test_all_results_of_a_skipped_call_are_absent():
    writer = Writer()
    flag = writer.feed(BOOL)
    program = writer.program(*writer.call(square_plus_one(), writer.feed(), guard=((flag, True),)))
    assert run(program, True, np.float32(2)) == [5, 2]
    assert run(program, False, np.float32(2)) == [None, None]


def test_constants_are_folded_through_and_then_dropped():
    writer = Writer()
    folded = writer.apply("Neg", writer.apply("Square", writer.constant(3)))
    program = drop_unused_constants(fold_constants(writer.program(writer.apply("Mul", writer.feed(), folded))))
    assert ops(program) == ["Mul"]
    assert dict(program.constants) == {folded: -9}


@pytest.mark.parametrize(
    "settings",
    [{"effects": Effects(stateful=True)}, {"guard": ((0, True),)}, {"size": 1 << 20}, {"size": None}],
    ids=["stateful", "guarded", "large", "of unknown size"],
)
def test_what_is_not_folded(settings):
    writer = Writer()
    writer.feed(BOOL)
    assert ops(fold_constants(writer.program(writer.apply("Neg", writer.constant(3), **settings)))) == ["Neg"]


def test_folding_leaves_an_error_to_the_run():
    writer = Writer()
    program = writer.program(writer.apply("AddV2", writer.constant([1, 2]), writer.constant([1, 2, 3])))
    assert ops(fold_constants(program)) == ["AddV2"]


def test_cse_merges_equal_constants_and_then_what_is_computed_from_them():
    writer = Writer()
    x = writer.feed()
    results = [writer.apply("Neg", writer.apply("Mul", x, writer.constant(2))) for _ in range(2)]
    program = eliminate_common_subexpressions(writer.program(*results))
    assert ops(program) == ["Mul", "Neg"]
    assert program.fetches == (results[0], results[0])


@pytest.mark.parametrize(
    "settings",
    [{"effects": Effects(stateful=True)}, {"guard": ((0, True),)}, {"attrs": {"alpha": 1.0}}, {"request": "/cpu:0"}],
    ids=["stateful", "guard", "attrs", "device"],
)
def test_what_cse_keeps_apart(settings):
    writer = Writer()
    writer.feed(BOOL)
    x = writer.feed()
    program = writer.program(writer.apply("LeakyRelu", x), writer.apply("LeakyRelu", x, **settings))
    assert ops(eliminate_common_subexpressions(program)) == ["LeakyRelu"] * 2


def test_cse_tells_constants_apart_by_dtype_and_bits():
    writer = Writer()
    constants = writer.constant(0.0), writer.constant(-0.0), writer.constant(0, INT)
    assert eliminate_common_subexpressions(writer.program(*constants)).fetches == constants


def test_every_missing_kernel_is_named():
    writer = Writer()
    with pytest.raises(OpFailed, match="no kernel for: First, Second"):
        simplify(writer.program(writer.apply("Second", writer.apply("First", writer.feed()))))


def test_a_batch_of_one_is_a_view_but_is_fetched_as_a_copy():
    writer = Writer()
    program = writer.program(writer.apply("Pack", writer.feed(size=None), attrs={"axis": -1}, size=None))
    assert ops(simplify(program)) == ["ExpandDims"]
    fed = np.arange(3, dtype=np.float32)
    (fetched,) = Runtime(Options()).compile(program).run([fed])
    assert fetched.tolist() == [[0], [1], [2]]
    assert not np.shares_memory(fetched, fed)
