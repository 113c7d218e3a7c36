"""Linear regression on California housing, five ways: from the normal equation to mini-batch descent.

The data comes from scikit-learn's download, or with --data from a table in the layout of StatLib's cal_housing.data.
"""

import argparse
import csv
import math
import re
import sys

import numpy as np

import gpugraph as tf

COLUMNS = ["longitude", "latitude", "age", "rooms", "bedrooms", "population", "households", "income", "value"]
LEARNING_RATE = 0.01
STEPS = 1000
BATCH_SIZE, EPOCHS = 100, 10


def linear_model(x, y):
    """The weights, the errors and their mean square."""
    tf.set_random_seed(42)
    theta = tf.Variable(tf.random_uniform([x.shape[1].value, 1], -1.0, 1.0, seed=42), name="theta")
    error = tf.matmul(x, theta) - y
    return theta, error, tf.reduce_mean(tf.square(error), name="mse")


def descend(step, mse):
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for count in range(STEPS):
            if count % 300 == 0:
                print(f"  step {count:4}  MSE {mse.eval():.6f}")
            sess.run(step)
        return mse.eval()


def normal_equation(features, targets):
    x, y = tf.constant(features, tf.float64), tf.constant(targets, tf.float64)
    gram = tf.matmul(x, x, transpose_a=True)
    theta = tf.matmul(tf.matrix_inverse(gram), tf.matmul(x, y, transpose_a=True))
    with tf.Session() as sess:
        return sess.run(tf.reduce_mean(tf.square(tf.matmul(x, theta) - y)))


def descent_by_hand(features, targets):
    x = tf.constant(features)
    theta, error, mse = linear_model(x, targets)
    gradient = 2 / len(features) * tf.matmul(tf.transpose(x), error)
    return descend(tf.assign(theta, theta - LEARNING_RATE * gradient), mse)


def descent_by_autodiff(features, targets):
    theta, _, mse = linear_model(tf.constant(features), targets)
    (gradient,) = tf.gradients(mse, [theta])
    return descend(tf.assign_sub(theta, LEARNING_RATE * gradient), mse)


def descent_by_optimizer(features, targets):
    _, _, mse = linear_model(tf.constant(features), targets)
    return descend(tf.train.GradientDescentOptimizer(LEARNING_RATE).minimize(mse), mse)


def descent_in_mini_batches(features, targets):
    x = tf.placeholder(tf.float32, [None, features.shape[1]], name="x")
    y = tf.placeholder(tf.float32, [None, 1], name="y")
    _, _, mse = linear_model(x, y)
    step = tf.train.GradientDescentOptimizer(LEARNING_RATE).minimize(mse)
    rng = np.random.RandomState(42)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for _ in range(EPOCHS):
            for rows in np.array_split(rng.permutation(len(features)), math.ceil(len(features) / BATCH_SIZE)):
                sess.run(step, {x: features[rows], y: targets[rows]})
        return sess.run(mse, {x: features, y: targets})


def is_number(text):
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def read_table(path):
    """The numbers of a table whose cells are parted by commas, semicolons, tabs or spaces. Headings are skipped."""
    with open(path, encoding="utf-8-sig") as file:
        lines = list(file)
    delimiter = next((mark for mark in ";\t," if 2 * sum(mark in line for line in lines) > len(lines)), " ")
    if delimiter != "," and not any(re.search(r"\d\.\d", line) for line in lines):
        lines = [line.replace(",", ".") for line in lines]  # decimal commas
    rows = []
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        while cells and not cells[-1].strip():
            cells.pop()
        where = f"line {reader.line_num}"
        if not cells:
            continue
        if not rows and re.search("[A-Za-z]", "".join(cells)) and sum(map(is_number, cells)) < 2:
            is_header = len(cells) == len(COLUMNS)
            if is_header and not all(name[:3] in cell.lower() for name, cell in zip(COLUMNS, cells, strict=True)):
                raise ValueError(f"{where} names other columns than {', '.join(COLUMNS)}, in that order")
        elif len(cells) != len(COLUMNS):
            raise ValueError(f"{where} has {len(cells)} columns, not {len(COLUMNS)}: {', '.join(COLUMNS)}")
        else:
            for name, cell in zip(COLUMNS, cells, strict=True):
                if not is_number(cell):
                    raise ValueError(f"{where}: {name} is {cell!r}; write a plain number, such as 1234.5")
            rows.append([float(cell) for cell in cells])
    if len(rows) < len(COLUMNS):
        raise ValueError(f"it has {len(rows)} rows of numbers, and the fit needs {len(COLUMNS)} or more")
    return np.array(rows)


def load_file(path):
    """The features as scikit-learn derives them, and the house values in units of 100,000."""
    longitude, latitude, age, rooms, bedrooms, population, households, income, value = read_table(path).T
    if households.min() <= 0:
        raise ValueError("a district has no households")
    averages = [rooms / households, bedrooms / households, population, population / households]
    features = np.column_stack([income, age, *averages, latitude, longitude])
    if not np.ptp(features, axis=0).all():
        raise ValueError("a feature has one value throughout, so it cannot be standardised")
    return features, value / 100_000


def load_download():
    try:
        from sklearn.datasets import fetch_california_housing
    except ImportError:
        sys.exit("Install scikit-learn to download the data, or pass --data FILE.")
    return fetch_california_housing(return_X_y=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", metavar="FILE", help=f"a table with the columns {', '.join(COLUMNS)}")
    args = parser.parse_args()
    try:
        features, targets = load_file(args.data) if args.data else load_download()
    except UnicodeDecodeError:
        sys.exit(f"Cannot read {args.data}: it is not UTF-8 text. Save it as CSV in UTF-8.")
    except (OSError, ValueError, csv.Error) as error:
        sys.exit(f"Cannot read {args.data or 'the download'}: {error}")

    standardised = (features - features.mean(axis=0)) / features.std(axis=0)
    features = np.column_stack([np.ones(len(features)), standardised]).astype(np.float32)
    targets = targets.reshape(-1, 1).astype(np.float32)

    for method in normal_equation, descent_by_hand, descent_by_autodiff, descent_by_optimizer, descent_in_mini_batches:
        print(method.__name__.replace("_", " ").capitalize())
        with tf.Graph().as_default():
            print(f"  final      MSE {method(features, targets):.6f}")


if __name__ == "__main__":
    main()
