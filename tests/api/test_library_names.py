"""What the libraries in tests/libraries take from `tf.compat.v2`, inner modules and private members."""

import collections
import importlib
import inspect
import sys
import types

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.api._inner import layout, modules
from gpugraph.api._namespaces import ABSENT


def inner(path):
    return importlib.import_module(f"gpugraph.api.{path}")


def run(fetches, feeds=None):
    with tf.Session() as sess:
        sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        return sess.run(fetches, feeds)


@pytest.fixture
def v2():
    return inner("compat.v2")


def test_v2_shares_what_did_not_change_and_lacks_what_was_dropped(v2):
    assert (v2.matmul, v2.where, v2.math.log, v2.keras.Model) == (tf.matmul, tf.where_v2, tf.log, tf.keras.Model)
    assert (v2.__version__, v2.compat.v1.Session) == (tf.__version__, tf.Session)
    assert not any(hasattr(v2, name) for name in ("Session", "placeholder", "log", "contrib"))
    with pytest.raises(AttributeError, match="Eager mode is outside"):
        v2.function  # noqa: B018


def test_v2_takes_its_own_order_of_arguments(v2):
    x = tf.constant([[1.0, 5.0], [4.0, 2.0]])
    found = run([v2.argmax(x, 1, tf.int32), v2.shape(x, tf.int64), v2.pad([1], [[1, 0]], "CONSTANT", 7)])
    assert [(each.tolist(), each.dtype) for each in found] == [([1, 0], "i4"), ([2, 2], "i8"), ([7, 1], "i4")]
    assert run(v2.gather(x, [1], None, 1)).tolist() == [[5], [2]]
    assert run(v2.zeros_like(input=x)).tolist() == [[0, 0], [0, 0]]
    assert run(v2.nn.sigmoid_cross_entropy_with_logits(1.0, 0.0)) == pytest.approx(np.log(2))
    with pytest.raises(TypeError, match="keep_dims"):
        v2.reduce_sum(x, keep_dims=True)


def test_v2_control_flow_keeps_lists_of_one(v2):
    assert run(v2.cond(tf.constant(True), lambda: [tf.ones([])], lambda: [tf.zeros([])])) == [1]
    assert run(v2.while_loop(lambda i: i < 3, lambda i: [i + 1], [0])) == [3]
    assert run(inner("python.ops.while_v2").while_loop(lambda i: i < 3, lambda i: [i + 1], [0], None, 10, 2)) == [2]


def test_a_v2_variable_is_a_resource_and_every_variable_is_an_instance(v2):
    variable = v2.Variable(1.0, False, True, None, "v")
    assert (variable.op.type, variable.name, variable.trainable) == ("VarHandleOp", "v:0", False)
    assert isinstance(tf.Variable(1.0), v2.Variable) and not isinstance(tf.constant(1.0), v2.Variable)


def test_v2_has_all_of_math_and_debugging():
    paths = [path for path in layout.paths() if path.startswith(("compat.v2.math", "compat.v2.debugging"))]
    absent = {name for path in paths for name in layout.sources(path) if modules.find(path, name) is ABSENT}
    assert paths and not absent


def test_signatures_compare_equal_to_a_plain_functions(v2):
    spec = inner("python.util.tf_inspect").getfullargspec
    assert spec(v2.cast) == inspect.getfullargspec(lambda x, dtype, name=None: 0)
    assert spec(v2.reduce_sum) == inspect.getfullargspec(lambda input_tensor, axis=None, keepdims=False, name=None: 0)


def test_a_library_can_copy_the_operators_of_tensors():
    names = tf.Tensor.OVERLOADABLE_OPERATORS
    assert isinstance(names, set) and all(hasattr(tf.Tensor, name) for name in {*names, "__nonzero__"})
    assert run([tf.constant(7).__div__(2), tf.constant(2).__rdiv__(7)]) == [3, 3]


def test_the_base_of_each_optimizer_is_optimizer():
    kinds = [getattr(tf.train, name) for name in dir(tf.train) if name.endswith("Optimizer") and name != "Optimizer"]
    assert {kind.__base__ for kind in kinds} == {tf.train.Optimizer}
    assert type("Mine", (tf.train.AdamOptimizer,), {}).__base__ is tf.train.AdamOptimizer


def test_a_module_does_not_search_its_ignored_attributes():
    class Cached(tf.Module):
        _TF_MODULE_IGNORED_PROPERTIES = tf.Module._TF_MODULE_IGNORED_PROPERTIES | {"cache"}

    module = Cached()
    module.cache, module.kept = tf.Variable(1), module._no_dependency(tf.Variable(2))
    assert module.variables == (module.kept,)


def test_a_read_only_property_of_a_module_takes_only_what_it_has():
    module = tf.Module("named")
    module.name = module.name
    with pytest.raises(AttributeError, match="no setter"):
        module.name = "other"


