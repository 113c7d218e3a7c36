import pytest

import gpugraph as tf


@pytest.mark.parametrize(
    ("lookup", "name", "error"),
    [
        ("tensor", "x", ValueError),
        ("tensor", "x:1", KeyError),
        ("tensor", "y:0", KeyError),
        ("tensor", 1, TypeError),
        ("operation", "x:0", ValueError),
        ("operation", "y", KeyError),
    ],
)
def test_failed_lookups(lookup, name, error):
    graph = tf.constant(1, name="x").graph
    with pytest.raises(error):
        getattr(graph, f"get_{lookup}_by_name")(name)


def test_ops_go_into_the_graph_of_their_inputs():
    with tf.Graph().as_default() as other:
        x = tf.constant(1.0)
    assert (x + 1).graph is tf.stack([x, 2.0]).graph is other
    assert not tf.get_default_graph().get_operations()


def test_control_dependencies_nest_and_clear():
    a, b = tf.constant(1), tf.constant(2)
    with tf.control_dependencies([a]), tf.control_dependencies([b.op]):
        both = tf.constant(3)
        follower = tf.identity(both)
        with tf.control_dependencies(None):
            free = tf.constant(4)
    assert [each.op.control_inputs for each in (both, follower, free)] == [[a.op, b.op], [], []]


def test_device_scopes_merge_and_colocation_overrides_them():
    with tf.device("/job:worker/gpu:1"):
        with tf.device("/cpu:0"):
            inner = tf.constant(1)
        with tf.device(None):
            cleared = tf.constant(1)
        with tf.device(lambda op: "/task:" + str(len(op.type))):
            chosen = tf.constant(1)
        with tf.colocate_with(inner):
            beside = tf.constant(1)
    assert [inner.device, cleared.device, chosen.device, beside.device] == [
        "/job:worker/device:CPU:0",
        "",
        "/job:worker/task:5/device:GPU:1",
        inner.device,
    ]
    assert beside.op.colocation_groups() == [b"loc:@Const"]


def test_collections_are_copied_and_filtered_by_scope():
    with tf.name_scope("a"):
        inside = tf.constant(1)
    for item in (inside, tf.constant(2), "no name"):
        tf.add_to_collection("things", item)
    tf.get_collection("things").clear()
    assert tf.get_collection("things", "a/") == [inside]
    assert len(tf.get_collection_ref("things")) == 3


def test_build_errors_name_the_node_and_the_users_line():
    x = tf.placeholder(tf.float32, [None, 3])
    with pytest.raises(ValueError, match=rf"(?s)3 and 2 for 'sum' .*\[\?,3\], \[2,2\].*{__file__}"):
        tf.add(x, tf.ones([2, 2]), name="sum")
    with pytest.raises(TypeError, match=rf"(?s)int32 does not match type float32.*'mixed'.*{__file__}"):
        tf.add(x, tf.constant(1), name="mixed")


def test_the_default_graph_cannot_be_reset_from_within_another():
    with tf.Graph().as_default(), pytest.raises(AssertionError):
        tf.reset_default_graph()
