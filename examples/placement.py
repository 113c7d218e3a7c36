"""Where ops run: devices, soft placement and the placement log.

python examples/placement.py
"""

import gpugraph as tf
from gpugraph.python.client import device_lib


def variables_on_cpu(op):
    """A device function is asked about each new op."""
    return "/cpu:0" if op.type == "VariableV2" else "/gpu:0"


def main():
    print("devices:", [device.name for device in device_lib.list_local_devices()])

    with tf.device("/cpu:0"):
        x = tf.placeholder(tf.float32, [None, 2], name="x")
    with tf.device(variables_on_cpu):
        weights = tf.Variable([[1.0, 0.0], [0.0, 2.0]], name="weights")
        y = tf.matmul(x, weights, name="y")
    with tf.device("/gpu:99"):
        far_away = tf.negative(y, name="far_away")
    feeds = {x: [[3.0, 4.0]]}

    # Soft placement moves an op whose device is absent. A GPU's memory is taken as it is needed, up to half of it.
    config = tf.ConfigProto(allow_soft_placement=True, log_device_placement=True)
    config.gpu_options.allow_growth = True
    config.gpu_options.per_process_gpu_memory_fraction = 0.5
    with tf.Session(config=config) as sess:
        sess.run(weights.initializer)
        print("far_away:", sess.run(far_away, feeds))

    with tf.Session() as sess:
        try:
            sess.run(far_away, {y: [[3.0, 8.0]]})
        except tf.errors.InvalidArgumentError as error:
            print("without soft placement:", error.message)


if __name__ == "__main__":
    main()
