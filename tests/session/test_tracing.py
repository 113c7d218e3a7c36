import json
import threading

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.interpreter import profiling
from gpugraph.python.client import timeline

ONES = np.ones((40, 30), np.float32)
CPU = "/job:localhost/replica:0/task:0/device:CPU:"


@pytest.fixture
def plain(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")


@pytest.fixture
def compiled(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")


def traced(sess, fetches, feeds=None, level=tf.RunOptions.FULL_TRACE):
    metadata = tf.RunMetadata()
    return sess.run(fetches, feeds, tf.RunOptions(trace_level=level), metadata), metadata


def by_name(metadata):
    return {stats.node_name: stats for device in metadata.step_stats.dev_stats for stats in device.node_stats}


def events(metadata, phase, **options):
    trace = json.loads(timeline.Timeline(metadata.step_stats).generate_chrome_trace_format(**options))
    return [event for event in trace["traceEvents"] if event["ph"] == phase]


def dense_layer():
    x, w = tf.placeholder(tf.float32, [None, 30]), tf.Variable(np.ones((30, 20), np.float32), name="w")
    y = tf.negative(tf.reduce_sum(tf.reshape(tf.nn.relu(tf.matmul(x, w)), [-1])))
    sess = tf.Session()
    sess.run(w.initializer)
    return sess, y, {x: ONES}


def test_each_op_has_its_time_inputs_and_memory(plain):
    result, metadata = traced(*dense_layer())
    nodes = by_name(metadata)
    assert result == -24000
    assert list(nodes) == ["w", "MatMul", "Relu", "Reshape", "Sum", "Neg"]
    assert nodes["Relu"].timeline_label == "Relu = Relu(MatMul)"
    product = nodes["MatMul"]
    assert 0 < product.op_end_rel_nanos <= nodes["Relu"].all_start_nanos - product.all_start_nanos
    tensor = product.output[0].tensor_description
    assert (tensor.dtype, [dim.size for dim in tensor.shape.dim]) == (tf.float32.as_datatype_enum, [40, 20])
    assert [record.alloc_bytes for record in product.memory[0].allocation_records] == [3200, -3200]
    view = nodes["Reshape"].output[0].tensor_description.allocation_description
    assert (view.requested_bytes, view.allocated_bytes, len(nodes["w"].memory)) == (3200, 0, 0)


def test_a_compiled_segment_is_one_bar_that_names_its_members(compiled):
    result, metadata = traced(*dense_layer())
    (bar,) = events(metadata, "X")
    assert result == -24000
    assert bar["args"]["members"] == [
        "w (VariableV2)",
        *(f"{op} ({op})" for op in ["MatMul", "Relu", "Reshape", "Sum", "Neg"]),
    ]
    nodes = by_name(metadata)
    group = nodes[bar["args"]["name"]]
    assert nodes["Relu"].all_end_rel_nanos == group.all_end_rel_nanos > 0
    assert sum(stats.op_end_rel_nanos for stats in nodes.values()) == group.all_end_rel_nanos


def test_a_software_trace_runs_one_compiled_step_op_by_op(compiled):
    model = dense_layer()
    result, metadata = traced(*model, level=tf.RunOptions.SOFTWARE_TRACE)
    assert result == -24000
    assert [bar["name"] for bar in events(metadata, "X")] == ["VariableV2", "MatMul", "Relu", "Reshape", "Sum", "Neg"]
    assert [bar["name"] for bar in events(traced(*model)[1], "X")] == ["Fused"]


def test_a_traced_step_updates_once(each_tier):
    count = tf.Variable(0)
    sess, step = tf.Session(), count.assign_add(1)
    sess.run(count.initializer)
    assert [traced(sess, step, level=level)[0] for level in (3, 1, 2, 0)] == [1, 2, 3, 4]
    (device,) = traced(sess, step.op)[1].step_stats.dev_stats
    assert [stats.node_name for stats in device.node_stats if stats.node_name[0] != "_"] == ["AssignAdd"]


def test_devices_and_the_arrows_between_them(plain):
    x = tf.placeholder(tf.float32)
    with tf.device("/cpu:1"):
        square = tf.square(x)
    with tf.device("/cpu:0"):
        y = tf.negative(square)
    _, metadata = traced(tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})), y, {x: ONES})
    placed = {device.device: [each.node_name for each in device.node_stats] for device in metadata.step_stats.dev_stats}
    assert placed == {CPU + "1": ["Square"], CPU + "0": ["Neg"]}
    names = {event["pid"]: event["args"]["name"] for event in events(metadata, "M")}
    (start,), (finish,) = events(metadata, "s"), events(metadata, "f")
    assert (names[start["pid"]], names[finish["pid"]]) == (f"{CPU}1 Compute", f"{CPU}0 Compute")
    assert start["id"] == finish["id"]
    assert not events(metadata, "s", show_dataflow=False)


