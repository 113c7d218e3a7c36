"""Short training programs, whose nodes and values are compared with TensorFlow's. This file also runs under Python 3.7.

Record them with `../tf1/bin/python -m tests.training.optimizer_cases [PATTERN ...]`.
"""

import json
import lzma
import re
import sys
from pathlib import Path

import numpy as np

from tests.op_table.graphs import node_line

RECORD = Path(__file__).resolve().parents[1] / "golden" / "optimizer_cases.xz"
START = [[0.5, -0.01], [2.0, -1.5], [0.25, 1.0]]
GRADIENTS = np.random.RandomState(0).standard_normal((4, 3, 2)).round(2)
CASES = {}


def stepped(make, resource, sparse):
    def build(tf, values):
        var = tf.Variable(START, use_resource=resource, name="w")
        step = tf.Variable(1, False, dtype=tf.int64, use_resource=resource, name="step")
        grad = tf.IndexedSlices(values, tf.constant([2, 0, 2], name="rows"), tf.constant([3, 2])) if sparse else values
        return make(tf, tf.contrib.opt, step).apply_gradients([(grad, var)], step)

    return build


def sgd(tf):
    return tf.train.GradientDescentOptimizer(0.1)


def momentum(tf):
    return tf.train.MomentumOptimizer(0.1, 0.9)


def scaled(tf, scale):
    return tf.train.experimental.MixedPrecisionLossScaleOptimizer(momentum(tf), scale)


def managed(tf, manager, *arguments):
    older = tf.contrib.mixed_precision
    return older.LossScaleOptimizer(momentum(tf), getattr(older, manager)(*arguments))


OPTIMIZERS = {
    "GradientDescent": lambda tf, opt, step: sgd(tf),
    "Adam": lambda tf, opt, step: tf.train.AdamOptimizer(0.1),
    "AdagradDA": lambda tf, opt, step: tf.train.AdagradDAOptimizer(0.1, step, 0.2, 0.1, 0.3),
    "AdaMax": lambda tf, opt, step: opt.AdaMaxOptimizer(0.1),
    "AdamGS": lambda tf, opt, step: opt.AdamGSOptimizer(step, 0.1),
    "AdamW": lambda tf, opt, step: opt.AdamWOptimizer(0.05, 0.1),
    "MomentumW": lambda tf, opt, step: opt.MomentumWOptimizer(0.05, 0.1, 0.9),
    "extended": lambda tf, opt, step: opt.extend_with_decoupled_weight_decay(tf.train.AdagradOptimizer)(
        0.05, learning_rate=0.1
    ),
    "LazyAdam": lambda tf, opt, step: opt.LazyAdamOptimizer(0.1),
    "LazyAdamGS": lambda tf, opt, step: opt.LazyAdamGSOptimizer(step, 0.1),
    "Nadam": lambda tf, opt, step: opt.NadamOptimizer(0.1),
    "AddSign": lambda tf, opt, step: opt.AddSignOptimizer(0.1, 1.5),
    "PowerSign": lambda tf, opt, step: opt.PowerSignOptimizer(0.1, 3.0),
    "AddSign, decaying": lambda tf, opt, step: opt.AddSignOptimizer(sign_decay_fn=lambda n: 1 / tf.to_float(n)),
    "LARS": lambda tf, opt, step: opt.LARSOptimizer(0.5, weight_decay=0.1, eeta=0.2),
    "LARS, skipping": lambda tf, opt, step: opt.LARSOptimizer(0.5, skip_list=["w"], use_nesterov=True),
    "RegAdagrad": lambda tf, opt, step: opt.RegAdagradOptimizer(0.1),
    "MovingAverage": lambda tf, opt, step: opt.MovingAverageOptimizer(momentum(tf), 0.5),
    "VariableClipping": lambda tf, opt, step: opt.VariableClippingOptimizer(
        sgd(tf), {tf.global_variables()[0]: [1]}, 1.0
    ),
    "Multitask": lambda tf, opt, step: opt.MultitaskOptimizerWrapper(momentum(tf)),
    "Shampoo": lambda tf, opt, step: opt.ShampooOptimizer(step, epsilon=0.1),
    "Shampoo, decaying": lambda tf, opt, step: opt.ShampooOptimizer(step, 768, 0.9, 0.1, 0.8, 0.5, 0.3, epsilon=0.1),
    "Shampoo, diagonal": lambda tf, opt, step: opt.ShampooOptimizer(step, 2, mat_gbar_decay=0.8, epsilon=0.1),
    "Shampoo, iterative": lambda tf, opt, step: opt.ShampooOptimizer(step, epsilon=0.1, use_iterative_root=True),
    "Shampoo, seldom": lambda tf, opt, step: opt.ShampooOptimizer(
        step, svd_interval=2, precond_update_interval=2, epsilon=0.1
    ),
    "GGT": lambda tf, opt, step: opt.GGTOptimizer(0.1, window=3),
    "fixed loss scale": lambda tf, opt, step: scaled(tf, 8),
    "dynamic loss scale": lambda tf, opt, step: scaled(tf, tf.train.experimental.DynamicLossScale(4, 2)),
}
for name, make in OPTIMIZERS.items():
    for kind, resource in {"": False, ", resource": True}.items():
        CASES[name + kind] = stepped(make, resource, False)
        CASES[name + kind + ", sparse"] = stepped(make, resource, True)


