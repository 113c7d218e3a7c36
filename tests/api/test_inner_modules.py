import importlib
import inspect
import pickle

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.api._inner import layout, modules, raw_ops
from gpugraph.api._namespaces import ABSENT
from gpugraph.framework.op_def import OP_DEFS


def inner(path):
    return importlib.import_module(f"gpugraph.{path}")


@pytest.mark.parametrize(
    ("path", "name", "public"),
    [
        ("python.ops.nn_ops", "relu", "nn.relu"),
        ("python.ops.gen_nn_ops", "relu", "nn.relu"),
        ("python.ops.gen_nn_ops", "TopKV2", "raw_ops.TopKV2"),
        ("python.keras.activations", "relu", "keras.activations.relu"),
        ("python.ops.standard_ops", "matmul", "matmul"),
        ("python.ops.init_ops", "zeros_initializer", "zeros_initializer"),
        ("python.training.training", "AdamOptimizer", "train.AdamOptimizer"),
        ("python.lib.io.file_io", "file_exists", "gfile.Exists"),
        ("python.platform.flags", "FLAGS", "flags.FLAGS"),
        ("python.saved_model.tag_constants", "SERVING", "saved_model.tag_constants.SERVING"),
        ("core.protobuf.config_pb2", "ConfigProto", "ConfigProto"),
        ("contrib.layers.python.layers.layers", "convolution2d", "contrib.layers.conv2d"),
        ("contrib.slim.python.slim.learning", "train", "contrib.slim.learning.train"),
    ],
)
def test_an_inner_name_is_the_public_object(path, name, public):
    assert getattr(inner(path), name) is eval(f"tf.{public}")


def test_what_tensorflow_lacks_is_absent():
    with pytest.raises(ImportError):
        inner("contrib.rnn.python.ops.core_rnn_cell_impl")  # programs try this to tell TF 1.1 from later ones
    assert not hasattr(inner("python.ops.array_ops"), "relu")


def test_a_star_import_gives_the_names_that_exist():
    scope = {}
    exec("from gpugraph.python.ops.clip_ops import *", scope)
    assert scope["clip_by_norm"] is tf.clip_by_norm


def test_importing_a_module_does_not_hide_the_function_of_its_name():
    assert inner("contrib.framework.python.ops.arg_scope").arg_scope is tf.contrib.slim.arg_scope
    assert inner("contrib.framework.python.ops").arg_scope is tf.contrib.slim.arg_scope


def test_every_name_in_the_tables_exists():
    for path, names in layout.supplied().items():
        assert all(modules.find(path, name) is not ABSENT for name in names), path


def test_raw_builders_take_tensorflows_parameters():
    x = np.arange(6, dtype=np.float32).reshape(1, 6)
    gen_array_ops = inner("python.ops.gen_array_ops")
    total = inner("python.ops.gen_math_ops")._sum(x, 1, True)
    halves = gen_array_ops.split(axis=1, value=x, num_split=2)
    unique = tf.raw_ops.Unique(x=[2, 2, 5], name="u")
    assert (total.op.type, unique.idx.name) == ("Sum", "u:1")
    assert tf.raw_ops.NoOp().type == "NoOp"
    with tf.Session() as sess:
        assert sess.run(total).tolist() == [[15]]
        assert sess.run(gen_array_ops.squeeze(halves[1], axis=[0])).tolist() == [3, 4, 5]
    assert str(inspect.signature(tf.raw_ops.Sum)) == "(input, axis, keep_dims=False, name=None)"
    assert pickle.loads(pickle.dumps(tf.raw_ops.Sum)) is tf.raw_ops.Sum
    with pytest.raises(TypeError, match=r"Sum\(input, axis.*'axis'"):
        tf.raw_ops.Sum(input=x)


def test_each_op_has_as_many_inputs_as_in_tensorflow():
    counts = {
        op: sum(word[-1].isdigit() and "=" in word for word in words.split())
        for op, words in raw_ops.signatures().items()
    }
    assert not [op for op, count in counts.items() if op in OP_DEFS and len(OP_DEFS[op].inputs) != count]


def test_a_gradient_can_be_looked_up_before_it_is_registered():
    registry = inner("python.framework.ops")._gradient_registry
    assert "Relu" in registry._registry and "LookedUp" not in registry._registry
    rule = tf.RegisterGradient("LookedUp")(lambda op, grad: grad)
    assert registry.lookup("LookedUp") is rule


def test_the_debugger_imports_and_says_what_to_do():
    with pytest.raises(NotImplementedError, match="add_check_numerics_ops"):
        inner("python").debug.LocalCLIDebugWrapperSession(None)


def test_each_module_is_an_attribute_of_its_package_unless_a_function_hides_it():
    assert tf.python.ops.math_ops is inner("python.ops.math_ops")
    for path in layout.paths() - {"raw_ops"}:
        package, _, leaf = path.rpartition(".")
        if package.startswith(("python", "core")) and leaf not in layout.sources(package):
            assert modules.find(package, leaf) is modules.module_at(path)


def test_an_events_writer(tmp_path):
    writer = tf.pywrap_tensorflow.EventsWriter(bytes(tmp_path / "events"))
    writer.WriteEvent(tf.Event(step=3))
    writer.Close()
    (path,) = tmp_path.glob("events.out.tfevents.*")
    events = tf.train.summary_iterator(str(path))
    assert [(each.file_version, each.step) for each in events] == [("brain.Event:2", 0), ("", 3)]


def test_a_programs_gradient_can_call_an_ops_own():
    tf.RegisterGradient("Guided")(lambda op, grad: inner("python.ops.nn_grad")._ReluGrad(op, tf.nn.relu(grad)))
    x = tf.constant([-1.0, 1.0, 1.0])
    with tf.get_default_graph().gradient_override_map({"Relu": "Guided"}):
        y = tf.nn.relu(x) * [2.0, 3.0, -4.0]
    product = inner("python.ops.gradients_impl")._hessian_vector_product(x**3, [x], [2 * x])
    with tf.Session() as sess:
        assert sess.run(tf.gradients(y, x)[0]).tolist() == [0, 3, 0]
        assert sess.run(product[0]).tolist() == [12, 12, 12]


def test_a_file_is_downloaded_only_if_it_is_absent(tmp_path):
    maybe_download = inner("contrib.learn.python.learn.datasets.base").maybe_download
    source = tmp_path / "source"
    for text in ("first", "second"):
        source.write_text(text)
        assert maybe_download("copy", str(tmp_path / "data"), source.as_uri()) == str(tmp_path / "data" / "copy")
    assert (tmp_path / "data" / "copy").read_text() == "first"