def test_a_tensor_can_be_brought_into_the_current_loop():
    graph, outside = tf.get_default_graph(), tf.constant(2)
    assert graph._get_control_flow_context() is None

    def body(total):
        inside = graph._get_control_flow_context().AddValue(outside)
        assert inside.op.type == "Enter"
        return total + inside

    assert run(tf.while_loop(lambda total: total < 5, body, [0])) == 6


def test_a_pure_variable_scope_opens_no_name_scope():
    with inner("python.ops.variable_scope")._pure_variable_scope("a", reuse=tf.AUTO_REUSE):
        assert (tf.get_variable("v", []).name, tf.constant(0).name) == ("a/v:0", "Const:0")


def test_python_predicates_choose_a_case_without_building_the_others():
    def choose(*pairs):
        return inner("python.ops.control_flow_ops")._case_helper(None, pairs, lambda: 0, False, "case", True)

    flag = tf.placeholder(tf.bool, [])
    assert choose((False, pytest.fail)) == 0
    assert choose((False, pytest.fail), (True, lambda: 1), (flag, pytest.fail)) == 1
    assert run(choose((flag, lambda: 2), (True, lambda: 3)), {flag: False}) == 3


def test_a_constant_is_evaluated_through_the_handles():
    evaluate = inner("python.pywrap_tensorflow").TF_TryEvaluateConstant_wrapper
    known, unknown = tf.constant(True), tf.placeholder(tf.bool)
    assert [evaluate(each.graph._c_graph, each._as_tf_output()) for each in (known, unknown)] == [True, None]


def test_the_registry_of_ops():
    registry = inner("python.framework.op_def_registry")
    assert registry.get_registered_ops()["VariableV2"].is_stateful and not registry.get("Add").is_stateful
    assert registry.get("Unheard") is None


def test_a_settled_convolution_and_an_unoptimized_shape():
    x = tf.ones([1, 5, 1])
    convolve = inner("python.ops.nn_ops").Convolution(x.shape, [2, 1, 1], "VALID", dilation_rate=[3])
    assert tf.get_default_graph().get_operations()[-1].name == "dilation_rate"
    assert run(convolve(x, tf.ones([2, 1, 1]))).tolist() == [[[2], [2]]]
    assert inner("python.ops.array_ops").shape_internal(x, optimize=False).op.type == "Shape"


def test_the_parts_of_metrics():
    parts = inner("python.ops.metrics_impl")
    assert [parts.metric_variable([2], tf.int32)] == tf.get_collection(tf.GraphKeys.METRIC_VARIABLES)
    predictions, labels, _ = parts._remove_squeezable_dimensions([[0.2], [0.6], [0.9]], tf.constant([1, 0, 1]), None)
    _, updates = parts._confusion_matrix_at_thresholds(labels, predictions, [0.1, 0.7], includes=("fn", "tp"))
    assert {key: value.tolist() for key, value in run(updates).items()} == {"tp": [2, 1], "fn": [0, 1]}


def test_small_helpers(monkeypatch):
    module = types.ModuleType("documented", "@@kept @@absent")
    module.kept = module.other = 0
    monkeypatch.setitem(sys.modules, "documented", module)
    assert inner("python.util.all_util").make_all("documented") == ["kept"]
    is_named = inner("python.util.nest")._is_namedtuple
    assert is_named(collections.namedtuple("Pair", "a b")(1, 2)) and not is_named((1, 2))
    assert isinstance(tf.SparseTensor([[0]], [1], [1]), inner("python.framework.composite_tensor").CompositeTensor)
    assert inner("python.ops.rnn").rnn_cell_impl.RNNCell is tf.nn.rnn_cell.RNNCell


def test_autograph_imports_and_is_refused_when_used():
    assert tf.autograph.experimental.do_not_convert(len) is inner("python.autograph.impl.api").do_not_convert()(len)
    with pytest.raises(AttributeError, match="outside what gpugraph does"):
        inner("python.autograph.pyct.parser").parse_entity  # noqa: B018
    with pytest.raises(NotImplementedError, match="Mine"):
        type("Mine", (inner("python.autograph.pyct.transformer").Base,), {})()


def test_imagenet_names_are_given_best_first(tmp_path, monkeypatch):
    index = tmp_path / "index.json"
    index.write_text('{"3": ["n3", "cat"], "7": ["n7", "dog"]}')
    monkeypatch.setattr("gpugraph.addons.keras.imagenet.get_file", lambda *args, **kwargs: index)
    decode = inner("python.keras.applications.imagenet_utils").decode_predictions
    scores = np.eye(1000)[[3]] + 2 * np.eye(1000)[[7]]
    assert decode(scores, top=2) == [[("n7", "dog", 2), ("n3", "cat", 1)]]
    with pytest.raises(ValueError, match="1000 scores"):
        decode(scores[:, :10])


def test_a_callback_passes_training_batches_to_the_older_methods():
    seen = []
    callback = type("Mine", (tf.keras.callbacks.Callback,), {"on_batch_end": lambda self, *args: seen.append(args)})()
    callback.on_test_batch_end(1)
    callback.on_train_batch_end(2, {"loss": 0})
    assert seen == [(2, {"loss": 0})]
