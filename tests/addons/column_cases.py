"""Seeded programs of feature columns, heads and ready-made Estimators.

To record them, run `python -m tests.addons.column_cases` with TensorFlow 1.15.5.
"""

import json
import lzma
import os
import tempfile
from pathlib import Path

import numpy as np

RECORD = Path(__file__).resolve().parents[1] / "golden" / "addons" / "columns.xz"

DENSE = {
    "age": np.array([23, 41, 35, 58], "float32"),
    "size": np.array([[0, 3], [1, 1], [2, 0], [5, 1]], "int32"),
    "town": np.array([[b"ely"], [b""], [b"york"], [b"bath"]], object),
    "street": np.array([b"high", b"low", b"ely", b"high"], object),
    "rooms": np.array([[1, -1], [3, 2], [7, 0], [2, -1]], "int32"),
    "share": np.array([[0.5], [0], [2], [1]], "float32"),
    "weight": np.array([1, 2, 0.5, 3], "float32"),
    "grid": np.arange(24, dtype="float32").reshape(4, 2, 3),
}
PLACES = [[0, 0], [0, 1], [2, 0], [2, 1]]
SPARSE = {
    "words": np.array([b"ely", b"rye", b"bath", b"york"], object),
    "ids": np.array([3, 0, 1, 4], "int64"),
    "counts": np.array([2, 1, 0.5, 3], "float32"),
}


def features(tf):
    """Tensors whose batch size is not known while the graph is built."""
    made = {key: tf.placeholder_with_default(x, (None, *x.shape[1:]), key) for key, x in sorted(DENSE.items())}
    made["any_rank"] = tf.placeholder_with_default(DENSE["age"], None, "any_rank")
    for key, values in sorted(SPARSE.items()):
        shape = tf.placeholder_with_default(tf.constant([4, 2], tf.int64), [2])
        made[key] = tf.SparseTensor(PLACES, values, shape)
    made["tag"] = tf.SparseTensor([[0], [3]], ["a", "b"], tf.placeholder_with_default(tf.constant([4], tf.int64), [1]))
    return made


def vocabulary(folder):
    path = os.path.join(folder, "towns.txt")
    with open(path, "w") as file:
        file.write("york\nely\nbath\n")
    return path


def categorical(fc, folder):
    sizes = fc.bucketized_column(fc.numeric_column("size", 2), [1, 3])
    ids = fc.categorical_column_with_identity("ids", 5)
    return [
        sizes,
        ids,
        fc.categorical_column_with_identity("rooms", 4, default_value=0),
        fc.categorical_column_with_vocabulary_list("street", ["high", "ely"], num_oov_buckets=2),
        fc.categorical_column_with_vocabulary_file("town", vocabulary(folder)),
        fc.categorical_column_with_hash_bucket("tag", 3),
        fc.weighted_categorical_column(fc.categorical_column_with_hash_bucket("words", 3), "counts"),
        fc.weighted_categorical_column(fc.categorical_column_with_vocabulary_list("town", ["ely", "york"]), "share"),
        fc.crossed_column([sizes, "street", fc.crossed_column([ids, "words"], 3)], 7, hash_key=5),
    ]


def numbers(fc):
    return [
        fc.numeric_column("age", normalizer_fn=lambda x: x / 50),
        fc.numeric_column("grid", [2, 3]),
        fc.bucketized_column(fc.numeric_column("size", 2), [1, 3]),
    ]


def integer_words(tf, fc, x, folder):
    columns = [
        fc.categorical_column_with_hash_bucket("rooms", 5, tf.int32),
        fc.categorical_column_with_vocabulary_list("size", [5, 1], default_value=0),
    ]
    return fc.input_layer(x, map(fc.indicator_column, columns))


def embeddings(tf, fc, x, folder):
    columns = [fc.embedding_column(each, 2, "sqrtn") for each in categorical(fc, folder)]
    return fc.input_layer(x, columns), fc.input_layer(x, columns[:1], ["mine"], trainable=False)


def shared(tf, fc, x, folder):
    sources = [fc.categorical_column_with_hash_bucket(key, 5) for key in ("words", "town")]
    columns = fc.shared_embedding_columns(sources, 3, max_norm=0.5)
    variables = {}
    layer = fc.input_layer(x, columns, cols_to_vars=variables)
    return layer, fc.linear_model(x, columns), [variables[each] for each in columns]


