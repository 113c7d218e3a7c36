import pytest

import gpugraph as tf
from tests.training.saving.test_saver import saved, started


@pytest.fixture
def prefix(tmp_path):
    return saved(tmp_path / "net", **{"old/w": [1.0, 2.0], "old/b": 3.0, "top": 4.0})


@pytest.mark.parametrize("use_resource", [False, True])
def test_init_from_checkpoint_maps_scopes_names_and_variables(prefix, tmp_path, use_resource):
    shapes = {"new/w": [2], "new/b": [], "newer/b": [], "named": [], "given": [], "all/top": []}
    variables = [tf.Variable(tf.zeros(shape), name=name, use_resource=use_resource) for name, shape in shapes.items()]
    tf.train.init_from_checkpoint(tmp_path, {"old/": "new/", "top": "named", "old/b": variables[4], "/": "all/"})
    assert [value.tolist() for value in started().run(variables)] == [[1, 2], 3, 0, 4, 3, 4]


@pytest.mark.parametrize(
    ("mapping", "words"),
    [
        ({"absent": "v"}, "absent was not found"),
        ({"old/w": "v"}, r"v:0.*old/w .*has shape \[2\]"),
        ({"top": "x"}, "named 'x'"),
    ],
)
def test_mistaken_map_changes_no_initializer(prefix, mapping, words):
    variables = [tf.Variable(0.0, name=name) for name in "uv"]
    with pytest.raises(ValueError, match=words):
        tf.train.init_from_checkpoint(prefix, {"old/b": "u", **mapping})
    assert started().run(variables) == [0, 0]


@pytest.mark.parametrize("use_resource", [False, True])
def test_variable_that_starts_from_another_gets_the_stored_value(prefix, use_resource):
    source = tf.Variable(0.0, name="top", use_resource=use_resource)
    copy = tf.Variable(source.initialized_value(), use_resource=use_resource)
    tf.train.init_from_checkpoint(prefix, {"top": source})
    assert started().run([source, copy]) == [4, 4]


def test_contrib_spellings(prefix):
    variable, framework = tf.Variable(0.0), tf.contrib.framework
    framework.init_from_checkpoint(checkpoint_dir=prefix, assignment_map={"top": variable})
    assert started().run(variable) == framework.load_variable(checkpoint_dir=prefix, name="top") == 4
    assert framework.list_variables(checkpoint_dir=prefix)[0] == ("old/b", [])


def test_warm_start(prefix):
    variables = [tf.Variable(0.0, name=name) for name in ("top", "tail", "fresh")]
    tf.train.warm_start(prefix, "t.*", var_name_to_prev_var_name={"tail": "old/b"})
    assert started().run(variables) == [4, 3, 0]


def test_assign_from_checkpoint(prefix):
    variables = [tf.Variable(0.0, name=name) for name in ("top", "fresh")]
    first, second = started(), started()
    first.run(*tf.contrib.framework.assign_from_checkpoint(prefix, variables, ignore_missing_vars=True))
    tf.contrib.framework.assign_from_checkpoint_fn(prefix, variables, ignore_missing_vars=True)(second)
    assert first.run(variables) == second.run(variables) == [4, 0]
    assert tf.contrib.framework.assign_from_checkpoint_fn(prefix, variables[1:], ignore_missing_vars=True) is None
