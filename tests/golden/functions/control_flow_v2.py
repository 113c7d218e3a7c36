"""A graph and its gradients as TensorFlow 1.15 writes them with control flow v2. Run this file there to record them."""

import json
import lzma
from pathlib import Path

GRAPH = Path(__file__).with_suffix(".meta.xz")
RESULTS = Path(__file__).with_suffix(".json")


def record(tf):
    tf.enable_control_flow_v2()
    x = tf.placeholder_with_default([[-1.0, 0.5, 2.0], [0.25, -0.5, 1.0]], [None, 3], name="x")
    w = tf.Variable(0.5, use_resource=True)

    def step(a, b):
        return tf.cond(a > 0, lambda: a * b * w, lambda: tf.sin(a) + b)

    rows = tf.map_fn(lambda row: tf.scan(step, row), x)
    y = tf.switch_case(tf.shape(x)[0] - 1, [lambda: rows, lambda: tf.sin(rows * rows) * w, lambda: -rows])
    results = [y, *tf.gradients(y, [x, w])]
    for tensor in results:
        tf.add_to_collection("results", tensor)
    with tf.Session() as sess:
        sess.run(w.initializer)
        RESULTS.write_text(json.dumps([value.tolist() for value in sess.run(results)]) + "\n")
    GRAPH.write_bytes(lzma.compress(tf.train.export_meta_graph(strip_default_attrs=True).SerializeToString()))


if __name__ == "__main__":
    import tensorflow

    record(tensorflow)
