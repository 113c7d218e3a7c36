"""bfloat16 gives what float32 does, within its precision."""

import numpy as np
import pytest

import gpugraph as tf

BUILDERS = {
    "arithmetic": lambda x: (x + 1) / (x * x + 2) - tf.floor(x),
    "functions": lambda x: tf.tanh(x) + tf.exp(-tf.abs(x)) + tf.nn.softmax(x),
    "long sum": lambda x: tf.reduce_sum(tf.tile(tf.abs(x), [200, 1]), 0),
    "matmul": lambda x: tf.matmul(x, x, transpose_b=True),
    "moves": lambda x: tf.concat([tf.transpose(x)[::-1], tf.gather(tf.reshape(x, [3, 2]), [2, 0])], 0),
    "convolution": lambda x: tf.nn.conv2d(tf.reshape(x, [1, 2, 3, 1]), tf.reshape(x, [2, 1, 1, 3]), [1] * 4, "SAME"),
    "depthwise": lambda x: tf.nn.depthwise_conv2d(
        tf.reshape(x, [1, 3, 1, 2]), tf.reshape(x, [3, 1, 2, 1]), [1] * 4, "SAME"
    ),
    "pieces": lambda x: tf.stack(tf.unstack(tf.split(tf.reverse(tf.broadcast_to(x, [2, 2, 3]), [2]), [1, 2], 2)[1]), 1),
    "blocks": lambda x: tf.space_to_depth(tf.space_to_batch(x[None, :, :, None], [[1, 1], [1, 0]], 2), 2),
    "loop": lambda x: tf.scan(lambda total, row: total * 0.5 + row, x),
    "branch": lambda x: tf.cond(x[0, 0] > 0, lambda: x * 2, lambda: -x),
}
X = np.array([[0.5, -1.25, 2], [1.5, 0.75, -0.5]], "float32")
DEVICES = ["/cpu:0", pytest.param("/gpu:0", marks=[pytest.mark.host_cuda, pytest.mark.gpu])]


def session():
    return tf.Session(config=tf.ConfigProto(allow_soft_placement=True, gpu_options={"allow_growth": True}))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", BUILDERS)
def test_values_and_gradients(name, device):
    results = {}
    with tf.device(device), session() as sess:
        for dtype in (tf.float32, tf.bfloat16):
            x = tf.placeholder(dtype, X.shape)
            y = BUILDERS[name](x)
            results[dtype] = sess.run([y, tf.convert_to_tensor(tf.gradients(y, x)[0])], {x: X})
    for narrow, wide in zip(results[tf.bfloat16], results[tf.float32], strict=True):
        assert narrow.dtype.name == "bfloat16"
        np.testing.assert_allclose(narrow.astype("float32"), wide, rtol=2**-6, atol=2**-6)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("optimizer", ["GradientDescent", "Adagrad", "Adam", "RMSProp"])
def test_training(optimizer, device):
    with tf.device(device), session() as sess:
        pair = [tf.Variable(tf.cast(X, dtype)) for dtype in (tf.float32, tf.bfloat16)]
        losses = [tf.reduce_sum(tf.square(each)) + tf.reduce_sum(tf.gather(each, [1])) for each in pair]
        options = {"beta2": 0.75} if optimizer == "Adam" else {}  # 0.999 is 1 in bfloat16
        steps = [getattr(tf.train, f"{optimizer}Optimizer")(0.125, **options).minimize(loss) for loss in losses]
        sess.run(tf.global_variables_initializer())
        sess.run(steps)
        wide, narrow = sess.run(pair)
    assert not np.allclose(wide, X)
    np.testing.assert_allclose(narrow.astype("float32"), wide, rtol=2**-6, atol=2**-6)