def linear(tf, fc, x, folder):
    columns = categorical(fc, folder) + numbers(fc)[:2]
    variables = {}
    with tf.variable_scope("cut", partitioner=tf.fixed_size_partitioner(2)):
        cut = fc.linear_model(x, [fc.embedding_column(columns[1], 2)], 2)
    models = fc.linear_model(x, columns, 2, "mean", cols_to_vars=variables), fc.linear_model(x, columns[:1])
    return cut, models, variables["bias"], variables[columns[1]]


def sequence_columns(fc, sequences):
    words = sequences.sequence_categorical_column_with_vocabulary_list("words", ["ely", "bath", "york"])
    ids = sequences.sequence_categorical_column_with_identity("ids", 5)
    return [fc.embedding_column(words, 2), fc.indicator_column(ids), sequences.sequence_numeric_column("counts")]


def sequences(tf, fc, x, folder):
    contrib = tf.contrib.feature_column
    pairs = contrib.sequence_numeric_column("counts", 2, default_value=-1.0)
    return contrib.sequence_input_layer(x, sequence_columns(fc, contrib)), contrib.sequence_input_layer(x, [pairs])


def layers(tf, fc, x, folder):
    columns = numbers(fc) + [fc.embedding_column(each, 2) for each in categorical(fc, folder)[:2]]
    layer = tf.keras.layers.DenseFeatures(columns)
    steps = tf.keras.experimental.SequenceFeatures(sequence_columns(fc, fc))
    return layer(x), layer(x), layer.trainable_variables, steps(x)


def contrib_ids(layers, folder):
    sizes = layers.bucketized_column(layers.real_valued_column("size", 2), [1, 3])
    ages = layers.bucketized_column(layers.real_valued_column("age"), [30, 50])
    ids = layers.sparse_column_with_integerized_feature("ids", 4, "sqrtn")
    words = layers.sparse_column_with_hash_bucket("words", 6)
    return [
        layers.sparse_column_with_keys("street", ["high", "ely"]),
        layers.sparse_column_with_vocabulary_file("town", vocabulary(folder), 1, 3),
        layers.weighted_sparse_column(ids, "counts"),
        ids,
        words,
        layers.crossed_column([words, ages, sizes], 11),
        layers.crossed_column([ids, layers.crossed_column([words, ages], 3)], 7, hash_key=3),
        sizes,
    ]


def contrib_inputs(tf, fc, x, folder):
    layers = tf.contrib.layers
    ids = contrib_ids(layers, folder)
    columns = [layers.embedding_column(each, 2) for each in ids[:-1]] + [ids[-1]]
    columns += [layers.one_hot_column(each) for each in ids[:3]]
    columns += [layers.real_valued_column("age", normalizer=lambda x: x / 50), layers.real_valued_column("grid", 6)]
    columns += layers.shared_embedding_columns([ids[4], layers.sparse_column_with_hash_bucket("town", 6)], 2)
    return layers.input_from_feature_columns(x, columns), fc.input_layer(x, columns[:3] + columns[7:9])


def contrib_sums(tf, fc, x, folder):
    layers = tf.contrib.layers
    ids = contrib_ids(layers, folder)
    keyed = layers.sparse_column_with_hash_bucket("rooms", 9, dtype=tf.int32, hash_keys=[[1, 2], [3, 4]])
    columns = [*ids, keyed, layers.real_valued_column("age")]
    sums, variables, bias = layers.weighted_sum_from_feature_columns(x, columns, 2)
    joint = layers.joint_weighted_sum_from_feature_columns(x, ids[4:7], 2)
    return sums, variables[ids[0]], bias, joint, fc.linear_model(x, ids[3:6])


def contrib_sequences(tf, fc, x, folder):
    layers = tf.contrib.layers
    ids = contrib_ids(layers, folder)
    columns = [layers.embedding_column(ids[2], 2), layers.one_hot_column(ids[4]), layers.real_valued_column("size")]
    return layers.sequence_input_from_feature_columns(x, columns)


