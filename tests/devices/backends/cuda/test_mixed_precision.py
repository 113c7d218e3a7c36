"""Training in mixed precision on a GPU, and the steps that loss scaling skips."""

import contextlib

import numpy as np
import pytest

import gpugraph as tf
from tests.benchmarks import benchmark_module
from tests.host_cuda import installed
from tests.op_table.checks import tier

pytestmark = [pytest.mark.host_cuda, pytest.mark.gpu]

RANDOM = np.random.default_rng(0)
scaling = tf.train.experimental


def mixed_session():
    return tf.Session(config=tf.ConfigProto(graph_options={"rewrite_options": {"auto_mixed_precision": "ON"}}))


@contextlib.contextmanager
def one_graph_and_one_wait():
    """On the simulator, asserts that of the block."""
    if not installed():
        yield
        return
    with installed().count() as counts:
        yield
    assert (counts.graph_launches, counts.synchronizations, counts.kernel_launches, counts.gemms) == (1, 1, 0, 0)


@pytest.mark.parametrize("name", ["tiny_resnet", "tiny_bert"])
def test_a_model_follows_its_float32_losses(name, monkeypatch):
    models = benchmark_module("models")
    model = models.MODELS[name]._replace(**{"blocks": (1, 1)} if "resnet" in name else {"layers": 1})

    def train(device, mode):
        with tier(mode), tf.Graph().as_default(), tf.device(device):
            tf.set_random_seed(0)
            step, loss, feeds = model(tf, np.random.RandomState(0))
            feeds = {
                key: value * (value.ndim > 0) for key, value in feeds.items()
            }  # no dropout, whose seeds would vary
            weights = tf.trainable_variables()
            with tf.Session() as sess:
                sess.run(tf.variables_initializer([each for each in tf.global_variables() if each not in weights]))
                for weight in weights:
                    weight.load(models.starting_value(weight.op.name, weight.shape.as_list()))
                losses = [sess.run([loss, step], feeds)[0] for _ in range(7)]
                with one_graph_and_one_wait() if mode == "always" else contextlib.nullcontext():
                    losses.append(sess.run([loss, step], feeds)[0])
                assert {each.dtype for each in sess.run(weights)} == {np.dtype("float32")}
                return np.array(losses)

    exact = train("/cpu:0", "off")
    monkeypatch.setenv("TF_ENABLE_AUTO_MIXED_PRECISION", "1")
    mixed = train("/gpu:0", "always")
    assert exact[-1] < 0.95 * exact[0]
    np.testing.assert_allclose(mixed, exact, rtol=1e-3)


@pytest.mark.parametrize("mode", ["off", "always"])
def test_only_a_gpus_products_are_rounded_and_masks_keep_their_range(mode):
    x = tf.placeholder(tf.float32, [2, 2])
    results = {}
    for device in ("/cpu:0", "/gpu:0"):
        with tf.device(device):
            scores = x @ x - [[0, 1e9], [1e9, 1e9]]
            results[device] = [x @ x, scores, tf.nn.softmax(scores) @ x]
    values = np.float32([[1 / 3, 0], [0, 1]])
    with tier(mode), mixed_session() as sess:
        results = sess.run(results, {x: values})
    halves = values.astype(np.float16)
    np.testing.assert_equal(results["/cpu:0"][0], values @ values)
    np.testing.assert_equal(results["/gpu:0"][0], (halves @ halves).astype(np.float32))
    np.testing.assert_allclose(results["/gpu:0"], results["/cpu:0"], rtol=2e-3)


def test_branches_and_loops_give_float32s_gradients():
    x = tf.placeholder(tf.float32, [4, 1, 4])
    is_doubled = tf.placeholder(tf.bool, [])
    weights = tf.Variable(RANDOM.normal(size=(4, 4)).astype("float32") / 2)
    last = tf.scan(lambda state, each: tf.tanh(state @ weights + each), x)[-1]
    hidden = last @ weights
    y = tf.cond(is_doubled, lambda: hidden @ weights, lambda: hidden)
    fetches = [y, *tf.gradients(y, [weights, x])]
    values = RANDOM.normal(size=x.shape)
    runs = []
    for open_session in (tf.Session, mixed_session):
        with tier("always"), open_session() as sess:
            sess.run(weights.initializer)
            runs.append([each for way in (True, False) for each in sess.run(fetches, {x: values, is_doubled: way})])
    for exact, mixed in zip(*runs, strict=True):
        assert 0 < abs(mixed - exact).max() < 4e-3 * abs(exact).max()


