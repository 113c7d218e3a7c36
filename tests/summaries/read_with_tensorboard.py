"""Writes every kind of summary and an Estimator's directory, and reads them back with TensorBoard's own reader.

pip install tensorboard
python tests/summaries/read_with_tensorboard.py [DIRECTORY]
"""

import io
import sys
import tempfile
from pathlib import Path

import numpy as np
from google.protobuf import text_format
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import STORE_EVERYTHING_SIZE_GUIDANCE, EventAccumulator
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer
from tensorboard.plugins.projector import ProjectorConfig

import gpugraph as tf

PIXELS = np.arange(0, 240, 5, dtype=np.uint8).reshape(4, 4, 3)


def write(directory):
    x = tf.placeholder(tf.float32, (), name="x")
    with tf.name_scope("model"):
        tf.summary.scalar("square", x * x)
        tf.summary.histogram("spread", x + np.arange(100, dtype=np.float32))
    tf.summary.image("picture", tf.constant(PIXELS[None]))
    tf.summary.audio("sound", np.zeros((1, 80), np.float32), 8000)
    tf.summary.text("note", tf.constant("模型 **one**"))
    merged = tf.summary.merge_all()
    with tf.Session() as sess, tf.summary.FileWriter(directory, sess.graph) as writer:
        for step in range(3):
            writer.add_summary(sess.run(merged, {x: step}), step)
        writer.add_summary(tf.Summary(value=[tf.Summary.Value(tag="by hand", simple_value=0.5)]), 9)
        metadata = tf.RunMetadata()
        sess.run(merged, {x: 0}, tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), metadata)
        writer.add_run_metadata(metadata, "traced")
        projector = tf.contrib.tensorboard.plugins.projector
        projector.visualize_embeddings(writer, projector.ProjectorConfig(embeddings=[{"tensor_name": "words"}]))


def check(directory):
    events = EventAccumulator(directory, STORE_EVERYTHING_SIZE_GUIDANCE).Reload()
    assert [(each.step, each.value) for each in events.Scalars("model/square")] == [(0, 0), (1, 1), (2, 4)]
    assert [(each.step, each.value) for each in events.Scalars("by hand")] == [(9, 0.5)]
    histogram = events.Histograms("model/spread")[2].histogram_value
    assert (histogram.min, histogram.max, sum(histogram.bucket)) == (2, 101, 100)
    assert np.array_equal(Image.open(io.BytesIO(events.Images("picture/image/0")[0].encoded_image_string)), PIXELS)
    assert events.Audio("sound/audio/0")[0].length_frames == 80
    assert events.Tensors("note")[0].tensor_proto.string_val == ["模型 **one**".encode()]
    assert list(events.PluginTagToContent("text")) == ["note"]
    assert [node.name for node in events.Graph().node] == [op.name for op in tf.get_default_graph().get_operations()]
    (device,) = events.RunMetadata("traced").step_stats.dev_stats
    assert {"model/mul", "model/square"} <= {stats.node_name for stats in device.node_stats}
    config = text_format.Parse(Path(directory, "projector_config.pbtxt").read_text(), ProjectorConfig())
    assert config.embeddings[0].tensor_name == "words"


def check_estimator(directory):
    def input_fn():
        return tf.data.Dataset.from_tensors(({"x": [[1.0], [2.0]]}, [0, 1])).repeat()

    config = tf.estimator.RunConfig(directory, save_summary_steps=2, log_step_count_steps=2)
    model = tf.estimator.DNNClassifier([2], [tf.feature_column.numeric_column("x")], config=config)
    results = [model.train(input_fn, steps=4).evaluate(input_fn, 1) for _ in range(2)]
    runs = EventMultiplexer().AddRunsFromDirectory(directory).Reload()
    assert sorted(runs.Runs()) == [".", "eval"]
    assert [each.step for each in runs.Scalars(".", "loss")] == [1, 3, 5, 7]
    assert runs.Scalars(".", "global_step/sec") and runs.Histograms(".", "dnn/dnn/hiddenlayer_0/activation")
    assert "dnn/logits/BiasAdd" in {node.name for node in runs.Graph(".").node}
    for tag in "loss", "accuracy", "auc":
        shown = [(each.step, each.value) for each in runs.Scalars("eval", tag)]
        assert shown == [(each["global_step"], each[tag]) for each in results]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        logdir = sys.argv[1] if sys.argv[1:] else temporary
        write(logdir)
        check(logdir)
        check_estimator(str(Path(logdir, "estimator")))
    print("TensorBoard reads every kind of summary, and an Estimator's directory.")
