"""What `contrib.framework` has beyond slim's variables and scopes."""

import numpy as np
import pytest

import gpugraph as tf
from tests.networks.building import run, unknown

framework = tf.contrib.framework


@pytest.fixture
def files(tmp_path):
    """A checkpoint with a matrix for the rows a, b, c and the columns x, y; and vocabularies."""
    with tf.Graph().as_default(), tf.Session() as sess:
        sess.run(tf.Variable([[1.0, 2], [3, 4], [5, 6]], name="old").initializer)
        paths = {"checkpoint": tf.train.Saver().save(sess, str(tmp_path / "model"))}
    for words in ("abc", "cda", "xy", "yz"):
        (tmp_path / words).write_text("\n".join(words) + "\n")
        paths[words] = str(tmp_path / words)
    return paths


@pytest.mark.parametrize(("parts", "rows_in_memory"), [(1, -1), (2, 2), (4, 1)])
def test_a_matrix_follows_its_words(files, parts, rows_in_memory):
    vocabularies = [files[each] for each in ("abc", "cda", "xy", "yz")]
    start = framework.load_and_remap_matrix_initializer(
        files["checkpoint"], "old", 3, 2, -1, *vocabularies, 1, 1, lambda shape: tf.fill(shape, 9.0), rows_in_memory
    )
    matrix = tf.get_variable("new", [4, 3], initializer=start, partitioner=tf.fixed_size_partitioner(parts))
    assert run(tf.identity(matrix)).tolist() == [[6, 9, 9], [9, 9, 9], [2, 9, 9], [9, 9, 9]]


def test_embeddings_of_part_of_the_old_vocabulary(files):
    start = framework.load_embedding_initializer(
        files["checkpoint"], "old", 3, 2, files["abc"], files["cda"], 2, initializer=tf.zeros_initializer()
    )
    assert run(start([3, 2])).tolist() == [[0, 0], [0, 0], [1, 2]]
    with pytest.raises(ValueError, match="make a matrix of"):
        start([4, 2])


@pytest.mark.parametrize(
    ("name", "rows", "columns", "error", "message"),
    [
        ("old", 4, 2, tf.errors.InvalidArgumentError, "it has only 3"),
        ("old", 3, 3, tf.errors.InvalidArgumentError, "cannot fill"),
        ("other", 3, 2, tf.errors.NotFoundError, "other not found"),
    ],
)
def test_a_remapping_that_does_not_fit_is_refused(files, name, rows, columns, error, message):
    start = framework.load_embedding_initializer(files["checkpoint"], name, rows, columns, files["abc"], files["cda"])
    with pytest.raises(error, match=message):
        run(start([rows, columns]))


def test_a_variable_is_zeroed_only_once():
    zeroed = framework.zero_initializer(tf.Variable([1.0, 2.0]))
    with tf.Session() as sess:
        assert sess.run(zeroed).tolist() == [0, 0]
        with pytest.raises(tf.errors.InvalidArgumentError, match="already initialized"):
            sess.run(zeroed)


def test_shapes_are_checked_early_or_late():
    with pytest.raises(ValueError, match="not compatible"):
        framework.with_shape([3], unknown(2))
    x, y = unknown(), unknown()
    for checked in (framework.with_shape([2], x), framework.with_same_shape(y, x)):
        assert run(checked, {x: [1, 2], y: [0, 0]}).tolist() == [1, 2]
        with pytest.raises(tf.errors.InvalidArgumentError):
            run(checked, {x: [1], y: [0, 0]})


def test_smart_case_builds_only_what_may_run():
    flag = tf.placeholder(tf.bool, [])
    pairs = [(False, pytest.fail), (flag, lambda: tf.constant(1)), (tf.constant(True), lambda: tf.constant(2))]
    result = framework.smart_case(pairs, pytest.fail)
    assert [run(result, {flag: each}) for each in (True, False)] == [1, 2]


def test_py_func_takes_and_gives_nests():
    def both(pair, scale):
        return {"sum": pair[0] + pair[1], "scaled": pair[0] * scale}

    types = {"sum": tf.float32, "scaled": tf.float32}
    results = framework.py_func(both, [(tf.constant(2.0), 3.0)], {"scale": 4.0}, types, {"sum": [], "scaled": []})
    assert (results["sum"].shape, run(results)) == ([], {"sum": 5, "scaled": 8})


def test_a_bounded_spec():
    spec = framework.BoundedTensorSpec([2], tf.int32, 0, [1, 5])
    assert spec == framework.BoundedTensorSpec.from_spec(spec) != framework.BoundedTensorSpec([2], tf.int32, 0, 5)
    assert framework.BoundedTensorSpec.from_spec(tf.TensorSpec([], tf.uint8)).maximum == 255
    with pytest.raises(ValueError, match="minimum is not compatible"):
        framework.BoundedTensorSpec([2], tf.int32, [0, 0, 0], 1)


def test_nodes_are_fused():
    x = tf.placeholder(tf.float32, name="x")
    tf.negative(tf.exp(tf.abs(x), name="out"), name="after")
    assert framework.get_placeholders(x.graph) == [x]
    fused = framework.fuse_op(x.graph.as_graph_def(), ["x"], ["out"], [1], False, "both", "Mine")
    assert [(node.name, node.op, *node.input) for node in fused.node] == [
        ("x", "Placeholder"),
        ("both", "Mine", "x"),
        ("out", "Identity", "both"),
        ("after", "Neg", "out"),
    ]


def test_variables_go_to_the_servers_in_turn():
    chooser = framework.VariableDeviceChooser(2, replica=1)
    assert [chooser(None) for _ in range(3)] == [f"/job:ps/replica:1/task:{task}/device:CPU:0" for task in (0, 1, 0)]
    assert framework.VariableDeviceChooser()(None) == "/device:CPU:0"


def test_an_orthogonal_kernel_keeps_the_norm():
    kernel = run(framework.convolutional_orthogonal_2d(seed=1)([3, 3, 2, 4]))
    spectrum = np.fft.fft2(kernel, (5, 5), (0, 1))
    np.testing.assert_allclose(np.linalg.svd(spectrum, compute_uv=False), 1, atol=1e-5)
