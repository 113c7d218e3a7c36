from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gpugraph as tf
from tests.training.saving.test_saver import started

META = (Path(__file__).parents[2] / "golden/saving/tensorflow-1.15.5/loop/model-5.meta").read_bytes()


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("use_resource", [False, True])
def test_two_copies_of_a_model_stay_apart(tmp_path, as_text, use_resource):
    weight, saver, sess = tf.Variable(2.0, name="w", use_resource=use_resource), tf.train.Saver(), started()
    tf.multiply(tf.placeholder(tf.float32, name="x"), weight, name="y")
    prefixes = [saver.save(sess, tmp_path / "a")]
    weight.load(5.0, sess)
    prefixes.append(saver.save(sess, tmp_path / "b"))
    saver.export_meta_graph(tmp_path / "graph", as_text=as_text, strip_default_attrs=True)
    with tf.Session(graph=tf.Graph()) as sess:
        x = tf.constant(10.0)
        for prefix in prefixes:
            saver = tf.train.import_meta_graph(tmp_path / "graph", import_scope="m", input_map={"x:0": x})
            saver.restore(sess, prefix)
        assert sess.run(["m/y:0", "m_1/y:0"]) == [20, 50]
        assert tf.trainable_variables() == tf.global_variables()


def test_clearing_devices_and_other_savers():
    with tf.device("/gpu:3"):
        tf.Variable(1.0)
    savers = [tf.train.Saver(), tf.train.Saver()]
    for saver in savers:
        tf.add_to_collection(tf.GraphKeys.SAVERS, saver)
    meta_graph = savers[1].export_meta_graph(clear_extraneous_savers=True)
    assert {node.name.split("/")[0] for node in meta_graph.graph_def.node} == {"Variable", "save_1"}
    assert "SaveV2" in {op.name for op in meta_graph.meta_info_def.stripped_op_list.op}
    assert not any(node.device for node in tf.train.export_meta_graph(clear_devices=True).graph_def.node)
    tf.reset_default_graph()
    tf.train.import_meta_graph(meta_graph, clear_devices=True)
    assert not any(op.device for op in tf.get_default_graph().get_operations())
    assert any(node.device for node in meta_graph.graph_def.node)
    assert [each.saver_def for each in tf.get_collection(tf.GraphKeys.SAVERS)] == [savers[1].saver_def]


def test_meta_graph_without_a_saver_gets_one_for_the_original_keys(tmp_path):
    tf.Variable(2.0, name="w")
    meta_graph, prefix = tf.train.export_meta_graph(), tf.train.Saver().save(started(), tmp_path / "net")
    tf.reset_default_graph()
    tf.Variable(0.0, name="unrelated")
    with tf.Session() as sess:
        tf.train.import_meta_graph(meta_graph, import_scope="m").restore(sess, prefix)
        assert sess.run("m/w:0") == 2


@pytest.mark.parametrize(
    "content", [b"", b"<html>404", META[:1000], META.replace(b"\n\x06logits", b"\n\x06logitz")], ids=len
)
def test_damaged_file_is_named(tmp_path, content):
    (tmp_path / "net.meta").write_bytes(content)
    with pytest.raises(tf.errors.DataLossError, match=r"net\.meta"):
        tf.train.import_meta_graph(tmp_path / "net.meta")
    assert (tf.get_default_graph().version, tf.get_default_graph().collections) == (0, [])


def test_ops_and_attrs_are_damage_only_if_the_file_does_not_declare_them(tmp_path):
    def importing(node):
        declared = [{"name": "Foreign"}, {"name": "NoOp", "attr": [{"name": "newer", "default_value": {"i": 1}}]}]
        meta_graph = tf.MetaGraphDef(graph_def={"node": [node]}, meta_info_def={"stripped_op_list": {"op": declared}})
        (tmp_path / "net.meta").write_bytes(meta_graph.SerializeToString())
        tf.train.import_meta_graph(tmp_path / "net.meta")

    for error, node in [
        (tf.errors.NotFoundError, {"op": "Foreign"}),
        (tf.errors.DataLossError, {"op": "NoOq"}),
        (ValueError, {"op": "NoOp", "attr": {"newer": tf.AttrValue(i=2)}}),
        (tf.errors.DataLossError, {"op": "NoOp", "attr": {"newes": tf.AttrValue(i=1)}}),
    ]:
        with pytest.raises(error, match=r"net\.meta"):
            importing({"name": "n", **node})
    importing({"name": "n", "op": "NoOp", "attr": {"newer": tf.AttrValue(i=1)}})
    assert not tf.get_default_graph().get_operation_by_name("n").node_def.attr


def test_missing_file_suggests_the_meta_file(tmp_path):
    (tmp_path / "net.meta").write_bytes(META)
    with pytest.raises(OSError, match=r"Did you mean .*net\.meta"):
        tf.train.import_meta_graph(tmp_path / "net")


@settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.randoms(use_true_random=True))
def test_flipped_bit_imports_whole_or_names_the_file(tmp_path, random):
    content = bytearray(META)
    content[random.randrange(len(META))] ^= 1 << random.randrange(8)
    (tmp_path / "net.meta").write_bytes(content)
    with tf.Graph().as_default() as graph:
        try:
            tf.train.import_meta_graph(tmp_path / "net.meta")
        except (tf.errors.DataLossError, tf.errors.NotFoundError, ValueError) as error:
            assert "net.meta" in str(error)
            assert (graph.version, graph.collections) == (0, [])
        else:
            assert graph.version
