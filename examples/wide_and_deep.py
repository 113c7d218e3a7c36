"""A wide and deep Estimator on California housing: from a CSV file to a SavedModel, which it then serves.

The wide part memorizes a price for each square of the map. The deep part generalizes from the other columns.
The file has the layout of StatLib's cal_housing.data: nine numbers on each line, and no heading.
"""

import argparse
import sys

import numpy as np

import gpugraph as tf

COLUMNS = ["longitude", "latitude", "age", "rooms", "bedrooms", "population", "households", "income", "value"]
FEATURES = COLUMNS[:-1]
DOLLARS = 100_000  # the unit of the labels
TEST_EVERY = 5  # each fifth line is held out
BATCH_SIZE = 128


def input_fn(path, training):
    def is_wanted(number, _):
        return tf.not_equal(tf.equal(number % TEST_EVERY, 0), training)

    def parse(_, lines):
        features = dict(zip(COLUMNS, tf.io.decode_csv(lines, [[0.0]] * len(COLUMNS)), strict=True))
        return features, features.pop("value") / DOLLARS

    lines = tf.data.TextLineDataset(path).filter(lambda line: tf.not_equal(line, "")).enumerate().filter(is_wanted)
    if training:
        lines = lines.cache().shuffle(20_000).repeat()
    return lines.batch(BATCH_SIZE).map(parse)


def feature_columns():
    """The wide columns and the deep ones."""
    fc = tf.feature_column

    def scaled(key, typical):
        return fc.numeric_column(key, normalizer_fn=lambda x: tf.log1p(x) - np.log1p(typical).astype(np.float32))

    def squares(degrees, buckets):
        east = fc.bucketized_column(fc.numeric_column("longitude"), np.arange(-124.5, -114, degrees).tolist())
        north = fc.bucketized_column(fc.numeric_column("latitude"), np.arange(32.5, 42, degrees).tolist())
        return fc.crossed_column([east, north], buckets)

    typical = {"age": 30, "rooms": 2000, "bedrooms": 400, "population": 1200, "households": 400, "income": 3.5}
    deep = [scaled(key, value) for key, value in typical.items()] + [fc.embedding_column(squares(0.5, 1000), 8)]
    return [squares(0.05, 20_000)], deep


def serve(directory, districts):
    """The prices that the SavedModel predicts. It gets serialized Examples, as it would from a server."""
    examples = []
    for district in districts:
        example = tf.train.Example()
        for key, value in zip(FEATURES, district, strict=True):
            example.features.feature[key].float_list.value.append(value)
        examples.append(example.SerializeToString())
    with tf.Session(graph=tf.Graph()) as sess:
        signature = tf.saved_model.load(sess, ["serve"], directory).signature_def["regression"]
        return sess.run(signature.outputs["outputs"].name, {signature.inputs["inputs"].name: examples})[:, 0] * DOLLARS


def read_districts(path):
    """The whole table, so that a bad file is refused before any training."""
    try:
        table = np.loadtxt(path, delimiter=",", ndmin=2, comments=None)
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot read {path}: {error}")
    if table.shape[1] != len(COLUMNS) or len(table) < TEST_EVERY:
        sys.exit(f"Cannot use {path}: it needs {TEST_EVERY} or more lines of {', '.join(COLUMNS)}.")
    if not np.isfinite(table).all() or (table[:, 2:] < 0).any():
        sys.exit(f"Cannot use {path}: all numbers must be finite, and only the coordinates may be negative.")
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", metavar="FILE", required=True, help=f"lines of {', '.join(COLUMNS)}")
    parser.add_argument(
        "--directory", default="wide_and_deep", help="for checkpoints and exports; a run resumes from it"
    )
    parser.add_argument("--steps", type=int, default=2000, help="the step to train up to")
    args = parser.parse_args()
    held_out = read_districts(args.data)[::TEST_EVERY]

    wide, deep = feature_columns()
    estimator = tf.estimator.DNNLinearCombinedRegressor(
        linear_feature_columns=wide,
        linear_optimizer=lambda: tf.train.FtrlOptimizer(0.2),
        dnn_feature_columns=deep,
        dnn_optimizer=lambda: tf.train.AdagradOptimizer(0.05),
        dnn_hidden_units=[64, 32],
        config=tf.estimator.RunConfig(args.directory, tf_random_seed=1),
    )
    estimator.train(lambda: input_fn(args.data, training=True), max_steps=args.steps)
    results = estimator.evaluate(lambda: input_fn(args.data, training=False))
    error = np.sqrt(results["average_loss"]) * DOLLARS
    spread = held_out[:, -1].std()
    print(f"step {results['global_step']}: RMSE {error:.0f} on held-out districts; guessing the mean {spread:.0f}")

    spec = tf.feature_column.make_parse_example_spec(wide + deep)
    receiver = tf.estimator.export.build_parsing_serving_input_receiver_fn(spec)
    directory = estimator.export_saved_model(f"{args.directory}/export", receiver)
    print(f"serving {directory.decode()}")
    for district, price in zip(held_out[:3], serve(directory, held_out[:3, :-1]), strict=True):
        print(f"  at {district[1]:.2f}, {district[0]:.2f}: predicted {price:.0f}, actual {district[-1]:.0f}")


if __name__ == "__main__":
    main()