def test_the_memory_curve_follows_the_arrays(plain):
    _, metadata = traced(*dense_layer())
    assert [event["args"]["bytes"] for event in events(metadata, "C", show_memory=True)][:3] == [3200, 6400, 3200]
    assert not events(metadata, "C")
    peak = timeline.Timeline(metadata.step_stats).analyze_step_stats().allocator_maximums["cpu"]
    assert (peak.num_bytes, peak.tensors) == (6400, {"MatMul", "Relu"})


def counting_loop():
    limit = tf.placeholder(tf.int32, ())
    return limit, tf.while_loop(lambda i: i < limit, lambda i: tf.add(i, 1, name="next"), [0])


def test_every_turn_of_a_loop_and_only_the_branch_taken(plain):
    limit, count = counting_loop()
    y = tf.cond(count > 1, lambda: tf.square(count), lambda: tf.negative(count))
    bars = events(traced(tf.Session(), y, {limit: 3})[1], "X")
    ops = [bar["name"] for bar in bars]
    assert (ops.count("While"), ops.count("Add"), ops.count("Square"), ops.count("Neg")) == (1, 3, 1, 0)
    assert len({bar["tid"] for bar in bars if bar["name"] in ("While", "Add")}) == 2


def test_an_unrolled_loop_names_the_ops_inside_it(compiled):
    x = tf.placeholder(tf.float32, [40, 30])
    _, y = tf.while_loop(lambda i, h: i < 3, lambda i, h: (i + 1, tf.tanh(h)), [0, x])
    sess = tf.Session()
    (bar,) = [bar for bar in events(traced(sess, y, {x: ONES})[1], "X") if bar["name"] == "Fused"]
    assert "while/Tanh (Tanh)" in bar["args"]["members"]
    bars = events(traced(sess, y, {x: ONES}, tf.RunOptions.SOFTWARE_TRACE)[1], "X")
    assert [bar["name"] for bar in bars].count("Tanh") == 3


def test_a_long_trace_is_cut_with_a_warning(plain, monkeypatch, caplog):
    monkeypatch.setattr(profiling, "MAX_ENTRIES", 20)
    limit, count = counting_loop()
    result, metadata = traced(tf.Session(), count, {limit: 100})
    assert result == 100
    assert len(metadata.step_stats.dev_stats[0].node_stats) == 21  # and the loop round them
    assert "only the run's first" in caplog.text


def test_other_threads_runs_stay_out(each_tier):
    sess, x = tf.Session(), tf.placeholder(tf.float32)
    elsewhere, results = tf.negative(x), []

    def run_another():
        thread = threading.Thread(target=lambda: results.append(sess.run(elsewhere, {x: 1})))
        thread.start()
        thread.join()
        return b"done"

    _, metadata = traced(sess, tf.py_func(run_another, [], tf.string))
    assert (results, list(by_name(metadata))) == ([-1], ["PyFunc"])


def test_each_run_replaces_the_metadata_and_a_failure_ends_the_trace(plain):
    sess, y, feeds = dense_layer()
    _, metadata = traced(sess, y, feeds)
    sess.run(y, feeds, tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), metadata)
    assert [len(device.node_stats) for device in metadata.step_stats.dev_stats] == [6]
    sess.run(y, feeds, run_metadata=metadata)
    assert metadata == tf.RunMetadata()
    with pytest.raises(tf.errors.InvalidArgumentError):
        traced(sess, y)
    assert not profiling.ACTIVE


def test_what_cannot_be_given_is_refused():
    sess, y, feeds = dense_layer()
    with pytest.raises(tf.errors.UnimplementedError, match="output_partition_graphs"):
        sess.run(y, feeds, tf.RunOptions(output_partition_graphs=True), tf.RunMetadata())
    with pytest.raises(TypeError, match=r"must be a tf\.RunMetadata"):
        sess.run(y, feeds, run_metadata={})
    with pytest.raises(TypeError, match="must be a StepStats"):
        timeline.Timeline(tf.RunMetadata())


@pytest.mark.host_cuda
@pytest.mark.gpu
def test_a_gpus_ops_transfers_and_memory(each_tier):
    if not tf.test.is_gpu_available():
        pytest.skip("needs a GPU")
    x = tf.placeholder(tf.float32, [40, 30])
    with tf.device("/gpu:0"):
        y = tf.square(x)
    result, metadata = traced(tf.Session(config=tf.ConfigProto(gpu_options={"allow_growth": True})), y, {x: 2 * ONES})
    (device,) = metadata.step_stats.dev_stats
    assert np.array_equal(result, 4 * ONES)
    assert device.device.endswith("GPU:0")
    assert {"Square/_Upload", "Square", "Square/_Download"} <= by_name(metadata).keys()
    assert {memory.allocator_name for stats in device.node_stats for memory in stats.memory} == {"GPU_0", "cpu"}
