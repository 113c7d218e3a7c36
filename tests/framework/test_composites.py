"""The protocol of composite tensors, and the state that modules keep for each graph."""

import gc
import weakref

import pytest

import gpugraph as tf
from gpugraph.framework import nest
from gpugraph.framework.composite import CompositeValue
from gpugraph.framework.graph import GraphLocal


class Interval(CompositeValue):
    """A composite that nothing in the package knows of."""

    def __init__(self, low, high):
        self.low = low
        self.high = high

    def _components(self):
        return [self.low, self.high]

    def _with_components(self, components):
        return Interval(*components)

    def _fetched(self, arrays):
        return tuple(arrays)


def test_a_new_composite_passes_through_branches_loops_feeds_and_fetches():
    with tf.Graph().as_default(), tf.Session() as session:
        start = Interval(tf.placeholder(tf.int32, []), tf.placeholder(tf.int32, []))
        narrowed = tf.while_loop(
            lambda x: x.high - x.low > 2, lambda x: Interval(x.low + 1, x.high - 1), [start], return_same_structure=True
        )
        chosen = tf.cond(start.low < 5, lambda: narrowed, lambda: start)
        assert session.run(chosen, {start: (0, 10)}) == (4, 6)
        assert session.run({"x": chosen}, {start: (7, 20)}) == {"x": (7, 20)}
        assert nest.flatten([start], expand_composites=True) == [start.low, start.high]
        assert tf.is_tensor(start)


def test_a_tensor_array_is_no_value():
    with tf.Graph().as_default(), tf.Session() as session:
        array = tf.TensorArray(tf.float32, 1)
        assert not tf.is_tensor(array)
        assert nest.flatten(array, expand_composites=True) == [array]
        with pytest.raises(TypeError, match="invalid type"):
            session.run(array)


def test_graph_local_state_belongs_to_one_graph_and_dies_with_it():
    state = GraphLocal(set)
    graph = tf.Graph()
    state.get(graph).add(1)
    assert state.get(graph) == {1}
    assert state.get(tf.Graph()) == set()
    value = weakref.ref(state.get(graph))
    del graph
    gc.collect()
    assert value() is None
