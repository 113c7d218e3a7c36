"""slim from records to results: its data package, and the loops that train and evaluate."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

import gpugraph as tf

slim = tf.contrib.slim
decoders = slim.tfexample_decoder
PIXELS = np.arange(12, dtype="uint8").reshape(2, 2, 3)


def example(**features):
    made = tf.train.Example()
    for key, values in features.items():
        kind = {bytes: "bytes_list", int: "int64_list", float: "float_list"}[type(values[0])]
        getattr(made.features.feature[key], kind).value.extend(values)
    return made.SerializeToString()


def decoded(record, features, handler):
    (item,) = decoders.TFExampleDecoder(features, {"item": handler}).decode(record)
    with tf.Session() as sess:
        sess.run(tf.tables_initializer())
        return sess.run(item)


@pytest.mark.parametrize("kind", [b"raw", b"png", b"jpeg"])
def test_an_image_is_decoded_by_its_format(kind):
    encode = tf.image.encode_jpeg if kind == b"jpeg" else tf.image.encode_png
    with tf.Session() as sess:
        contents = sess.run(encode(PIXELS))
        expected = sess.run(tf.image.decode_image(contents))
    record = example(data=[PIXELS.tobytes() if kind == b"raw" else contents], kind=[kind])
    features = dict.fromkeys(["data", "kind"], tf.FixedLenFeature([], tf.string))
    np.testing.assert_array_equal(decoded(record, features, decoders.Image("data", "kind", [2, 2, 3])), expected)


@pytest.mark.parametrize(
    ("handler", "expected"),
    [
        (lambda: decoders.Tensor("values", shape_keys="size"), [[1], [2]]),
        (lambda: decoders.BoundingBox(["values"] * 4), [[1] * 4, [2] * 4]),
        (lambda: decoders.SparseTensor("places", "values", shape=[4], densify=True), [1, 0, 0, 2]),
        (lambda: decoders.BackupHandler(decoders.Tensor("absent"), decoders.Tensor("values")), [1, 2]),
        (lambda: decoders.ItemHandlerCallback("size", lambda found: found["size"].values * 2), [4, 2]),
        (lambda: decoders.LookupTensor("words", tf.contrib.lookup.index_table_from_tensor(["a", "b"])), [1, -1]),
    ],
)
def test_handlers(handler, expected):
    record = example(values=[1.0, 2.0], size=[2, 1], places=[0, 3], words=[b"b", b"c"])
    dtypes = {"values": tf.float32, "absent": tf.float32, "size": tf.int64, "places": tf.int64, "words": tf.string}
    features = {key: tf.VarLenFeature(dtype) for key, dtype in dtypes.items()}
    assert decoded(record, features, handler()).tolist() == expected


def test_a_provider_gives_each_record_of_each_file_once(tmp_path):
    for file in range(3):
        with tf.python_io.TFRecordWriter(str(tmp_path / f"part{file}")) as writer:
            for label in (2 * file, 2 * file + 1):
                writer.write(example(label=[label]))
    features = {"label": tf.FixedLenFeature([], tf.int64)}
    decoder = decoders.TFExampleDecoder(features, {"label": decoders.Tensor("label")})
    dataset = slim.dataset.Dataset(str(tmp_path / "part*"), tf.TFRecordReader, decoder, 6, None)
    provider = slim.dataset_data_provider.DatasetDataProvider(dataset, num_readers=2, num_epochs=1, seed=1)
    assert provider.list_items() == ["label", "record_key"]
    with pytest.raises(ValueError, match="Unknown items"):
        provider.get(["image"])
    label = slim.prefetch_queue.prefetch_queue({"label": provider.get(["label"])[0]}).dequeue()["label"]
    with tf.Session() as sess:
        sess.run(tf.local_variables_initializer())
        with slim.queues.QueueRunners(sess):
            with pytest.raises(slim.queues.NestedQueueRunnerError), slim.queues.QueueRunners(sess):
                pass
            assert sorted(sess.run(label) for _ in range(6)) == list(range(6))
            with pytest.raises(tf.errors.OutOfRangeError):
                sess.run(label)


def test_a_trained_checkpoint_is_evaluated(tmp_path):
    step = slim.learning.create_train_op(tf.Variable(5.0, name="w") * 1, tf.train.GradientDescentOptimizer(1.0))
    slim.learning.train(step, str(tmp_path), number_of_steps=2, trace_every_n_steps=2)
    assert json.loads((tmp_path / "tf_trace-1.json").read_text())["traceEvents"]
    loops = {
        "once": lambda *args, **options: slim.evaluation.evaluate_once(
            "", tf.train.latest_checkpoint(tmp_path), *args, **options
        ),
        "loop": lambda *args, **options: slim.evaluation.evaluation_loop(
            "", str(tmp_path), *args, max_number_of_evaluations=1, **options
        ),
    }
    for name, loop in loops.items():
        with tf.Graph().as_default():
            mean, update = tf.metrics.mean(tf.Variable(0.0, name="w"))
            tf.summary.scalar("mean", mean)
            assert loop(str(tmp_path / name), 4, eval_op=update, final_op=[mean, "mean/count:0"]) == [3, 4]
        (file,) = (tmp_path / name).iterdir()
        events = [event for event in tf.train.summary_iterator(str(file)) if event.HasField("summary")]
        assert [(event.step, event.summary.value[0].simple_value) for event in events] == [(2, 3)]
    wait = slim.evaluation.wait_for_new_checkpoint
    assert wait(tmp_path, wait(tmp_path), timeout=0) is None


def test_training_starts_what_a_synchronizing_optimizer_needs():
    """Each step takes a token that the chief's queue runner has added."""
    tokens = tf.FIFOQueue(2, tf.float32, [[]])
    local_step = tf.Variable(0.0, collections=[tf.GraphKeys.LOCAL_VARIABLES])
    optimizer = SimpleNamespace(
        chief_init_op=local_step.assign(10),
        ready_for_local_init_op=None,
        get_init_tokens_op=tf.no_op,
        get_chief_queue_runner=lambda: runner,
    )
    runner = tf.train.QueueRunner(tokens, [tokens.enqueue(1.0)])
    with tf.control_dependencies([tf.train.get_or_create_global_step().assign_add(1)]):
        step = local_step.assign_add(tokens.dequeue())
    loss = slim.learning.train(step, None, number_of_steps=2, local_init_op=None, sync_optimizer=optimizer)
    assert loss == 12
