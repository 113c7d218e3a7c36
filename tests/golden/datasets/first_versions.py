"""A graph with the first versions of the queue and reader ops, and what TensorFlow's runs of it give.

Record with TensorFlow 1.15.5: `python -m tests.golden.datasets.first_versions`.
"""

import json
import os
import tempfile
from pathlib import Path

from tests.conformance.suite import plain

META_GRAPH = Path(__file__).resolve().with_name("first_versions.meta")
RECORD = META_GRAPH.with_suffix(".json")
_REMOVED = {
    "TextLineReader": {"skip_header_lines": 1},
    "TFRecordReader": {},
    "IdentityReader": {},
}


def build(tf):
    """Adds the ops to run, in order, to the collection "steps"."""
    raw, steps = tf.raw_ops, []
    types = {"component_types": [tf.int64]}
    for kind, attrs in (
        ("FIFO", {}),
        ("PaddingFIFO", {}),
        ("RandomShuffle", {"seed": 1, "seed2": 2}),
        ("Priority", {}),
    ):
        handle = getattr(raw, kind + "Queue")(shapes=[[]], **types, **attrs)
        count = 2 if kind == "Priority" else 1
        queue, taken = {"handle": handle}, {"handle": handle, "component_types": [tf.int64] * count}
        steps += [raw.QueueEnqueue(components=[tf.constant(5, tf.int64)] * count, **queue)]
        steps += [raw.QueueEnqueueMany(components=[tf.constant([4, 9, 1, 7], tf.int64)] * count, **queue)]
        steps += [raw.QueueSize(**queue), raw.QueueDequeue(**taken), raw.QueueDequeueMany(n=2, **taken)]
        steps += [raw.QueueClose(**queue), raw.QueueIsClosed(**queue), raw.QueueDequeueUpTo(n=2, **taken)]
    for kind in ("WholeFileReader", *_REMOVED):
        # TensorFlow no longer builds these, but it imports them from a file of their time.
        reader = {"reader_handle": raw.WholeFileReader(name=kind)}
        names = raw.FIFOQueue(component_types=[tf.string], shapes=[[]])
        path = "rows" if kind == "TFRecordReader" else "lines"
        steps += [raw.QueueEnqueueMany(handle=names, components=[[path] * 3])]
        steps += [
            raw.ReaderRead(queue_handle=names, **reader),
            raw.ReaderReadUpTo(queue_handle=names, num_records=1, **reader),
        ]
        steps += [
            raw.ReaderNumRecordsProduced(**reader),
            raw.ReaderReset(**reader),
            raw.ReaderNumWorkUnitsCompleted(**reader),
        ]
    steps += [raw.ReaderRestoreState(state=raw.ReaderSerializeState(**reader), **reader)]
    for step in tf.nest.flatten(steps):
        tf.add_to_collection("steps", step.op if isinstance(step, tf.Tensor) else step)
    meta_graph = tf.train.export_meta_graph()
    meta_graph.graph_def.versions.producer = 21
    for node in meta_graph.graph_def.node:
        if node.name in _REMOVED:
            node.op = node.name
            for name, value in _REMOVED[node.name].items():
                node.attr[name].i = value
    META_GRAPH.write_bytes(meta_graph.SerializeToString())


def results(tf, meta_graph):
    """Run it in an empty folder."""
    Path("lines").write_bytes(b"head\nab\nc\n")
    with tf.io.TFRecordWriter("rows") as writer:
        writer.write(b"one"), writer.write(b"two")
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.train.import_meta_graph(meta_graph)
        values = [plain(sess.run(op.outputs or op)) for op in dict.fromkeys(tf.get_collection("steps"))]
        return values, tf.train.export_meta_graph()


if __name__ == "__main__":
    import tensorflow

    assert tensorflow.__version__ == "1.15.5" and not hasattr(tensorflow, "GPUGRAPH_VERSION")
    build(tensorflow)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        RECORD.write_text(json.dumps(results(tensorflow, str(META_GRAPH))[0]) + "\n")