def second_network(make, resource=False, **saving):
    """A seeded network that is built after another's optimizer and Saver."""

    def build(tf, values):
        tf.set_random_seed(1)
        with tf.variable_scope("first", use_resource=resource):
            table = tf.get_variable("table", [4, 2])
            loss = tf.reduce_sum(tf.layers.dense(tf.gather(table, [1, 3, 1]) * values, 2) ** 2)
        step = make(tf).minimize(loss, tf.train.get_or_create_global_step())
        with tf.control_dependencies([step]):
            step = tf.train.ExponentialMovingAverage(0.5).apply()
        tf.train.Saver(**saving)
        tf.get_variable("second", [3])
        return step

    return build


def adam(tf):
    return tf.train.AdamOptimizer(0.1)


CASES["second network"] = second_network(adam)
CASES["second network, resource"] = second_network(adam, True)
CASES["second network, sharded"] = second_network(sgd, sharded=True, reshape=True)
CASES["second network, sharded resource"] = second_network(sgd, True, sharded=True)
CASES["second network, in sequence"] = second_network(momentum, restore_sequentially=True)
CASES["second network, V1"] = second_network(sgd, write_version=1)
CASES["second network, sharded V1"] = second_network(sgd, write_version=1, sharded=True)
CASES["second network, fixed manager"] = second_network(lambda tf: managed(tf, "FixedLossScaleManager", 8))
CASES["second network, loss scale"] = second_network(lambda tf: scaled(tf, "dynamic"))


def overflowing(tf, values):
    """Gradients that overflow in the first two steps."""
    count = tf.Variable(0, name="count").assign_add(1)
    loss = tf.reduce_sum(tf.Variable(START, name="w") * values) * tf.where(count < 3, np.inf, 1.0)
    return managed(tf, "ExponentialUpdateLossScaleManager", 8, 2).minimize(loss)


CASES["exponential manager"] = overflowing


def scheduled(make, resource=False):
    def build(tf, values):
        step = tf.Variable(0, dtype=tf.int64, name="step", use_resource=resource)
        with tf.control_dependencies([tf.Variable(0.0, name="rate").assign(make(tf.train, step))]):
            return step.assign_add(2)

    return build


CASES["piecewise"] = scheduled(lambda train, step: train.piecewise_constant(step, [1, 3, 5], [1.0, 0.5, 0.2, 0.1]))
CASES["piecewise, resource"] = scheduled(lambda train, step: train.piecewise_constant(step, [3], [1.0, 0.5]), True)
CASES["polynomial"] = scheduled(lambda train, step: train.polynomial_decay(0.1, step, 3, cycle=True))
CASES["restarts"] = scheduled(lambda train, step: train.cosine_decay_restarts(0.1, step, 3, 2.0, 0.5, 0.1))


def train_op(tf, values):
    training = tf.contrib.training
    loss = tf.reduce_sum(tf.Variable(START, name="w") * values)
    return training.create_train_op(loss, sgd(tf), transform_grads_fn=training.clip_gradient_norms_fn(1.0))


CASES["create_train_op"] = train_op


def minimized(make, getter=None):
    """A few steps on a loss, in a model that is built under a custom getter."""

    def build(tf, values):
        custom = getter and getattr(tf.contrib.opt, getter)("")
        step = tf.train.create_global_step()
        with tf.variable_scope("", custom_getter=custom):
            var = tf.get_variable("w", initializer=START)
        return make(tf, tf.contrib.opt, custom).minimize(tf.reduce_sum((var - values) ** 2), step)

    return build


CASES["DropStaleGradient"] = minimized(lambda tf, opt, _: opt.DropStaleGradientOptimizer(sgd(tf), 0))
CASES["ElasticAverage"] = minimized(
    lambda tf, opt, getter: opt.ElasticAverageOptimizer(momentum(tf), 1, getter, 2), "ElasticAverageCustomGetter"
)
CASES["ModelAverage"] = minimized(
    lambda tf, opt, getter: opt.ModelAverageOptimizer(sgd(tf), 1, True, getter, 2), "ModelAverageCustomGetter"
)
CASES["AGN"] = minimized(lambda tf, opt, getter: opt.AGNOptimizer(sgd(tf), 1, getter, 2), "AGNCustomGetter")


def external(tf, values):
    a, b = tf.Variable(START, name="a"), tf.Variable(1.0, name="b")
    tf.contrib.opt.ScipyOptimizerInterface(tf.reduce_sum((a - values) ** 2), equalities=[b * b], inequalities=[-b])
    return a


CASES["external"] = external


def observe(tf, name):
    """The nodes of a case, and its variables after each step."""
    with tf.Graph().as_default() as graph:
        values = tf.placeholder(tf.float32, [3, 2], "grad")
        step = CASES[name](tf, values)
        nodes = [node_line(op) for op in graph.get_operations()]
        variables = {each.op.name: each for each in tf.global_variables() + tf.local_variables()}
        history = {key: [] for key in variables}
        with tf.Session() as session:
            session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
            for gradient in GRADIENTS:
                session.run(step, {values: gradient})
                for key, value in session.run(variables).items():
                    history[key].append(np.round(value.astype(float), 6).tolist())
    return {"nodes": nodes, "values": history}


def read():
    return json.loads(lzma.decompress(RECORD.read_bytes()))


def main():
    import tensorflow as tf

    records = read() if sys.argv[1:] else {}
    for name in filter(re.compile("|".join(sys.argv[1:])).match, CASES):
        try:
            records[name] = observe(tf, name)
        except Exception as error:
            print(f"TensorFlow cannot run {name}: {type(error).__name__}")
    RECORD.write_bytes(lzma.compress(json.dumps(records).encode()))


if __name__ == "__main__":
    main()
