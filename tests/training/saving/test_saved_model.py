import os

import pytest

import gpugraph as tf
from gpugraph.formats import protos
from tests.training.saving.test_saver import started


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("scope", [None, "loaded"])
def test_tags_signatures_assets_and_main_op(tmp_path, as_text, scope):
    paths = [tmp_path / name / "words.txt" for name in "ab"]
    for path in paths:
        path.parent.mkdir()
        path.write_text(path.parent.name)
    assets = [tf.constant(str(path)) for path in paths]
    noted = tf.Variable("", name="noted", collections=[])
    x = tf.placeholder(tf.float32, [None])
    signature = tf.saved_model.predict_signature_def({"x": x}, {"y": x * tf.Variable(3.0), "path": noted})
    builder = tf.saved_model.builder.SavedModelBuilder(tmp_path / "model")
    builder.add_meta_graph_and_variables(started(), ["train"])
    builder.add_meta_graph(["serve", "gpu"], {"scale": signature}, assets, main_op=noted.assign(assets[1]).op)
    assert not tf.saved_model.contains_saved_model(tmp_path / "model")
    assert os.path.isfile(builder.save(as_text))

    with tf.Session(graph=tf.Graph()) as sess:
        signature = tf.saved_model.load(sess, ["gpu", "serve"], tmp_path / "model", scope).signature_def["scale"]
        x, y, path = (
            tf.saved_model.get_tensor_from_tensor_info(info, import_scope=scope)
            for info in (signature.inputs["x"], signature.outputs["y"], signature.outputs["path"])
        )
        assert sess.run(y, {x: [2]}).tolist() == [6]
        assert os.fsdecode(sess.run(path)) == str(tmp_path / "model" / "assets" / "words.txt_1")
    assert (tmp_path / "model" / "assets" / "words.txt_1").read_text() == "b"


def test_model_with_no_variables_and_mistakes(tmp_path):
    x = tf.placeholder(tf.float32, name="x")
    tf.saved_model.simple_save(tf.Session(), tmp_path, {"x": x}, {"y": tf.negative(x, name="y")})
    sess = tf.Session(graph=tf.Graph())
    with pytest.raises(AssertionError, match="isn't empty"):
        tf.saved_model.Builder(tmp_path)
    with pytest.raises(RuntimeError, match=r"are tagged.*serve"):
        tf.saved_model.load(sess, ["train"], tmp_path)
    with pytest.raises(OSError, match="does not exist"):
        tf.saved_model.load(sess, ["serve"], tmp_path / "absent")
    tf.saved_model.load(sess, ["serve"], tmp_path)
    assert sess.run("y:0", {"x:0": 2}) == -2
    os.truncate(tmp_path / "saved_model.pb", 40)
    with pytest.raises(tf.errors.DataLossError, match=r"saved_model\.pb"):
        tf.saved_model.load(sess, ["serve"], tmp_path)


@pytest.mark.parametrize("name", ["../words.txt", "/words.txt", "C:words.txt"])
def test_asset_outside_the_directory_is_refused(tmp_path, name):
    meta_graph = {"meta_info_def": {"tags": ["serve"]}, "asset_file_def": [{"filename": name}]}
    (tmp_path / "saved_model.pb").write_bytes(protos.SavedModel(meta_graphs=[meta_graph]).SerializeToString())
    with pytest.raises(tf.errors.DataLossError, match="outside the model"):
        tf.saved_model.load(tf.Session(), ["serve"], tmp_path)


def test_fixed_signatures_check_their_dtypes():
    text, number = tf.constant(["a"]), tf.constant([1.0])
    assert set(tf.saved_model.classification_signature_def(text, None, number).outputs) == {"scores"}
    assert tf.saved_model.is_valid_signature(tf.saved_model.regression_signature_def(text, number))
    with pytest.raises(ValueError, match="string examples"):
        tf.saved_model.regression_signature_def(number, number)
