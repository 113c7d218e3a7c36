"""A backend that the runtime has never heard of, with memory of its own and one op of its own."""

from collections import Counter

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends import registry
from gpugraph.devices.backends.base import Backend
from gpugraph.devices.kernels.host import arrays
from gpugraph.devices.kernels.registry import backend_kernel
from gpugraph.devices.support.work import Costs

EVENTS = Counter()


class ToyArray(np.ndarray):
    pass


class ToyNamespace:
    def __getattr__(self, name):
        return getattr(arrays, name)

    def asarray(self, array, dtype=None):
        if isinstance(array, ToyArray):
            return array.astype(dtype or array.dtype, copy=False)
        return np.array(array, dtype).view(ToyArray)


class ToyBackend(Backend):
    kind = "TOY"
    xp = ToyNamespace()
    array_type = ToyArray
    costs = Costs(instruction=1e-5, element=1e-9, multiplication=0)
    is_accelerator = True
    memory_limit = 1 << 20

    def download(self, values):
        EVENTS["downloads"] += 1
        return [None if value is None else np.array(value) for value in values]

    def close(self):
        EVENTS["closes"] += 1


@backend_kernel("TOY", "Softmax")
def whole_softmax(xp, logits):
    EVENTS["softmaxes"] += 1
    assert isinstance(logits, ToyArray)
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


@pytest.fixture(autouse=True)
def toys():
    def provider(options):
        return [ToyBackend(0), ToyBackend(1)]

    EVENTS.clear()
    registry.PROVIDERS.append(provider)
    yield
    registry.PROVIDERS.remove(provider)


def trained(device, directory):
    """The losses of three steps, and the weights that were saved after them."""
    with (
        tf.Graph().as_default(),
        tf.device(device),
        tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as sess,
    ):
        x = tf.placeholder(tf.float32, [None, 3])
        weights = tf.Variable(np.arange(6, dtype="float32").reshape(3, 2) / 9, name="weights")
        doubled = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * 2), [0, tf.matmul(x, weights)])[1]
        loss = tf.reduce_sum(tf.square(tf.nn.softmax(doubled) - [1.0, 0.0]))
        step = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)
        sess.run(tf.global_variables_initializer())
        losses = [sess.run([loss, step], {x: np.eye(3)})[0] for _ in range(3)]
        return losses, tf.train.load_variable(tf.train.Saver().save(sess, str(directory / "model")), "weights")


def test_it_trains_and_saves_as_the_cpu_does(tmp_path, each_tier):
    expected = trained("/cpu:0", tmp_path)
    assert not EVENTS["softmaxes"] + EVENTS["downloads"]
    for ours, theirs in zip(trained("/device:TOY:1", tmp_path), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    assert EVENTS["softmaxes"] == 3
    assert EVENTS["downloads"]


def test_it_is_listed_preferred_and_closed():
    with tf.Session() as sess:
        listed = {each.name.split("/")[-1]: each.memory_limit_bytes for each in sess.list_devices()}
        assert listed["device:TOY:1"] == 1 << 20
        x = tf.placeholder(tf.float32, [2])
        assert type(sess.run(tf.nn.softmax(x), {x: [0, 0]})) is np.ndarray
    assert EVENTS == {"softmaxes": 1, "downloads": 1, "closes": 2}


def test_values_pass_between_two_of_its_devices():
    x = tf.placeholder(tf.float32, [2])
    with tf.device("/device:TOY:0"):
        y = x * 2
    with tf.device("/device:TOY:1"):
        assert tf.Session().run(y + 1, {x: [1, 2]}).tolist() == [3, 5]
