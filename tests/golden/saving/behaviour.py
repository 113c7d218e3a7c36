"""Small programs whose results are recorded from TensorFlow 1.15.5. Run this file with it to write behaviour.json."""

import json
import os
import tempfile

import numpy as np

RECORD = os.path.join(os.path.dirname(os.path.abspath(__file__)), "behaviour.json")
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def added_nodes(tf, build):
    graph = tf.get_default_graph()
    first = len(graph.get_operations())
    build()
    ops = graph.get_operations()[first:]
    return [" ".join([op.name, op.type, *(each.name for each in op.inputs), op.device]) for op in ops]


def started(tf):
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    return sess


def summary_values(tf, summary):
    return tf.Summary.FromString(tf.Session().run(summary)).value


@case
def saver_nodes(tf, directory):
    plain = tf.Variable([1.0, 2.0], name="b")
    with tf.device("/gpu:0"):
        resource = tf.Variable(3, name="a", use_resource=True)
    renamed = {"z": plain, "y": resource}
    options = [{}, {"sharded": True}, {"var_list": renamed, "reshape": True, "name": "other", "max_to_keep": None}]
    nodes = [added_nodes(tf, lambda each=each: tf.train.Saver(**each)) for each in options]
    return nodes, [tf.train.Saver(**each).as_saver_def().SerializeToString().hex() for each in options]


@case
def pruning(tf, directory):
    tf.Variable(1.0)
    sess, seen = started(tf), []

    def save(saver, *steps):
        for step in steps:
            saver.save(sess, os.path.join(directory, "m"), step, write_meta_graph=False)
        on_disk = sorted(name for name in os.listdir(directory) if name.endswith(".index"))
        seen.append([on_disk, [os.path.basename(path) for path in saver.last_checkpoints]])
        return saver.last_checkpoints

    paths = save(tf.train.Saver(max_to_keep=3, pad_step_number=True), 1, 2, 3, 1, 4)
    recovering = tf.train.Saver(max_to_keep=2)
    recovering.recover_last_checkpoints(paths)
    paths = save(recovering, 5, 6)
    adopting = tf.train.Saver(max_to_keep=3)
    adopting.set_last_checkpoints(paths)
    save(adopting, 7)
    save(tf.train.Saver(max_to_keep=1, keep_checkpoint_every_n_hours=0), 8, 9, 10)
    return seen


@case
def summary_nodes_and_tags(tf, directory):
    def build():
        with tf.name_scope("outer"):
            tf.summary.scalar("/a b(c)", 1.5)
            tf.summary.scalar("count", 2, family="family")
            tf.summary.histogram("h", [1.0])
            tf.summary.image("i", np.zeros((2, 1, 1, 1), np.float32))
            tf.summary.image("i", np.zeros((2, 1, 1, 3), np.uint8), max_outputs=1)
            tf.summary.audio("sound", np.zeros((4, 2), np.float32), 8000)
            tf.summary.text("t", tf.constant("x"))
            tf.summary.scalar("apart", 0, collections=["other"])
        tf.summary.merge_all(name="all")

    return added_nodes(tf, build), [value.tag for value in summary_values(tf, tf.summary.merge_all())]


@case
def histograms(tf, directory):
    samples = [[0.0, 0, 1, -2, 1e-13, 1.05, 2.0**100], np.zeros(0), np.arange(-50, 200), [-(2.0**100)], [1e-12]]
    found = [summary_values(tf, tf.summary.histogram("h", np.float64(each)))[0].histo for each in samples]
    return [[h.min, h.max, h.num, h.sum, h.sum_squares, list(h.bucket_limit), list(h.bucket)] for h in found]


@case
def images(tf, directory):
    rows = [[0, 0.5, 1], [-1, 0.5, 0.3], [np.nan, 1, 2], [0, 0, 0], [1e-7, 0, 0], [-3, -1, -0.1], [0.2, 0.5, 0.7]]
    batches = [np.float32(rows).reshape(7, 1, 3, 1), np.float32(rows).reshape(1, 7, 1, 3)]
    batches.append(tf.constant(np.arange(48, dtype=np.uint8).reshape(2, 2, 3, 4)))
    found = [value.image for batch in batches for value in summary_values(tf, tf.summary.image("i", batch, 9))]
    return [[each.height, each.width, each.colorspace, pixels(tf, each.encoded_image_string)] for each in found]


def pixels(tf, png):
    if tf.__name__ != "gpugraph":
        return tf.Session().run(tf.image.decode_png(png)).ravel().tolist()
    import io

    from PIL import Image

    return np.asarray(Image.open(io.BytesIO(png))).ravel().tolist()