OPTIMIZERS = {
    "Adam": lambda: scaling.MixedPrecisionLossScaleOptimizer(tf.train.AdamOptimizer(), scaling.DynamicLossScale(8, 2)),
    "Adagrad": lambda: scaling.MixedPrecisionLossScaleOptimizer(
        tf.train.AdagradOptimizer(0.1), scaling.DynamicLossScale(8, 2)
    ),
    "contrib": lambda: tf.contrib.mixed_precision.LossScaleOptimizer(
        tf.train.GradientDescentOptimizer(0.1),
        tf.contrib.mixed_precision.ExponentialUpdateLossScaleManager(8, 2, 1, decr_ratio=0.5),
    ),
}


@pytest.mark.parametrize(("name", "mode"), [*((name, "always") for name in OPTIMIZERS), ("Adagrad", "off")])
def test_an_overflowing_step_changes_nothing_but_the_scale(name, mode):
    def train(device, mode, sizes):
        with tier(mode), tf.Graph().as_default(), tf.device(device):
            size = tf.placeholder(tf.float32, [])
            ids = tf.placeholder(tf.int32, [3])
            table = tf.Variable(np.float32([[1, 2], [-0.0, 1], [2, -1], [3, 3]]))
            kernel = tf.Variable(np.float32([[1, -1], [0.5, 2]]), use_resource=True)
            loss = tf.reduce_sum(tf.gather(table, ids) @ kernel) * size
            step = OPTIMIZERS[name]().minimize(loss, tf.train.create_global_step())
            variables = {each.op.name: each for each in tf.global_variables()}
            with mixed_session() as sess:
                sess.run(tf.global_variables_initializer())
                for number, each in enumerate(sizes):
                    with one_graph_and_one_wait() if number and mode == "always" else contextlib.nullcontext():
                        sess.run(step, {size: each, ids: [2, 0, 2]})
                    state = sess.run(variables)
                    scale = state.pop("loss_scale" if name == "contrib" else "current_loss_scale")
                    yield scale, {key: value for key, value in state.items() if not key.endswith("_steps")}

    # Once scaled, 1e4 is too large for float16 alone.
    scales, states = zip(*train("/gpu:0", mode, [1, 1e4, np.nan, 1, 1]), strict=True)
    assert scales == (8, 4, 2, 2, 4)
    for skipped in states[1:3]:
        assert {key: value.tobytes() for key, value in skipped.items()} == {
            key: value.tobytes() for key, value in states[0].items()
        }
    *_, (_, expected) = train("/cpu:0", "off", [1, 1, 1])
    assert states[-1]["global_step"] == 3
    for key, value in expected.items():
        # A gradient's float16 terms may cancel, so its error goes with the largest of them.
        np.testing.assert_allclose(states[-1][key], value, rtol=0, atol=1e-3 * abs(value).max(), err_msg=key)


@pytest.mark.parametrize("mode", ["off", "always"])
def test_a_skipped_branch_makes_no_checks_and_assigns_no_new_shape(mode):
    x = tf.placeholder(tf.float32, [2])
    total = tf.Variable([0.0, 0.0])
    grown = tf.Variable([0.0], validate_shape=False)

    def update():
        added = tf.scatter_add(total, tf.cast(x, tf.int32), tf.gather(x, tf.cast(x, tf.int32)))
        with tf.control_dependencies([added, tf.assign(grown, x, validate_shape=False)]):
            return x + 1

    result = tf.cond(tf.reduce_all(tf.is_finite(x)), update, lambda: tf.constant(-1.0))
    with tier(mode), tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        assert sess.run(result, {x: [np.inf, 7]}) == -1
        np.testing.assert_equal(sess.run([total, grown]), [[0, 0], [0]])
        np.testing.assert_equal(sess.run(result, {x: [1, 0]}), [2, 1])
        np.testing.assert_equal(sess.run([total, grown]), [[1, 0], [1, 0]])
        with pytest.raises(tf.errors.InvalidArgumentError, match="7"):
            sess.run(result, {x: [0, 7]})
