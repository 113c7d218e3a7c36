"""What nodes share and skip to be built quickly must not show."""

import gc
import inspect
import weakref

import pytest

import gpugraph as tf
from gpugraph.devices import collector


def this_line():
    return inspect.currentframe().f_back.f_lineno


def test_an_attr_of_one_node_does_not_reach_its_like():
    x = tf.placeholder(tf.float32)
    first, second = tf.tanh(x).op, tf.tanh(x).op
    first._set_attr("_mark", tf.AttrValue(b=True))
    with tf.colocate_with(x):
        placed = tf.tanh(x).op
    keys = [set(op.node_def.attr) for op in (first, placed, second, tf.tanh(x).op)]
    assert keys == [{"T", "_mark"}, {"T", "_class"}, {"T"}, {"T"}]


def test_inputs_are_checked_after_a_node_of_the_same_type_has_passed():
    variable = tf.Variable(1.0)
    value = tf.constant(2.0)
    tf.raw_ops.Assign(ref=variable.op.outputs[0], value=value)
    with pytest.raises(TypeError, match="mutable tensor"):
        tf.raw_ops.Assign(ref=value, value=value)
    tf.add(value, value)
    with pytest.raises(TypeError, match="does not match"):
        tf.add(value, tf.constant(1))


def test_gradient_nodes_are_built_at_the_call_or_in_the_programs_own_rule():
    rule_lines = []

    @tf.custom_gradient
    def doubled(x):
        return 2.0 * x, lambda grad: rule_lines.append(this_line()) or tf.multiply(grad, 2.0, name="own")

    x = tf.placeholder(tf.float32)
    y = doubled(tf.tanh(x))
    (slope,), call_line = tf.gradients(y, x), this_line()
    later, later_line = tf.identity(slope), this_line()
    own = next(op for op in x.graph.get_operations() if op.name.endswith("/own"))
    assert [op.traceback[-1][1] for op in (own, slope.op, later.op)] == [*rule_lines, call_line, later_line]


def test_a_pause_ends_with_its_block():
    with pytest.raises(KeyError), collector.paused():
        with collector.paused():
            pass
        assert not gc.isenabled()
        raise KeyError
    assert gc.isenabled()


def test_a_collector_that_was_off_stays_off():
    gc.disable()
    try:
        with collector.paused():
            pass
        assert not gc.isenabled()
    finally:
        gc.enable()


def test_the_collections_that_a_pause_puts_off_are_made_at_its_end():
    young, middle, _ = gc.get_threshold()
    with collector.paused():
        graph = tf.Graph()
        with graph.as_default():
            tf.constant(1)
        dropped = weakref.ref(graph)
        del graph
        kept = [[] for _ in range(2 * young * middle)]
        assert kept
        assert dropped() is not None
    assert dropped() is None
