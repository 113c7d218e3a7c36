"""What libraries built on TensorFlow take from `tensorflow.python.util`."""

import collections
import functools
import logging
import os
import sys

import pytest

import gpugraph as tf
from gpugraph.python.util import deprecation, function_utils, nest, tf_contextlib, tf_decorator, tf_inspect, tf_stack
from gpugraph.python.util.lazy_loader import LazyLoader

Pair = collections.namedtuple("Pair", "c h")


def scaled(x, factor=2):
    """Multiplies."""
    return x * factor


def test_a_decorator_can_be_seen_through_and_given_another_target():
    def wrapper(*args, **kwargs):
        return wrapper.__wrapped__(*args, **kwargs) + 1

    decorated = tf_decorator.make_decorator(scaled, wrapper, "plus_one")
    (record,), target = tf_decorator.unwrap(decorated)
    assert (decorated(3), decorated.__doc__, record.decorator_name, target) == (7, "Multiplies.", "plus_one", scaled)
    assert tf_inspect.getargspec(decorated) == (["x", "factor"], None, None, (2,))
    assert tf_inspect.getcallargs(decorated, 1) == {"x": 1, "factor": 2}
    assert tf_decorator.rewrap(decorated, scaled, abs)(-3) == 4


def test_the_arguments_that_remain():
    assert function_utils.fn_args(functools.partial(scaled, factor=3)) == ("x",)
    assert tf_inspect.getargspec(functools.partial(scaled, factor=3)) == (["x", "factor"], None, None, (3,))
    assert function_utils.get_func_code(scaled) is scaled.__code__
    assert function_utils.has_kwargs(lambda **options: 0) and not function_utils.has_kwargs(scaled)


def test_a_context_manager():
    @tf_contextlib.contextmanager
    def giving(value):
        yield value

    with giving(4) as given:
        assert (given, tf_inspect.getargspec(giving).args) == (4, ["value"])


def test_deprecations_warn_once_and_only_of_what_is_used(caplog):
    old = deprecation.deprecated_args("2020-01-01", "Multiply it yourself.", ("factor", 1))(scaled)
    with caplog.at_level(logging.WARNING, "tensorflow"):
        assert (old(2), old(2, 1)) == (4, 2)
        with deprecation.silence():
            old(2, 3)
        assert not caplog.records
        old(2, 3), old(2, factor=4)
    assert caplog.messages == ["scaled with factor is deprecated, and may go after 2020-01-01. Multiply it yourself."]


def test_a_stack_without_this_files_outer_frames():
    def here():
        return [frame.name for frame in tf_stack.extract_stack() if frame.filename == __file__]

    assert len(here()) == 2
    with tf_stack.CurrentModuleFilter():
        assert here() == ["here"]
    ((_, _, _, text),) = tf_stack.convert_stack(tf_stack.extract_stack(1))
    assert "extract_stack(1)" in text


def test_paths_and_shallow_structures():
    assert list(nest.yield_flat_paths({"b": Pair(1, 2), "a": [1, 2]})) == [("a", 0), ("a", 1), ("b", "c"), ("b", "h")]
    assert nest.map_structure_with_paths(lambda path, x: path + x, {"a": ["!"]}) == {"a": ["a/0!"]}
    assert nest.flatten_up_to(0, [1, 2]) == [[1, 2]]
    assert nest.map_structure_up_to(Pair(0, 0), sum, Pair([1, 2], [3])) == Pair(3, 3)
    assert nest.get_traverse_shallow_structure(lambda s: not isinstance(s, tuple), [1, (2, 3), [4]]) == [
        True,
        False,
        [True],
    ]
    assert nest.flatten_dict_items({(4, 5): ("a", "b")}) == {4: "a", 5: "b"}
    assert tf.contrib.framework.nest.flatten_up_to is nest.flatten_up_to
    with pytest.raises(ValueError):
        nest.assert_shallow_structure([0, 0], [1, 2, 3])
    with pytest.raises(TypeError):
        nest.assert_shallow_structure([0], 1)


def test_a_lazy_module_replaces_itself():
    scope = {}
    assert LazyLoader("system", scope, "sys").path is sys.path
    assert scope == {"system": sys}


def test_resources_lie_beside_the_caller():
    path = tf.resource_loader.get_path_to_datafile(os.path.basename(__file__))
    assert path == __file__ and tf.resource_loader.load_resource(path).startswith(b'"""What libraries')


def test_the_horizon():
    assert tf.compat.forward_compatible(2019, 8, 20) and not tf.compat.forward_compatible(2019, 8, 21)
    with tf.compat.forward_compatibility_horizon(2020, 1, 1):
        assert tf.compat.forward_compatible(2019, 8, 21)
