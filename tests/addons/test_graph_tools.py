import numpy as np
import pytest

import gpugraph as tf
from gpugraph.addons.graph_tools import (
    freeze_graph,
    inspect_checkpoint,
    optimize_for_inference,
    scoped_meta_graphs,
    strip_unused,
)

IMAGES = np.random.default_rng(0).normal(size=(1, 4, 4, 2)).astype(np.float32)
FLOAT = tf.float32.as_datatype_enum


@pytest.fixture
def expected(tmp_path):
    """The result of a small network, which is saved in each form."""
    tf.set_random_seed(1)
    varied = dict.fromkeys(("gamma_initializer", "moving_mean_initializer"), tf.random_normal_initializer())
    x = tf.placeholder(tf.float32, [1, 4, 4, 2], name="x")
    y = tf.layers.batch_normalization(tf.layers.conv2d(x, 3, 2, bias_initializer=tf.ones_initializer()), **varied)
    y = tf.nn.depthwise_conv2d(y, tf.get_variable("depthwise", [2, 2, 3, 2]), [1] * 4, "SAME")
    y = tf.identity(tf.layers.batch_normalization(y, **varied), name="y")
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        tf.train.Saver().save(sess, str(tmp_path / "model"))
        tf.train.write_graph(sess.graph, tmp_path, "graph.pbtxt")
        tf.saved_model.simple_save(sess, str(tmp_path / "saved"), {"x": x}, {"y": y})
        return sess.run(y, {x: IMAGES})


def result_of(graph_def):
    with tf.Session(graph=tf.Graph()) as sess:
        tf.import_graph_def(graph_def, name="")
        return sess.run("y:0", {"x:0": IMAGES})


def read(path):
    return tf.GraphDef.FromString(path.read_bytes())


def test_each_form_is_frozen_and_optimized(expected, tmp_path):
    common = [f"--output_graph={tmp_path}/frozen.pb", "--output_node_names=y", f"--input_checkpoint={tmp_path}/model"]
    for source in (
        [f"--input_graph={tmp_path}/graph.pbtxt"],
        [f"--input_meta_graph={tmp_path}/model.meta", "--input_binary"],
        [f"--input_saved_model_dir={tmp_path}/saved"],
    ):
        assert freeze_graph.main(common + source) == 0
        np.testing.assert_allclose(result_of(read(tmp_path / "frozen.pb")), expected, atol=1e-5)
    flags = [f"--input={tmp_path}/frozen.pb", f"--output={tmp_path}/small.pb", "--input_names=x", "--output_names=y"]
    assert optimize_for_inference.main(flags) == 0
    optimized = read(tmp_path / "small.pb")
    computing = [node.op for node in optimized.node if node.op not in ("Const", "Placeholder")]
    assert computing == ["Conv2D", "BiasAdd", "DepthwiseConv2dNative", "BiasAdd", "Identity"]
    np.testing.assert_allclose(result_of(optimized), expected, atol=1e-5)


def test_a_tool_names_what_is_missing(tmp_path, capsys):
    assert freeze_graph.main([f"--input_checkpoint={tmp_path}/none", "--output_node_names=y"]) == 1
    assert "There is no checkpoint" in capsys.readouterr().err
    with pytest.raises(KeyError, match="no input node z"):
        strip_unused.strip_unused(tf.GraphDef(), ["z"], ["y"], FLOAT)


def test_a_convolution_that_serves_others_is_not_folded():
    conv = tf.nn.conv2d(tf.placeholder(tf.float32, name="x"), np.ones((1, 1, 2, 1), np.float32), [1] * 4, "SAME")
    tf.add(conv, tf.nn.fused_batch_norm(conv, [2.0], [1.0], [3.0], [4.0], is_training=False)[0], name="y")
    graph_def = tf.get_default_graph().as_graph_def()
    assert optimize_for_inference.fold_batch_norms(graph_def).node == graph_def.node


@pytest.mark.parametrize(("resizes", "pads"), [(True, True), (True, False), (False, True)])
def test_a_resize_and_a_padding_join_their_convolution(resizes, pads):
    y = tf.placeholder(tf.float32, [1, 4, 4, 2], name="x")
    y = tf.image.resize_bilinear(y, [6, 5], align_corners=True) if resizes else y
    y = tf.pad(y, [[0, 0], [1, 2], [0, 1], [0, 0]], "SYMMETRIC") if pads else y
    tf.nn.conv2d(y, IMAGES.reshape(2, 2, 2, 4), [1] * 4, "SAME", name="y")
    graph_def = tf.get_default_graph().as_graph_def()
    fused = optimize_for_inference.fuse_resize_and_conv(graph_def, ["y"])
    assert [node.name for node in fused.node if node.op != "Const"] == ["x", "y"]
    np.testing.assert_allclose(result_of(fused), result_of(graph_def), atol=1e-5)


def test_inputs_become_placeholders():
    tf.negative(tf.multiply(tf.random_normal([]), 2, name="x"), name="y")
    stripped = strip_unused.strip_unused(tf.get_default_graph().as_graph_def(), ["x"], ["y"], [FLOAT])
    assert [node.op for node in stripped.node] == ["Placeholder", "Neg"]
    np.testing.assert_array_equal(result_of(stripped), -IMAGES)


def test_a_checkpoint_is_printed(tmp_path, capsys):
    v = tf.Variable([1, 2], name="v")
    with tf.Session() as sess:
        sess.run(v.initializer)
        prefix = tf.train.Saver().save(sess, str(tmp_path / "model"))
    assert inspect_checkpoint.main([f"--file_name={prefix}", "--all_tensors"]) == 0
    assert "v\n[1 2]" in capsys.readouterr().out


def test_a_scope_is_copied_with_its_variables():
    with tf.name_scope("first"):
        tf.multiply(tf.Variable(2.0, name="w"), 3, name="y")
    copied = scoped_meta_graphs.copy_scoped_meta_graph("first", "second")
    assert {name: variable.name for name, variable in copied.items()} == {"w:0": "second/w:0"}
    with tf.Session() as sess:
        sess.run(copied["w:0"].initializer)
        assert sess.run("second/y:0") == 6
