"""What the recorded cases do not show: bad input, checkpoints, and the inner interfaces that programs use."""

import collections
import copy
import importlib
import itertools

import numpy as np
import pytest

import gpugraph as tf

fc = tf.feature_column
TOWN = fc.categorical_column_with_hash_bucket("town", 4)
ROOMS = fc.categorical_column_with_identity("rooms", 3)
AGE = fc.numeric_column("age")


def inner(path):
    return importlib.import_module(f"gpugraph.api.python.{path}")


def evaluated(fetches):
    with tf.train.MonitoredSession() as sess:
        return sess.run(fetches)


@pytest.mark.parametrize(
    ("column", "features", "words"),
    [
        (AGE, {"aeg": [1.0]}, "'age' is absent. NumericColumn 'age' needs it.*'aeg'"),
        (fc.indicator_column(fc.crossed_column([ROOMS, "town"], 5)), {"rooms": [1]}, "'town' is absent.*rooms_X_town"),
        (AGE, {"age": ["old"]}, "NumericColumn 'age' needs numbers"),
        (AGE, {"age": 1.0}, "'age' is a scalar"),
        (AGE, {"age": [[1.0, 2.0]]}, "'age' needs 1 values an example, but its feature has 2"),
        (fc.embedding_column(TOWN, 2), {"town": [1]}, "Column 'town' needs strings, but the feature 'town' is int32"),
        (fc.indicator_column(ROOMS), {"rooms": [1.0]}, "Column 'rooms' needs integers.* is float32"),
        (fc.indicator_column(fc.weighted_categorical_column(ROOMS, "w")), {"rooms": [1], "w": [1]}, "'w' is int32"),
        (TOWN, {"town": ["a"]}, "Column 'town' is not. Wrap"),
        (fc.indicator_column(fc.sequence_categorical_column_with_identity("a", 2)), {"a": [[1]]}, "has sequences"),
        ([AGE, fc.numeric_column("b")], {"age": [1.0], "b": [1.0, 2.0]}, "batch size.*'age': 1, 'b': 2"),
        ([AGE, fc.numeric_column("age", 2)], {"age": [1.0]}, "both called 'age'"),
    ],
)
def test_a_feature_that_does_not_suit_its_column_is_named(column, features, words):
    with pytest.raises(ValueError, match=words):
        fc.input_layer(features, column)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: fc.numeric_column("a", 2, [1, 2, 3]), r"'a' must be a number or have the shape \(2,\)"),
        (lambda: fc.bucketized_column(AGE, [2, 1]), "strictly increasing"),
        (lambda: fc.categorical_column_with_vocabulary_list("a", "xyx"), r"more than once: \['x'\]"),
        (lambda: fc.categorical_column_with_vocabulary_list("a", "xy", None, 0, 1), "not to both"),
        (lambda: fc.categorical_column_with_vocabulary_file("a", "nowhere"), "no file nowhere"),
        (lambda: fc.crossed_column([TOWN, ROOMS], 5), "hash it twice"),
        (lambda: fc.shared_embedding_columns([TOWN, ROOMS], 2), "one kind and size"),
        (lambda: fc.make_parse_example_spec([AGE, fc.numeric_column("age", 2)]), "parses 'age' as"),
        (lambda: tf.estimator.classifier_parse_example_spec([AGE], "age"), "'age' is already in use"),
        (lambda: tf.estimator.LinearClassifier([AGE], label_vocabulary=["a"]), "2 names"),
        (lambda: tf.estimator.DNNLinearCombinedRegressor(dnn_feature_columns=[AGE]), "need dnn_hidden_units"),
    ],
)
def test_bad_arguments_are_refused(make, words):
    with pytest.raises(ValueError, match=words):
        make()


def test_an_id_out_of_range_fails_the_run():
    layer = fc.input_layer({"rooms": tf.placeholder_with_default([3], [None])}, fc.indicator_column(ROOMS))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"column rooms .* an id that is too large"):
        evaluated(layer)


