import numpy as np
import pytest

import gpugraph as tf
from gpugraph.framework.dispatch import OVERRIDES, dispatching

ROWS = [[3, 1, 4, 1], [], [5, 9, 2], [6]]


@pytest.fixture(autouse=True)
def session():
    with tf.Graph().as_default(), tf.Session() as session:
        yield session


def test_feeding_and_fetching(session):
    x = tf.ragged.placeholder(tf.int32, 2, [])
    fetched = session.run({"y": x + 1}, {x: tf.ragged.constant_value([[[1], []], [[2, 3]]])})
    assert fetched["y"].to_list() == [[[2], []], [[3, 4]]]
    with pytest.raises(TypeError, match="ragged rank 2"):
        session.run(x, {x: tf.ragged.constant_value(ROWS)})


def test_rows_are_sliced_as_lists_are(session):
    x = tf.ragged.constant(ROWS)
    bounds = [tf.placeholder(tf.int32, []) for _ in range(3)]
    sliced = x[:, slice(*bounds)]
    for key in np.random.default_rng(0).integers(-5, 6, (40, 3)).tolist():
        if key[2]:
            assert session.run(sliced, dict(zip(bounds, key, strict=True))).to_list() == [r[slice(*key)] for r in ROWS]


def test_operands_with_other_rows_are_refused(session):
    x, y = (tf.ragged.placeholder(tf.int32, 1, []) for _ in range(2))
    feeds = {x: tf.ragged.constant_value(ROWS), y: tf.ragged.constant_value(ROWS[::-1])}
    for result in (x + y, tf.add_n([x, y])):
        with pytest.raises(tf.errors.InvalidArgumentError):
            session.run(result.values, feeds)


def test_a_partition_of_unknown_rank_must_be_a_vector(session):
    lengths = tf.placeholder(tf.int64)
    with pytest.raises(tf.errors.InvalidArgumentError):
        session.run(tf.RaggedTensor.from_row_lengths([1, 2], lengths).row_lengths(), {lengths: [[1, 1]]})


def test_batch_gather_needs_indices_for_every_row(session):
    indices = tf.placeholder(tf.int32, [None, 1])
    with pytest.raises(tf.errors.InvalidArgumentError, match="same rows"):
        session.run(tf.batch_gather(tf.ragged.constant(ROWS), indices), {indices: [[0]]})


def test_gradients_reach_the_flat_values(session):
    values = tf.constant([1.0, 2.0, 3.0])
    x = tf.RaggedTensor.from_row_lengths(values, [2, 0, 1])
    y = tf.gather(x * tf.constant([[10.0], [0.0], [100.0]]), [0, 2, 0])[:, -1:].to_tensor()
    assert session.run(tf.convert_to_tensor(tf.gradients(y, values)[0])).tolist() == [0, 20, 100]


def test_branches_and_loops(session):
    x = tf.ragged.constant(ROWS)
    _, grown = tf.while_loop(lambda i, _: i < 2, lambda i, x: (i + 1, tf.concat([x, x[:, :1]], 1)), (0, x))
    chosen = tf.cond(tf.placeholder_with_default(True, []), lambda: grown, lambda: x)
    assert session.run(chosen).to_list() == [row + row[:1] * 2 for row in ROWS]


def test_a_dataset_slices_maps_and_batches_them(session):
    nested = [[row, row[:1]] for row in ROWS]
    dataset = tf.data.Dataset.from_tensor_slices(tf.ragged.constant(nested)).map(lambda x: x[:1]).batch(3)
    batch = tf.data.make_one_shot_iterator(dataset.map(lambda x: x.to_tensor())).get_next()
    assert session.run(batch).tolist() == [[[3, 1, 4, 1]], [[0, 0, 0, 0]], [[5, 9, 2, 0]]]
    dataset = tf.data.Dataset.from_tensor_slices(tf.ragged.constant(ROWS)).map(tf.identity)
    row = tf.data.make_one_shot_iterator(dataset).get_next()
    assert [session.run(row).tolist() for _ in ROWS] == ROWS


def test_a_spec_describes_tensors_and_values():
    spec = tf.RaggedTensorSpec.from_value(tf.ragged.constant(ROWS))
    assert spec == tf.RaggedTensorSpec([4, None], tf.int32)
    assert spec.is_compatible_with(tf.ragged.constant_value(ROWS, np.int32))
    assert not spec.is_compatible_with(tf.TensorSpec([4, None], tf.int32))
    wider = spec.most_specific_compatible_type(tf.RaggedTensorSpec([2, None], tf.int32))
    assert wider == tf.RaggedTensorSpec([None, None], tf.int32)


def test_a_test_case_compares_rows():
    case, x = tf.test.TestCase(), tf.ragged.constant(ROWS)
    case.assertAllEqual(x, ROWS)
    with pytest.raises(AssertionError):
        case.assertAllEqual(x, [[3, 1, 4], [1], [5, 9, 2], [6]])


def test_every_overridden_builder_dispatches():
    tf.ragged.constant(ROWS)
    assert not [builder.__name__ for builder in OVERRIDES if builder.__code__ is not dispatching(len).__code__]
