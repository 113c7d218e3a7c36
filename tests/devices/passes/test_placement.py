"""Placement and options on CPU devices. tests/devices/backends/cuda has the same for GPUs."""

import re
import runpy

import pytest

import gpugraph as tf
from gpugraph.python.client import device_lib
from tests.processes import ROOT

TASK = "/job:localhost/replica:0/task:0"


@pytest.fixture(autouse=True)
def _no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def session(cpus=1, **options):
    return tf.Session(config=tf.ConfigProto(device_count={"CPU": cpus}, **options))


def logged(capsys):
    return dict(re.findall(r"^(\S+): \(\w+\): .*/device:(\S+)$", capsys.readouterr().out, re.MULTILINE))


def test_the_log_has_tensorflows_format_and_names_each_node_once(capsys):
    with tf.device("/cpu:1"):
        total = tf.add(tf.constant(1.0, name="a"), 2.0, name="s")
    with session(allow_soft_placement=True, log_device_placement=True) as sess:
        sess.run(total)
        sess.run([total])
    assert capsys.readouterr().out.splitlines() == [
        "Device mapping: no known devices.",
        f"s: (Add): {TASK}/device:CPU:0",
        f"a: (Const): {TASK}/device:CPU:0",
        f"s/y: (Const): {TASK}/device:CPU:0",
    ]


@pytest.mark.parametrize("device", ["/gpu:0", "/cpu:1", "/device:GPU:*"])
def test_an_absent_device_needs_soft_placement(device):
    with tf.device(device):
        y = tf.negative(tf.placeholder_with_default(1.0, []), name="y")
    with session(allow_soft_placement=True) as sess:
        assert sess.run(y) == -1
    with session() as sess, pytest.raises(tf.errors.InvalidArgumentError) as raised:
        sess.run(y)
    assert raised.value.message.startswith(f"Cannot assign a device to '{raised.value.op.name}': ")
    assert f"assigned to {y.device}, and the session has [ {TASK}/device:CPU:0 ]" in raised.value.message


def test_soft_placement_does_not_excuse_another_job():
    with tf.device("/job:worker/task:1"):
        y = tf.constant(1)
    with session(allow_soft_placement=True) as sess, pytest.raises(tf.errors.InvalidArgumentError, match="job:worker"):
        sess.run(y)


def test_only_the_nodes_that_run_are_checked():
    with tf.device("/gpu:7"):
        unused = tf.Variable(1.0)
    with session() as sess:
        assert sess.run(tf.constant(2) + 3) == 5
        with pytest.raises(tf.errors.InvalidArgumentError, match="GPU:7"):
            sess.run(unused.initializer)


def test_updates_and_slots_stay_with_their_variable(capsys):
    with tf.device("/cpu:1"):
        v = tf.Variable(1.0, name="v")
    with tf.device("/cpu:2"):
        step = tf.train.MomentumOptimizer(0.5, 0.9).minimize(tf.square(v, name="loss"))
        reset = tf.assign(v, 7.0, name="reset")
    with session(3, log_device_placement=True) as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(step)
        assert (sess.run(v), sess.run(reset)) == (0, 7)
    devices = logged(capsys)
    assert {devices[name] for name in ("v", "v/Momentum", "Momentum/update_v/ApplyMomentum", "reset")} == {"CPU:1"}


@pytest.mark.parametrize(("colocate", "expected"), [(False, "CPU:0"), (True, "CPU:1")])
def test_gradients_are_colocated_on_request(capsys, colocate, expected):
    x = tf.placeholder(tf.float32, [])
    with tf.device("/cpu:1"):
        y = tf.tanh(x)
    (slope,) = tf.gradients(y, x, colocate_gradients_with_ops=colocate)
    with session(2, log_device_placement=True) as sess:
        assert sess.run(slope, {x: 0}) == 1
    assert logged(capsys)[slope.op.name] == expected


def test_colocated_nodes_that_disagree_need_soft_placement():
    with tf.device("/cpu:1"):
        a = tf.placeholder_with_default(1.0, [], name="a")
    with tf.colocate_with(a):
        b = tf.negative(a, name="b")
    b.op.device = "/device:CPU:0"
    with session(2, allow_soft_placement=True) as sess:
        assert sess.run(b) == -1
    with session(2) as sess, pytest.raises(tf.errors.InvalidArgumentError, match="must sit with a"):
        sess.run(b)


def test_a_loop_may_span_devices(each_tier):
    def body(i, total):
        with tf.device("/cpu:1"):
            return i + 1, total + tf.cast(i, tf.float32)

    with session(2) as sess:
        assert sess.run(tf.while_loop(lambda i, _: i < 5, body, [0, 0.0]))[1] == 10


def test_lists_of_devices():
    config = tf.ConfigProto(device_count={"CPU": 2})
    assert [each.name for each in device_lib.list_local_devices(config)] == ["/device:CPU:0", "/device:CPU:1"]
    with tf.Session(config=config) as sess:
        assert [(each.name, each.device_type) for each in sess.list_devices()][1] == (f"{TASK}/device:CPU:1", "CPU")
    assert (tf.test.is_gpu_available(), tf.test.gpu_device_name()) == (False, "")


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"device_count": {"CPU": 0}}, tf.errors.NotFoundError),
        ({"gpu_options": {"experimental": {"virtual_devices": [{}]}}}, tf.errors.UnimplementedError),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(options, error):
    with pytest.raises(error):
        tf.Session(config=tf.ConfigProto(**options))


def test_gpu_options_are_idle_without_a_gpu():
    with session(gpu_options={"visible_device_list": "3", "per_process_gpu_memory_fraction": 0.5}) as sess:
        assert sess.run(tf.constant(1)) == 1


def test_the_docs_list_every_option():
    page = (ROOT / "docs" / "devices.md").read_text()
    fields = [field.name for message in (tf.ConfigProto, tf.GPUOptions) for field in message.DESCRIPTOR.fields]
    assert [name for name in fields if not re.search(rf"`[\w.]*\b{name}\b", page)] == []


def test_the_examples(capsys):
    runpy.run_path(str(ROOT / "examples" / "placement.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert "far_away: [[-3. -8.]]" in output
    assert "without soft placement: Cannot assign a device to 'far_away'" in output
    tf.reset_default_graph()
    runpy.run_path(str(ROOT / "examples" / "multi_tower.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1]) < 0.1