@pytest.mark.parametrize(
    ("options", "labels", "words"),
    [
        ({}, [0, 3], r"outside \[0, 2\]"),
        ({}, [0], "shape of the labels"),
        ({"label_vocabulary": ["a", "b", "c"]}, ["a", "d"], "not in label_vocabulary"),
    ],
)
def test_bad_labels_fail_the_run(options, labels, words):
    head = tf.contrib.estimator.multi_class_head(3, **options)
    loss = head.create_loss({}, "train", tf.zeros([2, 3]), tf.placeholder_with_default(labels, [None]))
    with pytest.raises(tf.errors.InvalidArgumentError, match=words):
        evaluated(loss.training_loss)


def test_an_embedding_starts_from_a_checkpoint(tmp_path):
    table = np.arange(6, dtype="float32").reshape(3, 2)
    with tf.Graph().as_default(), tf.Session() as sess:
        sess.run(tf.Variable(table, name="old").initializer)
        path = tf.train.Saver().save(sess, str(tmp_path / "model"))
    column = fc.embedding_column(ROOMS, 2, ckpt_to_load_from=path, tensor_name_in_ckpt="old")
    with tf.variable_scope("cut", partitioner=tf.fixed_size_partitioner(2)):
        cut = fc.input_layer({"rooms": [2, 0]}, column)
    np.testing.assert_array_equal(evaluated([cut, fc.input_layer({"rooms": [2, 0]}, column)]), [table[[2, 0]]] * 2)


def test_columns_survive_the_copying_of_params():
    columns = [AGE, fc.indicator_column(fc.crossed_column([ROOMS, "town"], 5))]
    assert set(copy.deepcopy(columns)) == set(columns)


def test_a_column_can_be_inspected_and_written_with_the_inner_interface():
    old = inner("feature_column.feature_column")

    class Doubled(old._DenseColumn, collections.namedtuple("Doubled", "key")):
        name = "doubled"
        _parse_example_spec = AGE._parse_example_spec
        _variable_shape = tf.TensorShape([1])

        def _transform_feature(self, inputs):
            return 2 * inputs.get(self.key)

        def _get_dense_tensor(self, inputs, weight_collections=None, trainable=None):
            return inputs.get(self)

    features = {"age": [4.0], "rooms": [2]}
    ids = ROOMS._get_sparse_tensors(old._LazyBuilder(features)).id_tensor.values
    layer = old.InputLayer([Doubled("age"), AGE, fc.embedding_column(ROOMS, 1, initializer=tf.ones_initializer())])
    first, second, ids = evaluated([layer(features), layer(features), ids])
    assert first.tolist() == second.tolist() == [[4, 8, 1]]
    assert ids.tolist() == [2]
    assert len(layer.variables) == 1
    assert isinstance(AGE, old._DenseColumn)
    new = inner("feature_column.feature_column_v2")
    for bases in itertools.permutations([old._DenseColumn, new.DenseColumn]):
        assert not issubclass(type("Both", bases, {}), new.CategoricalColumn)
    assert not isinstance(AGE, old._CategoricalColumn)


def test_contrib_parses_sequences_and_makes_placeholders():
    layers = tf.contrib.layers
    example = tf.train.SequenceExample()
    example.context.feature["age"].float_list.value.append(3)
    for price in (1, 2):
        example.feature_lists.feature_list["price"].feature.add().float_list.value.append(price)
    age, price = layers.infer_real_valued_columns({"age": tf.zeros([5]), "price": tf.zeros([5, 1])})
    context, lists = evaluated(
        layers.parse_feature_columns_from_sequence_examples(example.SerializeToString(), [age], [price])
    )
    assert (context["age"].tolist(), lists["price"].tolist()) == ([3], [[1], [2]])
    inputs = layers.make_place_holder_tensors_for_base_features([age, layers.sparse_column_with_keys("town", ["a"])])
    assert inputs["age"].shape.as_list() == [None, 1]
    assert isinstance(inputs["town"], tf.SparseTensor)


def test_a_list_of_resource_variables_is_read_once_each():
    parts = [tf.Variable([1.0], use_resource=True) for _ in range(2)]
    known = len(tf.get_default_graph().get_operations())
    tf.concat(parts, 0)
    assert [op.type for op in tf.get_default_graph().get_operations()[known:]].count("ReadVariableOp") == 2
