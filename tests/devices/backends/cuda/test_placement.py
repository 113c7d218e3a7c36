import re
import runpy
import threading

import numpy as np
import pytest

import gpugraph as tf
from tests.processes import ROOT

pytestmark = [pytest.mark.host_cuda, pytest.mark.gpu]


def session(**options):
    return tf.Session(config=tf.ConfigProto(gpu_options={"allow_growth": True}, **options))


def logged(output):
    return dict(re.findall(r"^(\S+): \(\w+\): .*/device:(\S+)$", output, re.MULTILINE))


def test_numbers_go_to_the_gpu_and_strings_to_the_cpu(capsys):
    v, text = tf.Variable(1.5, name="v"), tf.Variable("a", name="text")
    joined = tf.string_join([text, tf.as_string(tf.square(v, name="square"), precision=2)], name="joined")
    with session(log_device_placement=True) as sess:
        sess.run(tf.global_variables_initializer())
        assert sess.run(joined) == b"a2.25"
    output = capsys.readouterr().out
    assert re.match(r"Device mapping:\n/job:localhost/replica:0/task:0/device:GPU:0 -> device: 0, name: ", output)
    assert [logged(output)[name] for name in ("v", "square", "text", "joined")] == ["GPU:0"] * 2 + ["CPU:0"] * 2


def test_an_op_without_a_gpu_kernel_needs_soft_placement():
    with tf.device("/gpu:0"):
        y = tf.py_func(lambda x: x + 1, [tf.random_uniform([], 1, 2)], tf.float32, name="callback") * 2
    with session(allow_soft_placement=True) as sess:
        assert 4 <= sess.run(y) <= 6
    with session() as sess, pytest.raises(tf.errors.InvalidArgumentError, match=r"callback': .*GPU:0.*No supported"):
        sess.run(y)


def test_a_cpu_variable_trains_with_a_gpu_model(each_tier):
    with tf.device("/cpu:0"):
        v = tf.Variable([1.0, 2.0])
    with tf.device("/gpu:0"):
        loss = tf.reduce_sum(tf.square(v))
        step = tf.train.GradientDescentOptimizer(0.25).minimize(loss)
    with session() as sess:
        sess.run(v.initializer)
        assert [sess.run([loss, step])[0] for _ in range(3)] == [5, 1.25, 0.3125]


def test_checkpoints_hold_gpu_variables(tmp_path, each_tier):
    v = tf.Variable([1.0, 2.0])
    double, saver = tf.assign(v, v * 2), tf.train.Saver()
    with session() as sess:
        sess.run(v.initializer)
        sess.run(double)
        path = saver.save(sess, str(tmp_path / "model"))
        sess.run(double)
        saver.restore(sess, path)
        assert sess.run(double).tolist() == [4, 8]
    with session() as sess:
        saver.restore(sess, path)
        assert sess.run(double).tolist() == [4, 8]


def test_two_towers_train_as_on_two_cpus(two_gpus, each_tier, monkeypatch, capsys):
    example = runpy.run_path(str(ROOT / "examples" / "multi_tower.py"))["main"]
    example.__globals__["STEPS"] = 25
    outputs = []
    for hidden in (False, True):
        if hidden:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        with tf.Graph().as_default():
            example()
        outputs.append(capsys.readouterr().out.splitlines())
    assert "GPU:1" in outputs[0][0]
    if "GPU:2" not in outputs[0][0]:
        assert outputs[0][1:] == outputs[1][1:]


def test_a_failed_check_on_one_gpu_stops_the_update_on_another(two_gpus, each_tier):
    v, rows = tf.Variable([1.0, 2.0]), tf.placeholder(tf.int32, [2])
    with tf.device("/gpu:1"):
        picked = tf.gather(v, rows)
    update = tf.assign_add(v, picked)
    with session() as sess:
        sess.run(v.initializer)
        with pytest.raises(tf.errors.InvalidArgumentError, match="GPU:1"):
            sess.run(update, {rows: [0, 2]})
        assert sess.run(update, {rows: [1, 0]}).tolist() == [3, 3]


def test_a_loop_and_its_gradient_may_be_on_different_gpus(two_gpus, each_tier):
    x = tf.placeholder(tf.float32, [None])
    with tf.device("/gpu:1"):
        products = tf.scan(tf.multiply, x)
    with session() as sess:
        values, (slopes,) = sess.run([products, tf.gradients(products[-1], x)], {x: [2, 3, 4]})
    assert (values.tolist(), slopes.tolist()) == ([2, 6, 24], [12, 8, 6])


def test_threads_share_a_session_and_get_their_own_errors(each_tier):
    v, row = tf.Variable(0.0), tf.placeholder(tf.int32, [])
    update, outcomes = tf.assign_add(v, tf.gather(tf.constant([1.0] * 100), row)), []

    def work(index):
        for _ in range(10):
            try:
                sess.run(update, {row: index})
                outcomes.append((index, "ok"))
            except tf.errors.InvalidArgumentError:
                outcomes.append((index, "refused"))

    with session() as sess:
        sess.run(v.initializer)
        threads = [threading.Thread(target=work, args=(index,)) for index in (0, 100, 1)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert sess.run(v) == 20
    assert sorted(outcomes) == [(0, "ok")] * 10 + [(1, "ok")] * 10 + [(100, "refused")] * 10


def test_a_loop_on_the_gpu_can_time_out(each_tier):
    x = tf.placeholder(tf.float32, [2])
    endless = tf.while_loop(lambda i, x: i >= 0, lambda i, x: (i, tf.tanh(x)), [0, x])
    with session() as sess:
        with pytest.raises(tf.errors.DeadlineExceededError):
            sess.run(endless, {x: [1, 2]}, options=tf.RunOptions(timeout_in_ms=50))
        np.testing.assert_array_equal(sess.run(-x, {x: [1, 2]}), [-1, -2])


def test_a_host_op_that_tensorflow_has_on_gpus_may_ask_for_one():
    with tf.device("/gpu:0"):
        scores = tf.placeholder(tf.float32, [2])
        kept = tf.image.non_max_suppression([[0.0, 0, 1, 1]] * 2, scores, 2)
    with tf.Session() as sess:
        assert sess.run(kept, {scores: [1, 3]}).tolist() == [1]