@case
def sounds_text_and_tensors(tf, directory):
    tf.summary.audio("mono", np.float32([[0.5, -2, 0.33333, 1, 2.5 / 32768, -0.5 / 32768]]), 8000)
    tf.summary.audio("stereo", np.linspace(-1, 1, 12, dtype=np.float32).reshape(2, 3, 2), 44100.0, max_outputs=1)
    tf.summary.text("table", tf.constant([["a", "b"], ["\u6a21", ""]]))
    tf.summary.tensor_summary("tensor", tf.constant(1.0), summary_description="about", display_name="shown")
    return [value.SerializeToString().hex() for value in summary_values(tf, tf.summary.merge_all())]


@case
def events_of_a_writer(tf, directory):
    tf.constant(1.0)
    with tf.summary.FileWriter(directory, tf.get_default_graph(), filename_suffix=".x") as writer:
        writer.add_summary(tf.Summary(value=[tf.Summary.Value(tag="a", simple_value=1)]), np.int64(3))
        writer.add_run_metadata(tf.RunMetadata(), "run", 4)
        writer.add_session_log(tf.SessionLog(status=tf.SessionLog.START), 5)
    (name,) = os.listdir(directory)
    return name[-2:], [[e.WhichOneof("what"), e.step] for e in tf.train.summary_iterator(os.path.join(directory, name))]


@case
def imported_names(tf, directory):
    with tf.Graph().as_default() as graph:
        tf.identity(tf.constant(1.0, name="c"), name="c_1")
        tf.constant(1.0, name="scope/d")
    graph_def = graph.as_graph_def()
    options = [{}, {}, {"name": ""}, {"name": ""}, {"name": "q/"}, {"input_map": {"c": 2.0}}]
    return [added_nodes(tf, lambda each=each: tf.import_graph_def(graph_def, **each)) for each in options]


@case
def exported_scope(tf, directory):
    x = tf.placeholder(tf.float32, name="x")
    with tf.name_scope("layer"):
        tf.add_to_collection("results", tf.multiply(x, tf.Variable(2.0, name="w"), name="y"))
    tf.add_to_collection("results", x)
    meta_graph = tf.train.export_meta_graph(export_scope="layer")
    tf.reset_default_graph()
    mapped = {"$unbound_inputs_x": tf.constant(4.0)}
    tf.train.import_meta_graph(meta_graph, import_scope="again", input_map=mapped)
    nodes = [[node.name, *node.input] for node in meta_graph.graph_def.node]
    results = [float(each) for each in started(tf).run(tf.get_collection("results"))]
    return nodes, sorted(meta_graph.collection_def), [each.name for each in tf.global_variables()], results


@case
def collections(tf, directory):
    items = {"int": 1, "float": 1.5, "text": "x", "bytes": b"y", "bool": True, "object": object(), "op": tf.no_op()}
    for key, item in items.items():
        tf.add_to_collection(key, item)
    meta_graph = tf.train.export_meta_graph()
    tf.reset_default_graph()
    return tf.train.import_meta_graph(meta_graph), {key: repr(tf.get_collection(key)) for key in items}


@case
def frozen_and_trimmed(tf, directory):
    x = tf.placeholder(tf.float32, name="x")
    total = x * tf.Variable(2.0, name="w") + tf.Variable(3.0, name="r", use_resource=True) + tf.Variable(4.0, name="v")
    tf.negative(tf.identity(tf.identity(total), name="protected"), name="y")
    sess = started(tf)
    frozen = tf.graph_util.convert_variables_to_constants(sess, sess.graph_def, ["y"], variable_names_blacklist=["v"])
    trimmed = tf.graph_util.remove_training_nodes(frozen, ["protected"])
    return [[[node.name, node.op, *node.input] for node in each.node] for each in (frozen, trimmed)]


@case
def tensor_protos(tf, directory):
    arguments = [(1,), ([1.0, 2.0],), (7, tf.int64, [2, 2]), (["a", b"b"],), ([1, 2], None, [4]), (np.eye(2) > 0,)]
    found = [tf.make_tensor_proto(*each) for each in arguments]
    return [[each.SerializeToString().hex(), repr(tf.make_ndarray(each).tolist())] for each in found]


def result(tf, name, directory):
    tf.reset_default_graph()
    return json.loads(json.dumps(CASES[name](tf, directory)))


if __name__ == "__main__":
    import tensorflow

    lines = []
    for case_name in CASES:
        with tempfile.TemporaryDirectory() as temporary:
            lines.append(f'"{case_name}": {json.dumps(result(tensorflow, case_name, temporary))}')
    with open(RECORD, "w") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")