def parsed(tf, fc, x, folder):
    layers = tf.contrib.layers
    example = tf.train.Example()
    example.features.feature["words"].bytes_list.value.extend([b"ely", b"rye"])
    example.features.feature["label"].int64_list.value.append(1)
    batch = tf.placeholder_with_default([example.SerializeToString()] * 2, [None])
    words = fc.categorical_column_with_hash_bucket("words", 3)
    columns = [fc.numeric_column("grid", [2, 1], [[1], [2]]), fc.indicator_column(words)]
    spec = tf.estimator.classifier_parse_example_spec(columns, "label", weight_column=fc.numeric_column("w", 1, 2))
    raw = tf.parse_example(batch, spec)
    old = [
        layers.real_valued_column("a", 2, 3),
        layers.one_hot_column(layers.sparse_column_with_keys("words", ["rye"])),
    ]
    transformed = layers.parse_feature_columns_from_examples(batch, old)
    return fc.input_layer(raw, columns), raw["label"], raw["w"], layers.input_from_feature_columns(transformed, old)


COLUMN_CASES = {
    "numbers": lambda tf, fc, x, folder: fc.input_layer(x, [*numbers(fc), fc.numeric_column("any_rank")]),
    "indicators": lambda tf, fc, x, folder: fc.input_layer(x, map(fc.indicator_column, categorical(fc, folder))),
    **{case.__name__: case for case in (integer_words, embeddings, shared, linear, sequences, layers, parsed)},
    **{case.__name__: case for case in (contrib_inputs, contrib_sums, contrib_sequences)},
}


def plain(value):
    """Nested results as JSON has them."""
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, (np.ndarray, np.generic)):
        return plain(value.tolist())
    if isinstance(value, (list, tuple)):
        return [plain(each) for each in value]
    return value.decode() if isinstance(value, bytes) else value


def observe_columns(tf, name, folder):
    with tf.Graph().as_default() as graph:
        tf.set_random_seed(7)
        results = COLUMN_CASES[name](tf, tf.feature_column, features(tf), folder)
        keys = sorted(key for key in graph.get_all_collection_keys() if isinstance(key, str) and "context" not in key)
        seen = {
            "nodes": [[op.name, op.type] for op in graph.get_operations()],
            "collections": {
                key: [x.name for x in graph.get_collection(key)] for key in keys if graph.get_collection(key)
            },
            "shapes": [x.shape.as_list() for x in tf.nest.flatten(results)],
        }
        with tf.Session() as sess:
            sess.run([tf.global_variables_initializer(), tf.tables_initializer()])
            for variable in tf.global_variables():  # zeros would hide a wrong id
                value = sess.run(variable)
                variable.load(value + np.cos(np.arange(value.size)).reshape(value.shape), sess)
            return {**seen, "values": plain(sess.run(results))}


def signature_of(output):
    tensors = getattr(output, "outputs", None) or {key: x for key, x in vars(output).items() if x is not None}
    return {key.lstrip("_"): x for key, x in tensors.items()}


def multi_label(tf, heads):
    head = heads.multi_label_head(3, "weight", [0.4], ["a", "b", "c"], classes_for_class_based_metrics=["b"])
    return head, tf.SparseTensor(PLACES, ["a", "c", "b", "c"], [4, 2])


def two_heads(tf, heads):
    both = [heads.multi_class_head(3, name="kind"), heads.regression_head("weight", name="cost")]
    return heads.multi_head(both, [1.0, 0.5]), {"kind": np.array([0, 2, 1, 1]), "cost": DENSE["share"]}


def absolute_error(labels, logits, features):
    return abs(labels - logits) * features["share"]


HEAD_CASES = {
    "binary": lambda tf, heads: (heads.binary_classification_head("weight", [0.6]), np.array([0, 1, 1, 0])),
    "named classes": lambda tf, heads: (
        heads.multi_class_head(3, "weight", ["ely", "high", "low"], "weighted_mean", name="street"),
        DENSE["street"],
    ),
    "multi-hot": lambda tf, heads: (
        heads.multi_label_head(2, classes_for_class_based_metrics=[1]),
        np.array([[0, 1], [1, 1], [0, 0], [1, 0]]),
    ),
    "sparse labels": multi_label,
    "own loss": lambda tf, heads: (
        heads.regression_head(tf.feature_column.numeric_column("size", 2), 2, "weighted_sum", absolute_error, tf.tanh),
        DENSE["rooms"],
    ),
    "poisson": lambda tf, heads: (heads.poisson_regression_head(), DENSE["weight"]),
    "logistic": lambda tf, heads: (heads.logistic_regression_head("weight"), DENSE["share"] / 2),
    "two heads": two_heads,
}


