import numpy as np
import pytest

import gpugraph as tf
from tests.op_table.case import raw


def events(directory):
    [path] = directory.glob("events.*.v2")
    return list(tf.train.summary_iterator(path))


def test_summaries_are_written_when_they_are_due(tmp_path):
    summary = tf.contrib.summary
    step = tf.train.create_global_step()
    writer = summary.create_file_writer(tmp_path)
    with writer.as_default(), tf.Session() as session:
        summary.scalar("never", 1.0)
        with summary.record_summaries_every_n_global_steps(2):
            summary.scalar("s", 0.5)
            summary.histogram("h", [1.0, 2.0])
            summary.image("i", tf.ones([1, 2, 2, 3]), max_images=1)
            summary.audio("a", tf.zeros([1, 4]), 8000.0, 1)
            summary.generic("g", [1, 2])
        session.run(step.initializer)
        with pytest.raises(tf.errors.NotFoundError, match="initialize"):
            session.run(summary.all_summary_ops())
        summary.initialize(tf.Graph())
        for number in range(3):
            step.load(number)
            session.run(summary.all_summary_ops())
        session.run(summary.import_event(tf.Event(step=7, summary={"value": [{"tag": "e"}]}).SerializeToString()))
        session.run(raw(tf, "WriteRawProtoSummary", writer._resource, 8, tf.summary.scalar("r", 1.0)))
        session.run(writer.flush())
        session.run(writer.close())
    written = sorted((event.step, value.tag) for event in events(tmp_path) for value in event.summary.value)
    due = [(number, tag) for number in (0, 2) for tag in ("a/audio", "g", "h", "i/image", "s")]
    assert written == [*due, (7, "e"), (8, "r")]
    assert sum(event.HasField("graph_def") for event in events(tmp_path)) == 1


def test_the_first_versions_of_summary_ops():
    sound = tf.fill([1, 4], 0.5)
    old = raw(tf, "AudioSummary", "sound", sound, sample_rate=8000.0)
    untagged = raw(tf, "TensorSummary", tf.constant([1, 2]), description='{"typeHint": "x"}')
    with tf.Session() as session:
        assert session.run(old) == session.run(tf.summary.audio("sound", sound, 8000))
        [value] = tf.Summary.FromString(session.run(untagged)).value
    assert value.node_name == "TensorSummary"
    np.testing.assert_array_equal(tf.make_ndarray(value.tensor), [1, 2])
    assert tf.summary.get_summary_description(untagged.op.node_def).type_hint == "x"
