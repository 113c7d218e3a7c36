"""Two batches through each metric class of `tf.keras`. Under TensorFlow 1.15.5, it prints keras_metrics.json."""

import json

SCORES = [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]
DENSE = """
    Accuracy BinaryAccuracy BinaryCrossentropy CategoricalAccuracy CategoricalCrossentropy CategoricalHinge Hinge
    KLDivergence LogCoshError MeanAbsoluteError MeanAbsolutePercentageError MeanSquaredError MeanSquaredLogarithmicError
    Poisson RootMeanSquaredError SquaredHinge TopKCategoricalAccuracy"""
SPARSE = "SparseCategoricalAccuracy SparseCategoricalCrossentropy SparseTopKCategoricalAccuracy"
CASES = {
    **dict.fromkeys(DENSE.split(), ([[1, 0, 0], [0, 1, 0]], [SCORES[0], [0.0, 0.4, 0.6]])),
    **dict.fromkeys(SPARSE.split(), ([[0], [1]], SCORES)),
    **dict.fromkeys(["Mean", "Sum"], (SCORES,)),
}


def outcome(tf, name):
    """The variables' names, the config, and the result after a plain batch and a weighted one."""
    with tf.Graph().as_default(), tf.Session() as sess:
        metric = getattr(tf.keras.metrics, name)(*[1] * ("TopK" in name))
        batch = [tf.constant(each) for each in CASES[name]]
        sess.run(tf.variables_initializer(metric.variables))
        sess.run(metric.update_state(*batch))
        result = float(sess.run(metric(*batch, sample_weight=tf.constant([3.0, 1.0]))))
        return {"names": [each.name for each in metric.variables], "config": metric.get_config(), "result": result}


if __name__ == "__main__":
    import tensorflow

    lines = [f"{json.dumps(name)}: {json.dumps(outcome(tensorflow, name))}" for name in CASES]
    print("{\n" + ",\n".join(lines) + "\n}")
