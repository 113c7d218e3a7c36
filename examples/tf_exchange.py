"""Exchanges models with a real TensorFlow, in both directions, and checks that the numbers agree.

    python examples/tf_exchange.py both PYTHON         PYTHON is an interpreter that has TensorFlow
    python examples/tf_exchange.py write LIBRARY DIR   LIBRARY is gpugraph or tensorflow
    python examples/tf_exchange.py check LIBRARY DIR

`write` trains four models with Adam, saves them, and notes the losses of the next steps. `check` has no model code:
it resumes from each .meta and checkpoint, and runs the SavedModel and the frozen graph. It also runs on Python 3.7.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile

import numpy as np

MODELS = ("references", "resources", "loop", "recurrent")
STEPS = 5
FEEDS = {
    "x:0": np.sin(np.arange(18)).reshape(6, 3),
    "words:0": [0, 3, 3, 1, 4, 0],
    "labels:0": [0, 1, 1, 0, 1, 0],
}


def recurrent_layers(tf, hidden, words):
    """Reads each row as a sequence through an LSTM, and normalises the batch."""
    tf.set_random_seed(1)
    training = tf.placeholder_with_default(False, [], name="training")
    tf.add_to_collection("training", training)
    cell = tf.nn.rnn_cell.LSTMCell(4)
    outputs, _ = tf.nn.dynamic_rnn(cell, hidden[:, :, None], sequence_length=words, dtype=tf.float32)
    return tf.layers.batch_normalization(tf.reduce_sum(outputs, 1), momentum=0.5, training=training)


def build(tf, model):
    def weights(name, *shape):
        values = np.cos(np.arange(np.prod(shape), dtype=np.float32)).reshape(shape) / 2
        return tf.get_variable(name, initializer=values, use_resource=model == "resources")

    x = tf.placeholder(tf.float32, [None, 3], name="x")
    words, labels = (tf.placeholder(tf.int32, [None], name=name) for name in ("words", "labels"))
    hidden = tf.tanh(tf.matmul(x, weights("input", 3, 4)) + tf.gather(weights("embedding", 5, 4), words))
    if model == "loop":
        recurrent = weights("recurrent", 4, 4)
        _, hidden = tf.while_loop(
            lambda i, h: i < 3, lambda i, h: (i + 1, tf.tanh(tf.matmul(h, recurrent))), [0, hidden]
        )
        hidden = tf.cond(tf.reduce_sum(x) > 0, lambda: hidden * 2, lambda: hidden * 3)
    if model == "recurrent":
        hidden = recurrent_layers(tf, hidden, words)
    logits = tf.add(tf.matmul(hidden, weights("output", 4, 2)), weights("bias", 2), name="logits")
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits), name="loss")
    step = tf.train.get_or_create_global_step()
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        tf.train.AdamOptimizer(0.05).minimize(loss, step, name="train")
    return {"x": x, "words": words}, logits


def train(tf, sess):
    """The loss before each step. It is taken outside training, so it depends on the moving averages too."""
    losses, training = [], dict.fromkeys(tf.get_collection("training"), True)
    for _ in range(STEPS):
        losses.append(float(sess.run("loss:0", FEEDS)))
        sess.run(tf.get_collection(tf.GraphKeys.TRAIN_OP), {**FEEDS, **training})
    return losses


def write(tf, directory, model):
    with tf.Session(graph=tf.Graph()) as sess:
        inputs, logits = build(tf, model)
        frozen_nodes = sess.graph.as_graph_def()
        saver = tf.train.Saver(sharded=model == "resources", save_relative_paths=True)
        sess.run(tf.global_variables_initializer())
        train(tf, sess)
        os.makedirs(directory)
        saver.save(sess, os.path.join(directory, "model"), tf.train.get_global_step())
        if model == "references":
            tf.saved_model.simple_save(sess, os.path.join(directory, "served"), inputs, {"logits": logits})
        frozen = tf.graph_util.convert_variables_to_constants(sess, frozen_nodes, ["logits"])
        tf.train.write_graph(frozen, directory, "frozen.pb", as_text=False)
        expected = {"logits": sess.run(logits, FEEDS).tolist(), "losses": train(tf, sess)}
    with open(os.path.join(directory, "expected.json"), "w") as file:
        json.dump(expected, file)


def check(tf, directory, model):
    with open(os.path.join(directory, "expected.json")) as file:
        expected = json.load(file)
    found = []
    with tf.Session(graph=tf.Graph()) as sess:
        prefix = tf.train.latest_checkpoint(directory)
        tf.train.import_meta_graph(prefix + ".meta").restore(sess, prefix)
        found.append(("losses", train(tf, sess)))
        np.testing.assert_equal(sess.run(tf.train.get_global_step()), 2 * STEPS)
    inputs = {name: FEEDS[name] for name in ("x:0", "words:0")}
    with tf.Session(graph=tf.Graph()) as sess, open(os.path.join(directory, "frozen.pb"), "rb") as file:
        tf.import_graph_def(tf.GraphDef.FromString(file.read()), name="")
        found.append(("logits", sess.run("logits:0", inputs)))
    if model == "references":
        with tf.Session(graph=tf.Graph()) as sess:
            meta_graph = tf.saved_model.loader.load(sess, ["serve"], os.path.join(directory, "served"))
            output = meta_graph.signature_def["serving_default"].outputs["logits"]
            found.append(("logits", sess.run(output.name, inputs)))
    for name, values in found:
        np.testing.assert_allclose(values, expected[name], rtol=1e-4, atol=1e-6, err_msg=f"{name} of {directory}")
    print(f"  {model}: the losses differ by at most {np.abs(np.subtract(found[0][1], expected['losses'])).max():.1e}")


def library(name):
    tf = importlib.import_module(name)
    if name == "tensorflow":
        tf = tf.compat.v1
        tf.disable_v2_behavior()
        tf.logging.set_verbosity(tf.logging.ERROR)
    return tf


def both(tensorflow_python):
    sides = [(tensorflow_python, "tensorflow"), (sys.executable, "gpugraph")]
    for (writer_python, writer), (reader_python, reader) in (sides, sides[::-1]):
        print(f"{writer} -> {reader}", flush=True)
        with tempfile.TemporaryDirectory() as directory:
            subprocess.run([writer_python, __file__, "write", writer, directory], check=True)
            subprocess.run([reader_python, __file__, "check", reader, directory], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("both").add_argument("python")
    for name in ("write", "check"):
        command = commands.add_parser(name)
        command.add_argument("library", choices=["gpugraph", "tensorflow"])
        command.add_argument("directory")
    args = parser.parse_args()
    if args.command == "both":
        both(args.python)
        return
    tf = library(args.library)
    if args.command == "check":
        models = [model for model in MODELS if model in os.listdir(args.directory)]
        if not models:
            sys.exit(f"{args.directory} holds no model. Make them with `write`.")
        for model in models:
            check(tf, os.path.join(args.directory, model), model)
        return
    for model in MODELS:
        if model == "recurrent" and not tf.__version__.startswith("1."):
            print(f"  {model}: left out, since TF 2 has no tf.nn.rnn_cell", flush=True)
        else:
            write(tf, os.path.join(args.directory, model), model)


if __name__ == "__main__":
    main()