def observe_head(tf, name, folder):
    seen = {}
    for mode in ("infer", "eval", "train"):
        with tf.Graph().as_default():
            head, labels = HEAD_CASES[name](tf, tf.contrib.estimator)
            start = np.sin(np.arange(4.0 * head.logits_dimension)).reshape(4, -1)
            logits = tf.Variable(start, dtype=tf.float32)
            extra = {} if name == "two heads" else {"regularization_losses": [tf.nn.l2_loss(logits)]}
            optimizer = tf.train.GradientDescentOptimizer(0.5)
            spec = head.create_estimator_spec(features(tf), mode, 1.0 * logits, labels, optimizer, **extra)
            summaries = tf.get_collection("summaries")
            with tf.Session() as sess:
                sess.run([logits.initializer, tf.local_variables_initializer(), tf.tables_initializer()])
                if mode == "infer":
                    signatures = {key: signature_of(output) for key, output in spec.export_outputs.items()}
                    seen[mode] = sess.run([spec.predictions, signatures])
                elif mode == "eval":
                    sess.run([update for _, update in spec.eval_metric_ops.values()])
                    seen[mode] = sess.run([spec.loss, {key: pair[0] for key, pair in spec.eval_metric_ops.items()}])
                else:
                    shown = [tf.Summary.FromString(each).value[0] for each in sess.run(summaries)]
                    sess.run(spec.train_op)
                    seen[mode] = [{each.tag: each.simple_value for each in shown}, sess.run(logits)]
    return plain(seen)


def wide(fc):
    rooms = fc.categorical_column_with_identity("rooms", 4, default_value=0)
    return [rooms, fc.crossed_column([rooms, "street"], 5), numbers(fc)[0]]


def deep(fc):
    return [fc.embedding_column(fc.categorical_column_with_hash_bucket("street", 5), 2), numbers(fc)[0]]


def deep_shared(fc):
    return fc.shared_embedding_columns(
        [fc.categorical_column_with_hash_bucket(key, 5) for key in ("street", "town")], 2
    )


BINARY = np.array([0, 1, 1, 0])
CLASSES = np.array([0, 2, 1, 2])
# Each makes an Estimator from `tf`, `tf.feature_column` and a RunConfig, and has labels.
ESTIMATOR_CASES = {
    "linear classifier": (
        lambda tf, fc, config: tf.estimator.LinearClassifier(wide(fc), weight_column="weight", config=config),
        BINARY,
    ),
    "dnn classifier": (
        lambda tf, fc, config: tf.estimator.DNNClassifier(
            [4, 3], deep(fc), None, 3, None, ["ely", "high", "low"], dropout=0.25, batch_norm=True, config=config
        ),
        DENSE["street"],
    ),
    "combined regressor": (
        lambda tf, fc, config: tf.estimator.DNNLinearCombinedRegressor(
            None, wide(fc), "Ftrl", deep(fc), "Adam", [3], label_dimension=2, config=config
        ),
        DENSE["size"],
    ),
    "combined classifier of shared embeddings": (
        lambda tf, fc, config: tf.estimator.DNNLinearCombinedClassifier(
            None, deep_shared(fc), dnn_feature_columns=deep_shared(fc), dnn_hidden_units=[3], n_classes=3, config=config
        ),
        CLASSES,
    ),
    "dnn regressor in parts": (
        lambda tf, fc, config: tf.estimator.DNNRegressor(
            [2], deep(fc), optimizer="Adam", input_layer_partitioner=tf.fixed_size_partitioner(2), config=config
        ),
        DENSE["weight"],
    ),
    "dnn of contrib's columns": (
        lambda tf, fc, config: tf.estimator.DNNEstimator(
            tf.contrib.estimator.poisson_regression_head(),
            [2],
            [tf.contrib.layers.embedding_column(tf.contrib.layers.sparse_column_with_hash_bucket("street", 5), 2)],
            optimizer=lambda: tf.train.MomentumOptimizer(0.1, 0.9),
            config=config,
        ),
        DENSE["weight"],
    ),
    "baseline classifier": (
        lambda tf, fc, config: tf.estimator.BaselineClassifier(n_classes=3, weight_column="weight", config=config),
        CLASSES,
    ),
}


