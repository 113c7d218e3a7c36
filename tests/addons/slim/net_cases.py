"""What is observed of slim's networks. Record it with TensorFlow 1.15.5, by running this file."""

import hashlib
import json
from pathlib import Path

import numpy as np

RECORD = Path(__file__).resolve().parents[2] / "golden" / "addons" / "nets.json"
NARROW = {"is_training": False, "min_depth": 6, "depth_multiplier": 0.05}


def _small_resnet(version, **options):
    def build(module, images):
        block = getattr(module, f"resnet_v{version}_block")
        blocks = [block("one", 2, 2, 2), block("two", 3, 2, 2), block("three", 2, 1, 1)]
        return getattr(module, f"resnet_v{version}")(images, blocks, 4, **options)

    return build


def _usual(name, **options):
    return lambda module, images: getattr(module, name)(images, 4, **options)


# The module, its arg_scope, the network, the images' size, and whether it is small enough to run.
CASES = {
    "alexnet": ("alexnet", "alexnet_v2_arg_scope", _usual("alexnet_v2"), (224, 224), False),
    "overfeat": ("overfeat", "overfeat_arg_scope", _usual("overfeat"), (231, 231), False),
    "vgg a": ("vgg", "vgg_arg_scope", _usual("vgg_a", is_training=False, spatial_squeeze=False), (256, 256), False),
    "vgg 16": ("vgg", "vgg_arg_scope", _usual("vgg_16"), (224, 224), False),
    "vgg 19": ("vgg", "vgg_arg_scope", _usual("vgg_e", scope="e"), (224, 224), False),
    "inception v1": ("inception", "inception_v1_arg_scope", _usual("inception_v1"), (224, 224), False),
    "inception v2": ("inception", "inception_v2_arg_scope", _usual("inception_v2", is_training=False), (96, 96), False),
    "inception v3": ("inception", "inception_v3_arg_scope", _usual("inception_v3", **NARROW), (107, 139), True),
    "resnet v1 50": ("resnet_v1", "resnet_arg_scope", _usual("resnet_v1_50", is_training=False), (64, 64), False),
    "resnet v2 50": ("resnet_v2", "resnet_arg_scope", _usual("resnet_v2_50", is_training=False), (64, 64), False),
    "resnet v1 small": ("resnet_v1", "resnet_arg_scope", _small_resnet(1), (40, 33), True),
    "resnet v2 dilated": ("resnet_v2", "resnet_arg_scope", _small_resnet(2, output_stride=8), (40, 33), True),
}


def _digest(lines):
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def _node(op):
    """With the window's attrs and the scalar constants, which hold the initializers' scales."""
    attrs = op.node_def.attr
    window = [list(attrs[key].list.i) or attrs[key].s for key in ("ksize", "strides", "padding") if key in attrs]
    numbers = [f"{each:.4g}" for each in attrs["value"].tensor.float_val[:1]] if op.type == "Const" else []
    is_scalar = numbers and op.outputs[0].shape.ndims == 0
    return f"{op.name} {op.type} {[each.name for each in op.inputs]} {window} {numbers if is_scalar else ''}"


def observe(tf, nets, name, digest=_digest):
    """Digests of a network's nodes, variables and end points, and the end points' values from seeded weights."""
    module_name, scope, build, size, is_run = CASES[name]
    module = getattr(nets, module_name)
    with tf.Graph().as_default() as graph, tf.Session() as sess:
        tf.set_random_seed(5)
        images = tf.placeholder(tf.float32, [None, *size, 3])
        with tf.contrib.slim.arg_scope(getattr(module, scope)()):
            _, ends = build(module, images)
        keys = "moving_vars", "regularization_losses", "update_ops", "model_variables"
        seen = {
            "nodes": digest(map(_node, graph.get_operations())),
            "variables": digest(f"{each.name} {each.shape}" for each in tf.global_variables()),
            "ends": digest(f"{key} {each.name} {each.shape}" for key, each in ends.items()),
            "collected": [len(tf.get_collection(key)) for key in keys],
            "values": [],
        }
        if is_run:
            sess.run(tf.global_variables_initializer())
            values = sess.run(ends, {images: np.random.RandomState(0).randn(2, *size, 3)})
            seen["values"] = [float(f"{np.abs(values[key]).sum():.7g}") for key in ends]
        return seen


if __name__ == "__main__":
    import tensorflow
    from tensorflow.contrib.slim import nets

    lines = [f"{json.dumps(name)}: {json.dumps(observe(tensorflow, nets, name))}" for name in CASES]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
