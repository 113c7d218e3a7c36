import pytest

import gpugraph as tf
from gpugraph.inputs.datasets import constructors as made


def elements(dataset):
    tensor = tf.data.make_one_shot_iterator(dataset).get_next()
    found = []
    with tf.Session() as session, pytest.raises(tf.errors.OutOfRangeError):
        while True:
            found.append(session.run(tensor).tolist())
    return found


def test_the_classes_chain_as_the_methods_do():
    numbers = made.ConcatenateDataset(made.RangeDataset(1, 9), made.TensorDataset(tf.constant(20, tf.int64)))
    odd = made.FilterDataset(made.SkipDataset(numbers, 1), lambda n: tf.equal(n % 2, 1))
    squares = made.ParallelMapDataset(made.RepeatDataset(odd, 2), tf.square, 2)
    batches = made.BatchDataset(made.TakeDataset(squares, 5), 2, True)
    assert elements(made.PrefetchDataset(batches, 1, slack_period=2)) == [[9, 25], [49, 9]]


def test_a_map_that_preserves_cardinality_cannot_end_early():
    def stop():
        raise StopIteration

    def mapped(preserve):
        numbers = made.RangeDataset(3)
        return made.MapDataset(numbers, lambda _: tf.py_func(stop, [], tf.int64), preserve_cardinality=preserve)

    assert elements(mapped(False)) == []
    with pytest.raises(tf.errors.InvalidArgumentError):
        elements(mapped(True))