def observe_estimator(tf, name, folder):
    make, labels = ESTIMATOR_CASES[name]

    def batches():
        return tf.data.Dataset.from_tensor_slices((DENSE, labels)).batch(3)

    def placeholders():
        inputs = {
            key: tf.placeholder(x.dtype, (None, *x.shape[1:]), key) for key, x in DENSE.items() if x.dtype != object
        }
        serialized = tf.placeholder(tf.string, [None], "serialized")
        texts = tf.parse_example(serialized, {key: tf.VarLenFeature(tf.string) for key in ("street", "town")})
        return tf.estimator.export.ServingInputReceiver({**inputs, **texts}, serialized)

    estimator = make(tf, tf.feature_column, tf.estimator.RunConfig(folder, tf_random_seed=3))
    estimator.train(lambda: batches().repeat(), steps=4)
    with tf.Session(graph=tf.Graph()) as sess:
        exported = tf.saved_model.load(sess, ["serve"], estimator.export_saved_model(folder + "/out", placeholders))
    events = [each for path in Path(folder).glob("events.*") for each in tf.train.summary_iterator(str(path))]
    names = estimator.get_variable_names()
    # Each slot of a variable in parts is saved under a name of its own, as a slice that cannot be read alone.
    whole = [key for key in names if "in parts" not in name or "embedding_weights/" not in key]
    return plain(
        {
            "names": names,
            "metrics": estimator.evaluate(batches),
            "predictions": next(estimator.predict(batches)),
            "variables": {key: estimator.get_variable_value(key) for key in whole},
            "summaries": sorted({value.tag for event in events for value in event.summary.value}),
            "signatures": {
                key: [each.method_name, {name: [x.dtype, len(x.tensor_shape.dim)] for name, x in each.outputs.items()}]
                for key, each in exported.signature_def.items()
            },
        }
    )


def learned_deep(layers):
    street = layers.embedding_column(layers.sparse_column_with_hash_bucket("street", 5), 2)
    return [street, layers.real_valued_column("size", 2)]


def learned_wide(layers):
    return [layers.sparse_column_with_keys("street", ["high", "low"]), layers.real_valued_column("share")]


def learned_combined(learn, layers, config):
    deep = learned_deep(layers)
    return learn.DNNLinearCombinedClassifier(
        weight_column_name="weight",
        linear_feature_columns=learned_wide(layers),
        dnn_feature_columns=deep,
        dnn_hidden_units=[3],
        gradient_clip_norm=0.5,
        config=config,
        embedding_lr_multipliers={deep[0]: 3.0},
        fix_global_step_increment_bug=True,
    )


# Each makes an Estimator from `contrib.learn`, `contrib.layers` and a RunConfig. Its features are a dict or an array.
LEARN_CASES = {
    "learn dnn": (
        lambda learn, layers, config: learn.DNNClassifier(
            [4, 3], learn.infer_real_valued_columns_from_input(DENSE["grid"] / 9), None, 3, dropout=0.25, config=config
        ),
        DENSE["grid"] / 9,
        CLASSES,
    ),
    "learn linear": (
        lambda learn, layers, config: learn.LinearRegressor([layers.real_valued_column("", 2)], config=config),
        DENSE["size"].astype("float64"),
        DENSE["weight"],
    ),
    "learn combined": (learned_combined, DENSE, BINARY[:, None]),
}


def observe_learn(tf, name, folder):
    make, x, y = LEARN_CASES[name]
    estimator = make(
        tf.contrib.learn, tf.contrib.layers, tf.contrib.learn.RunConfig(model_dir=folder, tf_random_seed=3)
    )
    if isinstance(x, dict):

        def input_fn():
            return {key: tf.constant(x[key]) for key in sorted(x)}, tf.constant(y)

        results = estimator.fit(input_fn=input_fn, steps=3).evaluate(input_fn=input_fn, steps=1)
        predictions = estimator.predict_proba(input_fn=input_fn, as_iterable=False)
    else:
        results = estimator.fit(x, y, steps=3).evaluate(x, y)
        predictions = list(estimator.predict(x))
    variables = {key: estimator.get_variable_value(key) for key in estimator.get_variable_names()}
    return plain({"metrics": results, "predictions": predictions, "variables": variables})


def record():
    import tensorflow

    seen = {}
    kinds = COLUMN_CASES, HEAD_CASES, ESTIMATOR_CASES, LEARN_CASES
    for cases, observe in zip(kinds, (observe_columns, observe_head, observe_estimator, observe_learn)):  # noqa: B905
        for name in cases:
            with tempfile.TemporaryDirectory() as folder:
                seen[name] = observe(tensorflow, name, folder)
    RECORD.write_bytes(lzma.compress(json.dumps(seen, sort_keys=True).encode()))


if __name__ == "__main__":
    record()
