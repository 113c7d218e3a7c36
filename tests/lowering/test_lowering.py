"""The Programs that graphs are lowered to, before any pass."""

import pytest

import gpugraph as tf
from gpugraph.devices import Runtime
from tests.devices.programs import ops


@pytest.fixture
def lowered(monkeypatch):
    """Runs some fetches, and gives their Program."""
    programs, compile_program = [], Runtime.compile

    def watched(runtime, program, **settings):
        programs.append(program)
        return compile_program(runtime, program, **settings)

    def run(fetches, feeds=None):
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            sess.run(fetches, feeds)
        return programs[-1]

    monkeypatch.setattr(Runtime, "compile", watched)
    return run


def test_pruning_stops_at_feeds_and_leaves_out_what_is_not_needed(lowered):
    fed = tf.exp(tf.placeholder(tf.float32))
    tf.log(fed)
    assert ops(lowered(-fed, {fed: 1})) == ["Neg"]


def test_writes_wait_for_all_that_can_run_without_them(lowered):
    v = tf.Variable(1.0)
    program = lowered([v.assign(2.0).op, tf.exp(v)])
    assert ops(program) == ["Read", "Exp", "Assign"]
    assert program.instructions[-1].effects.writes == (v.op.name,)


def test_each_version_of_a_variable_is_read_once(lowered):
    v = tf.Variable(1.0)
    before = [tf.exp(v), tf.abs(v)]
    with tf.control_dependencies([v.assign(2.0)]):
        after = [tf.sin(v), tf.cos(v)]
    assert ops(lowered([before, after])) == ["Read", "Exp", "Abs", "Assign", "Read", "Sin", "Cos"]


def test_a_branch_becomes_guards(lowered):
    flag, x = tf.placeholder(tf.bool, []), tf.placeholder(tf.float32, [])
    program = lowered(tf.cond(flag, lambda: tf.exp(x), lambda: -x), {flag: True, x: 0})
    guards = {each.form.op: each.guard for each in program.instructions}
    predicate = program.feeds[0]
    assert (guards["Exp"], guards["Neg"], guards["Merge"]) == (((predicate, True),), ((predicate, False),), ())


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_loop_declares_its_writes_and_takes_what_it_only_reads_as_a_value(lowered, use_resource):
    written, read = (tf.Variable(1.0, use_resource=use_resource, name=name) for name in ("written", "read"))
    program = lowered(tf.while_loop(lambda x: x < 3, lambda x: x + written.assign_add(read), [0.0]))
    assert ops(program) == ["Read", "While"]
    loop = program.instructions[-1]
    assert loop.effects.reads == loop.effects.writes == ("written",)
    assert {loop.form.body.dtypes[feed].name for feed in loop.form.body.feeds} == {"float32"}


def test_a_backward_loop_in_a_branch_does_not_test_that_branch_again(lowered):
    taken, x = tf.placeholder(tf.bool, []), tf.placeholder(tf.float32, [])
    y = tf.cond(taken, lambda: tf.while_loop(lambda a: a < 9, lambda a: a * a, [x]), lambda: x)
    program = lowered(tf.gradients(y, x), {taken: True, x: 2})
    inner = [each for loop in program.instructions for part in loop.programs for each in part.instructions]
    assert "StackPopV2" in [each.form.op for each in inner]
    assert not any(each.guard for each in inner)


def test_a_nested_loop_takes_a_resource_variable_as_its_numbers(lowered):
    v = tf.Variable(2.0, use_resource=True)

    def body(total):
        return tf.while_loop(lambda x: x < total + 5, lambda x: x + v.read_value(), [total])

    program = lowered(tf.while_loop(lambda total: total < 20, body, [0.0]))
    assert not any(owner.dtypes[feed].hasobject for owner, _ in program.walk() for feed in owner.feeds)
