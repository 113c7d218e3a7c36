"""Three steps of each optimizer of `tf.keras`. Under TensorFlow 1.15.5, this program prints keras_optimizers.json."""

import json

CASES = {
    "sgd": lambda m: m.SGD(lr=0.1, decay=0.5, clipnorm=1.0),
    "momentum": lambda m: m.SGD(m.schedules.ExponentialDecay(0.1, 2, 0.5), 0.5),
    "nesterov": lambda m: m.SGD(m.schedules.PiecewiseConstantDecay([1], [0.1, 0.05]), 0.5, True),
    "rmsprop": lambda m: m.RMSprop(m.schedules.PolynomialDecay(0.1, 4), epsilon=0.1, centered=True),
    "rmsprop with momentum": lambda m: m.RMSprop(0.1, momentum=0.5, epsilon=0.1, centered=True),
    "adagrad": lambda m: m.Adagrad(0.1, epsilon=0.1),
    "adadelta": lambda m: m.Adadelta(m.schedules.InverseTimeDecay(1.0, 1, 0.5), epsilon=0.01),
    "adam": lambda m: m.get("Adam"),
    "amsgrad": lambda m: m.Adam(0.5, beta_2=0.5, epsilon=0.1, amsgrad=True),
    "adamax": lambda m: m.Adamax(0.1, epsilon=0.1),
    "nadam": lambda m: m.Nadam(0.1, epsilon=0.1),
    "ftrl": lambda m: m.Ftrl(0.5, -0.5, 0.1, 0.1, 0.2, l2_shrinkage_regularization_strength=0.1),
}


def outcome(tf, name):
    """The variables' names, the config, and the values of a dense and a sparse variable."""
    with tf.Graph().as_default(), tf.Session() as sess:
        module = tf.keras.optimizers
        optimizer = module.deserialize(module.serialize(CASES[name](module)))
        config = optimizer.get_config()
        dense, sparse = (tf.Variable([1.0, -2.0, 3.0], name=each, use_resource=True) for each in ("dense", "sparse"))
        rows = tf.placeholder(tf.int32, [None])
        step = optimizer.minimize(
            lambda: tf.reduce_sum(dense**2) + tf.reduce_sum(tf.gather(sparse, rows) ** 2), [dense, sparse]
        )
        sess.run(tf.global_variables_initializer())
        for each in ([0, 0, 1], [1], [2, 0]):
            sess.run(step, {rows: each})
        names = [[each.name for each in found] for found in (tf.global_variables(), optimizer.weights)]
        return {"names": names, "config": config, "values": [each.tolist() for each in sess.run([dense, sparse])]}


if __name__ == "__main__":
    import tensorflow

    print("{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(outcome(tensorflow, name))}" for name in CASES) + "\n}")
