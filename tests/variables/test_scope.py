import pytest

import gpugraph as tf


def name_of_new(name="w"):
    return tf.get_variable(name, []).op.name


def test_reuse_is_inherited_and_ends_with_its_scope():
    with tf.variable_scope("a"), tf.variable_scope("b"):
        w = tf.get_variable("w", [2])
    with tf.variable_scope("a", reuse=True), tf.variable_scope("b", reuse=False):
        assert tf.get_variable("w") is w
    with tf.variable_scope("", reuse=True):
        assert tf.get_variable("a/b/w") is w
    assert tf.get_variable_scope().reuse is False


def test_auto_reuse_makes_and_then_shares():
    with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
        assert tf.get_variable("w", []) is tf.get_variable("w", [])


def test_a_scope_object_is_entered_from_anywhere_with_its_own_settings():
    with tf.variable_scope("a", dtype=tf.int64) as saved:
        pass
    with tf.variable_scope("b", reuse=True, dtype=tf.float64), tf.variable_scope(saved) as again:
        assert (again.name, again.original_name_scope, again.reuse) == ("a", "a/", False)
        w = tf.get_variable("w", [])
        assert (w.name, w.dtype.base_dtype, tf.constant(0).name) == ("a/w:0", tf.int64, "b/a/Const:0")
    assert saved.global_variables() == [w]


def test_default_names_count_afresh_in_each_visit():
    def layers():
        for _ in range(2):
            with tf.variable_scope(None, "layer"):
                yield name_of_new()

    assert list(layers()) + list(layers()) == ["layer/w", "layer_1/w", "layer_2/w", "layer_3/w"]
    with tf.variable_scope("net") as net:
        first = list(layers())
    for target in ("net", net, net):
        with tf.variable_scope(target, reuse=True):
            assert list(layers()) == first == ["net/layer/w", "net/layer_1/w"]


def test_name_scopes():
    with tf.name_scope("n"), tf.variable_scope("a", auxiliary_name_scope=False) as scope:
        assert (name_of_new(), tf.constant(0).name, scope.original_name_scope) == ("a/w", "n/Const:0", "n/")
    with tf.variable_scope("b"), tf.variable_scope("") as scope:
        assert (name_of_new(), tf.constant(0).name, scope.original_name_scope) == ("b//w", "b/Const:0", "")
    with tf.name_scope("m"), tf.variable_scope(tf.get_variable_scope()):
        assert (name_of_new(), tf.constant(0).name) == ("w", "m/Const:0")


def test_a_failed_entry_leaves_no_scope_open():
    with pytest.raises(ValueError, match="two words"), tf.variable_scope("two words"):
        pass
    assert name_of_new() == "w"


def test_each_graph_has_its_own_variables():
    with tf.variable_scope("a", reuse=True), tf.Graph().as_default():
        assert name_of_new() == "w"
    assert name_of_new() == "w"


def test_custom_getters_nest_with_the_innermost_first():
    def suffixing(suffix):
        return lambda getter, name, *args, **kwargs: getter(name + suffix, *args, **kwargs)

    with tf.variable_scope("a", custom_getter=suffixing("_1")), tf.variable_scope("b", custom_getter=suffixing("_2")):
        assert name_of_new() == "a/b/w_2_1"


def test_scope_defaults_can_be_overridden():
    with tf.variable_scope("a", regularizer=tf.reduce_sum, constraint=tf.abs, initializer=tf.ones_initializer()):
        w = tf.get_variable("w", [3])
        b = tf.get_variable("b", [1], initializer=tf.constant_initializer(7), regularizer=tf.no_regularizer)
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    assert w.constraint is tf.abs
    assert sess.run([b[0], *tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)]) == [7.0, 3.0]


def test_a_local_variable_is_neither_saved_nor_trained():
    local = tf.get_local_variable("n", [], trainable=True)
    assert (tf.local_variables(), tf.global_variables(), tf.trainable_variables()) == ([local], [], [])


def test_an_initializer_of_no_arguments_needs_no_shape():
    assert tf.get_variable("w", initializer=lambda: tf.ones([2])).shape == [2]


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"shape": [None]},
        {"initializer": tf.zeros_initializer()},
        {"shape": [1], "initializer": [1.0]},
        {"dtype": tf.int32, "initializer": [1.0]},
        {"shape": [1], "dtype": tf.complex64},
    ],
)
def test_errors_name_the_variable(arguments):
    with tf.variable_scope("net"), pytest.raises(ValueError, match="net/kernel"):
        tf.get_variable("kernel", **arguments)


def test_a_duplicate_says_where_the_first_was_made():
    name_of_new()
    with pytest.raises(ValueError, match=r"w already exists(.|\n)*test_scope\.py"):
        name_of_new()


def test_a_scope_gets_variables_while_it_is_not_open():
    with tf.variable_scope("model", initializer=tf.ones_initializer()) as scope:
        pass
    made = scope.get_variable(None, "w", [2])
    assert made.name == "model/w:0"
    assert scope.get_variable(None, "w", reuse=True) is made


def test_a_template_shares_the_scope_of_its_first_call():
    def scale(x, size):
        return x * tf.get_variable("w", [size])

    first, second = tf.make_template("t", scale, size=2), tf.make_template("t", scale, size=3)
    early = tf.make_template("e", scale, create_scope_now_=True, size=1)
    with tf.variable_scope("a"):
        outputs = [first(1.0), early(1.0)]
    outputs += [first(1.0), second(1.0)]
    assert [each.op.name for each in outputs] == ["a/t/mul", "a/e/mul", "t/mul", "t_1/mul"]
    assert [each.op.name for each in tf.global_variables()] == ["a/t/w", "e/w", "t/w"]
    assert first.variables == first.trainable_variables == tf.global_variables()[:1]


def test_a_template_refuses_a_new_trainable_variable():
    template = tf.make_template("t", lambda: tf.Variable(1.0))
    template()
    with pytest.raises(ValueError, match="after the first time"):
        template()


def test_a_template_without_a_name_lists_its_outer_scopes_variables():
    with tf.variable_scope("outer"):
        tf.get_variable("x", [])
        template = tf.make_template("", lambda: tf.get_variable("y", []))
        template()
    assert template.variable_scope_name == "outer/"
    assert [variable.op.name for variable in template.variables] == ["outer/x", "outer//y"]
