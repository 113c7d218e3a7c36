"""What is observed of a narrow Inception v3. Record it with TensorFlow 1.15.5, by running this file."""

import hashlib
import json
from pathlib import Path

import numpy as np

RECORD = Path(__file__).resolve().parents[2] / "golden" / "addons" / "inception.json"


def _digest(lines):
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def observe(tf, inception):
    """The names of its variables and losses, its end points, and their values from seeded weights."""
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.set_random_seed(5)
        images = tf.placeholder(tf.float32, [None, 107, 139, 3])
        with tf.contrib.slim.arg_scope(inception.inception_v3_arg_scope()):
            _, ends = inception.inception_v3(images, 4, is_training=False, min_depth=6, depth_multiplier=0.05)
        sess.run(tf.global_variables_initializer())
        values = sess.run(ends, {images: np.random.RandomState(0).randn(1, 107, 139, 3)})
        return {
            "variables": _digest(f"{each.name} {each.shape}" for each in tf.global_variables()),
            "collected": [len(tf.get_collection(key)) for key in ("moving_vars", "regularization_losses")],
            "ends": [f"{key} {each.name} {each.shape}" for key, each in ends.items()],
            "values": [float(np.abs(values[key]).sum()) for key in ends],
        }


if __name__ == "__main__":
    import tensorflow
    from tensorflow.contrib.slim.nets import inception

    RECORD.write_text(json.dumps(observe(tensorflow, inception), indent=0) + "\n")
